"""Finding and opening photographs."""

from __future__ import annotations

import filecmp
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path, PurePosixPath
from threading import RLock
from typing import TYPE_CHECKING

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, reading, require_module

if TYPE_CHECKING:  # a training environment may lack Pillow, so it is imported only for use
    from PIL.Image import Image as Picture
    from PIL.ImageFile import ImageFile as PhotoFile

Box = Sequence[int] | None  # left, top, right and bottom in the upright picture; without them, the whole

PHOTO_NAME = re.compile(r"(?is)[^.].*\.(jpg|jpeg|jpe|jfif|png|bmp|webp|tif|tiff|gif|avif|heic|heif)")
# Hidden files and folders, and those in which file servers and archivers keep thumbnails and deleted files.
HIDDEN = re.compile(r"/(\._|\.[^/]+|@eaDir|@Recycle|@__thumb|#recycle|#snapshot|\$RECYCLE.BIN|__MACOSX)")
HEIC_START = re.compile(rb"(?s)....ftyp(hei|hev|mif1|msf1)")
MAX_PIXELS = 210_000_000  # a phone's "200 megapixels" are up to 16,384 × 12,288
MANY_PIXELS = 65_000_000  # larger photographs are decoded one at a time, as each takes up to 800 MB
NARROW_RANGE = 0.4  # a deep grey picture that uses less of its range, as a thermal one does, is stretched
STRAY_PIXELS = 0.001  # the share at either end of the range that may be dead or hot
SENSOR_WHITES = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1)  # of cameras that fill only part of 16 bits
OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}  # big, little and native
EXIF_DETAILS = 0x8769
EXIF_TAKEN = 0x9003

_PILLOWS_LIMIT = RLock()


def open_photo(path: Path, box: Box = None) -> Picture:
    """As a person would see it: upright, in 8-bit RGB, and cut to its box."""
    with opened(path) as file:
        return decoded(repaired(file) or file, box)


@contextmanager
def opened(path: Path) -> Iterator[PhotoFile]:
    """A Pillow image of which only the header has been read."""
    from PIL import Image

    with reading(path), ExitStack() as own_limit:
        with path.open("rb") as start:
            if HEIC_START.match(start.read(12)):  # whatever the file is called
                require_module("pillow_heif", "HEIC", "embed").register_heif_opener()
        own_limit.enter_context(_without_pillows_limit())
        with Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise InputError(f"{file.width}×{file.height} pixels is past the limit of {MAX_PIXELS:,}")
            if file.width * file.height <= MANY_PIXELS:
                own_limit.close()
            yield file


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """That limit is below a phone's largest photographs. It is the whole program's, so threads take turns."""
    from PIL import Image

    with _PILLOWS_LIMIT:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def decoded(photo: Picture, box: Box = None) -> Picture:
    """Upright, in 8-bit RGB, and cut to the box."""
    from PIL import Image, ImageOps

    ImageOps.exif_transpose(photo, in_place=True)
    photo.info.pop("transparency", None)  # or Pillow would warn as it is lost
    if box:
        photo = photo.crop(np.clip(box, 0, photo.size * 2).tolist())
        if min(photo.size) < 2:
            raise InputError("its box is empty or outside the picture; give boxes in pixels")
    if photo.mode.startswith(("I", "F")):  # converting deep grey would clip it to white, or floats to black
        photo = Image.fromarray(_grey_bytes(photo))
    return photo if photo.mode == "RGB" else photo.convert("RGB")  # which would copy it


def _grey_bytes(photo: Picture) -> Array:
    grey = np.nan_to_num(np.asarray(photo, np.float32), posinf=0, neginf=0)
    white = next((white for white in (1, 255, 65535) if grey.max() <= 1.05 * white), grey.max())
    low, high = np.quantile(grey, [STRAY_PIXELS, 1 - STRAY_PIXELS])
    is_narrow = low < high < max(low, 0) + NARROW_RANGE * white
    return np.interp(grey, [low, high] if is_narrow else [0, white], [0, 255]).round().astype(np.uint8)


def repaired(file: PhotoFile) -> Picture | None:
    """A cut-out laid on white, or a sensor's 12 bits of colour stretched. None for any other picture.

    Converted plainly, the first would show its hidden background, and the second would be nearly black.
    """
    from PIL import Image, ImageOps

    stretched = _stretched_colour(file)
    photo = stretched or file
    if not photo.has_transparency_data or photo.mode.startswith("I"):
        return stretched
    ImageOps.exif_transpose(photo, in_place=True)
    cut_out = photo.convert("RGBA")
    opacity = np.asarray(cut_out.getchannel("A"))
    if not opacity.any():
        raise InputError("it is wholly transparent")
    return stretched if opacity.min() == 255 else Image.alpha_composite(Image.new("RGBA", photo.size, "white"), cut_out)


def _stretched_colour(file: PhotoFile) -> Picture | None:
    """Of 16-bit colour, Pillow keeps each high byte. Told the other byte order, it gives the low ones."""
    from PIL import Image, ImageFile, ImageOps

    layout = re.search(r"(\w+);16([BLN])", str(file.tile[0][3])) if file.tile else None  # such as RGB;16B
    if not layout or file.mode not in ("RGB", "RGBA") or file.format not in ("PNG", "TIFF"):
        return None
    high_bytes = np.asarray(ImageOps.exif_transpose(file))
    if high_bytes[..., :3].max() > SENSOR_WHITES[-1] // 256:
        return None
    channels, order = layout.groups()
    if not channels.startswith("RGB"):
        raise InputError("it is nearly black, as it uses few of its 16 bits; save it with 8 bits, or as plain RGB")
    swapped = f"{channels};16{OTHER_BYTE_ORDER[order]}"
    with Image.open(file.filename) as again:
        again.tile = [
            ImageFile._Tile(codec, place, start, (swapped, *settings[1:]) if isinstance(settings, tuple) else swapped)
            for codec, place, start, settings in again.tile
        ]
        values = 256 * high_bytes.astype(np.float32) + np.asarray(ImageOps.exif_transpose(again))
    white = min(white for white in SENSOR_WHITES if values[..., :3].max() <= white)
    return Image.fromarray((255 / white * values).clip(0, 255).round().astype(np.uint8))


def day_taken(file: PhotoFile) -> str:
    """Such as "2025-04-01", from EXIF; empty if that does not say. The date of the last edit is no evidence."""
    if file.format == "PNG" and "exif" not in file.info:  # Pillow would decode the picture to look behind it
        return ""
    exif = file.getexif()
    taken = str(exif.get_ifd(EXIF_DETAILS).get(EXIF_TAKEN) or exif.get(EXIF_TAKEN))
    try:
        return date.fromisoformat(re.sub("[:/.]", "-", taken.strip()[:10])).isoformat()
    except ValueError:  # a camera without a clock writes zeros or blanks
        return ""


def is_photo(path: Path) -> bool:
    return bool(PHOTO_NAME.fullmatch(path.name))


def files_under(path: Path, above: Sequence[Path] = ()) -> Iterator[Path]:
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


def photos_under(folder: Path) -> Iterator[Path]:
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
            upwards = zip(
                reversed(path.relative_to(self.folder).parent.parts), reversed(given.parent.parts), strict=False
            )
            if all(ours == theirs for ours, theirs in upwards):
                matches.append(path)
        alike = all(filecmp.cmp(matches[0], other, shallow=False) for other in matches[1:])
        return matches[0] if matches and alike else None

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in photos_under(self.folder):
            index[path.name.casefold()].append(path)
        return index
