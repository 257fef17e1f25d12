"""`reidlib embed` beside its two parts: python -m benchmarks.embed

The peers are the default network alone, on inputs that are ready, and Pillow alone, decoding and resizing. Each has
all the cores. The command starts with an empty cache, and its time for a single photograph, which is that of loading
the network, is taken off. It fails past 1.25 times the slower peer.
"""

import argparse
import io
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
from PIL import Image

from reidlib.catalogue.features import open_networks
from reidlib.catalogue.networks import DEFAULT_MODEL, Request
from reidlib.commands.main import main
from reidlib.engine.threads import cores

JOBS = {"small crops": ((64, 128), 2000), "12-megapixel photographs": ((4000, 3000), 100)}
LIMIT, TURNS, PEER_BATCH = 1.25, 2, 64


def write_photographs(folder, size, count):
    """Blotches under grain, so that a file is as large as a camera's. Each ends in other bytes, to miss the cache."""
    rng = np.random.default_rng(0)
    blotches = Image.fromarray(rng.integers(256, size=(12, 16, 3), dtype=np.uint8)).resize(size)
    grain = Image.fromarray(rng.integers(256, size=(*size[::-1], 3), dtype=np.uint8))
    jpeg = io.BytesIO()
    Image.blend(blotches, grain, 0.08).save(jpeg, "JPEG", quality=90)
    folder.mkdir()
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for path in paths:
        path.write_bytes(jpeg.getvalue() + path.stem.encode())
    return paths


def timed(work):
    """Seconds by the clock, and of processor time."""
    before = time.perf_counter(), time.process_time()
    work()
    return np.subtract((time.perf_counter(), time.process_time()), before)


def command(source):
    with tempfile.TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()) as said:
        os.environ["REIDLIB_CACHE"] = scratch
        status = main(["embed", str(source), "--device", "cpu", "--out", f"{scratch}/features.npz"])
    assert status == 0, said.getvalue()


def ratio(name, paths, network):
    def decode(path):
        with Image.open(path) as photo:
            return network.resize(photo)

    def decoding():
        with ThreadPoolExecutor(cores()) as pool:
            inputs[:] = pool.map(decode, paths)

    def running():
        for start in range(0, len(inputs), PEER_BATCH):
            network.run(inputs[start : start + PEER_BATCH])
            network.run(inputs[start : start + PEER_BATCH])  # the default network sees the mirror images too

    inputs = []
    parts = decoding, running, lambda: command(paths[0]), lambda: command(paths[0].parent)
    decoded, ran, started, whole = np.min([[timed(part) for part in parts] for _ in range(TURNS)], axis=0)
    by_clock, by_processor = (whole - started) / np.maximum(decoded, ran)
    print(
        f"{len(paths):,} {name}: decoding {decoded[0]:.1f} s, network {ran[0]:.1f} s, "
        f"embed {whole[0] - started[0]:.1f} s after {started[0]:.1f} s to start; "
        f"{by_clock:.2f}× the longer ({by_processor:.2f}× in processor time)",
        flush=True,
    )
    return by_clock


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the photographs, for a quicker look")
    share = parser.parse_args().share
    (default,) = open_networks([Request(DEFAULT_MODEL)], "cpu")
    ratios = []
    for job, (pixels, photographs) in JOBS.items():
        with tempfile.TemporaryDirectory() as root:
            ratios.append(
                ratio(job, write_photographs(Path(root, "photos"), pixels, int(share * photographs)), default)
            )
    sys.exit(int(max(ratios) > LIMIT))
