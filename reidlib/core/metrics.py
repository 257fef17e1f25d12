"""What the learnt linear maps share."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from reidlib.checks.arrays import Array, as_share
from reidlib.checks.labels import Labels

NEARLY_CONSTANT = 1e-5  # times the median deviation

PCA_COMPONENTS = 100


class LinearMap(TransformerMixin, BaseEstimator):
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
    """The Mahalanobis map cut to its leading axes. scikit-learn's PCA would keep those of no variance."""

    def fit(self, features: ArrayLike, y: Labels = None) -> Self:
        self.map_ = super().fit(features).map_[:, ::-1][:, :PCA_COMPONENTS]
        return self


class LeadingAxes(WhitenedAxes):
    """The same axes, with their own variances."""

    def fit(self, features: ArrayLike, y: Labels = None) -> Self:
        self.map_ = super().fit(features).map_ / np.linalg.norm(self.map_, axis=0)
        return self


def unit_length() -> FunctionTransformer:
    """scikit-learn's Normalizer leaves a vector shorter than 2·10⁻¹⁵ as it is."""
    return FunctionTransformer(lambda x: x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-300))


class Standardiser(StandardScaler):
    """A feature that hardly varies in training is left unscaled, like one that does not vary at all."""

    def fit(self, features: Array, y: Array | None = None) -> Self:
        deviations = np.sqrt(super().fit(features).var_)
        typical = np.median(deviations[np.ptp(features, axis=0) > 0])
        self.scale_[deviations < NEARLY_CONSTANT * typical] = 1
        return self
