"""GCR, graph convolution re-ranking (Zhang et al., arXiv 2306.08792): it moves features, not distances."""

from collections.abc import Iterator

import numpy as np

from reidlib.checks.arrays import Array, spans
from reidlib.methods.pool import Pool
from reidlib.methods.steps.averaging import average_neighbours, to_unit_length
from reidlib.methods.steps.centring import mean_of_rows, rows_by_camera
from reidlib.work.threads import PRODUCT_ROWS, in_parallel

RIDGE = 10.0  # against eigenvalues that sum to 1, so the whitening is light


def blocks(pool: Pool, k1: int, k2: int) -> Iterator[Array]:
    """Centre and whiten each camera's unit vectors, then average `k1` nearest and `k2` across cameras."""
    assert pool.cameras is not None
    features = pool.stacked()
    to_unit_length(features)
    mean = mean_of_rows(features)
    described = np.zeros(len(pool), bool)

    def whiten(rows: Array) -> None:
        features[rows] = _whitened(features[rows])
        described[rows] = True

    cameras = list(rows_by_camera(pool.cameras))
    in_parallel(whiten, cameras, "Whitening cameras", 2 * features[0].nbytes * max(map(len, cameras), default=0))
    features[~described] -= mean
    average_neighbours(features, pool.cameras, k1, k2, pool.device)
    return pool.moved_to(features).blocks()


def _whitened(images: Array) -> Array:
    """(x − mean)·(I + XᵀX / (n·ridge))⁻¹, in place, solving in whichever of n and D is smaller."""
    count, width = images.shape
    mean, scale = mean_of_rows(images), count * RIDGE
    if count < width:
        centred, gram = images - mean, images @ images.T + scale * np.eye(count, dtype=images.dtype)
        return centred - np.linalg.solve(gram, images @ centred.T).T @ images
    inverse = np.linalg.inv(images.T @ images / scale + np.eye(width, dtype=images.dtype))
    for rows in spans(count, PRODUCT_ROWS):
        images[rows] = (images[rows] - mean) @ inverse
    return images
