"""Speed and memory, as ratios within one run: `make bench [BENCH="scorer search"]`."""

import argparse
import os
import subprocess
import sys

import numpy as np

import reidlib
from benchmarks import inputs, jobs, peers
from benchmarks.timing import labelled, row, seconds, whole_run

TURNS = 5


def worker(**options):
    """A process of its own, as a function from the name of one of `jobs` to a task that runs it there.

    The task returns its CPU time.
    """
    files = inputs.WORK.resolve() / "small.npz", inputs.market1501_file().resolve()
    inputs.cuhk03().save(files[0])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, jobs.__file__, *files], **pipes, **options)
    process.stdout.readline()

    def run(job):
        print(job, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return lambda job: lambda: run(job)


def product():
    now, alone = worker(), worker(env=os.environ | {"OMP_NUM_THREADS": "1"})
    for job, floor in jobs.PRODUCT_OF.items():
        own, plain = seconds(now(job), now(floor), repeats=TURNS, warm=True)
        row(labelled(job, inputs.cuhk03()), f"{own:.2f} s", f"the product {plain:.2f} s", f"{own / plain:.2f}× it")
    own, one, plain, plain_on_one = seconds(now(job), alone(job), now(floor), alone(floor), repeats=TURNS, warm=True)
    gains = f"{one / own:.2f}× as fast; the product, {plain_on_one / plain:.2f}×"
    row("The same on all cores, against one", f"{own:.2f} s", f"one core {one:.2f} s", gains)


def release():
    """For developers: has a change made it slower? CPU times on one thread, which other programs disturb least."""
    released, one_thread = inputs.release(), {"OMP_NUM_THREADS": "1"}
    now, then = worker(env=os.environ | one_thread), worker(cwd=released["cwd"], env=released["env"] | one_thread)
    for job in jobs.AGAINST_RELEASE:
        turns = [(now(job)(), then(job)()) for _ in range(1 + TURNS)]
        own, old = np.median(turns[1:], axis=0)  # the first turn only warms up
        row(job, f"{own:.2f} s", f"the release {old:.2f} s", f"{own / old:.2f} of its time")


def index():
    data = inputs.clustered(1, 16160, 25)
    query, gallery, more = data.query.features[0], *np.split(data.gallery.features, [16000])
    indexes = [reidlib.GalleryIndex(gallery) for _ in range(3)]
    own, plain = seconds(lambda: indexes[0].search(query, 10), lambda: gallery @ query, repeats=201, pause=0)
    job = "One query to an index of 16,000 × 2,048 (synthetic)"
    row(job, f"{1000 * own:.1f} ms", f"a plain scan {1000 * plain:.1f} ms", f"{own / plain:.1f}× it")
    own, other = seconds(lambda: indexes.pop().add(more), lambda: reidlib.GalleryIndex(gallery), repeats=3)
    row("Adding 1% to it", f"{own:.2f} s", f"a rebuild {other:.1f} s", f"{own / other:.2f} of it")


def product_in_blocks(pool, most=100):
    """Its time, from a sample of the blocks."""
    blocks, buffer = jobs.blocks_of(pool), np.ones((jobs.SIDE, jobs.SIDE), np.float32)
    sample = [blocks[place] for place in np.random.default_rng(0).permutation(len(blocks))[:most]]
    return seconds(lambda: jobs.multiply(sample, buffer))[0] * len(blocks) / len(sample)


def large():
    market = inputs.market1501_file()
    own, peak = whole_run("-m", "reidlib", "evaluate", market, "--rerank", "k-reciprocal")
    job = labelled("`reidlib evaluate --rerank k-reciprocal`, Market-1501", reidlib.load(market))
    row(job, f"{own:.1f} s, {peak:.2f} GB", "", "")
    file = inputs.half_million_file()
    with np.load(file) as arrays:
        pool = np.vstack([arrays["query_features"], arrays["gallery_features"]])
    before = product_in_blocks(pool)
    own, peak = whole_run("-m", "reidlib", "evaluate", file, "--rerank", "k-reciprocal")
    plain = (before + product_in_blocks(pool)) / 2
    job = "Likewise with 500,000 distractors (synthetic)"
    row(job, f"{own:.0f} s, {peak:.2f} GB", f"the product {plain:.0f} s", f"{own / plain:.2f}× it")


if __name__ == "__main__":
    usual = {part.__name__: part for part in (peers.scorer, peers.search, peers.reranker, product, index, large)}
    parts = usual | {"release": release}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(usual), help=", ".join(parts))
    chosen = parser.parse_args().parts
    inputs.WORK.mkdir(parents=True, exist_ok=True)
    row("Job", "reidlib", "Reference", "Ratio")
    row(*["---"] * 4)
    for name in chosen:
        parts[name]()
