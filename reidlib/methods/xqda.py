"""XQDA, cross-view quadratic discriminant analysis (Liao, Hu, Zhu and Li, CVPR 2015)."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from scipy.sparse import csr_array
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from reidlib.checks.arrays import Array, spans
from reidlib.checks.errors import InputError
from reidlib.checks.labels import Labels, as_labels, joint_codes, shared_codes
from reidlib.core.metrics import LinearMap

ROWS_AT_ONCE = 4096
TINY = 1e-6  # keeps a degenerate training set from dividing by zero, or from leaving no axis


class XQDA(LinearMap):
    """Keep the directions in which different people differ more than one person does between cameras.

    With S and D the covariances of same-person and different-person differences, the metric is S⁻¹ − D⁻¹
    on the generalised eigenvectors of (D, S) whose eigenvalue exceeds 1 (Liao et al., CVPR 2015).

    Parameters
    ----------
    ridge : float, default 1
        S and D each get this many times the mean eigenvalue of S on their diagonal.

    Attributes
    ----------
    mean_ : array of shape (dimensions,)
    map_ : array of shape (dimensions, axes)

    Examples
    --------
    Only the first feature tells these two people apart, so one axis is kept.

    >>> features, ids = [[0, -5], [0, 5], [9, -5], [9, 5]], ["a", "a", "b", "b"]
    >>> reidlib.XQDA().fit(features, ids).transform(features).shape
    (4, 1)
    """

    def __init__(self, ridge: float = 1.0) -> None:
        self.ridge = ridge

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, features: ArrayLike, y: ArrayLike, cameras: Labels = None) -> Self:
        """Learn from features of shape (images, dimensions), with identities `y` and `cameras` of shape (images,).

        Only pairs from different cameras are used, unless there are no cameras or no person crosses them.
        """
        points, ids = validate_data(self, features, y, dtype=np.float64, ensure_min_samples=2)
        (person,) = shared_codes(ids)
        each_its_own = np.arange(len(ids))
        camera = each_its_own if cameras is None else shared_codes(as_labels(cameras, "cameras", len(ids)))[0]
        sighting = joint_codes(person, camera)  # one person in one camera
        if sighting.max() == person.max():  # nobody crosses cameras
            camera = sighting = each_its_own
        if person.max() == 0 or sighting.max() == person.max():
            raise InputError("xqda needs at least two training identities, and one with two images")
        self.mean_ = points.mean(axis=0)
        same, same_pairs = self._scatter(points, person, sighting)
        every, all_pairs = self._scatter(points, np.zeros_like(person), camera)
        within, between = same / same_pairs, (every - same) / (all_pairs - same_pairs)
        floor = self.ridge * max(np.trace(within), TINY * np.trace(between)) / len(within) * np.eye(len(within))
        ratios, axes = eigh(between + floor, within + floor)
        kept = ratios >= min(1 + TINY, ratios.max())
        self.map_ = axes[:, kept] * np.sqrt(np.maximum(1 - 1 / ratios[kept], TINY))
        return self

    def _scatter(self, features: Array, groups: Array, subgroups: Array) -> tuple[Array, float]:
        """Σ (x − y)(x − y)ᵀ over the pairs in one group but not one subgroup, and their number.

        Over a group of n images that sum is n·Σxxᵀ − (Σx)(Σx)ᵀ, so no pair is ever formed.
        """
        partners = np.bincount(groups)[groups] - np.bincount(subgroups)[subgroups]
        scatter = np.zeros((features.shape[1],) * 2)
        for rows in spans(len(features), ROWS_AT_ONCE):
            weighted = (features[rows] - self.mean_) * np.sqrt(partners[rows, None])
            scatter += weighted.T @ weighted
        for sign, codes in ((-1, groups), (1, subgroups)):
            members = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
            for rows in spans(members.shape[0], ROWS_AT_ONCE):
                sums = members[rows] @ features - members[rows].sum(axis=1)[:, None] * self.mean_
                scatter += sign * (sums.T @ sums)
        return scatter, partners.sum() / 2
