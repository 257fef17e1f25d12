"""A function for each kind of page. A page's script finds an image by its split and its row."""

import heapq
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from scipy.sparse import csr_array, eye_array

from reidlib.catalogue.pictures import Images, Photos, both_described, described
from reidlib.checks.arrays import Array, places_within
from reidlib.checks.files import replacing
from reidlib.checks.labels import Column
from reidlib.core.comparison import Labelled
from reidlib.core.data import Dataset
from reidlib.methods import metrics, rerankers
from reidlib.methods.pipeline import Pipeline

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
    path: Path,
    name: str,
    data: Dataset,
    results: Labelled,
    photos: Photos,
    report: Path | None = None,
    *,
    warnings: Sequence[str] = (),
) -> None:
    """The first of `results` is the baseline. All must have kept their top gallery rows.

    A report's page is written elsewhere, and then moved to the folder `report`.
    """
    page = report / path.name if report else path
    baseline: Any = next(iter(results.values()))
    rows = np.append([scores.top for scores in results.values()], baseline.match_rows)
    splits = both_described(Images(data.query, photos), Images(data.gallery, photos), page, rows)
    title = f"Rank lists of {name}" + (" (synthetic data)" if data.synthetic else "")
    summary = f"{baseline.summary} AP is the {baseline.ap} kind."
    methods = [_ranking(label, scores, data) for label, scores in results.items()]
    _write(path, title, summary, warnings, kind="rank-lists", splits=splits, methods=methods, inReport=bool(report))


def _ranking(label: str, scores: Any, data: Dataset) -> dict:
    most = max(MOST_MATCHES // len(data.query), scores.top.shape[1])
    listed = places_within(scores.match_counts) < most
    cameras = data.query.cameras, data.gallery.cameras
    pairs = []
    if all(labels is not None and len(np.unique(labels)) <= MOST_CAMERAS for labels in cameras):
        for pair, part in scores.by(*cameras).items():
            pairs.append([*map(str, pair), part.mean_ap, part.rank(1), part.queries])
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


def write_answers(path: Path, title: str, summary: str, queries: Images, gallery: Images, **answers: Any) -> None:
    """The page of a search. `answers` has, for each answer, the gallery `rows` of its candidates, best first, and:

    - for hits, their `distances`, which are not cut at the `threshold`, and the `unit` of both;
    - for names, the `probabilities` of the first candidates, and whether each was `named`.

    Where a track gets one answer for all its images, `visits` gives each query the number of its answer.
    """
    splits = both_described(queries, gallery, path, answers["rows"])
    # The browser keeps decisions under this key, which changes with the images and the results, and nothing else.
    key = joblib.hash([title, queries.split, gallery.split.ids, answers])
    _write(path, title, summary, kind="answers", key=key, splits=splits, **answers)


def write_groups(
    path: Path,
    title: str,
    summary: str,
    pool: Sequence[Images],
    labels: Array,
    probabilities: csr_array,
    known: Column = None,
) -> None:
    """Over the pool's splits in turn: each image's group, each pair's probability, and any name that it was given."""
    members = eye_array(labels.max() + 1, format="csr")[labels]
    means = (probabilities @ members / np.bincount(labels)).tolil()  # of each image with each group's images
    likeliest = [
        heapq.nlargest(GROUPS_PER_IMAGE, zip(values, groups, strict=True))
        for values, groups in zip(means.data, means.rows, strict=True)
    ]
    key = joblib.hash([title, [images.split for images in pool], labels, known])
    splits = [described(images, path) for images in pool]
    _write(path, title, summary, kind="groups", key=key, splits=splits, labels=labels, likeliest=likeliest, known=known)


def _write(path: Path, title: str, summary: str, warnings: Sequence[str] = (), **content: Any) -> None:
    """The page's script reads `content`."""
    render(path, TEMPLATES / "explorer.html", title=title, summary=summary, warnings=warnings, content=content)


TEMPLATES = Path(__file__).with_name("templates")


def render(path: Path, template: Path, **values: Any) -> None:
    """The template may extend or include any of the explorer's."""
    loader = FileSystemLoader([template.parent, TEMPLATES])
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.policies["json.dumps_kwargs"] = {"default": np.ndarray.tolist}
    with replacing(path) as scratch:
        scratch.write_text(jinja.get_template(template.name).render(values), "utf-8", "backslashreplace")
