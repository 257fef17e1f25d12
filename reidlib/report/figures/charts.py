"""Charts of scores, of features, and of the lessons' small examples. Bars and bands are 95% intervals."""

from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_count, shuffled
from reidlib.checks.labels import is_junk
from reidlib.core.data import Split
from reidlib.core.scores import Scores
from reidlib.core.tuning import Accuracy, Sizes
from reidlib.core.uncertainty import Interval, interval
from reidlib.report.figures.style import (
    BLUE,
    COLOURS,
    COLUMN,
    GREY,
    LESSON,
    LOOK,
    ORANGE,
    PAGE,
    canvas,
    described,
    finished,
    plain,
    series,
)
from reidlib.report.records import Result

MEAN_AP = "mAP (standard), %"
FAINTEST = 1e-12  # of the largest variance; below this there is only rounding
MARKERS = "os^DvP"
MOST_CAMERAS = 16
SHOWN_SHARE = 0.995  # of the wrong pairs, whose far tail would squeeze the rest
NUDGE = 0.14  # between series, so that their intervals do not hide each other


@mpl.rc_context(LOOK)
def top_k_curves(named: Mapping[str, Scores], max_rank: int = 20) -> Figure:
    """The CMC curve of each labelled result, to `max_rank`. It needs no notebook: call its `.savefig("cmc.pdf")`."""
    max_rank = as_count(max_rank, "max_rank")
    round_ranks = np.array(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]).tick_values(0, max_rank), int)
    marked = np.unique([1, *round_ranks[(round_ranks > 0) & (round_ranks < 0.9 * max_rank)], max_rank])
    columns = 2 if max(len(str(label)) for label in named) <= 26 else 1
    axes = canvas(2.2 + 0.15 * np.ceil(len(named) / columns))
    for number, (label, scores) in enumerate(named.items()):
        ranks = np.arange(1, max_rank + 1)
        axes.plot(ranks, 100 * scores.cmc(max_rank), label=plain(label, 48), markevery=marked - 1, **series(number))
        beside = NUDGE * max_rank / 20 * (number - (len(named) - 1) / 2)
        bars(axes, marked + beside, [scores.interval(f"rank{k}") for k in marked])
    return finished(axes, "rank k", "top-k accuracy, %", columns, xticks=marked)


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
    grids: Mapping[str, Mapping[Sizes, Accuracy]],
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
        axes.set(title=f"{title}: {'top-1' if measure == 'top1' else 'mAP'}, %", xlabel="k₁", ylabel="k₂")

    def corner(sizes: Sizes) -> tuple[int, int]:
        return table.columns.get_loc(sizes[0]), table.index.get_loc(sizes[1])

    for path in paths:
        across, up = np.transpose([corner(sizes) for sizes in path])
        axes.plot(across + 0.5, up + 0.14, color=ORANGE, marker="o", markevery=[0], linewidth=0.8, markersize=2.5)
    for sizes, colour, dashes in (chosen, "black", "-"), (best, ORANGE, "--"):
        if sizes and sizes[0] in table.columns and sizes[1] in table.index:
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
    axes.figure.set_layout_engine("constrained", w_pad=0.15)  # as long labels are a little wider in a PDF
    axes.set(xlabel=MEAN_AP, ylim=(len(methods) - 0.4, -0.6))
    return described(axes, "Every method's mAP with its 95% interval, highest first")


def whitening_curve(by_axes: Mapping[int, Scores], baseline: Scores) -> Figure:
    """mAP against the number of whitened axes."""
    axes = canvas(1.9)
    with_band(axes, by_axes, "mAP", "whitened")
    axes.axhline(100 * baseline.mean_ap, color="black", linewidth=0.7, label="baseline")
    return finished(axes, "leading axes kept", MEAN_AP, xscale="log")


def accuracy_against_time(methods: Mapping[str, Result]) -> Figure:
    """mAP against seconds, for the methods of a `Study.record`."""
    axes = canvas(3.0, 5.6)
    for number, method in enumerate(methods.values()):
        marker = MARKERS[number // len(COLOURS) % len(MARKERS)]
        look = {"color": COLOURS[number % len(COLOURS)], "marker": marker, "linestyle": "", "markersize": 4.5}
        axes.plot(method.seconds, 100 * method.scores.mean_ap, label=plain(method.label, 36), **look)
        bars(axes, method.seconds, [method.scores.interval()])
    axes.set(xlabel="seconds to fit, match and score", ylabel=MEAN_AP, xscale="log")
    axes.grid(axis="y")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), labelspacing=0.25, fontsize=6.5)
    return described(axes, "Every method's mAP against its time")


def camera_pairs(pairs: Mapping[tuple, Scores]) -> Figure:
    """The mAP of each pair of cameras that `Scores.by` gives, for the first 16."""
    axes = canvas(2.3)
    mean_aps = {pair: scores.mean_ap for pair, scores in pairs.items()}
    shaded_table(axes, mean_aps, 30, MOST_CAMERAS)  # a wide span, so that a small difference looks small
    axes.set(title="mAP, %", xlabel="the match's camera", ylabel="the query's camera")
    return described(axes, "A table of mAP for each pair of a query's camera and its match's")


def by_group(named: Mapping[str, Scores], groups: Array, names: Mapping[int, str], xlabel: str) -> Figure:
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
    return finished(axes, "squared distance", "pairs, %")


def open_set_curves(curves: Mapping[str, tuple[Array, Array]]) -> Figure:
    """By label, the `.curve()` of what `pair_distances` gives."""
    axes = canvas()
    for number, (label, (false, true)) in enumerate(curves.items()):
        axes.semilogx(false, 100 * true, label=plain(label), **series(number) | {"marker": ""})
    return finished(axes, "share of wrong pairs accepted", "true matches accepted, %", ylim=(0, 102))


def calibration(stated: Array, observed: Array) -> Figure:
    """The share of pairs that show one person, against the probability that was stated for them."""
    axes = canvas(2.4)
    axes.plot([0, 100], [0, 100], color=GREY, linewidth=0.7, linestyle=":")
    axes.plot(100 * stated, 100 * observed, marker="o", clip_on=False)
    axes.set(xlabel="stated probability, %", ylabel="pairs that show one person, %", xlim=(0, 100), ylim=(0, 100))
    return described(axes, "Observed against stated probability")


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


def matrix(values: ArrayLike, names: Sequence[str], title: str, rows: Sequence[str] = ()) -> Figure:
    """A small matrix, darker where larger, with its zeros blank. `names` are its columns', and by default its rows'."""
    table = np.asarray(values, float)
    axes = canvas(0.7 + 0.19 * len(table), LESSON)
    shown = np.ma.masked_equal(table, 0)
    axes.imshow(shown, cmap="Blues", vmin=0, vmax=table.max() or 1, aspect="auto")
    for row, column in np.argwhere(table):
        value = table[row, column]
        colour = "white" if value > 0.6 * table.max() else "black"
        axes.text(column, row, f"{value.round(2):g}", color=colour, ha="center", va="center", in_layout=False)
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(table)), rows or names)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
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
    axes.locator_params(nbins=5)
    return finished(axes, f"feature {axes_shown[0]}", f"feature {axes_shown[1]}")


def covariance(correlations: Array, variances: Array, components: int) -> Figure:
    """The distribution of pairwise correlations, and the spectrum with PCA's cut marked."""
    left, right = canvas(1.8, ncols=2)
    sns.histplot(correlations, stat="percent", bins=60, binrange=(-1, 1), element="step", ax=left)
    left.set(xlabel="correlation", ylabel="feature pairs, %")
    right.semilogy(np.maximum(variances / variances[0], FAINTEST))
    right.axvline(components, color=GREY, linewidth=0.7, linestyle="--")
    right.set(xlabel="principal axis", ylabel="relative variance")
    return described(left, "A histogram of correlations, and the variance on each principal axis")


def bars(axes: Axes, places: Array | float, intervals: Sequence[Interval]) -> None:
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
