"""How common damage is at each place on the sole, per area that touches the ground."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.ndimage import gaussian_filter
from scipy.special import gammaincinv, stdtrit

from tread.formats.errors import TreadError
from tread.stats.frequency.marks import FRAME

STEP = 0.02  # of the map, in sole lengths
AXES = {axis: np.arange(low, high + STEP / 2, STEP).round(2) for axis, (low, high) in FRAME.items()}
SHAPE = (len(AXES["y"]), len(AXES["x"]))
BANDWIDTHS = (0.02, 0.03, 0.045, 0.07, 0.1)
SIZES_MM = {"under 2 mm": 2, "2 to 5 mm": 5, "5 to 10 mm": 10, "10 mm or more": np.inf}
REGIONS = {"heel": 0.3, "arch": 0.5, "ball": 0.8, "toe": np.inf}  # up to this y


def damage_frequencies(
    marks: pd.DataFrame,
    contact: pd.DataFrame,
    *,
    shape: str | None = None,
    bandwidth: float | None = None,
) -> dict[str, Any]:
    """Marks per cm² of contact: as a map, and by region, shape and size.

    `marks` comes from `code_marks`. Where several examiners marked a shoe, their mean counts.
    `contact` has `source`, `x`, `y` and `area_mm2`; shoes that nobody examined are left out of it.
    `bandwidth` is the SD of the Gaussian kernel in sole lengths, by default cross-validated.
    """
    wearer_of = marks.groupby("source")["wearer"].first()
    contact = contact.assign(wearer=contact["source"].astype("str").map(wearer_of))
    contact = contact[contact["area_mm2"] > 0]
    measured = set(contact["source"].astype("str"))
    if absent := sorted(set(wearer_of.index) - measured):
        raise TreadError(
            f"{len(absent)} marked shoes, such as {absent[0]!r}, have no area in the contact "
            "table. Add their patches, or take their marks out."
        )
    if (wearers := wearer_of.nunique()) < 2:
        raise TreadError("all shoes are of one wearer. A frequency needs two wearers or more.")
    contact = contact.dropna(subset="wearer").astype({"wearer": int})
    contact["amount"] = contact["area_mm2"] / 100
    marks = marks.assign(amount=1 / marks.groupby("source")["examiner"].transform("nunique"))
    marks = marks.dropna(subset="x")
    if shape is not None:
        if not (chosen := marks["shape"] == shape.strip().casefold()).any():
            shapes = ", ".join(sorted(marks["shape"].dropna().unique()))
            raise TreadError(f"no mark has the shape {shape!r}. Choose among: {shapes}.")
        marks = marks[chosen]
    counts, areas = _grids(marks, wearers), _grids(contact, wearers)
    bandwidth = bandwidth or _best_bandwidth(counts, areas)
    rates = _rates(marks, contact, wearers)
    return {
        "shoes": len(wearer_of),
        "wearers": wearers,
        "marks": marks["amount"].sum(),
        "contact_cm2": contact["amount"].sum(),
        "not_examined": len(measured) - len(wearer_of),
        "shape": shape,
        "bandwidth": bandwidth,
        "rates": rates,
        "map": _map(counts, areas, bandwidth),
    }


def rate_limits(
    counts: np.ndarray, areas: np.ndarray, poisson_area: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Total count over total area, and its 95% limits. The first axis runs over wearers.

    The limits are the exact Poisson ones for an effective area: the one at which a Poisson count
    would vary as much as the wearers do. It is never more than `poisson_area`. A small sample
    tends to lack the few wearers with the most damage, so the upper limit counts the largest
    excess of any wearer twice.
    """
    wearers, total = len(counts), areas.sum(axis=0)
    few = (1.96 / stdtrit(wearers - 1, 0.975)) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = counts.sum(axis=0) / total
        excess = (counts - rate * areas) / total
        variance = wearers / (wearers - 1) * (excess**2).sum(axis=0)
        effective = few * np.fmin(poisson_area, rate / variance)
        low = np.where(rate > 0, gammaincinv(rate * effective, 0.025) / effective, rate)
        most = excess.max(axis=0).clip(0)
        effective = few * np.fmin(poisson_area, (rate + most) / (variance + most**2))
        return rate, low, gammaincinv((rate + most) * effective + 1, 0.975) / effective


def _grids(rows: pd.DataFrame, wearers: int) -> np.ndarray:
    """Each wearer's total `amount` in each cell of the map."""
    row, column = (np.rint((rows[axis] - AXES[axis][0]) / STEP).astype(int) for axis in "yx")
    places = (rows["wearer"], row * SHAPE[1] + column)
    grids = sparse.coo_array((rows["amount"], places), shape=(wearers, SHAPE[0] * SHAPE[1]))
    return grids.toarray().reshape(wearers, *SHAPE)


def _smooth(grids: np.ndarray, bandwidth: float) -> np.ndarray:
    return gaussian_filter(grids, bandwidth / STEP, mode="constant", axes=(-2, -1))


def _best_bandwidth(counts: np.ndarray, areas: np.ndarray) -> float:
    """The bandwidth whose map best predicts the marks of wearers who were left out of it."""
    folds = min(len(counts), 10)
    held, held_area = (
        np.stack([g[k::folds].sum(0) for k in range(folds)]) for g in (counts, areas)
    )
    floor = 1e-3 * (counts.sum() + 1) / areas.sum()  # one stray mark must not decide alone

    def log_likelihood(bandwidth: float) -> float:
        count, area = (_smooth(g.sum(0) - g, bandwidth) for g in (held, held_area))
        rate = np.divide(count, area, out=np.zeros_like(count), where=area > 1e-9) + floor
        return float((held * np.log(rate) - held_area * rate).sum())

    return max(BANDWIDTHS, key=log_likelihood)


def _map(counts: np.ndarray, areas: np.ndarray, bandwidth: float) -> xr.Dataset:
    """Smoothing flattens a peak, which would make damage there seem rarer than it is.

    The limits therefore also span those at the grid's own resolution, moved out by the bias that is
    left there. Bias grows with the kernel's variance, so doubling that shows it.
    """
    total = areas.sum(axis=0)

    def smoothed(width: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        smooth = _smooth(areas, width)
        # A Gaussian kernel squared is a narrower one, over 4πσ².
        squared = _smooth(total, width / np.sqrt(2)) / (4 * np.pi * (width / STEP) ** 2)
        poisson_area = smooth.sum(axis=0) ** 2 / np.maximum(squared, 1e-300)
        return rate_limits(_smooth(counts, width), smooth, poisson_area)

    (rate, low, high), (sharp, sharp_low, sharp_high) = smoothed(bandwidth), smoothed(STEP)
    lost = sharp - smoothed(np.sqrt(2) * STEP)[0]
    layers = (
        rate,
        np.fmin(low, (sharp_low + np.fmin(lost, 0)).clip(0)),
        np.fmax(high, sharp_high + np.fmax(lost, 0)),
    )
    rates = {
        name: (("y", "x"), np.where(total > 0, layer, np.nan))
        for name, layer in zip(("per_cm2", "low", "high"), layers, strict=True)
    }
    raw = {"marks": (("y", "x"), counts.sum(axis=0)), "contact_cm2": (("y", "x"), total)}
    return xr.Dataset(rates | raw, coords=AXES)


def _rates(marks: pd.DataFrame, contact: pd.DataFrame, wearers: int) -> pd.DataFrame:
    def rate(kind: str, value: str, these: pd.DataFrame, within: pd.DataFrame) -> tuple[Any, ...]:
        count, area = (np.bincount(t["wearer"], t["amount"], wearers) for t in (these, within))
        return kind, value, count.sum(), *map(float, rate_limits(count, area, area.sum()))

    def bands(column: pd.Series, edges: dict[str, float]) -> pd.Series:
        return pd.cut(column, [-np.inf, *edges.values()], labels=list(edges), right=False)

    rows = [rate("all", "whole sole", marks, contact)]
    for name, within in contact.groupby(bands(contact["y"], REGIONS)):
        rows.append(rate("region", name, marks[bands(marks["y"], REGIONS) == name], within))
    for kind, labels in [("shape", marks["shape"]), ("size", bands(marks["size_mm"], SIZES_MM))]:
        if labels.notna().any():
            for name, these in marks.groupby(labels, dropna=False):
                rows.append(rate(kind, "unknown" if pd.isna(name) else name, these, contact))
    return pd.DataFrame(rows, columns=["kind", "value", "marks", "per_cm2", "low", "high"])
