"""The Mahalanobis distance, as a map after which Euclidean distance does the rest."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from reidlib.arrays import Array


class Mahalanobis(TransformerMixin, BaseEstimator):
    """Whiten by the training covariance C, so that squared distance becomes (x − y)ᵀ C⁻¹ (x − y).

    Real covariances are singular. With `shrinkage` 0 this is the pseudo-inverse: directions of less than
    `rank_cut` times the largest variance are dropped. Otherwise C becomes (1 − s)·C + s·(mean variance)·I.
    """

    def __init__(self, shrinkage: float = 0.0, rank_cut: float = 1e-10) -> None:
        self.shrinkage = shrinkage
        self.rank_cut = rank_cut

    def fit(self, features: Array, ids: Array | None = None) -> Self:
        self.mean_ = features.mean(axis=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(features, rowvar=False)))
        variances = (1 - self.shrinkage) * variances + self.shrinkage * variances.mean()
        kept = variances > self.rank_cut * variances.max()
        self.map_ = axes[:, kept] / np.sqrt(variances[kept])
        return self

    def transform(self, features: Array) -> Array:
        return (features - self.mean_) @ self.map_
