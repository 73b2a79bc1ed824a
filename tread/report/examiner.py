"""The sections of an examiner's report that set two shoe prints side by side."""

from typing import Any

import cv2
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from tread.analysis.kinds.shoe.examination import Examination, Overlay
from tread.analysis.kinds.shoe.matcher import SAME_DESIGN
from tread.analysis.kinds.shoe.reading import PPI, PX_PER_MM
from tread.analysis.kinds.shoe.tools.stack import as_grey
from tread.analysis.steps.ink import resample, two_colours
from tread.report.page import Block, Gallery, Headlines, Image, Note, Plot, Section, Table
from tread.report.style import COLOURS, styled, subplots

STEP_TO_STEP = 0.016  # two scans of one shoe differ by up to this much in length
PLAIN_CHANGE = 0.15  # of the area in contact
MOST_CLOSE_UPS, CLOSE_UP_PX = 6, 60
BOTH, ONE, UNKNOWN = "in both prints", "in one print only", "no contact in the other"


def shoe_sections(found: Examination, legend: str) -> list[Section]:
    overlay = found.overlay
    inks = (overlay.ink_a, overlay.ink_b) if overlay else found.inks
    prints = [
        Image(as_grey(ink), f"Print {name}", f"Print {name}, cleaned")
        for name, ink in zip("AB", inks, strict=True)
    ]
    if overlay:
        prints.append(Image(two_colours(*inks), "The two prints, aligned", legend))
    return [
        Section("The prints", [Gallery(prints)]),
        Section("Design, size, foot and wear", class_blocks(found)),
        Section("Damage", damage_blocks(overlay) if overlay else []),
    ]


def class_blocks(found: Examination) -> list[Block]:
    overlay, feet = found.overlay, found.feet
    lengths = [
        f"{outline.length_mm:.0f} × {outline.width_mm:.0f} mm"
        + ", partial" * (not outline.is_whole)
        for outline in found.outlines
    ]
    rows = [
        (
            "Design",
            f"The patterns correlate at {found.design_correlation:.2f}; different designs stay "
            f"below about {SAME_DESIGN}.",
            "agrees" if overlay else "no agreement found",
        ),
        (
            "Foot",
            f"By the outline, A: {feet[0]}; B: {feet[1]}.",
            "cannot tell" if "unclear" in feet else "agrees" if len(set(feet)) == 1 else "differs",
        ),
        ("Printed area", f"A: {lengths[0]}; B: {lengths[1]}.", "depends on the step"),
    ]
    if overlay:
        longer = overlay.length_ratio - 1
        change = overlay.more_contact[np.isfinite(overlay.more_contact)]
        changed = np.mean(abs(change) > PLAIN_CHANGE) if change.size else np.nan
        rows += [
            (
                "Size",
                f"The pattern of B is {abs(longer):.1%} {'longer' if longer > 0 else 'shorter'}. "
                f"Steps of one shoe differ by up to {STEP_TO_STEP:.1%}, half sizes by about 1%.",
                "differs" if abs(longer) > STEP_TO_STEP else "no difference shown",
            ),
            (
                "General wear",
                f"Contact differs plainly over {changed:.0%} of the overlap.",
                "see the map",
            ),
        ]
    return [
        "Many shoes share these traits. Their agreement is no part of the likelihood ratio "
        "against close non-mates, and does not single out a shoe.",
        Table(pd.DataFrame(rows, columns=["trait", "measured", "finding"])),
        *([Plot(wear_figure(overlay), "Where contact differs", WEAR_CAPTION)] if overlay else []),
    ]


WEAR_CAPTION = "Wear changes the area in contact, and so do the step, the load and the powder."


def sideways(overlay: Overlay) -> tuple[Figure, Axes]:
    """The prints in pale grey, lying across the page."""
    rows, columns = overlay.ink_a.shape
    figure, axes = subplots(height_in=min(8 * columns / rows, 5) + 0.5)
    pale = as_grey(resample(0.4 * np.maximum(overlay.ink_a, overlay.ink_b).clip(0, 1), PPI, 75))
    lay(axes, overlay, pale, cmap="gray", vmin=0, vmax=255)
    axes.set_axis_off()
    return figure, axes


def lay(axes: Axes, overlay: Overlay, picture: np.ndarray, **style: Any) -> AxesImage:
    """A picture of any resolution, on the pixels of the turned ink."""
    rows, columns = overlay.ink_a.shape
    extent = (-0.5, rows - 0.5, columns - 0.5, -0.5)
    return axes.imshow(np.rot90(picture), extent=extent, interpolation="none", **style)


@styled
def wear_figure(overlay: Overlay) -> Figure:
    figure, axes = sideways(overlay)
    points = 100 * overlay.more_contact
    shown = lay(axes, overlay, points, cmap="PuOr", vmin=-50, vmax=50, alpha=0.75)
    figure.colorbar(shown, label="more contact in A  ·  % of area  ·  in B", shrink=0.9)
    return figure


def damage_blocks(overlay: Overlay) -> list[Block]:
    marks = overlay.damage
    if marks.empty:
        return ["Neither print shows a clear cut, nick or hole. The score rests on finer texture."]
    seen = marks["in_a"] + marks["in_b"]
    marks = marks.assign(
        number=marks.index + 1, seen=np.select([seen == 2, seen == 1], [BOTH, ONE], UNKNOWN)
    )
    words = {1: "seen", 0: "absent"}
    listed = pd.DataFrame(
        {
            "mark": marks["number"],
            "shape": marks["shape"],
            "size, mm": marks["size_mm"].round(1),
            **{n: marks[f"in_{n.lower()}"].map(words).fillna("no contact") for n in "AB"},
        }
    )
    blocks: list[Block] = [
        Headlines(
            [(name, int((marks["seen"] == name).sum()), "") for name in (BOTH, ONE, UNKNOWN)]
        ),
        Note(
            "A program found these candidates, and it misses many marks. A mark in both prints may "
            "come from the mould. A mark in one may be dust, or damage that came or wore away "
            "between the two. Check each on the shoe, and do not multiply the ratio by them."
        ),
        Plot(damage_figure(overlay, marks), "Where the candidate marks lie"),
    ]
    for name in (BOTH, ONE):
        deepest = marks[marks["seen"] == name].nlargest(MOST_CLOSE_UPS, "depth")
        if len(deepest):
            blocks.append(close_ups(overlay, deepest, name))
    return [*blocks, Table(listed, "Every candidate mark")]


@styled
def damage_figure(overlay: Overlay, marks: pd.DataFrame) -> Figure:
    figure, axes = sideways(overlay)
    marks = marks.assign(x=marks["row"], y=overlay.ink_a.shape[1] - 1 - marks["column"])
    for name, colour, shape in ((BOTH, 0, "o"), (ONE, 1, "s"), (UNKNOWN, 6, "^")):
        these = marks[marks["seen"] == name]
        style: dict = {"marker": shape, "facecolors": "none", "edgecolors": COLOURS[colour]}
        axes.scatter(these["x"], these["y"], 70, label=name, **style)
    for mark in marks.nlargest(60, "depth").itertuples():
        axes.annotate(mark.number, (mark.x, mark.y), (5, 4), textcoords="offset points", size=7)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def close_ups(overlay: Overlay, marks: pd.DataFrame, name: str) -> Gallery:
    images, side_mm = [], CLOSE_UP_PX / PX_PER_MM
    for mark in marks.itertuples():
        a, b = (
            np.rot90(as_grey(cv2.getRectSubPix(ink, (CLOSE_UP_PX,) * 2, (mark.column, mark.row))))
            for ink in (overlay.ink_a, overlay.ink_b)
        )
        pair = np.hstack([a, np.full((CLOSE_UP_PX, 4), 255, np.uint8), b]).repeat(4, 0).repeat(4, 1)
        caption = f"Mark {mark.number}, {name}: A left, B right, each {side_mm:.0f} mm across"
        images.append(Image(pair, f"Close-up of mark {mark.number}", caption))
    return Gallery(images)
