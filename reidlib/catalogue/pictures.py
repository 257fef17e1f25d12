"""What a page knows of each image that it shows: its labels and its picture."""

import base64
import io
import math
import os
from collections.abc import Container, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike
from PIL import Image

from reidlib.catalogue.photos import PhotoFolder, open_photo
from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, warn
from reidlib.checks.files import path_from
from reidlib.checks.labels import is_junk
from reidlib.core.data import Split
from reidlib.engine.threads import progress

MOST_EMBEDDED = 2500  # photographs of one split; any more would slow the page's opening, so they are only linked
EMBEDDED_PIXELS = 50_000_000  # shared among a split's photographs, so that fewer are sharper
LONGEST_SIDE = 800
ROUNDING = 0.01  # the share by which the features of one photograph may differ, if it was embedded twice
NOT_IN_BROWSERS = (".tif", ".tiff", ".heic", ".heif")


Photos = PhotoFolder | Mapping[str, Array] | None  # a folder, or pictures by name


class Images(NamedTuple):
    """Some images, and where their photographs are."""

    split: Split
    photos: Photos


def described(images: Images, page: Path, rows: ArrayLike | None = None, withheld: Container = ()) -> dict:
    """By row, for those rows or for all: the file, identity, camera, embedded picture and link to the original.

    What is unknown is empty. Files named in `withheld` get no picture.
    """
    split, photos = images
    shown = np.arange(len(split.ids))
    if rows is not None:
        shown = np.intersect1d(shown, rows)  # which drops the padding
    junk = is_junk(split.ids)
    found, missing = {}, []
    for row in progress(shown.tolist(), "Finding photographs"):
        file = "" if split.files is None else split.files[row]
        picture, link = _picture_and_link(file, None if file in withheld else photos, page, len(shown))
        found[row] = {
            "file": file,
            "id": "" if junk[row] else str(split.ids[row]),
            "camera": "" if split.cameras is None else str(split.cameras[row]),
            "picture": picture,
            "link": link,
        }
        if not picture + link:
            missing.append(file or f"row {row}")
    if missing and photos:
        warn(f"photographs that are missing or unreadable are drawn as tiles: {len(missing):,}, such as {missing[0]}")
    return found


def both_described(queries: Images, gallery: Images, page: Path, rows: Array) -> list[dict]:
    """All the queries, and those rows of the gallery. One pool is described once."""
    if queries.split is gallery.split:
        return [described(queries, page)]
    withheld = _namesakes(queries.split, gallery.split) if queries.photos and queries.photos == gallery.photos else ()
    return [described(queries, page, withheld=withheld), described(gallery, page, rows, withheld)]


def _namesakes(queries: Split, gallery: Split) -> Container:
    """Names that a query and a different gallery image both bear, so that one folder cannot have both pictures."""
    if queries.files is None or gallery.files is None:
        return ()
    names, ours, theirs = np.intersect1d(queries.files, gallery.files, return_indices=True)
    asked = queries.features[ours]
    names = names[norm(asked - gallery.features[theirs], axis=1) > ROUNDING * norm(asked, axis=1)]
    if any(names):
        warn(
            f"a query and another image are both called {names[-1]}, so neither is given that photograph; give their "
            "folders in their names, or let --images hold a folder for each feature file, under the same name"
        )
    return names


def _picture_and_link(name: str, photos: Photos, page: Path, count: int) -> tuple:
    if isinstance(photos, Mapping):
        return _embedded(Image.fromarray(photos[name]), count), ""
    file = photos and photos.find(name)
    if not file:
        return "", ""
    link = "" if file.suffix.lower() in NOT_IN_BROWSERS else _link(file.resolve(), page)
    if link and count > MOST_EMBEDDED:
        return "", link
    try:
        return _embedded(open_photo(file), count), link
    except InputError:
        return "", ""


def _link(file: Path, page: Path) -> str:
    way = path_from(page.resolve().parent, file)
    return file.as_uri() if Path(way).is_absolute() else quote(os.fsencode(way))


def _embedded(picture: Image.Image, count: int) -> str:
    side = min(math.isqrt(EMBEDDED_PIXELS // count), LONGEST_SIDE)
    picture.thumbnail((side, side))
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
