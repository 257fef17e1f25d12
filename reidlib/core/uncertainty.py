"""Intervals and paired tests. One person's queries succeed or fail together, so people are the unit.

- An interval is a percentile bootstrap: draw as many people as there are, with replacement, and score again. It is
  widened for few people (Hesterberg, The American Statistician, 2015).
- A test flips the sign of each person's total difference at random, and asks how often the sum is then as far from 0.
- Holm's correction (Scandinavian Journal of Statistics, 1979) keeps a table's many tests from finding one by chance.
"""

import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import scipy  # which loads scipy.stats, a slow import, only when it is used

from reidlib.checks.arrays import Array

Interval = tuple[float, float]

LEVEL = 0.95
RESAMPLES = 2000
RESAMPLES_AT_ONCE = 100
MOST_KEPT = 2000  # people, whose resamples then take 32 MB
SIGN_FLIPS = 9999
FLIPS_PER_TEST = 100
WORTH_MORE_FLIPS = 0.001  # a p-value that so few of the first flips reach is a rough one
ROUNDING = 1e-12  # scores that differ by less are equal
BEYOND_ANY_FLIP = 7  # standard deviations: by Hoeffding's bound, fewer than one flip in 10¹⁰ goes so far


def interval(values: Array, ids: Array, weights: Array | None = None) -> Interval:
    """A percentile bootstrap of the mean of per-query `values`, drawing whole identities."""
    totals, counts = _by_identity(values, ids, weights)
    people = len(totals)
    if people < 2:
        return np.nan, np.nan
    resamples = _kept_resamples(people) if people <= MOST_KEPT else _resamples(people)
    means = [(drawn @ totals) / (drawn @ counts) for drawn in resamples]
    # Hesterberg's expansion: plain percentiles are too narrow for few identities, as z is against t.
    t = scipy.special.stdtrit(people - 1, (1 + LEVEL) / 2)
    upper = scipy.special.ndtr(t * np.sqrt(people / (people - 1)))
    return tuple(np.quantile(means, [1 - upper, upper]).tolist())


def _resamples(people: int) -> Iterator[Array]:
    """For some resamples at a time: how often each person is drawn."""
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
        drawn = rng.integers(people, size=(RESAMPLES_AT_ONCE, people))
        yield np.array([np.bincount(row, minlength=people) for row in drawn], float)


@lru_cache(2)
def _kept_resamples(people: int) -> list[Array]:
    """A report asks for hundreds of intervals on the same people."""
    return list(_resamples(people))


def paired_p_value(differences: Array, ids: Array, weights: Array | None = None, tests: int = 1) -> float:
    """Two-sided: if the methods were alike, each identity's total difference could have either sign.

    No p-value is below 1 / flips, and Holm's correction multiplies it by a table's `tests`. So large ones flip more.
    """
    totals = _by_identity(differences, ids, weights)[0]
    totals = totals[np.abs(totals) > ROUNDING]
    if len(totals) < 2:
        return 1.0
    most_flips = max(SIGN_FLIPS, FLIPS_PER_TEST * tests)
    if abs(totals.sum()) > BEYOND_ANY_FLIP * np.linalg.norm(totals):
        return 1 / (most_flips + 1)
    rng = np.random.default_rng(0)
    for flips in sorted({SIGN_FLIPS, most_flips}):
        p_value = scipy.stats.monte_carlo_test(
            np.ones(len(totals)),
            lambda size: 2 * rng.integers(2, size=size, dtype=np.int8) - 1,
            lambda signs, axis: np.abs(signs @ totals).round(9),  # so that equal sums tie
            n_resamples=flips,
            batch=500,
            alternative="greater",
        ).pvalue
        if p_value > WORTH_MORE_FLIPS:
            break
    return float(p_value)


def welch_p_value(first: Sequence[float], second: Sequence[float]) -> float:
    """Two-sided, for the scores of independent runs of training. Runs that do not vary at all settle nothing."""
    if max(np.ptp(first), np.ptp(second)) < ROUNDING:
        return 1.0
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one side's runs may all score alike
        return float(scipy.stats.ttest_ind(first, second, equal_var=False).pvalue)


def holm(p_values: Array) -> Array:
    """Adjusted p-values that hold the chance of any false verdict in the family to the chosen level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _by_identity(values: Array, ids: Array, weights: Array | None) -> tuple[Array, Array]:
    scored = ~np.isnan(values)
    person = np.unique(ids[scored], return_inverse=True)[1]
    weights = np.ones(len(person)) if weights is None else weights[scored] / weights[scored].mean()
    return np.bincount(person, values[scored] * weights), np.bincount(person, weights)
