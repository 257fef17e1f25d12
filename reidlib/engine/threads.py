"""Independent pieces of work on a pool of threads, and word of their progress.

NumPy lets other threads run while it computes. BLAS, its library for matrix products, has threads of its own, which
would compete with ours, so it is held to one meanwhile. The pieces never depend on the number of threads, and so
neither do the results.
"""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from reidlib.checks.arrays import Array, spans

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKING_BYTES = 2**30  # for all the pieces under way
PIECE_BYTES = 2**25  # unless a piece says that it needs more
MOST_QUEUED = 2048  # pieces; a large search has a million, and each one in the queue takes memory
CACHE_BYTES = 2**21  # what stays in a CPU's cache
PRODUCT_ROWS = 512  # enough for a matrix product to run at full speed

LOG_LINE = "{desc}: {n_fmt}/{total_fmt}, {elapsed} gone, {remaining} left"
QUIET_SECONDS, LOG_SECONDS = 2.0, 30.0

_BLAS = ThreadpoolController().select(user_api="blas").lib_controllers


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], description: str = "", piece_bytes: int = 0
) -> list[Result]:
    """`[work(item) for item in items]`, in threads. An interruption waits only for the pieces under way."""

    def work_in_thread(item: Item) -> Result:
        with _blas_on_one_thread():  # some builds of BLAS keep a limit for each thread
            return work(item)

    threads = threads_for(len(items), piece_bytes)
    with _blas_on_one_thread():
        if threads == 1:
            return [work(item) for item in progress(items, description)]
        pool = ThreadPoolExecutor(threads, thread_name_prefix=__name__)
        try:
            batches = (pool.map(work_in_thread, items[batch]) for batch in spans(len(items), MOST_QUEUED))
            results = (result for batch in batches for result in batch)
            return [next(results) for _ in progress(items, description)]
        finally:
            pool.shutdown(cancel_futures=True)


def by_rows(work: Callable[[slice], Result], matrix: Array, rows: int = 0) -> list[Result]:
    """`work` on each run of so many `rows` of the matrix; by default, as many as stay in the CPU's cache."""
    rows = rows or CACHE_BYTES // max(matrix[:1].nbytes, 1)
    return in_parallel(work, list(spans(len(matrix), rows)))


def multiply(matrix: Array, square: Array) -> Array:
    """`matrix @= square`, without a second matrix."""

    def multiply_rows(rows: slice) -> None:
        matrix[rows] = matrix[rows] @ square

    by_rows(multiply_rows, matrix, PRODUCT_ROWS)
    return matrix


def threads_for(pieces: int, piece_bytes: int) -> int:
    if pieces < 2:
        return 1
    fitting = WORKING_BYTES // max(piece_bytes, PIECE_BYTES)
    return max(min(cores(), pieces, fitting), 1)


def cores() -> int:
    """As many as affinity, a container's quota, `OMP_NUM_THREADS` and the caller's limit on BLAS all allow."""
    limits = [_cpu_count(), *_blas_threads()]
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    if asked.isdigit():
        limits.append(int(asked))
    return min(limit for limit in limits if limit)


@cache
def _cpu_count() -> int:
    from joblib import cpu_count  # slow to import, and not needed for a small job

    return cpu_count()


def _blas_threads() -> list[int]:
    return [library.num_threads for library in _BLAS]


@contextmanager
def _blas_on_one_thread() -> Iterator[None]:
    """Only a caller that lowers the limit puts it back. So it ends as it began, in whatever order callers finish."""
    lowered = {library: threads for library, threads in zip(_BLAS, _blas_threads(), strict=True) if threads > 1}
    try:
        for library in lowered:
            library.set_num_threads(1)
        yield
    finally:
        for library, threads in lowered.items():
            library.set_num_threads(threads)


def progress(items: Sequence[Item], description: str, done: int = 0) -> Iterable[Item]:
    """The items, with a bar on a terminal, or now and then a line in a log. So many were `done` before these."""
    if not sys.stderr or not description or len(items) < 2:
        return items
    if sys.stderr.isatty():
        return tqdm(items, description, done + len(items), leave=False, initial=done, unit="", delay=1)
    return _logged(items, description, done)


def _logged(items: Sequence[Item], description: str, done: int) -> Iterator[Item]:
    started = time.monotonic()
    due = QUIET_SECONDS
    for count, item in enumerate(items, done + 1):
        yield item
        elapsed = time.monotonic() - started
        if elapsed >= due:
            due = elapsed + LOG_SECONDS
            total = done + len(items)
            say(tqdm.format_meter(count, total, elapsed, prefix=description, bar_format=LOG_LINE, initial=done))


def say(*words: object) -> None:
    """A line on standard error, written in one piece, as several threads may write at once."""
    print(" ".join(map(str, words)) + "\n", end="", file=sys.stderr)
