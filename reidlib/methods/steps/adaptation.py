"""A metric learnt from the test features themselves, without identities.

Mutual neighbours from different cameras are mostly one person. So the directions in which such pairs differ
are mostly pose and light, and can be turned down, as a metric learnt from true pairs would.
"""

import math

import numpy as np
from scipy.sparse import triu

from reidlib.checks.arrays import Array, spans
from reidlib.methods.steps.averaging import to_unit_length
from reidlib.neighbours.graph import Graph
from reidlib.work.threads import multiply

RIDGE = 0.1  # times the mean variance of the differences, weighted by itself so that idle axes do not dilute it
MOST_PAIRS = 50_000
PAIRS_AT_ONCE = 4096


def adapt(features: Array, lists: Graph, count: int) -> Array:
    """In place: whiten unit vectors by the differences of pairs that are each among the other's `count` nearest."""
    pairs = triu(lists.other_cameras.mutual(count), k=1)
    ends = np.array(pairs.coords)[:, :: math.ceil(pairs.nnz / MOST_PAIRS) or 1]
    scatter = np.zeros((features.shape[1],) * 2)
    for part in spans(ends.shape[1], PAIRS_AT_ONCE):
        differences = np.subtract(*features[ends[:, part]])
        scatter += differences.T @ differences
    if scatter.any():
        variances, axes = np.linalg.eigh(scatter / np.trace(scatter))
        multiply(features, (axes / np.sqrt(variances + RIDGE * (variances @ variances))).astype(features.dtype))
    return to_unit_length(features)
