"""What a data set is: queries, a gallery and perhaps a training set, each a `Split` of images with their labels.

Making a `Dataset` checks its arrays and runs the audit, so whatever is handed one can trust it.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from reidlib.checks.arrays import (
    Array,
    Arrays,
    as_array,
    as_features,
    as_matrix,
    as_text,
    first_copies,
    require_same_width,
    require_shape,
    spans,
)
from reidlib.checks.audit import STANDS_IN, Audit, Columns, Use, audit_data
from reidlib.checks.errors import InputError
from reidlib.checks.files import FilePath, paths_relative, replacing
from reidlib.checks.labels import (
    Column,
    as_column,
    as_days,
    as_ids,
    as_labels,
    by_name,
    is_junk,
    joint_codes,
    require_comparable_cameras,
    shared_codes,
)
from reidlib.checks.names import FIELDS, PREFIXES, named_arrays, native_split, under_native_keys

MadeBy = list[dict[str, Any]] | None  # a record of each network that made the features

DIMENSIONS_AT_ONCE = 64


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Images, one a row. `split[rows]` selects some.

    Parameters
    ----------
    features : array of shape (images, dimensions)
    ids : array of shape (images,)
        Identities, as numbers or text; −1 is junk.
    cameras, files, clothes, tracks : arrays of shape (images,), optional
    dates : array of shape (images,), optional
        When each was taken. A `Dataset` keeps the day, as text, with "unknown" for a blank.
    seen : boolean array of shape (images,), optional
        Whether the network that made the features was trained on that image's individual.
    boxes : array of shape (images, 4), optional
        The left, top, right and bottom of the part of the photograph that was embedded; all 0 for the whole.
    labels : structured array of shape (images,), optional
        Any further labels, by name.
    originals : array of shape (images,), optional
        A `Dataset` sets these where it finds copies: numbers that are equal for one and the same image.

    Examples
    --------
    >>> split = reidlib.Split([[0, 1], [2, 3], [4, 5]], ids=[7, 7, 8])
    >>> split[split.ids == 7]
    <2 images × 2 features>
    """

    features: Array
    ids: Array
    cameras: Column = None
    files: Column = None
    clothes: Column = None
    tracks: Column = None
    dates: Column = None
    seen: Column = None
    boxes: Column = None
    labels: Column = None
    originals: Column = None

    def __post_init__(self) -> None:
        for field, given in columns_of(self).items():
            object.__setattr__(self, field, as_array(given, field))  # as it is frozen

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Any) -> Split:
        if isinstance(rows, int | np.integer):
            rows = [rows]
        return Split(**{field: array[rows] for field, array in columns_of(self).items()})

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("it is a Split; pass its .features")

    def __repr__(self) -> str:
        return f"<{len(self):,} images × {self.features[:1].size:,} features>"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Checked features and labels. Get one from `reidlib.load` or `Dataset.from_arrays`.

    Input that would give a wrong score is corrected where the right reading is clear, and is otherwise refused.

    Parameters
    ----------
    query, gallery : Split
        One and the same object makes one pool, in which each image is a query against all the others.
    train : Split, optional
    synthetic : bool, default False
        Has every output say that the data is synthetic.
    multi_query : Split, optional
        Further images of the queries' people, for `averaged`.
    distances : array of shape (queries, gallery), optional
        Made elsewhere, in place of the features.
    made_by : list of dict, optional
        For features from photographs, each network's `model`, `file`, `sha256` (of its weights) and input `size`.
    as_given : bool, default False
        Odd input is meant. What would be refused only draws a warning.

    Attributes
    ----------
    notes, warnings : tuple of str
        What the audit corrected, and what it warned of. A score of the whole `Dataset` repeats both.
    benchmark : str or None
        The name under which it was loaded. `Pipeline.evaluate` then follows that protocol.

    Examples
    --------
    >>> reidlib.Dataset(data.query[:10], data.gallery)
    Dataset(query=<10 images × 162 features>, gallery=<600 images × 162 features>, train=None, synthetic=False)
    >>> reidlib.Dataset(data.gallery, data.gallery).one_pool
    True
    """

    query: Split
    gallery: Split
    train: Split | None = None
    synthetic: bool = False
    _: dataclasses.KW_ONLY
    multi_query: Split | None = dataclasses.field(default=None, repr=False)
    distances: Array | None = dataclasses.field(default=None, repr=False)
    made_by: MadeBy = dataclasses.field(default=None, repr=False)
    as_given: bool = dataclasses.field(default=False, repr=False)
    benchmark: str | None = dataclasses.field(default=None, repr=False)
    notes: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    warnings: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    _use: Use = dataclasses.field(default=Use(), repr=False)  # which of the audit's rules apply
    _uncorrected: dict[str, Split] = dataclasses.field(init=False, repr=False)  # which is what `save` writes

    def __post_init__(self) -> None:
        given = distinct_splits(self)
        if not all(isinstance(split, Split) for split in (self.query, self.gallery, *given.values())):
            raise InputError("a Dataset is made of Splits; for arrays, use Dataset.from_arrays")
        require_comparable_cameras(self.query.cameras, self.gallery.cameras)
        dates_unused = self.as_given or self.gallery.cameras is not None  # a day only stands for a missing camera
        checked = {
            name: checked_split(split, name, self.distances is None, dates_unused) for name, split in given.items()
        }
        require_same_width(**{name: split.features for name, split in checked.items()})
        distances = None if self.distances is None else as_matrix(self.distances, "the distances")
        if distances is not None:
            tested = _as_arguments(checked)
            require_shape(distances.shape, (len(tested["query"]), len(tested["gallery"])), "ids")

        audit = Audit(self.as_given, list(self.notes), list(self.warnings))
        corrected = audit_data(_as_columns(checked), _as_columns(given), self._use, audit, distances)
        fields = _as_arguments({name: Split(**columns) for name, columns in corrected.items()})
        found = {"distances": distances, "notes": tuple(audit.notes), "warnings": tuple(audit.warnings)}
        for name, value in ({"train": None} | fields | found | {"_uncorrected": checked}).items():
            object.__setattr__(self, name, value)  # as it is frozen

    @property
    def one_pool(self) -> bool:
        """Whether the queries and the gallery are one set of images, to be scored leave-one-out."""
        return self.query is self.gallery

    def averaged(self, *, tracks: bool = False, multi_query: bool = False) -> Dataset:
        """The data with several images taken as one.

        Parameters
        ----------
        tracks : bool, default False
            Replace each track's images by their mean. A split without tracks stays as it is.
        multi_query : bool, default False
            Replace each query by the mean of the images with its identity and camera: those of `multi_query`
            if there is such a split, and otherwise the queries.

        Examples
        --------
        >>> video = reidlib.Split([[0], [2], [9]], ids=[7, 7, 8], tracks=[1, 1, 2])
        >>> reidlib.Dataset(reidlib.Split([[1]], [7]), video).averaged(tracks=True).gallery.features
        array([[1.],
               [9.]])
        """
        if self.distances is not None and (tracks or multi_query):
            raise InputError("averaging images needs their features, and the data has only distances")
        data = self
        if tracks:
            splits = data._with_own_cameras()
            tracked = {name: split for name, split in splits.items() if split.tracks is not None}
            if not tracked:
                raise InputError("the data has no tracks; add query_tracks or gallery_tracks, or a track column")
            means = {name: mean_of_tracks(split, name) for name, split in tracked.items()}
            notes = tuple(note for note in data.notes if STANDS_IN not in note)
            data = replace(data, **_as_arguments(splits | means), notes=notes)
        if multi_query:
            if data.one_pool:
                raise InputError("multi-query needs queries apart from the gallery, and the data is one pool")
            data = replace(data, query=multi_query_means(data.query, data.multi_query or data.query), multi_query=None)
        return data

    def _with_own_cameras(self) -> dict[str, Split]:
        """The splits, without a track or a day that only stands for the camera."""
        splits = distinct_splits(self)
        if any(STANDS_IN in note for note in self.notes):
            return {name: replace(split, cameras=None) for name, split in splits.items()}
        return splits

    @classmethod
    def from_arrays(
        cls,
        named: Mapping[str, Any] | Sequence[Any] | None = None,
        /,
        *,
        save_to: FilePath | None = None,
        synthetic: bool = False,
        made_by: MadeBy = None,
        as_given: bool = False,
        **arrays: ArrayLike | None,
    ) -> Dataset:
        """Check arrays, and perhaps save them.

        Parameters
        ----------
        named : dict or list, optional
            The arrays, if they are not given as keywords. Or a list of batches: each such a dict, or a tuple of
            features, ids and perhaps cameras and files.
        **arrays
            Named `{query,gallery,train,multi_query}_{features,ids,cameras,files,clothes,tracks,dates}`, or as in
            any file that `load` reads. Each may be a list of batches. Only the features and ids of the queries and the
            gallery are needed. Plain `features`, `ids` and so on are one pool; with `num_query`, the first so many
            rows are the queries. `distances` may stand in place of the features.
        save_to : path, optional
        synthetic, made_by, as_given
            As for `Dataset`.

        Returns
        -------
        Dataset

        Examples
        --------
        >>> reidlib.Dataset.from_arrays(
        ...     query_features=[[0.9]], query_ids=["Ada"], gallery_features=[[0], [1]], gallery_ids=["Bo", "Ada"]
        ... ).gallery
        <2 images × 1 features>
        >>> reidlib.Dataset.from_arrays({"feats": [[0.9], [0], [1]], "pids": [7, 8, 7], "num_query": 1}).gallery
        <2 images × 1 features>
        """
        given = under_native_keys(named_arrays(named or {}) | named_arrays(arrays))
        if "split" in given:
            given = by_split_column(given)
        data = dataset_of(given, synthetic=synthetic, made_by=made_by, as_given=as_given)
        if save_to is not None:
            data.save(save_to)
        return data

    def save(self, path: FilePath) -> None:
        """Write the native file, with every row that was given. A name that does not end in `.npz` gets that added."""
        target = Path(path).expanduser()
        if target.suffix.lower() != ".npz":
            target = Path(f"{target}.npz")
        arrays = native_arrays(self)
        if self.made_by:
            arrays["made_by"] = np.array(json.dumps(paths_relative(self.made_by, target)))
        write_npz(target, arrays)


def dataset_of(arrays: Arrays, **settings: Any) -> Dataset:
    """From arrays under their native keys, and the other arguments of a `Dataset`."""
    distances = arrays.get("distances")
    tested = ["pool"] if arrays.keys() & FIELDS else ["query", "gallery"]
    splits = {}
    for name, prefix in PREFIXES.items():
        columns = {field: arrays[prefix + field] for field in (*FIELDS, "labels") if prefix + field in arrays}
        if distances is not None and columns.pop("features", None) is not None and name in tested:
            raise InputError("give either features or distances, not both")
        if columns and name in ("query", "gallery") and name not in tested:
            raise InputError("give either one pool or a query and a gallery, not both")
        if columns or name in tested:
            splits[name] = split_from(columns, name, with_features=distances is None)
    return Dataset(**_as_arguments(splits), distances=distances, **settings)


def labelled_splits(query: Arrays, gallery: Arrays, audit: Audit, matrix: Array | None = None) -> tuple[Split, Split]:
    """The door for labels that come without features, by field. Without the gallery's ids, they are one pool's."""
    given = {"query": split_from(query, "query", with_features=False)}
    if any(column is not None for column in gallery.values()):
        given["gallery"] = split_from(gallery, "gallery", with_features=False)
        require_comparable_cameras(given["query"].cameras, given["gallery"].cameras)
    checked = _as_columns({name: checked_split(split, name, with_features=False) for name, split in given.items()})
    if len(checked) == 1:
        checked = {"pool": checked["query"]}
    corrected = audit_data(checked, _as_columns(given), Use(), audit, matrix)
    splits = [Split(**columns) for columns in corrected.values()]
    return splits[0], splits[-1]


# Splits


def columns_of(split: Split) -> Arrays:
    return {field: array for field, array in vars(split).items() if array is not None}


def split_from(columns: Arrays, name: str, with_features: bool) -> Split:
    """A split of these columns, by field. What is wrong with them is said under the split's name."""
    arrays = {field: as_array(given, f"{name} {field}") for field, given in columns.items() if given is not None}
    if not with_features:
        arrays["features"] = np.empty(0)
    for field in ("features", "ids"):
        if field not in arrays:
            raise InputError(f"{PREFIXES[name]}{field} is missing")
    return Split(**arrays)


def checked_split(split: Split, name: str, with_features: bool = True, as_given: bool = False) -> Split:
    """With an array of the right kind and length for every field. With `as_given`, a date may be any text."""
    features = as_features(split.features, name) if with_features else np.empty((split.ids.size, 0), np.float32)
    rows, width = features.shape
    if not rows:
        raise InputError(f"the {name} ids are empty")
    if rows != width == split.ids.size:
        raise InputError(
            f"{name} features are {rows:,} × {width:,}, with {width:,} ids; transpose them to a row per image"
        )
    columns = {"features": features}
    for field, given in columns_of(split).items():
        called = f"{name} {field}"
        match field:
            case "ids":
                columns[field] = as_ids(given, called, rows)
            case "cameras" | "clothes" | "tracks":
                columns[field] = as_labels(given, called, rows)
            case "files":
                columns[field] = as_text(as_column(given, called, rows))
            case "dates":
                columns[field] = as_days(given, called, rows, as_given)
            case "seen":
                columns[field] = as_labels(given, called, rows) == 1
            case "labels":
                columns[field] = as_column(given, called, rows)
            case "boxes":
                if given.shape != (rows, 4):
                    raise InputError(f"{called} must be of shape ({rows}, 4), not {given.shape}")
                columns[field] = given
    return Split(**columns)


def joined_splits(*splits: Split) -> Split:
    """The images of one after those of another, with the labels that all have."""
    columns = [columns_of(split) for split in splits]
    shared = [field for field in columns[0] if all(field in each for each in columns)]
    return Split(**{field: np.concatenate([each[field] for each in columns]) for field in shared})


def person_camera_codes(*splits: Split) -> list[Array]:
    """A number for each pair of person and camera, alike in all the splits; without cameras, for each person."""
    people = shared_codes(*(split.ids for split in splits))
    cameras = [split.cameras for split in splits if split.cameras is not None]
    if len(cameras) < len(splits):
        return people
    codes = joint_codes(np.concatenate(people), np.concatenate(shared_codes(*cameras)))
    return np.split(codes, np.cumsum([len(split) for split in splits]))[:-1]


def shown_in(split: Split, other: Split) -> Array:
    """Marks the images whose individual `other` shows too: under the same label, or in a copy of one of them."""
    copied = first_copies(other.features, split.features)[len(other) :] < len(other)
    own, theirs = shared_codes(split.ids, other.ids)
    return copied | np.isin(own, np.append(theirs, own[copied])) & ~is_junk(split.ids)


def distinct_splits(data: Dataset) -> dict[str, Split]:
    """By name; one pool is listed once, as "pool"."""
    tested = {"pool": data.gallery} if data.one_pool else {"query": data.query, "gallery": data.gallery}
    others = {"train": data.train, "multi_query": data.multi_query}
    return tested | {name: split for name, split in others.items() if split is not None}


def _as_arguments(splits: dict[str, Split]) -> dict[str, Any]:
    """The reverse of `distinct_splits`."""
    if "pool" not in splits:
        return splits
    return {name: splits[name] for name in splits if name != "pool"} | dict.fromkeys(
        ["query", "gallery"], splits["pool"]
    )


def _as_columns(splits: dict[str, Split]) -> dict[str, Columns]:
    return {name: columns_of(split) for name, split in splits.items()}


# Several images as one: tracklets, and Market-1501's multi-query setting


def track_starts(split: Split) -> Array:
    """For each image, the row of its track's first. Without tracks, its own."""
    if split.tracks is None:
        return np.arange(len(split))
    tracks = shared_codes(split.tracks)[0]
    if split.cameras is not None:  # trackers count afresh in each camera
        tracks = joint_codes(tracks, shared_codes(split.cameras)[0])
    tracks = np.where(is_junk(split.tracks), -1 - np.arange(len(split)), tracks)  # −1 is no track
    _, firsts, tracks = np.unique(tracks, return_index=True, return_inverse=True)
    return firsts[tracks]


def mean_of_tracks(split: Split, name: str) -> Split:
    starts = track_starts(split)
    mixed = np.extract(split.ids != split.ids[starts], split.tracks).tolist()  # type: ignore[arg-type]
    if mixed:
        raise InputError(f"the {name} track {mixed[0]!r} has two identities; give every track a name of its own")
    if split.clothes is not None and (split.clothes != split.clothes[starts]).any():
        split = replace(split, clothes=None)  # a track in two outfits has no label
    firsts, groups = np.unique(starts, return_inverse=True)
    return replace(split[firsts], features=group_means(split.features, groups))


def multi_query_means(query: Split, source: Split) -> Split:
    """A query keeps its own vector if it is junk, or if no image of `source` has its identity and camera."""
    if query.cameras is None or source.cameras is None:
        raise InputError("multi-query averages by identity and camera; add the cameras of the images to average")
    own, theirs = person_camera_codes(query, source)
    has_images = np.isin(own, theirs) & ~is_junk(query.ids)
    if not has_images.any():
        raise InputError("no multi_query image has the identity and camera of a query")
    features = query.features.copy()
    features[has_images] = group_means(source.features, theirs)[own[has_images]]
    return replace(query, features=features)


def group_means(features: Array, groups: Array) -> Array:
    """Summed in float64, a slice at a time so as not to hold all the features at that width."""
    members = csr_array((1 / np.bincount(groups)[groups], (groups, np.arange(len(groups)))))
    parts = spans(features.shape[1], DIMENSIONS_AT_ONCE)
    return np.hstack([(members @ features[:, part]).astype(features.dtype) for part in parts])


# The native file


def native_arrays(data: Dataset) -> Arrays:
    """Of the data as it was given, so that loading them gives the same `Dataset`."""
    arrays: Arrays = {}
    for name, split in data._uncorrected.items():
        columns = columns_of(split)
        columns |= {f"column {label}": column for label, column in by_name(columns.pop("labels", None)).items()}
        arrays |= {PREFIXES[name] + field: column for field, column in columns.items() if column.size}
    if data.distances is not None:
        arrays["distances"] = data.distances
    if data.synthetic:
        arrays["synthetic"] = np.array(True)
    if data.made_by:
        arrays["made_by"] = np.array(json.dumps(data.made_by))
    reading = {
        "as_given": data.as_given,
        "cameras": data._use.cameras != "any" and data._use.cameras,
        "benchmark": data.benchmark,
        "is_cut": bool(data.benchmark),  # into its queries and gallery
        "notes": data.notes,
    }
    if any(reading.values()):
        arrays["reading"] = np.array(json.dumps({key: value for key, value in reading.items() if value}))
    return arrays


def write_npz(path: Path, arrays: Arrays) -> None:
    """Python strings become NumPy's text, since NumPy would pickle them."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **{key: array.astype(str) if array.dtype == object else array for key, array in arrays.items()})


def cut_into_splits(columns: Arrays, rows: Arrays) -> Arrays:
    """The arrays of a native file, from columns that cover all images, and the rows of each split."""
    return {PREFIXES[split] + field: columns[field][rows[split]] for split in rows for field in columns}


def by_split_column(arrays: Arrays, table: str = "the labels") -> Arrays:
    """One pool's arrays, cut by the one called `split`."""
    given = as_text(as_column(arrays["split"], "split")).tolist()
    rows = rows_by_split(np.array([native_split(name, f"row {row}") for row, name in enumerate(given)]))
    for split in ("query", "gallery"):
        if split not in rows:
            raise InputError(f"{table}: no row has the split {split!r}")
    images = len(np.atleast_1d(arrays.get("features", given)))
    if images != len(given):
        raise InputError(f"it has {images:,} rows, but {table} has {len(given):,}")
    columns = {
        key: as_array(array, key) if key in ("features", "boxes") else as_column(array, key, images)
        for key, array in arrays.items()
        if key in (*FIELDS, "labels")
    }
    return {key: arrays[key] for key in arrays.keys() - {*columns, "split"}} | cut_into_splits(columns, rows)


def rows_by_split(splits: Array) -> Arrays:
    return {split: np.flatnonzero(splits == split) for split in PREFIXES if split in splits}


def digest(data: Dataset) -> str:
    """SHA-256 of the contents, whichever file format they came in."""
    sha = hashlib.sha256()
    for key, array in native_arrays(data).items():
        if key.endswith(("made_by", "dates", "boxes")) or "column " in key:  # a day that matters is in the notes
            continue
        sha.update(f"{key}{array.shape}".encode())
        is_text = array.dtype.kind in "UO"
        sha.update(
            "\0".join(array.ravel()).encode(errors="surrogatepass") if is_text else np.ascontiguousarray(array).data
        )
    return sha.hexdigest()
