"""Grouping images by individual, without being told how many images an individual has."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array
from reidlib.checks.limits import too_wide
from reidlib.data.dataset import Split
from reidlib.methods.pipeline import prepared
from reidlib.methods.pool import Pool
from reidlib.methods.rerankers.reciprocal import list_length
from reidlib.methods.rerankers.sparse_jaccard import sparse_jaccard
from reidlib.methods.steps.adaptation import adapt
from reidlib.methods.steps.averaging import average_neighbours, to_unit_length
from reidlib.methods.steps.centring import centre
from reidlib.neighbours.graph import Graph
from reidlib.neighbours.space import FeatureSpace
from reidlib.neighbours.sparse import with_data
from reidlib.selection.automatic import FEWEST_FOR_NEIGHBOURS, first_steps
from reidlib.selection.estimates import FEWEST_FOR_ANGLES
from reidlib.selection.linkage import average_linkage
from reidlib.work.devices import named
from reidlib.work.progress import progress

SCALES = ((1, 1), (2, 2), (3, 2), (5, 2), (8, 3), (12, 4), (20, 6), (30, 8), (50, 12), (80, 16))  # k1 and k2
LEVELS = (0.6, 0.45, 0.3, 0.2, 0.12, 0.06)  # of mean Jaccard similarity
NEARLY_BEST = 0.8  # of the highest quality, for a vote
PROBED_DISTANCES = 2**24


def cluster(
    features: ArrayLike, cameras: ArrayLike | None = None, train: Split | None = None, *, device: Any = None
) -> Array:
    """A label for each image, alike for those that seem to show one individual. It needs no setting.

    Many groupings are tried: average linkage on the Jaccard distance, at neighbourhoods from 1 to 80 images and at
    six thresholds. Those whose silhouette is near the best then vote on which images belong together.

    Parameters
    ----------
    features : array of shape (images, dimensions)
    cameras : array of shape (images,), optional
        Used to remove what a camera adds to its images.
    train : Split, optional
        Other individuals, with identities. A metric is learnt from them if it helps on those held out.
    device : str, optional
        As for `Pipeline`.

    Returns
    -------
    integer array of shape (images,)
        0, 1, 2 … in order of first appearance. An image alone gets a label of its own.

    Examples
    --------
    >>> reidlib.cluster([[0, 0], [0, 1], [50, 0], [1, 0], [50, 1], [0, 50], [1, 50]])
    array([0, 0, 1, 0, 1, 2, 2])
    """
    return groups_in(Pool.checked(features, None, cameras, None, train, named(device)))


def groups_in(pool: Pool) -> Array:
    """Of all the pool's images, queries or not. Copies take part once."""
    first = pool.first_copies()
    distinct = first == np.arange(len(pool))
    once = pool.only(distinct)
    once = replace(once, queries=len(once))
    labels = _by_vote(list(_candidates(once)), len(once))[np.cumsum(distinct)[first] - 1]
    _, starts, labels = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(starts))[labels]


def _candidates(pool: Pool) -> Iterator[tuple[float, Array]]:
    """Groupings with their quality, from small neighbourhoods up, until larger ones only do worse."""
    views = [features := centre(prepared(first_steps(pool)[0], pool)).astype(np.float32, copy=False)]
    if features.shape[1] >= FEWEST_FOR_ANGLES:
        to_unit_length(features)
        if len(pool) >= FEWEST_FOR_NEIGHBOURS and not too_wide(features):
            cameras = pool.cameras if pool.cameras is not None and pool.cameras.any() else None
            adapt(smoothed := features.copy(), cameras, 3)
            average_neighbours(smoothed, cameras, 4, 4)
            views.append(smoothed)
    scales = [scale for scale in SCALES if scale[0] < len(pool)]
    graphs = [Graph(FeatureSpace(view, device=pool.device), list_length(*SCALES[-1])) for view in views]
    quality_of, peaks = _quality_on(features), [0.0]
    for k1, k2 in progress(scales, "Trying neighbourhoods"):
        distances = (sparse_jaccard(graph, k1, k2, 1 - LEVELS[-1] / 2) for graph in graphs)
        found = [
            (quality_of(labels), labels)
            for d in distances
            for labels in average_linkage(with_data(d, 1 - d.data), LEVELS)
        ]
        yield from found
        peaks.append(max(quality for quality, _ in found))
        if k1 >= 20 and peaks[-1] < min(peaks[-2], NEARLY_BEST * max(peaks)):
            return


def _quality_on(features: Array) -> Callable[[Array], float]:
    """A grouping's silhouette, times the share of the images that joined a group.

    The silhouette alone favours bursts of near-identical frames over whole individuals. It is by squared distance,
    for a sample of the images against all, and an image alone counts as 0.
    """
    count = max(PROBED_DISTANCES // len(features), 500)
    probes = np.sort(np.random.default_rng(0).permutation(len(features))[:count])
    distances = np.vstack(list(FeatureSpace(features, features[probes]).blocks()))
    places = np.arange(len(probes))
    distances[probes, places] = 0

    def quality(labels: Array) -> float:
        sizes, own = np.bincount(labels).astype(np.float32), labels[probes]
        if len(sizes) == 1:
            return 0.0
        means = _members(labels).T.tocsr() @ distances
        within = means[own, places] / np.maximum(sizes[own] - 1, 1)
        means /= sizes[:, None]
        means[own, places] = np.inf
        nearest = means.min(axis=0)
        silhouettes = (sizes[own] > 1) * (nearest - within) / np.maximum(np.maximum(nearest, within), 1e-37)
        return float(silhouettes.mean()) * (1 - len(sizes) / len(labels))

    return quality


def _by_vote(candidates: list[tuple[float, Array]], images: int) -> Array:
    best = max((quality for quality, _ in candidates), default=0)
    if best <= 0:
        return np.arange(images)
    voters = np.array([labels for quality, labels in candidates if quality >= NEARLY_BEST * best])
    # Images that every voter puts together go in as one, so that a large group does not cost its square.
    ballots, block, sizes = np.unique(voters, axis=1, return_inverse=True, return_counts=True)
    together = sum(members @ members.T for members in map(_members, ballots))
    return next(average_linkage(together / len(voters), [0.499], sizes))[block.ravel()]


def _members(labels: Array) -> csr_array:
    return csr_array((np.ones(len(labels), np.float32), labels, np.arange(len(labels) + 1)))
