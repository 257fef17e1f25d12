"""GCR, graph convolution re-ranking (Zhang et al., arXiv 2306.08792): it moves features, not distances."""

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.methods.pool import Pool
from reidlib.methods.steps.averaging import average_neighbours, to_unit_length
from reidlib.methods.steps.centring import FEWEST_IMAGES, centre, rows_by_camera
from reidlib.work.blocks import RowBlocks
from reidlib.work.threads import multiply

RIDGE = 10.0  # against eigenvalues that sum to 1, so the whitening is light


def blocks(pool: Pool, k1: int, k2: int) -> RowBlocks:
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
