"""Competition: a gallery image is demoted when another image from the query's camera matches it better.

It is the inverted softmax (Smith et al., ICLR 2017; QB-Norm, arXiv 2112.12777), taken camera by camera.
"""

import math

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array, spans
from reidlib.checks.limits import require_memory
from reidlib.engine.blocks import RowBlocks
from reidlib.engine.space import FeatureSpace, copied_columns, strip_height
from reidlib.engine.threads import in_parallel
from reidlib.methods.method import Pool

GALLERY_WEIGHT = 0.03  # of every image as a rival; a query weighs 1 more
TEMPERATURE = 0.11  # of the way from a typical image's nearest neighbour to its average one
STANDING = 0.4  # of that way, where one rival always stands; without it a camera with few people claims everybody
PROBES = 256
ROWS_AT_ONCE = 16
EXPONENTS = -80, 60  # within which float32 sums neither vanish nor overflow


def competition(pool: Pool, lambda_value: float) -> RowBlocks:
    """d(q, g) + (1 − λ)·T·log Σ w(i)·exp(−d(i, g) / T), over the images i of q's camera and the standing rival."""
    space, cameras = pool.space(), pool.camera_codes
    asking, camera = np.unique(cameras[: pool.queries], return_inverse=True)
    require_memory(8 * len(asking) * len(pool.gallery), f"competition in {len(asking):,} cameras", "use fewer")
    weights = (GALLERY_WEIGHT + (np.arange(len(pool)) < pool.queries)).astype(np.float32)
    rivals = csr_array((weights, (cameras, np.arange(len(pool)))))[asking]
    nearest, temperature = scale_of(space)

    def handicap_of(columns: slice) -> Array:
        exponents = space.device.get(space.tile(slice(0, space.size), columns))
        exponents -= nearest
        exponents *= -1 / temperature
        sums = rivals @ np.exp(exponents.clip(*EXPONENTS, out=exponents), out=exponents)
        return temperature * np.log(sums + np.float32(np.exp(-STANDING / TEMPERATURE))) - nearest

    width = strip_height(space.size)
    runs = list(spans(space.size, width, space.first_gallery))
    handicap = np.hstack(in_parallel(handicap_of, runs, "Weighing rivals", 4 * width * space.size))
    copies, originals = copied_columns(space.first_copy[space.first_gallery :])
    handicap[:, copies] = handicap[:, originals]  # so that they tie exactly
    handicap *= 1 - lambda_value
    return space.blocks().then(lambda rows, block: (block + handicap[camera[rows]]).clip(0, np.inf), ROWS_AT_ONCE)


def scale_of(space: FeatureSpace) -> tuple[float, float]:
    """The usual distance to a nearest neighbour, and the temperature. Evenly spaced images stand for all."""
    probes = np.arange(0, space.size, math.ceil(space.size / PROBES))
    distances = space.distances_from(space.points[probes])
    mean = distances.mean(axis=1)
    distances[space.first_copy[probes, None] == space.first_copy] = np.inf
    nearest = np.minimum(distances.min(axis=1), mean)
    gap = float(np.median(mean - nearest) or mean.mean())
    return float(np.median(nearest)), max(TEMPERATURE * gap, 1e-30)
