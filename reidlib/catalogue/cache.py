"""Features that were computed before, kept for as long as their photographs are.

features/NETWORK/PHOTO.npy    a vector, followed by a checksum
features/folders/FOLDER.json  what a folder of photographs held: {FILE: [PHOTO, …], SUBFOLDER: []}

The words in capitals stand for hashes, so that the cache has no names. PHOTO is that of a file's content and its box.
"""

import hashlib
import io
import json
import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from reidlib.catalogue.networks import Record, preprocessing_of
from reidlib.checks.arrays import Array
from reidlib.checks.errors import warn
from reidlib.checks.files import key_of

VERSION = 2  # the first had no checksums
OFF = ("off", "0", "false", "no", "none", "disable", "disabled")
ON = ("", "on", "1", "true", "yes")
KEY_LENGTH = 64
CHECKSUM_BYTES = 32
STRAY_NUMBER = 4  # times the next largest in its vector

Contents = dict[str, list[str]]  # of a folder, as above


class Entries:
    """One network's features, by the key of their photograph. `width` finds how many numbers the network gives."""

    def __init__(self, root: Path | None, record: Record, width: Callable[[], int]) -> None:
        self._find_width = width
        self._folder = self._first_version = None
        if root and record:  # a function has no record, so its features are not kept
            network = record["model"], record["sha256"], record["size"]
            self._folder = root / key_of(VERSION, *network, preprocessing_of(record))
            with suppress(OSError):
                self._folder.mkdir(0o700, exist_ok=True)
            if not preprocessing_of(record) and (root / key_of(1, *network)).is_dir():
                self._first_version = root / key_of(1, *network)

    def recall(self, key: str) -> Array | None:
        """None if the entry is absent or damaged."""
        if not self._folder:
            return None
        try:
            stored = (self._folder / f"{key}.npy").read_bytes()
        except OSError:
            return self._taken_over(key)
        content, checksum = stored[:-CHECKSUM_BYTES], stored[-CHECKSUM_BYTES:]
        return np.load(io.BytesIO(content), allow_pickle=False) if checksum == self._checksum(key, content) else None

    def keep(self, key: str, vector: Array) -> None:
        if self._folder:
            content = io.BytesIO()
            np.save(content, vector)
            with suppress(OSError):  # a full disk costs only time
                (self._folder / f"{key}.npy").write_bytes(content.getvalue() + self._checksum(key, content.getvalue()))

    def _checksum(self, key: str, content: bytes) -> bytes:
        """Of its place too, so that it is not valid for another photograph or network."""
        return hashlib.sha256(f"{self._folder and self._folder.name}/{key}".encode() + content).digest()

    def _taken_over(self, key: str) -> Array | None:
        """An entry of the first version moves to this one if it looks whole. A harmful flipped bit stands out."""
        if not self._first_version:
            return None
        file = self._first_version / f"{key}.npy"
        try:
            vector = np.load(file, allow_pickle=False)
        except Exception:  # a damaged header fails in many ways
            vector = np.empty(0)
        with suppress(OSError):
            file.unlink()
        if vector.dtype != np.float32 or vector.shape != (self._width,):
            return None
        largest = np.sort(np.abs(vector))[-2:]
        if not largest[-1] / STRAY_NUMBER <= largest[0] < np.inf:
            return None
        self.keep(key, vector)
        return vector

    @cached_property
    def _width(self) -> int:
        return self._find_width()


class Cache:
    """For one command, or one call. What it has found in one folder, it never drops for lack of it in another."""

    def __init__(self) -> None:
        self._found: set[str] = set()

    @cached_property
    def root(self) -> Path | None:
        """None if nothing is to be kept, or nothing can be."""
        from platformdirs import user_cache_path  # which a training environment may lack

        setting = os.getenv("REIDLIB_CACHE", "")
        word = setting.strip(" \"'").casefold()
        if word in OFF:
            return None
        root = Path(user_cache_path("reidlib") if word in ON else setting, "features").expanduser()
        try:
            root.mkdir(0o700, parents=True, exist_ok=True)  # features are personal data
            (root / "folders").mkdir(0o700, exist_ok=True)
        except OSError as error:
            warn(f"features are not kept for next time ({error}); set REIDLIB_CACHE to another folder, or to off")
            return None
        return root

    def tidy(self, photos: list[tuple[Path, str]], folder: Path | None) -> None:
        """Note these paths and keys, and delete every network's features of what `folder` had and no longer has.

        By default the folder is the nearest that holds all these photographs.
        """
        by_parent = defaultdict(list)
        for path, key in photos:
            by_parent[path.parent].append((path.name, key))
        parents = {parent: _absolute(parent) for parent in by_parent}
        if folder is None:
            first, last = min(parents.values()), max(parents.values())
            folder = max({first, *first.parents} & {last, *last.parents}, default=first)  # two drives share none
        real, given = folder.resolve(), _absolute(folder)
        found: dict[Path, Contents] = defaultdict(lambda: defaultdict(list))
        for parent, whole in parents.items():
            if whole.is_relative_to(given):
                whole = real / whole.relative_to(given)
            for name, key in by_parent[parent]:
                found[whole][_place(whole, name)].append(key)
        self._found.update(key for _, key in photos)
        lost = (self._replaced(found) | self._gone(_place(real), real)) - self._found
        if lost and self.root:
            for entry in self.root.glob("*/*.npy"):
                if entry.name[:KEY_LENGTH] in lost:
                    with suppress(OSError):
                        entry.unlink()

    def _replaced(self, changes: dict[Path, Contents]) -> set[str]:
        """Note what was found in each folder, and return the keys that those files had before."""
        for folder in list(changes):
            for inner in [folder, *folder.parents][:-1]:
                changes[inner.parent][_place(inner)] = []
        earlier: set[str] = set()
        for folder, now in changes.items():
            before = self._read(_place(folder))
            earlier.update(key for place in now for key in before.get(place, []))
            if before | now != before:
                self._write(_place(folder), before | now)
        return earlier

    def _gone(self, place: str, folder: Path | None) -> set[str]:
        """Forget the files that are no longer under a folder, and return their keys. `folder` is None if it is gone."""
        before = self._read(place)
        present = {}
        if folder and before:
            with suppress(OSError):
                present = {_place(folder, entry.name): entry.name for entry in os.scandir(folder) if _exists(entry)}
        gone: set[str] = set()
        for inner, keys in before.items():
            if not keys:
                gone |= self._gone(inner, folder / present[inner] if folder and inner in present else None)
            elif inner not in present:
                gone.update(keys)
        if before.keys() - present.keys():
            self._write(place, {inner: keys for inner, keys in before.items() if inner in present})
        return gone

    def _read(self, place: str) -> Contents:
        try:
            stored = json.loads((self.root / "folders" / f"{place}.json").read_bytes()) if self.root else {}
            return {inner: list(keys) for inner, keys in stored.items() if inner.isalnum()}
        except (OSError, ValueError, TypeError, AttributeError):  # absent, or damaged
            return {}

    def _write(self, place: str, contents: Contents) -> None:
        if self.root:
            file = self.root / "folders" / f"{place}.json"
            with suppress(OSError):
                if contents:
                    file.write_text(json.dumps(contents))
                else:
                    file.unlink()


def _place(folder: Path, name: str = "") -> str:
    """The hash of a folder's path, or of something in it."""
    path = os.path.join(folder, name) if name else folder  # noqa: PTH118 (pathlib is slow for a million files)
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:24]


def _exists(entry: os.DirEntry[str]) -> bool:
    """Not so a link to what was deleted."""
    return entry.is_file() or entry.is_dir()


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a link stays where the user put it)
