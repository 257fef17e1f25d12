"""A person's corrections, as a CSV of images and identities."""

import re
import shutil
import unicodedata
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from reidlib.catalogue.photos import PhotoFolder
from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, about
from reidlib.formats.containers import contents

_GUARD = re.compile(r"^'(?= *[-=+@])")  # the apostrophe with which `write_csv` disarms a formula

# What some system forbids in a name, or takes for a hidden folder or a device.
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[.@#]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)
LONGEST_NAME = 60  # characters, which stay within 255 bytes


def read_known(path: Path, images: list) -> list[str]:
    """Each image's identity, as text, and "" where it has none. A column `row` picks among images of one name."""
    rows = defaultdict(list)
    for row, image in enumerate(images):
        rows[str(image).strip()].append(row)
    known = [""] * len(images)
    cells = {name: [_GUARD.sub("", cell) for cell in column.read()] for name, column in contents(path, ".csv").items()}
    with about(path):
        if not {"files", "ids"} <= cells.keys():
            raise InputError("the header must name the columns image and id")
        for image, identity, given_row in zip_longest(cells["files"], cells["ids"], cells.get("column row", ())):
            if identity == "-1":  # as a blank is read
                continue
            found = [row for row in rows[image] if str(row) == given_row] or rows[image]
            if not found:
                raise InputError(f"no image is called {image!r}; their names are like {images[0]!r}")
            if len(found) > 1:
                raise InputError(f"{len(found)} images are called {image!r}; add a column row, to say which")
            if known[found[0]] not in ("", identity):
                raise InputError(f"{image!r} is both {known[found[0]]!r} and {identity!r}")
            known[found[0]] = identity
    return known


def require_empty(folder: Path, photos: PhotoFolder | None) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use, and --folders replaces nothing; name a new folder")
    if photos and folder.resolve().is_relative_to(photos.folder.resolve()):
        raise InputError(f"{folder} is inside {photos.folder}, where the copies would pass for originals")


def original(photos: PhotoFolder | None, name: str | int) -> Path:
    found = photos.find(str(name)) if photos else None
    if not found:
        raise InputError(f"--folders cannot find the photograph {name!r}; pass --images DIR")
    return found


def copy_into(folder: Path, photos: list[Path], labels: Array, ids: dict[int, str]) -> None:
    """A group's folder is named by its identity, or else by its label. They appear only once all are filled."""
    taken = set[str]()
    names = [ids.get(label, f"group-{label:04}")[:LONGEST_NAME] for label in range(labels.max() + 1)]
    names = [_unused(_UNSAFE.sub("_", name), taken) for name in names]
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".reidlib-", dir=folder) as scratch:
        for photo, label in zip(photos, labels, strict=True):
            copy = Path(scratch, _unused(f"{names[label]}/{photo.stem}", taken) + photo.suffix)
            copy.parent.mkdir(exist_ok=True)
            shutil.copy2(photo, copy)
        for name in names:
            Path(scratch, name).rename(folder / name)


def _unused(name: str, taken: set[str]) -> str:
    """Numbered if it would clash, even on a system that ignores letter case and how accents are encoded."""
    key = unicodedata.normalize("NFC", name).casefold()
    if key in taken:
        return _unused(f"{name} ({len(taken)})", taken)
    taken.add(key)
    return name
