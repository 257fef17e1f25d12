"""A metric learnt from the test features themselves, without identities.

Mutual neighbours from different cameras are mostly one person. So the directions in which such pairs differ
are mostly pose and light, and can be turned down, as a metric learnt from true pairs would.
"""

import numpy as np
from scipy.sparse import triu

from reidlib.arrays import Array, spans
from reidlib.matching.averaging import to_unit_length
from reidlib.matching.graph import Graph
from reidlib.matching.space import FeatureSpace

RIDGE = 0.1  # times the mean variance of the differences, weighted by itself so that idle axes do not dilute it
MOST_PAIRS = 50_000


def adapt(pool: Array, cameras: Array | None, count: int) -> None:
    """In place: whiten by the differences of pairs that are each among the other's `count` nearest."""
    to_unit_length(pool)
    left, right = _likely_pairs(pool, cameras, count)
    scatter = np.zeros((pool.shape[1],) * 2)
    for part in spans(len(left), 4096):
        differences = pool[left[part]] - pool[right[part]]
        scatter += differences.T @ differences
    if not scatter.any():
        return
    variances, axes = np.linalg.eigh(scatter / np.trace(scatter))
    whitening = (axes / np.sqrt(variances + RIDGE * (variances @ variances))).astype(pool.dtype)
    for rows in spans(len(pool), 4096):
        pool[rows] = pool[rows] @ whitening
    to_unit_length(pool)


def _likely_pairs(pool: Array, cameras: Array | None, count: int) -> tuple[Array, Array]:
    graph = Graph(FeatureSpace(pool[:0], pool), count, cameras)
    pairs = triu(graph.nearest.mutual(count + 1) if cameras is None else graph.other_cameras.mutual(count), k=1)
    every = -(-pairs.nnz // MOST_PAIRS) or 1
    return pairs.row[::every], pairs.col[::every]
