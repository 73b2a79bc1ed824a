"""From a file to an impression at the resolution of a search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tread.analysis.kinds.contract import Evidence, Method, Prepared, Tile
from tread.analysis.steps.images import NO_RESOLUTION, decode_image
from tread.analysis.steps.ink import MM_PER_INCH, resample
from tread.analysis.steps.item_mask import mask_of
from tread.analysis.steps.saving import record_in
from tread.formats.errors import TreadError

PPI = 50.8  # 2 pixels a millimetre show a design, and hide wear and damage
SIDES_MM = 15, 600
RESTORED = "A restored image may hold invented detail, so it serves only tread search."


@dataclass(frozen=True)
class Impression:
    pixels: np.ndarray  # grey, at PPI, cropped to the mask, with sides of whole 16 pixels
    keep: np.ndarray  # False in what is masked or padded
    original: np.ndarray  # as decoded
    restored: bool = False


def read(evidence: Evidence) -> Impression:
    picture = decode_image(evidence.data, restored=True)
    ppi = evidence.ppi or picture.tagged_ppi
    if not ppi:
        raise TreadError(
            f"{NO_RESOLUTION} Within a tenth is enough: for a whole sole, take its length in "
            "pixels and divide by 11.5."
        )
    keep = None if evidence.mask is None else mask_of(evidence.mask, picture.pixels.shape)
    found = impression(picture.pixels, ppi, keep, evidence.mirrored)
    return replace(found, restored=is_restored(evidence.data))


def is_restored(data: bytes) -> bool:
    return isinstance(record := record_in(data), dict) and bool(record.get("restored"))


def impression(
    original: np.ndarray, ppi: float = PPI, mask: np.ndarray | None = None, mirrored: bool = False
) -> Impression:
    pixels, keep = original, np.ones_like(original) if mask is None else mask.astype(np.uint8)
    if not keep.any():
        raise TreadError("The mask is all black. Paint white what is to be used.")
    if mask is not None:
        left, top, width, height = cv2.boundingRect(keep)
        pixels, keep = (a[top : top + height, left : left + width] for a in (pixels, keep))
        pixels = np.where(keep, pixels, np.uint8(pixels[keep > 0].mean()))
    height_mm, width_mm = np.multiply(pixels.shape, MM_PER_INCH / ppi)
    if min(height_mm, width_mm) < SIDES_MM[0] or max(height_mm, width_mm) > SIDES_MM[1]:
        raise TreadError(
            f"At {ppi:.4g} ppi it measures {width_mm:.0f} by {height_mm:.0f} mm, and each side "
            f"must lie between {SIDES_MM[0]} and {SIDES_MM[1]} mm. Check the resolution, or crop "
            "the image to the mark."
        )
    step = -1 if mirrored else 1
    pixels, keep = (resample(a[:, ::step].copy(), ppi, PPI) for a in (pixels, keep * np.uint8(255)))
    if np.ptp(pixels) < 4:
        raise TreadError("The image is blank. Check the file and its mask.")
    if width_mm > max(200, 1.5 * height_mm):  # no sole is so wide, so it lies sideways
        pixels, keep = np.rot90(pixels), np.rot90(keep)
    padding = [(0, -side % 16) for side in pixels.shape]
    return Impression(np.pad(pixels, padding, "symmetric"), np.pad(keep, padding) > 127, original)


def without_restored(method: Method) -> Method:
    """Refuse a score, and with it a likelihood ratio, to a pair with a restored image."""

    def prepare(found: Impression) -> Prepared:
        return {**method.prepare(found), "restored": np.array(found.restored)}

    def compare(a: Sequence[Prepared], b: Sequence[Prepared], wanted: np.ndarray) -> Tile:
        barred = np.logical_or.outer(*([item["restored"] for item in side] for side in (a, b)))
        tile = method.compare(a, b, wanted & ~barred)
        reasons = {(int(i), int(j)): RESTORED for i, j in np.argwhere(barred)}
        return Tile(np.where(barred, np.nan, tile.score), {}, {**tile.reasons, **reasons})

    return replace(method, prepare=prepare, compare=compare)
