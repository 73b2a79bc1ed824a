"""Silhouettes at one size and place, and each frame's phase in the step."""

from dataclasses import dataclass

import cv2
import numpy as np

from tread.analysis.kinds.gait.reading import Walk
from tread.analysis.steps.ink import two_colours
from tread.formats.errors import TreadError

ROWS, COLUMNS = 32, 22
TRUNK, LEGS = slice(2, 18), slice(22, 30)  # the lowest rows often hold a shadow
LEAST_FRAMES = 8
Y, X = np.mgrid[:ROWS, :COLUMNS].astype(np.float32)
MIDDLE = (COLUMNS - 1) / 2


@dataclass(frozen=True)
class Cycles:
    """The frames that show the whole walker, facing left, with values from 0 to 1."""

    frames: np.ndarray
    times: np.ndarray  # their numbers in the walk
    steps: np.ndarray  # the phase: a whole number where the feet are furthest apart
    frames_per_step: float
    height_px: np.ndarray
    x_px: np.ndarray  # from the middle of the picture

    def stances(self, count: int = 6, sharpness: float = 4) -> np.ndarray:
        """The mean silhouette at `count` phases of the step, as rows × columns × phases."""
        turn = 2 * np.pi * (self.steps[:, None] - np.arange(count) / count)
        weights = np.exp(sharpness * np.cos(turn), dtype=np.float32)
        return np.tensordot(self.frames, weights / weights.sum(axis=0), (0, 0))


def cycles_of(walk: Walk, *, side_view: bool = False) -> Cycles:
    """With `side_view`, an oblique walker is widened to what a camera square to the path sees."""
    boxes = {t: box for t, frame in enumerate(walk.frames) if (box := _figure(frame))}
    tall = 0.5 * np.median([len(box[0]) for box in boxes.values()] or [0])
    boxes = {t: box for t, box in boxes.items() if len(box[0]) >= max(tall, 12)}
    if len(boxes) < LEAST_FRAMES:
        raise TreadError(
            f"Only {len(boxes)} frames show a whole walker, and a step needs {LEAST_FRAMES}. Give "
            "silhouettes of at least one step, with the walker at least 12 pixels tall."
        )
    times = np.array(list(boxes))
    height = np.array([len(figure) for figure, _ in boxes.values()], float)
    x = np.array([middle for _, middle in boxes.values()]) - (walk.frames.shape[2] - 1) / 2
    widen = _widening(walk, times, x, height) if side_view else np.ones(len(x))
    frames = np.stack([_sized(*box, k) for box, k in zip(boxes.values(), widen, strict=True)])
    if x[-1] - x[0] > 0.5 * np.median(height):
        frames = frames[..., ::-1]
    return Cycles(frames, times, *_phase(frames, times), height, x)


def _figure(frame: np.ndarray) -> tuple[np.ndarray, float] | None:
    """The rows that hold the walker and the column of the trunk, unless the edge cuts them."""
    if not frame.any():
        return None
    if len(frame) > 2 * ROWS:  # a whole scene, which may hold specks and other things
        left, _, width, _ = cv2.boundingRect(np.ascontiguousarray(frame))
        part = (frame := frame.copy())[:, max(left - 1, 0) : left + width + 1]
        joined = cv2.dilate(
            np.asarray(part > 127, np.uint8), np.ones((len(frame) // 32 | 1, 3), np.uint8)
        )
        count, labels = cv2.connectedComponents(joined)
        if count < 2:
            return None
        if count > 2:
            joined = labels == 1 + np.bincount(labels.ravel())[1:].argmax()
        part *= joined
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(frame))
    cropped = frame.shape[1] < 1.2 * height or len(frame) < 1.1 * height
    if not cropped and (left == 0 or left + width == frame.shape[1]):
        return None
    figure = frame[top : top + height].astype(np.float32) / 255
    trunk = figure[height * TRUNK.start // ROWS : height * TRUNK.stop // ROWS].sum(axis=0)
    return (figure, trunk @ np.arange(len(trunk)) / trunk.sum()) if trunk.any() else None


def _sized(figure: np.ndarray, middle: float, widen: float) -> np.ndarray:
    columns = max(1, round(figure.shape[1] * widen * ROWS / len(figure)))
    small = cv2.resize(figure, (columns, ROWS), interpolation=cv2.INTER_AREA)
    shift = (middle + 0.5) * columns / figure.shape[1] - 0.5 - MIDDLE
    return cv2.remap(small, X + np.float32(shift), Y, cv2.INTER_LINEAR)


def _widening(walk: Walk, times: np.ndarray, x: np.ndarray, height: np.ndarray) -> np.ndarray:
    """Kale, Roy Chowdhury & Chellappa (2003), with the azimuth from the walker's change of size."""
    if walk.focal_px and np.ptp(x) > 0.5 * np.median(height):
        across, away = (np.polyfit(times, v / height, 1)[0] for v in (x, walk.focal_px))
        azimuth = np.arctan2(away, across)
        seen = np.abs(np.cos(azimuth) - x / walk.focal_px * np.sin(azimuth))
    elif walk.azimuth_degrees is not None:
        seen = np.full(len(x), abs(np.cos(np.radians(walk.azimuth_degrees))))
    else:
        raise TreadError(
            "A side view needs the camera's focal length or the path's azimuth. Store focal_px or "
            "azimuth_degrees in the .npz file, as tread silhouettes does."
        )
    if np.median(seen) < 0.45:
        raise TreadError("The walker comes too nearly head-on for a side view. Use another camera.")
    return 1 / np.maximum(seen, 0.3)


def _phase(frames: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, float]:
    """The step's period is where the legs' spectrum peaks, and its phase follows their spread."""
    legs = frames[:, LEGS] - frames[:, LEGS].mean(axis=0)
    if np.abs(legs).mean() < 0.004:
        raise TreadError("The legs do not move, so there is no gait. Give frames of a walk.")
    span = np.ptp(times) + 1
    periods = np.geomspace(4, min(span, 80), 100)
    waves = np.exp(-2j * np.pi * times / periods[:, None])
    # Folded about the trunk, as a swaying outline or a passing shadow is lopsided.
    folded = (legs + legs[..., ::-1]).sum(axis=1)
    period = periods[((np.abs(waves @ folded) ** 2).sum(axis=1) / periods).argmax()]
    if abs(span / period - round(span / period)) < 0.4:  # recordings are often cut to whole steps
        period = span / round(span / period)
    nearby = np.exp(-0.5 * ((times - times[:, None]) / (1.5 * period)) ** 2)
    drift = np.unwrap(np.angle(nearby @ (_spread(frames) * np.exp(-2j * np.pi * times / period))))
    return times / period + drift / (2 * np.pi), float(period)


def _spread(frames: np.ndarray) -> np.ndarray:
    """How far apart the legs are in each frame, less the mean."""
    spread = (frames[:, LEGS] * np.minimum(np.abs(X[LEGS] - MIDDLE) - 2.5, 1.5)).sum(axis=(1, 2))
    return spread - spread.mean()


def measures(walk: Walk) -> dict[str, float]:
    """Cadence needs the frame rate, and height and stride need the scale; NaN without."""
    found, mm = cycles_of(walk), walk.mm_per_pixel or np.nan
    if abs(np.polyfit(found.times, np.log(found.height_px), 1)[0]) * np.ptp(found.times) > 0.1:
        mm = np.nan  # one scale holds only for a path that is square to the camera
    # The exact period is that of the sine wave that best fits the legs' spread.
    periods = found.frames_per_step * np.geomspace(0.75, 1.33, 200)
    turns = 2 * np.pi * found.times / periods[:, None]
    waves = np.linalg.qr(np.stack([np.cos(turns), np.sin(turns), np.ones(turns.shape)], axis=2))[0]
    period = periods[((_spread(found.frames) @ waves) ** 2).sum(axis=1).argmax()]
    stride_px = 2 * period * abs(np.polyfit(found.times, found.x_px, 1)[0])
    height_px = np.quantile(found.height_px, 0.9)  # a walker is tallest as the legs pass
    return {
        "frames": len(found.times),
        "cycles": (np.ptp(found.times) + 1) / (2 * period),
        "frames_per_cycle": 2 * period,
        "cadence_per_min": 60 * (walk.fps or np.nan) / period,
        "height_mm": height_px * mm,
        "stride_mm": stride_px * mm if stride_px > 0.2 * height_px else np.nan,
    }


def strip(walk: Walk) -> np.ndarray:
    """Six stances side by side, enlarged."""
    stances = np.hstack(list(np.moveaxis(cycles_of(walk).stances(), 2, 0)))
    return cv2.resize(stances, None, fx=7, fy=7, interpolation=cv2.INTER_CUBIC)


def picture(a: Walk, b: Walk) -> np.ndarray:
    return two_colours(strip(a), strip(b))
