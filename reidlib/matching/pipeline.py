"""A whole method, as settings: a metric, camera centring, adaptation, neighbour averaging, and a re-ranker."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reidlib.arrays import Array, as_count, query_and_gallery
from reidlib.data.dataset import Dataset, Split, checked_training_set
from reidlib.errors import InputError
from reidlib.labels import camera_codes
from reidlib.matching import metrics
from reidlib.matching.adaptation import adapt
from reidlib.matching.averaging import average_neighbours
from reidlib.matching.ca_jaccard import ca_jaccard_blocks
from reidlib.matching.cameras import centre, centre_cameras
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
# An image's very nearest are from its own camera and add little, so a larger neighbourhood goes to the other cameras.
NEAR_WITH_CAMERAS = 4


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """The steps, in the order in which they run. Each field is a flag of `reidlib evaluate`.

    Parameters
    ----------
    metric : "euclidean", "unit-length", "cosine", or one fitted on the training set: "standardised",
        "mahalanobis", "mahalanobis-shrunk", "pca", "pca-mahalanobis" or "xqda"
    centre_cameras : subtract each camera's mean
    adapt : learn a metric from the test images that are each among the other's this many nearest
    average : move each vector towards this many neighbours, itself included
    rerank : "k-reciprocal", "ca-jaccard" or "gcr"
    k1, k2, lambda_value : the re-ranker's settings; None takes its default
    """

    metric: str = "euclidean"
    centre_cameras: bool = False
    adapt: int | None = None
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
        for field in ("adapt", "average"):
            if (value := getattr(self, field)) is not None:
                if as_count(value, field) > MAX_K2:
                    raise InputError(f"{field} is past the limit of {MAX_K2}")
                object.__setattr__(self, field, int(value))
        defaults = RERANKERS.get(self.rerank or "", {})
        for field in ("k1", "k2", "lambda_value"):
            value, name = getattr(self, field), field.removesuffix("_value")
            if field in defaults:
                value = defaults[field] if value is None else value
                object.__setattr__(self, field, checked_lambda(value) if name == "lambda" else as_count(value, name))
            elif value is not None:
                raise InputError(
                    f"{self.rerank} has no {name}" if self.rerank else f"{name} needs a re-ranker (--rerank)"
                )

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
        train = checked_training_set(train, query)
        if reason := obstacle(self, query.shape[1], train, cameras is not None):
            raise InputError(f"cannot run {self.flags}: {reason}")
        k1, k2 = checked_sizes(self.k1 or 1, self.k2 or 1, len(query) + len(gallery))
        if self.metric != "euclidean" or self.centre_cameras or self.adapt or self.average or self.rerank == "gcr":
            pool = prepared_pool(self, [query, gallery], cameras, train)
            if self.rerank == "gcr" and cameras is not None:
                gcr(pool, cameras, k1, k2)
            query, gallery = np.split(pool, [len(query)])
        space = FeatureSpace(query, gallery)
        if self.lambda_value is None:
            return query_strips(space)
        if self.rerank == "ca-jaccard" and cameras is not None:
            return ca_jaccard_blocks(space, cameras, k1, k2, self.lambda_value)
        return reranked(space, k1, k2, self.lambda_value)

    def evaluate(self, data: Dataset, ap: str = "standard", *, top: int | None = None) -> Scores:
        """Run on a data set and score the result, without holding the distance matrix."""
        if not isinstance(data, Dataset):
            raise InputError("evaluate takes a Dataset, from reidlib.load or Dataset.from_arrays")
        q, g = data.query, data.gallery
        checked_ap(ap)
        Relevance(q.ids, g.ids, q.cameras, g.cameras)  # refuse labels that cannot be scored before the work
        blocks = self.blocks(q.features, g.features, q.cameras, g.cameras, data.train)
        return evaluate(blocks, q.ids, g.ids, q.cameras, g.cameras, ap, top=top, query_files=q.files)


def prepared_pool(pipeline: Pipeline, parts: list[Array], cameras: Array | None, train: Split | None) -> Array:
    """The parts, stacked in a new array, after every step that comes before the re-ranker."""
    pool = metrics.mapped_pool(pipeline.metric, train, *parts)
    if cameras is not None and cameras.max() == 0:
        cameras = None
    if pipeline.centre_cameras and cameras is not None:
        centre_cameras(pool, cameras)
    if pipeline.adapt or pipeline.average:
        centre(pool)  # both work on angles, which mean most from the middle
    if pipeline.adapt:
        adapt(pool, cameras, pipeline.adapt)
    if pipeline.average:
        near = pipeline.average if cameras is None else min(pipeline.average, NEAR_WITH_CAMERAS)
        average_neighbours(pool, cameras, near, pipeline.average)
    return pool


def settings(pipeline: Pipeline) -> dict[str, Any]:
    """The steps that are on, and their settings."""
    fields = asdict(pipeline).items()
    return {name.removesuffix("_value"): value for name, value in fields if value is not None and value is not False}


def obstacle(pipeline: Pipeline, width: int, train: Split | None, has_cameras: bool) -> str | None:
    """Why the pipeline cannot run on such data, or None if it can."""
    if not has_cameras and (pipeline.centre_cameras or pipeline.rerank in ("ca-jaccard", "gcr")):
        return "the data has no cameras"
    if (pipeline.adapt or pipeline.rerank == "gcr") and width > metrics.MAX_COVARIANCE_WIDTH:
        return metrics.TOO_WIDE
    return metrics.obstacle(pipeline.metric, train)
