"""Scoring a ranking."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from threading import Lock

from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, require_memory
from reidlib.checks.labels import Labels
from reidlib.data.dataset import Split, labelled_splits
from reidlib.scoring import diagnostics
from reidlib.scoring.open_set import require_memory_for_open_set
from reidlib.scoring.protocol import Mask, Protocol
from reidlib.scoring.relevance import Block, Relevance
from reidlib.scoring.scores import Scores
from reidlib.scoring.tally import Tally, across_trials, random_galleries

BYTES_PER_TOP = 16
BYTES_PER_MATCH = 16  # at the peak; as many again for the open set, and for the own camera last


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
