"""Which method to use, and how many volunteers: on a table, and where the true ratio is known."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tread.stats.pairs import Pairs, distinct
from tread.stats.population import collect_pairs
from tread.stats.resampling import shares_by_level
from tread.stats.slr.ratio import METHODS, Ratio, UnsupportedError, fit_ratio
from tread.stats.slr.simulation import SimulatedStudy
from tread.stats.slr.validation import cllr, folds_of, held_out_ratios, validate

TRUE_LOG10_LRS = np.array([-1.0, 0.0, 1.0])
THRESHOLD_RULE = "threshold rule"


def compare_methods(
    pairs: Pairs, *, methods: Sequence[str] = METHODS, repeats: int = 5, seed: int = 0
) -> pd.DataFrame:
    """Each method on the same folds: means over `repeats` deals, and the first deal's interval."""
    # One curve for all time gaps, as the threshold rule has one cut-off.
    pairs, rows = replace(pairs, gap_days=np.full(len(pairs), np.nan)).scored(), []
    for method in (*methods, THRESHOLD_RULE):
        seeds = range(seed, seed + repeats)
        row: dict[str, object] = {"method": method}
        if method == THRESHOLD_RULE:
            ratios = [threshold_rule(pairs, seed=each) for each in seeds]
        else:
            first = validate(pairs, method=method, seed=seed)
            row |= {
                "low": first.cllr.low,
                "high": first.cllr.high,
                "cllr_min": first.cllr_min.value,
            }
            others = (held_out_ratios(pairs, method=method, seed=each) for each in seeds[1:])
            ratios = [first.log10_lr, *map(np.nan_to_num, others)]
        wrong = np.mean([_wrong_side(pairs, log10_lr) for log10_lr in ratios], axis=0)
        cost = np.mean([cllr(pairs, log10_lr) for log10_lr in ratios])
        rows.append(row | {"cllr": cost, "mates_missed": wrong[0], "false_matches": wrong[1]})
    names = ["method", "cllr", "low", "high", "cllr_min", "mates_missed", "false_matches"]
    return pd.DataFrame(rows, columns=names)


def _wrong_side(pairs: Pairs, log10_lr: np.ndarray) -> tuple[float, float]:
    shares = shares_by_level(pairs, (log10_lr > 0).astype(np.intp), pairs.weight)
    return shares[0, 0], 1 - shares[1, 0]


def threshold_rule(pairs: Pairs, *, seed: int = 0) -> np.ndarray:
    """Held-out log10 ratios of the verdicts "match" and "no match" at the best training cut-off."""
    result = np.zeros(len(pairs))
    for training, test in folds_of(pairs, seed=seed):
        if training.mated.any() and not training.mated.all():
            result[test] = _fit_threshold(training)(pairs.values[test])
    return result


def _fit_threshold(pairs: Pairs) -> Callable[[np.ndarray], np.ndarray]:
    """The one feature and cut-off with the fewest errors (Youden), and each verdict's ratio."""
    cuts = []
    for feature, scores in enumerate(pairs.values.T):
        values, level = np.unique(scores, return_inverse=True)
        below = shares_by_level(pairs, level, pairs.weight).cumsum(axis=1)
        best = np.argmax(abs(below[0] - below[1]))
        cut = values[best : best + 2].mean()
        cuts.append((abs(below[0, best] - below[1, best]), feature, cut, *below[:, best]))
    _, feature, cut, mates, non_mates = max(cuts)
    sources = min(pairs.size(mated)["sources"] for mated in (True, False))
    odds = np.clip([mates, 1 - mates], 1e-12, 1) / np.clip([non_mates, 1 - non_mates], 1e-12, 1)
    verdicts = np.log10(odds.clip(1 / sources, sources))
    return lambda values: verdicts[(values[:, feature] > cut).astype(np.intp)]


def simulate_methods(
    study: SimulatedStudy,
    *,
    methods: Sequence[str] = METHODS,
    runs: int = 100,
    unit: str = "group",
    seed: int = 0,
) -> pd.DataFrame:
    """Error and coverage where the true log10 SLR is −1, 0 and 1, and the errors of "SLR > 1".

    With `unit` "source", the fits are not told that a left and a right shoe share a wearer.
    """
    table = study.table(seed)
    design = collect_pairs(table if unit == "group" else table.filter(regex="^(?!group)"))
    at = np.array([[study.score_at(true)] for true in TRUE_LOG10_LRS])
    rng, rows = np.random.default_rng(seed), []
    for _ in range(runs):
        pairs = replace(design, values=study.scores(rng)[:, None])
        for method in methods:
            try:
                ratio = fit_ratio(pairs, method=method, seed=int(rng.integers(2**32)))
            except UnsupportedError:
                continue
            value, low, high = ratio(at)[:3]
            covered = (low <= TRUE_LOG10_LRS) & (high >= TRUE_LOG10_LRS)
            error, wrong = value - TRUE_LOG10_LRS, study.errors(lambda x: ratio(x).log10_lr)  # noqa: B023
            rows.append([method, (error**2).mean(), (high - low).mean(), *wrong, *covered])
        rule = _fit_threshold(pairs)
        error = rule(at) - TRUE_LOG10_LRS
        rows.append([THRESHOLD_RULE, (error**2).mean(), np.nan, *study.errors(rule), *3 * [np.nan]])
    places = ["coverage_at_tenth", "coverage_at_1", "coverage_at_10"]
    names = ["method", "rmse", "width", "mates_missed", "false_matches", *places]
    frame = pd.DataFrame(rows, columns=names).astype(dict.fromkeys(places, float))
    means = frame.groupby("method", sort=False).mean().reset_index()
    return means.assign(rmse=np.sqrt(means["rmse"]), coverage=means[places].mean(axis="columns"))


def left_right_effect(study: SimulatedStudy, *, runs: int = 100, seed: int = 0) -> pd.DataFrame:
    """The default method as a wearer's shoes grow alike, with wearers or shoes as the units."""
    rows = []
    for correlation, unit in itertools.product((0.0, 0.5, 1.0), ("group", "source")):
        own = replace(study, left_right=correlation)
        result = simulate_methods(own, methods=["kernel"], runs=runs, unit=unit, seed=seed).iloc[0]
        figures = result[["rmse", "width", "coverage"]].to_dict()
        rows.append({"left_right": correlation, "unit": unit} | figures)
    return pd.DataFrame(rows)


def volunteers_needed(
    pairs: Pairs,
    *,
    method: str,
    factors: Iterable[float] = (10, 5, 3, 2, 1.5),
    ratios: Iterable[float] = (10, 100, 1000, 10_000),
    seed: int = 0,
) -> pd.DataFrame:
    """The units that a study like this one needs, for a precision or for a size of ratio.

    The interval narrows with the root of the units. It is measured below the cap.
    A ratio can be reported only with as many sources.
    """
    pairs = pairs.scored()
    ratio = fit_ratio(pairs, method=method, seed=seed)
    units, goals = len(distinct(pairs.units)), []
    margin = _typical_margin(ratio, pairs, np.random.default_rng(seed))
    for factor in factors if margin > 0 else ():
        needed = units * (margin / math.log10(factor)) ** 2
        goals.append((f"an interval within a factor of {factor:g}", needed))
    goals += [(f"a ratio as large as {size:,g}", units * size / 10**ratio.cap) for size in ratios]
    needs = [(goal, units, max(math.ceil(needed - 1e-6), 5)) for goal, needed in goals]
    return pd.DataFrame(needs, columns=["goal", "units_now", "units_needed"])


def _typical_margin(ratio: Ratio, pairs: Pairs, rng: np.random.Generator) -> float:
    """The median half-width in log10, before the cap, over pairs whose ratio is inside the cap."""
    rows = [rng.permutation(np.flatnonzero(pairs.mated == mated))[:2000] for mated in (True, False)]
    some = pairs.take(np.concatenate(rows))
    free = ratio.model_copy(update={"cap": math.inf}).of(some)
    inside = abs(free.log10_lr) < ratio.cap
    return float(np.median((free.high - free.log10_lr)[inside])) if inside.any() else math.nan
