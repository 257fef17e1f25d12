"""The learnt matcher on sources that it has not seen: `python -m benchmarks.left_out [FILE ...] [--release]`.

The files are those of `training.matcher`. Each source is left out of the training in turn, and judged on every shape.
"""

import argparse
import json
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import reidlib
from benchmarks import inputs, shapes
from reidlib.methods.matcher import network
from training import matcher, sources

SEEDS = 0, 1
STRANGERS = 40, 300
SURE, WEAKEST = 0.9, 20  # a probability; and the plain mAP above which sure pairs are counted
RELEASE = """import json, sys, numpy as np, reidlib
from sklearn.metrics import adjusted_rand_score
data, pool = reidlib.load(sys.argv[1]), reidlib.load(sys.argv[2]).gallery
q, g = data.query, data.gallery
given = (q.features, None, q.cameras) if data.one_pool else (q.features, g.features, q.cameras, g.cameras)
mean_ap = reidlib.auto(*given).pipeline.evaluate(data).mean_ap
print(json.dumps([100 * mean_ap, adjusted_rand_score(pool.ids, reidlib.cluster(pool.features, pool.cameras))]))"""


def recipe(pool):
    """The ARI of k1=30, k2=6, and DBSCAN at 0.6 with 4 samples, on raw or unit-length features, whichever is better."""
    scores = []
    for features in (pool.features, pool.features / np.linalg.norm(pool.features, axis=1, keepdims=True)):
        labels = DBSCAN(0.6, min_samples=4, metric="precomputed").fit_predict(reidlib.jaccard(features, 30, 6, 0.6))
        scores.append(adjusted_rand_score(pool.ids, np.where(labels < 0, -1 - np.arange(len(labels)), labels)))
    return max(scores)


def measured(data):
    """Under the weights in use."""
    pool, q, g = shapes.joined(data), data.query, data.gallery
    plain, reciprocal, learnt = (
        100 * reidlib.Pipeline(rerank=name).evaluate(data).mean_ap for name in (None, "k-reciprocal", "learnt")
    )
    given = (q.features, None, q.cameras) if data.one_pool else (q.features, g.features, q.cameras, g.cameras)
    rows, columns = (reidlib.probabilities(*given) > SURE).nonzero()
    right = (q.ids[rows] == g.ids[columns]) if plain > WEAKEST else []
    return {
        "Euclidean": plain,
        "k-reciprocal": reciprocal - plain,
        "learnt": learnt - plain,
        "sure": len(right),
        "right": np.sum(right),
        "DBSCAN": recipe(pool),
        "cluster": adjusted_rand_score(pool.ids, reidlib.cluster(pool.features, pool.cameras)),
    }


def released(data, row):
    """The lead in that row over the released `auto` and `cluster`."""
    with TemporaryDirectory() as folder:
        paths, pool = [Path(folder, "data.npz"), Path(folder, "pool.npz")], shapes.joined(data)
        data.save(paths[0])
        reidlib.Dataset(pool, pool).save(paths[1])
        output = subprocess.check_output([sys.executable, "-W", "ignore", "-c", RELEASE, *paths], **inputs.release())
    mean_ap, index = json.loads(output)
    return {"mAP over the release": row["Euclidean"] + row["learnt"] - mean_ap, "ARI over it": row["cluster"] - index}


def groups_of_strangers(pool, count):
    """The fewest over the seeds, or NaN if the pool has not that many individuals."""
    draws = [shapes.drawn(pool, [1] * count, np.random.default_rng(seed)) for seed in SEEDS]
    return min(reidlib.cluster(each.features).max() + 1 for each in draws) if len(draws[0]) == count else np.nan


def judged(name, pools, networks, beside=None):
    """A row for each of a source's cases."""
    rows = []
    with TemporaryDirectory() as folder, patch.object(network, "WEIGHTS", Path(folder, "weights.npz")):
        matcher.save(networks, network.WEIGHTS)
        for number, pool in enumerate(pools):
            strangers = {f"{count} strangers": groups_of_strangers(pool, count) for count in STRANGERS}
            for seed in SEEDS:
                for shape, data in shapes.problems(pool, seed):
                    row = {"source": name, "file": number, "seed": seed, "shape": shape} | measured(data) | strangers
                    rows.append(row | beside(data, row) if beside else row)
    return rows


def report(rows):
    table = pd.DataFrame(rows).drop(columns=["file", "seed"])
    for key, other in [("source", "shape"), ("shape", "source")]:
        groups = table.drop(columns=other).groupby(key, sort=False)
        means = groups.mean().assign(worst=groups.learnt.min(), right=groups.right.sum() / groups.sure.sum())
        fewest = groups.min().filter(like="strangers") if key == "source" else None
        means = means.drop(columns=["sure", *means.filter(like="strangers")])
        print(pd.concat([means, fewest], axis=1).round(3).to_string(), end="\n\n")
    print("Means:", table.drop(columns=["source", "shape", "sure", "right"]).mean().round(3).to_dict())
    print(f"Pairs above {SURE} that are right: {table.right.sum() / table.sure.sum():.1%}")
    print(f"Of {len(table)} cases, {sum(table.learnt < -1)} are over a point below Euclidean distance. The worst:")
    print(table.nsmallest(5, "learnt")[["source", "shape", "Euclidean", "learnt"]].round(1).to_string(index=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--release", action="store_true", help=f"also run commit {inputs.RELEASE} on each case")
    parser.add_argument("--share", type=float, default=0.5, help="of the usual number of training tasks")
    options = parser.parse_args()
    warnings.simplefilter("ignore", reidlib.InputWarning)
    pools = sources.with_built_in(options.files)
    lessons = {name: matcher.lessons_from(name, pools[name], 0, options.share) for name in pools}
    rows = []
    for name in filter(pools.get, pools):
        networks = matcher.train([lesson for other in pools if other != name for lesson in lessons[other]], seed=0)
        rows += judged(name, pools[name], networks, released if options.release else None)
    report(rows)
