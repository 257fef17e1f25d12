"""A matrix of distances that is never held whole.

Methods give their distances as blocks of query rows. The scorer uses each block and drops it; `stacked` joins them
for a caller who wants the matrix. One thread makes a *strip* of rows, which it may hand on as several blocks.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from reidlib.checks.arrays import Array, spans
from reidlib.checks.limits import require_memory
from reidlib.engine.threads import in_parallel, progress, threads_for

Result = TypeVar("Result")

RowBlocks = Iterator[Array]  # a matrix, some rows at a time


class Blocks(RowBlocks):
    """Blocks of query rows, in order. `make` gives the blocks of one strip of `height` rows, and is thread-safe.

    Iterating makes a few strips at a time, and runs nothing in between. `each` is faster: it uses the blocks in the
    threads that make them, while they are still in the CPU's cache.
    """

    def __init__(self, shape: tuple[int, int], height: int, make: Callable[[slice], Iterable[Array]]) -> None:
        self.shape = shape
        self.is_fresh = True  # until a block has been taken
        self._height = height
        self._make = make
        self._strips = list(spans(shape[0], height))
        self._strip_bytes = 8 * height * shape[1]
        self._stream = _stream(self._strips, make, self._strip_bytes)

    def __next__(self) -> Array:
        self.is_fresh = False
        return next(self._stream)

    def each(self, use: Callable[[int, Array], Result]) -> list[Result]:
        """`use(first row, block)` for each block. This uses the blocks up."""
        self.is_fresh = False
        self._stream = iter(())

        def use_strip(rows: slice) -> list[Result]:
            return [use(start, block) for start, block in with_starts(self._make(rows), rows.start)]

        strips = in_parallel(use_strip, self._strips, "Matching queries", self._strip_bytes)
        return [result for strip in strips for result in strip]

    def then(self, change: Callable[[slice, Array], Array], height: int = 0) -> "Blocks":
        """The blocks of another matrix: `change(rows, block)`, for at most `height` rows at a time."""

        def changed(rows: slice) -> RowBlocks:
            for start, block in with_starts(self._make(rows), rows.start):
                for part in spans(len(block), height or self._height):
                    yield change(slice(start + part.start, start + part.stop), block[part])

        return Blocks(self.shape, self._height, changed)


def _stream(strips: list[slice], make: Callable[[slice], Iterable[Array]], strip_bytes: int) -> RowBlocks:
    batches = list(spans(len(strips), threads_for(len(strips), strip_bytes)))  # of one strip for each thread
    for batch in progress(batches, "Matching queries"):
        for blocks in in_parallel(lambda rows: list(make(rows)), strips[batch], piece_bytes=strip_bytes):
            yield from blocks
        del blocks  # before the next are made


def with_starts(blocks: Iterable[Array], start: int = 0) -> Iterator[tuple[int, Array]]:
    """Each block, after the number of its first row."""
    for block in blocks:
        yield start, block
        start += len(block)


def each_block(use: Callable[[int, Array], Result], blocks: Iterable[Array]) -> list[Result]:
    """`Blocks.each`, for blocks of any origin."""
    if isinstance(blocks, Blocks) and blocks.is_fresh:
        return blocks.each(use)
    return [use(start, block) for start, block in with_starts(blocks)]


def stacked(blocks: Callable[[], Iterable[Array]], queries: int, gallery: int, alternative: str) -> Array:
    """What `blocks()` gives, as one matrix. One that would not fit is refused before any work is done."""
    advice = f"stream it with {alternative}, which never holds it whole"
    require_memory(4 * queries * gallery, f"the {queries:,} × {gallery:,} distance matrix", advice)
    matrix = np.empty((queries, gallery), np.float32)

    def fill(start: int, block: Array) -> None:
        matrix[start : start + len(block)] = block

    each_block(fill, blocks())
    return matrix
