"""What all methods have in common: an entry in a table, and the `Pool` of images that they are given.

A pool has checked features and cameras, and no identities but the training set's. So no method can see the answers.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, first_copies, require_same_width
from reidlib.checks.errors import InputError
from reidlib.checks.labels import (
    Column,
    Labels,
    as_labels,
    joint_codes,
    require_comparable_cameras,
    shared_codes,
)
from reidlib.checks.limits import require_memory
from reidlib.core.data import Split, checked_split
from reidlib.engine.blocks import Blocks, RowBlocks
from reidlib.engine.devices import HOST, Device
from reidlib.engine.space import FeatureSpace, checked_features, strip_height


@dataclass(frozen=True)
class Method:
    """An entry in the table of metrics or of re-rankers. Calling it calls its `code`, with the `defaults` filled in.

    Each of `needs` is given the training set (for a metric) or the `Pool` (for a re-ranker), and says what that lacks.
    `checks` replace the usual ones, for a setting that means something else here.
    `copies_crowd` if it looks for neighbours among queries and gallery together, and takes copies for other images.
    """

    label: str
    code: Callable[..., Any]
    defaults: Mapping[str, float] = field(default_factory=dict)
    needs: tuple[Callable[..., str | None], ...] = ()
    checks: Mapping[str, Callable[[object, str], float]] = field(default_factory=dict)
    copies_crowd: bool = False

    def __call__(self, *arguments: object, **settings: float) -> Any:
        return self.code(*arguments, **{**self.defaults, **settings})

    def why_not(self, given: Pool | Split | None) -> str | None:
        """Why it cannot run on this, or None if it can."""
        for need in self.needs:
            if reason := need(given):
                return reason
        return None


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
    train: Split | None = None
    device: Device = HOST

    @classmethod
    def checked(
        cls,
        query: ArrayLike,
        gallery: ArrayLike | None = None,
        query_cameras: Labels = None,
        gallery_cameras: Labels = None,
        train: Split | None = None,
        device: Device = HOST,
        as_given: bool = False,
        *,
        by_angle: bool = False,
        reranking: bool = False,
    ) -> Self:
        """From a caller's arrays. Without a gallery, the queries are one pool. The last three are for the audit."""
        if gallery is None and gallery_cameras is not None:
            raise InputError("gallery_cameras needs a gallery; one pool has only query_cameras")
        parts = checked_features(query, gallery, as_given, by_angle=by_angle, reranking=reranking)
        cameras = [
            None if column is None else as_labels(column, f"{name} cameras", len(part))
            for name, part, column in zip(("query", "gallery"), parts, (query_cameras, gallery_cameras), strict=False)
        ]
        require_comparable_cameras(cameras[0], cameras[-1])
        if isinstance(train, Split):
            train = checked_split(train, "train", as_given=as_given)
            require_same_width(gallery=parts[-1], train=train.features)
        elif train is not None:
            raise InputError("train must be a Split, such as data.train or reidlib.Split(features, ids, cameras)")
        return cls._from(parts, cameras, train, device)

    @classmethod
    def of(cls, query: Split, gallery: Split, train: Split | None = None, device: Device = HOST) -> Self:
        """From the splits of a `Dataset`, which has checked them."""
        if not gallery.features.size:
            raise InputError("the data has distances and no features, so it can be scored, but no method can run on it")
        splits = [gallery] if query is gallery else [query, gallery]
        return cls._from([split.features for split in splits], [split.cameras for split in splits], train, device)

    @classmethod
    def _from(cls, parts: list[Array], cameras: list[Array | None], train: Split | None, device: Device) -> Self:
        known = [column for column in cameras if column is not None]
        codes = np.concatenate(shared_codes(*known)) if known else None
        first_gallery = len(parts[0]) if len(parts) == 2 else 0
        return cls(parts, len(parts[0]), first_gallery, codes, train, device)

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

    def first_copies(self) -> tuple[Array, Array]:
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
        """The same images, with these features."""
        return replace(self, parts=[stacked])

    def space(self) -> FeatureSpace:
        return FeatureSpace(*self.parts, queries=self.queries, first_gallery=self.first_gallery, device=self.device)

    def blocks(self) -> Blocks:
        """Squared Euclidean distances."""
        return self.space().blocks()


def first_appearances(codes: Array) -> tuple[Array, Array]:
    """Where each code first appears, in order; and the codes, numbered from 0 in that order."""
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    return np.unique(firsts[places], return_inverse=True)


def with_copies_merged(method: Callable[[Pool], RowBlocks], pool: Pool) -> RowBlocks:
    """Run the method on one image of each kind, and give every copy the row or column of its kind."""
    firsts, kind = pool.first_copies()
    if len(firsts) == len(pool):
        return method(pool)
    rows, columns = kind[: pool.queries], kind[pool.first_gallery :]
    repeated = int(np.sum(np.bincount(rows) > 1))
    require_memory(4 * repeated * len(firsts), f"merging {repeated:,} copied queries", "remove the copies")
    distinct_rows = chain.from_iterable(method(pool.only(firsts)))
    all_rows = _repeated(distinct_rows, rows.tolist())
    height = strip_height(len(columns))
    return (np.array(list(islice(all_rows, height)))[:, columns] for _ in range(0, len(rows), height))


def _repeated(distinct: RowBlocks, rows: list[int]) -> RowBlocks:
    """The distinct rows arrive in order. Each is held only until its last copy."""
    last_use = {row: place for place, row in enumerate(rows)}
    held: dict[int, Array] = {}
    for place, row in enumerate(rows):
        if row not in held:
            held[row] = next(distinct).copy()
        yield held.pop(row) if place == last_use[row] else held[row]
