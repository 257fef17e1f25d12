"""From a path to a `Dataset`: find its files, recognise their arrays, and cut those into splits."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reidlib.checks.arrays import Array, Arrays, as_array, as_text
from reidlib.checks.audit import Audit, Use, as_cameras, audit_rivals, audit_unread, rows_in_order
from reidlib.checks.errors import InputError, about, reading
from reidlib.checks.files import FilePath, paths_absolute
from reidlib.checks.labels import JUNK, as_column, as_days, as_labels
from reidlib.checks.names import (
    CAMERA_WORD,
    FIELD_NAMES,
    FIELDS,
    KEYS,
    PREFIXES,
    QUERY_COUNTS,
    SPLIT_OF,
    Spellings,
    cut_at,
    letters,
    named_arrays,
    native_key,
    read_names,
    recognised,
)
from reidlib.core.data import Dataset, MadeBy, by_split_column, dataset_of
from reidlib.formats.benchmarks import Cameras, as_benchmark, benchmark_named, read_listed_splits
from reidlib.formats.containers import (
    ARRAY_SUFFIXES,
    CONVERT,
    PYTORCH_SUFFIXES,
    Container,
    Stored,
    contents,
    in_memory,
    listing,
)
from reidlib.formats.cuhk03 import PROTOCOL_FILES, under_protocol

MAIN_FILES = ("feature_data.json", "features.npy", "pytorch_result.mat")
COMPANIONS = {".npy": "images.csv", ".csv": "features.npy"}  # the file beside it has the rest of the data
MOST_FILES = 40  # any more, and they are not one for each array
MOST_LABELS = 40  # further ones, beside those that are asked for or may be cameras
NETWORK_KEYS = {"model", "file", "sha256", "size"}
IN_MEMORY = Path("the arrays")


def load(
    path: FilePath | Mapping[str, Any] | Sequence[Any],
    *,
    protocol: FilePath | None = None,
    ignore_cameras: bool = False,
    tracks: bool = False,
    multi_query: bool = False,
    distances: FilePath | None = None,
    camera_from: str | None = None,
    benchmark: str | None = None,
    name_pattern: str | None = None,
    from_cameras: Cameras = (),
    to_cameras: Cameras = (),
    num_query: int | None = None,
    scoring: bool = True,
    as_given: bool = False,
) -> Dataset:
    """Read features in any supported layout. No code in a file is ever run.

    Parameters
    ----------
    path : path, dict, or list of batches
        An `.npz`, `.mat`, `.h5`, `.safetensors` or `.pth` file of arrays named like `query_features`, `qf` or
        `g_camids`; a folder with a file for each such array, or with `features.npy` and `images.csv`; or the study's
        `PR_data`. Or such arrays in memory, as for `Dataset.from_arrays`. Without a split, they are one pool.
    protocol : path, optional
        CUHK03's split file, for features that come without labels. By default, the one beside them.
    ignore_cameras : bool, default False
        Use no cameras, and let nothing stand for them, so that matches from a query's own camera, track or day count.
    tracks, multi_query : bool, default False
        As for `Dataset.averaged`. The second also reads layumi's `multi_query.mat`, if it lies beside the features.
    distances : path, optional
        A matrix of shape (queries, gallery) to take the place of the features. `path` then gives only the labels.
    camera_from : str, optional
        Any label of the images, such as "date" or "track", to stand for the camera. Matches that share it are ignored.
    benchmark : str, optional
        Such as "sysu". The data gets that benchmark's queries and gallery, and `Pipeline.evaluate` its protocol.
    name_pattern : str, optional
        A regular expression that finds labels in the file names. Its groups may be called id, camera, clothes, track,
        date and split.
    from_cameras, to_cameras : lists, optional
        The cameras of the queries, and of the gallery. They cut one pool in two.
    num_query : int, optional
        Of one pool, the first so many rows are the queries. A file may say so itself.
    scoring : bool, default True
        False reads the data for a search: identities may be missing, and every row is kept.
    as_given : bool, default False
        Odd input is meant. What would be refused only draws a warning.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> data.save("features.npz")
    >>> reidlib.load("features.npz").query
    <200 images × 162 features>
    """
    is_path = isinstance(path, str | PathLike)
    loaded = read(
        Path(path).expanduser() if isinstance(path, str | PathLike) else IN_MEMORY,
        protocol=Path(protocol).expanduser() if protocol else None,
        ignore_cameras=ignore_cameras,
        tracks=tracks,
        multi_query=multi_query,
        distances=Path(distances).expanduser() if distances else None,
        camera_from=camera_from,
        labelled=scoring,
        embedded=None if is_path else _in_memory(path),
        benchmark=benchmark,
        name_pattern=name_pattern,
        from_cameras=from_cameras,
        to_cameras=to_cameras,
        num_query=num_query,
        as_given=as_given,
    )
    if protocol is not None and not loaded.took_protocol:
        raise InputError(f"{path} has its own split, so --protocol does not apply")
    return loaded.data


class Loaded(NamedTuple):
    data: Dataset
    files: list[Path]  # all that were read
    stored: Container
    took_protocol: bool


def read(
    path: Path,
    *,
    protocol: Path | None = None,
    ignore_cameras: bool = False,
    tracks: bool = False,
    multi_query: bool = False,
    distances: Path | None = None,
    camera_from: str | None = None,
    labelled: bool = True,
    embedded: Container | None = None,
    benchmark: str | None = None,
    name_pattern: str | None = None,
    from_cameras: Cameras = (),
    to_cameras: Cameras = (),
    num_query: int | None = None,
    as_given: bool = False,
    label: str = "",
    by_angle: bool = False,
) -> Loaded:
    """`load`, except that `protocol` is used only if the features lack a split.

    For photographs, `embedded` has the arrays that were made of them. `label` names a further one that is needed.
    `by_angle` says that the features will be scaled to unit length.
    """
    if camera_from and ignore_cameras:
        raise InputError("give either --camera-from or --ignore-cameras, not both")
    files = [path] if embedded else files_of(path)
    stored = embedded or opened(files)
    beside = files[0].with_name("multi_query.mat") if "query_f" in stored else None
    if multi_query and beside and beside.exists():
        stored = contents(beside) | stored
        files.append(beside)
    with about(path if path.is_dir() and len(files) > 2 else files[0]):
        saved = _saved_reading(stored)
        audit = Audit(as_given or saved.get("as_given", False), saved.get("notes", []))
        cameras = "none" if ignore_cameras else "chosen" if camera_from else saved.get("cameras", "any")
        if not saved.get("is_cut"):  # as `reidlib embed` writes it
            benchmark = benchmark or saved.get("benchmark")
        if benchmark and not benchmark_named(benchmark).has_cameras:
            cameras = "none"
        use = Use(labelled, cameras, by_angle)

        if not labelled:
            stored = with_unknown_identities(stored, files[0])
        names = names_in(stored)
        protocols = _protocols(names, stored, files, protocol)
        if protocols:
            arrays = under_protocol(stored[names["features"]].read(), protocols)
        else:
            require_complete(names, stored, files, distances is None, "(?P<id>" not in (name_pattern or ""))
            arrays = _arrays(stored, names, use, audit, {label, camera_from or ""}, with_features=distances is None)
            if not embedded:
                arrays = rows_in_order(arrays, audit)
        if name_pattern:
            arrays = _with_labels_from_names(arrays, name_pattern)
        if benchmark and "files" in arrays and (files[0].parent / "idx").is_dir():
            arrays["labels"] = arrays.get("labels", {}) | read_listed_splits(files[0].parent / "idx", arrays["files"])
        if camera_from:
            arrays = _with_cameras_from(camera_from, arrays, stored)
        unwanted = ("features", "distances") * bool(distances) + ("cameras",) * (cameras == "none")
        arrays = {key: array for key, array in arrays.items() if not key.endswith(unwanted)}
        arrays = _in_splits(arrays, stored, num_query, files[-1].name)
        if distances:
            arrays["distances"] = _matrix_in(distances)

        made_by = made_by_of(stored)
        data = dataset_of(
            arrays,
            synthetic="synthetic" in stored and bool(stored["synthetic"].read()),
            made_by=paths_absolute(made_by, files[0]) if made_by and not embedded else made_by,
            as_given=audit.as_given,
            benchmark=saved.get("benchmark"),
            notes=tuple(audit.notes),
            warnings=tuple(audit.warnings),
            _use=use,
        )
        if benchmark or from_cameras or to_cameras:
            data = as_benchmark(data, benchmark, from_cameras, to_cameras)
        if benchmark and benchmark_named(benchmark).tracks:  # unless each row is a track's mean already
            tracks = tracks or (data.gallery.tracks is not None and data.distances is None)
        data = data.averaged(tracks=tracks, multi_query=multi_query)
    return Loaded(data, [*files, *protocols, *filter(None, [distances])], stored, bool(protocols or embedded))


# From a container's arrays to those of a data set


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


def _arrays(
    stored: Container, names: Spellings, use: Use, audit: Audit, asked: set[str], with_features: bool
) -> Arrays:
    """By native key. Under `labels`, or `query_labels` and so on, are the others with a value for each image."""
    arrays: Arrays = {}
    for key, name in names.items():
        if use.scoring and stored[name].gap:
            raise InputError(f"{stored[name].gap}, which a score needs (reidlib search and reidlib cluster do not)")
        is_wanted = with_features or not key.endswith(("features", "distances"))
        if is_wanted and (stored[name].size or not key.endswith(("clothes", "tracks", "dates"))):
            arrays[key] = stored[name].read()
    for key in [key for key in arrays if key.endswith(("clothes", "tracks"))]:
        _mend_gaps(key, arrays, audit)

    unread = {name: array for name, array in stored.items() if name not in names.values()}
    for name in list(unread):
        key = native_key(name.removeprefix("column "))
        if key in arrays and names[key] != name and unread[name].shape == stored[names[key]].shape:
            audit_rivals(key, {names[key]: arrays[key], name: unread[name].read()}, audit)
    sizes = {prefix: _images(prefix, names, stored) for prefix in PREFIXES.values()}
    wanted = {letters(label) for label in asked}
    for place, name in enumerate(list(unread)):
        for prefix, label, rows in _places_of(name, unread[name], sizes):
            if place < MOST_LABELS or letters(label) in wanted or CAMERA_WORD.search(label):
                with suppress(InputError):  # such as a pickle
                    arrays.setdefault(prefix + "labels", {})[label] = as_column(stored[name].read(), name)[rows]
                    unread.pop(name, None)
    if "made_by" not in stored:
        audit_unread({name: array.shape for name, array in unread.items()}, arrays, use, audit)
    return arrays


def _images(prefix: str, names: Spellings, stored: Container) -> int:
    labels = [names[prefix + field] for field in ("ids", "files") if prefix + field in names]
    return stored[labels[0]].size if labels else 0


def _places_of(name: str, array: Stored, sizes: dict[str, int]) -> list[tuple[str, str, slice]]:
    """For a further label: the prefix of each split that it covers, its own name, and those rows of it."""
    if not array.shape or array.size != max(array.shape) or letters(name) in QUERY_COUNTS or not array.size:
        return []
    for word in sorted(SPLIT_OF, key=len, reverse=True):
        prefix, spelt = PREFIXES[SPLIT_OF[word]], r"[\W_]*".join(word)
        label = re.sub(rf"(?i)^{spelt}[\W_]*|[\W_]*{spelt}$", "", name, count=1)
        if label not in (name, "") and array.size == sizes[prefix]:
            return [(prefix, label.removeprefix("column "), slice(None))]
    label, queries = name.removeprefix("column "), sizes["query_"]
    if array.size == sizes[""]:
        return [("", label, slice(None))]
    if queries and array.size == queries + sizes["gallery_"]:
        return [("query_", label, slice(queries)), ("gallery_", label, slice(queries, None))]
    return []


def _mend_gaps(key: str, arrays: Arrays, audit: Audit) -> None:
    """An image with a blank track is in none. Clothes are seldom needed, so a gap in them stops nothing else."""
    ids: Any = arrays.get(re.sub("clothes|tracks", "ids", key), arrays[key])
    try:
        as_labels(arrays[key], key, np.size(ids))
    except InputError as error:
        texts = as_text(np.ravel(arrays[key]))
        blank = np.isin(texts, ["", "nan"])
        if key.endswith("tracks") and not blank.all():
            arrays[key] = np.where(blank, str(JUNK), texts)
            return
        if not blank.all():
            audit.warn(f"{error}, so it is not used")
        del arrays[key]


def _with_labels_from_names(arrays: Arrays, pattern: str) -> Arrays:
    prefixes = [prefix for prefix in PREFIXES.values() if prefix + "files" in arrays]
    if not prefixes:
        raise InputError("a name pattern needs the file names; add them as files, or as a column file")
    for prefix in prefixes:
        found = read_names(as_column(arrays[prefix + "files"], "files"), pattern)
        arrays = arrays | {prefix + field: found[field] for field in found if field != "split" or not prefix}
    return arrays


def _with_cameras_from(label: str, arrays: Arrays, stored: Container) -> Arrays:
    field = native_key(label)
    arrays = dict(arrays)
    for prefix in (prefix for prefix in PREFIXES.values() if prefix + "ids" in arrays):
        further = {letters(name): column for name, column in arrays.get(prefix + "labels", {}).items()}
        column = further.get(letters(label), arrays.get(prefix + field) if field in FIELDS else None)
        if column is None and prefix in ("", "query_", "gallery_"):
            raise InputError(f"the images have no label {label!r} to stand for the camera; it holds {listing(stored)}")
        if column is not None and field in ("dates", "tracks"):
            column = as_cameras(as_days(column, label) if field == "dates" else as_labels(column, label), prefix)
        arrays[prefix + "cameras"] = column
    return {key: array for key, array in arrays.items() if array is not None}


def _in_splits(arrays: Arrays, stored: Container, num_query: int | None, table: str) -> Arrays:
    """With one pool cut by its `split` column or by `num_query`, and the further labels as one array."""
    for key in [key for key in arrays if key.endswith("labels")]:
        labels = arrays.pop(key)
        if labels:
            arrays[key] = np.empty(len(next(iter(labels.values()))), [(name, labels[name].dtype) for name in labels])
        for name, column in labels.items():
            arrays[key][name] = column
    if "split" in arrays:
        return by_split_column(arrays, table)
    counts = (
        [num_query] if num_query is not None else [a.read() for n, a in stored.items() if letters(n) in QUERY_COUNTS]
    )
    return cut_at(counts[0], arrays) if counts else arrays


def _in_memory(given: Any) -> Container:
    arrays = {}
    for name, value in named_arrays(given).items():
        try:
            arrays[name] = as_array(value, name)
        except InputError:
            if native_key(name):  # any other entry, such as a run's settings, may hold anything
                raise
    if not arrays:
        raise InputError("there are no arrays to load")
    return in_memory(**arrays)


def _saved_reading(stored: Container) -> dict[str, Any]:
    """How the data had been read when `Dataset.save` wrote it."""
    try:
        return dict(json.loads(stored["reading"].read().item()))
    except (KeyError, TypeError, ValueError):
        return {}


def made_by_of(stored: Container) -> MadeBy:
    """None for the files of other tools."""
    try:
        records = json.loads(stored["made_by"].read().item())
        return records if all(record.keys() >= NETWORK_KEYS for record in records) else None
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def _protocols(names: Spellings, stored: Container, files: list[Path], given: Path | None) -> list[Path]:
    """The split files to try, if the features need one."""
    if "features" not in names or "split" in names:
        return []
    if given or "query_idx" in stored:
        return [given or files[0]]
    return sorted(files[0].parent.glob(PROTOCOL_FILES)) if "ids" not in names or "feat" in stored else []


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


def require_complete(
    names: Spellings, stored: Container, files: list[Path], with_features: bool, with_ids: bool
) -> None:
    fields = ["features"] * (with_features and "distances" not in names) + ["ids" if with_ids else "files"]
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


def _is_no_column(name: str, array: Stored) -> bool:
    """An array called "query_images" may hold pixels and not file names, and "date" may be the file's own."""
    return (native_key(name).endswith(("files", "dates", "seen")) and array.size != max(array.shape, default=0)) or (
        native_key(name).endswith("boxes") and array.shape[1:] != (4,)
    )


# From a path to a container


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
    arrays = arrays or [file for file in files if file.suffix.lower() in PYTORCH_SUFFIXES and native_key(file.stem)]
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
