"""Rules that make one score, or one ranking, of several. A missing modality is NaN."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tread.formats.errors import TreadError

MAX_FITTED = 20_000  # pairs of each class that one fit sees
RANK_SCALE = 5  # the nonlinear rule hardly tells ranks apart beyond twice this


class Fit(NamedTuple):
    """A column's evidence is (value - centre) / scale."""

    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray


def _mean(values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    present = np.isfinite(values) * weights
    with np.errstate(invalid="ignore"):
        return (np.nan_to_num(values) * present).sum(axis=1) / present.sum(axis=1)


def _sum(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Scaled so that non-mates spread alike, however many modalities a pair has."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(z) @ weights / np.sqrt(np.isfinite(z) @ weights**2)


def _fuzzy(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Three Sugeno rules: all high gives 1, all low gives 0, and a mixture its weighted mean."""
    high = 0.5 + np.arctan(z) / np.pi
    all_high, all_low = np.fmin.reduce(high, axis=1), np.fmin.reduce(1 - high, axis=1)
    mixed = np.minimum(1 - all_high, 1 - all_low)
    return (all_high + mixed * _mean(high, weights)) / (all_high + all_low + mixed)


def _bucklin(ranks: np.ndarray, _: np.ndarray) -> np.ndarray:
    """The round in which a majority lists the candidate; then the size of that majority."""
    voters = np.isfinite(ranks).sum(axis=1)
    won = np.sort(ranks, axis=1)[np.arange(len(ranks)), voters // 2]
    votes = (ranks <= won[:, None]).sum(axis=1)
    return -won + (votes + 1 / (1 + _mean(ranks))) / (voters + 1)


Rule = Callable[[np.ndarray, np.ndarray], np.ndarray]
SCORE_RULES: dict[str, Rule] = {
    "logistic": lambda z, weights: np.nan_to_num(z) @ weights,
    "sum": _sum,
    "fuzzy": _fuzzy,
}
RANK_RULES: dict[str, Rule] = {
    "nonlinear": lambda ranks, w: -_mean(np.tanh(ranks / RANK_SCALE) + 1e-3 * np.log(ranks), w),
    "borda": lambda ranks, _: -_mean(ranks),
    "weighted-borda": lambda ranks, weights: -_mean(ranks, weights),
    "highest": lambda ranks, _: 1 / (1 + _mean(ranks)) - np.fmin.reduce(ranks, axis=1),
    "bucklin": _bucklin,
}
UNWEIGHTED = ("borda", "highest", "bucklin")


def _logistic(values: np.ndarray, mated: np.ndarray) -> tuple[np.ndarray, float]:
    from sklearn.linear_model import LogisticRegression

    # Few mates are easy to separate perfectly, so the penalty is set against their number.
    weight = np.where(mated, 1, mated.sum() / (~mated).sum())
    model = LogisticRegression(max_iter=300).fit(values, mated, sample_weight=weight)
    return model.coef_[0], float(model.intercept_[0])


def fit_rule(rule: str, values: np.ndarray, mated: np.ndarray, seed: int = 0) -> Fit:
    """`values` has a column for each modality: scores, or ranks for a rule of ranks."""
    count = values.shape[1]
    if rule in UNWEIGHTED:
        return Fit(np.zeros(count), np.ones(count), np.ones(count))
    rng = np.random.default_rng(seed)
    rows = np.concatenate(
        [rng.permutation(np.flatnonzero(c))[:MAX_FITTED] for c in (mated, ~mated)]
    )
    values, mated = values[rows], mated[rows]
    for k, present in enumerate(np.isfinite(values).T):
        if min((present & mated).sum(), (present & ~mated).sum()) < 2:
            raise TreadError(
                f"Table {k + 1} has too few mates or non-mates to learn its weight on "
                "folds. Add people, or use a model that --save made from other data."
            )
    mate_mean, mean = (np.nanmean(values[rows], axis=0) for rows in (mated, ~mated))
    spread = np.nanstd(values[~mated], axis=0) + 1e-3 * np.nanstd(values, axis=0) + 1e-12
    if rule in RANK_RULES:
        cost = np.tanh(values / RANK_SCALE) if rule == "nonlinear" else np.log(values)
        weights = -_logistic(np.nan_to_num(cost - np.nanmean(cost, axis=0)), mated)[0]
        return Fit(np.zeros(count), np.ones(count), np.maximum(weights, 0.01))

    both = np.sqrt((spread**2 + np.nanvar(values[mated], axis=0)) / 2)
    gap = (mate_mean - mean) / both  # negative for a distance
    if rule == "sum":
        return Fit(mean, np.copysign(spread, gap), np.abs(gap) + 1e-3)
    if rule == "fuzzy":
        return Fit((mate_mean + mean) / 2, np.copysign(both, gap), np.abs(gap) + 1e-3)
    # Each score is centred where it favours neither side, so a missing one can count as 0.
    centre = (mate_mean + mean) / 2
    for k, z in enumerate(((values - centre) / both).T):
        slope, intercept = _logistic(z[np.isfinite(z), None], mated[np.isfinite(z)])
        centre[k] -= both[k] * np.clip(intercept * slope[0] / (slope[0] ** 2 + 1e-3), -3, 3)
    return Fit(centre, both, _logistic(np.nan_to_num((values - centre) / both), mated)[0])


def apply_rule(rule: str, fit: Fit, values: np.ndarray) -> np.ndarray:
    """Higher is more alike. NaN where every modality is missing."""
    fused = (SCORE_RULES | RANK_RULES)[rule]((values - fit.centre) / fit.scale, fit.weights)
    return np.where(np.isfinite(values).any(axis=1), fused, np.nan)


def out_of_fold(
    rule: str,
    values: np.ndarray,
    mated: np.ndarray,
    people: np.ndarray,
    *,
    per_query: bool,
    folds: int = 5,
    seed: int = 0,
) -> np.ndarray:
    """Fuse each row with weights learned without its people.

    `people` numbers a row's two people, -1 where unknown; such rows are not learned from. With
    `per_query` only the first person picks the fold, so that one query's candidates share weights.
    """
    known = (people >= 0).all(axis=1)
    count = people.max() + 1
    if len(np.unique(people[known])) < 4:
        raise TreadError(
            "Weights are learned on folds split by person, which takes at least four people in "
            "the column source or group. Add labels, or use a model that --save made."
        )
    fold = np.r_[np.random.default_rng(seed).permutation(count) % min(folds, count), -1][people]
    tested = np.sort(fold[:, [0, 0]] if per_query else fold, axis=1)
    fused = np.full(len(values), np.nan)
    for held in itertools.combinations_with_replacement(range(-1, folds), 2):
        if (test := (tested == held).all(axis=1)).any():
            rest = known & ~np.isin(fold, held).any(axis=1)
            fused[test] = apply_rule(
                rule, fit_rule(rule, values[rest], mated[rest], seed), values[test]
            )
    return fused
