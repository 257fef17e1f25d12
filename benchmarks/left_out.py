"""The learnt matcher on features that were left out of its training: `python -m benchmarks.left_out FILE ...`.

Each file's test images are put to it in many ways: a few queries at a time, among strangers, with an offset, and in
pools of many shapes. The figures are mAP in %, and gains over Euclidean distance in points.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import reidlib
from benchmarks import shapes
from training import sources
from training.searches import average_precisions, searches


def recipe(pool):
    """The ARI of k1=30, k2=6, and DBSCAN at 0.6 with 4 samples, on raw or unit-length features, whichever is better."""
    scores = []
    for features in (pool.features, pool.features / np.linalg.norm(pool.features, axis=1, keepdims=True)):
        labels = DBSCAN(0.6, min_samples=4, metric="precomputed").fit_predict(reidlib.jaccard(features, 30, 6, 0.6))
        scores.append(adjusted_rand_score(pool.ids, np.where(labels < 0, -1 - np.arange(len(labels)), labels)))
    return max(scores)


def precisions(query, gallery, rerank=None):
    """The average precision of each query that has a match, in %."""
    distances = reidlib.Pipeline(rerank=rerank).distances(
        query.features,
        gallery.features,
        query.cameras,
        gallery.cameras,
        as_given=True,  # an offset is meant
    )
    return average_precisions(distances, query.ids, gallery.ids)


def gains_in_searches(pool, wanted, seed=0):
    rows = []
    for kind, *splits in searches(pool, wanted, seed):
        rows += [kind._asdict() | {"gain": gain} for gain in precisions(*splits, "learnt") - precisions(*splits)]
    return pd.DataFrame(rows)


def scores_by_shape(pool, seed=0):
    rows = {}
    for shape, data in shapes.problems(pool, seed):
        plain, reciprocal, learnt = (
            100 * reidlib.Pipeline(rerank=name).evaluate(data).mean_ap for name in (None, "k-reciprocal", "learnt")
        )
        images = shapes.joined(data)
        rows[shape] = {
            "Euclidean": plain,
            "k-reciprocal's gain": reciprocal - plain,
            "the matcher's gain": learnt - plain,
            "ARI of DBSCAN": recipe(images),
            "ARI of cluster": adjusted_rand_score(images.ids, reidlib.cluster(images.features, images.cameras)),
        }
    return pd.DataFrame(rows).T


def groups_in_herds(pool, draws=20):
    """Of ten individuals, 131 images; and one image each of as many as 300."""
    rows = []
    for rng in map(np.random.default_rng, range(draws)):
        ten = rng.permutation(np.unique(pool.ids[pool.ids >= 0]))[:10]
        herd = pool[rng.permutation(np.flatnonzero(np.isin(pool.ids, ten)))[:131]]
        strangers = shapes.drawn(pool, [1] * 300, rng)
        labels = reidlib.cluster(herd.features)
        rows.append(
            {
                "herd": len(herd),
                "its groups": labels.max() + 1,
                "its ARI": adjusted_rand_score(herd.ids, labels),
                "strangers": len(strangers),
                "their groups": reidlib.cluster(strangers.features).max() + 1,
            }
        )
    return pd.DataFrame(rows).agg(["min", "median", "max"])


def print_gains(table):
    print(table.pivot_table("gain", ["shots", "cameras", "queries"], "batch").round(1).to_string(), end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--queries", type=int, default=100, help="with a match, for each file and kind of search")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    gains = []
    for path in options.files:
        pool = sources.all_images(reidlib.load(path, scoring=False))
        scores = scores_by_shape(pool, options.seed)
        scores.loc["mean"] = scores.mean()
        print(f"{path.name}\n{scores.round(2).to_string()}\n", flush=True)
        print(groups_in_herds(pool).round(2).to_string(), end="\n\n")
        gains.append(gains_in_searches(pool, options.queries, options.seed))
        print_gains(gains[-1])
    print("All files")
    print_gains(pd.concat(gains))
