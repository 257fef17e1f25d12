"""The known individuals that are nearest to each query: by plain distance, or by one learnt from the gallery."""

from typing import Any

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.labels import Column
from reidlib.data.grouping import group_means
from reidlib.neighbours.space import FeatureSpace

CANDIDATES = 5
AXES = 200  # of variation within an individual; the later ones are too weak to matter
RIDGE = 2  # times the mean variance within an individual


def candidates(query: Array, gallery: Array, people: Array, learn: bool, tracks: Column = None) -> tuple:
    """For each query and its nearest individuals in turn: the row of that one's nearest image, and its distance.

    A track's distance is the mean of its images'. That of its mean would be smaller, even for a stranger.
    """
    people = np.unique(people, return_inverse=True)[1]
    if learn:
        query, gallery = _learnt(query, gallery, people)
    variance: Any = 0  # which the mean squared distance adds to the squared distance of the mean
    if tracks is not None:
        means = group_means(query, tracks)
        variance = group_means((query - means[tracks]) ** 2, tracks).sum(axis=1, keepdims=True)
        query = means

    def nearest_individuals(_: int, block: Array) -> Array:
        found = []
        for _ in range(min(CANDIDATES, people.max() + 1)):
            rows = block.argmin(axis=1)
            found.append([rows, block.min(axis=1)])
            block[people == people[rows, None]] = np.inf
        return np.stack(found, axis=-1)

    rows, distances = np.hstack(FeatureSpace(query, gallery).blocks().each(nearest_individuals))
    return rows.astype(int), distances + variance


def _learnt(query: Array, gallery: Array, people: Array) -> tuple:
    """Shrink the directions in which one individual's images vary, as discriminant analysis does. Then move each
    gallery image half-way to its individual's mean. All is at unit length."""
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    within = gallery - group_means(gallery, people)[people]
    _, lengths, axes = randomized_svd(within, AXES, n_iter=1, random_state=0)
    ridge = RIDGE * np.square(within).sum(axis=0).mean() or 1
    removed = 1 - (1 + lengths**2 / ridge) ** -0.5

    def mapped(features: Array) -> Array:
        centred = features - gallery.mean(axis=0)
        return normalize(centred - (centred @ axes.T * removed) @ axes)

    points = mapped(gallery)
    return mapped(query), normalize(points + normalize(group_means(points, people))[people])
