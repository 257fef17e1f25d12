"""Figures of ranked images: photographs where there are any, else tiles labelled with identity and camera."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from reidlib.checks.arrays import Array, shuffled
from reidlib.checks.limits import checked_sizes
from reidlib.core.data import Split
from reidlib.core.reranking import averaged, list_length, reciprocal_codes
from reidlib.core.scores import Scores
from reidlib.core.scoring import Relevance
from reidlib.engine.neighbours import Graph, summing_to_one
from reidlib.methods import metrics
from reidlib.methods.method import Pool
from reidlib.methods.pipeline import Pipeline
from reidlib.report.figures.style import BLUE, COLUMN, GREY, ORANGE, PAGE, described, plain

if TYPE_CHECKING:
    from reidlib.report.study import Study

TALL, WIDE, GAP = 2.1, 0.86, 0.4  # an image's height and width, and the space after a query, in steps along a list
LISTED = 10
HEADROOM = 0.17  # inches, for the mark on synthetic data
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
    return np.sort(shuffled(scored)[:count])


def fixed_queries(before: Scores, after: Scores) -> Array:
    """The rows of the queries whose first result goes from wrong to right, largest gain in AP first."""
    fixed = np.flatnonzero(after.per_query("rank1") > before.per_query("rank1"))
    return fixed[np.argsort((before.per_query() - after.per_query())[fixed], kind="stable")]


def changed_lists(study: Study, before: Scores, after: Scores, each: int = 2) -> Figure | None:
    """The rank lists, before and after, of the queries that are rescued or broken most. None if there are none."""
    changed = {"Rescued": fixed_queries(before, after)[:each], "Broken": fixed_queries(after, before)[:each]}
    rows, captions = [], []
    for kind, queries in changed.items():
        for query in queries:
            rows += [(query, before), (query, after)]
            captions += [f"{kind}: before", f"{kind}: after"]
    return rank_lists(study, rows, captions, across=2) if rows else None


def rank_lists(
    study: Study, rows: Sequence[tuple[int, Scores]], captions: Sequence[str] = (), across: int = 1
) -> Figure:
    """For each (query's row, `Scores`), the query and its first ten results; `across` such lists to a line."""
    axes = _lines(study, [(query, _listed(study, query, scores)) for query, scores in rows], captions, across)
    return described(axes, "Queries, each with its ten nearest gallery images, marked right or wrong")


def reranking_explained(study: Study, query: int, before: Scores, after: Scores, codes: Pipeline) -> Figure:
    """One query's old and new order, and the codes that the k-reciprocal pipeline `codes` gives its first results."""
    pool = Pool.of(study.query, study.gallery, study.train)
    space = pool.moved_to(metrics.mapped(codes.metric, pool)).space()
    k1, k2 = checked_sizes(codes.k1, codes.k2, space.size)
    graph = Graph(space, list_length(k1, k2))
    every_code = averaged(graph, reciprocal_codes(graph, k1), k2)
    old, new = _listed(study, query, before), _listed(study, query, after)
    lines = {"Before": old, "After re-ranking": new}
    owners = {query: "the query", new[1]: "the new first result"}
    for place, image in enumerate(old):
        owners.setdefault(image, f"old result {place}")
    for image, name in list(owners.items())[:4]:
        own, code = summing_to_one(every_code[[query, image]]).toarray()
        overlap = "" if image == query else f": overlap {np.minimum(own, code).sum():.2f}"
        members = [member for member in np.argsort(-code, kind="stable") if code[member] and member != image]
        lines[f"Code of {name}{overlap}"] = [image, *members[:LISTED]]
    axes = _lines(study, [(query, images) for images in lines.values()], list(lines), 2)
    return described(axes, "One query's rank list before and after re-ranking, and the neighbour lists that changed it")


def gallery_images(study: Study, captions: Mapping[int, object], kind: str = "wrong") -> Figure:
    """A line of gallery images, by row, each under its caption, and marked "wrong" or "right"."""
    axes = _sheet(10.1, TALL + 0.7, COLUMN)
    for place, (row, caption) in enumerate(captions.items()):
        axes.text(place + WIDE / 2, 0.4, plain(caption), ha="center")
        _image(axes, study, study.gallery, row, kind, place, 0.6)
    return described(axes, f"Gallery images that are {kind} matches")


def _listed(study: Study, query: int, scores: Scores) -> list[int]:
    """The query and its first results, by their numbers in the pool."""
    rows = scores.top[query, :LISTED]
    return [query, *(Pool.of(study.query, study.gallery).first_gallery + rows[rows >= 0])]


def _lines(study: Study, lines: list[tuple[int, list[int]]], captions: Sequence[str], across: int) -> Axes:
    """Each line is a query's row, and images of the pool, which are marked by what they are to that query."""
    pitch, first_gallery = TALL + (0.75 if captions else 0.3), Pool.of(study.query, study.gallery).first_gallery
    axes = _sheet(LIST_WIDTH * across - 0.8, math.ceil(len(lines) / across) * pitch, COLUMN if across == 1 else PAGE)
    for number, (query, images) in enumerate(lines):
        left, top = LIST_WIDTH * (number % across), (number // across + 1) * pitch - TALL - 0.15
        if captions:
            axes.text(left, top - 0.15, plain(captions[number], 60))
        for place, image in enumerate(images):
            split, row = (study.query, image) if image < first_gallery else (study.gallery, image - first_gallery)
            kind = "query" if image == query else Relevance(study.query[query], split[row]).relation(0, 0)
            _image(axes, study, split, row, kind, left + place + GAP if place else left, top)
    return axes


def _sheet(width: float, height: float, inches: float) -> Axes:
    # Placed by hand: an automatic layout would measure every one of hundreds of frames and labels.
    tall = inches * height / width
    axes = Figure((inches, tall + HEADROOM)).add_axes((0.005, 0, 0.99, tall / (tall + HEADROOM)))
    axes.set(xlim=(-0.1, width), ylim=(height, 0))
    axes.set_axis_off()
    return axes


def _image(axes: Axes, study: Study, split: Split, row: int, kind: str, left: float, top: float) -> None:
    colour, dashes, sign = FRAMES[kind]
    middle = left + WIDE / 2
    picture = study.picture(split, row)
    if picture is None:
        camera = "" if split.cameras is None else "\ncam " + plain(split.cameras[row], 4)
        axes.text(
            middle, top + 0.82, plain(split.ids[row], 8) + camera, size=5.5, rotation=90, ha="center", va="center"
        )
    else:
        axes.imshow(picture, extent=(left, left + WIDE, top + TALL, top), aspect="auto", interpolation="none")
    axes.add_artist(
        Rectangle((left, top), WIDE, TALL, fill=picture is None, fc=(colour, 0.1), ec=colour, ls=dashes, lw=1.2)
    )
    if sign:
        badge = {"boxstyle": "square,pad=0.08", "color": colour}
        axes.text(middle, top + TALL - 0.24, sign, color="white", size=6.5, ha="center", va="center", bbox=badge)
