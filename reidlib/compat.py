"""The two functions that people paste, under their own names and signatures: switching is one changed import.

Both take whole matrices. For large jobs, pass features to `reidlib.rerank` or `reidlib.rerank_blocks`.
"""

from __future__ import annotations

from inspect import signature
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_count, as_matrix
from reidlib.checks.audit import Audit, pool_given_twice
from reidlib.checks.errors import InputError
from reidlib.core.data import labelled_splits
from reidlib.core.distances import distances
from reidlib.core.reranking import rerank, reranked
from reidlib.engine.blocks import stacked
from reidlib.engine.space import GivenDistances
from reidlib.methods.protocols import Scorer
from reidlib.methods.trials import single_shot_cmc

__all__ = ["evaluate_rank", "re_ranking"]


def re_ranking(*arguments: Any, **keywords: Any) -> Array:
    """k-reciprocal re-ranking, under either of the two signatures in use.

    - torchreid's squares the distances that it is given::

        re_ranking(q_g_dist, q_q_dist, g_g_dist, k1=20, k2=6, lambda_value=0.3)

    - That of reid-strong-baseline and TransReID takes features, and is `reidlib.rerank`::

        re_ranking(probFea, galFea, k1=20, k2=6, lambda_value=0.3)

    Both also take `local_distmat` and `only_local`. The second takes Zhong's `MemorySave` and `Minibatch`, which
    change nothing, as memory is always spared.

    Parameters
    ----------
    q_g_dist, q_q_dist, g_g_dist : arrays of shape (queries, gallery), (queries, queries) and (gallery, gallery)
        Similarities are refused; pass `2 - 2 * similarity`. A pair at +∞ stays there, and so ranks last.
    probFea, galFea : arrays of shape (queries, dimensions) and (gallery, dimensions)
    k1, k2, lambda_value : default 20, 6 and 0.3
        As for `reidlib.rerank`.
    local_distmat : array of shape (queries + gallery, queries + gallery), optional
        Symmetric, and added to the squared distances.
    only_local : bool, default False
        Use `local_distmat` in their place.
    as_given : bool, default False
        Odd input is meant. What would be refused only draws a warning.

    Returns
    -------
    float32 array of shape (queries, gallery)

    Examples
    --------
    >>> from scipy.spatial.distance import cdist
    >>> q, g = data.query.features, data.gallery.features
    >>> reidlib.compat.re_ranking(cdist(q, g), cdist(q, q), cdist(g, g)).shape
    (200, 600)
    >>> reidlib.compat.re_ranking(q, g, k1=20, k2=6, lambda_value=0.3, local_distmat=None).shape
    (200, 600)
    """
    three_matrices = "g_g_dist" in keywords or (len(arguments) > 2 and not isinstance(arguments[2], Number))
    return (_from_distances if three_matrices else _from_features)(*arguments, **keywords)


def _from_distances(
    q_g_dist: ArrayLike,
    q_q_dist: ArrayLike,
    g_g_dist: ArrayLike,
    k1: int = 20,
    k2: int = 6,
    lambda_value: float = 0.3,
    local_distmat: ArrayLike | None = None,
    only_local: bool = False,
    *,
    as_given: bool = False,
) -> Array:
    space = GivenDistances(q_g_dist, q_q_dist, g_g_dist)
    (among_queries, across), (_, among_gallery) = space.parts
    if local_distmat is not None:
        squared = as_matrix(local_distmat, "the distances in local_distmat")
        if squared.shape != (space.size, space.size):
            raise InputError(f"local_distmat must be of shape {space.size, space.size}, not {squared.shape}")
        if not only_local:
            squared = squared + np.block(space.parts) ** 2
        whole = np.sqrt(squared.clip(0))
        split = space.queries
        space = GivenDistances(whole[:split, split:], whole[:split, :split], whole[split:, split:])
    elif only_local:
        raise InputError("only_local needs local_distmat")
    if space.queries > 1 and np.array_equal(across, among_queries) and np.array_equal(across, among_gallery):
        pool_given_twice(Audit(as_given))
    shape = space.queries, across.shape[1]
    result = stacked(lambda: reranked(space, k1, k2, lambda_value), *shape, "reidlib.rerank_blocks")
    if space.has_infinity:
        result[np.isinf(space.parts[0][1])] = np.inf
    return result


def _from_features(
    probFea: ArrayLike,
    galFea: ArrayLike,
    k1: int = 20,
    k2: int = 6,
    lambda_value: float = 0.3,
    local_distmat: ArrayLike | None = None,
    only_local: bool = False,
    MemorySave: bool = False,
    Minibatch: int = 2000,
    *,
    as_given: bool = False,
) -> Array:
    if isinstance(local_distmat, bool):  # Zhong's own has MemorySave and Minibatch in these two places
        local_distmat, only_local = None, False
    if local_distmat is None and not only_local:
        return rerank(probFea, galFea, k1, k2, lambda_value, as_given=as_given)
    pairs = (probFea, galFea), (probFea, probFea), (galFea, galFea)
    across, queries, gallery = (np.sqrt(distances(*pair, as_given=as_given)) for pair in pairs)
    return _from_distances(across, queries, gallery, k1, k2, lambda_value, local_distmat, only_local, as_given=as_given)


re_ranking.__signature__ = signature(_from_distances)  # type: ignore[attr-defined]


def evaluate_rank(
    distmat: ArrayLike,
    q_pids: ArrayLike,
    g_pids: ArrayLike,
    q_camids: ArrayLike,
    g_camids: ArrayLike,
    max_rank: int = 50,
    use_metric_cuhk03: bool = False,
    use_cython: bool = True,
    *,
    seed: int = 0,
    as_given: bool = False,
) -> tuple[Array, float]:
    """The CMC curve and standard mAP. Unlike torchreid, identity −1 is ignored.

    Parameters
    ----------
    distmat : array of shape (queries, gallery)
        +∞ ranks last. Similarities, which put the true matches last, are refused.
    q_pids, g_pids, q_camids, g_camids : arrays of shape (queries,) or (gallery,)
    max_rank : int, default 50
    use_metric_cuhk03 : bool, default False
        Make the CMC single-shot, over ten random galleries. mAP still uses the whole gallery.
    use_cython : bool, default True
        Has no effect.
    seed : int, default 0
        Of those galleries.
    as_given : bool, default False
        As for `re_ranking`.

    Returns
    -------
    cmc : float32 array of shape (max_rank,), or (gallery,) if that is shorter
    mAP : float

    Examples
    --------
    >>> reidlib.compat.evaluate_rank([[0.1, 0.2]], [7], [3, 7], [1], [2, 2])
    (array([0., 1.], dtype=float32), 0.5)
    """
    audit = Audit(as_given)
    query, gallery = labelled_splits({"ids": q_pids, "cameras": q_camids}, {"ids": g_pids, "cameras": g_camids}, audit)
    scorer = Scorer(query, gallery, audit=audit)
    distmat = as_matrix(distmat, "the distances")
    scores = scorer.score(distmat)
    max_rank = min(as_count(max_rank, "max_rank"), distmat.shape[1])
    cmc = single_shot_cmc(distmat, scorer.relevance, max_rank, seed) if use_metric_cuhk03 else scores.cmc(max_rank)
    return cmc.astype(np.float32), scores.mean_ap
