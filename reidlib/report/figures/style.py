"""One look for every figure, at the size at which it is printed."""

from functools import cache
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

FONT = "DejaVu Sans"  # which comes with matplotlib, so a figure is the same on every machine
COLUMN, LESSON, PAGE = 3.35, 4.8, 6.95  # inches
SCREEN_DPI, PRINT_DPI = 150, 220
FONT_SCALE = 0.79  # of seaborn's sizes for a paper, which gives 7.5 points
# Okabe and Ito's colours, which stay apart in colour blindness; markers and dashes repeat what they say.
BLUE, ORANGE, GREEN, PINK, SKY, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#555555"
COLOURS = ("#000000", BLUE, ORANGE, GREEN, PINK, SKY)
SERIES = list(cycler(color=COLOURS, marker=list("osD^vP"), linestyle=["-", "--", "-.", ":", "-", "--"]))
LOOK = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper", FONT_SCALE),
    "font.family": FONT,
    "axes.prop_cycle": cycler(color=COLOURS[1:]),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.min_exponent": 4,  # 100, and not 10², on a logarithmic axis
    "grid.color": "#e6e6e6",
    "lines.markersize": 3.2,
    "legend.frameon": False,
    "legend.columnspacing": 1,
    "legend.handlelength": 1.6,
    "pdf.fonttype": 42,
    "savefig.dpi": PRINT_DPI,
}


def apply() -> None:
    """Give the look to every figure from now on, a notebook's own included."""
    mpl.rcdefaults()
    mpl.rcParams.update(LOOK)


class StyledFigure(Figure):
    """A figure that is saved with the study's look, whatever matplotlib's settings are by then."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context(LOOK):
            super().savefig(*arguments, **options)


def canvas(height: float = 2.1, width: float = COLUMN, **subplots: Any) -> Any:
    """The axes of a new figure: one, or an array of them, as `Figure.subplots` gives."""
    return StyledFigure((width, height), layout="constrained").subplots(**subplots)


def finished(axes: Axes, xlabel: str, ylabel: str, columns: int = 3, **settings: Any) -> Figure:
    """The figure, once its axes have their labels, a grid, and a legend above them, where it can hide no data."""
    axes.set(xlabel=xlabel, ylabel=ylabel, **settings)
    axes.grid(axis="y")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, borderaxespad=0)
    return figure_of(axes)


def described(axes: Axes, description: str) -> Figure:
    """The figure, with what it shows in words, for readers who cannot see it."""
    axes.figure.set_label(description)
    return figure_of(axes)


def figure_of(axes: Axes) -> Figure:
    return axes.figure.figure


def series(number: int) -> dict[str, Any]:
    """The colour, marker and dashes of a plot's first, second … line."""
    return SERIES[number % len(SERIES)]


def plain(text: object, longest: int = 40) -> str:
    """A user's text, made safe to draw: never maths, and a code point for each letter that the font lacks."""
    drawn = "".join(letter if ord(letter) in _glyphs() else f"U+{ord(letter):04X}" for letter in str(text))
    if drawn.startswith("_"):  # a legend would leave it out
        drawn = " " + drawn
    return (drawn if len(drawn) <= longest else drawn[: longest - 1] + "…").replace("$", r"\$")


@cache
def _glyphs() -> set[int]:
    return set(font_manager.get_font(font_manager.findfont(FONT)).get_charmap())
