"""What unlabelled test features reveal about themselves."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array
from reidlib.methods.steps.averaging import to_unit_length
from reidlib.methods.steps.centring import centre, mean_of_rows, rows_by_camera
from reidlib.neighbours.graph import Graph
from reidlib.neighbours.lists import Neighbours
from reidlib.neighbours.space import FeatureSpace
from reidlib.work.blocks import each_block

FEWEST_PROBES, MOST_PROBES = 15, 2000
FEWEST_FOR_ANGLES = 8  # dimensions
SHUFFLED_IMAGES = 1500
REACHES = np.array([1, 2, 3, 5, 8, 12, 18, 27, 40, 60])
NEARLY_PEAK = 0.8
COVERING = 12
DOUBT = 1.5  # standard errors


class Signs(NamedTuple):
    """Agreement at reach k is the share of an image's k nearest that those neighbours also have as theirs.

    It is counted from 0, for shuffled features with the same covariance, to 1, for closed groups of k + 1 images.
    """

    pairs: float  # the agreement at reach 1, at the upper end of its doubt
    groups: float  # the highest at any longer reach, at the lower end
    reach: int  # the longest at which it is still near that
    covered: float  # the share of the images that are within that reach of a query, or within `COVERING`
    is_noisy: bool  # whether most of many axes carry the same faint variance


def signs_in(features: Array, queries: int) -> Signs:
    """The features are changed in place."""
    in_angles = features.shape[1] >= FEWEST_FOR_ANGLES
    centre(features)
    if in_angles:
        to_unit_length(features)
    shuffled, variances = _shuffled(features)
    if in_angles:
        to_unit_length(shuffled)
    reaches = REACHES[len(features) // 4 >= REACHES]
    real, chance = (Graph(FeatureSpace(x), reaches[-1], only_lists=True).nearest for x in (features, shuffled))
    probes = _probes(len(features), queries)
    found = np.array([_agreements(real, probes, reach) for reach in reaches])
    by_chance = np.array([_agreements(chance, _probes(len(shuffled), 0)[::2], reach).mean() for reach in reaches])
    found = (found - by_chance[:, None]) / np.maximum(1 - by_chance[:, None], 0.01)
    level, doubt = found.mean(axis=1), DOUBT * found.std(axis=1) / np.sqrt(len(probes))
    reach = int(reaches[1:][level[1:] >= min(NEARLY_PEAK * level[1:].max(), level[1:].max())][-1])
    covered = len(np.unique(real.indices[:queries, : min(reach, COVERING) + 1])) / len(features)
    is_noisy = len(variances) >= 64 and np.median(variances) > 0.4 * variances.mean()
    return Signs(float(level[0] + doubt[0]), float((level - doubt)[1:].max()), reach, covered, bool(is_noisy))


def _agreements(nearest: Neighbours, probes: Array, reach: int) -> Array:
    sets = nearest.first(reach + 1)
    own: csr_array = sets[probes]
    return ((own @ sets).multiply(own).sum(axis=1) - (reach + 1)) / (reach * (reach + 1))


def _shuffled(features: Array) -> tuple[Array, Array]:
    """Some images with their principal coordinates dealt out anew, which leaves no groups; and the variances."""
    rng = np.random.default_rng(0)
    sample = centre(features[rng.permutation(len(features))[:SHUFFLED_IMAGES]]).astype(np.float64)
    is_wide = sample.shape[1] > len(sample)
    variances, axes = np.linalg.eigh(sample @ sample.T if is_wide else sample.T @ sample)
    coordinates = axes * np.sqrt(np.maximum(variances, 0)) if is_wide else sample @ axes
    return rng.permuted(coordinates.astype(np.float32), axis=0), variances


def camera_gap(pool: Array, queries: int, cameras: Array) -> float:
    """How far the nearest image in another camera is, against the average one there. Lower is better.

    Centring lowers this, or leaves it about level, unless a camera sees so few people that its mean is theirs.
    The pool is scaled to unit length, in place.
    """
    to_unit_length(centre(pool))
    probes = _probes(len(pool), queries)

    def gaps(start: int, block: Array) -> Array:
        elsewhere = cameras[probes[start : start + len(block)], None] != cameras
        means = np.vecdot(block, elsewhere) / elsewhere.sum(axis=1)
        return np.where(elsewhere, block, np.inf).min(axis=1) / np.maximum(means, 1e-30)

    return float(np.concatenate(each_block(gaps, FeatureSpace(pool[probes], pool).blocks())).mean())


def camera_effect(pool: Array, cameras: Array) -> float:
    """How far the cameras' means are from the mean of all, as a multiple of what chance gives. Centres in place."""
    spread = float(np.vecdot(centre(pool), pool).mean())
    apart = [len(rows) * float(np.square(mean_of_rows(pool[rows])).sum()) for rows in rows_by_camera(cameras)]
    return sum(apart) / max((len(apart) - 1), 1) / spread if spread else 0.0


def _probes(images: int, queries: int) -> Array:
    """Evenly spaced queries; or images of any kind, if the queries are few."""
    among = queries if queries >= FEWEST_PROBES else images
    return np.arange(0, among, -(-among // MOST_PROBES))
