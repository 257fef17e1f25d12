"""A metric learnt from the test features themselves, without identities.

Mutual neighbours from different cameras are mostly one person. So the directions in which such pairs differ
are mostly pose and light, and can be turned down, as a metric learnt from true pairs would.
"""

import math

import numpy as np
from scipy.sparse import triu

from reidlib.checks.arrays import Array, spans
from reidlib.methods.steps.averaging import average_neighbours, to_unit_length
from reidlib.neighbours.graph import Graph
from reidlib.neighbours.space import FeatureSpace
from reidlib.work.devices import HOST, Device
from reidlib.work.threads import in_parallel, multiply

RIDGE = 0.1  # times the mean variance of the differences, weighted by itself so that idle axes do not dilute it
MOST_PAIRS = 50_000
PAIRS_AT_ONCE = 4096


def adapt(
    features: Array, cameras: Array | None, count: int, averaging: tuple[int, int] | None = None, device: Device = HOST
) -> None:
    """In place: whiten by the differences of pairs that are each among the other's `count` nearest.

    With `averaging`, the pairs are looked for after `average_neighbours` at those sizes, where more are right.
    """
    to_unit_length(features)
    searched = features.copy() if averaging else features
    if averaging:
        average_neighbours(searched, cameras, *averaging, device)
    left, right = _likely_pairs(FeatureSpace(searched, device=device), cameras, count)
    del searched

    def scatter_of(part: slice) -> Array:
        differences = features[left[part]] - features[right[part]]
        return differences.T @ differences

    width = features.shape[1]
    parts = list(spans(len(left), max(PAIRS_AT_ONCE, 2 * width * width // PAIRS_AT_ONCE)))  # few squares are held
    scatter = sum(in_parallel(scatter_of, parts, piece_bytes=8 * PAIRS_AT_ONCE * width), np.zeros((width, width)))
    if not scatter.any():
        return
    variances, axes = np.linalg.eigh(scatter / np.trace(scatter))
    whitening = (axes / np.sqrt(variances + RIDGE * (variances @ variances))).astype(features.dtype)
    multiply(features, whitening)
    to_unit_length(features)


def _likely_pairs(space: FeatureSpace, cameras: Array | None, count: int) -> tuple[Array, Array]:
    if cameras is None:
        mutual = Graph(space, count, only_lists=True).nearest.mutual(count + 1)
    else:
        mutual = Graph(space, 0, cameras, count, only_lists=True).other_cameras.mutual(count)
    pairs = triu(mutual, k=1)
    every = math.ceil(pairs.nnz / MOST_PAIRS) or 1
    return pairs.row[::every], pairs.col[::every]
