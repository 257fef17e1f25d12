"""Average linkage on a sparse graph, in memory linear in its links. SciPy's and scikit-learn's need every pair."""

import numpy as np
from scipy.sparse import coo_array, csr_array, triu

from reidlib.checks.arrays import Array


def average_linkage(similarity: csr_array, level: float, known: Array, listed: int) -> Array:
    """Labels from 0, such that no two groups have a mean similarity above the level. Missing pairs count as 0.

    Groups with different `known` labels stay apart; −1 is none. As an image has only about `listed` pairs, a larger
    group lacks most of its own, so the mean is taken over those that it would have.
    """
    links, labels = triu(similarity, k=1), np.arange(len(known))
    while True:
        sizes = np.bincount(labels).astype(float)
        left, right = sizes[links.row], sizes[links.col]
        means = links.data / (left * right * np.minimum(listed / (left + right), 1))
        first, second = known[links.row], known[links.col]
        strong = (means > level) & ((first == second) | (first < 0) | (second < 0))
        if not strong.any():
            return labels
        # Groups that are each other's most similar all merge at once.
        row, column = _mutual_best(links.row[strong], links.col[strong], means[strong], len(sizes))
        merged = np.arange(len(sizes))
        merged[column] = row
        survivors, group = np.unique(merged, return_inverse=True)
        known = known.copy()
        known[row] = np.maximum(known[row], known[column])
        known, labels = known[survivors], group[labels]
        ends = np.sort(group[np.array(links.coords)], axis=0)
        links = triu(coo_array((links.data, tuple(ends)), shape=(len(known), len(known))).tocsr(), k=1)


def _mutual_best(row: Array, column: Array, means: Array, groups: int) -> tuple[Array, Array]:
    """Ties go by both ends alike, so that a clique pairs off in one round."""
    places = np.argsort(np.lexsort((-(row ^ column), means)))
    best = np.zeros(groups, int)
    np.maximum.at(best, row, places)
    np.maximum.at(best, column, places)
    mutual = (places == best[row]) & (places == best[column])
    return row[mutual], column[mutual]
