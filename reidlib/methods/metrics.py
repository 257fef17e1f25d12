"""The table of metrics, and how one is fitted and applied. `core/metrics.py` has the study's own, with their formulas.

A metric is a scikit-learn transformer, followed by Euclidean distance. To add one by name, add an entry to `METRICS`.
"""

from inspect import signature
from typing import Protocol

import numpy as np

from reidlib.checks.arrays import Array, as_features, one_of, spans
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk
from reidlib.checks.limits import too_wide
from reidlib.core.data import Split
from reidlib.methods.method import Method, Pool

ROWS_AT_ONCE = 4096


class Transformer(Protocol):
    def fit(self, features: Array, ids: Array, /) -> object: ...

    def transform(self, features: Array, /) -> Array: ...


# What a metric may need of the training set. Each says what is lacking, or gives None.


def training_set(train: Split | None) -> str | None:
    if train is None:
        return "the data has no training set"
    return None if np.ptp(train.features, axis=0).any() else "the training set has no two different images"


def covariance(train: Split) -> str | None:
    return too_wide(train.features)


def identities(train: Split) -> str | None:
    _, images = np.unique(train.ids[~is_junk(train.ids)], return_counts=True)
    enough = len(images) > 1 and images.max() > 1
    return None if enough else "the training set needs two identities, one of them with two images"


# scikit-learn takes a second to import, so each transformer is imported only for use.


def _unchanged() -> Transformer:
    from sklearn.preprocessing import FunctionTransformer

    return FunctionTransformer()


def _unit_length() -> Transformer:
    from reidlib.core.metrics import unit_length

    return unit_length()


def _standardised() -> Transformer:
    from reidlib.core.metrics import Standardiser

    return Standardiser()


def _mahalanobis(shrinkage: float = 0.0) -> Transformer:
    from reidlib.core.metrics import Mahalanobis

    return Mahalanobis(shrinkage)


def _pca(whiten: bool = False) -> Transformer:
    from reidlib.core.metrics import LeadingAxes, WhitenedAxes

    return WhitenedAxes() if whiten else LeadingAxes()


def _xqda() -> Transformer:
    from reidlib.methods.xqda import XQDA

    return XQDA()


METRICS: dict[str, Method] = {
    "euclidean": Method("Euclidean", _unchanged),
    "unit-length": Method("Unit length", _unit_length),
    "cosine": Method("Cosine", _unit_length),
    "standardised": Method("Standardised", _standardised, needs=(training_set,)),
    "mahalanobis": Method("Mahalanobis", _mahalanobis, needs=(training_set, covariance)),
    "mahalanobis-shrunk": Method("Mahalanobis, shrunk", _mahalanobis, {"shrinkage": 0.5}, (training_set, covariance)),
    "pca": Method("PCA", _pca, needs=(training_set, covariance)),
    "pca-mahalanobis": Method("PCA, then Mahalanobis", _pca, {"whiten": True}, (training_set, covariance)),
    "xqda": Method("XQDA", _xqda, needs=(training_set, covariance, identities)),
}
BY_ANGLE = ("unit-length", "cosine")  # under these, the lengths of the features play no part


def entry(metric: str | Transformer) -> Method:
    """The table's entry for a name, or one made for the caller's transformer."""
    if isinstance(metric, type) or not (hasattr(metric, "fit") and hasattr(metric, "transform")):
        return METRICS[one_of(metric, METRICS, "the metric, unless it is a scikit-learn transformer,")]
    from sklearn.base import BaseEstimator, clone
    from sklearn.utils import get_tags

    learns = not isinstance(metric, BaseEstimator) or get_tags(metric).requires_fit

    def seeded_clone() -> Transformer:
        own = clone(metric, safe=False)
        settings = own.get_params() if isinstance(own, BaseEstimator) else {}
        unseeded = {name: 0 for name, value in settings.items() if name.endswith("random_state") and value is None}
        return own.set_params(**unseeded) if unseeded else own

    return Method(" ".join(repr(metric).split()), seeded_clone, needs=(training_set,) if learns else ())


def why_not(metric: str | Transformer, train: Split | None) -> str | None:
    return entry(metric).why_not(train)


def fit_metric(metric: str | Transformer, train: Split | None) -> Transformer:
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


def mapped(metric: str | Transformer, pool: Pool) -> Array:
    """The pool's features under the metric's map, stacked in a new array."""
    if metric == "euclidean":
        return pool.stacked()
    return transformed(fit_metric(metric, pool.train), *pool.parts)


def transformed(transformer: Transformer, *parts: Array) -> Array:
    """The parts under a fitted map, stacked in float32. Only a few rows are in float64 at a time."""
    blocks = []
    for part in parts:
        for rows in spans(len(part), ROWS_AT_ONCE):
            moved = transformer.transform(part[rows].astype(np.float64))
            blocks.append(as_features(moved, "the metric's").astype(np.float32))
    return np.vstack(blocks)
