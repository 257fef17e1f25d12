"""A function for each kind of page. A page's script finds an image by its split and its row."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, triu

from reidlib.catalogue.decisions import Decisions
from reidlib.catalogue.pictures import Description, Images, Photos, described, kept_apart
from reidlib.checks.arrays import Array, places_within
from reidlib.checks.files import replacing
from reidlib.checks.labels import Column, is_junk
from reidlib.core.comparison import Labelled
from reidlib.core.data import Dataset
from reidlib.core.scores import Scores

TEMPLATES = Path(__file__).with_name("templates")
MOST_MATCHES = 1_000_000  # true matches listed for one method; past that, each query lists its first ones
MOST_CAMERAS = 30  # in the table of camera pairs
PROBABILITY_STEPS = 10_000  # a page holds probabilities as whole numbers, which take less room


class Page(NamedTuple):
    """Where a page goes, and what it says before and after its cards."""

    path: Path
    title: str
    summary: str = ""
    warnings: Sequence[str] = ()
    next_step: str = ""  # what the command does
    command: str = ""


class Answers(NamedTuple):
    """What a search found, with a row for each query, or for each visit."""

    rows: Array  # of the gallery: the candidates, best first, padded with −1
    is_known: Array  # whether the first is given as the answer
    probabilities: Column = None  # for names: that the first is right
    distances: Column = None  # for hits: of every candidate, even beyond the threshold
    unit: str = ""
    threshold: float | None = None
    visits: Column = None  # for each query, the number of its answer, where a track gets one for all its images
    newcomers: Column = None  # alike for answers of "nobody known" that seem to show one individual


class Groups(NamedTuple):
    """What `cluster` found, over the pool's splits in turn."""

    labels: Array  # each image's group
    items: Array  # each image's item: a track, or a set of near-copies, is compared as one
    probabilities: csr_array  # between items
    tracks: Column = None  # alike for images that must stay together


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
    baseline = next(iter(results.values()))
    rows = np.append([scores.top for scores in results.values()], np.asarray(baseline.match_rows))
    final_path = report / path.name if report else path
    splits = _both_described(Images(data.query, photos), Images(data.gallery, photos), final_path, rows)
    title = f"Rank lists of {name}" + (" (synthetic data)" if data.synthetic else "")
    page = Page(path, title, f"{baseline.summary} AP is the {baseline.ap} kind.", warnings)
    methods = [_ranking(label, scores, data) for label, scores in results.items()]
    _write(page, kind="rank-lists", splits=splits, methods=methods, inReport=bool(report))


def _ranking(label: str, scores: Scores, data: Dataset) -> dict[str, object]:
    most = max(MOST_MATCHES // len(data.query), scores.top.shape[1])
    listed = places_within(scores.match_counts) < most
    matches = scores.match_rows, scores.match_ranks, scores.match_distances
    return {
        "label": label,
        "unit": scores.unit,
        "top": scores.top,
        "distances": scores.top_distances,
        "most": most,
        "listed": [np.compress(listed, np.asarray(column)) for column in matches],
        "whole": _per_query(scores, np.arange(len(data.query))),
        "cameraPairs": _camera_pairs(scores, data.query.cameras, data.gallery.cameras),
    }


def _per_query(scores: Scores, rows: Array) -> dict[str, object]:
    """Of the queries in those rows that have a true match. The page shows these numbers, and computes none."""
    scored = scores.match_counts > 0
    return {
        "rows": rows[scored],
        "ap": scores.per_query()[scored],
        "first": scores.per_query("first")[scored].astype(int),
        "counts": scores.match_counts[scored],
    }


def _camera_pairs(scores: Scores, query_cameras: Column, gallery_cameras: Column) -> list[dict[str, object]]:
    if query_cameras is None or gallery_cameras is None:
        return []
    if max(len(np.unique(query_cameras)), len(np.unique(gallery_cameras))) > MOST_CAMERAS:
        return []
    return [
        {"from": str(ours), "to": str(theirs), "mAP": part.mean_ap, "top1": part.rank(1)}
        | _per_query(part, np.flatnonzero(query_cameras == ours))
        for (ours, theirs), part in scores.by(query_cameras, gallery_cameras).items()
    ]


def write_answers(page: Page, queries: Images, gallery: Images, answers: Answers) -> None:
    """The page of a search."""
    splits = _both_described(queries, gallery, page.path, answers.rows, hashes=True)
    ids = gallery.split.ids
    individuals = [str(name) for name in np.unique(ids[~is_junk(ids)])]
    _write(page, kind="answers", splits=splits, individuals=individuals, answers=answers._asdict())


def write_groups(page: Page, pool: Sequence[Images], groups: Groups, known: Decisions) -> None:
    """The page of `cluster`. It holds every pair's probability, so that it can give the mean between any two groups."""
    pairs = triu(groups.probabilities + groups.probabilities.T, k=1, format="csr") / 2
    pairs.data = np.rint(pairs.data * PROBABILITY_STEPS).astype(int)
    pairs.eliminate_zeros()
    _write(
        page,
        kind="groups",
        splits=[described(images, page.path, hashes=True) for images in pool],
        labels=groups.labels,
        items=groups.items,
        tracks=groups.tracks,
        pairs={"starts": pairs.indptr, "others": pairs.indices, "steps": pairs.data, "whole": PROBABILITY_STEPS},
        known={"ids": known.ids, "placed": known.placed, "time": 1000 * known.saved_at},
    )


def _both_described(
    queries: Images, gallery: Images, page: Path, rows: Array, hashes: bool = False
) -> list[dict[int, Description]]:
    """All the queries, and those rows of the gallery. One pool is described once."""
    if queries.split is gallery.split:
        return [described(queries, page, hashes=hashes)]
    queries, gallery = kept_apart(queries, gallery)
    return [described(queries, page, hashes=hashes), described(gallery, page, rows)]


def _write(page: Page, **content: object) -> None:
    """The page's script reads `content`."""
    render(page.path, TEMPLATES / "explorer.html", title=page.title, page=page, content=content)


def render(path: Path, template: Path, **values: object) -> None:
    """The template may extend or include any of the explorer's."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # which a training environment may lack

    loader = FileSystemLoader([template.parent, TEMPLATES])
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.policies["json.dumps_kwargs"] = {"default": np.ndarray.tolist, "separators": (",", ":")}
    with replacing(path) as scratch:
        scratch.write_text(jinja.get_template(template.name).render(values), "utf-8", "backslashreplace")
