"""The baseline: multi-channel normalised cross-correlation of ResNet-50's `res2b`, untrained.

Kong, Supancic, Ramanan & Fowlkes 2019, "Cross-Domain Image Matching with Deep Feature Maps". Each
channel is correlated on its own within the overlap, and the coefficients are averaged.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from tread.analysis.kinds.contract import Method, Prepared, Tile
from tread.analysis.kinds.outsole.reading import without_restored
from tread.analysis.steps.networks import resnet_res2b, torch

DEGREES = range(-20, 21, 4)
LEAST_OVERLAP = 0.8  # of the largest that the two images allow


def maps(pixels: np.ndarray, degrees: Sequence[float] = (0,)) -> torch.Tensor:
    """(angles, channels, rows, columns), in steps of 8 pixels: the network sees half the size."""
    pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    size = pixels.shape[::-1]
    turns = [cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle, 1) for angle in degrees]
    views = [cv2.warpAffine(pixels, turn, size, borderMode=cv2.BORDER_REFLECT) for turn in turns]
    return torch.from_numpy(resnet_res2b(np.stack(views))).permute(0, 3, 1, 2).contiguous()


def correlations(marks: torch.Tensor, references: Sequence[torch.Tensor]) -> list[float]:
    """For references of one shape: the best mean coefficient over all angles and shifts."""
    lengths = [(marks.shape[axis], references[0].shape[axis]) for axis in (-2, -1)]
    (rows_a, rows_b), (columns_a, columns_b) = (_overlaps(*both) for both in lengths)
    area = rows_a.sum(1)[:, None] * columns_a.sum(1)

    def moments(x: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> list[torch.Tensor]:
        mean, square = (rows @ values @ columns.T / area for values in (x, x * x))
        return [mean, (square - mean**2).clamp(min=1e-6).rsqrt()]

    mean_a, scale_a = moments(marks, rows_a, columns_a)
    dy, dx = (b.argmax(1) - a.argmax(1) for a, b in ((rows_a, rows_b), (columns_a, columns_b)))
    size = [8 * int(1.2 * max(both) / 8 + 1) for both in lengths]
    spectra, best = torch.fft.rfft2(marks, size).conj_physical(), []
    for reference in references:
        mean_b, scale_b = moments(reference, rows_b, columns_b)
        spectrum, peaks = torch.fft.rfft2(reference, size), []
        for own, mean, scale in zip(spectra, mean_a, scale_a, strict=True):  # stays in the cache
            wanted_rows = torch.fft.ifft(own * spectrum, dim=-2)[:, dy]
            products = torch.fft.irfft(wanted_rows, size[1])[..., dx] / area
            coefficients = ((products - mean * mean_b) * scale * scale_b).mean(0)
            peaks.append(coefficients[area >= LEAST_OVERLAP * area.max()].max().item())
        best.append(max(peaks))
    return best


def _overlaps(length_a: int, length_b: int) -> tuple[torch.Tensor, torch.Tensor]:
    """For each shift along one axis, ones where either side lies in the overlap."""
    slack = int((1 - LEAST_OVERLAP) * min(length_a, length_b))
    spare = length_b - length_a
    shifts = torch.arange(min(spare, 0) - slack, max(spare, 0) + slack + 1)[:, None]
    in_b, in_a = torch.arange(length_a) + shifts, torch.arange(length_b) - shifts
    return ((in_b >= 0) & (in_b < length_b)).float(), ((in_a >= 0) & (in_a < length_a)).float()


def compare(a: Sequence[Prepared], b: Sequence[Prepared], wanted: np.ndarray) -> Tile:
    """The smaller image of a pair is the one that is turned."""
    pixels = [item["pixels"] for item in (*a, *b)]
    order = [(image.size, image.tobytes()) for image in pixels]
    pairs = [sorted((i, len(a) + j), key=order.__getitem__) for i, j in np.argwhere(wanted)]
    upright = {n: maps(pixels[n])[0] for n in {large for _, large in pairs}}
    score = np.full(wanted.shape, np.nan, np.float32)
    for small in {small for small, _ in pairs}:
        turned = maps(pixels[small], DEGREES)
        others = [large for own, large in pairs if own == small]
        for shape in {upright[n].shape for n in others}:
            alike = [n for n in others if upright[n].shape == shape]
            cells = np.minimum(small, alike), np.maximum(small, alike) - len(a)
            score[cells] = correlations(turned, [upright[n] for n in alike])
    return Tile(score)


METHOD = without_restored(
    Method(2, lambda found: {"pixels": found.pixels}, compare, indexes_since=1)
)
