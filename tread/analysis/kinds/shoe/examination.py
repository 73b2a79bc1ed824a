"""What an examiner compares in two prints: design, size, foot, wear and damage."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tread.analysis.kinds.shoe.matcher import in_order
from tread.analysis.kinds.shoe.reading import PPI, PX_PER_MM, Scan, print_of
from tread.analysis.kinds.shoe.tools.damage import candidate_damage, look_for
from tread.analysis.kinds.shoe.tools.outline import Outline
from tread.analysis.kinds.shoe.tools.stack import Layer, UnlikeError
from tread.analysis.kinds.shoe.warp import CELL_MM, Warp
from tread.analysis.steps.ink import blur, resample

PLAIN_LEFTNESS = 1.4  # a smaller bow of the outline does not tell the foot
WEAR_MM = 4  # Gaussian width over which contact is averaged
WEAR_PPI = 25
SAME_MARK_MM = 1


@dataclass(frozen=True)
class Overlay:
    """Both inks on one grid, and what differs between them."""

    ink_a: np.ndarray
    ink_b: np.ndarray
    length_ratio: float  # of B to A, from the fitted warp
    more_contact: np.ndarray  # at `WEAR_PPI`: B's inked share minus A's; NaN off the overlap
    damage: pd.DataFrame  # `candidate_damage`'s columns, and `in_a`, `in_b`: 1, 0 or NaN


@dataclass(frozen=True)
class Examination:
    inks: tuple[np.ndarray, np.ndarray]
    outlines: tuple[Outline, Outline]
    design_correlation: float
    overlay: Overlay | None  # none where the designs differ

    @property
    def feet(self) -> list[str]:
        bows = (outline.leftness / PLAIN_LEFTNESS for outline in self.outlines)
        return ["left" if bow > 1 else "right" if bow < -1 else "unclear" for bow in bows]


def examine(a: Scan, b: Scan) -> Examination:
    first, second = Layer(print_of(a)), Layer(print_of(b))
    return Examination(
        (first.print.ink, second.print.ink),
        (first.outline, second.outline),
        first.pose_of(second).similarity,
        overlay_of(first, second),
    )


def overlay_of(a: Layer, b: Layer) -> Overlay | None:
    on_a = in_order(a.coarse, b.coarse)[0] is a.coarse
    base, other = (a, b) if on_a else (b, a)
    try:
        laid = base.take(other)
    except UnlikeError:
        return None
    ink_a, ink_b = (base.print.ink, laid.ink)[:: 1 if on_a else -1]
    ratio = stretch_along(laid.warp) ** (1 if on_a else -1)
    return Overlay(ink_a, ink_b, ratio, more_contact(ink_a, ink_b), all_damage(ink_a, ink_b))


def stretch_along(warp: Warp) -> float:
    """How much longer the reference is than the probe, along the probe's axis."""
    rows, columns = np.nonzero(warp.agreement > 0)
    if len(rows) < 10:
        return np.nan
    grid_mm = np.stack([rows * CELL_MM, columns * CELL_MM, np.ones(len(rows))], axis=1)
    return float(np.hypot(*np.linalg.lstsq(grid_mm, warp.nodes_mm[rows, columns])[0][0]))


def more_contact(ink_a: np.ndarray, ink_b: np.ndarray) -> np.ndarray:
    """Worn rubber touches over a wider area, or not at all."""
    shares = (resample((ink > 0.3).astype(np.float32), PPI, WEAR_PPI) for ink in (ink_a, ink_b))
    a, b = (blur(share, WEAR_MM * PX_PER_MM * WEAR_PPI / PPI) for share in shares)
    return np.where(np.minimum(a, b) > 0.03, b - a, np.nan)


def all_damage(ink_a: np.ndarray, ink_b: np.ndarray) -> pd.DataFrame:
    """Each print's candidates, found blind to the other print and then looked for in it."""
    of_a, of_b = candidate_damage(ink_a), candidate_damage(ink_b)
    of_a = of_a.assign(in_a=1.0, in_b=look_for(of_a, ink_b))
    of_b = of_b.assign(in_a=look_for(of_b, ink_a), in_b=1.0)
    apart = (np.subtract.outer(of_a[x].to_numpy(), of_b[x].to_numpy()) for x in ("column", "row"))
    twins = np.hypot(*apart) < SAME_MARK_MM * PX_PER_MM
    of_a.loc[twins.any(axis=1), "in_b"] = 1.0
    return pd.concat([of_a, of_b[~twins.any(axis=0)]]).sort_values("row", ignore_index=True)
