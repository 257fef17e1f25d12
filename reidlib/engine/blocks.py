"""A matrix of distances that is never held whole."""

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

    Iterating makes a few strips at a time, and runs nothing in between. `each` also uses the blocks in the threads
    that make them, while they are still in the processor's cache.
    """

    def __init__(self, shape: tuple[int, int], height: int, make: Callable[[slice], Iterable[Array]]) -> None:
        self.shape = shape
        self.is_fresh = True
        self._height = height
        self._make = make
        self._strips = list(spans(shape[0], height))
        self._strip_bytes = 8 * height * shape[1]
        self._stream = _stream(self._strips, make, self._strip_bytes)

    def __next__(self) -> Array:
        self.is_fresh = False
        return next(self._stream)

    def each(self, use: Callable[[int, Array], Result]) -> list[Result]:
        """What `use` makes of each block and the number of its first row. This uses the blocks up."""
        self.is_fresh = False
        self._stream = iter(())
        strips = in_parallel(
            lambda rows: [use(*placed) for placed in with_starts(self._make(rows), rows.start)],
            self._strips,
            "Matching queries",
            self._strip_bytes,
        )
        return [result for strip in strips for result in strip]

    def then(self, change: Callable[[slice, Array], Array], height: int = 0) -> "Blocks":
        """Other blocks of the same shape, which `change` makes from some rows and their block."""

        def changed(rows: slice) -> RowBlocks:
            for start, block in with_starts(self._make(rows), rows.start):
                for part in spans(len(block), height or self._height):
                    yield change(slice(start + part.start, start + part.stop), block[part])

        return Blocks(self.shape, self._height, changed)


def _stream(strips: list[slice], make: Callable, strip_bytes: int) -> RowBlocks:
    for batch in progress(list(spans(len(strips), threads_for(len(strips), strip_bytes))), "Matching queries"):
        for blocks in in_parallel(lambda rows: list(make(rows)), strips[batch], piece_bytes=strip_bytes):
            yield from blocks
        del blocks  # before the next are made


def with_starts(blocks: Iterable[Array], start: int = 0) -> Iterator[tuple[int, Array]]:
    for block in blocks:
        yield start, block
        start += len(block)


def each_block(use: Callable[[int, Array], Result], blocks: Iterable[Array]) -> list[Result]:
    """`Blocks.each`, for blocks of any origin."""
    if isinstance(blocks, Blocks) and blocks.is_fresh:
        return blocks.each(use)
    return [use(*placed) for placed in with_starts(blocks)]


def stacked(blocks: Callable[[], Iterable[Array]], queries: int, gallery: int, alternative: str) -> Array:
    """The blocks as one matrix. One that would not fit is refused before they are asked for."""
    advice = f"stream it with {alternative}, which never holds it whole"
    require_memory(4 * queries * gallery, f"the {queries:,} × {gallery:,} distance matrix", advice)
    matrix = np.empty((queries, gallery), np.float32)
    each_block(lambda start, block: np.copyto(matrix[start : start + len(block)], block, "unsafe"), blocks())
    return matrix
