"""Queries and gallery as one pool of images, and the squared distances within it."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from reidlib.checks.arrays import Array, TwoArrays, first_copies, require_finite, row_products, spans
from reidlib.work.blocks import Blocks, with_starts
from reidlib.work.devices import HOST, Device
from reidlib.work.threads import by_rows

STRIP_ROWS = 256  # tall enough for a matrix product to run at full speed
STRIP_BYTES = 2**27
PAIR_BYTES = 2**18  # small enough to stay in the processor's cache
ORIGIN_SAMPLE = 63  # images, whose median is the origin


class Space(ABC):
    """Images, and the distances between them."""

    queries: int  # the first so many images
    first_gallery: int  # the gallery runs from here to the end, so it may include the queries
    size: int
    first_copy: Array  # for each image, the first image that is identical to it
    device: Device = HOST

    @abstractmethod
    def tile(self, rows: slice, columns: slice) -> Any:
        """A new float32 array, on the device, of the distances between two runs of images. Rounding may go below 0."""

    @abstractmethod
    def pairs(self, left: Array, right: Array) -> Array:
        """The distance from each image of `left` to the image at the same place in `right`."""

    def blocks(self) -> Blocks:
        """The query×gallery distances, a few hundred rows at a time."""
        gallery = slice(self.first_gallery, self.size)
        shape = self.queries, self.size - self.first_gallery
        copies = copied_columns(self.first_copy[gallery])
        return Blocks(
            shape, strip_height(shape[1]), lambda rows: [tidy(self.device.get(self.tile(rows, gallery)), copies)]
        )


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
        sample = np.sort(gallery[:: math.ceil(len(gallery) / ORIGIN_SAMPLE)], axis=0)
        self.origin = sample[len(sample) // 2] if origin is None else origin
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

    def _place(self, features: Array, rows: Array) -> None:
        def place(part: slice) -> None:
            points = np.subtract(features[part], self.origin, out=rows[part, :-2])
            rows[part, -2] = row_products(points, points)

        by_rows(place, features)

    def joined_by(self, more: Array) -> "FeatureSpace":
        """One pool with further images at its end, measured from the same origin."""
        added = (more - self.origin).astype(np.float32)
        size = self.size + len(more)
        joined = FeatureSpace(
            self.points, added, queries=size, first_gallery=0, origin=np.zeros(1, np.float32), device=self.device
        )
        joined.origin = self.origin  # from which those points were measured already
        return joined

    def tile(self, rows: slice, columns: slice) -> Any:
        left, right = self._on_device[rows], self._on_device[columns]
        if rows != columns:
            sides = (_partner(left), right) if len(left) <= len(right) else (left, _partner(right))
            return self.device.product(*sides)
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


def _partner(rows: Any) -> Any:
    partner = rows * -2
    partner[:, -2], partner[:, -1] = 1, rows[:, -2]
    return partner


def strip_height(columns: int) -> int:
    return max(min(STRIP_ROWS, STRIP_BYTES // (4 * columns)), 1)


def copied_columns(first_copy: Array) -> TwoArrays:
    """The columns that are identical to an earlier one, and the first of their kind."""
    _, first, group = np.unique(first_copy, return_index=True, return_inverse=True)
    copies = np.flatnonzero(first[group] != np.arange(len(group)))
    return copies, first[group[copies]]


def tidy(strip: Array, copies: TwoArrays) -> Array:
    """Undo rounding, in place: no distance is negative, and identical columns tie exactly."""
    strip[:, copies[0]] = strip[:, copies[1]]
    return strip.clip(0, np.inf, out=strip)  # three times as fast as np.maximum
