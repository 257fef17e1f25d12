"""From a path to a `Dataset`: open its containers, recognise their arrays, and cut those into splits."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reidlib.checks.arrays import Array, Arrays, as_text
from reidlib.checks.errors import InputError, about, reading, warn
from reidlib.checks.files import FilePath
from reidlib.checks.labels import JUNK, as_column, as_days, as_labels
from reidlib.checks.names import (
    FIELD_NAMES,
    FIELDS,
    KEY_NAMING,
    KEYS,
    PREFIXES,
    SPLIT_OF,
    Spellings,
    letters,
    native_key,
    native_split,
    recognised,
)
from reidlib.core.data import Dataset, cut_into_splits, rows_by_split, track_starts
from reidlib.formats.containers import ARRAY_SUFFIXES, CONVERT, Container, Stored, contents, in_memory, listing
from reidlib.formats.cuhk03 import PROTOCOL_FILES, under_protocol

MAIN_FILES = ("feature_data.json", "features.npy", "pytorch_result.mat")
COMPANIONS = {".npy": "images.csv", ".csv": "features.npy"}  # the file beside it has the rest of the data
MOST_FILES = 40  # any more, and they are not one for each array

NETWORK_KEYS = ("model", "file", "sha256", "size")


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


def files_of(path: Path) -> list[Path]:
    """The file and the one that completes it; or for a folder, its main file, or else all that it holds."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        companion = path.with_name(COMPANIONS.get(path.suffix.lower(), path.name))
        return [path, companion] if companion != path and companion.is_file() else [path]
    main = [path / name for name in MAIN_FILES if (path / name).exists()]
    if len(main) > 1:
        raise InputError(f"{path}: the folder holds both {main[0].name} and {main[1].name}; name the file to read")
    if main and (main[0].suffix != ".npy" or len(files_of(main[0])) > 1):
        return files_of(main[0])
    folders = [path, *(sub for sub in sorted(path.iterdir()) if letters(sub.name) in SPLIT_OF)]
    files = [file for folder in folders for file in sorted(folder.glob("[!.]*")) if file.is_file()]
    tables = [file for file in files if file.suffix.lower() == ".csv"]
    arrays = [file for file in files if file.suffix.lower() in ARRAY_SUFFIXES]
    if not 0 < len(arrays) <= MOST_FILES:
        found = f"{len(arrays):,} files of arrays, as if one for each image" if arrays else "no file of arrays"
        raise InputError(f"{path}: the folder holds none of {', '.join(MAIN_FILES)}, and {found}; {CONVERT}")
    return arrays + (tables if len(tables) == len(arrays) == 1 else [])


def opened(files: list[Path]) -> Container:
    """Among several files, a lone array takes its file's name, and a file or folder named for a split lends that."""
    if len(files) == 1:
        return contents(files[0])
    stored: Container = {}
    owners: dict[str, Path] = {}
    is_with_table = len(files) == 2 and any(file.suffix.lower() == ".csv" for file in files)
    for file in files:
        inside = contents(file)
        splits = [part for part in (file.stem, file.parent.name) if letters(part) in SPLIT_OF and not is_with_table]
        for name, array in inside.items():
            if len(inside) == 1 and file.suffix.lower() != ".csv":
                if is_with_table and native_key(file.stem) != "distances":
                    name = "features"
                elif native_key(file.stem) or not native_key(name):
                    name = file.stem
            if splits and native_key(name) in FIELD_NAMES:
                name = f"{splits[0]}_{name}"
            if letters(name) in SPLIT_OF:
                name += "_features"
            if owners.setdefault(name, file) != file and native_key(name):
                raise InputError(f"{file} and {owners[name].name} both hold {name}; name the file to read")
            stored[name] = array
    return stored


def names_in(stored: Container) -> Spellings:
    """For each native key, the name of its array."""
    usable = [name for name, array in stored.items() if not _is_no_column(name, array)]
    keys = set(map(native_key, usable))
    among = KEYS - {*FIELDS} if any(key.startswith(("query", "gallery")) for key in keys) else KEYS | {"split"}
    if keys & among & {"features", "query_features"}:
        among -= {"distances"}
    for split in ("train", "multi_query"):  # stray labels of a split that is not there
        if f"{split}_features" not in keys and f"{split}_ids" not in stored:
            among -= {f"{split}_{field}" for field in FIELDS}
    return recognised(usable, among, "arrays")


def with_unknown_identities(stored: Container, file: Path) -> Container:
    """Completed so as to read as a data set. A lone array, or a lone split, becomes one pool."""
    if len(stored) == 1:
        if file.suffix.lower() != ".npy" and any(file.parent.glob(PROTOCOL_FILES)):
            return stored  # CUHK03's features, whose protocol file has the labels
        stored = in_memory(features=np.atleast_2d(stored[min(stored)].read()))
    native = {key: stored[name] for key, name in names_in(stored).items()}
    tested = [prefix for prefix in ("query_", "gallery_") if prefix + "features" in native]
    if len(tested) == 1:
        native = {key.removeprefix(tested[0]): native[key] for key in native if key.startswith((tested[0], "train"))}
        stored = native
    for prefix in ("", "query_", "gallery_"):
        if prefix + "features" in native and prefix + "ids" not in native:
            stored |= in_memory(**{prefix + "ids": np.full(native[prefix + "features"].shape[:1], JUNK)})
    return stored


def names_of_label(label: str, stored: Container, names: Spellings, field: str) -> Spellings:
    """The name of each split's array of any label, under the key that `field` has in that split."""
    known = native_key(label)
    found = {key.removesuffix(known) + field: name for key, name in names.items() if known and key.endswith(known)}
    spelt = {letters(name).replace("column", "", 1): name for name in stored}
    for start, split in (SPLIT_OF | {"": "pool"}).items():
        if start + letters(label) in spelt:
            found[PREFIXES[split] + field] = spelt[start + letters(label)]
    return found


def made_by_of(stored: Container) -> Any:
    """None for the files of earlier releases and of other tools."""
    try:
        return [{key: network[key] for key in NETWORK_KEYS} for network in json.loads(stored["made_by"].read().item())]
    except (KeyError, TypeError, ValueError):
        return None


def require_complete(names: Spellings, stored: Container, files: list[Path], with_features: bool) -> None:
    fields = ["features", "ids"] if with_features and "distances" not in names else ["ids"]
    prefixes = [""] if names.keys() & FIELDS else ["query_", "gallery_"]
    missing = [prefix + field for prefix in prefixes for field in fields if prefix + field not in names]
    if not missing:
        return
    suffix = files[0].suffix.lower()
    shape = stored[min(stored)].shape if len(stored) == 1 else ()
    if len(files) == 1 and suffix == ".csv":
        raise InputError("the features are missing: no features.npy lies beside it")
    if len(shape) > 1:
        if "features" in names and suffix != ".npy":
            raise InputError(
                f"no {PROTOCOL_FILES} lies beside it; name the protocol file with --protocol, or {CONVERT}"
            )
        raise InputError(
            f"it holds one array, of shape {shape}, and the identities are missing. For features, put images.csv "
            f"beside it or name the folder that has every array; for distances, name a data set that has the labels, "
            f"with --distances {files[0].name}; or, {CONVERT}"
        )
    unlabelled = (
        " (reidlib search and reidlib cluster need none)" if all(key.endswith("ids") for key in missing) else ""
    )
    raise InputError(
        f"{', '.join(missing)} missing{unlabelled}; it holds {listing(stored)}; rename its arrays or, {CONVERT}"
    )


def warn_of_unread(path: Path, stored: Container, names: Spellings, ignore_cameras: bool) -> None:
    """Under an unknown name, cameras would silently not count, and a split would make one pool."""
    tested = {"ids", "query_ids", "gallery_ids"} & names.keys()
    lacking = [key for key in tested if key.replace("ids", "cameras") not in names and not ignore_cameras]
    sizes = [stored[names[key]].size for key in lacking]
    is_pool = "ids" in names and "split" not in names

    def could_matter(name: str, array: Stored) -> bool:
        could_be_split = is_pool and re.search("query|gallery|probe", name, re.IGNORECASE)
        could_be_training = name.startswith("train") and ("train_ids" not in names or "cam" in name)
        could_be_cameras = sizes and array.size in [*sizes, sum(sizes)]
        return bool(could_be_split or (array.shape and (could_be_training or could_be_cameras)))

    strays = sorted(name for name, array in stored.items() if name not in names.values() and could_matter(name, array))
    unread = f"{', '.join(strays[:6])} not used"
    if sizes and "split" in names:
        aside = f" ({unread})" if strays else ""
        warn(f"{path}: no camera column{aside}, so matches from a query's own camera count")
    elif strays:
        warn(f"{path}: {unread}; the keys are {KEY_NAMING}, or for one pool the same without the split")


def _is_no_column(name: str, array: Stored) -> bool:
    """An array called "query_images" may hold pixels and not file names, and "date" may be the file's own."""
    return native_key(name).endswith(("files", "dates")) and array.size != max(array.shape, default=0)
