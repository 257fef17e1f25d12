"""Principal components, as many as the training set spans."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.labels import Labels
from reidlib.methods.metrics import PCA_COMPONENTS
from reidlib.methods.metrics.mahalanobis import Mahalanobis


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
