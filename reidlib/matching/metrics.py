"""The named metrics. Each is a scikit-learn transformer, followed by Euclidean distance."""

from typing import Any

import numpy as np

from reidlib.arrays import Array, spans
from reidlib.data.dataset import Split
from reidlib.errors import InputError
from reidlib.labels import is_junk

LEARNT = ("standardised", "mahalanobis", "mahalanobis-shrunk", "pca", "pca-mahalanobis", "xqda")
METRICS = ("euclidean", "unit-length", "cosine", *LEARNT)
PCA_COMPONENTS = 100
SHRINKAGE = 0.5
MAX_COVARIANCE_WIDTH = 8192
TOO_WIDE = f"a covariance of more than {MAX_COVARIANCE_WIDTH:,} dimensions is past the limit"


def obstacle(metric: str, train: Split | None) -> str | None:
    """Why the metric cannot be fitted, or None if it can."""
    if metric not in LEARNT:
        return None
    if train is None:
        return "the data has no training set"
    if np.array_equal(train.features.min(axis=0), train.features.max(axis=0)):
        return "the training set has no two different images"
    if metric != "standardised" and train.features.shape[1] > MAX_COVARIANCE_WIDTH:
        return TOO_WIDE
    if metric == "xqda":
        shots = np.unique(train.ids[~is_junk(train.ids)], return_counts=True)[1]
        if len(shots) < 2 or shots.max() < 2:
            return "the training set needs two identities, one of them with two images"
    return None


def fit_metric(metric: str, train: Split | None) -> Any:
    """The fitted transformer. Fitting is in float64, and sees only the training set."""
    from sklearn.decomposition import PCA  # scikit-learn takes a second to import
    from sklearn.preprocessing import Normalizer, StandardScaler

    from reidlib.matching.mahalanobis import Mahalanobis
    from reidlib.matching.xqda import XQDA

    if reason := obstacle(metric, train):
        raise InputError(f"the metric {metric} cannot be fitted: {reason}")
    if metric not in LEARNT or train is None:
        return Normalizer()
    if metric == "xqda":
        known = train[~is_junk(train.ids)]
        return XQDA().fit(known.features.astype(np.float64), known.ids, known.cameras)
    features = train.features.astype(np.float64)
    if metric == "standardised":
        return StandardScaler().fit(features)
    if metric.startswith("mahalanobis"):
        return Mahalanobis(SHRINKAGE if metric == "mahalanobis-shrunk" else 0.0).fit(features)
    components = min(PCA_COMPONENTS, len(features) - 1, features.shape[1])
    pca = PCA(components, svd_solver="covariance_eigh", whiten=metric == "pca-mahalanobis").fit(features)
    if (rank := np.sum(pca.explained_variance_ > 1e-10 * pca.explained_variance_[0])) < components:
        pca.set_params(n_components=rank).fit(features)  # whitening a direction of no variance amplifies noise
    return pca


def mapped_pool(metric: str, train: Split | None, *parts: Array) -> Array:
    """The parts under the metric's map, stacked in a new array."""
    if metric == "euclidean":
        return np.concatenate(parts)
    transformer = fit_metric(metric, train)
    width = transformer.transform(parts[0][:1]).shape[1]
    pool = np.empty((sum(map(len, parts)), width), np.float32)
    start = 0
    for part in parts:
        for rows in spans(len(part), 4096):
            pool[start + rows.start : start + rows.stop] = transformer.transform(part[rows].astype(np.float64))
        start += len(part)
    return pool
