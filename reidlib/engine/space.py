"""Queries and gallery as one pool of images, and the squared distances within it.

All those distances would not fit in memory, so a `Space` gives them on demand: a rectangle at a time (`tile`), for
listed pairs (`pairs`), or from the queries to the gallery (`blocks`). `FeatureSpace` computes them from features.
`GivenDistances`, at the end, reads them from matrices; only `reidlib.compat` needs it.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import (
    Array,
    Arrays,
    as_features,
    as_matrix,
    first_copies,
    require_finite,
    require_rankable,
    require_same_width,
    row_products,
    spans,
)
from reidlib.checks.audit import audit_features
from reidlib.checks.errors import InputError
from reidlib.engine.blocks import Blocks, with_starts
from reidlib.engine.devices import HOST, Device, DeviceArray
from reidlib.engine.threads import by_rows

STRIP_ROWS = 256  # tall enough for a matrix product to run at full speed
STRIP_BYTES = 2**27
PAIR_BYTES = 2**18  # small enough to stay in the CPU's cache
ORIGIN_SAMPLE = 63  # images, whose median is the origin


def checked_features(
    query: ArrayLike, gallery: ArrayLike | None, as_given: bool, *, by_angle: bool = False, reranking: bool = False
) -> list[Array]:
    """The caller's features as the parts of a `FeatureSpace`: the queries and the gallery, or one pool."""
    features = {"query": as_features(query, "query")}
    if gallery is not None:
        features["gallery"] = as_features(gallery, "gallery")
    require_same_width(**features)
    audit_features(features, as_given, by_angle=by_angle, reranking=reranking)
    return list(features.values())


class Space(ABC):
    """Images, and the distances between them."""

    queries: int  # the first so many images
    first_gallery: int  # the gallery runs from here to the end, so it may include the queries
    size: int
    first_copy: Array  # for each image, the first image that is identical to it
    device: Device = HOST

    @abstractmethod
    def tile(self, rows: slice, columns: slice) -> DeviceArray:
        """A new float32 array, on the device, of the distances between two runs of images. Rounding may go below 0."""

    @abstractmethod
    def pairs(self, left: Array, right: Array) -> Array:
        """The distance from each image of `left` to the image at the same place in `right`."""

    def blocks(self) -> Blocks:
        """The query×gallery distances, a few hundred rows at a time."""
        gallery = slice(self.first_gallery, self.size)
        shape = self.queries, self.size - self.first_gallery
        copies = copied_columns(self.first_copy[gallery])

        def strip(rows: slice) -> list[Array]:
            return [tidy(self.device.get(self.tile(rows, gallery)), copies)]

        return Blocks(shape, strip_height(shape[1]), strip)


class FeatureSpace(Space):
    """Distances as |x|² + |y|² − 2 x·y, in float32.

    That sum cancels badly far from the origin, so the origin is moved among the gallery. It is a median
    and not a mean so that whole numbers stay whole, and their ties exact.

    The images are the rows of the `parts`. By default the first part is the queries, and the last the gallery.
    """

    def __init__(
        self,
        *parts: Array,
        queries: int = 0,
        first_gallery: int | None = None,
        origin: Array | None = None,
        device: Device = HOST,
    ) -> None:
        self.size = sum(map(len, parts))
        self.queries = queries or len(parts[0])
        self.first_gallery = self.size - len(parts[-1]) if first_gallery is None else first_gallery
        self.device = device
        gallery = parts[-1][self.first_gallery - self.size :]
        self.origin = _median_image(gallery) if origin is None else origin
        # Rows of (x, |x|², 1). Their product with (−2y, 1, |y|²) is the whole distance, which spares three passes.
        self._rows = np.empty((self.size, gallery.shape[1] + 2), np.float32)
        self._rows[:, -1] = 1
        self.points = self._rows[:, :-2]
        for start, part in with_starts(parts):
            self._place(part, self._rows[start:])
        self.norms = self._rows[:, -2].copy()
        require_finite(self.norms[:, None], "the pooled features")  # a Dataset's arrays may have been changed
        self.first_copy = first_copies(self.points)
        self._on_device = device.put(self._rows)

    @classmethod
    def of_points(cls, *points: Array, origin: Array, device: Device = HOST) -> "FeatureSpace":
        """One pool, of images from which the `origin` has been subtracted already."""
        size = sum(map(len, points))
        space = cls(*points, queries=size, first_gallery=0, origin=np.zeros(1, np.float32), device=device)
        space.origin = origin
        return space

    def _place(self, features: Array, rows: Array) -> None:
        """Fill in x and |x|² of the first of these rows."""

        def place(part: slice) -> None:
            points = np.subtract(features[part], self.origin, out=rows[part, :-2])
            rows[part, -2] = row_products(points, points)

        by_rows(place, features)

    def tile(self, rows: slice, columns: slice) -> DeviceArray:
        left, right = self._on_device[rows], self._on_device[columns]
        if rows != columns:  # either side may be the partner, so copy the smaller
            if len(left) <= len(right):
                return self.device.product(_partner(left), right)
            return self.device.product(left, _partner(right))
        points = left[:, :-2]
        tile = self.device.product(points, points)  # BLAS halves the work, if given the same array
        tile *= -2
        tile += self.device.put(self.norms[rows])
        tile += left[:, -2:-1]
        return tile

    def distances_from(self, points: Array) -> Array:
        """To every image, from points that are measured from `origin`."""
        rows = np.column_stack([points, row_products(points, points), np.ones(len(points), np.float32)])
        return self.device.get(self.device.product(self.device.put(_partner(rows)), self._on_device))

    def pairs(self, left: Array, right: Array) -> Array:
        products = np.empty(len(left), np.float32)
        for part in spans(len(left), PAIR_BYTES // self.points[0].nbytes):
            products[part] = row_products(self.points[left[part]], self.points[right[part]])
        return np.maximum(self.norms[left] + self.norms[right] - 2 * products, 0)


def _median_image(features: Array) -> Array:
    sample = np.sort(features[:: math.ceil(len(features) / ORIGIN_SAMPLE)], axis=0)
    return sample[len(sample) // 2]


def _partner(rows: DeviceArray) -> DeviceArray:
    """(−2y, 1, |y|²), from rows of (y, |y|², 1)."""
    partner = rows * -2
    partner[:, -2], partner[:, -1] = 1, rows[:, -2]
    return partner


def strip_height(columns: int) -> int:
    return max(min(STRIP_ROWS, STRIP_BYTES // (4 * columns)), 1)


def copied_columns(first_copy: Array) -> tuple[Array, Array]:
    """The columns that are identical to an earlier one, and the first of their kind."""
    _, first, group = np.unique(first_copy, return_index=True, return_inverse=True)
    copies = np.flatnonzero(first[group] != np.arange(len(group)))
    return copies, first[group[copies]]


def tidy(strip: Array, copies: tuple[Array, Array]) -> Array:
    """Undo rounding, in place: no distance is negative, and identical columns tie exactly."""
    later, first = copies
    strip[:, later] = strip[:, first]
    return strip.clip(0, np.inf, out=strip)  # three times as fast as np.maximum


PAST_FARTHEST = 1.001  # times the largest finite distance: what +∞ counts as
ROUNDING = 0.01  # of the largest distance


class GivenDistances(Space):
    """The squares of the distances in three matrices, which are read where they lie, and never joined."""

    def __init__(self, q_g_dist: ArrayLike, q_q_dist: ArrayLike, g_g_dist: ArrayLike) -> None:
        given = {"q_g_dist": q_g_dist, "q_q_dist": q_q_dist, "g_g_dist": g_g_dist}
        named = {}
        for name, matrix in given.items():
            named[name] = as_matrix(matrix, f"the distances in {name}")
            require_rankable(named[name], f"the distances in {name}")
        across, among_queries, among_gallery = named.values()
        self.queries, gallery = across.shape
        if among_queries.shape != (self.queries,) * 2 or among_gallery.shape != (gallery,) * 2:
            shapes = ", ".join(f"{name} {matrix.shape}" for name, matrix in named.items())
            raise InputError(f"expected the shapes (Q, G), (Q, Q) and (G, G), not {shapes}")
        peak = max(float(matrix.max()) for matrix in named.values())
        self.has_infinity = np.isinf(peak)
        if self.has_infinity:
            peak = max(float(matrix.max(where=matrix < np.inf, initial=0)) for matrix in named.values())
        _refuse_similarities(named, peak)
        self.first_gallery = self.queries
        self.size = self.queries + gallery
        self.first_copy = np.arange(self.size)
        self.parts = [[among_queries, across], [across.T, among_gallery]]
        self._scale = 2.0 ** -int(np.frexp(peak)[1])  # exact, and keeps the squares within float32
        self._farthest = np.float32(PAST_FARTHEST * peak * self._scale)

    def tile(self, rows: slice, columns: slice) -> Array:
        part = self.parts[rows.start >= self.queries][columns.start >= self.queries]
        return self._squared(part[self._within_part(rows), self._within_part(columns)])

    def _within_part(self, run: slice) -> slice:
        return run if run.start < self.queries else slice(run.start - self.queries, run.stop - self.queries)

    def pairs(self, left: Array, right: Array) -> Array:
        found = np.empty(len(left), np.float32)
        for a, b in np.ndindex(2, 2):  # for each end of a pair, 0 is the queries and 1 the gallery
            here = ((left >= self.queries) == a) & ((right >= self.queries) == b)
            found[here] = self._squared(self.parts[a][b][left[here] - a * self.queries, right[here] - b * self.queries])
        return found

    def _squared(self, distances: Array) -> Array:
        scaled = np.multiply(distances, self._scale, dtype=np.float32, order="C")
        return np.square(np.minimum(scaled, self._farthest, out=scaled), out=scaled)


def _refuse_similarities(named: Arrays, peak: float) -> None:
    """An image is at distance 0 from itself, and as similar to itself as can be. Rounding is tolerated."""
    noise = max(ROUNDING * peak, 1e-5)
    squares = named["q_q_dist"], named["g_g_dist"]
    to_itself = np.concatenate([np.diagonal(matrix) for matrix in squares]).mean(dtype=np.float64)
    if to_itself > max(noise, named["q_g_dist"].mean(dtype=np.float64)):
        raise InputError(
            "these are similarities, not distances: each image scores highest with itself; "
            "pass 2 - 2 * similarity for each of the three matrices"
        )
    for name, matrix in named.items():
        lowest = matrix.min()
        if lowest < -noise:
            raise InputError(
                f"{name} goes down to {lowest:.3g}, so it does not hold distances; "
                "from cosine similarities, pass 2 - 2 * similarity"
            )
