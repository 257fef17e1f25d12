"""The one rule for which pairs of a query and a gallery image count."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, Arrays, as_array, as_blocks, places_within, require_rankable, spans
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk, shared_codes
from reidlib.core.data import Split, person_camera_codes
from reidlib.core.protocol import CLOTHES, Protocol
from reidlib.core.scores import Scope
from reidlib.engine.blocks import Blocks, with_starts

BLOCK_ENTRIES = 2**20


class Block(NamedTuple):
    """Some queries' distances, with ignored pairs at infinity, and the row and column of each true match."""

    start: int  # the first of those queries
    distances: Array
    row: Array
    column: Array
    ignored: Counter[str]  # pairs, by reason


class Relevance:
    """Which gallery images are a query's true matches and which are ignored, without a query×gallery table.

    Ignored: junk (identity −1); images with both the query's identity and its camera; under `clothes`, that
    identity in the same or in other clothes; and the pairs that `ignore` marks. Where `query` and `gallery` are
    the same object, an image is not compared with itself either.
    """

    def __init__(self, query: Split, gallery: Split, protocol: Protocol | None = None) -> None:
        protocol = protocol or Protocol()
        self.query, self.gallery = query, gallery
        self.one_pool = query is gallery
        self.people = shared_codes(query.ids, gallery.ids)  # the queries' and the gallery's, as are the views
        self.views = person_camera_codes(query, gallery)
        self.is_junk = is_junk(gallery.ids)
        self.junk_images = int(self.is_junk.sum())
        self._junk_penalty = np.where(self.is_junk, np.inf, 0).astype(np.float32)
        self._clothes = protocol.clothes
        if self._clothes:
            if query.clothes is None or gallery.clothes is None:
                raise InputError(
                    "the data has no clothes labels; add query_clothes and gallery_clothes, or a clothes column"
                )
            self._outfits = shared_codes(query.clothes, gallery.clothes)
        self._ignore: Any = protocol.ignore
        if self._ignore is not None and not callable(self._ignore):
            self._ignore = self._as_mask(self._ignore, len(query))
        # With the gallery sorted by person, each query's own images are one run of it.
        self._by_person = np.argsort(self.people[1], kind="stable")
        in_order = self.people[1][self._by_person]
        self._first = in_order.searchsorted(self.people[0])
        self.own_images = in_order.searchsorted(self.people[0], "right") - self._first
        self.own_images[is_junk(query.ids)] = 0

    def reasons_to_ignore(self, queries: Any, gallery: Any) -> Arrays:
        """For pairs that show one person. Those that no reason marks are true matches."""
        reasons = {}
        if self.one_pool:
            reasons["self-comparisons"] = queries == gallery
        if self.query.cameras is not None:
            reasons["same-camera pairs"] = self.views[0][queries] == self.views[1][gallery]
        if self._clothes:  # only one person's outfits are compared, so they may be numbered within people or across
            alike = self._outfits[0][queries] == self._outfits[1][gallery]
            reasons[CLOTHES[self._clothes]] = alike == (self._clothes == "changing")
        return reasons

    def relation(self, query: int, gallery: int) -> str:
        """Whether the gallery image is "right", "wrong" or "ignored" for the query."""
        if self.is_junk[gallery]:
            return "ignored"
        if self.people[0][query] != self.people[1][gallery]:
            return "wrong"
        return "ignored" if any(self.reasons_to_ignore(query, gallery).values()) else "right"

    def has_match(self) -> Iterator[Array]:
        """For each query, a run of them at a time, by the labels alone."""
        for queries in spans(len(self.query), BLOCK_ENTRIES // max(self.own_images.max(), 1)):
            row, _, counts, _ = self._same_person(queries)
            yield np.bincount(row[counts], minlength=queries.stop - queries.start) > 0

    def scorable(self) -> Self:
        """Refuse, before any distance is computed, labels that leave nothing to score."""
        if self.is_junk.all():
            raise InputError(
                "every gallery identity is -1, so nothing can be scored; reidlib search and cluster need no labels"
            )
        if self.one_pool and self.own_images.max() < 2:
            raise InputError("no identity has two images, so none has a match; are the identities row numbers?")
        if not self.own_images.any():
            raise InputError(
                f"no query's identity appears in the gallery (query ids start with {self.query.ids[:1].item()!r}, "
                f"gallery ids with {self.gallery.ids[:1].item()!r})"
            )
        if not any(map(np.any, self.has_match())):
            if self._clothes:
                Relevance(self.query, self.gallery).scorable()
                raise InputError(
                    f"the setting 'clothes {self._clothes}' removed every match: all are {CLOTHES[self._clothes]}"
                )
            raise InputError(
                "the same-camera rule removed every match, as each is from its query's own camera; "
                "switch it off by passing no cameras (--ignore-cameras)"
            )
        return self

    def cameras(self) -> list[Array]:
        """The queries' and the gallery's, numbered alike."""
        if self.query.cameras is None or self.gallery.cameras is None:
            raise InputError("the data has no cameras, so a query's own cannot be ranked last")
        return shared_codes(self.query.cameras, self.gallery.cameras)

    def scope(self, ignored: Counter[str]) -> Scope:
        people = len(np.unique(self.people[1][~self.is_junk]))
        reasons = {"junk images": self.junk_images, **ignored}
        return Scope(len(self.gallery), people, self.query.cameras is not None, reasons, self.one_pool)

    def masked(self, distances: Any) -> Iterator[Block]:
        """Small blocks, which are copies."""
        for start, given in with_starts(as_blocks(distances, len(self.query), len(self.gallery), "ids")):
            yield from self._masked(start, given)

    def each_masked(self, use: Callable[[Block], None], distances: Any) -> None:
        """`use` on each of `masked`, in several threads, unless the caller's own code makes the blocks or the mask."""
        shape = len(self.query), len(self.gallery)
        if isinstance(distances, np.ndarray):
            (matrix,) = as_blocks(distances, *shape, "ids")
            distances = Blocks(shape, BLOCK_ENTRIES // shape[1], lambda rows: [matrix[rows]])
        is_ours = isinstance(distances, Blocks) and distances.is_fresh and distances.shape == shape
        if is_ours and not callable(self._ignore):
            distances.each(lambda start, given: list(map(use, self._masked(start, given))))
        else:
            for block in self.masked(distances):
                use(block)

    def _masked(self, start: int, given: Array) -> Iterator[Block]:
        for part in spans(len(given), BLOCK_ENTRIES // len(self.gallery)):
            queries = slice(start + part.start, start + part.stop)
            require_rankable(given[part], "the distances", queries.start)
            kind = np.promote_types(given.dtype, np.float32)
            block = given[part].clip(-np.inf, np.finfo(kind).max, dtype=kind, order="C")  # +∞ ranks last, but counts
            row, column, counts, ignored = self._same_person(queries)
            block[row[~counts], column[~counts]] = np.inf
            if self.junk_images:
                block += self._junk_penalty
            if self._ignore is not None:
                rows = np.arange(queries.start, queries.stop)
                mask = self._as_mask(self._ignore(rows), len(rows)) if callable(self._ignore) else self._ignore[rows]
                ignored["masked pairs"] = int(np.count_nonzero(mask & (block < np.inf)))
                block[mask] = np.inf
                counts &= ~mask[row, column]
            yield Block(queries.start, block, row[counts], column[counts], ignored)

    def _same_person(self, queries: slice) -> tuple[Array, Array, Array, Counter[str]]:
        """The row and column of each pair that shows one person, whether it counts, and why the rest do not."""
        images = self.own_images[queries]
        row = np.repeat(np.arange(len(images)), images)
        column = self._by_person[self._first[queries][row] + places_within(images)]
        counts = np.ones(len(row), bool)
        ignored = Counter[str]()
        for reason, marked in self.reasons_to_ignore(queries.start + row, column).items():
            ignored[reason] = int(np.count_nonzero(counts & marked))
            counts &= ~marked
        return row, column, counts, ignored

    def _as_mask(self, values: ArrayLike, rows: int) -> Array:
        mask = as_array(values, "ignore")
        shape = rows, len(self.gallery)
        if mask.dtype != bool or mask.shape != shape:
            raise InputError(f"ignore must give booleans of shape {shape}, not {mask.dtype.name} of shape {mask.shape}")
        return mask


def ranks_of(block: Array, row: Array, column: Array) -> Array:
    """The ranks, from 1, of entries that are listed row by row.

    Only what is no farther than a row's last match can affect its ranks, so only that is sorted.
    """
    values = block[row, column]
    last_match = np.full(len(block), -np.inf, block.dtype)
    np.maximum.at(last_match, row, values)
    contenders = np.flatnonzero(block <= last_match[:, None])
    rows = np.arange(len(block) + 1)
    edges = contenders.searchsorted(rows * block.shape[1])
    in_order = block.ravel()[contenders]
    ranks = np.empty(len(row), np.int64)
    for (start, stop), (first, last) in zip(
        pairwise(edges.tolist()), pairwise(row.searchsorted(rows).tolist()), strict=True
    ):
        of_row = in_order[start:stop]
        of_row.sort()
        ranks[first:last] = of_row.searchsorted(values[first:last])
    ranks += 1

    following = edges[row] + ranks  # where in `in_order` the next entry stands
    tied = np.flatnonzero((following < edges[row + 1]) & (in_order.take(following, mode="clip") == values))
    tied = tied[following[tied].argsort()]
    for group in np.split(tied, np.flatnonzero(np.diff(following[tied])) + 1) if len(tied) else ():
        equals = np.flatnonzero(block[row[group[0]]] == values[group[0]])
        ranks[group] += equals.searchsorted(column[group])
    return ranks


def best_columns(block: Array, count: int) -> Array:
    """Each row's first `count` columns; −1 where fewer than that are not ignored."""
    count = min(count, block.shape[1])
    if not count:
        return np.empty((len(block), 0), np.int64)
    row, column = np.nonzero(block <= np.partition(block, count - 1)[:, count - 1, None])
    order = np.lexsort((block[row, column], row))
    best = column[order][places_within(np.bincount(row)) < count].reshape(len(block), count)
    return np.where(np.isfinite(np.take_along_axis(block, best, axis=1)), best, -1)
