"""Scoring a ranking."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_count, as_switch, one_of
from reidlib.checks.errors import InputError, require_memory
from reidlib.data.dataset import labelled_splits
from reidlib.scoring import diagnostics
from reidlib.scoring.relevance import Block, Mask, Relevance
from reidlib.scoring.scores import AP_KINDS, Scores
from reidlib.scoring.tally import Tally, across_trials, random_galleries

MAX_TRIALS = 1000


class Later(partial):
    """Distances that `score` asks for only once it has checked its settings."""


def evaluate(
    distances: ArrayLike | Iterable[Array],
    query_ids: ArrayLike,
    gallery_ids: ArrayLike | None = None,
    query_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
    ap: str = "standard",
    *,
    top: int | None = None,
    query_files: ArrayLike | None = None,
    clothes: str | None = None,
    query_clothes: ArrayLike | None = None,
    gallery_clothes: ArrayLike | None = None,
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
    relevance = Relevance(*splits, clothes, ignore).scorable()
    return score(distances, relevance, ap, top, open_set, trials, seed, own_camera_last)


def score(
    distances: object,
    relevance: Relevance,
    ap: str = "standard",
    top: int | None = None,
    open_set: bool = False,
    trials: int | None = None,
    seed: int = 0,
    own_camera_last: bool = False,
    *,
    doubting: bool = True,
    from_dataset: bool = False,
) -> Scores:
    """`evaluate`, for labels that have been checked. Its settings are refused before the first block is asked for.

    Only when `doubting` does it warn of a suspect result. A `Dataset` has already looked for queries in its gallery.
    """
    ap, open_set = one_of(ap, AP_KINDS, "ap"), as_switch(open_set, "open_set")
    top = 0 if top is None else min(as_count(top, "top"), len(relevance.gallery))
    require_memory(16 * len(relevance.query) * top, f"keeping the top {top:,} of each query", "ask for fewer")
    if trials is None:
        tallies = [Tally(relevance, top, open_set, own_camera_last=as_switch(own_camera_last, "own_camera_last"))]
    elif own_camera_last:
        raise InputError("trials cannot also be scored with the query's own camera last")
    elif top:
        raise InputError("each trial has its own gallery, so no top matches can be kept")
    elif as_count(trials, "trials") > MAX_TRIALS or not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"trials may be at most {MAX_TRIALS:,}, and the seed must be a whole number from 0 up")
    else:
        tallies = [Tally(relevance, 0, open_set, drawn) for drawn in random_galleries(relevance, int(trials), seed)]

    probes: dict[int, Array] = {}

    def take(block: Block) -> Counter[str]:
        if doubting and not from_dataset and block.start < diagnostics.PROBED_AMONG:
            probes[block.start] = diagnostics.nearest_two(block.distances, block.row, block.column)
        for tally in tallies:
            tally.add(block)
        return block.ignored

    ignored = Counter[str]()
    for counted in relevance.each_masked(take, distances() if isinstance(distances, Later) else distances):
        ignored.update(counted)
    scope = relevance.scope(ignored)
    results = [tally.scores(ap, scope) for tally in tallies]
    scores = results[0] if trials is None else across_trials(results, [tally.rows for tally in tallies])
    if doubting:
        diagnostics.warn_of_identities(relevance)
        diagnostics.warn_of_own_images(np.vstack([np.empty((0, 2)), *probes.values()]), relevance.one_pool)
        diagnostics.warn_of_chance(scores)
    return scores
