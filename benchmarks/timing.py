"""How the benchmarks measure, and print their tables."""

import subprocess
import sys
import time
import tracemalloc

import numpy as np

SPINNING = 0.15  # seconds for which idle BLAS threads keep a core busy
# A child inherits its parent's peak, so a small go-between does the measuring.
GO_BETWEEN = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""


def seconds(*tasks, repeats=1, pause=SPINNING, warm=False):
    """Each job's median time. They take turns, so that a slow spell of the machine falls on all alike.

    If `warm`, each first runs once untimed. On a virtual machine, memory that was not in use just now is slow to
    touch, which would favour whichever job came second.
    """
    times = np.zeros((repeats, len(tasks)))
    for turn, number in np.ndindex(times.shape):
        if warm:
            tasks[number]()
        time.sleep(pause)
        started = time.perf_counter()
        tasks[number]()
        times[turn, number] = time.perf_counter() - started
    return np.median(times, axis=0)


def megabytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def whole_run(*arguments):
    """The time and peak resident gigabytes of a whole run of Python."""
    started = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", GO_BETWEEN, sys.executable, *arguments])
    return time.perf_counter() - started, int(peak) / 1e9


def labelled(job, data):
    return f"{job} (synthetic)" if data.synthetic else job


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)
