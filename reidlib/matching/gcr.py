"""GCR, graph convolution re-ranking (Zhang et al., arXiv 2306.08792): it moves features, not distances."""

import numpy as np

from reidlib.arrays import Array, spans
from reidlib.matching.averaging import average_neighbours, to_unit_length
from reidlib.matching.cameras import mean_of_rows, rows_by_camera

RIDGE = 10.0  # against eigenvalues that sum to 1, so the whitening is light


def gcr(pool: Array, cameras: Array, k1: int, k2: int) -> None:
    """In place: centre and whiten each camera's unit vectors, then average `k1` nearest and `k2` across."""
    to_unit_length(pool)
    mean = mean_of_rows(pool)
    described = np.zeros(len(pool), bool)
    for rows in rows_by_camera(cameras):
        pool[rows] = _whitened(pool[rows])
        described[rows] = True
    pool[~described] -= mean
    average_neighbours(pool, cameras, k1, k2)


def _whitened(images: Array) -> Array:
    """(x − mean)·(I + XᵀX / (n·ridge))⁻¹, in place, solving in whichever of n and D is smaller."""
    count, width = images.shape
    mean, scale = mean_of_rows(images), count * RIDGE
    if count < width:
        centred, gram = images - mean, images @ images.T + scale * np.eye(count, dtype=images.dtype)
        return centred - np.linalg.solve(gram, images @ centred.T).T @ images
    inverse = np.linalg.inv(images.T @ images / scale + np.eye(width, dtype=images.dtype))
    for rows in spans(count, 4096):
        images[rows] = (images[rows] - mean) @ inverse
    return images
