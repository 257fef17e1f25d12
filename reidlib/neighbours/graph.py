"""The one neighbour search, which every re-ranker and the tuning start from."""

import math
import random
from collections.abc import Iterator
from itertools import combinations
from threading import Lock
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import TINIEST, Array, spans
from reidlib.checks.labels import Column
from reidlib.neighbours.lists import Neighbours, Shortlist, Tile, offer, ordered
from reidlib.neighbours.space import Space, copied_columns, tidy
from reidlib.neighbours.sparse import by_sparse_rows, row_of_entries
from reidlib.work.blocks import Blocks
from reidlib.work.threads import WORKING_BYTES, in_parallel

KEPT_BYTES = 300 * 10**6  # a query×gallery matrix up to this size is kept, rather than computed twice
KEPT_ENTRIES = 2**20  # of a block of it, which stays in the processor's cache


class Graph:
    """Each image's `count` nearest others, and its largest distance.

    The pool's distance matrix is symmetric, so only the tiles on and above its diagonal are computed,
    and each serves both its rows and its columns. Memory is linear in the number of images.

    `nearest` starts with the image itself. Given `cameras`, `other_cameras` lists the nearest so many `elsewhere`.
    With `apart` as well, the `count` are taken from the image's own camera, as `same_camera`, and `nearest` has both.

    `earlier` is the `nearest` and `farthest` of a search among the first images, whose pairs are then not computed.
    With `only_lists`, neither the largest distances nor the queries' are kept.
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
        self._listed: csr_array | None = None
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
            self.nearest = ordered(*map(np.hstack, zip(*lists, strict=True))).after_themselves()

    def between(self, pairs: csr_array) -> Array:
        """The distance of each entry's row and column: looked up if the search found it, else computed."""
        if self._listed is None:  # no cached_property, whose lock a forked process could inherit
            self._listed = self._either_way()
        listed = self._listed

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
        return Blocks(kept.shape, KEPT_ENTRIES // kept.shape[1] or 1, lambda rows: [tidy(kept[rows], copies)])

    def _search(self, shortlists: list[Shortlist], known: int, only_lists: bool) -> None:
        space, device = self.space, self.space.device
        first_gallery = space.first_gallery
        lock = Lock()

        def note_farthest(tile: Any, run: slice, axis: int) -> None:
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
                offer(shortlists, Tile(tile, columns, rows, True, device))
            offer(shortlists, Tile(tile, rows, columns, False, device))

        side, split = device.tile_side(), known or first_gallery
        tiles = _tiles([*_even_runs(0, split, side), *_even_runs(split, space.size, side)], known)
        in_parallel(visit, tiles, "Finding neighbours", WORKING_BYTES if device.one_tile_at_a_time else 0)

    def _with_exact_ties(self, found: Neighbours) -> Neighbours:
        """Tiles round differently, so distances to identical images are measured again, all alike."""
        first_copy = self.space.first_copy
        has_copy = np.bincount(first_copy)[first_copy] > 1
        if not has_copy.any():
            return found
        row, place = np.nonzero(has_copy[found.indices] & (found.indices >= 0))
        found.distances[row, place] = self.space.pairs(row, found.indices[row, place])
        return ordered(*found)

    def _either_way(self) -> csr_array:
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
    return [tile for tile in (*zip(runs, runs, strict=True), *others) if tile[1].start >= first_column]


def _even_runs(start: int, stop: int, longest: int) -> Iterator[slice]:
    runs = max(math.ceil((stop - start) / longest), 1)
    return spans(stop, math.ceil((stop - start) / runs), start)
