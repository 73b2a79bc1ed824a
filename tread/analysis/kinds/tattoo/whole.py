"""Descriptors of a whole photograph. They need no common skin, so they suit a search by motif."""

import functools

import cv2
import numpy as np
import scipy  # loads a part only when it is used

from tread.analysis.kinds.contract import Comparison, Method, Prepared, pair_by_pair
from tread.analysis.kinds.tattoo.reading import Photo
from tread.analysis.kinds.vectors import vector_method
from tread.formats.errors import TreadError

SIDE_PX = 128
CONTOUR_POINTS = 100


def products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a @ b.T


def unit(vector: np.ndarray) -> np.ndarray:
    return vector.ravel() / (np.linalg.norm(vector) + 1e-12)


def _square(photo: Photo) -> np.ndarray:
    return cv2.resize(photo.grey, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)


@functools.cache
def _gabors() -> np.ndarray:
    """Four scales and eight directions, as spectra."""
    waves = np.add.outer(1j * np.fft.fftfreq(SIDE_PX), np.fft.fftfreq(SIDE_PX))
    return np.array(
        [
            np.exp(-3.5 * (abs(waves) / peak - 1) ** 2 - 6.3 * np.angle(waves / turn) ** 2)
            for peak in 0.3 / 1.85 ** np.arange(4)
            for turn in np.exp(1j * np.pi * np.arange(8) / 8)
        ],
        np.float32,
    )


def gist(photo: Photo) -> np.ndarray:
    """Gabor energies on a grid of 4 × 4 (Oliva & Torralba 2001)."""
    x = np.log1p(_square(photo).astype(np.float32))
    x -= cv2.GaussianBlur(x, None, 6)
    x /= 0.2 + np.sqrt(cv2.GaussianBlur(x * x, None, 6))
    energy = abs(np.fft.ifft2(np.fft.fft2(x) * _gabors()))
    cells = np.sqrt(energy.reshape(-1, 4, SIDE_PX // 4, 4, SIDE_PX // 4).mean(axis=(2, 4)))
    return unit(cells - cells.mean())


def lbp(photo: Photo) -> np.ndarray:
    """Uniform local binary patterns (Ojala et al. 1994, 2002) at three radii, on a 2 × 2 grid."""
    codes = np.arange(256, dtype=np.uint8)
    uniform = np.bitwise_count(codes ^ (codes << 1 | codes >> 7)) <= 2
    labels, histograms = np.where(uniform, uniform.cumsum(), 0), []
    for radius in (1, 2, 4):
        x = cv2.GaussianBlur(_square(photo).astype(np.float32), None, radius / 2)
        around = np.pad(x, radius, "edge")
        ring = radius * np.array([(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)])
        bits = [around[i : i + SIDE_PX, j : j + SIDE_PX] >= x for i, j in ring]
        found = labels[np.packbits(bits, axis=0)[0]]
        for half in np.vsplit(found, 2):
            histograms += [np.bincount(cell.ravel(), minlength=59) for cell in np.hsplit(half, 2)]
    return unit(np.sqrt(histograms))


def colour(photo: Photo) -> np.ndarray:
    """The root of a histogram of lightness and hue, in which the middle counts most."""
    lab = cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2Lab).reshape(-1, 3).astype(np.float32)
    weight = (np.outer(*map(np.hanning, photo.keep.shape)) * photo.keep).ravel()
    cells = ((lab - (0, 80, 80)) / (43, 4, 4)).astype(int).clip(0, (5, 27, 27))
    counts = np.bincount(np.ravel_multi_index(cells.T, (6, 28, 28)), weight, 6 * 28 * 28)
    smooth = cv2.GaussianBlur(counts.reshape(6, 28, 28).transpose(1, 2, 0).copy(), None, 0.7)
    return unit(np.sqrt(smooth[::2, ::2]))


def shape_contexts(photo: Photo) -> Prepared:
    """For each of 100 edge points, where the others lie (Belongie et al. 2000)."""
    smooth = cv2.normalize(cv2.GaussianBlur(photo.grey, None, 2), None, 0, 255, cv2.NORM_MINMAX)
    inside = cv2.erode(photo.keep, np.ones((9, 9)))
    rows, columns = np.nonzero(cv2.Canny(smooth, 40, 100) * inside)
    if len(rows) < CONTOUR_POINTS:
        raise TreadError("The image has too few edges for a shape. Use another method.")
    points = np.random.default_rng(0).choice(columns + 1j * rows, CONTOUR_POINTS, replace=False)
    arms = points[None] - points[:, None]
    rings = np.digitize(abs(arms) / abs(arms).mean(), np.geomspace(0.125, 2, 5))
    bins = 12 * rings + (np.angle(arms) // (np.pi / 6)).astype(int) % 12
    counts = np.array([np.bincount(row, minlength=72)[:60] for row in bins])
    return {"contexts": (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)}


def _assignment(a: Prepared, b: Prepared) -> Comparison:
    x, y = a["contexts"][:, None], b["contexts"][None]
    cost = ((x - y) ** 2 / (x + y + 1e-9)).sum(axis=2) / 2
    return Comparison(-cost[scipy.optimize.linear_sum_assignment(cost)].mean(dtype=float))


SHAPE_CONTEXT = Method(1, shape_contexts, pair_by_pair(_assignment))
GIST = vector_method(gist, products)
LBP = vector_method(lbp, products)
COLOUR = vector_method(colour, products)
