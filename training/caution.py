"""Fitting how far a ranking leans on the plain distance, on files that the networks have not seen.

On their own training sources the networks gain in every kind of search. On new ones, they lose where they have little
to go by. Only a left-out source can show that.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import differential_evolution
from tqdm import tqdm

from reidlib import Split
from reidlib.checks.arrays import Array
from reidlib.methods.matcher.evidence import past_the_best, signs_of_support
from reidlib.methods.matcher.learnt import MOST_CAUTION, Network, examine, weigh_twice
from reidlib.methods.method import Pool
from training.searches import Kind, average_precisions, searches

QUERIES = 200  # with a match, for each file and kind of search
LOG_CAUTIONS = np.linspace(-3, np.log(MOST_CAUTION), 13)  # those that are tried
LOSS_WEIGHT = 10  # of a point of mAP that a kind of search loses, against one that it gains
BOUNDS = [(-2, 10), (-2, 0), (-6, 0), (-6, 0)]  # more support never calls for more caution


class Trial(NamedTuple):
    """One search."""

    kind: tuple[int, Kind]  # with the number of its file
    signs: Array
    gains: Array  # over the plain distance, for each caution and query


def fit_caution(files: list[Split], networks: list[Network], seed: int, share: float = 1) -> Array:
    """The weights of `signs_of_support` under which the kinds of search gain most, and hardly any loses."""
    trials = list(tqdm(_trials(files, networks, max(round(share * QUERIES), 1), seed), "caution", disable=None))
    numbers = {kind: number for number, kind in enumerate(dict.fromkeys(trial.kind for trial in trials))}
    kinds, signs = np.array([numbers[trial.kind] for trial in trials]), np.array([trial.signs for trial in trials])
    totals = np.array([trial.gains.sum(axis=1) for trial in trials])
    queries = np.bincount(kinds, [trial.gains.shape[1] for trial in trials])

    def regret(weights: Array) -> float:
        nearest = np.abs(LOG_CAUTIONS - (signs @ weights)[:, None]).argmin(axis=1)
        gains = np.bincount(kinds, totals[np.arange(len(trials)), nearest]) / queries
        return -np.where(gains < 0, LOSS_WEIGHT * gains, gains).mean()

    return differential_evolution(regret, BOUNDS, seed=seed, tol=0.001, polish=False).x


def _trials(files: list[Split], networks: list[Network], wanted: int, seed: int) -> Iterator[Trial]:
    for number, file in enumerate(files):
        for kind, query, gallery in searches(file, wanted, seed):
            yield Trial((number, kind), *_tried(query, gallery, networks))


def _tried(query: Split, gallery: Split, networks: list[Network]) -> tuple[Array, Array]:
    pool = Pool.of(query, gallery)
    is_query = np.arange(len(pool)) < pool.queries
    _, pairs, evidence = examine(pool.stacked(), pool.camera_codes, is_query)
    log_odds, evidence = weigh_twice(pairs, evidence, networks)

    def precisions(values: Array) -> Array:
        distances = np.full((len(pool), len(pool)), np.inf)
        distances[tuple(pairs.ends)] = values
        return average_precisions(distances[is_query][:, ~is_query], query.ids, gallery.ids)

    gaps = past_the_best(evidence)
    found = np.array([precisions(caution * gaps - log_odds) for caution in np.exp(LOG_CAUTIONS)])
    return signs_of_support(evidence), found - precisions(gaps)
