"""Scoring a ranking."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from threading import Lock

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError
from reidlib.checks.labels import Labels, is_junk
from reidlib.checks.limits import require_memory
from reidlib.core import diagnostics
from reidlib.core.data import Split, labelled_splits
from reidlib.core.protocol import Mask, Protocol
from reidlib.core.scores import PER_MATCH, PER_QUERY, Scope, Scores, Trials
from reidlib.core.scoring import Block, Relevance, best_columns, ranks_of
from reidlib.methods.open_set import OpenSet, OperatingPoint, require_memory_for_open_set

BYTES_PER_TOP = 16
BYTES_PER_MATCH = 16  # at the peak; as many again for the open set, and for the own camera last

DRAWS = 10


def evaluate(
    distances: ArrayLike | Iterable[Array],
    query_ids: ArrayLike,
    gallery_ids: Labels = None,
    query_cameras: Labels = None,
    gallery_cameras: Labels = None,
    ap: str = "standard",
    *,
    top: int | None = None,
    query_files: Labels = None,
    clothes: str | None = None,
    query_clothes: Labels = None,
    gallery_clothes: Labels = None,
    ignore: Mask | None = None,
    open_set: bool = False,
    trials: int | None = None,
    seed: int = 0,
    own_camera_last: bool = False,
) -> Scores:
    """Score the ranking that each query's distances give the gallery.

    Gallery images of identity −1 are ignored, as are those with both the query's identity and its camera.
    Ties go to the earlier gallery image. A query with no match left is skipped, and counted as such.

    Parameters
    ----------
    distances : array of shape (queries, gallery), or an iterator over blocks of its rows
        Smaller is nearer. +∞ ranks last; NaN and −∞ are refused.
    query_ids, gallery_ids : arrays of shape (queries,) and (gallery,)
        Identities, as numbers or text. Without `gallery_ids`, the queries are one pool: each is scored against
        all the others, and never against itself.
    query_cameras, gallery_cameras : arrays of shape (queries,) and (gallery,), optional
        Without them, matches from a query's own camera count.
    ap : {"standard", "trapezoid", "eleven-point"}, default "standard"
        The kind of average precision. torchreid and fast-reid use the first, the official scripts the second.
    top : int, optional
        Keep this many of each query's first gallery rows, as `Scores.top`.
    query_files : array of shape (queries,), optional
        Names by which `compare` can pair queries that come in another order.
    clothes : {"changing", "same"}, optional
        Also ignore the query's identity in the same clothes, or in other clothes.
    query_clothes, gallery_clothes : arrays of shape (queries,) and (gallery,), optional
        Outfits, numbered within each person or across all.
    ignore : boolean array of shape (queries, gallery), or function, optional
        Also ignore the pairs where it is true. A function is given an array of query rows, and returns those rows.
    open_set : bool, default False
        Also find `Scores.tpr_at_fpr` and `Scores.dir_at_far`.
    trials : int, optional
        On one pool: this many times, draw one image of each identity as the gallery, and ask with the rest.
    seed : int, default 0
        Of those draws.
    own_camera_last : bool, default False
        Also find `Scores.own_camera_last`. The protocol rewards a method for demoting the query's own camera, which
        never holds a true match; there that earns nothing.

    Returns
    -------
    Scores

    Examples
    --------
    The nearest image is from the query's own camera, and is ignored. So the match stands second.

    >>> scores = reidlib.evaluate([[0.1, 0.2, 0.3]], [7], [7, 3, 7], query_cameras=[1], gallery_cameras=[1, 2, 2])
    >>> scores.rank(1), scores.rank(2), scores.mean_ap
    (0.0, 1.0, 0.5)

    One pool, in which the third image has nobody to find:

    >>> scores = reidlib.evaluate(reidlib.distances([[0], [1], [5]]), ["Ada", "Ada", "Bo"])
    >>> scores.map_at_r, scores.skipped
    (1.0, 1)
    """
    splits = labelled_splits(
        {"ids": query_ids, "cameras": query_cameras, "clothes": query_clothes, "files": query_files},
        {"ids": gallery_ids, "cameras": gallery_cameras, "clothes": gallery_clothes},
    )
    protocol = Protocol(ap, top, clothes, ignore, open_set, trials, seed, own_camera_last)
    return Scorer(*splits, protocol).score(distances)


class Scorer:
    """Labels and a protocol, ready to score distances. Whatever cannot be scored is refused before any are computed."""

    def __init__(self, query: Split, gallery: Split, protocol: Protocol | None = None) -> None:
        self.protocol = protocol = protocol or Protocol()
        self.relevance = Relevance(query, gallery, protocol).scorable()
        if protocol.own_camera_last:
            self.relevance.cameras()
        if protocol.trials and query is not gallery:
            raise InputError("trials draw their galleries from one pool; give features and ids without a split")
        top = min(protocol.top or 0, len(gallery))
        require_memory(BYTES_PER_TOP * len(query) * top, f"keeping the top {top:,} of each query", "ask for fewer")
        matches = len(query) * protocol.trials if protocol.trials else self.relevance.own_images.sum()
        each = BYTES_PER_MATCH * (1 + bool(protocol.open_set) + bool(protocol.own_camera_last))
        require_memory(each * matches, f"ranking {matches:,} true matches", "use fewer images of each identity")
        if protocol.open_set:
            size = len(set(gallery.ids)) if protocol.trials else len(gallery)
            require_memory_for_open_set(len(query) * size)

    def score(self, distances: object, *, quiet: bool = False, leaks_checked: bool = False) -> Scores:
        """Score a matrix or its blocks, and unless `quiet`, warn of a suspect result.

        Say `leaks_checked` if they come from a `Dataset`'s features, which has looked for queries in its gallery.
        """
        relevance, protocol = self.relevance, self.protocol
        galleries = random_galleries(relevance, int(protocol.trials), protocol.seed) if protocol.trials else [None]
        tallies = [Tally(relevance, protocol, drawn) for drawn in galleries]
        nearest: list = []
        ignored = Counter[str]()
        lock = Lock()

        def add(block: Block) -> None:
            with lock:
                ignored.update(block.ignored)
            if not quiet and not leaks_checked:
                nearest.extend(diagnostics.nearest_two(block))
            for tally in tallies:
                tally.add(block)

        relevance.each_masked(add, distances)
        scope = relevance.scope(ignored)
        results = [tally.scores(scope) for tally in tallies]
        scores = across_trials(results, [tally.rows for tally in tallies]) if protocol.trials else results[0]
        if not quiet:
            diagnostics.warn_of_identities(relevance)
            diagnostics.warn_of_own_images(nearest, relevance.one_pool)
            diagnostics.warn_of_chance(scores)
            if relevance.one_pool and protocol.ignore is None and protocol.clothes != "changing":
                diagnostics.warn_of_tracks(relevance.query)
        return scores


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


def single_shot_cmc(matrix: Array, relevance: Relevance, max_rank: int, seed: int) -> Array:
    """The CMC curve, averaged over ten seeded galleries for each query."""
    _, people, shots = np.unique(relevance.people[1], return_inverse=True, return_counts=True)
    by_person = people.argsort(kind="stable")
    rng = np.random.default_rng(seed)
    ranks = []
    for _, distances, row, column, _ in relevance.masked(matrix):
        scored, first_match, matches = np.unique(row, return_index=True, return_counts=True)
        for _draw in range(DRAWS):
            rivals = by_person[shots.cumsum() - shots + rng.integers(shots, size=(len(scored), len(shots)))]
            match = column[first_match + rng.integers(matches), None]
            theirs = distances[scored[:, None], rivals]
            own = distances[scored[:, None], match]
            ahead = (theirs < own) | ((theirs == own) & (rivals < match))
            ranks.append((ahead & (people[rivals] != people[match])).sum(axis=1))  # from 0
    counts = np.bincount(np.concatenate(ranks), minlength=max_rank)
    return counts.cumsum()[:max_rank] / counts.sum()
