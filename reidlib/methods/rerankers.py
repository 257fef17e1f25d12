"""The table of re-rankers, and the three of them that move features and then take Euclidean distance.

- GCR, graph convolution re-ranking: Zhang et al., arXiv 2306.08792.
- NFC, neighbour feature centralisation: Yuan et al. (Pose2ID), CVPR 2025.
- Cheb-GR: Yang et al., CVPR 2025.

A re-ranker takes a `Pool` and its settings, and gives blocks of distances. To add one by name, add an entry to
`RERANKERS`, at the end.
"""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from reidlib.checks.arrays import Array, as_blocks, as_positive, one_of, row_products
from reidlib.checks.limits import require_memory, too_wide
from reidlib.core.reranking import reranked
from reidlib.engine.blocks import RowBlocks, each_block
from reidlib.engine.neighbours import Graph
from reidlib.engine.space import FeatureSpace
from reidlib.engine.threads import multiply
from reidlib.methods.competition import competition
from reidlib.methods.index.gallery import one_at_a_time
from reidlib.methods.jaccard import ca_jaccard
from reidlib.methods.matcher import learnt
from reidlib.methods.method import Method, Pool
from reidlib.methods.steps import (
    FEWEST_IMAGES,
    ROUNDS,
    TEMPERATURE,
    average_neighbours,
    by_degrees,
    centre,
    mix,
    rows_by_camera,
    to_unit_length,
)

OwnReranker = Callable[[Array, Array], ArrayLike | Iterable[Array]]  # from features, to distances or their blocks

RIDGE = 10.0  # against eigenvalues that sum to 1, so the whitening is light


def gcr(pool: Pool, k1: int, k2: int) -> RowBlocks:
    """Centre and whiten each camera's unit vectors, then average `k1` nearest and `k2` across cameras."""
    features, cameras = to_unit_length(pool.stacked()), pool.camera_codes
    features[np.bincount(cameras)[cameras] < FEWEST_IMAGES] -= features.mean(axis=0, dtype=np.float64)
    for rows in rows_by_camera(cameras):
        features[rows] = _whitened(features[rows])
    return pool.moved_to(average_neighbours(features, cameras, k1, k2, pool.device)).blocks()


def _whitened(images: Array) -> Array:
    """(x − mean)·(I + XᵀX / (n·ridge))⁻¹, in place, solving in whichever of n and D is smaller."""
    count, width = images.shape
    scale = count * RIDGE
    if count < width:
        centred, gram = centre(images.copy()), images @ images.T + scale * np.eye(count, dtype=images.dtype)
        return centred - np.linalg.solve(gram, images @ centred.T).T @ images
    inverse = np.linalg.inv(images.T @ images / scale + np.eye(width, dtype=images.dtype))
    return multiply(centre(images), inverse)


def nfc(pool: Pool, k1: int, k2: int) -> RowBlocks:
    """Add to each unit vector those of its `k1` nearest that have it among their own `k2` nearest.

    As in the authors' code, the queries and the gallery are treated apart, and `k2` counts only up to `k1`.
    """
    features = to_unit_length(pool.stacked())
    for side in np.split(features, [pool.first_gallery]) if pool.first_gallery else [features]:
        nearest = Graph(FeatureSpace(side, device=pool.device), k1, only_lists=True).nearest
        chosen, chosen_back = nearest.first(k1 + 1), nearest.first(min(k1, k2) + 1).T
        mix(side, chosen.multiply(chosen_back).tocsr())
    return pool.moved_to(features).blocks()


def cheb_gr(pool: Pool, lambda_value: float) -> RowBlocks:
    """Average each unit vector with those whose distance is at least λ deviations below its mean distance."""
    features = to_unit_length(pool.stacked())
    for _ in range(ROUNDS):
        mix(features, by_degrees(_links(FeatureSpace(features, device=pool.device), lambda_value)))
    return pool.moved_to(features).blocks()


def _links(space: FeatureSpace, deviations: float) -> csr_array:
    """The weight of each pair whose distance is that many standard deviations below its row's mean."""
    stored = []

    def linked(start: int, block: Array) -> csr_array:
        mean, size = block.mean(axis=1), block.shape[1]
        centred = block - mean[:, None]  # first, as a threshold that is off by 1e-5 already changes some links
        variance = row_products(centred, centred) / max(size - 1, 1)
        near = block <= (mean - deviations * np.sqrt(variance))[:, None]
        np.fill_diagonal(near[:, start:], True)
        places = np.flatnonzero(near)
        stored.append(len(places))
        require_memory(32 * sum(stored), "the neighbours found so far", "raise lambda")
        weights = np.exp(-block.ravel()[places] / TEMPERATURE)
        return csr_array((weights, np.divmod(places, size)), shape=block.shape)

    return vstack(each_block(linked, space.blocks()), format="csr")


# What a step may need of the pool. Each says what is lacking, or gives None.


def cameras(pool: Pool) -> str | None:
    return "the data has no cameras" if pool.cameras is None else None


def covariance(pool: Pool) -> str | None:
    return too_wide(pool.gallery)


def k_reciprocal(pool: Pool, k1: int, k2: int, lambda_value: float) -> RowBlocks:
    return reranked(pool.space(), k1, k2, lambda_value)


# The defaults are the authors'.
K_RECIPROCAL = {"k1": 20, "k2": 6, "lambda_value": 0.3}
RERANKERS = {
    "k-reciprocal": Method("k-reciprocal", k_reciprocal, K_RECIPROCAL, copies_crowd=True),
    "index": Method("k-reciprocal, one at a time", one_at_a_time, K_RECIPROCAL),
    "ca-jaccard": Method(
        "CA-Jaccard", ca_jaccard, {"k1": 20, "k2": 3, "lambda_value": 0.3}, (cameras,), copies_crowd=True
    ),
    "gcr": Method("GCR", gcr, {"k1": 15, "k2": 3}, (cameras, covariance), copies_crowd=True),
    "nfc": Method("NFC", nfc, {"k1": 2, "k2": 2}),
    "cheb-gr": Method(
        "Cheb-GR", cheb_gr, {"lambda_value": 5.3}, checks={"lambda_value": as_positive}, copies_crowd=True
    ),
    "competition": Method("Competition", competition, {"lambda_value": 0.0}, copies_crowd=True),
    "learnt": Method("Learnt matcher", learnt.blocks),
}


def entry(rerank: str | OwnReranker | None) -> Method:
    """The table's entry for a name, or one made for the caller's function, or for no re-ranking."""
    if rerank is None:
        return Method("no re-ranker", Pool.blocks)
    if not callable(rerank):
        return RERANKERS[one_of(rerank, RERANKERS, "rerank, unless it is a function of (query, gallery),")]

    def blocks(pool: Pool) -> RowBlocks:
        distances = rerank(pool.query.copy(), pool.gallery.copy())  # which the function is free to change
        return as_blocks(distances, pool.queries, len(pool.gallery), "images")

    function = getattr(rerank, "func", rerank)  # inside a functools.partial
    return Method(getattr(function, "__name__", type(rerank).__name__), blocks)
