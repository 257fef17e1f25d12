"""Copying photographs into a folder for each individual. Nothing that exists is moved, changed or replaced."""

import re
import shutil
import unicodedata
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from reidlib.checks.errors import InputError

# What some system forbids in a name, or takes for a hidden folder or a device.
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[.@#]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)
LONGEST_NAME = 60  # characters, which stay within 255 bytes


def require_empty(folder: Path, originals: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use, and --folders replaces nothing; name a new folder")
    if folder.resolve().is_relative_to(originals.resolve()):
        raise InputError(f"{folder} is inside {originals}, where the copies would pass for originals; name another")


def copy_into(folder: Path, groups: list[tuple[str, list[Path]]]) -> None:
    """Each group is a name and its photographs. They appear only once all are copied."""
    folder.mkdir(parents=True, exist_ok=True)
    names = _distinct([_UNSAFE.sub("_", name[:LONGEST_NAME]) for name, _ in groups])
    with TemporaryDirectory(prefix=".reidlib-", dir=folder) as scratch:
        for name, (_, photos) in zip(names, groups, strict=True):
            Path(scratch, name).mkdir()
            for stem, photo in zip(_distinct([photo.stem for photo in photos]), photos, strict=True):
                shutil.copy2(photo, Path(scratch, name, stem + photo.suffix))
        for name in names:
            Path(scratch, name).rename(folder / name)


def _distinct(names: list[str]) -> list[str]:
    """Numbered where they would clash, even on a system that ignores letter case."""
    uses = Counter[str]()
    distinct = []
    for name in names:
        key = unicodedata.normalize("NFC", name).casefold()
        while uses[key]:
            uses[key] += 1
            name = f"{name} ({uses[key]})"
            key = unicodedata.normalize("NFC", name).casefold()
        uses[key] = 1
        distinct.append(name)
    return distinct
