"""How well a matcher works, from its score table or its search table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.provenance import provenance
from tread.formats.scores import KNOWN, is_zarr, open_scores
from tread.formats.tables import Table, read_table, table_columns, table_name
from tread.stats.accuracy import DEFAULT_FMR, Accuracy, accuracy
from tread.stats.covariates import by_covariate
from tread.stats.pairs import Pairs
from tread.stats.ranking import DEFAULT_FPIR, MATES_COLUMN, TOP, search_accuracy
from tread.stats.resampling import difference
from tread.workflows.inputs import blaming, fingerprint
from tread.workflows.pairs import Names, read_pairs, record, writing_from

CURVE_POINTS = 200


def evaluate(
    table: Any,
    *,
    features: Names = None,
    non_mates: Names = None,
    by: Names = None,
    template: str | int | None = None,
    fmr: float | None = None,
    truth: str = "source",
    top: Sequence[int] = TOP,
    gallery_size: int | None = None,
    allow_pending: bool = False,
    report: Location | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """The keys of the command's JSON, with curves and tables as data frames.

    Scores give `auc`, `eer` and `fnmr`, the miss rate at the false match rate `fmr`. Further
    `features` are under `others`, each with its paired gain in AUC over the first. `template` pools
    each source's items by a column, or so many at a time.

    A search (a table with `query` and `rank`) gives `rank1`, `top`, `top1pct`, `map` and
    `open_set`, where `fmr` is the rate of false alarms. `truth` is the label that makes a mate.
    """
    for_scores = {"features": features, "non_mates": non_mates, "by": by, "template": template}
    with writing_from(table, report=report):
        if _is_search(table):
            if given := [name for name, value in for_scores.items() if value]:
                option = given[0].replace("_", "-")
                raise TreadError(f"{table_name(table)}: this is a search. Leave out --{option}.")
            options = {"truth": truth, "top": top, "gallery_size": gallery_size}
            return _search(table, options | {"fpir": fmr or DEFAULT_FPIR}, report, seed)
        if truth != "source" or gallery_size:
            raise TreadError(f"{table_name(table)}: --truth and --gallery-size are for searches.")
        scores, fmr = open_scores(table, allow_pending=allow_pending), fmr or DEFAULT_FMR
        with blaming(table):
            pairs = read_pairs(scores, **for_scores)  # type: ignore[arg-type]
            results = [accuracy(pairs, name, fmr=fmr, seed=seed) for name in pairs.features]
        result = summarise(pairs, results, seed)
        result["provenance"] = record(scores, for_scores | {"fmr": fmr}, seed)
        if report is not None:
            from tread.report.accuracy import accuracy_section, covariate_section

            main = accuracy_section(pairs, results, result["notes"])
            _write(report, table, [main, covariate_section(pairs, result["by"])], result)
        return result


def summarise(pairs: Pairs, results: Sequence[Accuracy], seed: int) -> dict[str, Any]:
    first, *others = results
    steps = np.linspace(0, len(first.fmr_curve) - 1, CURVE_POINTS).round().astype(int)
    curve = pd.DataFrame({"fmr": first.fmr_curve, "fnmr": first.fnmr_curve}).iloc[np.unique(steps)]
    return first.as_dict() | {
        "population": pairs.population,
        "left_out": dict(pairs.left_out),
        "notes": [*pairs.cautions, *first.notes],
        "others": [
            other.as_dict() | {"auc_gain": difference(other.auc, first.auc).as_dict()}
            for other in others
        ],
        "by": by_covariate(pairs, seed=seed),
        "roc": curve.reset_index(drop=True),
    }


def _is_search(table: Any) -> bool:
    if not isinstance(table, Table) or is_zarr(table_name(table)):
        return False
    return {"query", "rank"} <= set(table_columns(table, known=["query", "rank", *KNOWN]))


def _search(
    table: Table, options: dict[str, Any], report: Location | None, seed: int
) -> dict[str, Any]:
    labels = [f"{options['truth']}_query", f"{options['truth']}_item", "group_query", "duplicate"]
    labels += ["learned"]
    rows = read_table(
        table,
        required=["query", "rank", "item"],
        numbers=["rank", "score", "gallery_size", *MATES_COLUMN.values()],
        columns=labels,
        categorical=True,
    )
    with blaming(table):
        found = search_accuracy(rows, **options, seed=seed)
    result = found.as_dict() | {"provenance": provenance(fingerprint(table), options, seed)}
    if report is not None:
        from tread.report.accuracy import search_sections

        _write(report, table, search_sections(found), result)
    return result


def _write(report: Location, table: Any, sections: list[Any], result: dict[str, Any]) -> None:
    from tread.report.page import write_report

    about = {"subtitle": table_name(table), "provenance": result["provenance"]}
    write_report(report, title="Accuracy", sections=sections, **about)
