"""Letting identical images take part once, while each still gets its row and column of distances."""

from collections.abc import Callable
from itertools import chain, islice

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import require_memory
from reidlib.methods.pool import Pool
from reidlib.neighbours.space import strip_height
from reidlib.work.blocks import RowBlocks


def with_copies_merged(method: Callable[[Pool], RowBlocks], pool: Pool) -> RowBlocks:
    firsts, places = pool.first_copies()
    if len(firsts) == len(pool):
        return method(pool)
    rows, columns = places[: pool.queries], places[pool.first_gallery :]
    repeated = int(np.sum(np.bincount(rows) > 1))
    require_memory(4 * repeated * len(firsts), f"merging {repeated:,} copied queries", "remove the copies")
    found = _repeated(chain.from_iterable(method(pool.only(firsts))), rows.tolist())
    height = strip_height(len(columns))
    return (np.array(list(islice(found, height)))[:, columns] for _ in range(0, len(rows), height))


def _repeated(distinct: RowBlocks, rows: list[int]) -> RowBlocks:
    """The distinct rows arrive in order. Each is held only until its last copy."""
    last_use = {row: place for place, row in enumerate(rows)}
    held: dict[int, Array] = {}
    for place, row in enumerate(rows):
        if row not in held:
            held[row] = next(distinct).copy()
        yield held.pop(row) if place == last_use[row] else held[row]
