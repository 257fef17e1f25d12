"""Numbers about the data and the sweeps that the notebooks quote."""

import time

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.labels import is_junk
from reidlib.data.dataset import Dataset, Split
from reidlib.data.names import SPLITS
from reidlib.methods import metrics
from reidlib.methods.pipeline import Pipeline, run, why_not
from reidlib.methods.pool import Pool
from reidlib.scoring.scores import Scores
from reidlib.scoring.uncertainty import interval
from reidlib.selection import validation

FEWEST_TO_TIME = 4000


def census(data: Dataset) -> dict[str, dict[str, int]]:
    return {
        name: {
            "images": len(split),
            "people": len(np.unique(split.ids[~is_junk(split.ids)])),
            "cameras": 0 if split.cameras is None else len(np.unique(split.cameras)),
            "junk": int(is_junk(split.ids).sum()),
        }
        for name in SPLITS
        if (split := getattr(data, name))
    }


def liveliest_features(split: Split) -> Array:
    """The two of largest variance."""
    return np.resize(np.argsort(-split.features[:5000].var(axis=0), kind="stable"), 2)


def correlations_and_spectrum(features: Array) -> tuple[Array, Array]:
    """The correlation of every pair of features that vary, and the covariance's eigenvalues, largest first."""
    covariance = np.atleast_2d(np.cov(features, rowvar=False))
    variances = np.linalg.eigvalsh(covariance)
    varies = features.min(axis=0) < features.max(axis=0)
    deviations = np.sqrt(np.diag(covariance)[varies])
    correlations = covariance[np.ix_(varies, varies)] / np.outer(deviations, deviations)
    return correlations[np.triu_indices(len(deviations), 1)], variances[::-1]


def whitening_sweep(data: Dataset, train: Split, steps: int = 8) -> dict[int, Scores]:
    """Scores after whitening ever more of the leading principal axes, up to all that have any variance."""
    features = metrics.mapped("mahalanobis", pool := Pool.of(data.query, data.gallery, train))
    rank, problem = features.shape[1], (data.query, data.gallery)
    counts = np.unique(np.geomspace(min(4, rank), rank, steps).round().astype(int)).tolist()
    return {count: validation.score(problem, pool.moved_to(features[:, -count:]).blocks()) for count in counts}


def printed_gap(first: Scores, second: Scores) -> float:
    """In mAP, as the two differ when printed to a tenth of a point."""
    return (round(100 * first.mean_ap, 1) - round(100 * second.mean_ap, 1)) / 100


def gap_interval(first: Scores, second: Scores, measure: str = "mAP") -> tuple[float, float]:
    """Of the first's lead over the second, on the same queries."""
    return interval(first.per_query(measure) - second.per_query(measure), first.query_ids)


def growth_exponent(pipeline: Pipeline, data: Dataset, whole_seconds: float | None = None) -> float | None:
    """p in time ∝ Nᵖ, from all the images and a quarter of them. None if there are too few to time.

    `whole_seconds` is the time on all of them, if that is known.
    """
    if len(Pool.of(data.query, data.gallery)) < FEWEST_TO_TIME:
        return None
    seconds = []
    for every in [slice(None, None, 4)] + [slice(None)] * (whole_seconds is None):
        gallery, train = data.gallery[every], data.train[every] if data.train else None
        pool = Pool.of(gallery if data.one_pool else data.query[every], gallery, train)
        if why_not(pipeline, pool):
            return None
        started = time.perf_counter()
        for _ in run(pipeline, pool):
            pass
        seconds.append(time.perf_counter() - started)
    return float(np.log((whole_seconds or seconds[1]) / seconds[0]) / np.log(4))
