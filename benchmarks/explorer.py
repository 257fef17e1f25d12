"""How long the explorer takes to open at Market-1501's size: python -m benchmarks.explorer

The features are simulated, and each image has a 64 × 128 photograph of noise. It fails past two seconds.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

import reidlib
from reidlib.commands.main import main
from tests.browser import Browser

QUERIES, GALLERY, PEOPLE, CAMERAS, DIMENSIONS = 3368, 15913, 750, 6, 32
LIMIT, TURNS = 2.0, 5
# Once the script has drawn the list, the next frame shows it.
AFTER_NEXT_FRAME = """await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
return performance.now() / 1000"""


def write_data(folder):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(PEOPLE, DIMENSIONS))
    photograph = folder / "noise.jpg"
    Image.fromarray(rng.integers(0, 256, (128, 64, 3), np.uint8)).save(photograph, quality=30)
    (folder / "photos").mkdir()
    splits = []
    for name, size in ("query", QUERIES), ("gallery", GALLERY):
        ids = rng.integers(PEOPLE, size=size)
        files = [f"{name}_{row:05}.jpg" for row in range(size)]
        for file in files:
            (folder / "photos" / file).hardlink_to(photograph)
        features = centres[ids] + 0.7 * rng.normal(size=(size, DIMENSIONS))
        splits.append(reidlib.Split(features, ids, rng.integers(CAMERAS, size=size), files))
    reidlib.Dataset(*splits, synthetic=True).save(folder / "a.npz")


def processor_seconds():
    """Of the browser and its driver, which other work on the machine affects less than the clock."""
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def opening(browser, page):
    """The least of several turns: seconds by the clock, and of processor time."""
    turns = []
    for _ in range(TURNS):
        browser.get("about:blank")
        before = processor_seconds()
        browser.get(page.as_uri())
        turns.append((browser.execute_script(AFTER_NEXT_FRAME), processor_seconds() - before))
        assert len(browser.each("article")) == 25
    return np.min(turns, axis=0)


def run(folder):
    write_data(folder)
    data = str(folder / "a.npz")
    commands = {
        "evaluate": [data, "--rerank", "k-reciprocal"],
        "search": [data, data, "--out", str(folder / "hits.csv")],
        "cluster": [data, "--out", str(folder / "groups.csv")],
    }
    for command, arguments in commands.items():
        main([command, *arguments, "--html", str(folder / f"{command}.html"), "--images", str(folder / "photos")])
    slowest = 0
    with Browser() as browser:
        for command in commands:
            page = folder / f"{command}.html"
            clock, processor = opening(browser, page)
            print(f"{command}: {page.stat().st_size / 1e6:.1f} MB, {clock:.2f} s ({processor:.2f} s of processor time)")
            slowest = max(slowest, clock)
    return slowest > LIMIT


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(int(run(Path(scratch))))
