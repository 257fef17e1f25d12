"""The distance metrics. Each is a map of the features, followed by Euclidean distance. For mAP, see scores.py.

    unit length       x / |x|                     which makes the squared distance 2(1 − cos)
    standardised      (x − μ) / s                 feature by feature
    Mahalanobis       (x − μ) U Λ^(−1/2)          which makes it (x − y)ᵀ C⁻¹ (x − y)
    PCA               (x − μ) U                   with only the 100 leading axes
    PCA, Mahalanobis  (x − μ) U Λ^(−1/2)          likewise

The mean μ, the standard deviations s and the covariance C = U Λ Uᵀ are the training set's. U holds C's axes, and Λ the
variance along each. The maps are scikit-learn transformers, so any of them can come before a re-ranker.

P. C. Mahalanobis, "On the Generalised Distance in Statistics", 1936.
K. Pearson, "On Lines and Planes of Closest Fit to Systems of Points in Space", 1901.
"""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from reidlib.checks.arrays import Array, as_share
from reidlib.checks.labels import Labels

NEARLY_CONSTANT = 1e-5  # times the median standard deviation
PCA_COMPONENTS = 100


def unit_length() -> FunctionTransformer:
    """Not scikit-learn's Normalizer, which leaves a vector shorter than 2·10⁻¹⁵ as it is."""
    return FunctionTransformer(lambda x: x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-300))


class Standardiser(StandardScaler):
    """A feature that hardly varies in training is left unscaled, like one that does not vary at all."""

    def fit(self, features: Array, y: Array | None = None) -> Self:
        deviations = np.sqrt(super().fit(features).var_)
        typical = np.median(deviations[np.ptp(features, axis=0) > 0])
        self.scale_[deviations < NEARLY_CONSTANT * typical] = 1
        return self


class LinearMap(TransformerMixin, BaseEstimator):
    """(x − mean_) @ map_. A subclass's `fit` learns the two."""

    mean_: Array
    map_: Array

    def transform(self, features: ArrayLike) -> Array:
        """Map (images, dimensions) to (images, axes), where Euclidean distance is the learnt one."""
        check_is_fitted(self)
        return (validate_data(self, features, dtype=np.float64, reset=False) - self.mean_) @ self.map_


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


class WhitenedAxes(Mahalanobis):
    """PCA, and then Mahalanobis. scikit-learn's PCA would keep the axes of no variance, and divide by that."""

    def fit(self, features: ArrayLike, y: Labels = None) -> Self:
        super().fit(features)
        largest_first = self.map_[:, ::-1]
        self.map_ = largest_first[:, :PCA_COMPONENTS]
        return self


class LeadingAxes(WhitenedAxes):
    """PCA alone: the same axes at unit length, so that each keeps its own variance."""

    def fit(self, features: ArrayLike, y: Labels = None) -> Self:
        super().fit(features)
        self.map_ = self.map_ / np.linalg.norm(self.map_, axis=0)
        return self
