"""What a page knows of each image that it shows: its labels and its picture."""

import base64
import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from PIL import Image

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, warn
from reidlib.data.dataset import Split
from reidlib.data.photos import PhotoFolder, open_photo
from reidlib.work.progress import progress

MOST_EMBEDDED = 2500  # photographs of one split; any more would slow the page's opening, so they are linked
THUMBNAIL = (96, 144)

Photos = PhotoFolder | Mapping[str, Array] | None  # a folder, or pictures by name


class Images(NamedTuple):
    """The labels of some images, and where their photographs are."""

    split: Split
    photos: Photos


def described(images: Images, page: Path, rows: Sequence[int] | None = None) -> dict[int, dict[str, Any]]:
    """By row, for those rows or for all: the name, identity, camera and picture. What is unknown is empty."""
    split, photos = images
    if rows is None:
        rows = range(len(split))
    found = {}
    for row in progress(rows, "Finding photographs"):
        file = "" if split.files is None else split.files[row]
        found[row] = {
            "name": file or f"row {row}",
            "id": str(split.ids[row]),
            "camera": "" if split.cameras is None else str(split.cameras[row]),
            "picture": _picture(file, photos, page, embed=len(rows) <= MOST_EMBEDDED),
        }
    missing = [image["name"] for image in found.values() if not image["picture"]]
    if missing and isinstance(photos, PhotoFolder):
        warn(f"{len(missing):,} photographs, such as {missing[0]}, are missing or unreadable, and are drawn as tiles")
    return found


def _picture(name: str, photos: Photos, page: Path, embed: bool) -> str:
    if not isinstance(photos, PhotoFolder):
        return _embedded(Image.fromarray(photos[name])) if photos else ""
    file = photos.find(name)
    if file is None:
        return ""
    if not embed:
        return quote(os.fsencode(Path(os.path.relpath(file.resolve(), page.resolve().parent)).as_posix()))
    try:
        return _embedded(open_photo(file))
    except InputError:
        return ""


def _embedded(picture: Image.Image) -> str:
    picture.thumbnail(THUMBNAIL)
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
