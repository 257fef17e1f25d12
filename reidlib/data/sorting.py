"""Copying photographs into a folder for each individual. Nothing that exists is moved, changed or replaced."""

import re
import shutil
import unicodedata
from pathlib import Path
from tempfile import TemporaryDirectory

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError
from reidlib.data.photos import PhotoFolder

# What some system forbids in a name, or takes for a hidden folder or a device.
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[.@#]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)
LONGEST_NAME = 60  # characters, which stay within 255 bytes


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
