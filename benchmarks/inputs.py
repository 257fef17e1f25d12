"""Benchmark data: real features where they lie beside the checkout, else clustered synthetic vectors."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np

import reidlib

SHARED = Path(__file__).parents[2] / "shared"
WORK = Path("build/bench")
RELEASE = "3f7d83a"


def clustered(queries, gallery, per_person, train=0, width=2048, cameras=6):
    """People in a 48-dimensional space, seen with noise, spread over `width` rectified features."""
    rng = np.random.default_rng(0)
    spread = rng.standard_normal((48, width), np.float32)
    arrays = {}
    for splits in ({"query": queries, "gallery": gallery}, {"train": train}):
        people = rng.standard_normal((max(sum(splits.values()) // per_person, 1), 48), np.float32)
        for name, size in splits.items():
            if size:
                ids = np.sort(rng.integers(len(people), size=size))
                features = (people[ids] + 0.85 * rng.standard_normal((size, 48), np.float32)) @ spread
                arrays[f"{name}_features"] = np.maximum(features, 0, out=features)
                arrays |= {f"{name}_ids": ids, f"{name}_cameras": rng.integers(cameras, size=size)}
    return reidlib.Dataset.from_arrays(synthetic=True, **arrays)


def cuhk03():
    if not (SHARED / "make_pr_data.py").exists():
        return clustered(1400, 5328, 10, cameras=2)
    if not (WORK / "cuhk03.npz").exists():
        subprocess.run([sys.executable, SHARED / "make_pr_data.py", WORK / "PR_data", "--full"], check=True)
        reidlib.load(WORK / "PR_data").save(WORK / "cuhk03.npz")
    return reidlib.load(WORK / "cuhk03.npz")


def market1501_file():
    real = SHARED / "data/market1501.npz"
    return real if real.exists() else _saved("market1501-synthetic.npz", 3368, 19732, 25, 12936, 256)


def half_million_file():
    """Market-1501 with 500,000 synthetic distractors, drawn from a Gaussian with its gallery's mean and covariance."""
    path = WORK / "market1501-500k.npz"
    if not path.exists():
        data, rng = reidlib.load(market1501_file()), np.random.default_rng(0)
        g = data.gallery
        variances, axes = np.linalg.eigh(np.cov(g.features.T))
        spread = (axes * np.sqrt(variances.clip(0))).T.astype("f4")
        more = rng.standard_normal((500_000, len(spread)), np.float32) @ spread + g.features.mean(axis=0)
        extra = more, g.ids.max() + 1 + np.arange(len(more)), rng.choice(g.cameras, len(more))
        gallery = reidlib.Split(*map(np.concatenate, zip((g.features, g.ids, g.cameras), extra, strict=True)))
        reidlib.Dataset(
            reidlib.Split(*(getattr(data.query, f) for f in ("features", "ids", "cameras"))), gallery, synthetic=True
        ).save(path)
    return path


def release():
    """The `subprocess` options under which Python imports the released package."""
    folder = (WORK / RELEASE).resolve()
    if not folder.exists():
        with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(["git", "archive", RELEASE]))) as archive:
            archive.extractall(folder, filter="data")
    return {"cwd": folder, "env": importing_from(folder)}


def importing_from(folder):
    return os.environ | {"PYTHONPATH": str(folder)}


def _saved(name, *sizes):
    if not (WORK / name).exists():
        clustered(*sizes).save(WORK / name)
    return WORK / name
