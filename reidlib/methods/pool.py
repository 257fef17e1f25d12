"""What a method is given: checked features and cameras, and no identities but the training set's."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, TwoArrays, as_features, first_copies, require_same_width
from reidlib.checks.errors import InputError
from reidlib.checks.labels import (
    Column,
    Labels,
    as_labels,
    joint_codes,
    require_comparable_cameras,
    shared_codes,
    warn_of_spellings,
)
from reidlib.checks.scales import warn_of_scales
from reidlib.data.dataset import Split, checked_split
from reidlib.data.split import Training
from reidlib.neighbours.space import FeatureSpace
from reidlib.work.blocks import Blocks
from reidlib.work.devices import HOST, Device


@dataclass(frozen=True, eq=False)
class Pool:
    """The test images, numbered in one sequence. The first so many are `queries`, and the gallery runs from
    `first_gallery` to the end. So an image can be both, as every image of one pool is.

    The features stay in the caller's one or two arrays, the `parts`, as joining those would copy them once more.
    `cameras` are numbered from 0.
    """

    parts: list[Array]
    queries: int
    first_gallery: int
    cameras: Column = None
    train: Training = None
    device: Device = HOST

    @classmethod
    def checked(
        cls,
        query: ArrayLike,
        gallery: ArrayLike | None = None,
        query_cameras: Labels = None,
        gallery_cameras: Labels = None,
        train: Training = None,
        device: Device = HOST,
    ) -> Self:
        """The door for arrays. Without a gallery, the queries are one pool."""
        given = {"query": (query, query_cameras)}
        if gallery is not None:
            given["gallery"] = gallery, gallery_cameras
        elif gallery_cameras is not None:
            raise InputError("gallery_cameras needs a gallery; one pool has only query_cameras")
        features, cameras = {}, []
        for name, (values, column) in given.items():
            features[name] = as_features(values, name)
            cameras.append(None if column is None else as_labels(column, f"{name} cameras", len(features[name])))
        warn_of_spellings("cameras", query_cameras, gallery_cameras)
        require_comparable_cameras(cameras[0], cameras[-1])
        require_same_width(**features)
        if isinstance(train, Split):
            train = checked_split(train, "train")
            require_same_width(**features, train=train.features)
        elif train is not None:
            raise InputError("train must be a Split, such as data.train or reidlib.Split(features, ids, cameras)")
        warn_of_scales(**features)
        return cls._from(list(features.values()), cameras, train, device)

    @classmethod
    def of(cls, query: Split, gallery: Split, train: Training = None, device: Device = HOST) -> Self:
        """From the splits of a `Dataset`, which has checked them."""
        if not gallery.features.size:
            raise InputError("the data has distances and no features, so it can be scored, but no method can run on it")
        splits = [gallery] if query is gallery else [query, gallery]
        return cls._from([split.features for split in splits], [split.cameras for split in splits], train, device)

    @classmethod
    def _from(cls, parts: list[Array], cameras: list[Array | None], train: Training, device: Device) -> Self:
        known = [column for column in cameras if column is not None]
        codes = np.concatenate(shared_codes(*known)) if known else None
        return cls(parts, len(parts[0]), sum(map(len, parts[:-1])), codes, train, device)

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    @property
    def query(self) -> Array:
        return self.parts[0][: self.queries]

    @property
    def gallery(self) -> Array:
        return self.parts[-1][self.first_gallery - len(self) :]

    @property
    def camera_codes(self) -> Array:
        """All 0 where there are no cameras."""
        return np.zeros(len(self), int) if self.cameras is None else self.cameras

    def first_copies(self) -> TwoArrays:
        """The first image of each kind, a kind having the same features and camera; and each image's kind."""
        return first_appearances(joint_codes(first_copies(*self.parts), self.camera_codes))

    def only(self, rows: Array) -> Self:
        """These images, whose numbers ascend, all of them as the gallery."""
        cameras = None if self.cameras is None else shared_codes(self.cameras[rows])[0]
        queries = int(rows.searchsorted(self.queries))
        return replace(self, parts=[self.stacked()[rows]], queries=queries, first_gallery=0, cameras=cameras)

    def stacked(self) -> Array:
        """A new array of all the features, to change in place."""
        return np.concatenate(self.parts)

    def moved_to(self, stacked: Array) -> Self:
        return replace(self, parts=[stacked])

    def space(self) -> FeatureSpace:
        return FeatureSpace(*self.parts, queries=self.queries, first_gallery=self.first_gallery, device=self.device)

    def blocks(self) -> Blocks:
        """Squared Euclidean distances."""
        return self.space().blocks()


def first_appearances(codes: Array) -> TwoArrays:
    """Where each code first appears, in order; and the codes, numbered from 0 in that order."""
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    return np.unique(firsts[places], return_inverse=True)
