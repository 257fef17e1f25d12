"""`--auto` and `cluster` on Market-1501, beside the released commit: `python -m benchmarks.automatic`."""

import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import inputs
from benchmarks.timing import row

COMMANDS = "evaluate --auto", "cluster"


def measured(command, file, **where):
    """The wall seconds, processor seconds and peak gigabytes of a whole run."""
    started = time.perf_counter()
    arguments = [sys.executable, "-m", "reidlib", *command.split(), file, "--json"]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **where)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, arguments)
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, gigabytes


if __name__ == "__main__":
    file = inputs.market1501_file().resolve()
    row(file.name, "Seconds", "Processor seconds", "Peak GB", "Processor time, to the release's")
    for command in COMMANDS:
        then = measured(command, file, **inputs.release())
        now = measured(command, file, env=inputs.importing_from(Path.cwd()))
        for name, found in [(f"{command}, at {inputs.RELEASE}", then), (command, now)]:
            row(name, *(f"{value:.3g}" for value in (*found, found[1] / then[1])))
