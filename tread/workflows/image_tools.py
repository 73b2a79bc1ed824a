"""`rectify`, `clean`, `align` and `combine`. Each PNG holds its ppi and a record of its making."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from tread.analysis.kinds.shoe.matcher import compare_pair, describe
from tread.analysis.kinds.shoe.reading import PPI
from tread.analysis.kinds.shoe.tools import clean as cleaning
from tread.analysis.kinds.shoe.tools.clean import Cleaned
from tread.analysis.kinds.shoe.tools.deformation import deformation, displacements
from tread.analysis.kinds.shoe.tools.stack import HOW, Layer, as_grey, combined
from tread.analysis.steps.images import decode_image
from tread.analysis.steps.ink import two_colours
from tread.analysis.steps.saving import png, record_in, require_png
from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.provenance import provenance, sha256
from tread.formats.tables import write_table
from tread.study import is_study
from tread.workflows.inputs import blaming
from tread.workflows.prints import Given, Prints, is_image, read_prints

log = logging.getLogger(__name__)

TEMPLATE_PRINTS = 12  # more would change its outline little
KEPT_PIXELS = 4_000_000


@dataclass(frozen=True)
class Made:
    pixels: np.ndarray = field(repr=False)
    ppi: float
    record: dict[str, Any]

    def save(self, out: Location | None) -> "Made":
        if out is not None:
            locations.write_bytes(out, png(self.pixels, self.ppi, self.record))
        return self


def rectify(
    photo: Location,
    *,
    out: Location | None = None,
    points: Sequence[Sequence[float]] | None = None,
    size_mm: Sequence[float] | None = None,
    margin_mm: float = 0,
    keep_ruler: bool = False,
) -> Made:
    """A scene photo, flat and at true scale: by its L-shaped ruler, or by a known rectangle."""
    from tread.analysis.steps.scene import from_points, from_ruler

    require_png(out, photo)
    if (points is None) != (size_mm is None):
        raise TreadError("Give --points and --size together, or neither to use the ruler.")
    data = locations.read_bytes(photo)
    with blaming(photo):
        pixels = decode_image(data, colour=True).pixels
        if points is None or size_mm is None:
            flat = from_ruler(pixels, keep_ruler=keep_ruler)
        else:
            flat = from_points(pixels, points, size_mm, margin_mm)
    record = provenance(
        {str(photo): sha256(data)}, {"margin_mm": margin_mm, "keep_ruler": keep_ruler}
    )
    if (apart := flat.record.get("disagreement_pct") or 0) > 1:
        log.warning(
            "%s: the ruler's rows disagree by %.1f%% about lengths. It may be bent.", photo, apart
        )
    return Made(flat.pixels, flat.ppi, {"tool": "rectify", **record, **flat.record}).save(out)


def align(
    a: Location,
    b: Location,
    *,
    out: Location | None = None,
    moved: Location | None = None,
    report: Location | None = None,
    ppi: float | None = None,
) -> Made:
    """The two-colour overlay of `b` on `a`. `moved` takes `b` as it then lies, in grey."""
    for place in (out, moved):
        require_png(place, a, b)
    prints, (first, second) = _all_of([a, b], ppi)
    with blaming(f"{a} and {b}"):
        laid = first.take(second)
        record = prints.record("align", ppi=ppi) | {"design_correlation": laid.similarity}
        record |= deformation(laid.warp) | {"earlier": _earlier(prints)}
    Made(as_grey(laid.ink), PPI, record).save(moved)
    made = Made(two_colours(first.print.ink, laid.ink), PPI, record).save(out)
    if report is not None:
        from tread.report.prints import alignment_report

        inks = (first.print.ink, laid.ink)
        alignment_report(report, (str(a), str(b)), inks, displacements(laid.warp), record)
    return made


def combine(
    images: Sequence[Location],
    *,
    out: Location | None = None,
    how: str = "mean",
    ppi: float | None = None,
) -> Made:
    """Replicates of one shoe as one better print: their mean, darkest or lightest ink."""
    require_png(out, *images)
    if how not in HOW or len(images) < 2:
        raise TreadError(f"Give two or more prints, and combine them by {', '.join(HOW)}.")
    prints, layers = _all_of(images, ppi)
    stack = prints.stack(dict(enumerate(layers)))
    if prints.problems:
        raise prints.nothing("These prints cannot be combined.")
    base, *others = stack.inks
    first = describe(layers[base].print)
    scores = {
        prints.file(row): float(compare_pair(first, describe(layers[row].print)).score)
        for row in others
    }
    record = prints.record("combine", how=how, ppi=ppi) | {"base": prints.file(base)}
    record |= {"scores_against_base": scores, "earlier": _earlier(prints)}
    return Made(as_grey(combined(list(stack.inks.values()), how)), PPI, record).save(out)


def clean(
    given: Given,
    *,
    out: Location,
    template: Location | None = None,
    binary: bool = False,
    ppi: float | None = None,
) -> pd.DataFrame:
    """Clean one image to a PNG, or a manifest's prints into a folder. Returns their manifest.

    Without a `template`, a manifest's prints get one for each model and size (or class) that has
    three or more. A mask lies beside each print.
    """
    if is_study(given):
        raise TreadError(f"{given}: a study's prints are cleaned already, as they arrive.")
    prints, single = read_prints(given, ppi), is_image(given)
    table, places = prints.table, _places(prints, out, single)
    model = None if template is None else _all_of([template], None)[1][0]
    named = None if template is None else {str(template): sha256(locations.read_bytes(template))}
    keys = ["model", "size"] if {"model", "size"} <= set(table) else ["class"]
    designs = table.reindex(columns=keys).groupby(keys).ngroup().fillna(-1)
    for number, rows in table.groupby(designs):
        ready: dict[int, Cleaned] = {}
        if template is None:
            place = locations.join(out, "templates", f"template-{int(number) + 1}.png")
            model, named = _template(prints, rows.index if number >= 0 else [], place, ready)
        for row in rows.index:
            with prints.noting(prints.file(row)):
                cleaned = ready.pop(row, None) or cleaning.clean(prints.scan(row))
                if model is not None:
                    cleaned = cleaning.within_template(cleaned, model)
                inputs = {prints.file(row): prints.hashes[prints.file(row)]} | (named or {})
                record = {"tool": "clean", **provenance(inputs, {"binary": binary}, seed=0)}
                record |= {"steps": cleaned.steps, "earlier": _earlier(prints, [row])}
                ink = cleaned.ink >= cleaned.signal_from if binary else cleaned.ink
                Made(as_grey(ink), cleaned.ppi, record).save(places[row])
                Made(cleaned.mask, cleaned.ppi, record).save(places[row][:-4] + "-mask.png")
                table.loc[row, "ppi"] = cleaned.ppi
    done = table[~table["file"].isin(prints.problems)]
    if done.empty:
        raise prints.nothing("Nothing was cleaned.")
    names = [PurePosixPath(places[row]).name for row in done.index]
    done = done.drop(columns=["mirrored", "mask"], errors="ignore").assign(
        original=done["file"], file=names
    )
    if not single:
        write_table(done, locations.join(out, "manifest.csv"))
    done.attrs["problems"] = prints.problems
    return done


def _places(prints: Prints, out: Location, single: bool) -> list[str]:
    originals = [item.location for item in prints.manifest.items]
    if single:
        require_png(out, *originals)
        return [str(out)]
    if locations.is_folder(out) and locations.list_files(out):
        raise TreadError(f"{out}: this folder is not empty. Name a new one.")
    stems = pd.Series([PurePosixPath(name).stem for name in originals])
    stems = stems.mask(
        stems.str.lower().duplicated(keep=False), stems + "-" + stems.index.astype(str)
    )
    return [locations.join(out, f"{stem}-clean.png") for stem in stems]


def _template(
    prints: Prints, rows: pd.Index | list, place: str, ready: dict[int, Cleaned]
) -> tuple[Layer | None, dict | None]:
    """The template, and its file's hash. Small prints are left in `ready`, to be cleaned once."""
    layers, used = [], {}
    for row in rows[:: -(-len(rows) // TEMPLATE_PRINTS)] if len(rows) >= 3 else ():
        with prints.noting(prints.file(row)):
            cleaned = cleaning.clean(prints.scan(row))
            layers.append(cleaned.placed()[0])
            if cleaned.ink.size < KEPT_PIXELS:
                ready[row] = cleaned
            used[prints.file(row)] = prints.hashes[prints.file(row)]
    if (ink := cleaning.template_of(layers)) is None:
        return None, None
    Made(as_grey(ink), PPI, {"tool": "clean", **provenance(used, {})}).save(place)
    return layers[0].with_ink(ink), {place: sha256(locations.read_bytes(place))}


def _all_of(images: Sequence[Location], ppi: float | None) -> tuple[Prints, list[Layer]]:
    prints = read_prints(pd.DataFrame({"file": map(str, images)}), ppi)
    layers = prints.layers(prints.table.index)
    if len(layers) < len(images):
        raise prints.nothing("Each file must hold a print of its own.")
    return prints, list(layers.values())


def _earlier(prints: Prints, rows: Sequence[int] | None = None) -> dict[str, Any]:
    """The records in inputs that these tools made, so that a result holds its whole history."""
    items = prints.manifest.items if rows is None else [prints.manifest.items[row] for row in rows]
    records = {item.file: record_in(locations.read_bytes(item.location)) for item in items}
    return {file: record for file, record in records.items() if record}
