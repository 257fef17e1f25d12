"""Functions that released notebooks call, and that today's spell out in their cells."""

from typing import Any

import numpy as np
import pandas as pd

from reidlib.checks.arrays import Array
from reidlib.core import validation
from reidlib.core.data import Dataset, Split
from reidlib.core.scores import Scores
from reidlib.methods import metrics
from reidlib.methods.method import Pool
from reidlib.report.results.findings import gap_interval  # noqa: F401
from reidlib.report.study.analysis import *  # noqa: F403


def liveliest_features(split: Split) -> Array:
    return np.resize(np.argsort(-split.features[:5000].var(axis=0), kind="stable"), 2)


def whitening_sweep(data: Dataset, train: Split, steps: int = 8) -> dict[int, Scores]:
    pool = Pool.of(data.query, data.gallery, train)
    features = metrics.mapped("mahalanobis", pool)
    rank = features.shape[1]
    counts = np.geomspace(min(4, rank), rank, steps).round().astype(int).tolist()
    return {n: validation.score((data.query, data.gallery), pool.moved_to(features[:, -n:]).blocks()) for n in counts}


def printed_gap(first: Scores, second: Scores) -> float:
    return round(first.mean_ap, 3) - round(second.mean_ap, 3)


def hardest_identities(scores: Scores, count: int) -> dict[Any, float]:
    return pd.Series(scores.per_query()).groupby(scores.query_ids).mean().dropna().nsmallest(count).to_dict()
