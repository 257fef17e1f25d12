"""Figures of where, and for whom, matching fails."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from reidlib.checks.arrays import Array
from reidlib.report.figures.plots import shaded_table
from reidlib.report.style import ABOVE, canvas, nudge, plain, series
from reidlib.scoring.scores import Scores

MOST_CAMERAS = 16
SHOWN_SHARE = 0.995  # of the wrong pairs, whose far tail would squeeze the rest


def camera_pairs(pairs: Mapping[tuple[Any, Any], Scores]) -> Figure:
    """The mAP of each pair of cameras that `Scores.by` gives, for the first 16."""
    table = pd.Series({pair: 100 * scores.mean_ap for pair, scores in pairs.items()}).unstack()
    table = table.iloc[:MOST_CAMERAS, :MOST_CAMERAS]
    figure, axes = canvas(min(0.9 + 0.22 * len(table), 2.8))
    shaded_table(axes, table, span=30)  # so that a small difference looks small
    axes.set(title="mAP, %", xlabel="the match's camera", ylabel="the query's camera")
    figure.set_label("A table of mAP for each pair of a query's camera and its match's")
    return figure


def by_group(named: Mapping[str, Scores], groups: Array, names: Mapping[int, str], xlabel: str) -> Figure:
    """Each method's mAP, with its interval, in each group of queries."""
    figure, axes = canvas(2.1)
    for number, (label, scores) in enumerate(named.items()):
        parts, look = scores.by(groups), series(number)
        places = np.arange(len(parts)) + nudge(number, len(named))
        axes.plot(places, [100 * part.mean_ap for part in parts.values()], label=plain(label), **look)
        low, high = 100 * np.transpose([part.interval() for part in parts.values()])
        axes.vlines(places, low, high, color=look["color"], lw=0.6)
    axes.set_xticks(range(len(parts)), [f"{names[group]}\n({part.queries:,})" for group, part in parts.items()])
    axes.set(xlabel=f"{xlabel} (queries)", ylabel="mAP (standard), %", xlim=(-0.5, len(parts) - 0.5))
    axes.grid(axis="y")
    axes.legend(**ABOVE)
    return figure


def distance_distributions(true: Array, false: Array, nearest_false: Array) -> Figure:
    """Histograms of what `pair_distances` gives."""
    figure, axes = canvas(2.1)
    edges = np.histogram_bin_edges(np.append(true, false[false <= np.quantile(false, SHOWN_SHARE)]), 50)
    for number, (label, distances) in enumerate(
        {"all wrong": false, "true matches": true, "nearest wrong": nearest_false}.items()
    ):
        look = series(number) | {"marker": ""}
        sns.histplot(distances, bins=edges, stat="percent", element="step", fill=False, label=label, ax=axes, **look)
    axes.set(xlabel="squared Euclidean distance", ylabel="pairs, %")
    axes.legend(**ABOVE)
    return figure


def open_set_curves(curves: Mapping[str, tuple[Array, Array]]) -> Figure:
    """By label, the `.curve()` of what `pair_distances` gives."""
    figure, axes = canvas(2.1)
    for number, (label, (false, true)) in enumerate(curves.items()):
        axes.semilogx(false, 100 * true, label=plain(label), **series(number) | {"marker": ""})
    axes.set(xlabel="share of wrong pairs accepted", ylabel="true matches accepted, %", ylim=(0, 102))
    axes.grid()
    axes.legend(**ABOVE)
    return figure
