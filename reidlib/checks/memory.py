"""How much more memory this process may take."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
# By controller, for cgroups of version 2 and 1: the limit, the use, and the lines of memory.stat that are only cache.
CGROUP_FILES = {
    "": ("memory.max", "memory.current", r"^(?:in)?active_file (\d+)"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", r"^total_(?:in)?active_file (\d+)"),
}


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
