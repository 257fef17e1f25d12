"""Figures of ranked images: photographs where there are any, else tiles labelled with identity and camera."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array
from reidlib.checks.limits import checked_sizes
from reidlib.data.dataset import Split
from reidlib.methods.pipeline import Pipeline
from reidlib.methods.pool import Pool
from reidlib.methods.rerankers.reciprocal import averaged, list_length, reciprocal_codes
from reidlib.neighbours.graph import Graph
from reidlib.neighbours.sparse import summing_to_one
from reidlib.report.study import Study
from reidlib.report.style import BLUE, COLUMN, GREY, ORANGE, PAGE, plain
from reidlib.scoring.relevance import Relevance
from reidlib.scoring.scores import Scores

TALL, WIDE, GAP = 2.1, 0.86, 0.4  # an image's height and width, and the space after a query, in steps along a list
LIST_WIDTH = 12.2  # a query, ten results and a gap
FRAMES = {  # colour, dashes and sign, so that colour is never the only cue
    "query": ("black", "-", ""),
    "right": (BLUE, "-", "✓"),
    "wrong": (ORANGE, (0, (2, 1)), "✗"),
    "ignored": (GREY, ":", "○"),
}


def some_queries(scores: Scores, count: int = 5) -> Array:
    """The rows of some scored queries: drawn at random, not picked, and the same for every method."""
    scored = np.flatnonzero(~np.isnan(scores.per_query()))
    return np.sort(np.random.default_rng(0).permutation(scored)[:count])


def fixed_queries(before: Scores, after: Scores) -> Array:
    """The rows of the queries whose first result goes from wrong to right, largest gain in AP first."""
    fixed = np.flatnonzero(after.per_query("rank1") > before.per_query("rank1"))
    return fixed[np.argsort((before.per_query() - after.per_query())[fixed], kind="stable")]


def rank_lists(
    study: Study, rows: Sequence[tuple[int, Scores]], captions: Sequence[str] = (), across: int = 1
) -> Figure:
    """For each (query's row, `Scores`), the query and its first ten results; `across` such lists to a line."""
    pitch = TALL + (0.75 if captions else 0.3)
    figure, axes = _sheet(LIST_WIDTH * across - 0.8, len(rows) / across * pitch, COLUMN if across == 1 else PAGE)
    figure.set_label("Queries, each with its ten nearest gallery images, marked right or wrong")
    for number, (query, scores) in enumerate(rows):
        left, top = LIST_WIDTH * (number % across), (number // across + 1) * pitch - TALL - 0.15
        if captions:
            axes.text(left, top - 0.15, plain(captions[number], 60))
        _ranked_line(axes, study, query, scores.top[query], top, left)
    return figure


def reranking_explained(study: Study, query: int, before: Scores, after: Scores, codes: Pipeline | csr_array) -> Figure:
    """One query's old and new order, and the `codes` that a k-reciprocal pipeline gives it and its first results."""
    pool = Pool.of(study.query, study.gallery)
    if isinstance(codes, Pipeline):
        k1, k2 = checked_sizes(codes.k1, codes.k2, len(pool))
        graph = Graph(pool.space(), list_length(k1, k2))
        codes = averaged(graph, reciprocal_codes(graph, k1), k2)
    queries = pool.first_gallery
    pitch, risen = TALL + 0.8, after.top[query, 0]
    figure, axes = _sheet(2 * LIST_WIDTH - 0.8, 3 * pitch, PAGE)
    figure.set_label("One query's rank list before and after re-ranking, and the neighbour lists that changed it")
    for left, caption, scores in [(0, "Before", before), (LIST_WIDTH, "After re-ranking", after)]:
        axes.text(left, 0.45, caption, weight="bold")
        _ranked_line(axes, study, query, scores.top[query], 0.65, left)
    owners = {query: "the query", queries + risen: "the new first result"}
    for place, row in enumerate(before.top[query], 1):
        if row >= 0 and len(owners) < 4:
            owners.setdefault(queries + row, f"old result {place}")
    for number, (image, name) in enumerate(owners.items()):
        left, top = LIST_WIDTH * (number % 2), 0.65 + pitch * (1 + number // 2)
        own, code = summing_to_one(codes[[query, image]]).toarray()
        overlap = f": overlap {np.minimum(own, code).sum():.2f}" if number else ""
        axes.text(left, top - 0.2, f"Neighbours of {name}{overlap}")
        members = [member for member in np.argsort(-code, kind="stable")[:12] if code[member] and member != image]
        for place, member in enumerate([image, *members][:11]):
            split, row = (study.query, member) if member < queries else (study.gallery, member - queries)
            kind = "query" if member == query else _relation(study, query, split, row)
            _image(axes, study, split, row, kind, left + place + GAP if place else left, top)
    return figure


def gallery_images(study: Study, captions: Mapping[int, object]) -> Figure:
    """A line of gallery images, by row, each under its caption."""
    figure, axes = _sheet(10.1, TALL + 0.7, COLUMN)
    figure.set_label("The gallery images that most often appear as wrong matches")
    for place, (row, caption) in enumerate(captions.items()):
        axes.text(place + WIDE / 2, 0.4, plain(caption), ha="center")
        _image(axes, study, study.gallery, row, "wrong", place, 0.6)
    return figure


def _sheet(width: float, height: float, inches: float) -> tuple[Figure, Axes]:
    # Placed by hand: an automatic layout would measure every one of hundreds of frames and labels.
    tall = inches * height / width
    figure = Figure((inches, tall + 0.15))
    axes = figure.add_axes((0.005, 0, 0.99, tall / (tall + 0.15)))
    axes.set(xlim=(-0.1, width), ylim=(height, 0))
    axes.set_axis_off()
    return figure, axes


def _ranked_line(axes: Axes, study: Study, query: int, ranked: Array, top: float, left: float) -> None:
    _image(axes, study, study.query, query, "query", left, top)
    for place, row in enumerate(ranked[ranked >= 0][:10]):
        _image(
            axes, study, study.gallery, row, _relation(study, query, study.gallery, row), left + place + 1 + GAP, top
        )


def _relation(study: Study, query: int, split: Split, row: int) -> str:
    return Relevance(study.query[query], split[row]).relation(0, 0)


def _image(axes: Axes, study: Study, split: Split, row: int, kind: str, left: float, top: float) -> None:
    colour, dashes, sign = FRAMES[kind]
    middle = left + WIDE / 2
    picture = study.picture(split, row)
    if picture is None:
        axes.add_artist(Rectangle((left, top), WIDE, TALL, color=colour, alpha=0.1, linewidth=0))
        camera = "" if split.cameras is None else "\ncam " + plain(split.cameras[row], 4)
        axes.text(
            middle, top + 0.82, plain(split.ids[row], 8) + camera, size=5.5, rotation=90, ha="center", va="center"
        )
    else:
        axes.imshow(picture, extent=(left, left + WIDE, top + TALL, top), aspect="auto", interpolation="none")
    axes.add_artist(Rectangle((left, top), WIDE, TALL, fill=False, color=colour, linestyle=dashes, linewidth=1.2))
    if sign:
        badge = {"boxstyle": "square,pad=0.08", "color": colour}
        axes.text(middle, top + TALL - 0.24, sign, color="white", size=6.5, ha="center", va="center", bbox=badge)
