"""The protocol: which gallery images count for a query, and where its true matches are ranked.

Ignored: junk (identity −1), and images with both the query's identity and its camera.
Ties go to the earlier gallery image.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reidlib.arrays import Array, as_matrix, require_finite, spans
from reidlib.errors import InputError
from reidlib.labels import as_labels, camera_codes, is_junk, shared_codes

BLOCK_ENTRIES = 2**19


class Relevance:
    """Who is who, in a form that needs no query×gallery table."""

    def __init__(
        self,
        query_ids: ArrayLike,
        gallery_ids: ArrayLike,
        query_cameras: ArrayLike | None = None,
        gallery_cameras: ArrayLike | None = None,
    ) -> None:
        self.query_ids, gallery_ids = as_labels(query_ids, "query ids"), as_labels(gallery_ids, "gallery ids")
        self.queries, self.gallery = len(self.query_ids), len(gallery_ids)
        if not self.queries or not self.gallery:
            raise InputError(f"the {'gallery' if self.queries else 'query'} ids are empty")
        self.cameras = camera_codes(query_cameras, gallery_cameras, self.queries, self.gallery)
        people, self.gallery_people = shared_codes(self.query_ids, gallery_ids)
        self.junk = np.flatnonzero(is_junk(gallery_ids))
        self._by_person = np.argsort(self.gallery_people, kind="stable")
        in_order = self.gallery_people[self._by_person]
        self._first = np.searchsorted(in_order, people)
        self._shots = np.where(is_junk(self.query_ids), 0, np.searchsorted(in_order, people, "right") - self._first)
        self.has_match = self._shots > 0
        if not self.has_match.any():
            raise InputError(
                "no query's identity appears in the gallery "
                f"(query ids start with {self.query_ids[0].item()!r}, gallery ids with {gallery_ids[0].item()!r})"
            )
        if self.cameras is not None:
            shots = np.concatenate([people, self.gallery_people]) * len(self.cameras) + self.cameras
            own, seen = shots[: self.queries], np.sort(shots[self.queries :])
            self.has_match = self._shots > np.searchsorted(seen, own, "right") - np.searchsorted(seen, own)
        if not self.has_match.any():
            raise InputError(
                "the same-camera rule removed every match, as each is from its query's own camera; "
                "switch it off by passing no cameras (--ignore-cameras)"
            )

    def masked(self, distances: Any) -> Iterator[tuple[Array, Array, Array]]:
        """Copies of small blocks with ignored images at infinity, and the row and column of each match."""
        start = 0
        for given in self._blocks(distances):
            if given.shape[1] != self.gallery or start + len(given) > self.queries:
                raise self._misfit(start + len(given), given.shape[1])
            for part in spans(len(given), BLOCK_ENTRIES // self.gallery):
                block = given[part].astype(np.promote_types(given.dtype, np.float32), order="C")
                require_finite(block, "the distances", start)
                row, column = self._same_person(slice(start, start + len(block)))
                if self.cameras is not None:
                    ignored = self.cameras[start + row] == self.cameras[self.queries + column]
                    block[row[ignored], column[ignored]] = np.inf
                    row, column = row[~ignored], column[~ignored]
                block[:, self.junk] = np.inf
                start += len(block)
                yield block, row, column
        if start != self.queries:
            raise (self._misfit(start, self.gallery) if start else InputError("the blocks are empty or used up"))

    def _same_person(self, queries: slice) -> tuple[Array, Array]:
        shots = self._shots[queries]
        row = np.repeat(np.arange(len(shots)), shots)
        return row, self._by_person[self._first[queries][row] + places_within(shots)]

    def _misfit(self, rows: int, columns: int) -> InputError:
        return InputError(
            f"the distances are {rows:,} × {columns:,}, but there are {self.queries:,} query ids "
            f"and {self.gallery:,} gallery ids"
        )

    @staticmethod
    def _blocks(distances: Any) -> Iterable[Array]:
        is_list = isinstance(distances, list | tuple) and distances and getattr(distances[0], "ndim", 0) == 2
        blocks = distances if is_list or isinstance(distances, Iterator) else [distances]
        return (as_matrix(block, "the distances") for block in blocks)


def places_within(sizes: Array) -> Array:
    """0, 1, 2 … afresh for each of consecutive groups of these sizes."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def ranks_of(block: Array, row: Array, column: Array) -> Array:
    """The ranks of the listed entries, from 1.

    Only what is no farther than a row's last match can affect its ranks, so only that is sorted.
    """
    values = block[row, column]
    last_match = np.full(len(block), -np.inf, block.dtype)
    np.maximum.at(last_match, row, values)
    contenders = np.flatnonzero(block <= last_match[:, None])
    edges = np.searchsorted(contenders, np.arange(len(block) + 1) * block.shape[1])
    in_order = block.ravel()[contenders]
    for start, stop in pairwise(edges.tolist()):
        in_order[start:stop].sort()

    place, end = edges[row], edges[row + 1] - 1
    high = end
    while (place < high).any():  # a binary search for all the entries at once
        middle = (place + high) // 2
        before = in_order[middle] < values
        place, high = np.where(before, middle + 1, place), np.where(before, high, middle)
    ranks = place - edges[row] + 1

    if (tied := np.flatnonzero((place < end) & (in_order[np.minimum(place + 1, end)] == values))).size:
        tied = tied[np.argsort(place[tied])]
        for group in np.split(tied, np.flatnonzero(np.diff(place[tied])) + 1):
            equals = np.flatnonzero(block[row[group[0]]] == values[group[0]])
            ranks[group] += np.searchsorted(equals, column[group])
    return ranks


def best_columns(block: Array, count: int) -> Array:
    """Each row's first `count` columns; −1 where fewer than that are not ignored."""
    row, column = np.nonzero(block <= np.partition(block, count - 1)[:, count - 1, None])
    order = np.lexsort((block[row, column], row))
    best = column[order][places_within(np.bincount(row)) < count].reshape(len(block), count)
    return np.where(np.isfinite(np.take_along_axis(block, best, axis=1)), best, -1)
