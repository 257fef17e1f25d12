"""CUHK03's classic protocol, in which the gallery holds one random image of each person."""

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.scoring.relevance import Relevance

DRAWS = 10


def single_shot_cmc(matrix: Array, relevance: Relevance, max_rank: int, seed: int) -> Array:
    """The CMC curve, averaged over ten seeded galleries for each query."""
    _, people, shots = np.unique(relevance.people[1], return_inverse=True, return_counts=True)
    by_person = people.argsort(kind="stable")
    rng = np.random.default_rng(seed)
    ranks = []
    for _, distances, row, column, _ in relevance.masked(matrix):
        scored, first_match, matches = np.unique(row, return_index=True, return_counts=True)
        for _draw in range(DRAWS):
            rivals = by_person[shots.cumsum() - shots + rng.integers(shots, size=(len(scored), len(shots)))]
            match = column[first_match + rng.integers(matches), None]
            theirs = distances[scored[:, None], rivals]
            own = distances[scored[:, None], match]
            ahead = (theirs < own) | ((theirs == own) & (rivals < match))
            ranks.append((ahead & (people[rivals] != people[match])).sum(axis=1))  # from 0
    counts = np.bincount(np.concatenate(ranks), minlength=max_rank)
    return counts.cumsum()[:max_rank] / counts.sum()
