"""The look that all figures share: decorate a plot function with `styled` and use `subplots`."""

import functools
import io
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogFormatter, NullFormatter

P = ParamSpec("P")
T = TypeVar("T")

# Okabe and Ito's colours, which stay apart for readers with any common colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
MATES, NON_MATES = COLOURS[:2]
INK, GREY = "#1d2733", "#6b7683"

STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "font.size": 9.5,
    "grid.color": "#e6e9ed",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "svg.hashsalt": "tread",  # the same figure gives the same bytes
    "text.color": INK,
    "text.parse_math": False,  # a label such as "$5 to $10" is a user's text, not a formula
    "text.usetex": False,
    "xtick.color": INK,
    "ytick.color": INK,
}


def styled(plot: Callable[P, T]) -> Callable[P, T]:
    """Run `plot` in the shared style, and leave the caller's Matplotlib settings alone."""

    @functools.wraps(plot)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> T:
        with matplotlib.rc_context(STYLE):
            return plot(*args, **kwargs)

    return in_style


@styled
def subplots(
    rows: int = 1, columns: int = 1, *, height_in: float = 3.3, **options: Any
) -> tuple[Figure, Any]:
    """A figure as wide as the page, and its axes. `height_in` is the height of one row."""
    figure = Figure(figsize=(8.6, height_in * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


@styled
def as_svg(figure: Figure) -> bytes:
    """Draw a figure with every label as plain text. Pass `rasterized=True` to crowded artists."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            # Matplotlib writes the ticks of a log axis as formulas.
            if isinstance(axis.get_major_formatter(), LogFormatter):
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
                axis.set_minor_formatter(NullFormatter())
    for text in figure.findobj(Text):
        text.set_parse_math(False)
    svg = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # labels may be in any script
        # Left to itself, Matplotlib draws everything twice, the first time only to lay it out.
        if layout := figure.get_layout_engine():
            layout.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return svg.getvalue()
