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
from numpy.typing import ArrayLike
from PIL import Image

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, warn
from reidlib.checks.labels import is_junk
from reidlib.data.dataset import Split
from reidlib.data.photos import PhotoFolder, open_photo
from reidlib.work.progress import progress

MOST_EMBEDDED = 2500  # photographs of one split; any more would slow the page's opening, so they are only linked
EMBEDDED_PIXELS = 50_000_000  # shared among a split's photographs, so that fewer are sharper
LONGEST_SIDE = 800
BROWSER_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".gif", ".avif")

Photos = PhotoFolder | Mapping[str, Array] | None  # a folder, or pictures by name


class Images(NamedTuple):
    """Some images, and where their photographs are."""

    split: Split
    photos: Photos


def described(
    images: Images, page: Path, rows: ArrayLike | None = None, withheld: Container[str] = ()
) -> dict[int, dict[str, str]]:
    """By row, for those rows or for all: the file, identity, camera, embedded picture and link to the original.

    What is unknown is empty. Files named in `withheld` get no picture.
    """
    split, photos = images
    shown = np.arange(len(split.ids))
    if rows is not None:
        shown = np.intersect1d(shown, rows)  # which drops the padding
    junk = is_junk(split.ids)
    found = {}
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
    missing = [image["file"] or f"row {row}" for row, image in found.items() if not (image["picture"] or image["link"])]
    if missing and photos:
        warn(f"photographs that are missing or unreadable are drawn as tiles: {len(missing):,}, such as {missing[0]}")
    return found


def namesakes(queries: Images, gallery: Images) -> set[str]:
    """Names that a query and a different gallery image both bear, if both would be looked for in one folder."""
    if not (isinstance(queries.photos, PhotoFolder) and isinstance(gallery.photos, PhotoFolder)):
        return set()
    if queries.split.files is None or gallery.split.files is None:
        return set()
    if not queries.photos.folder.samefile(gallery.photos.folder):
        return set()
    known = dict(zip(gallery.split.files, gallery.split.features, strict=True))
    asked = zip(queries.split.files, queries.split.features, strict=True)
    shared = {file for file, features in asked if file in known and not np.array_equal(features, known[file])}
    if shared:
        warn(
            f"a query and another image are both called {min(shared)}, so neither is given that photograph; "
            "let --images hold a folder for each feature file, under the same name"
        )
    return shared


def _picture_and_link(name: str, photos: Photos, page: Path, count: int) -> tuple[str, str]:
    if not isinstance(photos, PhotoFolder):
        return _embedded(Image.fromarray(photos[name]), count) if photos else "", ""
    file = photos.find(name)
    if file is None:
        return "", ""
    link = _link(file.resolve(), page) if file.suffix.lower() in BROWSER_SUFFIXES else ""
    if link and count > MOST_EMBEDDED:
        return "", link
    try:
        return _embedded(open_photo(file), count), link
    except InputError:
        return "", ""


def _link(file: Path, page: Path) -> str:
    try:
        relative = os.path.relpath(file, page.resolve().parent)
    except ValueError:  # on Windows, no relative path leads to another drive
        return file.as_uri()
    return quote(os.fsencode(relative.replace(os.sep, "/")))


def _embedded(picture: Image.Image, count: int) -> str:
    side = min(math.isqrt(EMBEDDED_PIXELS // count), LONGEST_SIDE)
    picture.thumbnail((side, side))
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
