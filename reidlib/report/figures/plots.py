"""Figures of scores. Bars and bands are 95% intervals."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from reidlib.checks.arrays import Array
from reidlib.core.comparison import Labelled
from reidlib.core.scores import Scores
from reidlib.core.tuning import Sizes
from reidlib.core.uncertainty import interval
from reidlib.report.results.record import Result
from reidlib.report.style import BLUE, COLOURS, COLUMN, GREY, ORANGE, PAGE, canvas, described, finished, plain, series

MEAN_AP = "mAP (standard), %"
MARKED_RANKS = np.array([1, 5, 10, 15, 20])
NUDGE = 0.14  # between series, so that their intervals do not hide each other


def top_k_curves(named: Labelled) -> Figure:
    """The CMC curve of each labelled result, to rank 20."""
    axes = canvas(2.5)
    for number, (label, scores) in enumerate(named.items()):
        ranks = np.arange(1, 21) + NUDGE * number
        axes.plot(ranks, 100 * scores.cmc(20), label=plain(label), markevery=MARKED_RANKS - 1, **series(number))
        bars(axes, ranks[MARKED_RANKS - 1], [scores.interval(f"rank{k}") for k in MARKED_RANKS])
    return finished(axes, "k", "top-k accuracy, %", columns=2, xticks=MARKED_RANKS)


def cluster_sweep(scores: Mapping[int, Scores], comparisons: Mapping[int, float], baseline: Scores) -> Figure:
    """Top-1 and the comparisons per query, by the number of clusters."""
    upper, lower = canvas(2.9, nrows=2, sharex=True, height_ratios=[3, 2])
    with_band(upper, scores, "rank1", "k-means search")
    upper.axhline(100 * baseline.rank(1), color="black", linewidth=0.7, label="whole gallery")
    lower.loglog(pd.Series(comparisons), **series(1))
    lower.set(xlabel="clusters", ylabel="comparisons\nper query")
    return finished(upper, "", "top-1 accuracy, %")


def lambda_curves(by_lambda: Mapping[float, Sequence[Scores]], chosen: float | None) -> Figure:
    """Top-1 and mAP against λ, from `Tuning.by_lambda`. Several results at one λ are averaged."""
    axes = canvas()
    with_band(axes, by_lambda, "rank1", "top-1")
    with_band(axes, by_lambda, "mAP", "mAP (standard)", 2)
    if chosen is not None:
        axes.axvline(chosen, color=GREY, linewidth=0.7, label="chosen")
    return finished(axes, "λ (0: Jaccard alone; 1: no re-ranking)", "score, %")


def heat_maps(
    grids: Mapping[str, dict],
    chosen: Sizes | None,
    paths: Sequence[list[Sizes]] = (),
    measure: str = "top1",
    best: Sizes | None = None,
) -> Figure:
    """A measure over (k1, k2), a panel for each grid. The climbs, the choice and the best are on the last."""
    panels = canvas(2.3, COLUMN if len(grids) == 1 else PAGE, ncols=len(grids), squeeze=False)
    for axes, (title, grid) in zip(panels[0], grids.items(), strict=True):
        table = shaded_table(axes, {(k2, k1): getattr(accuracy, measure) for (k1, k2), accuracy in grid.items()})
        axes.invert_yaxis()
        axes.set(title=f"{title}: {'top-1' if measure == 'top1' else 'mAP'}, %", xlabel="$k_1$", ylabel="$k_2$")

    def corner(sizes: Sizes) -> tuple:
        return table.columns.get_loc(sizes[0]), table.index.get_loc(sizes[1])

    for path in paths:
        across, up = np.transpose(list(map(corner, path)))
        axes.plot(across + 0.5, up + 0.14, color=ORANGE, marker="o", markevery=[0], linewidth=0.8, markersize=2.5)
    for sizes, colour, dashes in (chosen, "black", "-"), (best, ORANGE, "--"):
        if sizes:
            axes.add_patch(Rectangle(corner(sizes), 1, 1, fill=False, color=colour, lw=1.5, ls=dashes))
    return described(axes, "A heat map of scores over k1 and k2")


def shaded_table(axes: Axes, scores: Mapping[tuple, float], span: float = 1, most: int | None = None) -> pd.DataFrame:
    """Scores by row and column, as percentages: lighter where higher, over at least `span` points."""
    table = 100 * pd.Series(scores).unstack().iloc[:most, :most]
    sns.heatmap(
        table,
        vmin=min(np.nanquantile(table, 0.1), np.nanmax(table) - span),  # the poorest few would use up all the contrast
        cmap="cividis",
        cbar=False,
        annot=True,
        fmt=".1f" if len(table.columns) <= 10 else ".0f",
        annot_kws={"size": 6, "in_layout": False},
        xticklabels=[plain(name, 6) for name in table],
        yticklabels=[plain(name, 10) for name in table.index],
        ax=axes,
    )
    axes.tick_params(length=0, rotation=0)
    return table


def ranking(methods: Sequence[Result], baseline: Result) -> Figure:
    """Each method's mAP with its interval, the first on top."""
    axes = canvas(0.7 + 0.155 * len(methods), 5.6)
    axes.axvline(100 * baseline.scores.mean_ap, color="black", linewidth=0.6, linestyle=":")
    for place, method in enumerate(methods):
        axes.hlines(place, *np.multiply(100, method.scores.interval()))
        axes.plot(100 * method.scores.mean_ap, place, "o", color=BLUE, clip_on=False)
    axes.set_yticks(range(len(methods)), [f"{plain(m.marked_label)} {m.scores.mean_ap:7.1%}" for m in methods])
    axes.grid(axis="x")
    axes.set(xlabel=MEAN_AP, ylim=(len(methods) - 0.4, -0.6))
    return described(axes, "Every method's mAP with its 95% interval, highest first")


def whitening_curve(by_axes: Mapping[int, Scores], baseline: Scores) -> Figure:
    """mAP against the number of whitened axes."""
    axes = canvas(1.9)
    with_band(axes, by_axes, "mAP", "whitened")
    axes.axhline(100 * baseline.mean_ap, color="black", linewidth=0.7, label="Euclidean")
    return finished(axes, "leading axes kept", MEAN_AP, xscale="log")


def accuracy_against_time(methods: Mapping[str, Result]) -> Figure:
    """mAP against seconds, for the methods of a `Study.record`."""
    axes = canvas(3.0)
    for number, method in enumerate(methods.values()):
        look = series(number) | {
            "linestyle": "",
            "markersize": 5,
            "fillstyle": "full" if number < len(COLOURS) else "none",
        }
        axes.plot(method.seconds, 100 * method.scores.mean_ap, label=plain(method.label, 28), **look)
        bars(axes, method.seconds, [method.scores.interval()])
    return finished(axes, "seconds to fit, match and score", MEAN_AP, columns=2, xscale="log")


def bars(axes: Axes, places: Array | float, intervals: list) -> None:
    """In the colour of the last line drawn."""
    axes.vlines(places, *100 * np.transpose(intervals), color=axes.lines[-1].get_color(), linewidth=0.6)


def with_band(axes: Axes, results: Mapping, measure: str, label: str, number: int = 1) -> None:
    """By place along the axis, `Scores`, or a list of them to average."""
    points = []
    for result in results.values():
        runs = np.atleast_1d(result)
        values = 100 * np.mean([scores.per_query(measure) for scores in runs], axis=0)
        points.append((np.nanmean(values), *interval(values, runs[0].query_ids)))
    means, low, high = np.transpose(points)
    axes.plot(list(results), means, label=label, **series(number))
    axes.fill_between(list(results), low, high, color=COLOURS[number], alpha=0.13, lw=0)
