"""Letting identical images take part once, while each still gets its row and column of distances."""

from collections.abc import Callable, Iterator
from itertools import chain, islice

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import require_memory
from reidlib.methods.pool import Pool
from reidlib.neighbours.space import strip_height


def with_copies_merged(method: Callable[[Pool], Iterator[Array]], pool: Pool) -> Iterator[Array]:
    first = pool.first_copies()
    distinct = first == np.arange(len(pool))
    if distinct.all():
        return method(pool)
    place = (np.cumsum(distinct) - 1)[first]  # of each image, among the distinct ones
    rows, columns = place[: pool.queries], place[pool.first_gallery :]
    repeated = np.count_nonzero(np.bincount(rows) > 1)
    require_memory(4 * repeated * distinct.sum(), f"merging {repeated:,} copied queries", "remove the copies")
    found = _repeated(chain.from_iterable(method(pool.only(distinct))), rows.tolist())
    height = strip_height(len(columns))
    return (np.array(list(islice(found, height)))[:, columns] for _ in range(0, len(rows), height))


def _repeated(distinct: Iterator[Array], rows: list[int]) -> Iterator[Array]:
    """The distinct rows arrive in order. Each is held only until its last copy."""
    last_use = {row: place for place, row in enumerate(rows)}
    held: dict[int, Array] = {}
    for place, row in enumerate(rows):
        if row not in held:
            held[row] = next(distinct).copy()
        yield held.pop(row) if place == last_use[row] else held[row]
