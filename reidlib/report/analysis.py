"""Measurements of the data, of what a method costs, and of where matching fails."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from reidlib.checks.arrays import Array, shuffled
from reidlib.checks.audit import Audit
from reidlib.checks.errors import InputError, in_brief, warn
from reidlib.checks.labels import is_junk
from reidlib.checks.names import SPLITS
from reidlib.core import validation
from reidlib.core.data import Dataset, Split
from reidlib.core.scores import Scores
from reidlib.core.scoring import Relevance
from reidlib.core.validation import sample_people, score, split_training
from reidlib.methods import metrics
from reidlib.methods.method import Pool
from reidlib.methods.pipeline import Pipeline, run, settings, why_not
from reidlib.methods.protocols import Protocol, Scorer
from reidlib.report.records import FewAtATime, Result

if TYPE_CHECKING:
    from reidlib.report.study import Study

TOP = 10  # gallery images that are kept of each rank list
FEW = 10  # queries in a small batch
MOST_WORK = 8000  # images that one method is given, summed over its small batches
FEWEST_TO_TIME = 4000  # images
MOST_WRONG_PAIRS = 2_000_000
LOWEST_RATE, CURVE_POINTS = 1e-5, 80
FIRST_MATCH_BANDS = {1: "1", 3: "2–3", 10: "4–10", 30: "11–30", np.inf: "over 30"}  # by their last rank

CHOSEN_ANEW = "chosen_in_each_repeat"  # among a result's settings, which are then the first repeat's

Choose = Callable[[Split], Pipeline]  # from a training set
Bands = tuple[Array, dict[int, str]]


def require_baseline(data: Dataset, metric: str) -> None:
    """Refuse data that cannot be scored, that has no features, or to which the metric cannot be fitted."""
    Scorer.of(data)
    data = first_repeat(data)
    reason = why_not(Pipeline(metric=metric), Pool.of(data.query, data.gallery, data.train))
    if reason:
        raise InputError(f"the baseline cannot be {metric}, as {reason}; choose another metric")


def census(data: Dataset) -> dict[str, dict[str, int]]:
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


def first_repeat(data: Dataset) -> Dataset:
    """The data itself, unless its benchmark has repeated splits."""
    trials = Scorer.of(data).trials if data.benchmark else []
    if not trials:
        return data
    query, gallery, train = trials[0].splits(data.query, data.gallery, data.train)
    return replace(data, query=query, gallery=gallery, train=train, benchmark=None)


def measured(
    method: Pipeline | Callable[[], Array | Iterable[Array]],
    data: Dataset,
    whole: Dataset,
    started: float,
    alone: bool,
    choose: Choose | None,
) -> Result:
    """A method's scores and time, as yet without a label or a table. `data` is `whole`, or its first repeat."""
    pool = Pool.of(data.query, data.gallery, data.train)
    protocol = Protocol(own_camera_last=pool.cameras is not None)
    if data is whole:
        scorer = Scorer.of(data, replace(protocol, top=TOP))
    else:
        rules = replace(Scorer.of(whole, protocol).protocol, trials=None, draw=None, top=TOP)
        scorer = Scorer(data.query, data.gallery, rules, Audit(data.as_given))
    if not isinstance(method, Pipeline):
        return Result("", scorer.score(method(), leaks_checked=True), time.perf_counter() - started, {}, "")

    rest = method
    if not alone and method.metric != "euclidean":  # fitted once, for the whole batch and for the small ones
        pool, rest = pool.moved_to(metrics.mapped(method.metric, pool)), replace(method, metric="euclidean")
    scores = scorer.score(run(rest, pool), leaks_checked=True)
    result = Result("", scores, time.perf_counter() - started, settings(method), "", alone=alone)
    if not alone and not data.one_pool:
        result.few = few_at_a_time(
            rest, replace(data.query, features=pool.query), replace(data.gallery, features=pool.gallery)
        )
    if data is not whole:
        result.first_repeat = scores
        result.scores, was_same = _over_repeats(method, Scorer.of(whole, protocol), whole.train, choose)
        if not was_same:
            result.settings[CHOSEN_ANEW] = True
    return result


def _over_repeats(method: Pipeline, scorer: Scorer, train: Split | None, choose: Choose | None) -> tuple[Scores, bool]:
    """The scores, and whether every repeat ran that very pipeline.

    Where one repeat trains on people whom another tests, a choice that was made on the first serves no other.
    """
    used = []

    def blocks(query: Split, gallery: Split, learning: Split | None) -> Iterable[Array]:
        used.append(choose(learning) if choose and learning and scorer.trials[0].others_train else method)
        return run(used[-1], Pool.of(query, gallery, learning))

    return scorer.run(blocks, train), all(pipeline == method for pipeline in used)


def few_at_a_time(pipeline: Pipeline, query: Split, gallery: Split) -> FewAtATime | None:
    """Score a method that needs no training set: with all the queries at once, and in random batches of ten.

    Each batch costs a run over the gallery, so large data is cut down to random identities. None if there is no batch.
    """
    if query is gallery or len(query) <= FEW:
        return None
    share = min(np.sqrt(MOST_WORK / (len(query) / FEW * len(gallery))), 1)
    query, gallery = sample_people([query, gallery], round(share * (len(query) + len(gallery))))
    query = query[shuffled(np.arange(len(query)))]
    batches = [query[start : start + FEW] for start in range(0, len(query), FEW)]
    apart = (block for batch in batches for block in run(pipeline, Pool.of(batch, gallery)))
    try:
        together = score((query, gallery), run(pipeline, Pool.of(query, gallery)))
        return FewAtATime(together, score((query, gallery), apart))
    except Exception as error:  # a user's function may be made for the whole data alone
        warn(f"{pipeline.flags} could not be scored with {FEW} queries at a time: {in_brief(error)}")
        return None


class Part(NamedTuple):
    """Queries and a gallery that are few enough for a method that holds every pair."""

    query: Split
    gallery: Split

    def score(self, distances: Array | None = None) -> Scores:
        """Score distances of shape (queries, gallery); by default, the Euclidean ones."""
        return score((self.query, self.gallery), None if distances is None else [distances])


def some_people(study: "Study", scores: Scores, images: int = 400) -> Part:
    """About so many images, as the baseline sees them, of random people whose queries have a match in `scores`.

    The result has a `.query`, a `.gallery`, and `.score(distances)`.
    """
    matched = study.query[scores.match_counts > 0]
    if study.data.one_pool:
        query, gallery = split_training(sample_people([matched], images)[0])
    else:
        query, gallery = sample_people([matched, study.gallery], images)
    # Even a few people may have thousands of images.
    query, gallery = (split[np.sort(shuffled(np.arange(len(split)))[: 2 * images])] for split in (query, gallery))
    return Part(study.mapped(query), study.mapped(gallery))


def why_not_tune(train: Split | None) -> str | None:
    """Why `reidlib.tune` can make no validation set of these images, or None if it can."""
    return validation.why_not(train)


def query_row(query: Split, scores: Scores, picked: int | str) -> int:
    """The row of a scored query, given that row or the query's file name."""
    if isinstance(picked, str):
        files = [] if query.files is None else query.files.tolist()
        rows = [row for row, file in enumerate(files) if picked == file or file.endswith(f"/{picked}")]
        if len(rows) != 1:
            raise InputError(
                f"{len(rows)} queries have the file name {picked!r}; give a row, from 0 to {len(query) - 1}"
            )
        picked = rows[0]
    if picked not in range(len(query)):
        raise InputError(f"there is no query {picked}; the rows run from 0 to {len(query) - 1}")
    if not scores.match_counts[int(picked)]:
        raise InputError(f"query {picked} has no true match in the gallery, so it was not scored; pick another")
    return int(picked)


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
    true, false, nearest = (np.concatenate(column) for column in zip(*parts, strict=True))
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
    bands = np.searchsorted(list(FIRST_MATCH_BANDS), scores.per_query("first"))
    return bands, dict(enumerate(FIRST_MATCH_BANDS.values()))


def wrong_appearances(scores: Scores, gallery: int) -> Array:
    """For each of the `gallery` images, in how many queries' top lists it stands as a wrong match."""
    lists = scores.top[scores.match_counts > 0]
    rightly = np.asarray(scores.match_rows)[scores.match_ranks <= lists.shape[1]]
    return np.bincount(lists[lists >= 0], minlength=gallery) - np.bincount(rightly, minlength=gallery)
