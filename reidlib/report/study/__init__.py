"""What notebooks call: `Study`, which has their data and records what they find, and a few measurements."""

from reidlib.core.kmeans import ClusterSearch
from reidlib.report.study.analysis import (
    by_first_match,
    by_matches,
    correlations_and_spectrum,
    growth_exponent,
    pair_distances,
    wrong_appearances,
)
from reidlib.report.study.notebook import Study
from reidlib.report.study.summary import summarise

__all__ = [
    "ClusterSearch",
    "Study",
    "by_first_match",
    "by_matches",
    "correlations_and_spectrum",
    "growth_exponent",
    "pair_distances",
    "summarise",
    "wrong_appearances",
]
