"""What a method is given: checked features and cameras, and no identities but the training set's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_features, first_copies, require_same_width
from reidlib.checks.audit import audit_features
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
from reidlib.engine.space import FeatureSpace, strip_height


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
        require_comparable_cameras(cameras[0], cameras[-1])
        require_same_width(**features)
        if isinstance(train, Split):
            train = checked_split(train, "train")
            require_same_width(**features, train=train.features)
        elif train is not None:
            raise InputError("train must be a Split, such as data.train or reidlib.Split(features, ids, cameras)")
        audit_features(features, as_given)
        return cls._from(list(features.values()), cameras, train, device)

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


@dataclass(frozen=True)
class Method:
    """`code` may be "module:name", so that scikit-learn, which takes a second to import, is loaded only for use.

    Each of `needs` is given what the method will be given, and says what is lacking, or None.
    `checks` replace the usual ones, for a setting that means something else here.
    """

    label: str
    code: Callable | str
    defaults: Mapping[str, Any] = field(default_factory=dict)
    needs: tuple[Callable[[Any], str | None], ...] = ()
    checks: Mapping[str, Callable] = field(default_factory=dict)

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        code = resolve_name(self.code) if isinstance(self.code, str) else self.code
        return code(*arguments, **{**self.defaults, **settings})

    def why_not(self, given: Any) -> str | None:
        return next(filter(None, (need(given) for need in self.needs)), None)


def with_copies_merged(method: Callable[[Pool], RowBlocks], pool: Pool) -> RowBlocks:
    firsts, places = pool.first_copies()
    if len(firsts) == len(pool):
        return method(pool)
    rows, columns = places[: pool.queries], places[pool.first_gallery :]
    repeated = int(np.sum(np.bincount(rows) > 1))
    require_memory(4 * repeated * len(firsts), f"merging {repeated:,} copied queries", "remove the copies")
    found = _repeated(chain.from_iterable(method(pool.only(firsts))), rows.tolist())
    height = strip_height(len(columns))
    return (np.array(list(islice(found, height)))[:, columns] for _ in range(0, len(rows), height))


def _repeated(distinct: RowBlocks, rows: list[int]) -> RowBlocks:
    """The distinct rows arrive in order. Each is held only until its last copy."""
    last_use = {row: place for place, row in enumerate(rows)}
    held: dict[int, Array] = {}
    for place, row in enumerate(rows):
        if row not in held:
            held[row] = next(distinct).copy()
        yield held.pop(row) if place == last_use[row] else held[row]
