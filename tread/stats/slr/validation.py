"""How good the ratios are for units that the model has not seen."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy  # loads a part only when it is used
from scipy.special import entr, stdtrit

from tread.formats.errors import TreadError
from tread.stats.accuracy import missing_class
from tread.stats.pairs import Pairs, distinct
from tread.stats.resampling import (
    Estimate,
    error_rate,
    resampled_shares,
    shares_by_level,
    standard_error,
    unseen_share,
)
from tread.stats.slr.functions import LN_10
from tread.stats.slr.gaps import split_by_gap
from tread.stats.slr.model import default_method, strata
from tread.stats.slr.ratio import UnsupportedError, fit_ratio

MIN_UNITS = 5  # a pair's two units are held out, and a model needs three
FOLDS, MAX_FOLDS = 5, 50
STEP = 0.01  # of log10 SLR, in the resamples

_HeldOut = tuple[Pairs, np.ndarray, dict[str, str]]  # the last: why a level was left out


@dataclass(frozen=True)
class Validation:
    method: str
    folds: int
    cllr: Estimate
    cllr_min: Estimate
    misleading: dict[str, Estimate]
    notes: list[str]
    not_validated: list[str]  # the levels, or bands of time gaps, that the figures leave out
    pairs: Pairs = field(repr=False)
    log10_lr: np.ndarray = field(repr=False)  # of each of `pairs`, from the other folds
    levels: np.ndarray = field(repr=False)  # the distinct values of `log10_lr`, rising
    shares: np.ndarray = field(repr=False)  # of the mates and of the non-mates at each level

    def as_dict(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "features": list(self.pairs.features),
            "folds": self.folds,
            **{
                f"{name}{suffix}": value
                for name, figure in (("cllr", self.cllr), ("cllr_min", self.cllr_min))
                for suffix, value in zip(
                    ("", "_low", "_high"), figure.as_dict().values(), strict=True
                )
            },
            "misleading": {name: rate.as_dict() for name, rate in self.misleading.items()},
            "population": self.pairs.population,
            "mates": self.pairs.size(True),
            "non_mates": self.pairs.size(False),
            "left_out": dict(self.pairs.left_out),
            "not_validated": self.not_validated,
            "notes": self.notes,
        }


def folds_of(
    pairs: Pairs, *, folds: int = FOLDS, seed: int = 0
) -> Iterator[tuple[Pairs, np.ndarray]]:
    """Training pairs, and a mask of the rows to test, whose units those pairs never touch."""
    present = np.random.default_rng(seed).permutation(distinct(pairs.units))
    folds, fold = min(folds, len(present)), np.zeros(present.max() + 1, np.intp)
    fold[present] = np.arange(len(present)) % folds
    first, second = np.sort(fold[pairs.units], axis=1).T
    for held in itertools.combinations_with_replacement(range(folds), 2):
        if (test := (first == held[0]) & (second == held[1])).any():
            free = ~np.isin(np.arange(folds), held)
            yield pairs.take(free[first] & free[second]), test


def held_out_ratios(pairs: Pairs, *, method: str, folds: int = FOLDS, seed: int = 0) -> np.ndarray:
    """Each row's log10 SLR from a model that saw neither of its units; NaN where none fits."""
    result = np.full(len(pairs), np.nan)
    for training, test in folds_of(pairs, folds=folds, seed=seed):
        with suppress(UnsupportedError):
            ratio = fit_ratio(training, method=method, interval=False, seed=seed)
            result[test] = ratio.of(pairs.take(test)).log10_lr
    return result


def cllr(pairs: Pairs, log10_lr: np.ndarray) -> float:
    """The cost of the ratios, with each source pair counted once. Always saying 1 costs 1."""
    levels, level = np.unique(log10_lr, return_inverse=True)
    return float(cross_entropy(levels, shares_by_level(pairs, level, pairs.weight)))


def cross_entropy(levels: np.ndarray, shares: np.ndarray, log10_odds: float = 0) -> np.ndarray:
    """The empirical cross-entropy in bits at a prior. At even odds it is Cllr."""
    prior, posterior = 1 / (1 + 10.0**-log10_odds), (levels + log10_odds) * LN_10
    mates, non_mates = np.logaddexp(0, -posterior), np.logaddexp(0, posterior)
    return (prior * shares[0] @ mates + (1 - prior) * shares[1] @ non_mates) / math.log(2)


def pav(shares: np.ndarray) -> np.ndarray:
    """The best monotone chance of being mates at each level, by pooling adjacent violators."""
    mass = shares.sum(axis=0)
    chance, seen = np.full(len(mass), 0.5), mass > 0
    chance[seen] = scipy.optimize.isotonic_regression(
        shares[0, seen] / mass[seen], weights=mass[seen]
    ).x
    return chance.clip(0, 1)


def least_cllr(shares: np.ndarray) -> float:
    if np.isnan(shares).any():
        return math.nan
    chance = pav(shares)
    return float(shares.sum(axis=0) @ (entr(chance) + entr(1 - chance)) / (2 * math.log(2)))


def validate(
    pairs: Pairs, *, method: str | None = None, folds: int = FOLDS, seed: int = 0
) -> Validation:
    """Cross-validate by unit. Raises `UnsupportedError` where the units are too few."""
    if not 3 <= folds <= MAX_FOLDS:
        raise TreadError(f"A pair's units may fill two folds, so give from 3 to {MAX_FOLDS} folds.")
    method = method or default_method(pairs)
    notes, (pairs, log10_lr, failed) = _as_applied(pairs.scored(), method, folds, seed)
    notes += failed.values()
    if unfitted := int(np.isnan(log10_lr).sum()):
        notes.append(
            f"{unfitted:,} pairs count as a ratio of 1: their training folds had no model."
        )
    log10_lr = np.nan_to_num(log10_lr)
    levels, level = np.unique(log10_lr, return_inverse=True)
    shares = shares_by_level(pairs, level, pairs.weight)
    # Rounded so that no value crosses 1/10, 1 or 10.
    steps = np.sign(log10_lr) * (np.ceil(abs(log10_lr) / STEP) - 0.5) * STEP
    coarse, level = np.unique(steps, return_inverse=True)
    again = resampled_shares(pairs, level, pairs.weight, seed=seed)
    units = [pairs.size(mated)["units"] for mated in (True, False)]
    misleading = {}
    for name, side, limit in (
        ("mates_below_1", 0, 0),
        ("mates_below_tenth", 0, 1),
        ("non_mates_above_1", 1, 0),
        ("non_mates_above_10", 1, 1),
    ):
        sign = 2 * side - 1
        value, resamples = (
            shares[side] @ (sign * levels > limit),
            again[side] @ (sign * coarse > limit),
        )
        misleading[name] = error_rate(
            float(value), resamples, units[side], unseen_share(units[side])
        )
    least = np.array([least_cllr(resample) for resample in again.transpose(1, 0, 2)])
    unseen = unseen_share(units[0]) / 2  # mates that are not told apart cost a bit each
    return Validation(
        method,
        folds,
        _cost(
            float(cross_entropy(levels, shares)), cross_entropy(coarse, again), min(units), unseen
        ),
        _cost(least_cllr(shares), least, min(units), unseen, most=1),
        misleading,
        [*pairs.cautions, *notes],
        list(failed),
        pairs,
        log10_lr,
        levels,
        shares,
    )


def check_validation(pairs: Pairs) -> None:
    if reason := missing_class(pairs):
        raise UnsupportedError(reason)
    units = [pairs.size(mated)["units"] for mated in (True, False)]
    if min(units) < MIN_UNITS:
        raise UnsupportedError(
            f"Validation needs mates and non-mates from at least {MIN_UNITS} independent units "
            f"(groups, or else sources). Here the mates come from {units[0]}, and the non-mates "
            f"({pairs.population}) from {units[1]}. Collect more."
        )


def _as_applied(pairs: Pairs, method: str, folds: int, seed: int) -> tuple[list[str], _HeldOut]:
    """Band by band where the model has bands of time gaps, if any has the units for it."""
    note = []
    if by_gap := split_by_gap(pairs):
        with suppress(UnsupportedError):
            banded = _held_out(by_gap, method, folds, seed)
            return ["Each band of time gaps has its own ratio."], banded
        note = ["No band of time gaps has enough units to be validated, so all gaps are pooled."]
    return note, _held_out(pairs, method, folds, seed)


def _held_out(pairs: Pairs, method: str, folds: int, seed: int) -> _HeldOut:
    """Every stratum's held-out ratios, pooled so that a stratum's two classes weigh the same."""
    check_validation(pairs)
    rows, weights, ratios, failed = [], [], [], {}
    # `count` carries each row's number through the split.
    for name, own in strata(replace(pairs, count=np.arange(len(pairs)))):
        numbers, own = own.count, replace(own, count=pairs.count[own.count])
        try:
            check_validation(own)
            held_out = held_out_ratios(own, method=method, folds=folds, seed=seed)
            if np.isnan(held_out).all():
                fit_ratio(own, method=method)  # raises with the reason, if all rows share it
                raise UnsupportedError("No fold leaves enough units for a model. Collect more.")
        except UnsupportedError as error:
            failed[name] = f"Not validated, {name}: {error}" if pairs.given else str(error)
            continue
        balance = own.weight[own.mated].sum() / own.weight[~own.mated].sum()
        rows.append(numbers)
        weights.append(own.weight * np.where(own.mated, 1, balance))
        ratios.append(held_out)
    if not rows:
        raise UnsupportedError(" ".join(failed.values()) or f"No mates have a known {pairs.given}.")
    used = np.concatenate(rows)  # a non-mate serves every band of time gaps, but is one pair
    count = pairs.count[used] / np.bincount(used)[used]
    pooled = replace(pairs.take(used), weight=np.concatenate(weights), count=count)
    return pooled, np.concatenate(ratios), failed


def _cost(
    value: float, resamples: np.ndarray, units: int, unseen: float, most: float = math.inf
) -> Estimate:
    """A cost with an interval on the log scale, since a few bad units skew it upwards."""
    margin = stdtrit(units - 1, 0.975) * standard_error(resamples, units)
    factor = math.exp(min(margin / value, 3)) if value > 0 else 1
    high = min(most, max(value * factor, value + margin, unseen))
    return Estimate(value, min(value / factor, max(value - margin, 0)), high, resamples, units)
