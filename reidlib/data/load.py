"""From a path to a `Dataset`: open its containers, recognise their arrays, and cut those into splits."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reidlib.checks.arrays import Array, Arrays, as_text
from reidlib.checks.errors import InputError, about, reading, warn
from reidlib.checks.labels import as_column, as_days, as_labels
from reidlib.data.cuhk03 import PROTOCOL_FILES, under_protocol
from reidlib.data.dataset import Dataset, cut_into_splits, rows_by_split
from reidlib.data.files import FilePath
from reidlib.data.grouping import track_starts
from reidlib.data.names import FIELDS, KEYS, Spellings, native_key, native_split
from reidlib.data.readers import Container, contents, listing
from reidlib.data.recognition import (
    made_by_of,
    names_in,
    names_of_label,
    require_complete,
    warn_of_unread,
    with_unknown_identities,
)
from reidlib.data.sources import files_of, opened


class Loaded(NamedTuple):
    data: Dataset
    files: list[Path]  # all that were read
    stored: Container
    took_protocol: bool
    query_labels: Any  # the further label that was asked for


def load(
    path: FilePath,
    *,
    protocol: FilePath | None = None,
    ignore_cameras: bool = False,
    tracks: bool = False,
    multi_query: bool = False,
    distances: FilePath | None = None,
    camera_from: str | None = None,
) -> Dataset:
    """Read features in any supported layout. Nothing is ever unpickled.

    Parameters
    ----------
    path : path
        An `.npz`, `.mat`, `.h5` or `.safetensors` file of arrays named like `query_features`, `qf` or `g_camids`;
        a folder with a file for each such array, or with `features.npy` and `images.csv`; or the study's `PR_data`.
        Features and identities without a split are one pool.
    protocol : path, optional
        CUHK03's split file, for features that come without labels. By default, the one beside them.
    ignore_cameras : bool, default False
        Leave the cameras out, so that matches from a query's own camera count.
    tracks, multi_query : bool, default False
        As for `Dataset.averaged`. The second also reads layumi's `multi_query.mat`, if it lies beside the features.
    distances : path, optional
        A matrix of shape (queries, gallery) to take the place of the features. `path` then gives only the labels.
    camera_from : str, optional
        Any label of the images, such as "date" or "track", to stand for the camera. Matches that share it are ignored.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> data.save("features.npz")
    >>> reidlib.load("features.npz").query
    <200 images × 162 features>
    """
    split_file, matrix = (Path(given).expanduser() if given else None for given in (protocol, distances))
    loaded = read(Path(path).expanduser(), split_file, ignore_cameras, tracks, multi_query, matrix, camera_from)
    if protocol is not None and not loaded.took_protocol:
        raise InputError(f"{path} has its own split, so --protocol does not apply")
    return loaded.data


def read(
    path: Path,
    protocol: Path | None = None,
    ignore_cameras: bool = False,
    tracks: bool = False,
    multi_query: bool = False,
    distances: Path | None = None,
    camera_from: str | None = None,
    label: str | None = None,
    labelled: bool = True,
    embedded: Container | None = None,
) -> Loaded:
    """`load`, except that `protocol` is used only if the features lack a split. `label` names one of the queries'.

    Unless `labelled`, identities may be missing, and are then −1; and a lone array or split is one pool.
    For photographs, `embedded` has the arrays that were made of them.
    """
    if camera_from and ignore_cameras:
        raise InputError("give either --camera-from or --ignore-cameras, not both")
    unwanted: Any = ("features", "distances") if distances else ()
    if ignore_cameras:
        unwanted += ("cameras",)
    files = [path] if embedded else files_of(path)
    stored = embedded or opened(files)
    beside = files[0].with_name("multi_query.mat") if "query_f" in stored else None
    if multi_query and beside and beside.exists():
        stored = contents(beside) | stored
        files.append(beside)
    with about(path if path.is_dir() and len(files) > 2 else files[0]):
        if not labelled:
            stored = with_unknown_identities(stored, files[0])
        names = names_in(stored)
        if label:
            names |= names_of_label(label, stored, names, "label")
        if camera_from:
            names |= _cameras_from(camera_from, stored, names)
        protocols = _protocols(names, stored, files, protocol)
        if protocols:
            arrays = under_protocol(stored[names["features"]].read(), protocols)
        else:
            require_complete(names, stored, files, with_features=distances is None)
            arrays = {key: _read(stored, name, labelled) for key, name in names.items() if not key.endswith(unwanted)}
            if "split" in arrays:
                arrays = _by_split_column(arrays, files[-1].name)
            if "made_by" not in stored:
                warn_of_unread(path, stored, names, ignore_cameras or not labelled)
        asked = arrays.get("query_label", arrays.get("label"))
        wanted = [key for key in arrays if key in KEYS and not key.endswith(unwanted)]
        arrays = {key: arrays[key] for key in wanted if _is_usable(key, arrays)}
        if distances:
            arrays["distances"] = _matrix_in(distances)
        synthetic = "synthetic" in stored and bool(stored["synthetic"].read())
        data = Dataset.from_arrays(**arrays, synthetic=synthetic, made_by=made_by_of(stored))
        if label:
            if asked is None:
                raise InputError(f"the queries have no label {label!r}; it holds {listing(stored)}")
            asked = as_labels(asked, label, len(data.query))
            if tracks:
                asked = asked[np.unique(track_starts(data.query))]
        data = data.averaged(tracks=tracks, multi_query=multi_query)
    return Loaded(data, [*files, *protocols, *filter(None, [distances])], stored, bool(protocols or embedded), asked)


def _protocols(names: Spellings, stored: Container, files: list[Path], given: Path | None) -> list[Path]:
    """The split files to try, if the features need one."""
    if "features" not in names or "split" in names:
        return []
    if given or "query_idx" in stored:
        return [given or files[0]]
    return sorted(files[0].parent.glob(PROTOCOL_FILES)) if "ids" not in names or "feat" in stored else []


def _cameras_from(label: str, stored: Container, names: Spellings) -> Spellings:
    found = names_of_label(label, stored, names, "cameras")
    needed = {"cameras"} if "ids" in names else {"query_cameras", "gallery_cameras"}
    if not found.keys() >= needed:
        raise InputError(f"the images have no label {label!r} to stand for the camera; it holds {listing(stored)}")
    return {key: name for key, name in found.items() if key.replace("cameras", "ids") in names}


def _read(stored: Container, name: str, labelled: bool) -> Array:
    if labelled and stored[name].gap:
        raise InputError(f"{stored[name].gap}, which a score needs (reidlib search and reidlib cluster do not)")
    array = stored[name].read()
    return as_days(array, name) if native_key(name).endswith("dates") else array


def _by_split_column(columns: Arrays, table: str) -> Arrays:
    given = as_text(as_column(columns.pop("split"), "split")).tolist()
    rows = rows_by_split(np.array([native_split(name, f"row {row}") for row, name in enumerate(given)]))
    for split in ("query", "gallery"):
        if split not in rows:
            raise InputError(f"{table}: no row has the split {split!r}")
    images = len(np.atleast_1d(columns.get("features", given)))
    if images != len(given):
        raise InputError(f"it has {images:,} rows, but {table} has {len(given):,}")
    whole = {key: columns.pop(key) for key in columns.keys() - {*FIELDS, "label"}}
    columns = {key: array if key == "features" else as_column(array, key, images) for key, array in columns.items()}
    return whole | cut_into_splits(columns, rows)


def _is_usable(key: str, arrays: Arrays) -> bool:
    """Clothes, tracks and dates are not always needed, so gaps in them do not stop the rest from loading."""
    if not key.endswith(("clothes", "tracks", "dates")):
        return True
    ids: Any = arrays.get(re.sub("clothes|tracks|dates", "ids", key), arrays[key])
    try:
        as_labels(arrays[key], key, np.size(ids))
    except InputError as error:
        if any(arrays[key].ravel().tolist()):
            warn(f"{error}, so it is not used")
        return False
    return True


def _matrix_in(path: Path) -> Array:
    """An `.npy` is mapped, so that it is scored without ever being held whole."""
    if path.suffix.lower() == ".npy":
        with reading(path):
            return np.load(path, mmap_mode="r", allow_pickle=False)
    stored = contents(path)
    named = [name for name in stored if native_key(name) == "distances"]
    matrices = [name for name, array in stored.items() if len(array.shape) == 2 and min(array.shape) > 1]
    with about(path):
        if not named and len(matrices) != 1:
            raise InputError(f"no array is named distances; it holds {listing(stored)}")
        return stored[(named or matrices)[0]].read()
