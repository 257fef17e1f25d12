"""One look for every figure, at the size at which it is printed."""

from functools import cache
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from reidlib.report.fonts import font_with

COLUMN, LESSON, PAGE = 3.35, 4.8, 6.95  # inches
FONT_SCALE = 0.79  # of seaborn's sizes for a paper, which gives 7.5 points
# Okabe and Ito's colours, which stay apart in colour blindness; markers and dashes repeat what they say.
BLUE, ORANGE, GREEN, PINK, SKY, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#555555"
COLOURS = ("#000000", BLUE, ORANGE, GREEN, PINK, SKY)
SERIES = list(cycler(color=COLOURS, marker=list("osD^vP"), linestyle=["-", "--", "-.", ":", "-", "--"]))
LOOK = {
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
}


def apply() -> None:
    mpl.rcdefaults()
    sns.set_theme("paper", "ticks", COLOURS[1:], "DejaVu Sans", FONT_SCALE, color_codes=False, rc=LOOK)


def canvas(height: float = 2.1, width: float = COLUMN, **subplots: Any) -> Any:
    """The axes of a new figure."""
    return Figure((width, height), layout="constrained").subplots(**subplots)


def finished(axes: Axes, xlabel: str, ylabel: str, columns: int = 3, **settings: Any) -> Any:
    """The figure, once its axes have their labels, a grid, and a legend above them, where it can hide no data."""
    axes.set(xlabel=xlabel, ylabel=ylabel, **settings)
    axes.grid(axis="y")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, borderaxespad=0)
    return axes.figure


def described(axes: Axes, description: str) -> Any:
    """The figure, with what it shows in words, for readers who cannot see it."""
    axes.figure.set_label(description)
    return axes.figure


def series(number: int) -> dict:
    return SERIES[number % len(SERIES)]


def plain(text: object, longest: int = 40) -> str:
    """A user's text, made safe to draw: never maths, and a code point for each letter that no font has."""
    drawn = "".join(c if ord(c) in _glyphs() or _borrowed(c) else f"U+{ord(c):04X}" for c in str(text))
    return (drawn if len(drawn) <= longest else drawn[: longest - 1] + "…").replace("$", r"\$")


def _borrowed(letter: str) -> bool:
    """Add a font of this machine's that has the letter to those that matplotlib falls back on."""
    file = font_with(letter)
    if not file or not file.lower().endswith((".ttf", ".ttc")):
        return False
    name = font_manager.get_font(file).family_name
    if name not in mpl.rcParams["font.family"]:
        font_manager.fontManager.addfont(file)
        mpl.rcParams["font.family"] = [*mpl.rcParams["font.family"], name]
    return True


@cache
def _glyphs() -> set[int]:
    return set(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())
