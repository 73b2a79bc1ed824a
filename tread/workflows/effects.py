"""Whether weight, wearer, time or capture method change the scores."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tread.formats.cells import is_missing
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.scores import ScoreTable, open_scores
from tread.formats.tables import as_dates, as_numbers
from tread.stats.effects.design import make_design
from tread.stats.effects.study import summarise_effects
from tread.stats.pairs import Pairs, both_ids
from tread.stats.population import wanted_columns
from tread.workflows.inputs import blaming, feature_names, label_name
from tread.workflows.pairs import Names, listed, read_pairs, record, writing_from

CARRIED = [f"{name} {side}" for name in ("value", "block") for side in (0, 1)]


def effects(
    scores: Any,
    *,
    by: str,
    features: Names = None,
    non_mates: Names = None,
    unit: str | None = None,
    blocks: Names = None,
    permutations: int = 999,
    seed: int = 0,
    report: Location | None = None,
) -> dict[str, Any]:
    """Test whether the label `by` changes the mates' scores, and describe how.

    With `non_mates` (``all``, or the columns that they share) the non-mates' scores are studied
    instead. `unit` names the label of what is independent: by default `group`, or else `source`.
    A factor that is constant within units is shuffled among units that share `blocks`, by default
    `class`. The result has the keys of the command's JSON, with tables as data frames.
    """
    with writing_from(scores, report=report):
        table, rng = open_scores(scores), np.random.default_rng(seed)
        with blaming(scores):
            by, _ = label_name(table, by), label_name(table, "source")
            # Where wearers are the factor, their shoes are what can be shuffled.
            unit = label_name(table, unit) if unit else "source" if by == "group" else "group"
            if by in (unit, "source", "item"):
                raise TreadError(
                    f"each unit has its own {by}, so shuffling units cannot test it. For wearers, "
                    "give --by group, which shuffles shoes."
                )
            shared = (
                ["class"]
                if blocks is None
                else [label_name(table, name) for name in listed(blocks)]
            )
            # The further columns of other software's tables may be anything.
            default = ["*" if table.attrs.get("matcher") else "score"]
            names = feature_names(table.columns, listed(features) or default)
            pairs, spellings = _collect(table, names, by, unit, shared, non_mates)
            levels, doubts = _typed(spellings)
            values, sides, counts, notes = _observed(
                pairs, names, levels, complete_only=not features
            )
            design = make_design(values, sides, factor=by, rng=rng, counts=counts)
            result = summarise_effects(design, factor=by, permutations=permutations, rng=rng)
        options: dict[str, Any] = {"by": by, "non_mates": non_mates, "unit": unit, "blocks": shared}
        options |= {"features": result["features"], "permutations": permutations}
        result |= {
            "pairs": round(counts.sum()),
            "population": pairs.population if non_mates else "mates",
            "notes": [*pairs.cautions, *doubts, *notes, *result["notes"]],
            "provenance": record(table, options, seed),
        }
        if report is not None:
            from tread.report.effects import write_effects_report

            write_effects_report(report, result)
    return result


def _collect(
    table: ScoreTable,
    features: list[str],
    by: str,
    unit: str,
    blocks: list[str],
    non_mates: Names,
) -> tuple[Pairs, pd.Series]:
    """The pairs to study, which carry each side's value and block as further features."""
    places: dict[str, int] = {}
    more = wanted_columns([by, unit, *blocks])

    def rows(columns: Any, numbers: Any) -> Iterator[pd.DataFrame]:
        for chunk in table.rows([*columns, *more], numbers):
            chunk = chunk[np.equal(*both_ids(chunk, "source")) == (non_mates is None)]
            hashes = sum(
                (pd.util.hash_array(np.ravel(both_ids(chunk, name))) for name in blocks), 0
            )
            block = np.broadcast_to(hashes >> 12, 2 * len(chunk)).reshape(2, -1)  # fits a float
            added = {}
            for at, side in enumerate("ab"):
                cells = chunk[f"{by}_{side}"].astype("category").array
                known = [places.setdefault(str(name), len(places)) for name in cells.categories]
                added[f"value {at}"] = np.array([*known, np.nan])[cells.codes]
                added[f"block {at}"] = block[at]
                added[f"group_{side}"] = chunk.get(f"{unit}_{side}")
            yield chunk.assign(**added)

    carrying = replace(table, rows=rows, columns=[*table.columns, *CARRIED])
    pairs = read_pairs(carrying, features=[*features, *CARRIED], non_mates=non_mates)
    return pairs, pd.Series(list(places), dtype="str", name=by)


def _observed(
    pairs: Pairs, features: list[str], levels: pd.Series, *, complete_only: bool
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray, list[str]]:
    rows, notes = pd.DataFrame(pairs.values, columns=list(pairs.features)), []
    # Leaving failed pairs out would hide an effect that makes pairs fail.
    if "score" in rows and (failed := rows["score"].isna().sum()):
        rows["score"] = rows["score"].fillna(rows["score"].min())
        notes.append(f"{failed:,} pairs have no score, and count as the lowest.")
    if complete_only and (partial := [n for n in features if rows[n].isna().any()]):
        notes.append(f"Left out, as some pairs lack them (see --features): {', '.join(partial)}.")
        rows = rows.drop(columns=partial)
    for side in CARRIED[:2]:
        rows[side] = rows[side].mask(rows[side].isin(levels.index[levels.isna()]))
    kept = rows.notna().all(axis="columns").to_numpy()
    if not kept.any():
        raise TreadError(
            "no pair is left to study. Each needs a source and the --by column on both sides, "
            "and mates need two items of one source."
        )
    if not kept.all():
        notes.append(f"{(~kept).sum():,} pairs lack the factor or a feature, and are left out.")
    carried = rows.loc[kept, CARRIED].to_numpy().T.reshape(2, -1)
    value = levels.to_numpy()[carried[0].astype(int)]
    sides = {"unit": pairs.units[kept].T.ravel(), "value": value, "block": carried[1]}
    return rows[kept].drop(columns=CARRIED), pd.DataFrame(sides), pairs.count[kept], notes


def _typed(spellings: pd.Series) -> tuple[pd.Series, list[str]]:
    """Numbers and dates have an order and gaps. A wearer's number is only a name."""
    if spellings.name not in ("group", "class", "method", "wearer", "operator"):
        absent = is_missing(spellings) & (spellings.str.lower() != "none")  # no load is a load
        for read in (as_numbers, as_dates):
            values = read(spellings, "The factor", strict=False)
            words = spellings[values.isna() & ~absent]
            if values.count() and words.empty:
                return values, []
            if values.count() > len(words):
                return spellings, [
                    f"The values of {spellings.name} count as names, in no order, because of "
                    f"{words.iloc[0]!r}. If that is a slip, correct it or empty its cells."
                ]
    return spellings, []
