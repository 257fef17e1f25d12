"""Two further uses of the codes of `core/reranking.py`.

`jaccard` is the Jaccard distance within one pool, as a sparse matrix. `ca_jaccard` is the camera-aware Jaccard distance
(Chen et al., CVPR 2024), which finds an image's neighbours in its own camera apart from those in the others.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from reidlib.checks.arrays import TINIEST, as_share, spans
from reidlib.checks.limits import checked_sizes, require_memory
from reidlib.core.reranking import (
    BLOCK_TERMS,
    averaged,
    encode,
    jaccard_blocks,
    list_length,
    mean_codes,
    most_terms,
    overlap_terms,
    reciprocal_codes,
)
from reidlib.engine.blocks import RowBlocks
from reidlib.engine.devices import named
from reidlib.engine.neighbours import Graph, row_of_entries
from reidlib.engine.threads import in_parallel
from reidlib.methods.method import Pool

ROUNDING = 1e-6  # of float32 sums, below which a distance is 0


def jaccard(
    features: ArrayLike,
    k1: int = 20,
    k2: int = 6,
    max_distance: float = 0.8,
    *,
    device: str | None = None,
    as_given: bool = False,
) -> csr_array:
    """`rerank`'s distance at λ = 0 between all images of one pool, each taken once. Memory is linear in the images.

    The result goes straight into scikit-learn's DBSCAN, with an `eps` of at most `max_distance`.

    Parameters
    ----------
    features : array of shape (images, dimensions)
    k1, k2 : int, default 20 and 6
        As for `rerank`.
    max_distance : float from 0 to 1, default 0.8
        Farther pairs are left out. Most pairs are at exactly 1, so 1 stores them all.
    device : str, optional
        As for `Pipeline`.
    as_given : bool, default False
        Accept features that look like a slip, such as queries on another scale than the gallery.

    Returns
    -------
    scipy.sparse.csr_array of float32, of shape (images, images)
        Zeros, such as the diagonal, are stored; a missing pair is far apart.

    Examples
    --------
    >>> from sklearn.cluster import DBSCAN
    >>> sparse = reidlib.jaccard([[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]], k1=2, k2=2)
    >>> DBSCAN(eps=0.6, min_samples=2, metric="precomputed").fit_predict(sparse)
    array([0, 0, 0, 1, 1, 1])
    """
    pool = Pool.checked(features, device=named(device), as_given=as_given)
    max_distance = as_share(max_distance, "max_distance")
    k1, k2 = checked_sizes(k1, k2, len(pool))
    if max_distance == 1:
        require_memory(16 * len(pool) ** 2, f"storing every pair of {len(pool):,} images", "lower max_distance")
    return sparse_jaccard(Graph(pool.space(), list_length(k1, k2)), k1, k2, max_distance)


def sparse_jaccard(graph: Graph, k1: int, k2: int, max_distance: float) -> csr_array:
    codes = averaged(graph, reciprocal_codes(graph, k1), k2)
    codes.sort_indices()  # so that a pair's terms are summed in one order from both sides
    inverted, size = codes.T.tocsr(), graph.space.size
    widest = max(most_terms(codes, inverted), size if max_distance == 1 else 0)
    stored = []  # how many pairs each run of rows has kept

    def compared(rows: slice) -> csr_array:
        some = codes[rows]
        terms = overlap_terms(some, inverted)
        # Row i of `own_terms` marks image i's rows of terms. So the product is s = Σ min(V(i, ·), V(j, ·)),
        # without any sorting or any dense row.
        entries = np.arange(some.nnz, dtype=some.indptr.dtype)
        own_terms = csr_array((np.ones(some.nnz, np.float32), entries, some.indptr))
        shared = own_terms @ terms
        if max_distance == 1:  # pairs with nothing in common are stored too
            shared = csr_array(shared.toarray() + TINIEST)
        distances = 1 - shared.data / (2 - shared.data)
        row = row_of_entries(shared)
        distances[(distances < ROUNDING) | (row + rows.start == shared.indices)] = 0
        kept = distances <= max_distance
        part = csr_array((distances[kept], (row[kept].astype(np.int32), shared.indices[kept])), shape=shared.shape)
        stored.append(part.nnz)
        require_memory(8 * sum(stored), "the pairs found so far", "lower max_distance or k1")
        return part

    runs = list(spans(size, BLOCK_TERMS // widest))
    return vstack(in_parallel(compared, runs, "Comparing neighbourhoods", 48 * BLOCK_TERMS), format="csr")


def ca_jaccard(pool: Pool, k1: int, k2: int, lambda_value: float) -> RowBlocks:
    """`k1` sizes the other cameras' list, and a quarter of it the own camera's; `k2` is taken from each."""
    graph = Graph(pool.space(), max(k1 // 4, k2 - 1), pool.cameras, max(k1 + 1, k2), apart=True)
    own, others = graph.same_camera, graph.other_cameras
    # The authors take k + 1 from both lists, although only the first starts with the image itself.
    codes = encode(graph, own.mutual(k1 // 4 + 1) + others.mutual(k1 + 1))
    return jaccard_blocks(graph, mean_codes(own.first(k2) + others.first(k2), codes), lambda_value)
