"""How large input may be. Files are checked from their headers, before anything is allocated."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from reidlib.checks.arrays import MAX_DIMENSIONS, Array, as_count
from reidlib.checks.errors import InputError, TooLargeError

MAX_IMAGES = 2_000_000
MAX_BYTES = 32_000_000_000
MAX_TABLE_BYTES = 500_000_000
MAX_COVARIANCE_WIDTH = 8192
MAX_K1 = 300
MAX_K2 = 100
BYTES_PER_NEIGHBOUR = 24
# By controller, for cgroups of version 2 and 1: the limit, the use, and the lines of memory.stat that are only cache.
CGROUP_FILES = {
    "": ("memory.max", "memory.current", r"^(?:in)?active_file (\d+)"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", r"^total_(?:in)?active_file (\d+)"),
}

ALWAYS_FITS = 2**26  # bytes


def check_declared(name: str, shape: tuple[int, ...], item_bytes: int) -> None:
    size = math.prod(shape) * max(item_bytes, 4)  # narrower numbers are widened to float32
    sides = sorted(shape)
    if size > MAX_BYTES or max(sides, default=0) > MAX_IMAGES or max(sides[:-1], default=0) > MAX_DIMENSIONS:
        raise InputError(
            f"{name} declares shape {shape} ({size / 1e9:,.1f} GB), past the limit of {MAX_IMAGES:,} images, "
            f"{MAX_DIMENSIONS:,} dimensions and {MAX_BYTES / 1e9:.0f} GB"
        )
    require_memory(size, name, "use fewer images or dimensions")


def check_file_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"the file is {size / 1e6:,.0f} MB, past the limit of {limit / 1e6:,.0f} MB")
    require_memory(2 * size, "reading it", "use fewer images, or an .npz file")


def checked_sizes(k1: Any, k2: Any, images: int) -> tuple[int, int]:
    """k1 and k2, cut down to where larger values change nothing, and refused where they cost too much."""
    k1 = min(as_count(k1, "k1"), 4 * images)
    k2 = min(as_count(k2, "k2"), images)
    for name, size, limit in (("k1", min(k1, images), MAX_K1), ("k2", k2, MAX_K2)):
        if size > limit:
            raise InputError(
                f"{name} is past the limit of {limit}: time grows with its square, "
                "and a good value is near the number of images of one person"
            )
    entries = images * min(images, 2 * (k1 + 1) * (1 + k2 // 4))
    require_memory(
        BYTES_PER_NEIGHBOUR * entries, f"re-ranking {images:,} images with k1={k1}, k2={k2}", "lower k1 or k2"
    )
    return k1, k2


def too_wide(features: Array) -> str | None:
    """Why no covariance of these features can be taken, or None if one can."""
    if features.shape[1] > MAX_COVARIANCE_WIDTH:
        return f"a covariance of more than {MAX_COVARIANCE_WIDTH:,} dimensions is past the limit"
    return None


MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def free_memory() -> int:
    """In bytes: the least of what the machine, a container or cluster job, and `ulimit -v` leave."""
    return max(min(psutil.virtual_memory().available, *_left_in_cgroups(), _left_of_address_space()), 0)


def _left_in_cgroups() -> Iterator[int]:
    """A limit may be set on the process's own group or, as SLURM does, on any above it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents) if controller in CGROUP_FILES else ():
            place = CGROUPS / controller / folder
            limit, used, cache = CGROUP_FILES[controller]
            with suppress(OSError, ValueError):  # no such group here, or the limit is "max"
                left = int((place / limit).read_text()) - int((place / used).read_text())
                yield left + sum(map(int, re.findall(cache, (place / "memory.stat").read_text(), re.MULTILINE)))


def _left_of_address_space() -> int:
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS)[0] if hasattr(process, "rlimit") else -1
    return limit - process.memory_info().vms if limit >= 0 else 2**63


def require_memory(size: float, what: str, advice: str) -> None:
    """Refuse an allocation of `size` bytes now, rather than be killed half-way through filling it."""
    free = free_memory() if size > ALWAYS_FITS else ALWAYS_FITS
    if size > free:
        raise TooLargeError(f"{what} needs {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; {advice}")
