"""Lay prints on one chosen print's grid, and combine replicates into one better print."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from tread.analysis.kinds.contract import Prepared
from tread.analysis.kinds.shoe import matcher, pose, warp
from tread.analysis.kinds.shoe.pose import Pose, find_pose
from tread.analysis.kinds.shoe.reading import PPI, Print
from tread.analysis.kinds.shoe.tools.outline import Outline, outline_of
from tread.analysis.kinds.shoe.warp import Warp, fit_warp, onto_probe
from tread.analysis.steps.ink import blur, enlarge, resample
from tread.analysis.steps.masks import MASK_PPI
from tread.formats.errors import TreadError

HOW = ("mean", "darkest", "lightest")


class UnlikeError(TreadError):
    """Two prints have no pattern in common."""


@dataclass(frozen=True)
class Laid:
    ink: np.ndarray  # on the base's grid
    warp: Warp
    similarity: float  # of the two patterns, after a rigid move


@dataclass(frozen=True)
class Layer:
    """A print, with what is needed to align it."""

    print: Print

    @cached_property
    def coarse(self) -> Prepared:
        return pose.describe(self.print)

    @cached_property
    def fine(self) -> Prepared:
        return warp.describe(self.print)

    @cached_property
    def mirrored(self) -> "Layer":
        return self.with_ink(cv2.flip(self.print.ink, 1))

    @cached_property
    def marks(self) -> np.ndarray:
        return resample(self.print.ink, PPI, MASK_PPI) > 0.15

    @cached_property
    def outline(self) -> Outline:
        return outline_of(self.marks)

    def pose_of(self, other: "Layer") -> Pose:
        """The rigid move from this print to the other, whichever of them shows less."""
        probe, reference = matcher.in_order(self.coarse, other.coarse)
        placed = find_pose(probe, reference)
        if probe is self.coarse:
            return placed
        return placed._replace(matrix=cv2.invertAffineTransform(placed.matrix))

    def take(self, other: "Layer") -> Laid:
        """The other's ink, redrawn on this one's grid."""
        placed = self.pose_of(other)
        if placed.similarity < matcher.SAME_DESIGN:
            raise UnlikeError(
                "The prints do not share a tread pattern, so they cannot be aligned. Check the "
                "foot, the ppi, and whether one is mirrored."
            )
        bent = fit_warp(self.fine, other.fine, placed.matrix)
        rows, columns = self.print.ink.shape
        ink = onto_probe(other.print.ink, bent)[:rows, :columns]
        return Laid(ink, bent, float(placed.similarity))

    def with_ink(self, ink: np.ndarray) -> "Layer":
        return Layer(replace(self.print, ink=ink))

    def widened(self, margin_px: int = 48) -> "Layer":
        """With room for what other prints show beyond this one's ends."""
        return self.with_ink(np.pad(self.print.ink, margin_px))


def fullest(layers: Sequence[Layer]) -> int:
    return int(np.argmax([layer.print.length_mm * layer.marks.sum() ** 0.5 for layer in layers]))


def combined(inks: Sequence[np.ndarray], how: str = "mean") -> np.ndarray:
    """The mean counts each print where it touched the ground, so that a gap does not fade it."""
    if how != "mean":
        return np.max(inks, axis=0) if how == "darkest" else np.min(inks, axis=0)
    total, weights = np.zeros((2, *inks[0].shape), np.float32)
    for ink in inks:
        weight = enlarge(blur(resample(ink, PPI, PPI / 6), 4) ** 2 + 1e-6, ink)
        total += weight * ink
        weights += weight
    return total / weights


def as_grey(ink: np.ndarray) -> np.ndarray:
    return np.rint(255 * (1 - np.clip(ink, 0, 1))).astype(np.uint8)
