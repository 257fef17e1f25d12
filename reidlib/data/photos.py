"""Finding and opening photographs."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL import Image

from reidlib.checks.errors import InputError, reading

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
MAX_PIXELS = 64_000_000


def open_photo(path: Path) -> "Image.Image":
    """Upright, 8-bit RGB, whatever the file holds."""
    from PIL import Image, ImageOps  # which a training environment may lack

    with reading(path), Image.open(path) as file:
        if file.width * file.height > MAX_PIXELS:
            raise InputError(f"{file.width}×{file.height} pixels is past the limit of {MAX_PIXELS:,}")
        photo = ImageOps.exif_transpose(file)
        if photo.mode.startswith(("I", "F")):  # converting deep grey would clip it to white, or floats to black
            grey = np.nan_to_num(np.asarray(photo, np.float32), posinf=0).clip(0)
            whites = [65535] if photo.mode.startswith("I;16") else [1, 255, 65535]
            white = next((white for white in whites if grey.max() <= 1.05 * white), grey.max())
            photo = Image.fromarray((grey * (255 / white)).round().clip(0, 255).astype(np.uint8))
        return photo.convert("RGB")


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def photos_under(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from filter(is_photo, (Path(parent, name) for name in sorted(names)))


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
