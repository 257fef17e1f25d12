"""Speed and memory against torchreid and the release, as ratios within one run: `make bench [BENCH=small]`."""

import argparse
import os
import subprocess
import sys
import time
import tracemalloc
import warnings
from itertools import product

import numpy as np

import reidlib
from reidlib.selection.sweep import Sweep
from tests.benchmarks import inputs, jobs

# A child inherits its parent's peak, so a small go-between does the measuring.
GO_BETWEEN = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""


def seconds(*tasks, repeats=1):
    """Each job's median time. They take turns, so that a slow spell of the machine falls on all alike."""
    times = np.zeros((repeats, len(tasks)))
    for turn, number in np.ndindex(times.shape):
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


def command(*arguments):
    return measured("-m", "reidlib", *arguments)


def measured(*arguments):
    """The time and peak resident gigabytes of a whole run of Python."""
    started = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", GO_BETWEEN, sys.executable, *arguments])
    return time.perf_counter() - started, int(peak) / 1e9


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def small(peer):
    data = inputs.cuhk03()
    q, g, label = data.query, data.gallery, " (synthetic)" * data.synthetic
    pool, labels = np.vstack([q.features, g.features]), (q.ids, g.ids, q.cameras, g.cameras)
    re_ranking, evaluate_py = (
        inputs.peer_module(peer, "rerank").re_ranking,
        inputs.peer_module(peer, "rank").evaluate_py,
    )

    def theirs(k1=20, k2=6):
        norms = np.vecdot(pool, pool)
        d, n = np.sqrt(np.maximum(norms[:, None] + norms - 2 * (pool @ pool.T), 0)), len(q)
        return re_ranking(d[:n, n:], d[:n, :n], d[n:, n:], k1, k2)

    def ours(k1=20, k2=6):
        return reidlib.rerank(q.features, g.features, k1, k2)

    peer_times = {}
    for k in ((20, 6), (50, 15)):
        (peer_times[k],) = seconds(lambda k=k: theirs(*k))
        (own,) = seconds(lambda k=k: ours(*k), repeats=5)
        row(
            f"`rerank` {k}, CUHK03 size{label}",
            f"{own:.2f} s",
            f"peer {peer_times[k]:.1f} s",
            f"{peer_times[k] / own:.1f}× its speed",
        )
    own, other = megabytes(ours), megabytes(theirs)
    row("its memory above the inputs", f"{own:.0f} MB", f"peer {other:,.0f} MB", f"{own / other:.2f} of the peer's")

    distances = ours()
    (own,), (other,) = (
        seconds(lambda: reidlib.evaluate(distances, *labels).mean_ap, repeats=9),
        seconds(lambda: evaluate_py(distances, *labels, 50, False)),
    )
    row("`evaluate`", f"{1000 * own:.0f} ms", f"peer's Python scorer {other:.1f} s", f"{other / own:.0f}× its speed")
    gap = abs(reidlib.evaluate(distances, *labels).mean_ap - evaluate_py(theirs(), *labels, 50, False)[1])
    assert gap < 5e-4, f"the peer's mAP differs by {gap}"

    def hundred():
        sweep = Sweep([(q, g)])
        return [sweep.accuracy(k1, k2) for k1, k2 in product(range(3, 31, 3), range(1, 11))]

    (own,), once = seconds(hundred), peer_times[20, 6]
    row(
        "100 settings, re-ranked and scored",
        f"{own:.1f} s",
        f"peer {once:.1f} s for one",
        f"{own / once:.1f} peer re-rankings",
    )

    data = inputs.clustered(1, 16000, 25)
    index, query, gallery = (reidlib.GalleryIndex(data.gallery.features), data.query.features[0], data.gallery.features)
    own, plain = seconds(lambda: index.search(query, 10), lambda: gallery @ query, repeats=201)
    row(
        "one query, index of 16,000 (synthetic)",
        f"{1000 * own:.1f} ms",
        f"plain scan {1000 * plain:.1f} ms",
        f"{own / plain:.1f}× the scan",
    )

    own, peak = command("evaluate", file := inputs.market1501_file(), "--rerank", "k-reciprocal")
    row(f"`reidlib evaluate --rerank k-reciprocal`, {file.stem}", f"{own:.1f} s, {peak:.2f} GB in all", "", "")


def unlabelled(peer):
    data = reidlib.load(inputs.market1501_file())
    x, label = data.train.features, " (synthetic)" * data.synthetic
    re_ranking = inputs.peer_module(peer, "rerank").re_ranking

    def dense():
        """The peer gives queries × gallery, so all but one image are queries: the work of the whole matrix."""
        norms = np.vecdot(x, x)
        d = np.sqrt(np.maximum(norms[:, None] + norms - 2 * (x @ x.T), 0))
        return re_ranking(d[:-1, -1:], d[:-1, :-1], d[-1:, -1:], 20, 6, 0)

    (own,), (other,) = seconds(lambda: reidlib.jaccard(x), repeats=3), seconds(dense)
    row(
        f"`jaccard`, {len(x):,} images{label}",
        f"{own:.1f} s",
        f"peer's dense method {other:.0f} s",
        f"{other / own:.0f}× its speed",
    )

    for x in (data.gallery.features[:16160], inputs.clustered(1, 16160, 25).gallery.features):
        indexes = [reidlib.GalleryIndex(x[:16000]) for _ in range(9)]
        own, other = seconds(
            lambda x=x, i=indexes: i.pop().add(x[16000:]), lambda x=x: reidlib.GalleryIndex(x), repeats=9
        )
        job = f"adding 1% to an index of 16,000 × {x.shape[1]:,}{label or ' (synthetic)' * (x.shape[1] > 256)}"
        row(job, f"{own:.2f} s", f"a rebuild {other:.1f} s", f"{own / other:.2f} of it")

    np.save(file := inputs.WORK / "pool.npy", inputs.clustered(1, 100_000, 25, width=256).gallery.features)
    own, peak = measured("-c", "import sys, numpy, reidlib; reidlib.jaccard(numpy.load(sys.argv[1]))", file)
    row("`jaccard`, 100,000 × 256 (synthetic)", f"{own:.0f} s, {peak:.2f} GB in all", "", "")


def cores(_):
    """Against the release and against one core. Each has a process of its own, and they take turns."""
    synthetic = " (synthetic)" * inputs.cuhk03().synthetic
    inputs.cuhk03().save(small_file := inputs.WORK.resolve() / "small.npz")
    script = [sys.executable, jobs.__file__, small_file, inputs.market1501_file().resolve()]
    now, then, alone = (
        subprocess.Popen(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)
        for options in ({}, inputs.release(), {"env": os.environ | {"OMP_NUM_THREADS": "1"}})
    )

    def medians(repeats, *asked):
        def time_of(process, job):
            time.sleep(0.15)  # BLAS's idle threads spin for a while
            print(job, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        return np.median([[time_of(*each) for each in asked] for _ in range(repeats + 1)][1:], axis=0)

    def against_the_release(job, own, old, plain):
        above = (
            f"{(own - plain) / (old - plain):.2f} of the release's time above it"
            if old > plain
            else "the release is below it too"
        )
        row(
            job + synthetic,
            f"{own:.2f} s",
            f"release {old:.2f} s; product {plain:.2f} s",
            f"{own / plain:.2f}× the product; {above}",
        )

    for k in ("(20, 6)", "(50, 15)"):
        against_the_release(f"`rerank` {k}, CUHK03's size", *medians(21, (now, k), (then, k), (now, "small product")))
    own, old, plain, one, plain_on_one = medians(
        21, (now, "market"), (then, "market"), (now, "market product"), (alone, "market"), (alone, "market product")
    )
    against_the_release("Re-rank and score Market-1501", own, old, plain)
    gains = f"{one / own:.2f}× as fast; the product, {plain_on_one / plain:.2f}×"
    row("the same, against one core", "", f"one core {one:.2f} s", gains)
    own, old = medians(5, (now, "gcr"), (then, "gcr"))
    row(f"GCR on Market-1501{synthetic}", f"{own:.1f} s", f"release {old:.1f} s", f"{own / old:.2f} of its time")
    for process in (now, then, alone):
        process.communicate()


def product_in_blocks(pool, most=300):
    """Its time, from a sample of the blocks."""
    blocks, buffer = jobs.blocks_of(pool), np.ones((jobs.SIDE, jobs.SIDE), np.float32)
    sample = [blocks[place] for place in np.random.default_rng(0).permutation(len(blocks))[:most]]
    return seconds(lambda: jobs.multiply(sample, buffer))[0] * len(blocks) / len(sample)


def large(_):
    with np.load(file := inputs.half_million_file()) as arrays:
        pool = np.vstack([arrays["query_features"], arrays["gallery_features"]])
    before = product_in_blocks(pool)
    own, peak = command("evaluate", file, "--rerank", "k-reciprocal")
    plain = (before + product_in_blocks(pool)) / 2
    job = f"Re-rank and score Market-1501 with 500,000 distractors (synthetic), {len(pool):,} images"
    row(
        job, f"{own:.0f} s, {peak:.2f} GB in all", f"product in blocks {plain:.0f} s", f"{own / plain:.2f}× the product"
    )


if __name__ == "__main__":
    parts = {"cores": cores, "small": small, "unlabelled": unlabelled, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="the folder that torchreid is installed in")
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Cython evaluation")
    inputs.WORK.mkdir(parents=True, exist_ok=True)
    row("Job", "reidlib", "Reference", "Ratio")
    row(*["---"] * 4)
    for part in options.parts:
        parts[part](options.peer)
