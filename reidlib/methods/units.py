"""What a method's distances measure. Every printed distance or threshold says so, as other tools' units differ."""

from typing import Any

from reidlib.methods import metrics, rerankers


def unit_of(pipeline: Any) -> str:
    """The unit of a `Pipeline`'s distances, in a few words."""
    if pipeline.rerank:
        return f"{rerankers.entry(pipeline.rerank).label} distance"
    if pipeline.adapt or pipeline.average:
        return "2(1 − cos) of the moved features"
    if pipeline.metric in ("cosine", "unit-length") and not pipeline.centre_cameras:
        return "2(1 − cos)"
    if pipeline.metric == "euclidean":
        return "squared Euclidean distance"
    return f"squared Euclidean distance, after {metrics.entry(pipeline.metric).label}"
