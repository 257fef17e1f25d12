"""Finding and opening photographs."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, reading, require_module

HEIC_SUFFIXES = (".heic", ".heif")
SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".avif", *HEIC_SUFFIXES)
# Hidden folders, and those in which file servers and archivers keep thumbnails and deleted files.
SYSTEM_FOLDERS = (".", "@eaDir", "@Recycle", "@__thumb", "#recycle", "#snapshot", "$RECYCLE.BIN", "__MACOSX")
MAX_PIXELS = 64_000_000
FEWEST_GREYS = 100  # a deep picture that would keep fewer, as a thermal one would, is stretched
STRAY_PIXELS = 0.001  # the share at either end of the range that may be dead or hot
EXIF_DETAILS = 0x8769
EXIF_TAKEN = 0x9003
EXIF_SAVED = 0x0132


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from PIL import Image  # which a training environment may lack

    with reading(path):
        if path.suffix.lower() in HEIC_SUFFIXES:
            require_module("pillow_heif", "HEIC", "embed").register_heif_opener()
        with Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise InputError(f"{file.width}×{file.height} pixels is past the limit of {MAX_PIXELS:,}")
            yield file


def open_photo(path: Path, box: Sequence[int] = ()) -> Any:
    """An upright, 8-bit RGB Pillow image, whatever the file holds. `box` is left, top, right and bottom."""
    from PIL import Image, ImageOps

    with _opened(path) as file:
        photo = ImageOps.exif_transpose(file)
        if box:
            left, top, right, bottom = np.clip(box, 0, [*photo.size, *photo.size])
            if min(right - left, bottom - top) < 2:
                raise InputError("its box is empty or outside the picture; give boxes in pixels")
            photo = photo.crop((left, top, right, bottom))
        if photo.mode.startswith(("I", "F")):  # converting deep grey would clip it to white, or floats to black
            photo = Image.fromarray(_as_bytes(photo))
        return photo.convert("RGB")


def _as_bytes(photo: Any) -> Array:
    grey = np.nan_to_num(np.asarray(photo, np.float32), posinf=0, neginf=0)
    whites = [65535] if photo.mode.startswith("I;16") else [1, 255, 65535]
    white = next((white for white in whites if grey.max() <= 1.05 * white), grey.max())
    low, high = np.quantile(grey, [STRAY_PIXELS, 1 - STRAY_PIXELS])
    if 0 < (high - max(low, 0)) * 255 / white < FEWEST_GREYS or low < high <= 0:
        grey -= low
        white = high - low
    return (grey * (255 / white)).round().clip(0, 255).astype(np.uint8)


def date_taken(path: Path) -> str:
    """From EXIF; empty if it does not say."""
    try:
        with _opened(path) as file:
            if file.format == "PNG" and "exif" not in file.info:  # Pillow would decode the picture to look behind it
                return ""
            exif = file.getexif()
            return str(exif.get_ifd(EXIF_DETAILS).get(EXIF_TAKEN) or exif.get(EXIF_SAVED, ""))
    except InputError:
        return ""


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def files_under(path: Path, above: Sequence[Path] = ()) -> Iterator[Path]:
    """In order, through links. A folder that cannot be listed, or that links back upwards, counts as a file."""
    if path.is_dir() and os.access(path, os.R_OK | os.X_OK):
        real = path.resolve()
        if not any(folder.is_relative_to(real) for folder in above):
            for inside in sorted(path.iterdir()):
                yield from files_under(inside, [*above, real])
            return
    yield path


def system_folder(path: Path, root: Path) -> str:
    """The name of the hidden or system folder that a file under `root` lies in; empty if there is none."""
    return next((name for name in path.relative_to(root).parts[:-1] if name.startswith(SYSTEM_FOLDERS)), "")


def photos_under(folder: Path) -> Iterator[Path]:
    return (path for path in files_under(folder) if is_photo(path) and not system_folder(path, folder))


class PhotoFolder:
    """The photographs under a folder, found by the names that a data set records."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of photographs")
        self.folder = folder

    def find(self, name: str) -> Path | None:
        """The file at that relative path; else the one whose folders agree with the end of it, if no other does."""
        parts = PurePosixPath(name.replace("\\", "/")).parts
        if not parts:
            return None
        exact = self.folder.joinpath(*parts)
        if ".." not in parts and parts[0] != "/" and exact.is_file():
            return exact
        matches = [
            path
            for path in self._by_name.get(parts[-1].casefold(), [])
            if all(a == b for a, b in zip(path.relative_to(self.folder).parts[-2::-1], parts[-2::-1], strict=False))
        ]
        alike = all(filecmp.cmp(matches[0], other, shallow=False) for other in matches[1:])
        return matches[0] if matches and alike else None

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in photos_under(self.folder):
            index[path.name.casefold()].append(path)
        return index
