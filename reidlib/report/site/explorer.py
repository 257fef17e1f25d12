"""The explorer: one page in which to browse rank lists, a search's hits, or groups."""

import base64
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from PIL import Image

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, warn
from reidlib.data.dataset import Dataset, Split
from reidlib.data.photos import PhotoFolder, open_photo
from reidlib.report.site import render
from reidlib.scoring.scores import Scores
from reidlib.work.progress import progress

MOST_EMBEDDED = 5000  # photographs; any more would slow the page's opening, so they are linked
THUMBNAIL = (96, 144)

Photos = PhotoFolder | Mapping[str, Array] | None  # a folder, or pictures by name


class Catalogue:
    """The images that a page shows, each listed once."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, int], int] = {}
        self._images: list[tuple[Split, int, Photos]] = []

    def number(self, split: Split, row: int, photos: Photos) -> int:
        if (key := (id(split), int(row))) not in self._numbers:
            self._numbers[key] = len(self._images)
            self._images.append((split, int(row), photos))
        return self._numbers[key]

    def listed(self, page: Path) -> list[list[str]]:
        """For each: its name, identity, camera, and the address of its picture. What is unknown is empty."""
        listed, missing = [], []
        for split, row, photos in progress(self._images, "Finding photographs"):
            name = "" if split.files is None else str(split.files[row])
            address = _address(name, photos, page if len(self._images) > MOST_EMBEDDED else None)
            missing += [name or f"row {row}"] * (isinstance(photos, PhotoFolder) and not address)
            camera = "" if split.cameras is None else str(split.cameras[row])
            listed.append([name or f"row {row}", str(split.ids[row]), camera, address])
        if missing:
            warn(
                f"{len(missing):,} photographs, such as {missing[0]}, are missing or unreadable, and are drawn as tiles"
            )
        return listed


def write_page(
    path: Path,
    title: str,
    summary: str,
    catalogue: Catalogue,
    rows: list[dict[str, Any]],
    at: Path | None = None,
    **view: Any,
) -> None:
    """A row has its `lists` of image numbers and, if it has a query, that image's number.

    `at` is where the page will lie in the end, if not at `path`.
    """
    content = {"images": catalogue.listed(at or path), "rows": rows, "methods": [], **view}
    render(path, "explorer.html", title=title, summary=summary, content=content, home=view.get("home"))


def ranked_rows(
    data: Dataset, results: Sequence[Scores], catalogue: Catalogue, photos: Photos, queries: Iterable[int] | None = None
) -> list[dict[str, Any]]:
    """For each query and result: the first gallery images, the ranks of the true matches among them, and the AP."""
    aps = [scores.per_query("mAP").round(4) for scores in results]
    ranks = [np.split(scores.match_ranks, np.cumsum(scores.match_counts)[:-1]) for scores in results]
    return [
        {
            "query": catalogue.number(data.query, query, photos),
            "lists": [
                [catalogue.number(data.gallery, row, photos) for row in s.top[query] if row >= 0] for s in results
            ],
            "right": [[rank for rank in found[query].tolist() if rank <= results[0].top.shape[1]] for found in ranks],
            "ap": [None if np.isnan(ap[query]) else float(ap[query]) for ap in aps],
        }
        for query in (range(len(data.query)) if queries is None else queries)
    ]


def write_explorer(
    path: Path, name: str, data: Dataset, results: Mapping[str, Scores], photos: Photos, report: Path | None = None
) -> None:
    """The first of `results` is the baseline. All must have kept their top gallery rows. `report` is its folder."""
    catalogue, scores = Catalogue(), list(results.values())
    title = f"Rank lists of {name}" + " (synthetic data)" * data.synthetic
    rows, summary = ranked_rows(data, scores, catalogue, photos), f"{scores[0].summary} AP is the {scores[0].ap} kind."
    write_page(
        path,
        title,
        summary,
        catalogue,
        rows,
        report and report / path.name,
        kind="scores",
        methods=list(results),
        home=report and "index.html",
    )


def _address(name: str, photos: Photos, linking_from: Path | None) -> str:
    if isinstance(photos, PhotoFolder):
        if not (file := photos.find(name)):
            return ""
        if linking_from:
            return quote(os.fsencode(Path(os.path.relpath(file.resolve(), linking_from.resolve().parent)).as_posix()))
        try:
            picture = open_photo(file)
        except InputError:
            return ""
    elif photos and name in photos:
        picture = Image.fromarray(photos[name])
    else:
        return ""
    picture.thumbnail(THUMBNAIL)
    picture.save(encoded := io.BytesIO(), "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
