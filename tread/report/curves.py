"""Score distributions, and the ROC, DET and CMC curves, each drawn on axes that are given."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from tread.report.intervals import PERCENT
from tread.report.style import GREY, INK, MATES, NON_MATES
from tread.stats.accuracy import Accuracy
from tread.stats.slr.background import Histogram

_DET_TICKS = np.array([1e-6, 1e-4, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8])


def draw_scores(axes: Axes, shares: Histogram, feature: str, others: str = "non-mates") -> None:
    for name, own, colour in (
        ("mates", shares.mates, MATES),
        (others, shares.non_mates, NON_MATES),
    ):
        if own.any():
            axes.stairs(own, shares.edges, fill=True, color=colour, alpha=0.5, label=name)
    axes.set(xlabel=feature, ylabel="share of the pairs")
    axes.yaxis.set_major_formatter(PERCENT)
    axes.legend()


def draw_roc(axes: Axes, result: Accuracy, label: str | None = None) -> None:
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    axes.plot(result.fmr_curve, 1 - result.fnmr_curve, label=label, clip_on=False, zorder=3)
    axes.set(title="ROC", xlabel="false match rate", ylabel="mates found")
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PERCENT)


def draw_det(axes: Axes, result: Accuracy, label: str | None = None) -> None:
    """A rate of 0 lies on the edge, at half of one pair."""
    least = [min(0.5 / size["pairs"], 0.005) for size in (result.non_mates, result.mates)]
    curves = zip((result.fmr_curve, result.fnmr_curve), least, strict=True)
    (line,) = axes.plot(*(ndtri(rate.clip(low, 0.999)) for rate, low in curves), label=label)
    eer = [ndtri(np.clip(result.eer.value, low, 0.999)) for low in least]
    axes.plot(*eer, "o", color=line.get_color(), markersize=5)
    for axis, low in zip((axes.xaxis, axes.yaxis), least, strict=True):
        ticks = _DET_TICKS[ndtri(_DET_TICKS) > ndtri(low) + 0.35]  # clear of the label 0
        axis.set_ticks(ndtri([low, *ticks]), ["0", *(f"{100 * tick:g}%" for tick in ticks)])
    axes.set(title="DET", xlabel="false match rate", ylabel="false non-match rate")
    axes.set(xlim=(ndtri(least[0]) - 0.08, 0.9), ylim=(ndtri(least[1]) - 0.08, 0.9))


def draw_cmc(axes: Axes, cmc: pd.DataFrame, label: str | None = None) -> None:
    (line,) = axes.step(cmc["rank"], cmc["value"], ".-", where="post", label=label, markersize=3)
    band = cmc["rank"], cmc["low"], cmc["high"]
    axes.fill_between(*band, step="post", color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(title="CMC", xlabel="rank", ylabel="mate at this rank or better", xscale="log")
    axes.set_ylim(0, 1.01)
    axes.yaxis.set_major_formatter(PERCENT)


def mark_case(axes: Axes, score: float) -> None:
    axes.axvline(score, color=INK, linewidth=2, label="this pair")
    axes.legend()
