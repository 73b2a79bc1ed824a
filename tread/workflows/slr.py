"""Score-based likelihood ratios: fit a model, apply it, validate it, and study the methods."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.provenance import provenance, sha256
from tread.formats.scores import open_scores, write_scores
from tread.formats.tables import check_table_suffix, find_column, table_name
from tread.stats.conditions import condition_levels
from tread.stats.pairs import GAP
from tread.stats.slr.model import EVERY_PAIR, SlrModel, default_method, fit_model
from tread.workflows.inputs import blaming
from tread.workflows.pairs import NUMBERS, Names, listed, read_pairs, record, writing_from

log = logging.getLogger(__name__)

MAX_MODEL_BYTES = 200 << 20


def slr_fit(
    scores: Any,
    *,
    out: Location | None = None,
    method: str | None = None,
    features: Names = None,
    non_mates: Names = None,
    given: str | None = None,
    anchor: str | None = None,
    allow_pending: bool = False,
    report: Location | None = None,
    seed: int = 0,
) -> SlrModel:
    """Fit a model to `score`, or to the named `features`. Raises if the data support none.

    `given` fits one ratio for each level of a label, or for each band of ``gap_days``. `anchor`
    names one source, whose own mates are then set against its pairs with other sources. Without
    `given`, the bands are fitted too wherever the mates' scores change with the gap.
    """
    chosen: dict[str, Any] = {"features": features, "non_mates": non_mates}
    chosen |= {"given": given, "anchor": anchor}
    with writing_from(scores, model=out, report=report):
        table = open_scores(scores, allow_pending=allow_pending)
        made = record(table, chosen | {"method": method}, seed)
        with blaming(scores):
            model = fit_model(
                read_pairs(table, **chosen), method=method, seed=seed, provenance=made
            )
            if not model.usable:
                raise TreadError(model.reason)
        if out is not None:
            save_model(model, out)
        if report is not None:
            from tread.report.slr import MEANING, model_section

            _write(report, "An SLR model", scores, [model_section(model), MEANING], made)
    return model


def save_model(model: SlrModel, location: Location) -> None:
    locations.write_bytes(location, model.model_dump_json().encode())


def load_model(model: Location | SlrModel) -> SlrModel:
    """A model that gives ratios. One that cannot is refused, with its reason."""
    if isinstance(model, SlrModel):
        model.check_usable()
        return model
    data = locations.read_bytes(model, max_bytes=MAX_MODEL_BYTES)
    with blaming(model):
        return SlrModel.from_json(data)


def slr_apply(
    model: Location | SlrModel,
    scores: Any,
    *,
    out: Location | None = None,
    allow_pending: bool = False,
) -> pd.DataFrame | None:
    """The same rows with `log10_lr`, `low`, `high` and a `note`, or with a `reason` for no ratio.

    With `out`, the rows stream to that file and nothing is returned.
    """
    fitted, reasons = load_model(model), Counter[str]()
    table = open_scores(scores, allow_pending=allow_pending)
    shared = fitted.background.non_mates_share if fitted.background else []
    needed = [f"{label}_{side}" for label in (*shared, fitted.given) if label for side in "ab"]

    def blocks() -> Iterator[pd.DataFrame]:
        for chunk in table.chunks(numbers=[*fitted.features, *NUMBERS]):
            # The model's own table may have spelled a covariate in another letter case.
            found = {name: find_column(chunk, name) for name in needed if name not in chunk}
            aliases = {name: chunk[own] for name, own in found.items() if own}
            with blaming(scores):
                block = fitted.apply(chunk.assign(**aliases)).drop(columns=list(aliases))
            reasons.update(block["reason"][block["log10_lr"].isna()].value_counts().to_dict())
            yield block
        for note in fitted.notes:
            log.warning("%s", note)
        for reason, count in (+reasons).most_common(5):
            log.warning("No ratio for %s pairs: %s", f"{count:,}", reason)

    if out is None:
        result = pd.concat(blocks(), ignore_index=True)
        if not isinstance(scores, pd.DataFrame) or len(scores) != len(result):
            return result
        added = result.columns.intersection(
            ["log10_lr", "low", "high", "reason", "note", "slr_note"]
        )
        return scores.assign(**{name: result[name].array for name in added})
    check_table_suffix(out)
    made = record(table, {"model_sha256": sha256(fitted.model_dump_json().encode())}, None)
    kept = {key: table.attrs[key] for key in ("matcher", "design") if key in table.attrs}
    with writing_from(scores, table=out):
        write_scores(blocks(), out, kept | {"provenance": made})
    return None


def ratio_for_pair(
    model: SlrModel,
    values: Mapping[str, float],
    *,
    matcher: Mapping[str, Any] | None,
    gap_days: float | None = None,
    capture: tuple[str | None, str | None] = (None, None),
) -> dict[str, Any]:
    """One pair's `log10_lr`, `low` and `high`, or NaN and the `reason`.

    `cautions` holds the model's own notes, and the limits that could not be checked.
    """
    pair = pd.DataFrame({name: [value] for name, value in {**values, GAP: gap_days}.items()})
    pair = pair.astype(float).assign(method_a=capture[0], method_b=capture[1])
    pair.attrs["matcher"] = matcher
    row = model.apply(pair).iloc[0]
    texts = {name: "" if pd.isna(row[name]) else row[name] for name in ("reason", "note")}
    stratum = condition_levels(pair, model.given)[0] if model.given else EVERY_PAIR
    background = model.strata[stratum].background if stratum in model.strata else model.background
    assert background is not None
    bands = model.bands_for(gap_days)
    of_others = tuple(f"{name}: " for name in model.curves if name not in (stratum, *bands))
    notes = [note for note in model.notes if not note.startswith(of_others)]
    if model.gap_bands:
        background = background.model_copy(update={"gap_days": model.banded_days})
    used = [model.gap_bands[name].background for name in bands] or [background]
    limits = dict.fromkeys(text for each in used for text in each.unchecked(gap_days, capture))
    return {
        **{name: float(row[name]) for name in ("log10_lr", "low", "high")},
        **texts,
        "population": background.population,
        "stratum": stratum if stratum in model.strata else None,
        "gap_days": gap_days,
        "gap_bands": bands,
        "cautions": [*notes, *limits],
    }


def slr_validate(
    scores: Any,
    *,
    method: str | None = None,
    features: Names = None,
    non_mates: Names = None,
    given: str | None = None,
    anchor: str | None = None,
    folds: int = 5,
    allow_pending: bool = False,
    report: Location | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """`cllr`, `cllr_min` and the rates of misleading evidence, on folds split by unit."""
    from tread.stats.slr.validation import validate

    chosen: dict[str, Any] = {"features": features, "non_mates": non_mates}
    chosen |= {"given": given, "anchor": anchor}
    with writing_from(scores, report=report):
        table = open_scores(scores, allow_pending=allow_pending)
        with blaming(scores):
            pairs = read_pairs(table, **chosen)
            result = validate(pairs, method=method, folds=folds, seed=seed)
        made = record(table, chosen | {"method": method, "folds": folds}, seed)
        if report is not None:
            from tread.report.slr import MEANING, model_section, validation_section

            model = fit_model(pairs, method=method, seed=seed)
            sections = [validation_section(result), model_section(model), MEANING]
            _write(report, "Validation of an SLR", scores, sections, made)
    return result.as_dict() | {"provenance": made}


def slr_study(
    scores: Any = None,
    *,
    methods: Names = None,
    features: Names = None,
    non_mates: Names = None,
    repeats: int = 5,
    shape: str = "normal",
    wearers: int = 15,
    items: int = 4,
    left_right: float = 0.8,
    runs: int = 100,
    report: Location | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Compare the methods and a threshold rule, and say how many volunteers a study needs.

    With `scores`, on held-out units of that table. Without, on `runs` simulated studies of
    `wearers`, each with `items` prints of two shoes, where the true ratio is known.
    """
    from tread.stats.population import collect_pairs
    from tread.stats.slr import study
    from tread.stats.slr.ratio import METHODS
    from tread.stats.slr.simulation import SimulatedStudy

    names = listed(methods) or list(METHODS)
    result: dict[str, Any]
    with writing_from(scores, report=report):
        if scores is None:
            design = SimulatedStudy(wearers, items, shape, left_right)
            pairs = collect_pairs(design.table(seed))
            result = {
                "simulated": study.simulate_methods(design, methods=names, runs=runs, seed=seed),
                "left_right": study.left_right_effect(design, runs=runs, seed=seed),
                "notes": [f"Simulated: {runs:,} studies of {design}."],
            }
            asked = {"shape": shape, "wearers": wearers, "items": items, "left_right": left_right}
            made = provenance({}, asked | {"methods": names, "runs": runs}, seed)
        else:
            table = open_scores(scores)
            with blaming(scores):
                pairs = read_pairs(table, features=features, non_mates=non_mates)
                found = study.compare_methods(pairs, methods=names, repeats=repeats, seed=seed)
            result = {
                "methods": found,
                "notes": [f"Non-mates: {pairs.population}.", *pairs.cautions],
            }
            asked = {"features": features, "non_mates": non_mates, "repeats": repeats}
            made = record(table, asked | {"methods": names}, seed)
        method = names[0] if methods else default_method(pairs)
        result["volunteers"] = study.volunteers_needed(pairs, method=method, seed=seed)
        if report is not None:
            from tread.report.slr_study import study_sections

            source = "Simulated scores" if scores is None else scores
            _write(report, "SLR methods compared", source, study_sections(result), made)
    return result | {"provenance": made}


def _write(report: Location, title: str, scores: Any, sections: list[Any], made: dict) -> None:
    from tread.report.page import write_report

    write_report(
        report, title=title, subtitle=table_name(scores), sections=sections, provenance=made
    )
