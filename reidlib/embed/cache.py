"""Features that were computed before: a file for each photograph's content, in a folder for each network."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import warn

VARIABLE = "REIDLIB_CACHE"  # another folder, or "off"
VERSION = 1  # of the way from a file to its features; raise it when that changes


def folder_for(record: dict | None) -> Path | None:
    """None if nothing is to be kept: the cache is off, or the network is a function, which has no record."""
    from platformdirs import user_cache_path  # which a training environment may lack

    root = os.environ.get(VARIABLE) or user_cache_path("reidlib")
    if not record or root == "off":
        return None
    folder = Path(root, "features", key_of(VERSION, record["model"], record["sha256"], record["size"])).expanduser()
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)  # features are personal data
    except OSError as error:
        warn(f"features are not kept for next time, as {root} cannot be written ({error.strerror}); set {VARIABLE}")
        return None
    return folder


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def recall(folder: Path | None, key: str) -> Array | None:
    with suppress(OSError, ValueError, EOFError):  # not there, or cut short
        if folder:
            return np.load(folder / f"{key}.npy", allow_pickle=False)
    return None


def keep(folder: Path | None, key: str, vector: Array) -> None:
    with suppress(OSError):  # a full disk costs only time
        if folder:
            np.save(folder / f"{key}.npy", vector)
