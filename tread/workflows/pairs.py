"""From a score table in any form to its mates and non-mates, chunk by chunk."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.manifest import LABELS
from tread.formats.provenance import provenance
from tread.formats.scores import ScoreTable
from tread.formats.tables import find_column
from tread.stats.conditions import is_gap
from tread.stats.pairs import GAP, OVERLAP, Pairs
from tread.stats.population import SAMPLING_WEIGHT, collect_pairs, shared_columns, wanted_columns
from tread.workflows.inputs import choices
from tread.workflows.outputs import made_from

Names = str | Sequence[str] | None

NUMBERS = (GAP, OVERLAP, SAMPLING_WEIGHT)


def listed(names: Names) -> list[str]:
    """Names given as a list, or as one string with commas."""
    words = names.split(",") if isinstance(names, str) else names or ()
    return list(dict.fromkeys(word.strip() for word in words if word.strip()))


def read_pairs(
    table: ScoreTable,
    *,
    features: Names = None,
    non_mates: Names = None,
    given: str | None = None,
    anchor: str | None = None,
    by: Names = None,
    template: str | int | None = None,
) -> Pairs:
    features, by = listed(features) or ["score"], list(map(_own_spelling, listed(by)))
    given = given and _own_spelling(given)
    template = _own_spelling(template) if isinstance(template, str) else template
    if missing := [name for name in features if not find_column(table.columns, name)]:
        others = [name for name in table.columns if not name.lower().endswith(("_a", "_b"))]
        raise TreadError(
            f"There is no column {missing[0]!r}. Name the scores with --features, from: "
            f"{choices(others)}."
        )
    design = table.attrs.get("design") or {}
    shared = shared_columns(non_mates)
    shared = _within_design(shared and tuple(map(_own_spelling, shared)), design, table.columns)
    labels = [name for name in (*(shared or ()), given, *by) if name and not is_gap(name)]
    columns = wanted_columns([*labels, template] if isinstance(template, str) else labels)

    def chunks() -> Iterable[pd.DataFrame]:
        return table.chunks(columns=[*columns, *features], numbers=[*features, *NUMBERS])

    rows: Any = chunks
    if template is not None:
        from tread.stats.templates import pool_templates

        rows = pool_templates(chunks, template, features=features, labels=["date", *labels])
    pairs = collect_pairs(
        rows,
        features=features,
        non_mates="all" if shared == () else shared,
        given=given,
        anchor=anchor,
        by=by,
    )
    cautions = []
    if design.get("name") == "list":
        cautions.append("The pairs came from a list, and may not represent the population.")
    if waiting := pairs.left_out.get("not computed yet"):
        cautions.append(f"The table is unfinished: {waiting:,} pairs are not computed yet.")
    if pairs.sampled:
        cautions.append("Some pairs are a random sample, weighted to stand for all of them.")
    return replace(pairs, cautions=tuple(cautions))


def _own_spelling(label: str) -> str:
    """Asked for as ``Group``, the column would no longer be found as ``group``."""
    return find_column(LABELS, label) or label


def _within_design(
    shared: tuple[str, ...] | None, design: dict[str, Any], columns: Sequence[str]
) -> tuple[str, ...] | None:
    """A table of close non-mates alone cannot speak for any others."""
    if design.get("name") != "close":
        return shared
    if shared == ():
        raise TreadError(
            f"Only non-mates with the same {' and '.join(design['shared'])} were scored. "
            "Leave out --non-mates all, or score all pairs."
        )
    asked = shared or (("class",) if "class_a" in columns else ())
    return tuple(dict.fromkeys([*asked, *design["shared"]]))


def record(table: ScoreTable, parameters: dict[str, Any], seed: int | None) -> dict[str, Any]:
    """The provenance of a result, with that of the scores inside it."""
    own = provenance({table.name: table.sha256()}, parameters, seed)
    return own | {"scores": table.attrs.get("provenance")}


@contextmanager
def writing_from(source: Any, **outputs: Location | None) -> Iterator[None]:
    """`made_from`, for outputs that must not replace their source or each other."""
    places = [os.path.realpath(x) for x in (source, *outputs.values()) if isinstance(x, Location)]
    if twice := [place for place in places if places.count(place) > 1]:
        raise TreadError(f"{twice[0]}: this would be overwritten. Give the output another name.")
    with made_from(source, **outputs):
        yield
