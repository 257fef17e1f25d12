"""Cheb-GR (Yang et al., CVPR 2025): neighbour averaging in which a threshold, and not a count, picks the neighbours.

By Chebyshev's inequality, few distances lie many deviations below their mean. Those are taken to be matches.
"""

import numpy as np
from scipy.sparse import csr_array, vstack

from reidlib.checks.arrays import Array, row_products
from reidlib.checks.errors import require_memory
from reidlib.methods.pool import Pool
from reidlib.methods.steps.averaging import ROUNDS, TEMPERATURE, by_degrees, mix, to_unit_length
from reidlib.neighbours.space import FeatureSpace
from reidlib.work.blocks import RowBlocks, each_block


def blocks(pool: Pool, lambda_value: float) -> RowBlocks:
    """Average each unit vector with those whose distance is at least λ deviations below its mean distance."""
    features = to_unit_length(pool.stacked())
    for _ in range(ROUNDS):
        mix(features, by_degrees(_links(FeatureSpace(features, device=pool.device), lambda_value)))
    return pool.moved_to(features).blocks()


def _links(space: FeatureSpace, deviations: float) -> csr_array:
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
