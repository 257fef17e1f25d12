"""The known individuals that are nearest to each query: by plain distance, or by one learnt from the gallery."""

from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.data.grouping import group_means
from reidlib.methods.steps.averaging import to_unit_length
from reidlib.neighbours.space import FeatureSpace

CANDIDATES = 5
AXES = 200  # of variation within an individual; the later ones are too weak to matter
RIDGE = 2  # times the mean variance within an individual
MOST_FITTED = 5000  # images, which are enough to find those axes


class Candidates(NamedTuple):
    """A row for each query, and a column for each individual, nearest first."""

    rows: Array  # of the individual's nearest gallery image
    distances: Array


def candidates(query: Array, gallery: Array, ids: Array, learn: bool, visits: Array | None = None) -> Candidates:
    """With `visits`, which number the queries' tracks from 0, a distance is the mean over a track's images."""
    people = np.unique(ids, return_inverse=True)[1]
    if learn:
        query, gallery = _learnt(query, gallery, people)
    spread = 0
    if visits is not None:
        # The mean squared distance from some points is that from their mean, plus their variance.
        means = group_means(query, visits)
        spread = group_means(np.square(query - means[visits]).sum(axis=1, keepdims=True), visits)
        query = means

    def nearest_individuals(_: int, block: Array) -> Array:
        found = []
        for _ in range(min(CANDIDATES, people.max() + 1)):
            rows = block.argmin(axis=1)
            found.append([rows, block.min(axis=1)])
            block[people == people[rows, None]] = np.inf
        return np.stack(found, axis=-1)

    rows, distances = np.hstack(FeatureSpace(query, gallery).blocks().each(nearest_individuals))
    return Candidates(rows.astype(int), distances + spread)


def _learnt(query: Array, gallery: Array, people: Array) -> tuple[Array, Array]:
    """Shrink the directions in which one individual's images vary, as discriminant analysis does. Then move each
    gallery image half-way to its individual's mean. All is at unit length."""
    from sklearn.utils.extmath import randomized_svd

    fitted = slice(None, None, len(gallery) // MOST_FITTED + 1)
    within = gallery[fitted] - group_means(gallery, people)[people[fitted]]
    _, lengths, axes = randomized_svd(within, AXES, n_iter=1, random_state=0)
    ridge = RIDGE * np.square(within).sum(axis=0).mean() or 1
    removed = 1 - (1 + lengths**2 / ridge) ** -0.5

    points = np.vstack([query, gallery]) - gallery.mean(axis=0)
    points -= (points @ axes.T * removed) @ axes
    to_unit_length(points)
    query, gallery = np.split(points, [len(query)])
    means = group_means(gallery, people)
    to_unit_length(means)
    gallery += means[people]
    to_unit_length(gallery)
    return query, gallery
