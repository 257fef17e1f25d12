"""Scoring a ranking."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from reidlib.arrays import Array, as_count
from reidlib.errors import require_memory, warn
from reidlib.labels import as_column
from reidlib.scoring.ranks import Relevance, best_columns, ranks_of
from reidlib.scoring.scores import Scores, checked_ap


def evaluate(
    distances: ArrayLike | Iterable[Array],
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
    ap: str = "standard",
    *,
    top: int | None = None,
    query_files: ArrayLike | None = None,
) -> Scores:
    """Score a (queries, gallery) matrix of distances, or an iterator over blocks of its rows.

    Gallery images of identity −1 are ignored, as are those with both the query's identity and its camera.
    Ties go to the earlier gallery image. A query with no match left is skipped, and counted as such.

    Parameters
    ----------
    ap : "standard" (torchreid, fast-reid), "trapezoid" (the official scripts) or "eleven-point"
    top : keep this many of each query's first gallery rows, as `Scores.top`
    query_files : names by which `compare` can pair queries that come in another order
    """
    ap = checked_ap(ap)
    relevance = Relevance(query_ids, gallery_ids, query_cameras, gallery_cameras)
    files = None if query_files is None else as_column(query_files, "query files", relevance.queries).astype(str)
    top = 0 if top is None else min(as_count(top, "top"), relevance.gallery)
    require_memory(16 * relevance.queries * top, f"keeping the top {top:,} of each query", "ask for fewer")
    ranks, matches, best = [], [], []
    for block, row, column in relevance.masked(distances):
        found = ranks_of(block, row, column)
        ranks.append(found[np.lexsort((found, row))])
        matches.append(np.bincount(row, minlength=len(block)))
        best.append(best_columns(block, top) if top else np.empty((len(block), 0), np.int64))
    gallery = relevance.gallery - len(relevance.junk)
    scores = Scores(
        np.concatenate(ranks), np.concatenate(matches), gallery, relevance.query_ids, ap, np.vstack(best), files
    )
    _warn_if_reversed(scores)
    return scores


def _warn_if_reversed(scores: Scores) -> None:
    """By chance, a match's place in the list is uniform from 0 to 1: mean 1/2, variance 1/12."""
    place = (scores._ranks.mean() - 0.5) / scores._gallery
    if place > max(0.6, 0.5 + 3 / np.sqrt(12 * scores.queries)):
        warn(
            "true matches rank far worse than chance: were similarities passed as distances? "
            "If so, pass their negative, or 2 - 2 * similarity for cosines"
        )
