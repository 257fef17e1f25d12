"""The one progress bar: on standard error, and only once the work proves slow."""

import os
import sys
from collections.abc import Iterable, Sequence
from threading import RLock
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
LOG_LINE = "{desc}: {n_fmt}/{total_fmt}, {elapsed} gone, {remaining} left"
QUIET_SECONDS, LOG_SECONDS = 2, 30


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
