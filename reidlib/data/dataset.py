"""A data set: queries, a gallery and perhaps a training set."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from reidlib.arrays import LARGEST_FEATURE, Array, as_array, as_features, first_copies, require_same_width
from reidlib.errors import InputError, warn
from reidlib.files import replacing
from reidlib.labels import as_column, as_labels, is_junk, shared_codes

SPLITS = ("query", "gallery", "train")
FIELDS = ("features", "ids", "cameras", "files")
KEYS = {f"{split}_{field}" for split in SPLITS for field in FIELDS}
KEY_NAMING = "{query,gallery,train}_{features,ids,cameras,files}"


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Images, one a row. `cameras` and `files` are None where they are not known."""

    features: Array
    ids: Array
    cameras: Array | None = None
    files: Array | None = None

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Array | slice | int) -> "Split":
        if isinstance(rows, int | np.integer):
            rows = np.array([rows])
        return replace(self, **{field: array[rows] for field, array in vars(self).items() if array is not None})

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("it is a Split; pass its .features")

    def __repr__(self) -> str:
        return f"<{len(self):,} images × {self.features.shape[1]:,} features>"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Build one with `reidlib.load` or `Dataset.from_arrays`, which check what they are given."""

    query: Split
    gallery: Split
    train: Split | None = None
    synthetic: bool = False

    def __post_init__(self) -> None:
        if not all(isinstance(split, Split) for split in (self.query, self.gallery, *splits_of(self).values())):
            raise InputError("a Dataset is made of Splits; for arrays, use Dataset.from_arrays")

    @classmethod
    def from_arrays(
        cls,
        *,
        save_to: str | PathLike[str] | None = None,
        synthetic: bool = False,
        **arrays: ArrayLike | None,
    ) -> "Dataset":
        """Check arrays named `{query,gallery,train}_{features,ids,cameras,files}`, and perhaps save them.

        The training set, cameras and files are optional. `synthetic=True` has the report say so.
        """
        given = {key: value for key, value in arrays.items() if value is not None}
        if unknown := given.keys() - KEYS:
            raise InputError(f"{min(unknown)} is not one of {KEY_NAMING}")
        has_train = any(key.startswith("train_") for key in given)
        splits = {
            name: _checked_split(name, **{field: given.get(f"{name}_{field}") for field in FIELDS})
            for name in SPLITS
            if name != "train" or has_train
        }
        require_same_width(**{name: split.features for name, split in splits.items()})
        data = cls(splits["query"], splits["gallery"], splits.get("train"), synthetic)
        if (data.query.cameras is None) != (data.gallery.cameras is None):
            raise InputError("give both query_cameras and gallery_cameras, or neither")
        _warn_of_leaks(data)
        if len(data.gallery) > 1 and np.ptp(data.gallery.features, axis=0).max() < 1 / LARGEST_FEATURE:
            warn("the gallery's features are all the same, or too small to tell apart, so the scores are chance")
        if save_to is not None:
            data.save(save_to)
        return data

    def save(self, path: str | PathLike[str]) -> None:
        """Write the native file. As in NumPy, a name that does not end in `.npz` gets that added."""
        target = Path(path).expanduser()
        with (
            replacing(target if target.suffix.lower() == ".npz" else Path(f"{target}.npz")) as scratch,
            scratch.open("wb") as file,
        ):
            np.savez(file, allow_pickle=False, **_arrays(self))


def splits_of(data: Dataset) -> dict[str, Split]:
    return {name: split for name in SPLITS if (split := getattr(data, name)) is not None}


def checked_training_set(train: Split | None, query: Array) -> Split | None:
    if train is None:
        return None
    if not isinstance(train, Split):
        raise InputError("train must be a Split, such as data.train or reidlib.Split(features, ids, cameras)")
    train = _checked_split("train", **vars(train))
    require_same_width(query=query, train=train.features)
    return train


def warn_of_stray_keys(path: Path, keys: Collection[str], known: Collection[str], naming: str) -> None:
    """A misspelt key for the cameras would silently switch the same-camera rule off."""
    strays = [key for key in keys if key not in known and (key.lower().startswith(SPLITS) or "cam" in key.lower())]
    if strays:
        warn(f"{path}: {', '.join(sorted(strays)[:6])} not used; the keys are {naming}")


def digest(data: Dataset) -> str:
    """SHA-256 of the contents, whichever file format they came in."""
    sha = hashlib.sha256()
    for key, array in _arrays(data).items():
        sha.update(f"{key}{array.shape}".encode())
        sha.update("\0".join(array).encode() if array.dtype.kind == "U" else np.ascontiguousarray(array).data)
    return sha.hexdigest()


def without_cameras(data: Dataset) -> Dataset:
    splits = {name: replace(split, cameras=None) for name, split in splits_of(data).items()}
    bare = Dataset(splits["query"], splits["gallery"], splits.get("train"), data.synthetic)
    _warn_of_leaks(bare)
    return bare


def from_rows(everything: Mapping[str, Array | None], rows: Mapping[str, Array]) -> Dataset:
    """Cut columns that cover all images into splits, given the rows of each."""
    arrays = {
        f"{split}_{field}": column[chosen]
        for split, chosen in rows.items()
        for field, column in everything.items()
        if column is not None and (len(chosen) or split != "train")
    }
    return Dataset.from_arrays(save_to=None, synthetic=False, **arrays)


def _arrays(data: Dataset) -> dict[str, Array]:
    arrays = {
        f"{name}_{field}": array
        for name, split in splits_of(data).items()
        for field, array in vars(split).items()
        if array is not None
    }
    return arrays | ({"synthetic": np.array(True)} if data.synthetic else {})


def _checked_split(
    name: str, features: ArrayLike | None, ids: ArrayLike | None, cameras: ArrayLike | None, files: ArrayLike | None
) -> Split:
    if features is None or ids is None:
        raise InputError(f"{name}_{'features' if features is None else 'ids'} is missing")
    features = as_features(features, name)
    rows, width = features.shape
    if rows != width == as_array(ids, f"{name} ids").size:
        raise InputError(
            f"{name} features are {rows:,} × {width:,}, with {width:,} ids; transpose them to a row per image"
        )
    return Split(
        features,
        as_labels(ids, f"{name} ids", rows),
        None if cameras is None else as_labels(cameras, f"{name} cameras", rows),
        None if files is None else as_column(files, f"{name} files", rows).astype(str),
    )


def _warn_of_leaks(data: Dataset) -> None:
    """Two rows are the same image if they share their features, or their file name and identity."""
    splits = list(splits_of(data).values())
    ends = np.cumsum([len(split) for split in splits])
    ids = np.concatenate(shared_codes(*(split.ids for split in splits)))
    keys = [first_copies(*(split.features for split in splits))]
    if len(files := [split.files for split in splits if split.files is not None]) == len(splits):
        names = np.concatenate(files)
        named = shared_codes(names)[0] * len(ids) + ids
        keys.append(np.where(names == "", -1 - np.arange(len(ids)), named))

    if leaked := np.any([np.isin(key[: ends[1]], key[ends[1] :]) for key in keys], axis=0).sum():
        warn(f"{leaked:,} query or gallery images are also in the training set, which inflates the scores")

    query, gallery = slice(ends[0]), slice(ends[0], ends[1])
    finds_itself = np.zeros(ends[0], bool)
    for key in keys:
        image = shared_codes(key)[0] * len(ids) + ids
        copies = _occurrences(image[query], image[gallery])
        if data.query.cameras is not None and data.gallery.cameras is not None:
            cameras = np.concatenate(shared_codes(data.query.cameras, data.gallery.cameras))
            shot = shared_codes(image[: ends[1]])[0] * len(ids) + cameras
            copies -= _occurrences(shot[query], shot[gallery])
        finds_itself |= copies > 0
    if count := (finds_itself & ~is_junk(data.query.ids)).sum():
        warn(f"{count:,} queries have their own image in the gallery, where it counts as a match")


def _occurrences(values: Array, among: Array) -> Array:
    ordered = np.sort(among)
    return np.searchsorted(ordered, values, side="right") - np.searchsorted(ordered, values)
