"""A function for each kind of page. A page's script finds an image by its split and its row."""

import heapq
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from scipy.sparse import csr_array, eye_array

from reidlib.checks.arrays import Array, places_within
from reidlib.data.dataset import Dataset
from reidlib.explorer.html import TEMPLATES, render
from reidlib.explorer.images import Images, Photos, described, namesakes
from reidlib.methods import metrics, rerankers
from reidlib.methods.pipeline import Pipeline
from reidlib.scoring.scores import Scores

EXPLORER = TEMPLATES / "explorer.html"
MOST_MATCHES = 1_000_000  # true matches listed for one method; past that, each query lists its first ones
MOST_CAMERAS = 30  # in the table of camera pairs
GROUPS_PER_IMAGE = 4  # its own, as a rule, and the likeliest others
STEP_WORDS = {
    "merge_copies": "copies merged",
    "centre_cameras": "cameras centred",
    "adapt": "adapted",
    "average": "neighbours averaged",
}


def in_words(pipeline: Pipeline) -> str:
    """A method's name on the page, such as "XQDA, cameras centred, GCR re-ranking"."""
    words = [metrics.entry(pipeline.metric).label]
    words += [text for step, text in STEP_WORDS.items() if getattr(pipeline, step)]
    if pipeline.rerank:
        words.append(f"{rerankers.entry(pipeline.rerank).label} re-ranking")
    return ", ".join(words)


def write_rank_lists(
    path: Path, name: str, data: Dataset, results: Mapping[str, Scores], photos: Photos, report: Path | None = None
) -> None:
    """The first of `results` is the baseline. All must have kept their top gallery rows.

    A report's page is written elsewhere, and then moved to the folder `report`.
    """
    page = report / path.name if report else path
    baseline = next(iter(results.values()))
    splits = [described(Images(data.query, photos), page)]
    if not data.one_pool:
        rows = np.append([scores.top for scores in results.values()], np.unique(baseline.match_rows))
        splits.append(described(Images(data.gallery, photos), page, rows))
    methods = [_ranking(label, scores, data) for label, scores in results.items()]
    content = {"kind": "rank-lists", "splits": splits, "methods": methods}
    render(path, EXPLORER, name=name, scores=baseline, synthetic=data.synthetic, in_report=report, content=content)


def _ranking(label: str, scores: Scores, data: Dataset) -> dict[str, Any]:
    most = max(MOST_MATCHES // len(data.query), scores.top.shape[1])
    listed = places_within(scores.match_counts) < most
    cameras = data.query.cameras, data.gallery.cameras
    pairs = []
    if all(labels is not None and len(np.unique(labels)) <= MOST_CAMERAS for labels in cameras):
        for (ours, theirs), part in scores.by(*cameras).items():
            pairs.append([str(ours), str(theirs), part.mean_ap, part.rank(1), part.queries])
    return {
        "label": label,
        "unit": scores.unit,
        "ap": scores.per_query(),
        "top": scores.top,
        "distances": scores.top_distances,
        "counts": scores.match_counts,
        "most": most,
        "listed": [np.compress(listed, a) for a in (scores.match_rows, scores.match_ranks, scores.match_distances)],
        "cameraPairs": pairs,
    }


def write_hits(
    path: Path,
    title: str,
    summary: str,
    queries: Images,
    gallery: Images,
    rows: Array,
    distances: Array,
    unit: str,
    threshold: float | None = None,
    visits: Array | None = None,
) -> None:
    """`rows` and `distances` have a line for each answer, nearest first, and are not cut at the threshold.

    `visits` gives each query the number of its answer, where a track gets one answer for all its images.
    """
    answers = {"rows": rows, "distances": distances, "unit": unit, "threshold": threshold, "visits": visits}
    _write_answers(path, title, summary, queries, gallery, answers)


def write_names(
    path: Path,
    title: str,
    summary: str,
    queries: Images,
    gallery: Images,
    rows: Array,
    probabilities: Array,
    named: Array,
    visits: Array | None = None,
) -> None:
    """For each answer: a gallery row for each candidate, the chance that the first is right, and if it was named."""
    answers = {"rows": rows, "probabilities": probabilities, "named": named, "visits": visits}
    _write_answers(path, title, summary, queries, gallery, answers)


def _write_answers(
    path: Path, title: str, summary: str, queries: Images, gallery: Images, answers: dict[str, Any]
) -> None:
    withheld = namesakes(queries, gallery)
    splits = [described(queries, path, None, withheld), described(gallery, path, answers["rows"], withheld)]
    # The browser keeps decisions under this key, which changes with the images and the results, and nothing else.
    key = joblib.hash([title, queries.split, gallery.split.ids, answers])
    content = {"kind": "answers", "key": key, "splits": splits, **answers}
    render(path, EXPLORER, title=title, summary=summary, content=content)


def write_groups(
    path: Path,
    title: str,
    summary: str,
    pool: Sequence[Images],
    labels: Array,
    probabilities: csr_array,
    known: Array | None = None,
) -> None:
    """Over the pool's splits in turn: each image's group, each pair's probability, and any name that it was given."""
    members = eye_array(labels.max() + 1, format="csr")[labels]
    means = (probabilities @ members / np.bincount(labels)).tolil()  # of each image with each group's images
    likeliest = [
        heapq.nlargest(GROUPS_PER_IMAGE, zip(np.round(values, 4).tolist(), groups, strict=True))
        for values, groups in zip(means.data, means.rows, strict=True)
    ]
    key = joblib.hash([title, [images.split for images in pool], labels, known])
    splits = [described(images, path) for images in pool]
    content = {"kind": "groups", "key": key, "splits": splits, "labels": labels, "likeliest": likeliest, "known": known}
    render(path, EXPLORER, title=title, summary=summary, content=content)
