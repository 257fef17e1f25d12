"""From distances to `Scores`: which pairs count, and where each query's true matches rank.

The rule is that of Market-1501 (Zheng et al., ICCV 2015). For one query, a gallery image is

- ignored, if it is junk (identity −1), or shows the query's person from the query's own camera;
- a true match, if it shows that person otherwise;
- wrong, if it shows somebody else.

Junk is an image that nobody could label, such as a detector's slip. A match from the query's own camera is often the
next frame of one walk, and so too easy. Ignored images are still neighbours in re-ranking, which sees no identities.

The images that are not ignored are put in order of distance, with ties going to the earlier one. Every score follows
from the ranks of the true matches in that order, so the rest of the list is never sorted. The distances may arrive a
block of queries at a time, and a large job never holds them all.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_array, as_blocks, places_within, require_rankable, spans
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk, shared_codes
from reidlib.core.data import Split, person_camera_codes
from reidlib.core.scores import Scope, Scores, joined
from reidlib.engine.blocks import Blocks, with_starts

Result = TypeVar("Result")
Distances = ArrayLike | Iterable[Array]  # a (queries, gallery) matrix, or blocks of its rows
Mask = ArrayLike | Callable[[Array], ArrayLike]  # of that shape; or a function from query rows to those rows of it

BLOCK_ENTRIES = 2**20  # a block stays in the CPU's cache
CLOTHES = {"changing": "same-clothes pairs", "same": "other-clothes pairs"}  # each setting, and what it ignores


def score(distances: Distances, query: Split, gallery: Split) -> Scores:
    """The plain protocol. `reidlib.evaluate` takes the same steps, and can add further scores to each block's."""
    relevance = Relevance(query, gallery).scorable()

    def score_rows(start: int, rows: Array) -> list[Scores]:
        return [score_block(block, relevance) for block in relevance.masked_rows(start, rows)]

    found = each_part(score_rows, distances, (len(query), len(gallery)))
    return total([scores for part in found for scores in part], relevance)


class MaskedRows(NamedTuple):
    """Some queries' distances, with the ignored pairs at infinity, and the row and column of each true match."""

    start: int  # the first of those queries
    distances: Array
    row: Array
    column: Array
    ignored: Counter[str]  # pairs, by reason


def score_block(block: MaskedRows, relevance: "Relevance") -> Scores:
    queries = slice(block.start, block.start + len(block.distances))
    ranks = ranks_of(block.distances, block.row, block.column)
    by_rank = np.lexsort((ranks, block.row))
    narrow = np.min_scalar_type(len(relevance.gallery))  # a few large identities have very many matches
    files = relevance.query.files
    return Scores(
        match_ranks=ranks[by_rank].astype(narrow),
        match_rows=block.column[by_rank].astype(narrow),  # a column of distances is a row of the gallery
        match_counts=np.bincount(block.row, minlength=len(block.distances)),
        query_ids=relevance.query.ids[queries],
        query_files=None if files is None else files[queries],
        gallery_size=len(relevance.gallery) - relevance.junk_images,
        scope=relevance.scope._replace(ignored=block.ignored),
        top=np.empty((len(block.distances), 0), np.int64),
    )


def total(blocks: list[Scores], relevance: "Relevance") -> Scores:
    """The scores of all the queries, from those of their blocks."""
    ignored = Counter({"junk images": relevance.junk_images})
    for block in blocks:
        ignored.update(block.scope.ignored)
    scores = replace(joined(blocks), scope=relevance.scope._replace(ignored=dict(ignored)))
    if not scores.queries:
        raise InputError("the mask leaves no query a true match")
    return scores


def ranks_of(distances: Array, row: Array, column: Array) -> Array:
    """The rank, from 1, of each of these entries within its row. The entries are listed row by row.

    rank = 1 + the entries of the row that are nearer + those that are as near, and earlier

    The plain way is `1 + distances.argsort(kind="stable").argsort()[row, column]`, which sorts every row in full.
    """
    values = distances[row, column]
    # Only what is no farther than a row's last match can stand before a match, so only that is sorted.
    last_match = np.full(len(distances), -np.inf, distances.dtype)
    np.maximum.at(last_match, row, values)
    places = np.flatnonzero(distances <= last_match[:, None])
    contenders = distances.ravel()[places]
    rows = np.arange(len(distances) + 1)
    contender_edges = places.searchsorted(rows * distances.shape[1])
    nearer = np.empty(len(row), np.int64)
    for (start, stop), (first, last) in zip(
        pairwise(contender_edges.tolist()), pairwise(row.searchsorted(rows).tolist()), strict=True
    ):
        of_row = contenders[start:stop]
        of_row.sort()
        nearer[first:last] = of_row.searchsorted(values[first:last])

    # An entry is tied if the contender that follows it in its row has the same distance.
    following = contender_edges[row] + nearer + 1
    is_tied = (following < contender_edges[row + 1]) & (contenders.take(following, mode="clip") == values)
    tied = np.flatnonzero(is_tied)
    tied = tied[following[tied].argsort()]  # entries with one follower share a row and a distance
    earlier = np.zeros(len(row), np.int64)
    for equal_entries in np.split(tied, np.flatnonzero(np.diff(following[tied])) + 1) if len(tied) else ():
        first = equal_entries[0]
        equal_columns = np.flatnonzero(distances[row[first]] == values[first])
        earlier[equal_entries] = equal_columns.searchsorted(column[equal_entries])
    return 1 + nearer + earlier


class Relevance:
    """Which gallery images are a query's true matches and which are ignored, without a query×gallery table.

    Beyond the rule above, an image is never compared with itself or with what a `Dataset` found to be its copy.
    `clothes` also ignores the query's person in the same or in other clothes, and `ignore` the pairs that it marks.
    """

    def __init__(self, query: Split, gallery: Split, clothes: str | None = None, ignore: Mask | None = None) -> None:
        self.query, self.gallery = query, gallery
        self.one_pool = query is gallery
        self.query_people, self.gallery_people = shared_codes(query.ids, gallery.ids)
        self._query_sightings, self._gallery_sightings = person_camera_codes(query, gallery)
        self.is_junk = is_junk(gallery.ids)
        self.junk_images = int(self.is_junk.sum())
        self._junk_penalty = np.where(self.is_junk, np.inf, 0).astype(np.float32)
        identities = len(np.unique(self.gallery_people[~self.is_junk]))
        self.scope = Scope(len(gallery), identities, query.cameras is not None, None, self.one_pool)
        self._clothes = clothes
        if clothes:
            if query.clothes is None or gallery.clothes is None:
                raise InputError(
                    "the data has no clothes labels; add query_clothes and gallery_clothes, or a clothes column"
                )
            self._query_outfits, self._gallery_outfits = shared_codes(query.clothes, gallery.clothes)
        self._ignore = None if ignore is None else rows_of_mask(ignore, (len(query), len(gallery)))
        # With the gallery sorted by person, each query's own images are one run of it.
        self._by_person = np.argsort(self.gallery_people, kind="stable")
        in_order = self.gallery_people[self._by_person]
        self._first = in_order.searchsorted(self.query_people)
        self.own_images = in_order.searchsorted(self.query_people, "right") - self._first
        self.own_images[is_junk(query.ids)] = 0

    def reasons_to_ignore(self, queries: Array, gallery: Array) -> dict[str, Array]:
        """For pairs of rows that show one person. Those that no reason marks are true matches."""
        reasons = {}
        if self.one_pool:
            reasons["self-comparisons"] = queries == gallery
        if self.query.cameras is not None:
            reasons["same-camera pairs"] = self._query_sightings[queries] == self._gallery_sightings[gallery]
        if self.query.originals is not None and self.gallery.originals is not None:
            reasons["identical pairs"] = self.query.originals[queries] == self.gallery.originals[gallery]
        if self._clothes:  # only one person's outfits are compared, so they may be numbered within people or across
            alike = self._query_outfits[queries] == self._gallery_outfits[gallery]
            reasons[CLOTHES[self._clothes]] = alike if self._clothes == "changing" else ~alike
        return reasons

    def masked_rows(self, start: int, given: Array) -> Iterator[MaskedRows]:
        """The distances of the queries from `start` on, as small blocks, which are copies."""
        for part in spans(len(given), BLOCK_ENTRIES // len(self.gallery)):
            queries = slice(start + part.start, start + part.stop)
            require_rankable(given[part], "the distances", queries.start)
            kind = np.promote_types(given.dtype, np.float32)
            block = given[part].clip(-np.inf, np.finfo(kind).max, dtype=kind, order="C")  # +∞ ranks last, but counts
            row, column, is_match, ignored = self._same_person(queries)
            block[row[~is_match], column[~is_match]] = np.inf
            if self.junk_images:
                block += self._junk_penalty
            if self._ignore:
                mask = self._ignore(np.arange(queries.start, queries.stop))
                ignored["masked pairs"] = int(np.count_nonzero(mask & (block < np.inf)))
                block[mask] = np.inf
                is_match &= ~mask[row, column]
            yield MaskedRows(queries.start, block, row[is_match], column[is_match], ignored)

    def masked(self, distances: Distances) -> Iterator[MaskedRows]:
        """`masked_rows`, for all the queries in turn."""
        for start, given in with_starts(as_blocks(distances, len(self.query), len(self.gallery), "ids")):
            yield from self.masked_rows(start, given)

    def _same_person(self, queries: slice) -> tuple[Array, Array, Array, Counter[str]]:
        """The row and column of each pair that shows one person, whether it is a match, and why the rest are not."""
        images = self.own_images[queries]
        row = np.repeat(np.arange(len(images)), images)
        column = self._by_person[self._first[queries][row] + places_within(images)]  # [2, 3] gives [0, 1, 0, 1, 2]
        is_match = np.ones(len(row), bool)
        ignored = Counter[str]()
        for reason, marked in self.reasons_to_ignore(queries.start + row, column).items():
            ignored[reason] = int(np.count_nonzero(is_match & marked))
            is_match &= ~marked
        return row, column, is_match, ignored

    def relation(self, query: int, gallery: int) -> str:
        """Whether the gallery image is "right", "wrong" or "ignored" for the query."""
        if self.is_junk[gallery] or (self._ignore and self._ignore(np.array([query]))[0, gallery]):
            return "ignored"
        if self.query_people[query] != self.gallery_people[gallery]:
            return "wrong"
        return "ignored" if any(self.reasons_to_ignore(np.array(query), np.array(gallery)).values()) else "right"

    def has_match(self) -> Iterator[Array]:
        """For each query, a run of them at a time, by the labels alone."""
        for queries in spans(len(self.query), BLOCK_ENTRIES // max(self.own_images.max(), 1)):
            row, _, is_match, _ = self._same_person(queries)
            yield np.bincount(row[is_match], minlength=queries.stop - queries.start) > 0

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


def rows_of_mask(mask: Mask, shape: tuple[int, int]) -> Callable[[Array], Array]:
    """A function from query rows to those rows of the mask, checked."""

    def checked(values: ArrayLike, rows: int) -> Array:
        found = as_array(values, "ignore")
        if found.dtype != bool or found.shape != (rows, shape[1]):
            raise InputError(
                f"ignore must give booleans of shape {rows, shape[1]}, not {found.dtype.name} of shape {found.shape}"
            )
        return found

    if callable(mask):
        return lambda rows: checked(mask(rows), len(rows))
    return checked(mask, shape[0]).__getitem__


def each_part(
    use: Callable[[int, Array], Result], distances: Distances, shape: tuple[int, int], in_threads: bool = True
) -> list[Result]:
    """What `use` makes of each block of rows and the number of its first.

    The package's own `Blocks` can be made in several threads, unless somebody has begun to iterate over them.
    """
    if isinstance(distances, np.ndarray):
        (matrix,) = as_blocks(distances, *shape, "ids")
        distances = Blocks(shape, BLOCK_ENTRIES // shape[1], lambda rows: [matrix[rows]])
    if in_threads and isinstance(distances, Blocks) and distances.is_fresh and distances.shape == shape:
        return distances.each(use)
    return [use(start, rows) for start, rows in with_starts(as_blocks(distances, *shape, "ids"))]
