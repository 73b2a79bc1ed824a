"""Cut a print from its background, after VanderPlas's ShoeScrubR: EM, a mask, and a template."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from tread.analysis.kinds.shoe.reading import PPI, PX_PER_MM, Scan, print_of, upright
from tread.analysis.kinds.shoe.tools.outline import body_of
from tread.analysis.kinds.shoe.tools.stack import Laid, Layer, UnlikeError, combined
from tread.analysis.steps.ink import enlarge, ink_of, resample
from tread.analysis.steps.masks import MASK_PPI, area_cm2, grown, hull, hull_corners
from tread.formats.errors import TreadError

ODDS = 10  # for a pixel to count as print
MARGIN_MM = 4
EM_STEPS = 30
# Of ground, between and print. Narrower, the last would hold only the pixels that a scanner clips.
LEAST_SD = np.array([[0.02], [0.02], [0.1]])
_LEVELS = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class Cleaned:
    """The arrays have the scan's own size, and lie as the print does on the floor."""

    ink: np.ndarray
    mask: np.ndarray
    ppi: float
    signal_from: float  # the ink above which a pixel is print
    steps: tuple[dict[str, Any], ...]

    def placed(self) -> tuple[Layer, np.ndarray]:
        """The print upright, and the affine map from its pixels back to the scan's."""
        ink = resample(self.ink, self.ppi, PPI)
        marks = resample(self.mask.astype(np.uint8), self.ppi, PPI) & (ink > 0.2)
        found = upright(ink, hull_corners(marks))
        return Layer(found), cv2.invertAffineTransform(found.from_page) * self.ppi / PPI


def clean(scan: Scan) -> Cleaned:
    def floor_view(image: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(image[:, ::-1] if scan.mirrored else image)

    print_of(scan)  # refuses a false resolution, which the result would pass on as true
    keep = None if scan.keep is None else floor_view(scan.keep)
    ink = ink_of(floor_view(scan.pixels), scan.ppi, keep)
    means, not_ground_from, signal_from = segment(ink)
    marks = resample((ink > not_ground_from).astype(np.float32), scan.ppi, MASK_PPI) > 0.2
    sole = grown(hull(body_of(marks)), MARGIN_MM)
    if not sole.any():
        raise TreadError("The page is blank, apart from specks. Check the file.")
    mask = enlarge(sole.astype(np.uint8), ink) > 0
    steps = (
        {"step": "even the light, drop the frame", "mirrored": scan.mirrored},
        {
            "step": "EM",
            "means": means,
            "not_ground_from": not_ground_from,
            "signal_from": signal_from,
        },
        {"step": "mask", "area_cm2": area_cm2(sole)},
    )
    return Cleaned(ink * mask, mask, scan.ppi, signal_from, steps)


def segment(ink: np.ndarray) -> tuple[list[float], float, float]:
    """The means of three normals; the ink at which ground ends, and at which print begins."""
    levels = np.rint(ink[::3, ::3].clip(0, 1) * (len(_LEVELS) - 1)).astype(np.uint8)
    means, (ground, _, signal) = _three_normals(np.bincount(levels.ravel(), minlength=len(_LEVELS)))
    sure = ODDS / (1 + ODDS)
    not_ground = _LEVELS[(means[0] < _LEVELS) & (1 - ground > sure)].min(initial=means[2])
    print_from = _LEVELS[(not_ground <= _LEVELS) & (signal > sure)].min(initial=means[2])
    return means.tolist(), float(not_ground), float(print_from)


def _three_normals(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their means in order, and each one's share of each level. This is EM on the histogram, which
    the libraries' mixtures cannot take, and far faster than on a sample of pixels."""
    shares = np.eye(3)[:, np.digitize(_LEVELS, [0.15, 0.55])]
    for _ in range(EM_STEPS):
        mass = shares * counts + 1e-9
        total = mass.sum(axis=1, keepdims=True)
        means = mass @ _LEVELS[:, None] / total
        squares = (_LEVELS - means) ** 2
        variances = (mass * squares).sum(axis=1, keepdims=True) / total + LEAST_SD**2
        log_density = np.log(total) - (np.log(variances) + squares / variances) / 2
        shares = np.exp(log_density - np.logaddexp.reduce(log_density))
    order = means.ravel().argsort()
    return means.ravel()[order], shares[order]


def template_of(layers: Sequence[Layer]) -> np.ndarray | None:
    """The mean of three or more prints of one design, of either foot, in their common outline."""
    # The base is a print of middling length, since a smudge or a gap makes an odd one.
    usual_mm = np.median([layer.print.length_mm for layer in layers] or [0])
    for first in sorted(layers, key=lambda layer: abs(layer.print.length_mm - usual_mm))[:2]:
        base = first.widened(96)
        inks = [laid.ink for layer in layers if (laid := _either_way(base, layer))]
        if len(inks) >= 3:
            break
    else:
        return None
    soles = [body_of(base.with_ink(ink).marks) for ink in inks]
    common = grown(hull(np.sum(soles, axis=0) >= max(2, len(inks) / 3)), 2)
    return combined(inks) * enlarge(common.astype(np.float32), inks[0])


def within_template(cleaned: Cleaned, template: Layer) -> Cleaned:
    """Drop what lies outside the template's outline, such as a smudge that touches the print."""
    layer, to_scan = cleaned.placed()
    margin_px = 192  # the template may reach beyond a faint print
    to_scan[:, 2] -= to_scan[:, :2].sum(axis=1) * margin_px
    laid = _either_way(layer.widened(margin_px), template)
    if laid is None:
        return replace(cleaned, steps=(*cleaned.steps, {"step": "template", "fits": False}))
    outline = hull_corners(laid.ink > 0.15)
    corners = np.rint(cv2.transform(outline.astype(np.float32), to_scan)).astype(np.int32)
    inside = cv2.fillConvexPoly(np.zeros(cleaned.mask.shape, np.uint8), corners, 1)
    cv2.polylines(inside, [corners], True, 1, round(2 * MARGIN_MM * PX_PER_MM * cleaned.ppi / PPI))
    mask = cleaned.mask & (inside > 0)
    step = {"step": "template", "fits": True, "similarity": float(laid.similarity)}
    step["share_of_ink_dropped"] = float(1 - cleaned.ink[mask].sum() / cleaned.ink.sum())
    return replace(cleaned, ink=cleaned.ink * mask, mask=mask, steps=(*cleaned.steps, step))


def _either_way(base: Layer, other: Layer) -> Laid | None:
    try:
        return base.take(max(other, other.mirrored, key=lambda one: base.pose_of(one).similarity))
    except UnlikeError:
        return None
