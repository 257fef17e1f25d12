"""The neighbour search: each image's nearest others, exactly, without ever holding all the distances.

The pool's N × N distances are computed a *tile* at a time. They are symmetric, so only the tiles on and above the
diagonal are needed, and each serves both its rows and its columns. Every image keeps a *shortlist* of the nearest
images seen so far. One comparison with the last of those discards nearly all of a tile, and the rest is merged in.

`Neighbours` and `Graph` are the result, and all that a re-ranker needs to know. The selection follows them, and the
file ends with a few helpers for sparse matrices.
"""

from __future__ import annotations

import math
import operator
import random
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import combinations
from threading import Lock
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array, vstack

from reidlib.checks.arrays import TINIEST, Array, places_within, spans
from reidlib.checks.labels import Column
from reidlib.engine.blocks import Blocks
from reidlib.engine.devices import HOST, Device, DeviceArray
from reidlib.engine.space import Space, copied_columns, tidy
from reidlib.engine.threads import WORKING_BYTES, in_parallel

Result = TypeVar("Result")

KEPT_BYTES = 300 * 10**6  # a query×gallery matrix up to this size is kept, rather than computed twice
KEPT_ENTRIES = 2**20  # of a block of it, which stays in the CPU's cache
ROWS_AT_ONCE = 1800  # of a sparse matrix, for one thread


class Neighbours(NamedTuple):
    """A row for each image, nearest first. Where too few exist, the rest is index −1 at infinity."""

    indices: Array
    distances: Array

    def first(self, count: int, values: Array | None = None, images: int | None = None) -> csr_array:
        """A matrix whose row i marks i's first `count` neighbours, with ones or with the matching `values`.

        It is square, unless the neighbours are from another set of so many `images`.
        """
        indices = self.indices[:, :count]
        exist = indices >= 0
        data = np.ones(exist.sum(), np.float32) if values is None else values[:, :count][exist]
        starts = np.append(0, exist.sum(axis=1)).cumsum(dtype=np.int32)
        return csr_array((data, indices[exist], starts), shape=(len(indices), images or len(indices)))

    def mutual(self, count: int) -> csr_array:
        """Marks the pairs that are each among the other's first `count`."""
        by_index = self._replace(indices=np.sort(self.indices[:, :count]))  # which SciPy multiplies sooner
        marks = by_index.first(count)
        return marks.multiply(marks.T)

    def after_themselves(self) -> Neighbours:
        """The same lists, with each image put before its own."""
        indices = np.insert(self.indices, 0, np.arange(len(self.indices)), axis=1)
        return Neighbours(indices, np.insert(self.distances, 0, 0, axis=1))


class Graph:
    """Each image's `count` nearest others, and its largest distance.

    k-reciprocal re-ranking needs only the first two parameters. The others serve later methods.

    Parameters
    ----------
    space : Space
    count : int
    cameras, elsewhere : optional
        Also list each image's nearest so many in other cameras.
    apart : bool, default False
        Take the `count` from the image's own camera.
    earlier : optional
        The `nearest` and `farthest` of a search among the first images, whose pairs are then not computed again.
    only_lists : bool, default False
        Save the work of `farthest`, and of keeping the distances for `query_blocks`.

    Attributes
    ----------
    nearest : Neighbours
        Each list starts with the image itself.
    farthest : array of shape (images,)
    other_cameras : Neighbours
        Without the image itself. Where there are no cameras, every other image counts as in another.
    same_camera : Neighbours
        Only if `apart`; `nearest` then has both kinds.
    """

    def __init__(
        self,
        space: Space,
        count: int,
        cameras: Column = None,
        elsewhere: int = 0,
        *,
        apart: bool = False,
        earlier: tuple[Neighbours, Array] | None = None,
        only_lists: bool = False,
    ) -> None:
        self.space = space
        self.farthest = np.full(space.size, TINIEST)
        shape = (space.first_gallery, space.size - space.first_gallery)
        keeping = 0 < 4 * math.prod(shape) <= KEPT_BYTES and not only_lists
        self._kept = np.empty(shape, np.float32) if keeping else None
        count, elsewhere = np.minimum([count, elsewhere], space.size - 1).clip(1)
        shortlists = [Shortlist(space.size, count, cameras if apart else None, same=True)]
        if cameras is not None:
            shortlists.append(Shortlist(space.size, elsewhere, cameras))
        known = 0
        if earlier:
            nearest, farthest = earlier
            known = len(farthest)
            self.farthest[:known] = farthest
            shortlists[0].resume(Neighbours(nearest.indices[:, 1:], nearest.distances[:, 1:]))
        self._search(shortlists, known, only_lists)
        lists = [self._with_exact_ties(shortlist.neighbours()) for shortlist in shortlists]
        self.nearest = lists[0].after_themselves()
        self.other_cameras = lists[-1]
        if apart:
            self.same_camera = self.nearest
            own, others = lists
            indices, distances = np.hstack([own.indices, others.indices]), np.hstack([own.distances, others.distances])
            self.nearest = _ordered(indices, distances).after_themselves()

    def between(self, pairs: csr_array) -> Array:
        """The distance of each entry's row and column: looked up if the search found it, else computed."""
        listed = self._listed_distances()

        def found(rows: slice) -> Array:
            wanted = pairs[rows]
            row = row_of_entries(wanted)
            distances = listed[rows][row, wanted.indices]
            new = distances == 0  # not listed, or listed at 0
            distances[new] = self.space.pairs(rows.start + row[new], wanted.indices[new])
            return distances

        return np.concatenate(by_sparse_rows(found, pairs))

    def query_blocks(self) -> Blocks:
        """The query×gallery distances, which must not be changed."""
        kept = self._kept
        if kept is None:
            return self.space.blocks()
        copies = copied_columns(self.space.first_copy[self.space.first_gallery :])
        height = max(KEPT_ENTRIES // kept.shape[1], 1)
        return Blocks(kept.shape, height, lambda rows: [tidy(kept[rows], copies)])

    def _search(self, shortlists: list[Shortlist], known: int, only_lists: bool) -> None:
        """Offer every tile to the shortlists, but for those among the first so many, which are `known`."""
        space, device = self.space, self.space.device
        first_gallery = space.first_gallery
        lock = Lock()

        def note_farthest(tile: DeviceArray, run: slice, axis: int) -> None:
            bits = tile.view(device.arrays.int32)  # they order as distances do, and have no NaN to look for
            largest = device.get(device.arrays.amax(bits, axis=axis)).view(np.float32)
            with lock:
                np.maximum(self.farthest[run], largest, out=self.farthest[run])

        def visit(place: tuple[slice, slice]) -> None:
            rows, columns = place
            tile = space.tile(rows, columns)
            if self._kept is not None and rows.start < first_gallery <= columns.start:
                self._kept[rows, columns.start - first_gallery : columns.stop - first_gallery] = device.get(tile)
            if not only_lists:
                note_farthest(tile, columns, axis=0)
                if rows != columns:
                    note_farthest(tile, rows, axis=1)
            if rows == columns:
                tile.ravel()[:: len(tile) + 1] = np.inf  # no image is its own neighbour
            else:
                offer(shortlists, Tile(tile, columns, rows, turned=True, device=device))
            offer(shortlists, Tile(tile, rows, columns, turned=False, device=device))

        border = known or first_gallery  # which no tile crosses
        side = device.tile_side()
        runs = [*_even_runs(0, border, side), *_even_runs(border, space.size, side)]
        tile_bytes = WORKING_BYTES if device.one_tile_at_a_time else 0
        in_parallel(visit, _tiles(runs, first_column=known), "Finding neighbours", tile_bytes)

    def _with_exact_ties(self, found: Neighbours) -> Neighbours:
        """Tiles round differently, so distances to identical images are measured again, all alike."""
        first_copy = self.space.first_copy
        has_copy = np.bincount(first_copy)[first_copy] > 1
        if not has_copy.any():
            return found
        row, place = np.nonzero(has_copy[found.indices] & (found.indices >= 0))
        found.distances[row, place] = self.space.pairs(row, found.indices[row, place])
        return _ordered(*found)

    def _listed_distances(self) -> csr_array:
        """The distances that either image's list holds."""
        nearest = self.nearest
        turned = nearest.first(nearest.indices.shape[1], nearest.distances).T.tocsr()
        return turned.maximum(turned.T.tocsr())


def _tiles(runs: list[slice], first_column: int) -> list[tuple[slice, slice]]:
    """The diagonal goes first: it gives every image a bound with which to discard most of the rest.

    Those are shuffled, so that threads seldom want the same lists, and so that the time left is foretold well.
    """
    others = list(combinations(runs, 2))
    random.Random(0).shuffle(others)
    diagonal = [(run, run) for run in runs]
    return [(rows, columns) for rows, columns in diagonal + others if columns.start >= first_column]


def _even_runs(start: int, stop: int, longest: int) -> Iterator[slice]:
    runs = max(math.ceil((stop - start) / longest), 1)
    return spans(stop, math.ceil((stop - start) / runs), start)


# Selecting the nearest

# A shortlist holds *keys*: a distance's bits in the high half of an integer, and the image's index in the low half.
# Those bits sort as the distance does, so one sort orders neighbours by distance, and gives ties to the earlier image.
_VACANT = np.int64(0x7F800000_FFFFFFFF)  # the key of infinity, and index −1
_ANY_DISTANCE = np.finfo(np.float32).max
_NARROWEST_FOLD = 96  # narrower ones are slow
_SHORT_BUFFER = 256  # with room for several rows, NumPy copies them there to broadcast, which takes twice as long


def nearest_columns(distances: Array, count: int) -> Neighbours:
    """The `count` nearest columns of each row of floats. Ties go to the earlier column, and +∞ is never listed."""
    shape = len(distances), min(count, distances.shape[1])
    nearest = Neighbours(np.full(shape, -1, np.int32), np.full(shape, np.inf, distances.dtype))
    if not nearest.indices.size:
        return nearest
    limit = np.minimum(_bound(distances, shape[1], HOST), np.finfo(distances.dtype).max)
    row, column = np.divmod(HOST.true_places(distances <= limit[:, None]), distances.shape[1])
    column = column[np.lexsort((distances[row, column], row))]  # by row, and then by distance
    place = places_within(np.bincount(row))
    listed = place < count
    row, column, place = row[listed], column[listed], place[listed]
    nearest.indices[row, place] = column
    nearest.distances[row, place] = distances[row, column]
    return nearest


class Tile(NamedTuple):
    """Distances on a device, from the images `rows` to the images `columns`; stored the other way round if `turned`."""

    distances: DeviceArray
    rows: slice
    columns: slice
    turned: bool = False
    device: Device = HOST

    def within(self, limit: Array) -> DeviceArray:
        """Marks the entries that are no farther than their row's limit."""
        usual = np.setbufsize(_SHORT_BUFFER)
        try:
            return self.distances <= self.device.put(limit if self.turned else limit[:, None])
        finally:
            np.setbufsize(usual)

    def marked(self, marks: DeviceArray) -> tuple[Array, Array, Array]:
        """The row, image and distance of each marked entry, by row."""
        places = self.device.true_places(marks)  # several times sooner than the pairs of np.nonzero
        distances = self.device.get(self.distances.ravel()[places])
        row, column = np.divmod(self.device.get(places).astype(np.uint32), np.uint32(marks.shape[1]))
        if self.turned:
            order = np.argsort(column.astype(np.min_scalar_type(marks.shape[1])), kind="stable")
            row, column, distances = column[order], row[order], distances[order]
        return row, self.columns.start + column, distances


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

    def limit(self, tile: Tile) -> tuple[Array, DeviceArray]:
        """For each row, a distance past which nothing can enter; and a mask of the pairs to look at, or True."""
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
        """Merge each image, at its distance, into the list of that row of the tile."""
        if self._cameras is not None:
            kept = self._admits(self._cameras[tile.rows][row], self._cameras[image])
            row, image, distances = row[kept], image[kept], distances[kept]
        _merge(self.keys[tile.rows], row, _pack(image, distances), self._lock(tile))

    def neighbours(self) -> Neighbours:
        return _unpack(self.keys)

    def _lock(self, tile: Tile) -> Lock:
        return self._locks.setdefault(tile.rows.start, Lock())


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


def _bound(distances: DeviceArray, count: int, device: Device) -> Array:
    """For each row, a distance within which at least `count` entries lie, and not many more.

    Folding a row onto itself, keeping the least of each column, leaves far less to select from.
    """
    folds = max(distances.shape[1] // max(4 * count, _NARROWEST_FOLD), 1)
    width = distances.shape[1] // folds
    least = device.arrays.amin(distances[:, : folds * width].reshape(len(distances), folds, width), axis=1)
    return device.get(device.kth_smallest(least, count))


def _ordered(indices: Array, distances: Array) -> Neighbours:
    return _unpack(np.sort(_pack(indices, distances), axis=1))


def _pack(indices: Array, distances: Array) -> Array:
    bits = np.maximum(distances.view(np.int32), 0)  # a negative from rounding counts as zero
    return bits.astype(np.int64) << 32 | indices.astype(np.uint32)


def _unpack(keys: Array) -> Neighbours:
    return Neighbours(keys.astype(np.int32), (keys >> 32).astype(np.int32).view(np.float32))


# Sparse matrices


def by_sparse_rows(work: Callable[[slice], Result], matrix: csr_array) -> list[Result]:
    """`work` on each run of the matrix's rows."""
    return in_parallel(work, list(spans(matrix.shape[0], ROWS_AT_ONCE)), "Weighing neighbours")


def rowwise(work: Callable[[csr_array], csr_array], matrix: csr_array) -> csr_array:
    """`work(matrix)`, where each row of that depends on the same row alone."""
    if matrix.shape[0] <= ROWS_AT_ONCE:
        return work(matrix)
    return vstack(by_sparse_rows(lambda rows: work(matrix[rows]), matrix), format="csr")


def row_of_entries(matrix: csr_array) -> Array:
    """The row of each stored entry, as `matrix.indices` has its column and `matrix.data` its value."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def with_data(matrix: csr_array, data: Array) -> csr_array:
    """The same entries, with other values."""
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def summing_to_one(matrix: csr_array) -> csr_array:
    """Each row divided by its sum."""
    return with_data(matrix, matrix.data / np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr)))
