"""Neighbour feature centralisation, from Pose2ID (Yuan et al., CVPR 2025): it moves features, not distances."""

import numpy as np

from reidlib.methods.pool import Pool
from reidlib.methods.steps.averaging import mix, to_unit_length
from reidlib.neighbours.graph import Graph
from reidlib.neighbours.space import FeatureSpace
from reidlib.work.blocks import RowBlocks


def blocks(pool: Pool, k1: int, k2: int) -> RowBlocks:
    """Add to each unit vector those of its `k1` nearest that have it among their own `k2` nearest.

    As in the authors' code, the queries and the gallery are treated apart, and `k2` counts only up to `k1`.
    """
    features = to_unit_length(pool.stacked())
    for side in filter(len, np.split(features, [pool.first_gallery])):
        nearest = Graph(FeatureSpace(side, device=pool.device), k1, only_lists=True).nearest
        mix(side, nearest.first(k1 + 1).multiply(nearest.first(min(k1, k2) + 1).T).tocsr())
    return pool.moved_to(features).blocks()
