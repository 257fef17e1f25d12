"""Figures of where, and for whom, matching fails."""

from collections.abc import Mapping

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure

from reidlib.checks.arrays import Array
from reidlib.core.comparison import Labelled
from reidlib.core.scores import Scores
from reidlib.report.figures.plots import MEAN_AP, NUDGE, bars, shaded_table
from reidlib.report.style import canvas, described, finished, plain, series

MOST_CAMERAS = 16
SHOWN_SHARE = 0.995  # of the wrong pairs, whose far tail would squeeze the rest


def camera_pairs(pairs: Mapping[tuple, Scores]) -> Figure:
    """The mAP of each pair of cameras that `Scores.by` gives, for the first 16."""
    axes = canvas(2.3)
    mean_aps = {pair: scores.mean_ap for pair, scores in pairs.items()}
    shaded_table(axes, mean_aps, 30, MOST_CAMERAS)  # a wide span, so that a small difference looks small
    axes.set(title="mAP, %", xlabel="the match's camera", ylabel="the query's camera")
    return described(axes, "A table of mAP for each pair of a query's camera and its match's")


def by_group(named: Labelled, groups: Array, names: Mapping[int, str], xlabel: str) -> Figure:
    """Each method's mAP, with its interval, in each group of queries."""
    axes = canvas()
    for number, (label, scores) in enumerate(named.items()):
        parts = scores.by(groups)
        places = np.arange(len(parts)) + NUDGE * number
        axes.plot(places, [100 * part.mean_ap for part in parts.values()], label=plain(label), **series(number))
        bars(axes, places, [part.interval() for part in parts.values()])
    axes.set_xticks(range(len(parts)), [f"{names[group]}\n({part.queries:,})" for group, part in parts.items()])
    return finished(axes, f"{xlabel} (queries)", MEAN_AP, xlim=(-0.5, len(parts) - 0.5))


def distance_distributions(true: Array, false: Array, nearest_false: Array) -> Figure:
    """Histograms of what `pair_distances` gives."""
    axes = canvas()
    edges = np.histogram_bin_edges(np.append(true, false[false <= np.quantile(false, SHOWN_SHARE)]), 50)
    kinds = {"all wrong": false, "true matches": true, "nearest wrong": nearest_false}
    for number, (label, distances) in enumerate(kinds.items()):
        look = series(number) | {"marker": ""}
        sns.histplot(distances, bins=edges, stat="percent", element="step", fill=False, label=label, ax=axes, **look)
    return finished(axes, "squared Euclidean distance", "pairs, %")


def open_set_curves(curves: Mapping[str, tuple[Array, Array]]) -> Figure:
    """By label, the `.curve()` of what `pair_distances` gives."""
    axes = canvas()
    for number, (label, (false, true)) in enumerate(curves.items()):
        axes.semilogx(false, 100 * true, label=plain(label), **series(number) | {"marker": ""})
    return finished(axes, "share of wrong pairs accepted", "true matches accepted, %", ylim=(0, 102))
