"""Grouping images by individual: average linkage on the matcher's probabilities."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, eye_array, triu
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, logit

from reidlib.checks.arrays import Array, as_share
from reidlib.checks.errors import InputError
from reidlib.checks.labels import JUNK, Labels, as_ids, is_junk, joint_codes, shared_codes
from reidlib.core.data import Split, group_means
from reidlib.engine.devices import named
from reidlib.methods.matcher.views import NEAREST
from reidlib.methods.method import Pool, first_appearances
from reidlib.methods.probabilities import checked_probabilities
from reidlib.methods.steps import lists_of

NEAR_COPY = 0.1  # as a share of the squared distance to an image's 32nd nearest
FEWEST_DIMENSIONS = 16  # in fewer, chance alone puts images that near
DOUBT = 1.5  # in log-odds: at a threshold of 0.5, the range of individuals is from 0.18 to 0.82


def cluster(
    features: ArrayLike,
    cameras: Labels = None,
    train: Split | None = None,
    known: Labels = None,
    tracks: Labels = None,
    threshold: float = 0.5,
    *,
    device: str | None = None,
    as_given: bool = False,
) -> Array:
    """A label for each image, alike for those that seem to show one individual.

    Groups merge for as long as the mean of the `probabilities` between them is above the threshold.

    Parameters
    ----------
    features : array of shape (images, dimensions)
    cameras : array of shape (images,), optional
    train : Split, optional
        As for `probabilities`. Without it, the `known` images serve.
    known : array of shape (images,), optional
        A person's corrections, and −1 or "unknown" elsewhere. Equal labels end in one group, and different ones
        never do.
    tracks : array of shape (images,), optional
        Images with the same track and camera stay together. An image whose track is −1 has none.
    threshold : float, default 0.5
        Higher is stricter: more groups, and fewer that mix individuals.
    device : str, optional
        As for `Pipeline`.
    as_given : bool, default False
        Say that odd features are meant, such as a row that is far longer than the others.

    Returns
    -------
    integer array of shape (images,)
        0, 1, 2 … in order of first appearance. An image alone gets a label of its own.

    Examples
    --------
    >>> points = [[0, 0], [0, 1], [50, 0], [1, 0], [50, 1], [0, 50], [1, 50]]
    >>> reidlib.cluster(points)
    array([0, 0, 1, 0, 1, 2, 2])
    >>> reidlib.cluster(points, known=[7, -1, -1, -1, -1, 7, -1])
    array([0, 0, 1, 0, 1, 0, 0])
    """
    threshold = as_share(threshold, "threshold")
    pool = Pool.checked(features, None, cameras, None, train, named(device), as_given)
    return Grouping(pool, known, tracks).labels(threshold)


def _codes(labels: Labels, name: str, images: int) -> Array:
    """Numbered from 0, and −1 where there is none."""
    labels = np.full(images, JUNK) if labels is None else as_ids(labels, name, images)
    return np.where(is_junk(labels), JUNK, shared_codes(labels)[0])


def _near_copies(pool: Pool) -> Array:
    """Numbers alike the images that are far nearer to each other than to those around them, as in a burst."""
    nearest = lists_of(pool.stacked(), NEAREST, None, 0, pool.device).nearest
    around = nearest.distances[:, min(NEAREST, len(pool) // 2), None]
    share = NEAR_COPY if pool.gallery.shape[1] >= FEWEST_DIMENSIONS else 0
    return connected_components(nearest.first(NEAREST, nearest.distances <= share * around) > 0)[1]


class Grouping:
    """The probabilities within a pool, ready to be cut at any threshold.

    Attributes
    ----------
    items : each image's item. A track is one item, and so is a set of near-copies; each takes part once, as its mean.
    known : each item's known identity, or −1.
    probabilities : between the items.
    basis : a sentence on what those rest on.
    """

    def __init__(self, pool: Pool, known: Labels, tracks: Labels) -> None:
        known, tracks = _codes(known, "known", len(pool)), _codes(tracks, "tracks", len(pool))
        copies = _near_copies(pool)
        is_disputed = (known != JUNK) & (known != highest_in(copies, known)[copies])
        has_two_names = np.isin(copies, copies[is_disputed])
        by_copies = joint_codes(copies, np.where(has_two_names, known + 1, 0))
        by_tracks = joint_codes(tracks, pool.camera_codes)
        firsts, self.items = first_appearances(np.where(tracks == JUNK, -1 - by_copies, by_tracks))
        self.known = highest_in(self.items, known)
        torn = np.flatnonzero((known != JUNK) & (known != self.known[self.items]))
        if torn.size:
            raise InputError(f"the track of image {torn[0]} (counting from 0) has two known identities; split it")

        features, items, train = group_means(pool.stacked(), self.items), pool.only(firsts), pool.train
        if train is None and (self.known != JUNK).any():
            train = Split(features, self.known, items.cameras)[self.known != JUNK]
        items = replace(items, parts=[features], queries=len(features), train=train)
        self.probabilities, self.basis = checked_probabilities(items)

    def labels(self, threshold: float) -> Array:
        groups = average_linkage(self.probabilities, threshold, self.known, NEAREST)
        # Equal labels join last, so that a correction brings along the whole of each image's group.
        names = highest_in(groups, self.known)[groups]
        _, labels = first_appearances(np.where(names == JUNK, groups, -1 - names))
        return labels[self.items]

    def individuals(self, threshold: float) -> list[int]:
        """A range for their number: that of the groups at a looser threshold, and at a stricter."""
        return [len(set(self.labels(expit(logit(threshold) + shift)))) for shift in (-DOUBT, DOUBT)]


def average_linkage(similarity: csr_array, level: float, known: Array, listed: int) -> Array:
    """Labels from 0, such that no two groups have a mean similarity above the level. Missing pairs count as 0.

    Groups with different `known` labels stay apart; −1 is none. As an image has only about `listed` pairs, a larger
    group lacks most of its own, so the mean is taken over those that it would have.
    """
    labels = np.arange(len(known))
    while True:
        links = triu(similarity, k=1)
        ends = np.array(links.coords)
        sizes, names = np.bincount(labels)[ends], highest_in(labels, known)[ends]
        means = links.data / (sizes.prod(axis=0) * np.minimum(listed / sizes.sum(axis=0), 1))
        strong = (means > level) & (np.equal(*names) | (names == JUNK).any(axis=0))
        if not strong.any():
            return labels
        # Groups that are each other's most similar all merge at once: their link is the first in which both appear.
        ordered = ends.T[strong][np.argsort(-means[strong], kind="stable")]
        _, firsts = np.unique(ordered, return_index=True)
        kept, joining = ordered[np.flatnonzero(np.bincount(firsts // 2) == 2)].T
        merged = np.arange(links.shape[0])
        merged[joining] = kept
        (merged,) = shared_codes(merged)
        members = eye_array(merged.max() + 1, format="csr")[merged]
        similarity, labels = members.T @ similarity @ members, merged[labels]


def highest_in(groups: Array, codes: Array) -> Array:
    """For each group, the highest of its members' codes."""
    highest = np.full(groups.max() + 1, JUNK)
    np.maximum.at(highest, groups, codes)
    return highest


def agreement(ids: Array, labels: Array) -> dict[str, float]:
    """Precision is the share of pairs grouped together that show one individual; recall, the converse. 1 of none."""
    from sklearn.metrics import adjusted_rand_score, pair_confusion_matrix  # slow to import

    (_, false), (missed, true) = pair_confusion_matrix(ids, labels).tolist()
    return {
        "adjusted_rand_index": float(adjusted_rand_score(ids, labels)),
        "precision": true / (true + false) if true + false else 1.0,
        "recall": true / (true + missed) if true + missed else 1.0,
    }
