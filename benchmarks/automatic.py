"""What `--auto` scores and costs: `python -m benchmarks.automatic [FILE ...] [--alone N]`.

With files: its mAP beside Euclidean distance and k-reciprocal re-ranking, and with N random queries asked alone.
Without: the time and memory of `--auto` and `cluster` on Market-1501, beside the released commit.
"""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import reidlib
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


def print_scores(path, alone):
    data = reidlib.load(path)
    q, g = data.query, data.gallery
    automatic = reidlib.auto(q.features, g.features, q.cameras, g.cameras, data.train).pipeline
    methods = {
        "Euclidean": reidlib.Pipeline(),
        "k-reciprocal": reidlib.Pipeline(rerank="k-reciprocal"),
        "--auto": automatic,
    }
    sample = np.random.default_rng(0).permutation(len(q))[:alone]
    row(path.name, "mAP", "Own camera last", f"Of {len(sample)} queries")
    for name, method in methods.items():
        scores = method.evaluate(data, own_camera_last=True)
        found = scores.mean_ap, scores.own_camera_last.mean_ap, np.nanmean(scores.per_query()[sample])
        row(name, *(f"{100 * value:.1f}" for value in found))
    singly = np.array([automatic.evaluate(replace(data, query=q[[query]])).mean_ap for query in sample])
    # Paired with the batch's scores, the sample also says what all the queries would get alone.
    change = singly - scores.per_query()[sample]
    margin = 1.96 * change.std(ddof=1) / np.sqrt(len(sample)) * np.sqrt(1 - len(sample) / len(q))
    row(
        "--auto, each alone",
        f"{100 * (scores.mean_ap + change.mean()):.1f} ± {100 * margin:.1f}",
        "",
        f"{100 * singly.mean():.1f}",
    )


def print_costs():
    file = inputs.market1501_file().resolve()
    row(file.name, "Seconds", "Processor seconds", "Peak GB", "Processor time, to the release's")
    for command in COMMANDS:
        then = measured(command, file, **inputs.release())
        now = measured(command, file, env=inputs.importing_from(Path.cwd()))
        for name, found in [(f"{command}, at {inputs.RELEASE}", then), (command, now)]:
            row(name, *(f"{value:.3g}" for value in (*found, found[1] / then[1])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--alone", type=int, default=100, metavar="N")
    options = parser.parse_args()
    for path in options.files:
        print_scores(path, options.alone)
    if not options.files:
        print_costs()
