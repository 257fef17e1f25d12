"""Lists of nearest neighbours, and how they are selected from tiles of distances."""

import operator
from functools import reduce
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array
from reidlib.checks.labels import Column
from reidlib.work.devices import HOST, Device

# A distance's bits sort as the distance does. With the index in the low half of the same integer,
# one sort orders neighbours by distance and gives ties to the earlier image.
_VACANT = np.int64(0x7F800000_FFFFFFFF)  # infinity, and index −1
_ANY_DISTANCE = np.finfo(np.float32).max
_NARROWEST_FOLD = 96  # narrower ones are slow
_SHORT_BUFFER = 256  # with room for several rows, NumPy copies them there to broadcast, which takes twice as long


class Neighbours(NamedTuple):
    """A row for each image, nearest first. Where too few exist, the rest is index −1 at infinity."""

    indices: Array
    distances: Array

    def first(self, count: int, values: Array | None = None, images: int | None = None) -> csr_array:
        """Row i marks i's first `count` neighbours, with ones or with the matching `values`."""
        indices = self.indices[:, :count]
        exist = indices >= 0
        data = np.ones(exist.sum(), np.float32) if values is None else values[:, :count][exist]
        starts = np.append(0, exist.sum(axis=1)).cumsum(dtype=np.int32)
        return csr_array((data, indices[exist], starts), shape=(len(indices), images or len(indices)))

    def mutual(self, count: int) -> csr_array:
        """Marks the pairs that are each among the other's first `count`."""
        marks = Neighbours(np.sort(self.indices[:, :count]), self.distances).first(count)
        return marks.multiply(marks.T)

    def after_themselves(self) -> "Neighbours":
        indices = np.insert(self.indices, 0, np.arange(len(self.indices)), axis=1)
        return Neighbours(indices, np.insert(self.distances, 0, 0, axis=1))


def ordered(indices: Array, distances: Array) -> Neighbours:
    return _unpack(np.sort(_pack(indices, distances), axis=1))


def nearest_columns(distances: Array, count: int) -> Neighbours:
    """The `count` nearest columns of each row."""
    rows, columns = distances.shape
    shortlist = Shortlist(rows, min(count, columns))
    offer([shortlist], Tile(distances, slice(0, rows), slice(0, columns)))
    return shortlist.neighbours()


class Tile(NamedTuple):
    """Distances on a device, from the images `rows` to the images `columns`; stored the other way round if `turned`."""

    distances: Any
    rows: slice
    columns: slice
    turned: bool = False
    device: Device = HOST

    def within(self, limit: Array) -> Any:
        usual = np.setbufsize(_SHORT_BUFFER)
        try:
            return self.distances <= self.device.put(limit if self.turned else limit[:, None])
        finally:
            np.setbufsize(usual)

    def marked(self, marks: Any) -> tuple[Array, Array, Array]:
        """The row, image and distance of each marked entry, by row."""
        places = self.device.true_places(marks)  # several times sooner than the pairs of np.nonzero
        distances = self.device.get(self.distances.ravel()[places])
        row, column = np.divmod(self.device.get(places).astype(np.uint32), np.uint32(marks.shape[1]))
        if self.turned:
            order = np.argsort(column.astype(np.min_scalar_type(marks.shape[1])), kind="stable")
            row, column, distances = column[order], row[order], distances[order]
        return row, self.columns.start + column, distances


class Shortlist:
    """The nearest images seen so far: of all; or given `cameras`, of those in the `same` camera, or in the others.

    The result does not depend on the order of the tiles, which may come from several threads. Those that share
    any rows must name the same run of them.
    """

    def __init__(self, images: int, length: int, cameras: Column = None, same: bool = False) -> None:
        self.keys = np.full((images, length), _VACANT)
        self._locks: dict[int, Lock] = {}
        self._cameras = None if cameras is None else cameras.astype(np.min_scalar_type(-cameras.max() - 1))
        self._admits = operator.eq if same else operator.ne

    def resume(self, found: Neighbours) -> None:
        """Start the first images' lists from those of an earlier search."""
        self.keys[: len(found.indices), : found.indices.shape[1]] = _pack(*found)

    def limit(self, tile: Tile) -> tuple[Array, Any]:
        """For each row, a distance past which nothing can enter; and while some list has room, the admitted pairs."""
        with self._lock(tile):
            last = _unpack(self.keys[tile.rows, -1])
        limit = np.minimum(last.distances, _ANY_DISTANCE)
        allowed = True
        has_room = last.indices < 0
        # A later image cannot win a tie. Saying so here keeps thousands of identical vectors cheap.
        settled = ~has_room & (last.indices < tile.columns.start)
        limit[settled] = np.where(limit > 0, np.nextafter(limit, -1), -np.inf)[settled]
        if has_room.any():
            choices = tile.distances
            if self._cameras is not None:
                sides = (tile.columns, tile.rows) if tile.turned else (tile.rows, tile.columns)
                down, along = (tile.device.put(self._cameras[side]) for side in sides)
                allowed = self._admits(down[:, None], along)
                choices = tile.device.arrays.where(allowed, choices, np.inf)
            if tile.columns.stop - tile.columns.start > self.keys.shape[1]:
                bound = _bound(choices.T if tile.turned else choices, self.keys.shape[1], tile.device)
                limit[has_room] = np.clip(bound[has_room], 0, _ANY_DISTANCE)
        return limit, allowed

    def take(self, tile: Tile, row: Array, image: Array, distances: Array) -> None:
        if self._cameras is not None:
            kept = self._admits(self._cameras[tile.rows][row], self._cameras[image])
            row, image, distances = row[kept], image[kept], distances[kept]
        _merge(self.keys[tile.rows], row, _pack(image, distances), self._lock(tile))

    def neighbours(self) -> Neighbours:
        return _unpack(self.keys)

    def _lock(self, tile: Tile) -> Lock:
        return self._locks.setdefault(tile.rows.start, Lock())


def offer(shortlists: list[Shortlist], tile: Tile) -> None:
    """One comparison with each row's limit discards most of a tile, for all the lists at once."""
    limits, allowed = zip(*(shortlist.limit(tile) for shortlist in shortlists), strict=True)
    if all(mask is True for mask in allowed):
        near = tile.within(np.max(limits, axis=0))
    else:  # a list with room has no limit to speak of
        near = reduce(operator.or_, (tile.within(limit) & mask for limit, mask in zip(limits, allowed, strict=True)))
    row, image, distances = tile.marked(near)
    for shortlist, limit in zip(shortlists, limits, strict=True):
        kept = distances <= limit[row] if len(shortlists) > 1 else slice(None)
        shortlist.take(tile, row[kept], image[kept], distances[kept])


def _merge(keys: Array, row: Array, offered: Array, lock: Lock) -> None:
    """Each entry is offered to its `row` of `keys`. They come row by row."""
    length = keys.shape[1]
    counts = np.bincount(row)
    gaining = np.flatnonzero(counts)
    counts = counts[gaining]
    merged = np.full((len(gaining), length + counts.max(initial=0)), _VACANT)
    starts = np.arange(len(gaining)) * merged.shape[1] + length - (np.cumsum(counts) - counts)
    merged.ravel()[np.repeat(starts, counts) + np.arange(len(offered))] = offered
    with lock:
        merged[:, :length] = keys[gaining]
        merged.sort()
        keys[gaining] = merged[:, :length]


def _bound(distances: Any, count: int, device: Device) -> Array:
    """For each row, a distance within which at least `count` entries lie, and not many more.

    Folding a row onto itself, keeping the least of each column, leaves far less to select from.
    """
    folds = max(distances.shape[1] // max(4 * count, _NARROWEST_FOLD), 1)
    width = distances.shape[1] // folds
    least = device.arrays.amin(distances[:, : folds * width].reshape(len(distances), folds, width), axis=1)
    return device.get(device.kth_smallest(least, count))


def _pack(indices: Array, distances: Array) -> Array:
    bits = np.maximum(distances.view(np.int32), 0)  # a negative from rounding counts as zero
    return bits.astype(np.int64) << 32 | indices.astype(np.uint32)


def _unpack(keys: Array) -> Neighbours:
    return Neighbours(keys.astype(np.int32), (keys >> 32).astype(np.int32).view(np.float32))
