"""Learn one score from the features of one method or several, and apply it to tables."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tread.analysis.engine.trained import overlap_column
from tread.analysis.kinds import load_kind
from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.manifest import COLUMNS
from tread.formats.provenance import provenance, sha256
from tread.formats.scores import KNOWN, ScoreTable, is_zarr, open_scores, read_scores, write_scores
from tread.formats.tables import check_table_suffix, table_columns, table_name
from tread.stats.accuracy import accuracy
from tread.stats.contest import auc_gain
from tread.stats.learned import model as stored
from tread.stats.pairs import OVERLAP, Pairs, distinct, feature_values, is_copy
from tread.workflows.entrants import judged_pairs, method_names, table_for
from tread.workflows.inputs import blaming, feature_names
from tread.workflows.items import read_items
from tread.workflows.outputs import made_from
from tread.workflows.pairs import Names, listed, writing_from
from tread.workflows.score import score

log = logging.getLogger(__name__)

KEY, ROW = ["item_a", "item_b"], "row number"


def train(
    inputs: Any,
    *,
    out: Location,
    scores: Location | None = None,
    kind: str = "shoe",
    methods: Names = None,
    features: Names = None,
    classifier: Any = "forest",
    truth: str = "source",
    non_mates: Names = None,
    folds: int = 5,
    seed: int = 0,
    report: Location | None = None,
    **scoring: Any,
) -> dict[str, Any]:
    """Fit a classifier on a manifest, or on one or more score tables of the same pairs.

    A manifest is scored by each of `methods`, with the further options of `score`. `classifier` is
    a name, or a scikit-learn classifier that `tread.stats.classifiers` can store. The model goes
    to `out` and the out-of-fold scores to `scores`. The result has the keys of the command's JSON,
    and those scores as the frame `out_of_fold`.
    """
    from tread.stats.learned.training import classifier_for, train_score

    inputs, stem = _several(inputs), str(out).removesuffix(".json")
    scores = scores or f"{stem}-out-of-fold.csv"
    template = classifier_for(classifier, seed, scoring.get("workers"))
    if stem == str(out):
        raise TreadError(f"{out}: a model is a JSON file. End its name in .json.")
    with _writing_from(inputs, model=out, table=scores, report=report):
        if not all(map(_is_scores, inputs)):
            if len(inputs) > 1:
                raise TreadError("Give one manifest, or score tables. A gallery goes to --against.")
            if not scoring.get("pairs"):
                scoring["pairs"] = _needed_pairs(inputs[0], kind, truth, listed(non_mates))
            names = method_names(kind, methods or load_kind(kind).default_method)
            tables = []
            for name in names:
                log.info("Scoring with %s", name)
                kept = table_for(f"{stem}-features", name)
                tables.append(
                    score(*inputs, out=kept, kind=kind, method=name, seed=seed, **scoring)
                )
        elif methods:
            raise TreadError("--methods is for a manifest. For score tables, give --features.")
        else:
            tables = inputs
        opened = [open_scores(table) for table in tables]
        with blaming(inputs[0]):
            rows, names, made_by = _joined(opened, listed(features))
            rows[ROW] = np.arange(len(rows))
            pairs = judged_pairs(rows, truth=truth, non_mates=non_mates, features=[*names, ROW])
            rows = rows.iloc[pairs.values[:, -1].astype(int)].drop(columns=ROW)
            pairs = replace(pairs, features=tuple(names), values=pairs.values[:, :-1])
            training = train_score(pairs, template, folds=folds, seed=seed)

        best = training.importance.loc[training.importance["auc_alone"].idxmax()]
        alone = pairs.values[:, names.index(best["feature"])] * (2 * best["higher_in_mates"] - 1)
        values = np.column_stack([training.out_of_fold, alone])
        tried = replace(pairs, features=("score", "alone"), values=values, weight=pairs.count)
        curves = [accuracy(tried, name, seed=seed) for name in tried.features]
        card = _card(pairs, curves, classifier) | {"best_feature": best["feature"]}
        options = {"classifier": repr(template), "folds": folds, "truth": truth}
        hashes = {f"{at + 1}: {table.name}": table.sha256() for at, table in enumerate(opened)}
        model = stored.ModelFile(
            **made_by,
            features=names,
            trained_on={f"{label}s": _labels(rows, label) for label in ("source", "group")},
            card=card,
            provenance=provenance(hashes, options | {"non_mates": list(pairs.shared)}, seed),
            **stored.stored_parts(training.learned),
        )
        data = model.model_dump_json().encode()
        locations.write_bytes(out, data)
        if pairs.sampled:
            rows["sampling_weight"] = pairs.count.clip(min=1)
        rows = _with_scores(rows, training.out_of_fold, model, data)
        rows.attrs["matcher"]["out_of_fold"] = True
        if pairs.shared:  # so that nobody takes these non-mates for a wider population
            rows.attrs["design"] = {"name": "close", "shared": list(pairs.shared)}
        write_scores([rows], scores, rows.attrs)
        result = card | {"model": str(out), "scores": str(scores), "out_of_fold": rows}
        result |= {"importance": training.importance, "provenance": model.provenance}
        if report is not None:
            from tread.report.train import write_train_report

            write_train_report(report, result, tried, curves)
    return result


def predict(model: Location, scores: Any, *, out: Location | None = None) -> pd.DataFrame:
    """The pairs of one or more score tables, with the model's score in place of their own."""
    inputs, data = _several(scores), locations.read_bytes(model)
    with blaming(model):
        trained = stored.read_trained(data)
        learned = trained.learned()
    with _writing_from([model, *inputs], table=out), blaming(inputs[0]):
        rows, _, made_by = _joined([open_scores(table) for table in inputs], trained.features)
        if made_by != {"kind": trained.kind, "methods": trained.methods}:
            raise TreadError(
                f"the model is for {trained.methods or 'other software'}, and these scores are of "
                f"{made_by['methods'] or 'other software'}. Score the pairs with the former."
            )
        rows = _with_scores(
            rows, learned.score(feature_values(rows, trained.features)), trained, data
        )
        if out is not None:
            write_scores([rows], out, rows.attrs)
    return rows


def _several(inputs: Any) -> list[Any]:
    return list(inputs) if isinstance(inputs, list | tuple) else [inputs]


@contextmanager
def _writing_from(inputs: list[Any], **outputs: Location | None) -> Iterator[None]:
    if (table := outputs["table"]) is not None:
        check_table_suffix(table)
    with ExitStack() as stack:
        for each in inputs:
            stack.enter_context(writing_from(each, **outputs))
        yield


def _is_scores(source: Any) -> bool:
    if not isinstance(source, pd.DataFrame):
        if hasattr(source, "data_vars") or is_zarr(source):
            return True
        if locations.is_folder(source):
            return False
    return "file" not in table_columns(source, known=[*COLUMNS, *KNOWN])


def _needed_pairs(manifest: Any, kind: str, truth: str, shared: list[str]) -> str:
    with made_from(manifest) as source:
        labels = read_items(source, kind).table.dropna(axis="columns", how="all")
    if truth not in labels:
        raise TreadError(f"{table_name(manifest)}: training needs the label {truth!r}. Add it.")
    shared = shared or ["class" if "class" in labels else "all"]
    return "all" if truth == "class" or shared == ["all"] else f"close:{','.join(shared)}"


def _joined(
    tables: Sequence[ScoreTable], asked: Sequence[str]
) -> tuple[pd.DataFrame, list[str], dict[str, Any]]:
    """The first table's pairs with all tables' features, the chosen names, and what made them."""
    matchers = [table.attrs.get("matcher") or {} for table in tables]
    ours = all(matchers)
    if any(matcher.get("model") for matcher in matchers):
        raise TreadError("these scores come from a model. Give those of plain methods.")
    if len(tables) > 1 and not (ours and len({m["kind"] for m in matchers}) == 1):
        raise TreadError("only Tread's tables of one kind are joined. Join others yourself.")
    if not ours and not asked:
        raise TreadError("a table of other software needs --features: names, or '*' for all.")
    parts, names = [], list[str]()
    for table, matcher in zip(tables, matchers, strict=True):
        own = feature_names(table.columns, ["*"] if ours else asked)
        part = read_scores(table, numbers=own).drop(columns="matcher", errors="ignore")
        if ours:  # as when the model scores items: no features without a score
            part.loc[part["score"].isna(), own] = np.nan
        renamed = {name: f"{matcher['method']}.{name}" if ours else name for name in own}
        if set(renamed.values()) & set(names):
            raise TreadError(f"two tables are of the method {matcher['method']}. Give one.")
        names += renamed.values()
        parts.append(part.rename(columns=renamed))
    rows = parts[0]
    for part in parts[1:]:
        more = [name for name in part if name not in rows and name in names]
        rows = rows.merge(part[KEY + more].drop_duplicates(KEY), on=KEY)
        if not len(rows) == len(part) == len(parts[0]):
            raise TreadError(
                "the tables hold different pairs. Score one manifest with each method."
            )
    rows.attrs = {
        key: tables[0].attrs[key] for key in ("matcher", "design") if key in tables[0].attrs
    }
    chosen = feature_names(names, asked or ["*"])
    used = [m for m in matchers if m and any(n.startswith(f"{m['method']}.") for n in chosen)]
    overlap = overlap_column([n for m in used for n in names if n.startswith(f"{m['method']}.")])
    rows = rows.assign(**{name: rows[own] for name, own in overlap.items()})
    rows = rows.drop(columns=[name for name in names if name not in chosen])
    made_by = {
        "kind": matchers[0].get("kind"),
        "methods": {m["method"]: m["version"] for m in used},
    }
    return rows, chosen, made_by


def _labels(rows: pd.DataFrame, label: str) -> list[str]:
    both = rows.reindex(columns=[f"{label}_a", f"{label}_b"]).stack().dropna()
    return sorted(map(str, both.unique()))


def _card(pairs: Pairs, curves: list[Any], classifier: Any) -> dict[str, Any]:
    learned, alone = curves
    return {
        "classifier": classifier if isinstance(classifier, str) else type(classifier).__name__,
        "population": pairs.population,
        "units": len(distinct(pairs.units)),
        "mates": learned.mates,
        "non_mates": learned.non_mates,
        "auc": learned.auc.as_dict(),
        "eer": learned.eer.as_dict(),
        "auc_gain": auc_gain(learned.auc, alone.auc).as_dict(),
        "notes": [*pairs.cautions, *(note for note in learned.notes if "no score" in note)],
    }


def _with_scores(
    rows: pd.DataFrame, scores: np.ndarray, model: stored.ModelFile, data: bytes
) -> pd.DataFrame:
    failed, copy = np.isnan(scores), is_copy(rows)
    reason = pd.Series(stored.UNSEEN, rows.index)
    reason = rows["reason"].fillna(reason) if "reason" in rows else reason
    rows = rows.assign(
        score=np.where(copy, np.nan, scores).astype(np.float32),
        status=np.select([copy, failed], ["duplicate", "failed"], "ok"),
        reason=reason.where(failed),
    ).reset_index(drop=True)
    matcher = {"kind": model.kind or "other", "method": "trained", "version": stored.VERSION}
    numbers = [n for n in [*model.features, OVERLAP] if n in rows and n != "score"]
    rows.attrs |= {
        "matcher": matcher | {"model": sha256(data), "trained_on": model.trained_on},
        "features": dict.fromkeys(numbers, ""),
        "provenance": model.provenance,
    }
    return rows
