"""A function for each kind of page. A page's script finds an image by its split and its row."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.data.dataset import Dataset
from reidlib.explorer.html import TEMPLATES, render
from reidlib.explorer.images import Images, Photos, described
from reidlib.scoring.scores import Scores

EXPLORER = TEMPLATES / "explorer.html"


def write_rank_lists(
    path: Path, name: str, data: Dataset, results: Mapping[str, Scores], photos: Photos, report: Path | None = None
) -> None:
    """The first of `results` is the baseline. All must have kept their top gallery rows.

    A report's page is written elsewhere, and then moved to the folder `report`.
    """
    page = report / path.name if report else path
    splits = [described(Images(data.query, photos), page)]
    if not data.one_pool:
        rows = np.unique([scores.top for scores in results.values()])
        splits.append(described(Images(data.gallery, photos), page, rows[rows >= 0].tolist()))
    methods = [
        {"label": label, "top": s.top, "ap": s.per_query().round(4), "ranks": s.match_ranks, "counts": s.match_counts}
        for label, s in results.items()
    ]
    content = {"kind": "scores", "splits": splits, "methods": methods}
    baseline = next(iter(results.values()))
    render(path, EXPLORER, name=name, scores=baseline, synthetic=data.synthetic, in_report=report, content=content)


def write_hits(
    path: Path, title: str, summary: str, queries: Images, gallery: Images, answers: Sequence[Mapping[str, Any]]
) -> None:
    """Each query's answer has its `hits`, each with a gallery `row` and a `distance`."""
    rows = {hit["row"] for answer in answers for hit in answer["hits"]}
    splits = [described(queries, path), described(gallery, path, list(rows))]
    render(
        path, EXPLORER, title=title, summary=summary, content={"kind": "search", "splits": splits, "answers": answers}
    )


def write_groups(path: Path, title: str, summary: str, pool: Sequence[Images], labels: Array) -> None:
    """`labels` has the group of each image of the pool's splits, one split after the other."""
    splits = [described(images, path) for images in pool]
    render(path, EXPLORER, title=title, summary=summary, content={"kind": "groups", "splits": splits, "labels": labels})
