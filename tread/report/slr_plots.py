"""A likelihood ratio's curve, and the plots that validate it."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tread.report.curves import draw_scores, mark_case
from tread.report.intervals import PERCENT
from tread.report.slr_text import times
from tread.report.style import COLOURS, GREY, INK, MATES, NON_MATES, styled, subplots
from tread.stats.slr.model import SlrModel
from tread.stats.slr.ratio import Ratios
from tread.stats.slr.validation import Validation, cross_entropy, pav

MAX_FEATURES = 6


def along(model: SlrModel, curve: str, scores: np.ndarray) -> Ratios:
    """What a curve of one feature gives at these scores, just as `apply` states it."""
    (feature,) = model.curves[curve].ratio.features
    return model.ratios(curve, pd.DataFrame({feature: scores}), np.ones(len(scores), bool))


@styled
def model_figure(model: SlrModel, curve: str, case: dict[str, float] | None = None) -> Figure:
    """The background's scores, and beside a single score the ratio that it gives."""
    stratum = model.curves[curve]
    features = stratum.ratio.features[:MAX_FEATURES]
    columns = 2 if len(features) in (1, 2, 4) else 3
    figure, grid = subplots(math.ceil(len(features) / columns), columns, squeeze=False)
    for axes, feature in zip(grid.flat, features, strict=False):
        draw_scores(axes, stratum.histograms[feature], feature)
        if case:
            mark_case(axes, case[feature])
    grid[0, 0].set_title("The background")
    if len(features) == 1:
        draw_ratio(grid[0, 1], model, curve, case[features[0]] if case else None)
    for axes in grid.flat[max(len(features), 2) :]:
        axes.remove()
    return figure


def draw_ratio(axes: Axes, model: SlrModel, curve: str, case: float | None) -> None:
    ratio = model.curves[curve].ratio
    (transform,) = ratio.transforms
    scores = np.linspace(transform.lowest, transform.highest, 400)
    value, low, high = along(model, curve, scores)[:3]
    axes.fill_between(scores, low, high, color=COLOURS[2], alpha=0.22, lw=0, label="95% interval")
    axes.plot(scores, value, color=COLOURS[2], label="SLR")
    if ratio.check:
        other = ratio.check(transform(scores)[:, None])[0].clip(-ratio.cap, ratio.cap)
        axes.plot(scores, other, "--", color=INK, linewidth=1, label="logistic")
    axes.axhline(0, color=GREY, linewidth=1)
    powers = [power for power in range(-9, 10) if abs(power) < 0.85 * ratio.cap]
    ticks = [-ratio.cap, *powers, ratio.cap]
    axes.set_yticks(ticks, [times(tick) for tick in ticks])
    axes.set(title="The ratio", xlabel=transform.feature, ylabel="SLR, up to its cap")
    if case is not None:
        mark_case(axes, case)
    # Below the axes: no corner is free of every curve, band and case.
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2 if case is not None else 3)


@styled
def validation_figure(result: Validation) -> Figure:
    figure, (tippett, calibration, entropy) = subplots(1, 3, height_in=3.2)
    levels, shares = result.levels, result.shares
    reach = max(abs(levels).max(), 1) * 1.08
    x = np.linspace(-reach, reach, 600)
    at_least = np.column_stack([shares[:, ::-1].cumsum(axis=1)[:, ::-1], np.zeros(2)])
    for own, name, colour in zip(at_least, ("mates", "non-mates"), (MATES, NON_MATES), strict=True):
        tippett.plot(x, own[levels.searchsorted(x)], color=colour, label=name)
    tippett.axvline(0, color=GREY, linewidth=1)
    tippett.set(title="Tippett", xlabel="SLR", ylabel="share with at least this ratio")
    tippett.yaxis.set_major_formatter(PERCENT)

    chance = pav(shares).clip(1e-12, 1 - 1e-12)
    best = np.log10(chance / (1 - chance))
    calibration.plot([-reach, reach], [-reach, reach], ":", color=GREY, linewidth=1)
    calibration.step(levels, best.clip(-reach, reach), where="post", color=COLOURS[2])
    calibration.set(title="PAV", xlabel="SLR", ylabel="ratio that the pairs bear out")

    odds = np.linspace(-2.5, 2.5, 41)
    for name, values, own, style in (
        ("SLR", levels, shares, {"color": COLOURS[2]}),
        ("after PAV", best, shares, {"color": INK, "linestyle": "--", "linewidth": 1}),
        ("always 1", np.zeros(1), np.ones((2, 1)), {"color": GREY, "linestyle": ":"}),
    ):
        steps, step = np.unique(values.round(2), return_inverse=True)
        binned = np.array([np.bincount(step, side) for side in own])
        entropy.plot(odds, [cross_entropy(steps, binned, o) for o in odds], label=name, **style)
    entropy.set(title="Cross-entropy", xlabel="prior odds", ylabel="bits", ylim=(0, 1.45))
    for axis in (tippett.xaxis, calibration.xaxis, calibration.yaxis, entropy.xaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True))
        axis.set_major_formatter(FuncFormatter(lambda power, _: times(power)))
    tippett.legend()
    entropy.legend(loc="upper right")
    return figure
