"""Progress and time left, for work that is often left running with its output in a log."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def tracked(items: Sequence[Item], description: str, done: int = 0) -> Iterable[Item]:
    """A bar on a terminal, and a line a minute in a log."""
    line = "{desc}: {n_fmt}/{total_fmt}, {elapsed} gone, {remaining} left\n"
    in_log = {} if sys.stderr.isatty() else {"bar_format": line, "mininterval": 60, "maxinterval": 120}
    return tqdm(items, description, done + len(items), initial=done, unit="", smoothing=0.05, **in_log)
