"""Features that were computed before: a file for each photograph's content, in a folder for each network."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import warn
from reidlib.checks.files import key_of

VERSION = 1  # of the way from a file to its features; raise it when that changes

NOWHERE = Path(os.devnull)  # in which nothing can be kept or found


def folder_for(record: dict) -> Path:
    """A function has no record, so its features are not kept."""
    from platformdirs import user_cache_path  # which a training environment may lack

    root = os.getenv("REIDLIB_CACHE") or user_cache_path("reidlib")
    if not record or root == "off":
        return NOWHERE
    folder = Path(root, "features", key_of(VERSION, record["model"], record["sha256"], record["size"])).expanduser()
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)  # features are personal data
    except OSError as error:
        warn(f"features are not kept for next time ({error}); set REIDLIB_CACHE to another folder, or to off")
    return folder


def recall(file: Path) -> Array | None:
    try:
        return np.load(file, allow_pickle=False)
    except (OSError, ValueError, EOFError):  # not there, or cut short
        return None


def keep(file: Path, vector: Array) -> None:
    with suppress(OSError):  # a full disk costs only time
        np.save(file, vector)
