"""`wear` and `deform`: how a shoe's prints change from visit to visit, and from style to style."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from tread.analysis.kinds.shoe.reading import PPI
from tread.analysis.kinds.shoe.tools.deformation import MEASURES, deformation
from tread.analysis.kinds.shoe.tools.stack import combined
from tread.analysis.kinds.shoe.tools.wear import change, measures
from tread.analysis.steps.ink import resample, two_colours
from tread.analysis.steps.saving import png
from tread.formats import locations
from tread.formats.cells import as_numbers
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.tables import write_table
from tread.stats.growth import fit_growth
from tread.study import is_study
from tread.workflows.prints import Given, Prints, label, opened, shareable, visits_of

MODELLED = ("contact_change_pct", "edge_change_pct", "new_marks")
MOST_PICTURES = 24
MOST_PRINTS_A_VISIT = 60  # for `deform`, which aligns every pair of them


def wear(
    given: Given,
    *,
    by: Sequence[str] | None = None,
    at: Mapping[str, float] | None = None,
    out: Location | None = None,
    maps: Location | None = None,
    report: Location | None = None,
    ppi: float | None = None,
) -> dict[str, Any]:
    """Each visit of each shoe against its first, and mixed models of the change.

    `by` names numeric columns, such as steps or weight; ``days`` counts from a shoe's first date.
    The models predict `at` these values, or along the first of them. Images given one by one are
    one shoe's visits, in order.
    """
    if maps is not None and any(
        map(is_study, given if isinstance(given, list | tuple) else [given])
    ):
        raise TreadError("A study cannot withdraw loose pictures. Use --report for the maps.")
    with opened(given, ppi, report, out) as prints:
        shoes = prints.shoes()
        if set(prints.table) <= {"file", "source", "ppi"} and list(shoes) == ["shoe"]:
            shoes["shoe"]["visit"] = shoes["shoe"].index + 1
        by = [name if name == "days" else prints.column(name) for name in by or ()]
        by = by or ["days" if "date" in prints.table else "visit_number"]
        if at and set(at) != set(by):
            raise TreadError(f"--at must give a value for each of {', '.join(by)}.")
        rows = []
        pictures: dict[str, np.ndarray] = {}
        for source, shoe in shoes.items():
            visits = _occasions(prints, shoe, by)
            with prints.noting(source):
                for row, picture in _history(prints, visits):
                    rows.append({"source": source, "group": label(shoe, "group"), **row})
                    name = f"{source}, visit {row['visit_number']}"
                    if picture is not None and maps is not None:
                        file = f"{len(rows):04}-" + "".join(
                            c if c.isalnum() else "-" for c in source
                        )
                        record = {"tool": "wear", "shows": name, "provenance": row["inputs"]}
                        locations.write_bytes(
                            locations.join(maps, f"{file[:80]}.png"), png(picture, PPI, record)
                        )
                    if picture is not None and shareable(shoe) and len(pictures) < MOST_PICTURES:
                        pictures[name] = resample(picture, PPI, PPI / 2)
        if not rows:
            raise prints.nothing("No shoe has prints from two visits.")
        table = pd.DataFrame(rows).drop(columns="inputs")
        result = {
            "visits": table,
            "by": by,
            "models": _models(table, by, at),
            "problems": prints.problems,
        }
        table.attrs["provenance"] = result["provenance"] = prints.record("wear", by=by, at=at)
        if out is not None:
            write_table(table, out)
        if report is not None:
            from tread.report.prints import wear_report

            wear_report(report, result, pictures)
    return result


def _occasions(
    prints: Prints, shoe: pd.DataFrame, by: Sequence[str]
) -> list[tuple[pd.Index, dict]]:
    """The rows of each visit, and its predictors. Another load on one day is another visit."""
    numbers = pd.DataFrame(index=shoe.index)
    for name in by:
        if name in shoe:
            numbers[name] = as_numbers(shoe[name], "The manifest")
        elif name == "days":
            dates = pd.to_datetime(shoe[prints.column("date")])
            numbers[name] = (dates - dates.min()).dt.days
    occasions = []
    for visit in visits_of(shoe):
        own = numbers.loc[visit.index]
        for _, rows in own.groupby(list(own), dropna=False) if len(own.columns) else [((), own)]:
            occasions.append((rows.index, rows.iloc[0].to_dict()))
    return occasions


def _history(
    prints: Prints, visits: Sequence[tuple[pd.Index, dict]]
) -> Iterator[tuple[dict, np.ndarray | None]]:
    """For each visit that can be used: its measures, and its map against the first."""
    first, seen = None, {}
    for number, (rows, predictors) in enumerate(visits if len(visits) > 1 else (), 1):
        layers = prints.layers(rows)
        stack = prints.stack(layers, first.base if first else None) if layers else None
        if not stack or not stack.inks:
            continue
        inks = list(stack.inks.values())
        now = measures([layers[row].print.ink for row in stack.inks])
        seen = {
            prints.file(row): prints.hashes[prints.file(row)]
            for row in [*stack.inks, *(first.inks if first else ())]
        }
        row = {"visit_number": number, **predictors, "prints": len(inks), **now, "inputs": seen}
        if first is None:
            first, then, before = stack, now, inks
            yield row, None
            continue
        row["contact_change_pct"] = 100 * (now["contact_cm2"] / then["contact_cm2"] - 1)
        row["edge_change_pct"] = 100 * (now["edge_cm"] / then["edge_cm"] - 1)
        yield row | change(before, inks), two_colours(combined(before), combined(inks))
    if len(visits) < 2:
        raise TreadError("It has only one visit. Give a date or a visit column, or use --by.")


def _models(
    visits: pd.DataFrame, by: Sequence[str], at: Mapping[str, float] | None
) -> dict[str, Any]:
    models: dict[str, Any] = {}
    for measure in MODELLED:
        try:
            known = visits.reindex(columns=["source", "group", measure, *by])
            model = fit_growth(known, measure, by, counts=measure == "new_marks")
        except TreadError as error:
            models[measure] = {"reason": str(error)}
            continue
        along = pd.DataFrame({by[0]: np.linspace(model.seen.iloc[0, 0], model.seen.iloc[1, 0], 9)})
        along = along.assign(**known[by[1:]].median())
        models[measure] = {
            "wearers": model.wearers,
            "scale": "square root" if model.counts else "plain",
            "slopes": model.slopes(),
            "variances": model.variances,
            "curve": model.predict(along),
            "predictions": model.predict(pd.DataFrame([at]) if at else along.iloc[::4]),
        }
    return models


def deform(
    given: Given,
    *,
    by: str = "action",
    out: Location | None = None,
    report: Location | None = None,
    ppi: float | None = None,
) -> dict[str, Any]:
    """The deformation between each two prints of one shoe and visit, by their styles of step.

    `styles` sums it up, a wearer at a time. Two steps of one style show how much is usual.
    """
    with opened(given, ppi, report, out) as prints:
        by, rows = prints.column(by), []
        for source, shoe in prints.shoes().items():
            for visit in visits_of(shoe):
                visit = visit.dropna(subset=by).sort_values(by, kind="stable")
                if len(visit) > MOST_PRINTS_A_VISIT:
                    raise TreadError(
                        f"{source} has over {MOST_PRINTS_A_VISIT} prints in one visit. Add a date "
                        "or a visit column."
                    )
                layers = prints.layers(visit.index if len(visit) > 1 else ())
                for a, b in itertools.combinations(layers, 2):
                    names = {"item_a": prints.file(a), "item_b": prints.file(b)}
                    with prints.noting(" and ".join(names.values())):
                        found = deformation(layers[a].take(layers[b]).warp)
                        labels = {"source": source, "group": label(shoe, "group")}
                        rows.append(
                            labels | names | {"from": visit[by][a], "to": visit[by][b]} | found
                        )
        if not rows:
            raise prints.nothing("No shoe has two prints from one visit that can be aligned.")
        pairs = pd.DataFrame(rows)
        result = {"pairs": pairs, "styles": _by_styles(pairs), "problems": prints.problems}
        pairs.attrs["provenance"] = result["provenance"] = prints.record("deform", by=by)
        if out is not None:
            write_table(pairs, out)
        if report is not None:
            from tread.report.prints import deformation_report

            deformation_report(report, result)
    return result


def _by_styles(pairs: pd.DataFrame) -> pd.DataFrame:
    """Pairs share prints, so the mean and its 95% interval are over wearers."""
    wearers = pairs.groupby(["from", "to", "group"])[list(MEASURES)].mean()
    values = (
        wearers.rename_axis(columns="measure")
        .stack()
        .groupby(["from", "to", "measure"], sort=False)
    )
    table = values.agg(wearers="count", mean="mean", error="sem").reset_index()
    reach = stdtrit(table["wearers"] - 1, 0.975) * table.pop("error")
    return table.assign(low=table["mean"] - reach, high=table["mean"] + reach)
