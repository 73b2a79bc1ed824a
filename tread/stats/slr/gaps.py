"""Mates' scores fall with the time gap, so one curve for all gaps is wrong for each of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tread.stats.conditions import gap_bands
from tread.stats.pairs import GAP, Pairs
from tread.stats.slr.ratio import Ratios

LEAST_CORRELATION = 0.1  # at 0.2, pooled intervals already miss one time in five


def changes_with_time(pairs: Pairs) -> bool:
    """Whether a feature of the mates follows the gap, along a line or from band to band."""
    rows = pairs.mated & (pairs.weight > 0) & ~np.isnan(pairs.gap_days)
    days, values = pairs.gap_days[rows].astype(float), pairs.values[rows]
    if len(np.unique(days)) < 2:
        return False
    band = np.unique(gap_bands(days).codes, return_inverse=True)[1]
    for design in (np.c_[np.ones(len(days)), days], np.eye(band.max() + 1)[band]):
        left = values - design @ np.linalg.lstsq(design, values)[0]
        # By degrees of freedom, or a few mates would always seem to differ.
        within = (left**2).sum(axis=0) / max(len(days) - design.shape[1], 1)
        varies = np.ptp(values, axis=0) > 0
        if (varies & (within < (1 - LEAST_CORRELATION**2) * values.var(axis=0, ddof=1))).any():
            return True
    return False


def split_by_gap(pairs: Pairs) -> Pairs | None:
    """The pairs as `given="gap_days"` collects them, where that is called for and not yet done."""
    if pairs.given or not changes_with_time(pairs):
        return None
    bands = gap_bands(np.where(pairs.mated, pairs.gap_days, np.nan))
    if len(np.unique(bands.codes[bands.codes >= 0])) < 2:
        return None
    # A source counts once in each band.
    cell = pairs.source_pair.astype(np.int64) * (len(bands.categories) + 1) + bands.codes + 1
    cell = np.unique(cell, return_inverse=True)[1]
    total = np.where(pairs.mated, np.bincount(cell, pairs.weight)[cell], 1)
    return replace(
        pairs,
        given=GAP,
        names=(*pairs.names, *bands.categories),
        condition=np.where(bands.codes < 0, -1, bands.codes.astype(np.int32) + len(pairs.names)),
        weight=pairs.weight / np.where(total > 0, total, 1),
    )


def bands_around(
    spans: Sequence[tuple[float, float]], days: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each gap, the bands just before and after it: the same one twice if it lies in a band.

    `spans` has each band's shortest and longest gap, in order. A gap beyond them all, or an unknown
    one, gets -1 twice.
    """
    first, last = np.array(spans).T
    inside = (days >= first[0]) & (days <= last[-1])
    before, after = first.searchsorted(days, "right") - 1, last.searchsorted(days)
    return np.where(inside, before, -1), np.where(inside, after, -1)


def weaker(a: Ratios, b: Ratios) -> Ratios:
    """The ratio nearer to 1, or 1 if the two disagree, with an interval that spans both."""
    value = np.median([a.log10_lr, b.log10_lr, np.zeros(len(a.low))], axis=0)
    clamped, capped, disputed = (
        (of_a & (value == a.log10_lr)) | (of_b & (value == b.log10_lr))
        for of_a, of_b in zip(a[3:], b[3:], strict=True)
    )
    low, high = np.minimum(a.low, b.low), np.maximum(a.high, b.high)
    return Ratios(value, low, high, clamped, capped, disputed)
