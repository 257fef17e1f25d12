"""A data set: queries, a gallery and perhaps a training set."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_array, as_blocks, as_features, as_matrix, as_text, require_same_width
from reidlib.checks.errors import InputError
from reidlib.checks.labels import (
    as_column,
    as_labels,
    joint_codes,
    require_comparable_cameras,
    shared_codes,
    warn_of_spellings,
)
from reidlib.checks.scales import warn_of_scales
from reidlib.data.files import replacing
from reidlib.data.names import KEY_NAMING

SPLITS = ("query", "gallery", "train")
FIELDS = ("features", "ids", "cameras", "files", "clothes", "tracks")
PREFIXES = {"pool": "", **{split: f"{split}_" for split in (*SPLITS, "multi_query")}}  # of each split's keys
KEYS = {"distances", *(prefix + field for prefix in PREFIXES.values() for field in FIELDS)}


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Images, one a row. `split[rows]` selects some.

    Parameters
    ----------
    features : array of shape (images, dimensions)
    ids : array of shape (images,)
        Identities, as numbers or text; −1 is junk.
    cameras, files, clothes, tracks : arrays of shape (images,), optional

    Examples
    --------
    >>> split = reidlib.Split([[0, 1], [2, 3], [4, 5]], ids=[7, 7, 8])
    >>> split[split.ids == 7]
    <2 images × 2 features>
    """

    features: Array
    ids: Array
    cameras: Array | None = None
    files: Array | None = None
    clothes: Array | None = None
    tracks: Array | None = None

    def __post_init__(self) -> None:
        vars(self).update({field: as_array(given, field) for field, given in columns_of(self).items()})
        for field in {"clothes", "tracks"} - columns_of(self).keys():  # scripts unpack vars(split) into four
            del vars(self)[field]

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Array | slice | int) -> Split:
        if isinstance(rows, int | np.integer):
            rows = np.array([rows])
        return replace(self, **{field: array[rows] for field, array in columns_of(self).items()})

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("it is a Split; pass its .features")

    def __repr__(self) -> str:
        return f"<{len(self):,} images × {self.features[:1].size:,} features>"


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

    def __post_init__(self) -> None:
        from reidlib.data.leaks import warn_of_doubts  # which needs this module's classes

        given = distinct_splits(self)
        if not all(isinstance(split, Split) for split in (self.query, self.gallery, *given.values())):
            raise InputError("a Dataset is made of Splits; for arrays, use Dataset.from_arrays")
        checked = {name: checked_split(split, name, self.distances is None) for name, split in given.items()}
        require_same_width(**(features := {name: split.features for name, split in checked.items()}))
        if "pool" in checked:
            checked["query"] = checked["gallery"] = checked.pop("pool")
        vars(self).update(checked)
        if self.distances is not None:
            matrix = as_matrix(self.distances, "the distances")
            (vars(self)["distances"],) = as_blocks(matrix, len(self.query), len(self.gallery), "ids")
        warn_of_scales(**features)
        _check_labels(given.values(), self.query, self.gallery)
        if self.distances is None:
            warn_of_doubts(self)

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
        from reidlib.data import grouping  # which needs this module's classes

        if self.distances is not None and (tracks or multi_query):
            raise InputError("averaging images needs their features, and the data has only distances")
        data = grouping.by_tracks(self) if tracks else self
        return grouping.multi_query(data) if multi_query else data

    @classmethod
    def from_arrays(
        cls, *, save_to: str | PathLike[str] | None = None, synthetic: bool = False, **arrays: ArrayLike | None
    ) -> Dataset:
        """Check arrays, warn of what looks like a mistake in them, and perhaps save them.

        Parameters
        ----------
        **arrays
            Named `{query,gallery,train,multi_query}_{features,ids,cameras,files,clothes,tracks}`, and shaped as in
            `Split`. Only the features and ids of the queries and the gallery are needed. For one pool, name those
            plain `features`, `ids` and so on. `distances` may stand in place of the features.
        save_to : path, optional
        synthetic : bool, default False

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
        data = assembled({key: value for key, value in arrays.items() if value is not None}, synthetic)
        if save_to is not None:
            data.save(save_to)
        return data

    def save(self, path: str | PathLike[str]) -> None:
        """Write the native file. As in NumPy, a name that does not end in `.npz` gets that added."""
        target = Path(path).expanduser()
        target = target if target.suffix.lower() == ".npz" else Path(f"{target}.npz")
        with replacing(target) as scratch, scratch.open("wb") as file:
            arrays: dict[str, Any] = _arrays(self)
            np.savez(file, **{key: a.astype(str) if a.dtype.kind == "O" else a for key, a in arrays.items()})


def assembled(arrays: Mapping[str, ArrayLike], synthetic: bool = False) -> Dataset:
    if unknown := arrays.keys() - KEYS:
        raise InputError(f"{min(unknown)} is not one of {KEY_NAMING}")
    distances = as_array(arrays["distances"], "the distances") if "distances" in arrays else None
    tested = ["pool"] if arrays.keys() & FIELDS else ["query", "gallery"]
    splits = {}
    for name, prefix in PREFIXES.items():
        columns = {f: as_array(arrays[prefix + f], f"{name} {f}") for f in FIELDS if prefix + f in arrays}
        if columns and name in ("query", "gallery") and name not in tested:
            raise InputError(
                f"give either one pool or a query and a gallery, not both {min(arrays.keys() & FIELDS)} and {prefix}…"
            )
        if distances is not None:
            if "features" in columns and name in tested:
                raise InputError("give either features or distances, not both")
            columns["features"] = np.empty(0)
        if columns.keys() - {"features"} or name in tested or (columns and distances is None):
            if missing := [field for field in FIELDS[:2] if field not in columns]:
                raise InputError(f"{prefix}{missing[0]} is missing")
            splits[name] = Split(**columns)
    query, gallery = splits[tested[0]], splits[tested[-1]]
    return Dataset(
        query, gallery, splits.get("train"), synthetic, multi_query=splits.get("multi_query"), distances=distances
    )


def cut_into_splits(columns: Mapping[str, Array], rows: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays of a native file, from columns that cover all images, and the rows of each split."""
    needed = () if len(rows.get("pool", ())) else SPLITS[:2]
    splits = {split: chosen for split, chosen in rows.items() if len(chosen) or split in needed}
    return {
        PREFIXES[split] + field: column[chosen] for split, chosen in splits.items() for field, column in columns.items()
    }


def distinct_splits(data: Dataset) -> dict[str, Split]:
    """By name; one pool is listed once, as "pool"."""
    tested = {"pool": data.gallery} if data.one_pool else {"query": data.query, "gallery": data.gallery}
    others = {"train": data.train, "multi_query": data.multi_query}
    return tested | {name: split for name, split in others.items() if split is not None}


def columns_of(split: Split) -> dict[str, Array]:
    return {field: array for field, array in vars(split).items() if array is not None}


def person_camera_codes(*splits: Split) -> list[Array]:
    """A number for each pair of person and camera, alike in all the splits; without cameras, for each person."""
    codes = np.concatenate(shared_codes(*(split.ids for split in splits)))
    if len(cameras := [split.cameras for split in splits if split.cameras is not None]) == len(splits):
        codes = joint_codes(codes, np.concatenate(shared_codes(*cameras)))
    return np.split(codes, np.cumsum([len(split) for split in splits[:-1]], dtype=int))


def checked_split(split: Split, name: str, with_features: bool = True) -> Split:
    features = as_features(split.features, name) if with_features else np.empty((split.ids.size, 0), np.float32)
    rows, width = features.shape
    if not rows:
        raise InputError(f"the {name} ids are empty")
    if rows != width == split.ids.size:
        raise InputError(
            f"{name} features are {rows:,} × {width:,}, with {width:,} ids; transpose them to a row per image"
        )
    labels = {
        field: as_text(as_column(given, f"{name} files", rows))
        if field == "files"
        else as_labels(given, f"{name} {field}", rows)
        for field, given in columns_of(split).items()
        if field != "features"
    }
    return Split(features, **labels)


def labelled_splits(query: Mapping[str, Any], gallery: Mapping[str, Any]) -> tuple[Split, Split]:
    """The door for labels that come without features, by field. Without the gallery's ids, they are one pool's."""
    given = {}
    for name, labels in {"query": query, "gallery": gallery}.items():
        columns = {field: as_array(column, f"{name} {field}") for field, column in labels.items() if column is not None}
        if "ids" in columns:
            given[name] = Split(np.empty(0), **columns)
        elif columns or name == "query":
            raise InputError(f"{name}_ids is missing")
    splits = [checked_split(split, name, with_features=False) for name, split in given.items()]
    _check_labels(given.values(), splits[0], splits[-1])
    return splits[0], splits[-1]


def digest(data: Dataset) -> str:
    """SHA-256 of the contents, whichever file format they came in."""
    sha = hashlib.sha256()
    for key, array in _arrays(data).items():
        sha.update(f"{key}{array.shape}".encode())
        is_text = array.dtype.kind in "UO"
        sha.update("\0".join(array).encode(errors="surrogatepass") if is_text else np.ascontiguousarray(array).data)
    return sha.hexdigest()


def _check_labels(as_typed: Iterable[Split], query: Split, gallery: Split) -> None:
    warn_of_spellings("ids", *(split.ids for split in as_typed))
    warn_of_spellings("cameras", *(split.cameras for split in as_typed))
    require_comparable_cameras(query.cameras, gallery.cameras)


def _arrays(data: Dataset) -> dict[str, Array]:
    splits = distinct_splits(data).items()
    arrays = {PREFIXES[name] + field: a for name, split in splits for field, a in columns_of(split).items() if a.size}
    arrays |= {} if data.distances is None else {"distances": data.distances}
    return arrays | ({"synthetic": np.array(True)} if data.synthetic else {})
