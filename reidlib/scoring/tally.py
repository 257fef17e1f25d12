"""Gathering scores from masked blocks: of the whole gallery, or of random ones with one image for each identity."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk
from reidlib.scoring.open_set import OpenSet, OperatingPoint
from reidlib.scoring.protocol import Protocol
from reidlib.scoring.ranks import best_columns, ranks_of
from reidlib.scoring.relevance import Block, Relevance
from reidlib.scoring.scope import Scope
from reidlib.scoring.scores import PER_MATCH, PER_QUERY, Scores, Trials


class Tally:
    """Of all pairs, or with `drawn`, of those rows of one pool as the gallery and the others as the queries."""

    def __init__(self, relevance: Relevance, protocol: Protocol, drawn: Array | None) -> None:
        self._query = relevance.query
        self._protocol = protocol
        self._drawn = drawn
        self._in_play = ~(is_junk(self._query.ids) & relevance.one_pool)  # in one pool, junk is no stranger either
        self.rows = np.arange(len(self._query))  # those that are queries
        self._size = len(relevance.gallery) - relevance.junk_images
        if drawn is not None:
            self.rows = np.setdiff1d(self.rows[self._in_play], drawn)
            self._size = len(drawn)
        if protocol.own_camera_last:
            self._cameras = [codes.astype(np.int32) for codes in relevance.cameras()]
        self._open_set = OpenSet(len(self.rows) * self._size) if protocol.open_set else None
        self._narrow = np.min_scalar_type(len(relevance.gallery))  # a few large identities have very many matches
        self._parts: dict[int, Scores] = {}

    def add(self, block: Block) -> None:
        """In any order, and from any thread."""
        start, distances, row, column, ignored = block
        first, last = self.rows.searchsorted([start, start + len(distances)])
        queries = self.rows[first:last]
        gallery_rows = column
        if self._drawn is not None:
            kept = np.isin(start + row, queries) & np.isin(column, self._drawn)
            gallery_rows = column[kept]
            distances = distances[np.ix_(queries - start, self._drawn)]
            row = queries.searchsorted(start + row[kept])
            column = self._drawn.searchsorted(gallery_rows)
        ranks = ranks_of(distances, row, column)
        order = np.lexsort((ranks, row))
        in_other_cameras = None
        if self._protocol.own_camera_last:  # no true match is from the query's camera, so they keep their order
            own = self._cameras[0][queries, None] == self._cameras[1]
            in_other_cameras = ranks_of(np.where(own, np.inf, distances), row, column)[order].astype(self._narrow)
        top = best_columns(distances, int(self._protocol.top or 0))
        self._parts[start] = Scores(
            match_ranks=ranks[order].astype(self._narrow),
            match_rows=gallery_rows[order].astype(self._narrow),
            match_counts=np.bincount(row, minlength=len(queries)),
            gallery_size=self._size,
            query_ids=self._query.ids[queries],
            query_files=None if self._query.files is None or self._protocol.trials else self._query.files[queries],
            ap=self._protocol.ap,
            top=top,
            top_distances=np.nan_to_num(np.take_along_axis(distances, top, 1)) if self._protocol.top else None,
            match_distances=distances[row, column][order] if self._protocol.top else None,
            ranks_in_other_cameras=in_other_cameras,
        )
        if self._open_set:
            distances[~self._in_play[queries]] = np.inf
            self._open_set.add(Block(start, distances, row, column, ignored))

    def scores(self, scope: Scope) -> Scores:
        scores = joined([self._parts.pop(start) for start in sorted(self._parts)])
        if not scores.queries:
            raise InputError(
                f"{'the mask' if self._drawn is None else 'a random gallery'} leaves no query a true match"
            )
        points = self._open_set.points(scores.match_counts, scores.per_query("rank1") == 1) if self._open_set else None
        return replace(scores, scope=scope, open_set=points)


def random_galleries(relevance: Relevance, trials: int, seed: int) -> Iterator[Array]:
    """For each trial, one row of every identity, in ascending order. How the identities are named plays no part."""
    rng = np.random.default_rng(seed)
    for _ in range(trials):
        shuffled = rng.permutation(np.flatnonzero(~relevance.is_junk))
        _, firsts = np.unique(relevance.people[0][shuffled], return_index=True)
        yield np.sort(shuffled[firsts])


def across_trials(results: list[Scores], rows: list[Array]) -> Scores:
    """One result whose queries are those of every trial, one trial after another."""
    trials = Trials(len(rows), np.arange(len(rows)).repeat(list(map(len, rows))), np.concatenate(rows))
    each = [result.open_set for result in results if result.open_set is not None]
    points = {}
    for name in each[0] if each else ():
        if all(name in found for found in each):
            thresholds, impostors, accepted = zip(*(found[name] for found in each), strict=True)
            points[name] = OperatingPoint(float(np.mean(thresholds)), min(impostors), np.concatenate(accepted))
    return replace(joined(results), trials=trials, open_set=points if each else None)


def joined(parts: list[Scores]) -> Scores:
    """The queries of these results, one after another."""
    arrays: dict = {}
    for name in PER_QUERY + PER_MATCH:
        pieces = [getattr(part, name) for part in parts]
        if pieces[0] is not None:  # narrow unsigned numbers would trip up a user's arithmetic
            arrays[name] = np.concatenate(pieces, dtype=np.int32 if pieces[0].dtype.kind == "u" else None)
    return replace(parts[0], **arrays)
