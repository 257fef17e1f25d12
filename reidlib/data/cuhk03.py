"""CUHK03's protocol file, which gives labels and splits to features that come without them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import Array, as_matrix
from reidlib.checks.errors import InputError, about
from reidlib.checks.labels import as_column, as_labels
from reidlib.data.dataset import SPLITS, cut_into_splits
from reidlib.data.readers import contents, listing

PROTOCOL_FILES = "cuhk03_new_protocol_config_*.mat"


class SplitFile(NamedTuple):
    columns: dict[str, Array]  # ids, cameras and perhaps files
    rows: dict[str, Array]  # of each split, counted from 0


def read_split_file(path: Path) -> SplitFile:
    stored = contents(path)
    with about(path):
        if missing := [name for name in ("labels", "camId", "query_idx", "gallery_idx") if name not in stored]:
            raise InputError(f"{', '.join(missing)} missing; it holds {listing(stored)}")
        ids = as_labels(stored["labels"].read(), "labels")
        columns = {"ids": ids, "cameras": as_labels(stored["camId"].read(), "camId", len(ids))}
        if "filelist" in stored:
            columns["files"] = as_column(stored["filelist"].read(), "filelist", len(ids))
        indices = {split: stored[key].read() if (key := f"{split}_idx") in stored else np.empty(0) for split in SPLITS}
        return SplitFile(columns, {split: _rows(indices[split], f"{split}_idx", len(ids)) for split in SPLITS})


def under_protocol(features: Array, candidates: list[Path]) -> dict[str, Array]:
    """The arrays of a native file, by the one protocol that lists as many images. The features may be D×N."""
    protocols = {path: read_split_file(path) for path in candidates}
    sizes = {path: len(protocol.columns["ids"]) for path, protocol in protocols.items()}
    features = as_matrix(features, "the features")
    if len(features) not in sizes.values() and features.shape[1] in sizes.values():
        features = features.T
    fitting = [protocols[path] for path, size in sizes.items() if size == len(features)]
    if len(fitting) != 1:
        listed = " and ".join(f"{path.name} lists {size:,}" for path, size in sizes.items())
        raise InputError(f"it holds {len(features):,} images and {listed}; name the right one with --protocol")
    return cut_into_splits({"features": features, **fitting[0].columns}, fitting[0].rows)


def _rows(indices: Array, name: str, images: int) -> Array:
    indices = indices.ravel()
    if (indices == 0).any():
        raise InputError(f"{name} holds 0, so it looks 0-based; MATLAB indices start at 1")
    if (bad := ~np.isin(indices, np.arange(1, images + 1))).any():
        raise InputError(f"{name} holds {indices[bad][0]}, which is out of the range 1 to {images:,}")
    if len(np.unique(indices)) < len(indices):
        raise InputError(f"{name} lists an image more than once")
    return indices.astype(np.int64) - 1
