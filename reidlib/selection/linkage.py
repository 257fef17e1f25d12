"""Average linkage on a sparse graph, in memory linear in its links. SciPy's and scikit-learn's need every pair."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.sparse import coo_array, csr_array, triu

from reidlib.checks.arrays import Array


def average_linkage(similarity: csr_array, levels: Iterable[float], weights: Array | None = None) -> Iterator[Array]:
    """For each descending level, labels such that no two groups have a mean similarity that high. Missing pairs are 0.

    Groups that are each other's most similar can all merge at once, without changing the result.
    `weights` says how many images each row stands for.
    """
    links, sizes = triu(similarity, k=1), np.ones(similarity.shape[0], np.float32) if weights is None else weights
    links.data = links.data * sizes[links.row] * sizes[links.col]
    labels: Array = np.arange(len(sizes))
    for level in levels:
        while (strong := np.flatnonzero((means := links.data / (sizes[links.row] * sizes[links.col])) >= level)).size:
            row, column = links.row[strong], links.col[strong]
            # Ties go by both ends alike, so that a clique pairs off in one round.
            keys = means[strong].astype(np.float32).view(np.int32).astype(np.int64) << 32 | (2**31 - 1 - (row ^ column))
            best = np.zeros(len(sizes), np.int64)
            for end in (row, column):
                np.maximum.at(best, end, keys)
            mutual, merged = (keys == best[row]) & (keys == best[column]), np.arange(len(sizes))
            merged[column[mutual]] = row[mutual]
            group = np.unique(merged, return_inverse=True)[1].astype(np.int32)
            row, column = group[links.row], group[links.col]
            sizes, labels, apart = np.bincount(group, sizes).astype(np.float32), group[labels], row != column
            ends = np.minimum(row, column)[apart], np.maximum(row, column)[apart]
            links = coo_array((links.data[apart], ends), shape=(len(sizes),) * 2).tocsr().tocoo()
        yield labels
