"""Five views of a pool. The later ones bring an individual's images closer, if it has many; else they mislead."""

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array
from reidlib.core.data import group_means
from reidlib.engine.devices import Device
from reidlib.engine.neighbours import Graph, nearest_columns
from reidlib.engine.space import FeatureSpace
from reidlib.methods.steps import adapt, lists_of, mix, mixing, to_unit_length

NEAREST, ELSEWHERE = 32, 12  # the lengths of an image's lists: of all images, and of those in other cameras
SHORT = 8  # enough for the lists that only serve to average
LONGEST = 10  # times the median length; a longer vector would swamp every mean and variance
CHANCE_OFFSET = 2  # times what independent images would give, as those of one individual are not independent
TIE_BREAK = 0.01  # averaging can draw a group into one point, where rounding alone would decide its ranks
LIFT = 2  # the squared height of the added axis, in variances of a typical axis
FEWEST_AXES, MOST_AXES, IMAGES_PER_AXIS = 32, 512, 3  # with more axes, whitening learns its pairs by heart
POWER_ITERATIONS = 2


def views_of(features: Array, cameras: Array, is_query: Array, device: Device) -> tuple[dict[str, Array], csr_array]:
    """The views by name, and a mark for each pair that is near enough in some view to be worth weighing.

    Each step leans on more neighbours than the one before, as more of them are right by then.
    """

    def search(view: Array, nearest: int = SHORT, other_cameras: int = SHORT) -> Graph:
        return lists_of(view, nearest, cameras if cameras.any() else None, other_cameras, device)

    def centre(view: Array) -> Array:
        return _on_sphere(without_offsets(without_offsets(view, cameras), is_query.astype(int)))

    plain = standardised(features)
    leading = _leading_axes(_on_sphere(plain))
    first_graph = search(leading, NEAREST // 2, ELSEWHERE)
    leading = centre(leading)

    paired = _whiten_by_pairs(leading, first_graph, mutual=3)
    paired = _smooth(paired, first_graph, nearest=3, other_cameras=3)

    smoother = _smooth(paired, search(paired), nearest=4, other_cameras=6)
    better_graph = search(smoother)
    adapted = _whiten_by_pairs(leading, better_graph, mutual=5)

    grouped = _smooth(adapted, better_graph, nearest=4, other_cameras=7)
    grouped = _smooth(grouped, better_graph, nearest=5, other_cameras=8)
    last_graph = search(grouped, NEAREST, ELSEWHERE)
    grouped = _smooth(grouped, last_graph, nearest=6, other_cameras=ELSEWHERE)
    grouped += TIE_BREAK * adapted

    near = _nearest_in_gallery(plain, is_query, device)
    for graph in (first_graph, last_graph):
        near += graph.nearest.first(NEAREST + 1) + graph.other_cameras.first(ELSEWHERE)
    centred = centre(_on_sphere(plain))  # with every axis, as the lesser ones often tell look-alikes apart
    return {"plain": plain, "centred": centred, "paired": paired, "adapted": adapted, "grouped": grouped}, near


def standardised(features: Array) -> Array:
    """Centred, with a mean squared length of 1. A vector that lies absurdly far out is first drawn in."""
    points = features - np.median(features[:: len(features) // 500 + 1], axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64))
    limit = LONGEST * np.median(lengths) or lengths.max() or 1
    points /= np.maximum(lengths, limit)[:, None]
    points -= points.mean(axis=0, dtype=np.float64)
    points /= points.std(dtype=np.float64) * np.sqrt(points.shape[1]) or 1
    return points.astype(np.float32, copy=False)


def without_offsets(features: Array, groups: Array) -> Array:
    """Subtract what each group adds to all its images, as far as that stands out from chance (James and Stein).

    The mean of a few images says more about the individuals in them than about their camera.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    centred = features - features.mean(axis=0, dtype=np.float64).astype(np.float32)
    means = group_means(centred, groups)
    squares = np.square(means).sum(axis=1)
    by_chance = CHANCE_OFFSET * centred.var(axis=0).sum() * (1 / np.bincount(groups) - 1 / len(groups))
    trusted = np.maximum(squares - by_chance, 0) / np.maximum(squares, 1e-30)
    centred -= (trusted[:, None] * means).astype(np.float32)[groups]
    return centred


def _whiten_by_pairs(features: Array, graph: Graph, mutual: int) -> Array:
    """Turn down the directions in which mutual neighbours differ."""
    return adapt(features.copy(), graph, mutual)


def _smooth(features: Array, graph: Graph, nearest: int, other_cameras: int) -> Array:
    """Move each vector towards its neighbours."""
    return mix(features.copy(), mixing(graph, nearest, other_cameras))


def _nearest_in_gallery(features: Array, is_query: Array, device: Device) -> csr_array:
    """Marks each query's first answers by plain distance, which its other lists lack if other queries fill them."""
    images = len(features)
    queries, gallery = np.flatnonzero(is_query), np.flatnonzero(~is_query)
    if not len(gallery):
        return csr_array((images, images), dtype=np.float32)
    blocks = FeatureSpace(features[queries], features[gallery], device=device).blocks()
    columns = np.vstack(blocks.each(lambda _, block: nearest_columns(block, NEAREST // 2).indices))
    rows = np.repeat(queries, columns.shape[1])
    return csr_array((np.ones(len(rows), np.float32), (rows, gallery[columns.ravel()])), shape=(images, images))


def _on_sphere(features: Array) -> Array:
    """Centred features at unit length. One more axis keeps the lengths, which matter where there are few others."""
    return to_unit_length(np.pad(features, [(0, 0), (0, 1)], constant_values=np.sqrt(LIFT * features.var())))


def _leading_axes(features: Array) -> Array:
    """Nearly the principal components, by subspace iteration, whose cost is linear in the width."""
    count = np.clip(len(features) // IMAGES_PER_AXIS, FEWEST_AXES, MOST_AXES)
    if features.shape[1] <= count + 1:
        return features
    axes = np.random.default_rng(0).standard_normal((features.shape[1], count), np.float32)
    for _ in range(POWER_ITERATIONS):
        axes = np.linalg.qr(features.T @ (features @ axes)).Q
    return to_unit_length(features @ axes)
