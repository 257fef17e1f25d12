"""Images with their labels: the queries, the gallery or the training set."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from reidlib.checks.arrays import Array, Arrays, as_array, as_features, as_text, first_copies
from reidlib.checks.errors import InputError
from reidlib.checks.labels import Column, as_column, as_days, as_labels, is_junk, joint_codes, shared_codes
from reidlib.data.names import PREFIXES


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

    def __post_init__(self) -> None:
        for field, given in list(vars(self).items()):
            if given is not None:
                vars(self)[field] = as_array(given, field)
            elif field in ("clothes", "tracks", "dates"):  # scripts unpack vars(split) into the first four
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


Training = Split | None  # the training set, if the data has one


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
