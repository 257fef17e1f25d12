"""Two views of the features in which an individual's images lie closer, given the chances of some pairs."""

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import laplacian

from reidlib.checks.arrays import Array
from reidlib.data.grouping import group_means
from reidlib.methods.matcher.pairs import Pairs
from reidlib.methods.steps.averaging import SHARE_ACROSS_CAMERAS, by_degrees, mix, to_unit_length
from reidlib.methods.steps.centring import centre
from reidlib.neighbours.space import FeatureSpace

HALF_CENTRED = 4  # the individuals that a camera must see for half of its mean to count as its own doing
LIFT = 2  # the squared height of the added axis, in variances of a typical axis
FEWEST_AXES, MOST_AXES, IMAGES_PER_AXIS = 32, 256, 3  # with more axes, adaptation learns its pairs by heart
POWER_ITERATIONS = 2
OWN_CAMERA = 0.2  # the weight of a match within a camera, which says little of how an individual can change
RIDGE = 0.05
AVERAGINGS, AVERAGED, TEMPERATURE = 3, 5, 0.4
LEAST_CHANCE = 0.02  # so that an image with no likely match still moves


def adapted(features: Array, pairs: Pairs, chances: Array) -> Array:
    """The leading axes, with cameras centred, and whitened by the differences within likely pairs."""
    features = _leading_axes(_on_sphere(_less_cameras(features, pairs, chances)))
    weights = pairs.matrix(np.where(pairs.in_one_camera, OWN_CAMERA * chances**2, chances**2), chances > LEAST_CHANCE)
    scatter = features.T @ (laplacian(weights) @ features)
    if np.trace(scatter) <= 0:
        return features
    variances, axes = np.linalg.eigh(scatter / np.trace(scatter))
    return _on_sphere(features @ (axes / np.sqrt(variances + RIDGE * (variances @ variances))))


def averaged(features: Array, pairs: Pairs, chances: Array) -> Array:
    """As in GCR, each image moves towards its nearest, and its nearest in other cameras; at first, its likeliest."""
    features, is_own = features.copy(), pairs.in_one_camera

    def towards(weights: Array, chosen: Array) -> csr_array:
        return by_degrees(pairs.matrix(weights, chosen) + eye_array(len(features), dtype=np.float32))

    for step in range(AVERAGINGS):
        distances = pairs.distances(FeatureSpace(features))
        weights = np.exp(-distances / TEMPERATURE) * np.sqrt(chances + LEAST_CHANCE)
        order = distances if step else 1 - chances
        mixing = towards(weights, pairs.ranks(order) < AVERAGED)
        if not is_own.all():
            across = towards(weights, (pairs.ranks(np.where(is_own, np.inf, order)) <= AVERAGED) & ~is_own)
            mixing += SHARE_ACROSS_CAMERAS * (across - mixing)
        mix(features, mixing)
    return features


def _less_cameras(features: Array, pairs: Pairs, chances: Array) -> Array:
    """Less each camera's mean, as far as that is not just the mean of the few individuals whom it sees."""
    individuals = np.bincount(pairs.cameras, 1 / (1 + pairs.matrix(chances, pairs.in_one_camera).sum(axis=1)))
    offsets = group_means(features, pairs.cameras)
    offsets *= (individuals / (individuals + HALF_CENTRED))[:, None]
    return features - offsets[pairs.cameras]


def _on_sphere(features: Array) -> Array:
    """Centred, and at unit length. One more axis keeps the lengths, which matter where there are few others."""
    height = np.sqrt(LIFT * centre(features).var())
    lifted = np.pad(features, [(0, 0), (0, 1)], constant_values=height)
    to_unit_length(lifted)
    return lifted


def _leading_axes(features: Array) -> Array:
    """Nearly the principal components, by subspace iteration, whose cost is linear in the width."""
    count = np.clip(len(features) // IMAGES_PER_AXIS, FEWEST_AXES, MOST_AXES)
    if features.shape[1] <= count + 1:
        return features
    axes = np.random.default_rng(0).standard_normal((features.shape[1], count), np.float32)
    for _ in range(POWER_ITERATIONS):
        axes = np.linalg.qr(features.T @ (features @ axes)).Q
    return features @ axes
