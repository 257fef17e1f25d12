"""A saved index: a NumPy archive of the gallery's features, its neighbour lists, and its metric as plain numbers."""

import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reidlib.checks.arrays import Array, as_count, as_share, as_text, require_finite
from reidlib.checks.errors import InputError, reading, require_memory
from reidlib.checks.labels import as_labels
from reidlib.data.files import replacing
from reidlib.data.readers import contents
from reidlib.methods import metrics
from reidlib.methods.index.encoded import EncodedGallery
from reidlib.neighbours.lists import Neighbours
from reidlib.neighbours.space import FeatureSpace

VERSION_KEY, FORMAT_VERSION = "index_format_version", 1


class Contents(NamedTuple):
    encoded: EncodedGallery
    metric: Any
    transformer: Any
    sample: Array  # some gallery rows as they were given
    files: Array
    ids: Array


class _Linear(NamedTuple):
    centre: Array
    matrix: Array
    offset: Array

    def transform(self, features: Array) -> Array:
        return (features - self.centre) @ self.matrix + self.offset


def is_index(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return path.suffix == ".index" and path.is_file()  # damaged, as reading it will say
    with reading(path), zipfile.ZipFile(path) as archive:
        return f"{VERSION_KEY}.npy" in archive.namelist()


def write_index(path: Path, index: Contents) -> None:
    space, (nearest, farthest) = index.encoded.space, index.encoded.found
    is_named = isinstance(index.metric, str) and not metrics.entry(index.metric).needs  # and so has learnt nothing
    text = {"metric": index.metric if is_named else None, "files": index.files.tolist(), "ids": index.ids.tolist()}
    arrays: dict[str, Any] = {
        VERSION_KEY: FORMAT_VERSION,
        "about": np.frombuffer(json.dumps({"settings": index.encoded.settings, **text}).encode(), np.uint8),
        **{"points": space.points, "origin": space.origin, "sample": index.sample},
        **{"indices": nearest.indices, "distances": nearest.distances, "farthest": farthest},
        **({} if is_named else _as_linear(index)._asdict()),
    }
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)


def read_index(path: Path) -> Contents:
    with reading(path):
        stored = contents(path, ".npz", limited=False)
        if VERSION_KEY not in stored:
            raise InputError("this is not a saved GalleryIndex")
        if (version := int(stored[VERSION_KEY].read())) != FORMAT_VERSION:
            raise InputError(
                f"the index has format version {version}, from a newer reidlib; this one reads {FORMAT_VERSION}"
            )
        arrays = {name: array.read() for name, array in stored.items()}
        about, points = json.loads(arrays["about"].tobytes()), arrays["points"]
        nearest, farthest = Neighbours(arrays["indices"], arrays["distances"]), arrays["farthest"]
        rows = {
            len(column)
            for column in (points, nearest.indices, nearest.distances, farthest, about["files"], about["ids"])
        }
        if len(rows) > 1 or nearest.indices.min() < -1 or nearest.indices.max() >= len(points):
            raise InputError("the index is damaged: its parts do not fit together")
        require_finite(points, "the index's features")
        space = FeatureSpace(points[:0], points, origin=np.zeros_like(points[0]))
        space.origin, (k1, k2, lambda_value) = arrays["origin"], about["settings"]
        encoded = EncodedGallery(
            space, as_count(k1, "k1"), as_count(k2, "k2"), as_share(lambda_value, "lambda"), (nearest, farthest)
        )
        if metric := about["metric"]:
            transformer = None if metric == "euclidean" else metrics.fit_metric(metric, None)
        else:
            transformer = _Linear(*(arrays[field] for field in _Linear._fields))
        labels = as_text(about["files"]), as_labels(about["ids"], "ids")
        return Contents(encoded, metric, transformer, arrays["sample"], *labels)


def _as_linear(index: Contents) -> _Linear:
    """Any linear map shows itself in what it does to a step along each axis. The sample checks that it is one."""
    if isinstance(index.transformer, _Linear):
        return index.transformer
    sample, transform = index.sample.astype(np.float64), index.transformer.transform
    centre, step = sample.mean(axis=0), float(np.ptp(sample, axis=0).max()) or 1.0
    require_memory(32 * len(centre) ** 2, "saving the metric", "use fewer dimensions")
    offset = np.asarray(transform(centre[None]))
    linear = _Linear(centre, (np.asarray(transform(centre + step * np.eye(len(centre)))) - offset) / step, offset)
    probes = np.vstack([sample, centre + step * np.random.default_rng(0).random((2, len(centre)))])
    expected = np.asarray(transform(probes))
    if not np.abs(linear.transform(probes) - expected).max() <= 1e-5 * np.abs(expected - offset).max():
        raise InputError(
            f"the metric {metrics.entry(index.metric).label} is not a linear map, so it cannot be saved without a "
            "pickle; transform the features yourself, and index those"
        )
    return linear
