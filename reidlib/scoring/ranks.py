"""Where entries stand in their rows' order. Ties go to the earlier gallery image."""

from itertools import pairwise

import numpy as np

from reidlib.checks.arrays import Array, places_within


def ranks_of(block: Array, row: Array, column: Array) -> Array:
    """The ranks, from 1, of entries that are listed row by row.

    Only what is no farther than a row's last match can affect its ranks, so only that is sorted.
    """
    values = block[row, column]
    last_match = np.full(len(block), -np.inf, block.dtype)
    np.maximum.at(last_match, row, values)
    contenders = np.flatnonzero(block <= last_match[:, None])
    rows = np.arange(len(block) + 1)
    edges = contenders.searchsorted(rows * block.shape[1])
    in_order = block.ravel()[contenders]
    ranks = np.empty(len(row), np.int64)
    for (start, stop), (first, last) in zip(
        pairwise(edges.tolist()), pairwise(row.searchsorted(rows).tolist()), strict=True
    ):
        of_row = in_order[start:stop]
        of_row.sort()
        ranks[first:last] = of_row.searchsorted(values[first:last])
    ranks += 1

    following = edges[row] + ranks  # where in `in_order` the next entry stands
    tied = np.flatnonzero((following < edges[row + 1]) & (in_order.take(following, mode="clip") == values))
    tied = tied[following[tied].argsort()]
    for group in np.split(tied, np.flatnonzero(np.diff(following[tied])) + 1) if len(tied) else ():
        equals = np.flatnonzero(block[row[group[0]]] == values[group[0]])
        ranks[group] += equals.searchsorted(column[group])
    return ranks


def best_columns(block: Array, count: int) -> Array:
    """Each row's first `count` columns; −1 where fewer than that are not ignored."""
    count = min(count, block.shape[1])
    if not count:
        return np.empty((len(block), 0), np.int64)
    row, column = np.nonzero(block <= np.partition(block, count - 1)[:, count - 1, None])
    order = np.lexsort((block[row, column], row))
    best = column[order][places_within(np.bincount(row)) < count].reshape(len(block), count)
    return np.where(np.isfinite(np.take_along_axis(block, best, axis=1)), best, -1)
