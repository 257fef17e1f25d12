"""The whole report, against the release and in one run: `python -m benchmarks.report [FEATURES]`.

By default it is on the real features of one camera pair, or without those, on synthetic ones of CUHK03's size.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import reidlib
from benchmarks import inputs


def seconds(*arguments, **options):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "reidlib", *arguments], check=True, stdout=subprocess.DEVNULL, **options)
    return time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        given = Path(sys.argv[1]) if sys.argv[1:] else inputs.SHARED / "data/cuhk03-pair1.npz"
        data = reidlib.load(given) if sys.argv[1:] or given.exists() else inputs.cuhk03()
        file = work / "features.npz"
        data.save(file)
        seconds("copy", work / "study")
        ours = "report", file, "--out", work / "now", "--source", work / "study"
        first = seconds(*ours)
        with (work / "study/report/sections/conclusions.tex").open("a") as section:
            section.write("One more sentence.")
        prose = seconds(*ours)
        then = seconds("report", file, "--out", work / "then", **inputs.release())
    label = "A first report" + " (synthetic)" * data.synthetic
    print(f"| {label} | {first:.0f} s | {inputs.RELEASE} {then:.0f} s | {first / then:.2f} of its time |")
    print(f"| After a change to the prose | {prose:.1f} s | our first {first:.0f} s | {prose / first:.2f} of it |")
