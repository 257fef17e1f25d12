"""Gathering scores from masked blocks: of the whole gallery, or of random ones with one image for each identity."""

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
from reidlib.scoring.scores import Scores, Trials


class Tally:
    """Of all pairs, or with `drawn`, of those rows of one pool as the gallery and the others as the queries."""

    def __init__(self, relevance: Relevance, protocol: Protocol, drawn: Array | None) -> None:
        self._cameras, self._ap = relevance.cameras, protocol.ap
        self._query, self._top, self._drawn = (
            relevance.query,
            int(min(protocol.top or 0, len(relevance.gallery))),
            drawn,
        )
        self._size = len(relevance.gallery) - len(relevance.junk) if drawn is None else len(drawn)
        self._in_play = ~(is_junk(self._query.ids) & relevance.one_pool)  # in one pool, junk is no stranger either
        self.rows = np.arange(len(self._query))
        if drawn is not None:
            self.rows = np.setdiff1d(np.flatnonzero(self._in_play), drawn)
        self._open_set = OpenSet(len(self.rows) * self._size) if protocol.open_set else None
        self._parts: dict[int, tuple[Array, ...]] = {}

    def add(self, masked: Block) -> None:
        """In any order, and from any thread."""
        start, block, row, column, _ = masked
        asking, in_gallery = self.rows[slice(*self.rows.searchsorted([start, start + len(block)]))] - start, column
        if self._drawn is not None:
            kept = np.isin(row, asking) & np.isin(column, self._drawn)
            block, in_gallery = block[np.ix_(asking, self._drawn)], column[kept]
            row, column = asking.searchsorted(row[kept]), self._drawn.searchsorted(in_gallery)
        ranks = ranks_of(block, row, column)
        order = np.lexsort((ranks, row))
        best = best_columns(block, self._top) if self._top else np.empty((len(block), 0), np.int64)
        self._parts[start] = ranks[order], in_gallery[order], np.bincount(row, minlength=len(block)), best
        if self._cameras is not None:  # no true match is from the query's camera, so they keep their order
            own = self._cameras[0][start : start + len(block), None] == self._cameras[1]
            self._parts[start] += (ranks_of(np.where(own, np.inf, block), row, column)[order],)
        if self._open_set:
            block[~self._in_play[start + asking]] = np.inf
            self._open_set.add(start, block, row, column)

    def scores(self, scope: Scope) -> Scores:
        ranks, columns, counts, best, *elsewhere = map(
            np.concatenate, zip(*(self._parts[at] for at in sorted(self._parts)), strict=True)
        )
        if not len(ranks):
            raise InputError(
                f"{'the mask' if self._drawn is None else 'a random gallery'} leaves no query a true match"
            )
        files = None if self._query.files is None else self._query.files[self.rows]
        scores = Scores(ranks, counts, self._size, self._query.ids[self.rows], self._ap, best, files, scope, columns)
        points = self._open_set.points(counts, scores.per_query("rank1") == 1) if self._open_set else None
        return replace(scores, open_set=points, ranks_in_other_cameras=elsewhere[0] if elsewhere else None)


def random_galleries(relevance: Relevance, protocol: Protocol) -> list[Array]:
    """For each trial, one row of every identity, in ascending order. How the identities are named plays no part."""
    if not relevance.one_pool:
        raise InputError("trials draw their galleries from one pool; give features and ids without a split")
    rng, known = np.random.default_rng(protocol.seed), np.flatnonzero(~is_junk(relevance.query.ids))
    orders = (rng.permutation(known) for _ in range(int(protocol.trials or 0)))
    return [np.sort(order[np.unique(relevance.people[0][order], return_index=True)[1]]) for order in orders]


def across_trials(results: list[Scores], rows: list[Array]) -> Scores:
    """One result whose queries are those of every trial, one trial after another."""
    joined = {
        field: np.concatenate([getattr(result, field) for result in results])
        for field in ("match_ranks", "match_rows", "match_counts", "query_ids", "top")
    }
    points = None
    if results[0].open_set is not None:
        each = [result.open_set or {} for result in results]
        points = {
            name: _mean_point([found[name] for found in each])
            for name in each[0]
            if all(name in found for found in each)
        }
    trials = Trials(len(results), np.repeat(np.arange(len(rows)), list(map(len, rows))), np.concatenate(rows))
    return replace(results[0], **joined, query_files=None, open_set=points, trials=trials)  # type: ignore[arg-type]


def _mean_point(points: list[OperatingPoint]) -> OperatingPoint:
    thresholds, impostors, accepted = zip(*points, strict=True)
    return OperatingPoint(float(np.mean(thresholds)), min(impostors), np.concatenate(accepted))
