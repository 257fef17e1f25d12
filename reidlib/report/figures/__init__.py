"""The study's figures. Each function returns a matplotlib `Figure` at the size at which it is printed."""

from reidlib.report.figures.errors import by_group, camera_pairs, distance_distributions, open_set_curves
from reidlib.report.figures.features import covariance, matrix, points, three_people
from reidlib.report.figures.plots import (
    accuracy_against_time,
    cluster_sweep,
    heat_maps,
    lambda_curves,
    ranking,
    top_k_curves,
    whitening_curve,
)
from reidlib.report.figures.ranklists import (
    fixed_queries,
    gallery_images,
    rank_lists,
    reranking_explained,
    some_queries,
)

__all__ = [
    "accuracy_against_time",
    "by_group",
    "camera_pairs",
    "cluster_sweep",
    "covariance",
    "distance_distributions",
    "fixed_queries",
    "gallery_images",
    "heat_maps",
    "lambda_curves",
    "matrix",
    "open_set_curves",
    "points",
    "rank_lists",
    "ranking",
    "reranking_explained",
    "some_queries",
    "three_people",
    "top_k_curves",
    "whitening_curve",
]
