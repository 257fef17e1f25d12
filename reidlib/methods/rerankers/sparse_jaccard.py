"""The k-reciprocal Jaccard distance within one pool, as a sparse matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from reidlib.checks.arrays import TINIEST, as_share, spans
from reidlib.checks.errors import require_memory
from reidlib.checks.limits import checked_sizes
from reidlib.methods.pool import Pool
from reidlib.methods.rerankers.jaccard import BLOCK_TERMS, most_terms, overlaps
from reidlib.methods.rerankers.reciprocal import averaged, list_length, reciprocal_codes
from reidlib.neighbours.graph import Graph
from reidlib.neighbours.sparse import row_of_entries
from reidlib.work.devices import named
from reidlib.work.threads import in_parallel

ROUNDING = 1e-6  # of float32 sums, below which a distance is 0


def jaccard(
    features: ArrayLike, k1: int = 20, k2: int = 6, max_distance: float = 0.8, *, device: Any = None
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
    pool = Pool.checked(features, device=named(device))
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
    stored = []

    def compared(rows: slice) -> csr_array:
        terms, starts = overlaps(codes[rows], inverted), codes.indptr[rows.start : rows.stop + 1]
        # A sparse product adds up each image's terms without sorting them, or making a dense row.
        places = np.arange(terms.shape[0], dtype=starts.dtype)
        shared = csr_array((np.ones(len(places), np.float32), places, starts - starts[0])) @ terms
        if max_distance == 1:
            shared = csr_array(shared.toarray() + TINIEST)
        distances = 1 - shared.data / (2 - shared.data)
        row = row_of_entries(shared)
        distances[(distances < ROUNDING) | (row + rows.start == shared.indices)] = 0
        kept = distances <= max_distance
        part = csr_array((distances[kept], (row[kept].astype(np.int32), shared.indices[kept])), shape=shared.shape)
        stored.append(part.nnz)
        require_memory(8 * sum(stored), "the pairs found so far", "lower max_distance or k1")
        return part

    runs = list(spans(size, int(BLOCK_TERMS / widest)))
    return vstack(in_parallel(compared, runs, "Comparing neighbourhoods", 48 * BLOCK_TERMS), format="csr")
