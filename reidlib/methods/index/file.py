"""A saved index: a NumPy archive of the gallery's features, its neighbour lists, and its metric as plain numbers."""

from __future__ import annotations

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import Array, Arrays, as_text
from reidlib.checks.errors import InputError, reading
from reidlib.checks.files import Networks, paths_absolute, paths_relative, replacing
from reidlib.checks.labels import as_labels
from reidlib.checks.limits import require_memory
from reidlib.engine.neighbours import Neighbours
from reidlib.formats.containers import contents
from reidlib.methods.metrics import Transformer

VERSION_KEY = "index_format_version"
FORMAT_VERSION = 1

TOLERANCE = 1e-5  # within which a metric counts as linear
BYTES_PER_ENTRY = 32  # four square matrices of float64


class Saved(NamedTuple):
    """What a file holds. The codes are not among it, as they are quickly made again from the neighbour lists."""

    points: Array  # the gallery's features under the metric, less the origin
    origin: Array
    nearest: Neighbours
    farthest: Array
    settings: tuple[int, int, float]  # k1, k2 and λ
    metric: str | Transformer  # a name, if it needs no fitting
    sample: Array  # some of the features, as they were given
    files: Array
    ids: Array
    made_by: Networks | None
    learnt_from_gallery: bool  # whether the metric was fitted on individuals of the gallery
    as_given: bool


def is_index(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return path.suffix == ".index" and path.is_file()  # damaged, as reading it will say
    return VERSION_KEY in contents(path, ".npz")


def checksums(path: Path) -> list[int] | None:
    """What tells one state of the file from another. The archive has these ready."""
    if not path.is_file() or not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        return [member.CRC for member in archive.infolist()]


def write_index(path: Path, saved: Saved, last_seen: list[int] | None) -> list[int] | None:
    """Takes the `checksums` that the file should still have, if it was seen before, and returns the new ones."""
    about = {
        "settings": saved.settings,
        "metric": saved.metric if isinstance(saved.metric, str) else None,
        "files": saved.files.tolist(),
        "ids": saved.ids.tolist(),
        "learnt_from_gallery": saved.learnt_from_gallery,
        "made_by": paths_relative(saved.made_by, path),
        "as_given": saved.as_given,
    }
    arrays: Arrays = {
        VERSION_KEY: FORMAT_VERSION,
        "points": saved.points,
        "origin": saved.origin,
        "sample": saved.sample,
        "farthest": saved.farthest,
        "indices": saved.nearest.indices,
        "distances": saved.nearest.distances,
    }
    if not isinstance(saved.metric, str):
        arrays |= as_linear(saved.metric, saved.sample)._asdict()
    with _taking_turns(path.parent), replacing(path) as scratch:
        if last_seen and checksums(path) not in (last_seen, None):
            raise InputError(f"{path} has changed since it was loaded; load it again, add to that, and save it")
        with scratch.open("wb") as file:
            np.savez(file, about=np.frombuffer(json.dumps(about).encode(), np.uint8), **arrays)
        return checksums(scratch)


@contextmanager
def _taking_turns(folder: Path) -> Iterator[None]:
    """Keep other processes from saving between our check and our write, where the system can lock a folder."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def read_index(path: Path) -> Saved:
    with reading(path):
        stored = contents(path, ".npz", limited=False)
        if VERSION_KEY not in stored:
            raise InputError("this is not a saved GalleryIndex")
        version = stored[VERSION_KEY].read()
        if version > FORMAT_VERSION:
            raise InputError(f"the index has format version {version}, from a newer reidlib; upgrade to read it")
        arrays = {name: array.read() for name, array in stored.items()}
        about = json.loads(arrays["about"].tobytes())
        points = arrays["points"]
        nearest = Neighbours(arrays["indices"], arrays["distances"])
        columns = points, nearest.indices, nearest.distances, arrays["farthest"], about["files"], about["ids"]
        if len(set(map(len, columns))) > 1 or nearest.indices.min() < -1 or nearest.indices.max() >= len(points):
            raise InputError("the index is damaged: its parts do not fit together")
        k1, k2, lambda_value = about["settings"]
        return Saved(
            points=points,
            origin=arrays["origin"],
            nearest=nearest,
            farthest=arrays["farthest"],
            settings=(k1, k2, lambda_value),
            metric=about["metric"] or Linear(arrays["centre"], arrays["matrix"], arrays["offset"]),
            sample=arrays["sample"],
            files=as_text(about["files"]),
            ids=as_labels(about["ids"], "ids"),
            # The earliest files lack these three.
            made_by=paths_absolute(about.get("made_by"), path.resolve()),
            learnt_from_gallery=about.get("learnt_from_gallery", False),
            as_given=about.get("as_given", False),
        )


class Linear(NamedTuple):
    """A fitted metric as plain numbers."""

    centre: Array
    matrix: Array
    offset: Array

    def fit(self, features: Array, ids: Array) -> Linear:
        return self

    def transform(self, features: Array) -> Array:
        return (features - self.centre) @ self.matrix + self.offset


def as_linear(transformer: Transformer, sample: Array) -> Linear:
    """A linear map shows itself in what it does to a step along each axis. The `sample` checks that it is one."""
    width = sample.shape[1]
    require_memory(BYTES_PER_ENTRY * width**2, "saving the metric", "use fewer dimensions")
    centre = sample.mean(axis=0, dtype=np.float64)
    step = np.ptp(sample, axis=0).max() or 1.0
    offset = np.asarray(transformer.transform(centre[None]))
    steps = np.asarray(transformer.transform(centre + step * np.eye(width)))
    linear = Linear(centre, (steps - offset) / step, offset)
    probes = np.vstack([sample, centre + step * np.random.default_rng(0).random(width)])
    expected = np.asarray(transformer.transform(probes))
    if not abs(linear.transform(probes) - expected).max() <= TOLERANCE * abs(expected - offset).max():
        raise InputError(
            "the metric is not a linear map, so it cannot be saved without a pickle; "
            "transform the features yourself, and index those"
        )
    return linear
