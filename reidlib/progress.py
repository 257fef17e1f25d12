"""The one progress bar: on standard error, only on a terminal, and only once the work proves slow."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    if not (sys.stderr and sys.stderr.isatty()):
        return items
    return tqdm(items, description, total, leave=False, delay=1, unit="", dynamic_ncols=True)
