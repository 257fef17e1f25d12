"""The table of metrics. Each is a scikit-learn transformer, followed by Euclidean distance."""

from inspect import signature
from typing import Any

import numpy as np

from reidlib.checks.arrays import Array, as_features, one_of, spans
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk
from reidlib.checks.limits import too_wide
from reidlib.core.data import Split
from reidlib.methods.method import Method, Pool

SHRINKAGE = 0.5
ROWS_AT_ONCE = 4096


def training_set(train: Split | None) -> str | None:
    if train is None:
        return "the data has no training set"
    return None if np.ptp(train.features, axis=0).any() else "the training set has no two different images"


def covariance(train: Split) -> str | None:
    return too_wide(train.features)


def identities(train: Split) -> str | None:
    images = np.unique(train.ids[~is_junk(train.ids)], return_counts=True)[1]
    enough = len(images) > 1 and images.max() > 1
    return None if enough else "the training set needs two identities, one of them with two images"


_MAHALANOBIS = "reidlib.core.metrics:Mahalanobis"
_LINEAR = training_set, covariance
METRICS = {
    "euclidean": Method("Euclidean", "sklearn.preprocessing:FunctionTransformer"),
    "unit-length": Method("Unit length", "reidlib.core.metrics:unit_length"),
    "cosine": Method("Cosine", "reidlib.core.metrics:unit_length"),
    "standardised": Method("Standardised", "reidlib.core.metrics:Standardiser", needs=(training_set,)),
    "mahalanobis": Method("Mahalanobis", _MAHALANOBIS, needs=_LINEAR),
    "mahalanobis-shrunk": Method("Mahalanobis, shrunk", _MAHALANOBIS, {"shrinkage": SHRINKAGE}, _LINEAR),
    "pca": Method("PCA", "reidlib.core.metrics:LeadingAxes", needs=_LINEAR),
    "pca-mahalanobis": Method("PCA, then Mahalanobis", "reidlib.core.metrics:WhitenedAxes", needs=_LINEAR),
    "xqda": Method("XQDA", "reidlib.methods.xqda:XQDA", needs=(*_LINEAR, identities)),
}


def entry(metric: Any) -> Method:
    """The table's entry for a name, or one made for the caller's transformer."""
    if isinstance(metric, type) or not (hasattr(metric, "fit") and hasattr(metric, "transform")):
        return METRICS[one_of(metric, METRICS, "the metric, unless it is a scikit-learn transformer,")]
    from sklearn.base import BaseEstimator, clone
    from sklearn.utils import get_tags

    learns = not isinstance(metric, BaseEstimator) or get_tags(metric).requires_fit

    def seeded_clone() -> Any:
        own = clone(metric, safe=False)
        settings = own.get_params() if isinstance(own, BaseEstimator) else {}
        unseeded = {name: 0 for name, value in settings.items() if name.endswith("random_state") and value is None}
        return own.set_params(**unseeded) if unseeded else own

    return Method(" ".join(repr(metric).split()), seeded_clone, needs=(training_set,) if learns else ())


def why_not(metric: Any, train: Split | None) -> str | None:
    return entry(metric).why_not(train)


def fit_metric(metric: Any, train: Split | None) -> Any:
    """The fitted transformer. Fitting is in float64, and sees only the training set."""
    method = entry(metric)
    reason = method.why_not(train)
    if reason:
        raise InputError(f"the metric {metric} cannot be fitted: {reason}")
    transformer = method()
    if train is None or not method.needs:
        return transformer
    if identities in method.needs or not isinstance(metric, str):  # junk would pass for one identity
        train = train[~is_junk(train.ids)]
    cameras = {"cameras": train.cameras} if "cameras" in signature(transformer.fit).parameters else {}
    transformer.fit(train.features.astype(np.float64), train.ids, **cameras)
    return transformer


def mapped(metric: Any, pool: Pool) -> Array:
    """The pool's features under the metric's map, stacked in a new array."""
    if metric == "euclidean":
        return pool.stacked()
    return transformed(fit_metric(metric, pool.train), *pool.parts)


def transformed(transformer: Any, *parts: Array) -> Array:
    blocks = (
        as_features(transformer.transform(part[rows].astype(np.float64)), "the metric's").astype(np.float32)
        for part in parts
        for rows in spans(len(part), ROWS_AT_ONCE)
    )
    return np.vstack(list(blocks))
