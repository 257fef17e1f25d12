"""CUHK03's protocol file, which gives labels and splits to features that come without them."""

from pathlib import Path

import numpy as np

from reidlib.checks.arrays import Array, Arrays, as_matrix
from reidlib.checks.errors import InputError, about
from reidlib.checks.labels import as_column, as_labels
from reidlib.checks.names import SPLITS
from reidlib.core.data import cut_into_splits
from reidlib.formats.containers import Container, contents, listing

PROTOCOL_FILES = "cuhk03_new_protocol_config_*.mat"


def read_split_file(path: Path) -> tuple[Arrays, Arrays]:
    """The columns ids, cameras and perhaps files; and the rows of each split, counted from 0."""
    stored = contents(path)
    with about(path):
        missing = [name for name in ("labels", "camId", "query_idx", "gallery_idx") if name not in stored]
        if missing:
            raise InputError(f"{', '.join(missing)} missing; it holds {listing(stored)}")
        ids = as_labels(stored["labels"].read(), "labels")
        columns = {"ids": ids, "cameras": as_labels(stored["camId"].read(), "camId", len(ids))}
        if "filelist" in stored:
            columns["files"] = as_column(stored["filelist"].read(), "filelist", len(ids))
        rows = {split: _rows(stored, f"{split}_idx", len(ids)) for split in SPLITS if f"{split}_idx" in stored}
        return columns, {split: rows[split] for split in rows if len(rows[split]) or split != "train"}


def under_protocol(features: Array, candidates: list[Path]) -> Arrays:
    """The arrays of a native file, by the one protocol that lists as many images. The features may be D×N."""
    protocols = {path: read_split_file(path) for path in candidates}
    sizes = {path: len(protocols[path][0]["ids"]) for path in candidates}
    features = as_matrix(features, "the features")
    if len(features) not in sizes.values() and features.shape[1] in sizes.values():
        features = features.T
    fitting = [path for path, size in sizes.items() if size == len(features)]
    if len(fitting) != 1:
        listed = " and ".join(f"{path.name} lists {size:,}" for path, size in sizes.items())
        raise InputError(f"it holds {len(features):,} images and {listed}; name the right one with --protocol")
    columns, rows = protocols[fitting[0]]
    return cut_into_splits({"features": features, **columns}, rows)


def _rows(stored: Container, name: str, images: int) -> Array:
    indices = stored[name].read().ravel()
    if 0 in indices:
        raise InputError(f"{name} holds 0, so it looks 0-based; MATLAB indices start at 1")
    outside = np.setdiff1d(indices, np.arange(1, images + 1))
    if len(outside):
        raise InputError(f"{name} holds {outside[0]}, which is out of the range 1 to {images:,}")
    if len(np.unique(indices)) < len(indices):
        raise InputError(f"{name} lists an image more than once")
    return indices.astype(np.int64) - 1
