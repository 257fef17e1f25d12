"""Finding and opening photographs."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from operator import eq
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, reading, require_module

PHOTO_NAME = re.compile(r"(?is)[^.].*\.(jpg|jpeg|jpe|jfif|png|bmp|webp|tif|tiff|gif|avif|heic|heif)")
# Hidden files and folders, and those in which file servers and archivers keep thumbnails and deleted files.
HIDDEN = re.compile(r"/(\._|\.[^/]+|@eaDir|@Recycle|@__thumb|#recycle|#snapshot|\$RECYCLE.BIN|__MACOSX)")
MAX_PIXELS = 64_000_000
NARROW_RANGE = 0.4  # a deep picture that uses less of its range, as a thermal one does, is stretched
STRAY_PIXELS = 0.001  # the share at either end of the range that may be dead or hot
EXIF_DETAILS = 0x8769
EXIF_TAKEN = 0x9003
EXIF_SAVED = 0x0132


@contextmanager
def opened(path: Path) -> Iterator:
    """A Pillow image of which only the header has been read."""
    from PIL import Image  # which a training environment may lack

    with reading(path):
        if path.suffix.lower() in (".heic", ".heif"):
            require_module("pillow_heif", "HEIC", "embed").register_heif_opener()
        with Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise InputError(f"{file.width}×{file.height} pixels is past the limit of {MAX_PIXELS:,}")
            yield file


def open_photo(path: Path, box: Any = None) -> Any:
    with opened(path) as file:
        return decoded(file, box)


def decoded(photo: Any, box: Any = None) -> Any:
    """Upright, 8-bit RGB, whatever the file holds. `box` is left, top, right and bottom."""
    from PIL import Image, ImageOps

    ImageOps.exif_transpose(photo, in_place=True)
    photo.info.pop("transparency", None)  # or Pillow would warn as it is lost
    if box:
        photo = photo.crop(np.clip(box, 0, photo.size * 2).tolist())
        if min(photo.size) < 2:
            raise InputError("its box is empty or outside the picture; give boxes in pixels")
    if photo.mode.startswith(("I", "F")):  # converting deep grey would clip it to white, or floats to black
        photo = Image.fromarray(_as_bytes(photo))
    return photo if photo.mode == "RGB" else photo.convert("RGB")  # which would copy it


def _as_bytes(photo: Any) -> Array:
    grey = np.nan_to_num(np.asarray(photo, np.float32), posinf=0, neginf=0)
    white = next((white for white in (1, 255, 65535) if grey.max() <= 1.05 * white), grey.max())
    low, high = np.quantile(grey, [STRAY_PIXELS, 1 - STRAY_PIXELS])
    is_narrow = low < high < max(low, 0) + NARROW_RANGE * white
    return np.interp(grey, [low, high] if is_narrow else [0, white], [0, 255]).round().astype(np.uint8)


def date_taken(file: Any) -> str:
    """From EXIF; empty if it does not say."""
    if file.format == "PNG" and "exif" not in file.info:  # Pillow would decode the picture to look behind it
        return ""
    exif = file.getexif()
    date = exif.get_ifd(EXIF_DETAILS).get(EXIF_TAKEN) or exif.get(EXIF_SAVED, "")
    return str(date).strip(" :\0")  # a camera without a clock leaves only the colons


def is_photo(path: Path) -> bool:
    return bool(PHOTO_NAME.fullmatch(path.name))


def files_under(path: Path, above: Sequence = ()) -> Iterator:
    """In order, through links. A folder that cannot be listed, or that links back upwards, counts as a file."""
    if path.is_dir() and os.access(path, os.R_OK | os.X_OK):
        real = path.resolve()
        if not any(folder.is_relative_to(real) for folder in above):
            for inside in sorted(path.iterdir()):
                yield from files_under(inside, [*above, real])
            return
    yield path


def hidden_kind(path: Path, root: Path) -> str:
    """Such as "@eaDir", for a file under `root` that its owner does not see; otherwise empty."""
    found = HIDDEN.search("/" + path.relative_to(root).as_posix())
    return found[1] if found else ""


def photos_under(folder: Path) -> Iterator:
    return (path for path in files_under(folder) if is_photo(path) and not hidden_kind(path, folder))


@dataclass
class PhotoFolder:
    """The photographs under a folder, found by the names that a data set records."""

    folder: Path

    def __post_init__(self) -> None:
        if not self.folder.is_dir():
            raise InputError(f"{self.folder}: no such folder of photographs")

    def find(self, name: str) -> Path | None:
        """The file at that relative path; else the one whose folders agree with the end of it, if no other does."""
        given = PurePosixPath(name.replace("\\", "/"))
        exact = self.folder / given
        if ".." not in given.parts and not given.root and exact.is_file():
            return exact
        matches = []
        for path in self._by_name[given.name.casefold()]:
            folders = path.relative_to(self.folder).parts[-2::-1]
            if all(map(eq, folders, given.parts[-2::-1])):
                matches.append(path)
        alike = all(filecmp.cmp(matches[0], other, shallow=False) for other in matches[1:])
        return matches[0] if matches and alike else None

    @cached_property
    def _by_name(self) -> dict:
        index = defaultdict(list)
        for path in photos_under(self.folder):
            index[path.name.casefold()].append(path)
        return index
