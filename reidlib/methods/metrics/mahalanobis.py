"""The Mahalanobis distance, as a map after which Euclidean distance does the rest."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import validate_data

from reidlib.checks.arrays import as_share
from reidlib.checks.labels import Labels
from reidlib.methods.metrics.linear import LinearMap


class Mahalanobis(LinearMap):
    """Whiten by the training covariance C, so that squared distance becomes (x − y)ᵀ C⁻¹ (x − y).

    Parameters
    ----------
    shrinkage : float from 0 to 1, default 0
        With s for this, C becomes (1 − s)·C + s·(mean variance)·I.
    rank_cut : float from 0 to 1, default 1e-10
        Real covariances are singular, so axes with less than this share of the largest variance are dropped.

    Attributes
    ----------
    mean_ : array of shape (dimensions,)
    map_ : array of shape (dimensions, axes)

    Examples
    --------
    >>> cloud = [[-3, 0], [3, 0], [0, -1], [0, 1]]
    >>> whitened = reidlib.Mahalanobis().fit_transform(cloud)
    >>> (whitened**2).sum(axis=1).round(2)
    array([1.5, 1.5, 1.5, 1.5])
    >>> reidlib.Pipeline(metric=reidlib.Mahalanobis(shrinkage=0.9)).evaluate(data).queries
    200
    """

    def __init__(self, shrinkage: float = 0.0, rank_cut: float = 1e-10) -> None:
        self.shrinkage = shrinkage
        self.rank_cut = rank_cut

    def fit(self, features: ArrayLike, y: Labels = None) -> Self:
        """Learn from features of shape (images, dimensions). Identities are not used."""
        points = validate_data(self, features, dtype=np.float64, ensure_min_samples=2)
        shrinkage = as_share(self.shrinkage, "shrinkage")
        self.mean_ = points.mean(axis=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points, rowvar=False)))
        variances = (1 - shrinkage) * variances + shrinkage * variances.mean()
        kept = variances > as_share(self.rank_cut, "rank_cut") * variances.max()
        self.map_ = axes[:, kept] / np.sqrt(variances[kept])
        return self
