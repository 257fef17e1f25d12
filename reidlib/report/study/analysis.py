"""Measurements of the data, and of where matching fails."""

import time
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.labels import is_junk
from reidlib.checks.names import SPLITS
from reidlib.core.data import Dataset
from reidlib.core.scores import Scores
from reidlib.core.scoring import Relevance
from reidlib.methods.method import Pool
from reidlib.methods.pipeline import Pipeline, run, why_not

FEWEST_TO_TIME = 4000  # images
MOST_WRONG_PAIRS = 2_000_000
LOWEST_RATE, CURVE_POINTS = 1e-5, 80
FIRST_MATCH_BANDS = {1: "1", 3: "2–3", 10: "4–10", 30: "11–30", np.inf: "over 30"}  # by their last rank

Bands = tuple[Array, dict[int, str]]


def census(data: Dataset) -> dict[str, dict]:
    counts = {}
    for name in SPLITS:
        split = getattr(data, name)
        if split:
            junk = is_junk(split.ids)
            cameras = 0 if split.cameras is None else len(set(split.cameras))
            counts[name] = {
                "images": len(split),
                "people": len(set(split.ids[~junk])),
                "cameras": cameras,
                "junk": int(junk.sum()),
            }
    return counts


def distances_of(method: Pipeline | Iterable[Array], data: Dataset) -> Iterable[Array]:
    return run(method, Pool.of(data.query, data.gallery, data.train)) if isinstance(method, Pipeline) else method


def correlations_and_spectrum(features: Array) -> tuple[Array, Array]:
    """The correlation of every pair of features that vary, and the variance on each principal axis, largest first."""
    covariance = np.atleast_2d(np.cov(features, rowvar=False))
    varies = np.ptp(features, axis=0) > 0
    deviations = np.sqrt(np.diag(covariance)[varies])
    correlations = covariance[np.ix_(varies, varies)] / np.outer(deviations, deviations)
    return correlations[np.triu_indices(len(deviations), 1)], np.linalg.eigvalsh(covariance)[::-1]


def growth_exponent(pipeline: Pipeline, data: Dataset, whole_seconds: float | None = None) -> float | None:
    """p in time ∝ Nᵖ, from a quarter of the images and all of them; None if there are too few to time.

    `whole_seconds` is the time on all of them, if that is known.
    """

    def every(step: int) -> Pool:
        gallery = data.gallery[::step]
        return Pool.of(gallery if data.one_pool else data.query[::step], gallery, data.train and data.train[::step])

    def seconds(pool: Pool) -> float:
        started = time.perf_counter()
        for _ in run(pipeline, pool):
            pass
        return time.perf_counter() - started

    if len(every(1)) < FEWEST_TO_TIME or why_not(pipeline, every(4)):
        return None
    return float(np.emath.logn(4, (whole_seconds or seconds(every(1))) / seconds(every(4))))


class PairDistances(NamedTuple):
    true: Array
    false: Array  # ascending; a random sample, if there are very many
    nearest_false: Array  # of each query that has a true match

    def accepted(self, rates: Array) -> Array:
        """The share of true matches that are nearer than all but each of those shares of the wrong pairs."""
        thresholds = self.false[np.minimum(rates * len(self.false), len(self.false) - 1).astype(int)]
        return np.sort(self.true).searchsorted(thresholds) / len(self.true)

    def curve(self) -> tuple[Array, Array]:
        ten_pairs = 10 / len(self.false)  # fewer would measure no rate
        rates = np.geomspace(np.clip(ten_pairs, LOWEST_RATE, 0.1), 1, CURVE_POINTS)
        return rates, self.accepted(rates)


def pair_distances(data: Dataset, method: Pipeline | Iterable[Array]) -> PairDistances:
    """A method's distances: those of the `.true` matches, the `.false` pairs, and each query's `.nearest_false`.

    `.accepted(rate)` is the share of true matches that a threshold accepts, if it accepts that share of the false
    pairs. `.curve()` gives many such rates, and those shares.
    """
    rng = np.random.default_rng(0)
    share = MOST_WRONG_PAIRS / (len(data.query) * len(data.gallery))
    parts = []
    for _, block, row, column, _ in Relevance(data.query, data.gallery).masked(distances_of(method, data)):
        true = block[row, column]
        block[row, column] = np.inf
        drawn = block.ravel() if share >= 1 else rng.choice(block.ravel(), round(share * block.size))
        parts.append((true, drawn, block.min(axis=1)[np.unique(row)]))
    true, false, nearest = map(np.concatenate, zip(*parts, strict=True))
    return PairDistances(true, np.sort(false[false < np.inf]), nearest[nearest < np.inf])


def by_matches(scores: Scores, bands: int = 5) -> Bands:
    """Each query's band, by its number of true matches; and the bands' names."""
    counts = scores.match_counts[scores.match_counts > 0]
    tops = np.unique(counts)
    if len(tops) > bands:
        tops = np.unique(np.quantile(counts, np.linspace(0, 1, bands + 1)[1:], method="lower"))
    names = {}
    for band, top in enumerate(tops):
        bottom = counts[tops.searchsorted(counts) == band].min()
        names[band] = str(top) if bottom == top else f"{bottom}–{top}"
    return tops.searchsorted(scores.match_counts), names


def by_first_match(scores: Scores) -> Bands:
    """Each query's band, by the rank of its first true match; and the bands' names."""
    return np.searchsorted(list(FIRST_MATCH_BANDS), scores.per_query("first")), dict(
        enumerate(FIRST_MATCH_BANDS.values())
    )


def wrong_appearances(scores: Scores, gallery: int) -> Array:
    """For each of the `gallery` images, in how many queries' top lists it stands as a wrong match."""
    lists = scores.top[scores.match_counts > 0]
    rightly = np.asarray(scores.match_rows)[scores.match_ranks <= lists.shape[1]]
    return np.bincount(lists[lists >= 0], minlength=gallery) - np.bincount(rightly, minlength=gallery)
