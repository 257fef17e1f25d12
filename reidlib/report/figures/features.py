"""Figures of the features themselves, and of the lessons' small examples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from reidlib.checks.arrays import Array, shuffled
from reidlib.checks.labels import is_junk
from reidlib.core.data import Split
from reidlib.report.style import COLOURS, GREY, LESSON, canvas, described, finished, plain

FAINTEST = 1e-12  # of the largest variance; below this there is only rounding


def points(coordinates: Array, names: Sequence[str], title: str, links: Array | None = None) -> Figure:
    """Named points in a plane, coloured by their names' first letters. An arrow runs from i to j if `links[i, j]`."""
    axes = canvas(LESSON / 2, LESSON)
    people = [name[0] for name in names]
    x, y = coordinates.T
    sns.scatterplot(x=x, y=y, hue=people, style=people, s=40, legend=False, ax=axes)
    for name, point in zip(names, coordinates, strict=True):
        axes.annotate(name, point, xytext=(4, 3), textcoords="offset points")
    for start, end in () if links is None else coordinates[np.argwhere(links)]:
        axes.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": GREY, "shrinkB": 4, "lw": 0.6})
    axes.set(title=title, aspect="equal", adjustable="datalim", xmargin=0.1, ymargin=0.1)
    return described(axes, title)


def matrix(values: Any, names: Sequence[str], title: str, rows: Sequence[str] = ()) -> Figure:
    """A small matrix, darker where larger, with its zeros blank. `names` are its columns', and by default its rows'."""
    table = pd.DataFrame(values, rows or names, names).astype(float)
    axes = canvas(0.7 + 0.19 * len(table), LESSON)
    sns.heatmap(
        table.round(2),
        mask=table == 0,
        annot=True,
        annot_kws={"in_layout": False},
        vmin=0,
        cmap="Blues",
        cbar=False,
        linewidths=0.5,
        ax=axes,
    )
    axes.tick_params(length=0, rotation=0)
    axes.set(title=title)
    return described(axes, title)


def three_people(axes_shown: Array, images: Split, queries: Split | None = None) -> Figure:
    """Two features of three random people: their images as dots, and their queries as crosses."""
    axes = canvas()
    asking = queries or images
    known = np.intersect1d(asking.ids[~is_junk(asking.ids)].astype(str), images.ids.astype(str))
    for number, person in enumerate(shuffled(known)[:3], 1):
        # In one pool the two are the same split, and all are dots.
        for split, (marker, label) in {asking: ("X", ""), images: ("o", f"person {plain(person, 7)}")}.items():
            x, y = split.features[split.ids.astype(str) == person][:, axes_shown].T
            sns.scatterplot(x=x, y=y, color=COLOURS[number], marker=marker, label=label, s=25, ax=axes)
    return finished(axes, f"feature {axes_shown[0]}", f"feature {axes_shown[1]}")


def covariance(correlations: Array, variances: Array, components: int) -> Figure:
    """The distribution of pairwise correlations, and the spectrum with PCA's cut marked."""
    left, right = canvas(1.8, ncols=2)
    sns.histplot(correlations, stat="percent", bins=60, binrange=(-1, 1), element="step", ax=left)
    left.set(xlabel="correlation", ylabel="feature pairs, %")
    right.semilogy(np.maximum(variances / variances[0], FAINTEST))
    right.axvline(components, color=GREY, linewidth=0.7, linestyle="--")
    right.set(xlabel="principal axis", ylabel="relative variance")
    return left.figure
