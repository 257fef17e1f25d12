"""Images with their labels: the queries, the gallery or the training set."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Iterable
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
from reidlib.checks.audit import warn_of_scales
from reidlib.checks.errors import InputError
from reidlib.checks.files import FilePath, replacing
from reidlib.checks.labels import (
    Column,
    as_column,
    as_days,
    as_labels,
    is_junk,
    joint_codes,
    require_comparable_cameras,
    shared_codes,
    warn_of_spellings,
)
from reidlib.checks.names import FIELDS, KEY_NAMING, KEYS, PREFIXES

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

    def __post_init__(self) -> None:
        for field, given in list(vars(self).items()):
            if given is not None:
                vars(self)[field] = as_array(given, field)
            elif field in ("clothes", "tracks", "dates", "seen"):  # scripts unpack vars(split) into the first four
                del vars(self)[field]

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


def checked_split(split: Split, name: str, with_features: bool = True) -> Split:
    features = as_features(split.features, name) if with_features else np.empty((split.ids.size, 0), np.float32)
    rows, width = features.shape
    if not rows:
        raise InputError(f"the {name} ids are empty")
    if rows != width == split.ids.size:
        raise InputError(
            f"{name} features are {rows:,} × {width:,}, with {width:,} ids; transpose them to a row per image"
        )
    columns = columns_of(split) | {"features": features}
    for field, given in columns.items():
        if field == "files":
            columns[field] = as_text(as_column(given, f"{name} files", rows))
        elif field == "dates":
            columns[field] = as_days(given, f"{name} dates", rows)
        elif field == "seen":
            columns[field] = as_labels(given, f"{name} seen", rows) != 0
        elif field != "features":
            columns[field] = as_labels(given, f"{name} {field}", rows)
    return Split(**columns)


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


@dataclass(frozen=True, eq=False)
class Dataset:
    """Checked features and labels. Get one from `reidlib.load` or `Dataset.from_arrays`.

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
    multi_query: Split | None = dataclasses.field(default=None, repr=False, kw_only=True)
    distances: Array | None = dataclasses.field(default=None, repr=False, kw_only=True)
    made_by: Any = dataclasses.field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        given = distinct_splits(self)
        if not all(isinstance(split, Split) for split in (self.query, self.gallery, *given.values())):
            raise InputError("a Dataset is made of Splits; for arrays, use Dataset.from_arrays")
        checked = {name: checked_split(split, name, self.distances is None) for name, split in given.items()}
        features = {name: split.features for name, split in checked.items()}
        require_same_width(**features)
        vars(self).update(_as_arguments(checked))
        warn_of_scales(**features)
        _check_labels(given.values(), self.query, self.gallery)
        if self.distances is None:
            from reidlib.core.leaks import warn_of_copies

            warn_of_copies(self.query, self.gallery, self.train)
        else:
            vars(self)["distances"] = as_matrix(self.distances, "the distances")
            require_shape(self.distances.shape, (len(self.query), len(self.gallery)), "ids")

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
            tracked = {name: split for name, split in distinct_splits(data).items() if split.tracks is not None}
            if not tracked:
                raise InputError("the data has no tracks; add query_tracks or gallery_tracks, or a track column")
            data = replace(data, **_as_arguments({name: mean_of_tracks(tracked[name], name) for name in tracked}))
        if multi_query:
            if data.one_pool:
                raise InputError("multi-query needs queries apart from the gallery, and the data is one pool")
            data = replace(data, query=multi_query_means(data.query, data.multi_query or data.query), multi_query=None)
        return data

    @classmethod
    def from_arrays(
        cls,
        *,
        save_to: FilePath | None = None,
        synthetic: bool = False,
        made_by: Any = None,
        **arrays: ArrayLike | None,
    ) -> Dataset:
        """Check arrays, warn of what looks like a mistake in them, and perhaps save them.

        Parameters
        ----------
        **arrays
            Named `{query,gallery,train,multi_query}_{features,ids,cameras,files,clothes,tracks,dates}`, and shaped as
            in `Split`. Only the features and ids of the queries and the gallery are needed. For one pool, name those
            plain `features`, `ids` and so on. `distances` may stand in place of the features.
        save_to : path, optional
        synthetic : bool, default False
        made_by : list of dict, optional

        Returns
        -------
        Dataset

        Examples
        --------
        >>> reidlib.Dataset.from_arrays(
        ...     query_features=[[0.9]], query_ids=["Ada"], gallery_features=[[0], [1]], gallery_ids=["Bo", "Ada"]
        ... ).gallery
        <2 images × 1 features>
        """
        given = {key: array for key, array in arrays.items() if array is not None}
        unknown = given.keys() - KEYS
        if unknown:
            raise InputError(f"{min(unknown)} is not one of {KEY_NAMING}")
        distances: Any = given.get("distances")
        tested = ["pool"] if given.keys() & FIELDS else ["query", "gallery"]
        splits = {}
        for name, prefix in PREFIXES.items():
            columns = {field: given[prefix + field] for field in FIELDS if prefix + field in given}
            if distances is not None and columns.pop("features", None) is not None and name in tested:
                raise InputError("give either features or distances, not both")
            if columns and name in ("query", "gallery") and name not in tested:
                raise InputError("give either one pool or a query and a gallery, not both")
            if columns or name in tested:
                splits[name] = split_from(columns, name, with_features=distances is None)
        data = cls(**_as_arguments(splits), synthetic=synthetic, distances=distances, made_by=made_by)
        if save_to is not None:
            data.save(save_to)
        return data

    def save(self, path: FilePath) -> None:
        """Write the native file. As in NumPy, a name that does not end in `.npz` gets that added."""
        target = Path(path).expanduser()
        if target.suffix.lower() != ".npz":
            target = Path(f"{target}.npz")
        write_npz(target, native_arrays(self))


def write_npz(path: Path, arrays: Arrays) -> None:
    """Python strings become NumPy's text, since NumPy would pickle them."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **{key: array.astype(str) if array.dtype == object else array for key, array in arrays.items()})


def cut_into_splits(columns: Arrays, rows: Arrays) -> Arrays:
    """The arrays of a native file, from columns that cover all images, and the rows of each split."""
    return {PREFIXES[split] + field: columns[field][rows[split]] for split in rows for field in columns}


def rows_by_split(splits: Array) -> Arrays:
    return {split: np.flatnonzero(splits == split) for split in PREFIXES if split in splits}


def distinct_splits(data: Dataset) -> dict[str, Split]:
    """By name; one pool is listed once, as "pool"."""
    tested = {"pool": data.gallery} if data.one_pool else {"query": data.query, "gallery": data.gallery}
    others = {"train": data.train, "multi_query": data.multi_query}
    return tested | {name: split for name, split in others.items() if split is not None}


def labelled_splits(query: Arrays, gallery: Arrays) -> tuple[Split, Split]:
    """The door for labels that come without features, by field. Without the gallery's ids, they are one pool's."""
    given = {"query": split_from(query, "query", with_features=False)}
    if any(column is not None for column in gallery.values()):
        given["gallery"] = split_from(gallery, "gallery", with_features=False)
    splits = [checked_split(split, name, with_features=False) for name, split in given.items()]
    _check_labels(given.values(), splits[0], splits[-1])
    return splits[0], splits[-1]


def native_arrays(data: Dataset) -> Arrays:
    arrays = {
        PREFIXES[name] + field: column
        for name, split in distinct_splits(data).items()
        for field, column in columns_of(split).items()
        if column.size
    }
    if data.distances is not None:
        arrays["distances"] = data.distances
    if data.synthetic:
        arrays["synthetic"] = np.array(True)
    if data.made_by:
        arrays["made_by"] = np.array(json.dumps(data.made_by))
    return arrays


def digest(data: Dataset) -> str:
    """SHA-256 of the contents, whichever file format they came in."""
    sha = hashlib.sha256()
    for key, array in native_arrays(data).items():
        if key.endswith(("made_by", "dates")):  # no score depends on these
            continue
        sha.update(f"{key}{array.shape}".encode())
        is_text = array.dtype.kind in "UO"
        sha.update("\0".join(array).encode(errors="surrogatepass") if is_text else np.ascontiguousarray(array).data)
    return sha.hexdigest()


def _check_labels(as_typed: Iterable[Split], query: Split, gallery: Split) -> None:
    warn_of_spellings("ids", *(split.ids for split in as_typed))
    warn_of_spellings("cameras", *(split.cameras for split in as_typed))
    require_comparable_cameras(query.cameras, gallery.cameras)


def _as_arguments(splits: dict) -> dict:
    """The reverse of `distinct_splits`."""
    if "pool" in splits:
        splits["query"] = splits["gallery"] = splits.pop("pool")
    return splits


def track_starts(split: Split) -> Array:
    """For each image, the row of its track's first. Without tracks, its own."""
    if split.tracks is None:
        return np.arange(len(split))
    tracks = shared_codes(split.tracks)[0]
    if split.cameras is not None:  # trackers count afresh in each camera
        tracks = joint_codes(tracks, shared_codes(split.cameras)[0])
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
