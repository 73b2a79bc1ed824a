"""From a file to a shoe print: ink at a known scale, lying lengthwise."""

from dataclasses import dataclass

import cv2
import numpy as np

from tread.analysis.kinds.contract import Evidence
from tread.analysis.steps.images import NO_RESOLUTION, decode_image
from tread.analysis.steps.ink import MM_PER_INCH, SURVEY_PPI, blur, disc, enlarge, ink_of, resample
from tread.analysis.steps.item_mask import mask_of
from tread.analysis.steps.masks import hull
from tread.formats.errors import TreadError

PPI = 150.0  # shows damage of half a millimetre
PX_PER_MM = PPI / MM_PER_INCH
MARGIN_MM = 3
LONGEST_PAGE_MM = 1000
LONGEST_SHOE_MM = 420
SHORTEST_MARK_MM = 25
# A mark as slender as a whole sole, yet narrower than any adult's, has the wrong resolution.
NARROWEST_SOLE_MM, SOLE_SLENDERNESS = 64, (2.6, 4.2)


@dataclass(frozen=True)
class Scan:
    """A decoded image, as it is in the file, and what is known about it."""

    pixels: np.ndarray
    ppi: float
    ppi_is_tagged: bool = False
    mirrored: bool = False
    keep: np.ndarray | None = None


@dataclass(frozen=True)
class Print:
    """Ink at `PPI`, cropped, with its long axis upright. The toe may point up or down."""

    ink: np.ndarray
    length_mm: float
    width_mm: float
    from_page: np.ndarray | None = None  # 2 × 3, from pixels of the page (mirrored, at `PPI`)


def read(evidence: Evidence) -> Scan:
    picture = decode_image(evidence.data)
    ppi = evidence.ppi or picture.tagged_ppi
    if not ppi:
        raise TreadError(
            f"{NO_RESOLUTION} For a photo with a ruler in it, run tread rectify first."
        )
    keep = None if evidence.mask is None else mask_of(evidence.mask, picture.pixels.shape)
    return Scan(picture.pixels, ppi, not evidence.ppi, evidence.mirrored, keep)


def print_of(scan: Scan) -> Print:
    """Find the print on a scan. Raises `TreadError` if there is none, or its size is impossible."""
    page_mm = max(scan.pixels.shape) / scan.ppi * MM_PER_INCH
    if page_mm > LONGEST_PAGE_MM:
        raise wrong_resolution(scan, f"the image {page_mm:.0f} mm long")
    if page_mm < SHORTEST_MARK_MM:
        raise wrong_resolution(scan, f"the image only {page_mm:.0f} mm long")

    def working(image: np.ndarray) -> np.ndarray:
        return resample(cv2.flip(image, 1) if scan.mirrored else image, scan.ppi, PPI)

    keep = None if scan.keep is None else working(scan.keep.astype(np.uint8)) > 0
    ink = ink_of(working(scan.pixels), PPI, keep)
    survey = resample(ink, PPI, SURVEY_PPI)
    sole = sole_area(survey)
    ink *= enlarge(sole.astype(np.float32), ink)
    found = upright(ink, (np.argwhere(sole & (survey > 0.1))[:, ::-1] + 0.5) * PPI / SURVEY_PPI)

    length_mm, width_mm = tread_size_mm(survey * sole)
    shrunk = SOLE_SLENDERNESS[0] < length_mm / width_mm < SOLE_SLENDERNESS[1]
    shrunk &= width_mm < NARROWEST_SOLE_MM and scan.keep is None
    if shrunk or not SHORTEST_MARK_MM < found.length_mm < LONGEST_SHOE_MM:
        raise wrong_resolution(scan, f"the shoe about {length_mm:.0f} by {width_mm:.0f} mm")
    return found


def wrong_resolution(scan: Scan, effect: str) -> TreadError:
    origin = "from the file's tag" if scan.ppi_is_tagged else "as given"
    return TreadError(
        f"A resolution of {scan.ppi:.4g} ppi ({origin}) makes {effect}, an impossible size. "
        "Give the true resolution in the manifest's ppi column, or with --ppi. "
        "For a photo with a ruler in it, run tread rectify first. "
        "If the resolution is right, give a mask that marks the print."
    )


def sole_area(survey: np.ndarray) -> np.ndarray:
    """Mark the clusters of ink that make up the print, leaving out stray dust and scratches."""
    reach = disc(8 * SURVEY_PPI / MM_PER_INCH)
    count, cluster = cv2.connectedComponents(cv2.dilate((survey > 0.2).astype(np.uint8), reach))
    mass = np.bincount(cluster.ravel(), (survey**2).ravel(), count)
    mass[0] = 0
    large = (mass > 0.02 * mass.sum())[cluster]
    # Faint elements lie apart from the rest, but within the sole's outline.
    outline = hull(large)
    if (survey * outline > 0.1).sum() < (10 * SURVEY_PPI / MM_PER_INCH) ** 2:
        raise TreadError("The page is blank, apart from specks. Check the file.")
    return outline


def tread_size_mm(survey: np.ndarray) -> tuple[float, float]:
    """Length and width of the textured area, which shadows and a page's edge do not sway."""
    texture = cv2.blur(np.abs(survey - blur(survey, 1.5)), (7, 7))
    textured = np.argwhere(texture > 0.5 * np.sqrt(np.mean(texture[texture > 0] ** 2)))
    along_axes = textured @ np.linalg.eigh(np.cov(textured.T)).eigenvectors
    low, high = np.quantile(along_axes, [0.025, 0.975], axis=0)
    width_mm, length_mm = (high - low + 1) / 0.9 * MM_PER_INCH / SURVEY_PPI
    return length_mm, width_mm


def upright(ink: np.ndarray, marks_xy: np.ndarray) -> Print:
    """Turn and crop the ink so that the principal axis of the marks' outline is vertical."""
    outline = cv2.convexHull(marks_xy.astype(np.float32))
    moments = cv2.moments(outline)
    angle = 0.5 * np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) % np.pi
    turn = cv2.getRotationMatrix2D((0, 0), np.degrees(angle) - 90, 1)
    turned = outline.reshape(-1, 2) @ turn[:, :2].T
    turn[:, 2] = MARGIN_MM * PX_PER_MM - turned.min(axis=0)
    width_mm, length_mm = np.ptp(turned, axis=0) / PX_PER_MM
    # Whole blocks of 12 pixels keep every coarser level exactly in register.
    size = [
        12 * int(np.ceil((mm + 2 * MARGIN_MM) * PX_PER_MM / 12)) for mm in (width_mm, length_mm)
    ]
    return Print(cv2.warpAffine(ink, turn, size, flags=cv2.INTER_CUBIC), length_mm, width_mm, turn)
