"""Independent pieces of work, on a pool of threads.

The pieces never depend on the number of threads, and BLAS runs each on one. So results do not depend on it either.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from threading import RLock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from reidlib.checks.arrays import Array, spans

Item = TypeVar("Item")
Result = TypeVar("Result")
WORKING_BYTES = 2**30  # for all the pieces under way
PIECE_BYTES = 2**25  # unless a piece says that it needs more
ROW_BYTES = 2**21
PRODUCT_ROWS = 512  # enough for a matrix product to run at full speed
_BLAS = ThreadpoolController().select(user_api="blas")
_LIMITS: list[Any] = []  # those in force

LOG_LINE = "{desc}: {n_fmt}/{total_fmt}, {elapsed} gone, {remaining} left"
QUIET_SECONDS, LOG_SECONDS = 2, 30

_LOCK = threading.Lock()


def cores() -> int:
    """As many as affinity, a container's quota, `OMP_NUM_THREADS` and the caller's limit on BLAS all allow."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    limits = [_processors(), *_blas_threads()]
    if asked.isdigit():
        limits.append(int(asked))
    return min(filter(None, limits))


def threads_for(pieces: int, piece_bytes: int) -> int:
    if pieces < 2:
        return 1
    return max(min(cores(), pieces, WORKING_BYTES // max(piece_bytes, PIECE_BYTES)), 1)


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], description: str = "", piece_bytes: int = 0
) -> list[Result]:
    """`work` on each item, which starts no pool of its own. An interruption waits only for the pieces under way."""
    threads = threads_for(len(items), piece_bytes)
    with _blas_on_one_thread():
        if threads == 1:
            return [work(item) for item in progress(items, description)]
        pool = ThreadPoolExecutor(threads, __name__)
        limited = _blas_on_one_thread()(work)
        results = []
        try:
            submitted = (pool.submit(limited, item) for item in items)
            ahead = deque(islice(submitted, 4 * threads))
            for _ in progress(items, description):
                results.append(ahead.popleft().result())
                ahead.extend(islice(submitted, 1))
        finally:
            pool.shutdown(cancel_futures=True)
        return results


def by_rows(work: Callable[[slice], Result], matrix: Array, rows: int = 0) -> list[Result]:
    """`work` on runs of the matrix's rows, by default as many as stay in the processor's cache."""
    return in_parallel(work, list(spans(len(matrix), rows or ROW_BYTES // max(matrix[:1].nbytes, 1))))


def multiply(matrix: Array, square: Array) -> Array:
    """`matrix @= square`, without a second matrix."""

    def multiply_rows(rows: slice) -> None:
        matrix[rows] = matrix[rows] @ square

    by_rows(multiply_rows, matrix, PRODUCT_ROWS)
    return matrix


@cache
def _processors() -> int:
    from joblib import cpu_count  # slow to import, and not needed for a small job

    return cpu_count()


@contextmanager
def _blas_on_one_thread() -> Iterator:
    """A limit may hold for the process or only for one thread, and only the thread that set it can lift it.

    So each thread sets one unless it finds one in force, and lifts only its own.
    """
    with _LOCK:
        limit = _BLAS.limit(limits=1).__enter__() if max(_blas_threads(), default=1) > 1 else None
        _LIMITS.append(limit)
    try:
        yield
    finally:
        with _LOCK:
            _LIMITS.remove(limit)
            if limit:
                limit.__exit__(None, None, None)


def _blas_threads() -> list[int]:
    return [library.num_threads for library in _BLAS.lib_controllers]


def _after_fork() -> None:
    """The child lacks the threads that would have lifted their limits."""
    for limit in filter(None, _LIMITS):
        limit.restore_original_limits()
    _LOCK.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_after_fork)


class _Bar(tqdm):
    monitor_interval = 0  # no thread of its own

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if not self.bar_format:
            return super().display(msg, pos)
        if msg is None:  # and not the blank that wipes a bar
            print(self, file=self.fp)
            self.mininterval = LOG_SECONDS
        return False


def say(*words: object) -> None:
    """A line on standard error, written in one piece, as several threads may."""
    print(" ".join(map(str, words)) + "\n", end="", file=sys.stderr)


def progress(items: Sequence[Item], description: str, done: int = 0) -> Iterable[Item]:
    """A bar on a terminal. Elsewhere, as in a log, a line after two seconds and then every half minute."""
    if not sys.stderr or not description or len(items) < 2:
        yield from items
        return
    look = (
        {"delay": 1, "dynamic_ncols": True} if sys.stderr.isatty() else {"delay": QUIET_SECONDS, "bar_format": LOG_LINE}
    )
    with _Bar(None, description, done + len(items), leave=False, initial=done, unit="", miniters=1, **look) as bar:
        for item in items:
            yield item
            bar.update()


if hasattr(os, "register_at_fork"):  # the child would wait for ever on a lock that another thread held
    os.register_at_fork(after_in_child=lambda: _Bar.set_lock(RLock()))
