"""From a picture of a print to ink: 0 on bare ground, 1 at full contact."""

import cv2
import numpy as np

from tread.formats.errors import TreadError

MM_PER_INCH = 25.4
SURVEY_PPI = 37.5  # enough to see the page and its lighting
FRAME_DEPTH_MM = 20  # scanners' rulers are about 14 mm deep
FRAME_LENGTH_MM = 125  # longer than any straight edge across a sole
WIDEST_CONTACT_MM = 45  # dark areas beyond this width are shade, not rubber
LEAST_CONTRAST = 0.03


def resample(pixels: np.ndarray, from_ppi: float, to_ppi: float) -> np.ndarray:
    """The picture at another resolution, without aliasing."""
    scale = to_ppi / from_ppi
    if scale == 1:
        return pixels
    if min(pixels.shape[:2]) * scale < 1:
        raise TreadError(f"At {from_ppi:g} ppi the image is too small to hold a print. Check ppi.")
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=method)


def enlarge(small: np.ndarray, like: np.ndarray) -> np.ndarray:
    return cv2.resize(small, like.shape[1::-1], interpolation=cv2.INTER_LINEAR)


def blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    side = 2 * int(np.ceil(2.5 * sigma_px)) + 1
    return cv2.GaussianBlur(image, (side, side), sigma_px)


def disc(diameter_px: float) -> np.ndarray:
    side = 2 * round(diameter_px / 2) + 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def ink_of(grey: np.ndarray, ppi: float, keep: np.ndarray | None = None) -> np.ndarray:
    """Ink (float32) of an 8-bit print of either polarity, without its frame and lighting.

    `keep` marks the pixels to use. Raises `TreadError` for a blank page.
    """
    survey = resample(grey, ppi, SURVEY_PPI)
    page = page_inside_frame(survey)
    if keep is not None:
        page &= resample(keep.astype(np.uint8) * 255, ppi, SURVEY_PPI) > 250
    if not page.any():
        raise TreadError("The mask leaves nothing of the image. Paint the print white in it.")
    if light_on_dark(survey, page):
        grey, survey = 255 - grey, 255 - survey

    ground = bare_ground(survey, page)
    darkness = (1 - survey / ground)[page]
    # Grain and noise make the bare ground scatter about a level a little above zero.
    lowest, lower = np.quantile(darkness, [0.05, 0.3])
    floor = lower + 2 * (lower - lowest)
    marked = darkness[darkness > floor + LEAST_CONTRAST]
    if marked.size < (10 * SURVEY_PPI / MM_PER_INCH) ** 2:
        raise TreadError("The page is blank: no print was found on it. Check the file.")
    floor = min(floor, 0.3 * np.quantile(marked, 0.9))

    ink = (1 - floor - cv2.divide(grey, enlarge(ground, grey), dtype=cv2.CV_32F)).astype(np.float32)
    ink *= enlarge(page.astype(np.float32), grey)
    ink /= np.quantile(marked, 0.98) - floor
    return np.maximum(ink, 0, out=ink)


def page_inside_frame(survey: np.ndarray) -> np.ndarray:
    """Mark what lies inside any ruler frame or page edge, at whatever angle the page lies.

    A frame is the outermost thing in the picture, so it sets the smallest rectangle around all
    edges. A straight edge that runs along most of one side of that rectangle is no shoe's.
    """
    px_per_mm = SURVEY_PPI / MM_PER_INCH
    page = np.ones(survey.shape, np.uint8)
    darkest, lightest = np.quantile(survey[::2, ::2], [0.005, 0.995])
    gain = 255 / max(lightest - darkest, 64)  # a faint picture has a faint frame
    survey = cv2.addWeighted(survey, gain, survey, 0, -gain * darkest)
    edges = cv2.findNonZero(
        cv2.inRange(cv2.morphologyEx(survey, cv2.MORPH_GRADIENT, disc(3)), 24, 255)
    )
    if edges is None:
        return page > 0
    centre, size, angle = cv2.minAreaRect(edges)
    size = (round(size[0]) + 1, round(size[1]) + 1)
    upright = cv2.getRotationMatrix2D(centre, angle, 1)
    upright[:, 2] += (np.array(size) - 1) / 2 - centre
    box = cv2.warpAffine(survey, upright, size, borderMode=cv2.BORDER_REPLICATE).astype(np.int16)

    inside, framed = np.ones(box.shape, np.uint8), False
    for turn in range(4):
        side = np.rot90(box, turn)[: round(FRAME_DEPTH_MM * px_per_mm)]
        if side.shape[1] < FRAME_LENGTH_MM * px_per_mm:
            continue
        step = side[2:] - side[:-2]
        straight = np.maximum((step > 10).mean(axis=1), (step < -10).mean(axis=1)) > 0.5
        if straight.any():
            np.rot90(inside, turn)[: np.flatnonzero(straight)[-1] + 4] = 0
            framed = True
    if framed:
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        page = cv2.warpAffine(inside, upright, survey.shape[::-1], flags=flags)
    return page > 0


def light_on_dark(survey: np.ndarray, page: np.ndarray) -> bool:
    """Whether the ground, as seen at the page's rim, is dark with lighter marks on it."""
    core = cv2.erode(page.astype(np.uint8), disc(7), borderValue=0) > 0
    rim = survey[page & ~core]
    darkest, lightest = np.quantile(survey[page], [0.01, 0.99])
    ground = np.median(rim)
    return bool(np.quantile(rim, 0.75) < 128 and lightest - ground > 1.5 * (ground - darkest))


def bare_ground(survey: np.ndarray, page: np.ndarray) -> np.ndarray:
    """The brightness that each place would have without the print."""
    side = round(WIDEST_CONTACT_MM * SURVEY_PPI / MM_PER_INCH) | 1
    smooth = cv2.blur(survey, (3, 3)) * page
    closed = cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    weight = page.astype(np.float32)
    box = (side // 2, side // 2)
    ground = cv2.blur(closed * weight, box) / np.maximum(cv2.blur(weight, box), 1e-3)
    return np.maximum(ground, max(0.5 * np.quantile(survey[page], 0.95), 1)).astype(np.float32)


def two_colours(ink_a: np.ndarray, ink_b: np.ndarray) -> np.ndarray:
    """An RGB overlay: orange for the first ink alone, blue for the second, dark for both."""
    a, b = (np.clip(ink, 0, 1, dtype=np.float32) for ink in (ink_a, ink_b))
    absorbed = (0.1, 0.9), (0.6, 0.6), (0.9, 0.1)  # of red, green and blue, by each ink
    return cv2.merge([(255 * (1 - a * x) * (1 - b * y)).astype(np.uint8) for x, y in absorbed])
