"""One look for every figure, at the size at which it is printed."""

from functools import cache
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from reidlib.report.fonts import font_with

COLUMN, LESSON, PAGE, MARK_HEIGHT = 3.35, 4.8, 6.95, 0.11  # inches
# A legend's place, where it can hide no data.
ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3, "borderaxespad": 0}
FONT_SCALE = 0.79  # of seaborn's sizes for a paper, which gives 7.5 points
# Okabe and Ito's colours, which stay apart in colour blindness; markers and dashes repeat what they say.
BLUE, ORANGE, GREEN, PINK, SKY, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#555555"
COLOURS = ("#000000", BLUE, ORANGE, GREEN, PINK, SKY)
MARKERS = "osD^vP"
DASHES = ("-", "--", "-.", ":", "-", "--")


def apply() -> None:
    mpl.rcdefaults()
    look = {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False, "grid.color": "#e6e6e6"}
    sizes = {
        "axes.linewidth": 0.6,
        "lines.markersize": 3.2,
        "legend.columnspacing": 1,
        "legend.handlelength": 1.6,
        "pdf.fonttype": 42,
    }
    sns.set_theme("paper", "ticks", COLOURS[1:], "DejaVu Sans", FONT_SCALE, color_codes=False, rc=look | sizes)


def mark_as_synthetic(figure: Figure) -> None:
    figure.suptitle("synthetic data", x=0.995, y=0.995, ha="right", color=GREY, size=7, style="italic")
    layout = figure.get_layout_engine()
    if isinstance(layout, ConstrainedLayoutEngine):
        layout.set(rect=(0, 0, 1, 1 - MARK_HEIGHT / figure.get_figheight()))


def canvas(height: float = 2.2, width: float = COLUMN, **subplots: Any) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(**subplots)


def series(number: int) -> dict[str, Any]:
    number %= len(COLOURS)
    return {"color": COLOURS[number], "marker": MARKERS[number], "linestyle": DASHES[number]}


def nudge(number: int, count: int) -> float:
    """How far to shift one of several series, so that their intervals do not hide each other."""
    return 0.14 * (number - (count - 1) / 2)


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
