"""Figures of scores. Bars and bands are 95% intervals."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from reidlib.report.results.record import Result
from reidlib.report.style import ABOVE, BLUE, COLOURS, COLUMN, GREY, ORANGE, PAGE, canvas, nudge, plain, series
from reidlib.scoring.scores import Scores, mean_of
from reidlib.scoring.uncertainty import interval
from reidlib.selection.sweep import Accuracy, Sizes

MARKED_RANKS = np.array([1, 5, 10, 15, 20])


def top_k_curves(named: Mapping[str, Scores]) -> Figure:
    """The CMC curve of each labelled result, to rank 20."""
    figure, axes = canvas(2.5)
    for number, (label, scores) in enumerate(named.items()):
        curve, look = 100 * scores.cmc(20), series(number)
        ranks = np.arange(1, 21) + nudge(number, len(named))
        axes.plot(ranks, curve, label=plain(label), markevery=list(MARKED_RANKS - 1), **look)
        low, high = 100 * np.transpose([scores.interval(f"rank{k}") for k in MARKED_RANKS])
        axes.vlines(ranks[MARKED_RANKS - 1], low, high, color=look["color"], linewidth=0.6, alpha=0.6)
    axes.set(xlabel="k", ylabel="top-k accuracy, %", xticks=MARKED_RANKS)
    axes.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=2, columnspacing=1)
    return figure


def cluster_sweep(scores: Mapping[int, Scores], comparisons: Mapping[int, float], baseline: Scores) -> Figure:
    """Top-1 and the comparisons per query, by the number of clusters."""
    figure, (upper, lower) = canvas(2.9, nrows=2, sharex=True, height_ratios=[3, 2])
    with_band(upper, {clusters: [result] for clusters, result in scores.items()}, "rank1", "k-means search", 1)
    upper.axhline(100 * baseline.rank(1), color="black", linewidth=0.7, label="whole gallery")
    upper.set(ylabel="top-1 accuracy, %")
    upper.legend(**ABOVE)
    lower.loglog(list(comparisons), list(comparisons.values()), **series(1))
    lower.set(xlabel="clusters", ylabel="comparisons\nper query")
    _plain_log_ticks(lower.xaxis, lower.yaxis)
    return figure


def lambda_curves(by_lambda: Mapping[float, Sequence[Scores]], chosen: float | None) -> Figure:
    """Top-1 and mAP against λ, from `Tuning.by_lambda`. Several results at one λ are averaged."""
    figure, axes = canvas(2.0)
    with_band(axes, by_lambda, "rank1", "top-1", 1)
    with_band(axes, by_lambda, "mAP", "mAP (standard)", 2)
    if chosen is not None:
        axes.axvline(chosen, color=GREY, linewidth=0.7, label="chosen")
    axes.set(xlabel="λ (0: Jaccard alone; 1: no re-ranking)", ylabel="score, %")
    axes.legend(**ABOVE)
    return figure


def heat_maps(
    grids: Mapping[str, Mapping[Sizes, Accuracy]],
    chosen: Sizes | None,
    paths: Sequence[list[Sizes]] = (),
    measure: str = "top1",
    best: Sizes | None = None,
) -> Figure:
    """A measure over (k1, k2), a panel for each grid. The climbs, the choice and the best are on the last."""
    figure, panels = canvas(2.3, COLUMN if len(grids) == 1 else PAGE, ncols=len(grids), squeeze=False)
    name = {"top1": "top-1", "mean_ap": "mAP"}[measure]
    for axes, (title, grid) in zip(panels[0], grids.items(), strict=True):
        table = pd.Series({sizes: 100 * getattr(accuracy, measure) for sizes, accuracy in grid.items()}).unstack(0)
        shaded_table(axes, table)
        axes.invert_yaxis()
        axes.set(title=f"{title}: {name}, %", xlabel="$k_1$", ylabel="$k_2$")

    def corner(sizes: Sizes) -> tuple[int, int]:
        return table.columns.get_loc(sizes[0]), table.index.get_loc(sizes[1])

    for path in paths:
        across, up = np.transpose(list(map(corner, path)))
        axes.plot(across + 0.5, up + 0.14, color=ORANGE, marker="o", markevery=[0], linewidth=0.8, markersize=2.5)
    if chosen:
        axes.add_patch(Rectangle(corner(chosen), 1, 1, fill=False, color="black", lw=1.6))
    if best:
        axes.add_patch(Rectangle(corner(best), 1, 1, fill=False, color=ORANGE, lw=1.3, ls="--"))
    figure.set_label(f"A heat map of {name} over k1 and k2")
    return figure


def shaded_table(axes: Axes, table: pd.DataFrame, span: float = 1) -> None:
    """Percentages, lighter where higher, over at least `span` points."""
    floor = min(np.nanquantile(table, 0.1), np.nanmax(table) - span)  # the poorest few would use up all the contrast
    digits = ".1f" if len(table.columns) <= 10 else ".0f"
    labels = {
        "xticklabels": [plain(name, 6) for name in table],
        "yticklabels": [plain(name, 10) for name in table.index],
    }
    sns.heatmap(
        table,
        vmin=floor,
        cmap="cividis",
        cbar=False,
        annot=True,
        fmt=digits,
        annot_kws={"size": 6, "in_layout": False},
        ax=axes,
        **labels,
    )
    axes.tick_params(length=0, rotation=0)


def ranking(methods: Sequence[Result], baseline: Result) -> Figure:
    """Each method's mAP with its interval, the first on top."""
    figure, axes = canvas(0.55 + 0.155 * len(methods), 5.6)
    axes.axvline(100 * baseline.scores.mean_ap, color="black", linewidth=0.6, linestyle=":")
    for place, method in enumerate(methods):
        colour = "black" if method is baseline else BLUE
        score = 100 * method.scores.mean_ap
        axes.hlines(place, *100 * np.array(method.scores.interval()), color=colour)
        axes.plot(score, place, "o", color=colour, clip_on=False)
        axes.text(1.07, place, f"{score:.1f}", transform=axes.get_yaxis_transform(), ha="right", va="center")
    axes.set_yticks(range(len(methods)), [plain(method.marked_label) for method in methods])
    axes.set(xlabel="mAP (standard), %", ylim=(len(methods) - 0.4, -0.6))
    axes.grid(axis="x")
    figure.set_label("Every method's mAP with its 95% interval, highest first")
    return figure


def whitening_curve(by_axes: Mapping[int, Scores], baseline: Scores) -> Figure:
    """mAP against the number of whitened axes."""
    figure, axes = canvas(1.9)
    with_band(axes, {count: [scores] for count, scores in by_axes.items()}, "mAP", "whitened", 1)
    axes.axhline(100 * baseline.mean_ap, color="black", linewidth=0.7, label="Euclidean")
    axes.set(xscale="log", xlabel="leading axes kept", ylabel="mAP (standard), %")
    _plain_log_ticks(axes.xaxis)
    axes.legend(**ABOVE)
    return figure


def accuracy_against_time(methods: Mapping[str, Result]) -> Figure:
    """mAP against seconds, for the methods of a `Study.record`."""
    figure, axes = canvas(3.0)
    for number, method in enumerate(methods.values()):
        look = series(number) | {
            "linestyle": "none",
            "fillstyle": "full" if number < len(COLOURS) else "none",
            "markersize": 5,
        }
        axes.vlines(method.seconds, *100 * np.array(method.scores.interval()), color=look["color"], linewidth=0.6)
        axes.plot(method.seconds, 100 * method.scores.mean_ap, label=plain(method.label, 28), **look)
    axes.set(xscale="log", xlabel="seconds to fit, match and score", ylabel="mAP (standard), %")
    axes.grid(axis="y")
    _plain_log_ticks(axes.xaxis)
    figure.legend(loc="outside lower center", ncols=2, columnspacing=1, handletextpad=0.2)
    return figure


def with_band(axes: Axes, results: Mapping, measure: str, label: str, number: int) -> None:
    means, bounds = [], []
    for runs in results.values():
        means.append(np.mean([mean_of(scores, measure) for scores in runs]))
        bounds.append(interval(np.mean([scores.per_query(measure) for scores in runs], axis=0), runs[0].query_ids))
    look = series(number)
    axes.plot(list(results), 100 * np.array(means), label=label, **look)
    axes.fill_between(list(results), *100 * np.transpose(bounds), color=look["color"], alpha=0.13, lw=0)
    axes.grid(axis="y")


def _plain_log_ticks(*scales: Axis) -> None:
    for scale in scales:
        low, high = scale.get_view_interval()
        scale.set_major_locator(LogLocator(subs=(1, 3) if high < 1000 * low else (1,)))
        scale.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        scale.set_minor_formatter(NullFormatter())
