"""A whole method, as settings: a metric, camera centring, neighbour averaging, and a re-ranker."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reidlib.arrays import Array, as_count, query_and_gallery, require_same_width
from reidlib.data.dataset import Dataset, Split
from reidlib.errors import InputError
from reidlib.labels import camera_codes
from reidlib.matching import metrics
from reidlib.matching.averaging import average_neighbours
from reidlib.matching.ca_jaccard import ca_jaccard_blocks
from reidlib.matching.cameras import centre_cameras
from reidlib.matching.gcr import gcr
from reidlib.matching.jaccard import MAX_K2, checked_lambda, checked_sizes
from reidlib.matching.reciprocal import reranked
from reidlib.matching.space import FeatureSpace, query_strips
from reidlib.scoring.evaluate import evaluate
from reidlib.scoring.ranks import Relevance
from reidlib.scoring.scores import Scores, checked_ap

# Each re-ranker's settings, at its authors' defaults.
RERANKERS: dict[str, dict[str, float]] = {
    "k-reciprocal": {"k1": 20, "k2": 6, "lambda_value": 0.3},
    "ca-jaccard": {"k1": 20, "k2": 3, "lambda_value": 0.3},
    "gcr": {"k1": 15, "k2": 3},
}


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """The steps, in the order in which they run. Each field is a flag of `reidlib evaluate`.

    Parameters
    ----------
    metric : "euclidean", "unit-length", "cosine", or one fitted on the training set: "standardised",
        "mahalanobis", "mahalanobis-shrunk", "pca", "pca-mahalanobis" or "xqda"
    centre_cameras : subtract each camera's mean
    average : move each vector towards this many neighbours, itself included
    rerank : "k-reciprocal", "ca-jaccard" or "gcr"
    k1, k2, lambda_value : the re-ranker's settings; None takes its default
    """

    metric: str = "euclidean"
    centre_cameras: bool = False
    average: int | None = None
    rerank: str | None = None
    k1: int | None = None
    k2: int | None = None
    lambda_value: float | None = None

    def __post_init__(self) -> None:
        if self.metric not in metrics.METRICS:
            raise InputError(f"the metric must be one of {', '.join(metrics.METRICS)}, not {self.metric!r}")
        if self.rerank is not None and self.rerank not in RERANKERS:
            raise InputError(f"rerank must be one of {', '.join(RERANKERS)}, not {self.rerank!r}")
        if self.average is not None:
            object.__setattr__(self, "average", as_count(self.average, "average"))
            if self.average > MAX_K2:
                raise InputError(f"average is past the limit of {MAX_K2}")
        defaults = RERANKERS.get(self.rerank or "", {})
        for field in ("k1", "k2", "lambda_value"):
            value, name = getattr(self, field), field.removesuffix("_value")
            if field in defaults:
                value = defaults[field] if value is None else value
                object.__setattr__(self, field, checked_lambda(value) if name == "lambda" else as_count(value, name))
            elif value is not None:
                raise InputError(f"{self.rerank} has no {name}" if self.rerank else f"{name} needs a re-ranker (--rerank)")

    @property
    def flags(self) -> str:
        """The flags of `reidlib evaluate` that run this pipeline."""
        return " ".join(
            f"--{name.replace('_', '-')}" + ("" if value is True else f" {value}")
            for name, value in settings(self).items()
        )

    def blocks(
        self,
        query: ArrayLike,
        gallery: ArrayLike,
        query_cameras: ArrayLike | None = None,
        gallery_cameras: ArrayLike | None = None,
        train: Split | None = None,
    ) -> Iterator[Array]:
        """Distances, a block of query rows at a time. No identities are taken but the training set's."""
        query, gallery = query_and_gallery(query, gallery)
        cameras = camera_codes(query_cameras, gallery_cameras, len(query), len(gallery))
        if reason := obstacle(self, train, cameras is not None):
            raise InputError(f"cannot run {self.flags}: {reason}")
        if train is not None:
            require_same_width(query=query, train=train.features)
        k1, k2 = checked_sizes(self.k1 or 1, self.k2 or 1, len(query) + len(gallery))
        space = self._space(query, gallery, cameras, train, k1, k2)
        if self.lambda_value is None:
            return query_strips(space)
        if self.rerank == "ca-jaccard" and cameras is not None:
            return ca_jaccard_blocks(space, cameras, k1, k2, self.lambda_value)
        return reranked(space, k1, k2, self.lambda_value)

    def evaluate(self, data: Dataset, ap: str = "standard", *, top: int | None = None) -> Scores:
        """Run on a data set and score the result, without holding the distance matrix."""
        q, g = data.query, data.gallery
        checked_ap(ap)
        Relevance(q.ids, g.ids, q.cameras, g.cameras)  # refuse labels that cannot be scored before the work
        blocks = self.blocks(q.features, g.features, q.cameras, g.cameras, data.train)
        return evaluate(blocks, q.ids, g.ids, q.cameras, g.cameras, ap, top=top, query_files=q.files)

    def _space(
        self, query: Array, gallery: Array, cameras: Array | None, train: Split | None, k1: int, k2: int
    ) -> FeatureSpace:
        if self.metric == "euclidean" and not (self.centre_cameras or self.average or self.rerank == "gcr"):
            return FeatureSpace(query, gallery)
        pool = metrics.mapped_pool(self.metric, train, query, gallery)
        if self.centre_cameras and cameras is not None:
            centre_cameras(pool, cameras)
        if self.average:
            pool -= pool.mean(axis=0, dtype=np.float64).astype(pool.dtype)  # angles mean most from the middle
            average_neighbours(pool, cameras, self.average, self.average)
        if self.rerank == "gcr" and cameras is not None:
            gcr(pool, cameras, k1, k2)
        return FeatureSpace(pool[: len(query)], pool[len(query) :])


def settings(pipeline: Pipeline) -> dict[str, Any]:
    """The steps that are on, and their settings."""
    fields = asdict(pipeline).items()
    return {name.removesuffix("_value"): value for name, value in fields if value is not None and value is not False}


def obstacle(pipeline: Pipeline, train: Split | None, has_cameras: bool) -> str | None:
    """Why the pipeline cannot run on such data, or None if it can."""
    if not has_cameras and (pipeline.centre_cameras or pipeline.rerank in ("ca-jaccard", "gcr")):
        return "the data has no cameras"
    return metrics.obstacle(pipeline.metric, train)
