"""Estimates with their intervals, one a line."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from tread.report.style import COLOURS

PERCENT = FuncFormatter(lambda share, _: f"{100 * share:g}%")
MAX_LABEL = 42


def _fitted(label: str) -> str:
    """A long label of two values gets a line for each, since its end tells it from the others."""
    lines = label.replace(" vs ", "\nvs ", 1) if len(label) > MAX_LABEL else label
    return "\n".join(n if len(n) <= MAX_LABEL else f"{n[:MAX_LABEL]}…" for n in lines.split("\n"))


def draw_intervals(
    axes: Axes, labels: Sequence[Any], values: Any, low: Any, high: Any, colour: str = COLOURS[0]
) -> None:
    places = range(len(labels))
    axes.hlines(places, low, high, color=colour)
    axes.plot(values, places, "o", color=colour, markersize=5, clip_on=False)
    axes.set_yticks(places, [_fitted(str(label)) for label in labels])
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
