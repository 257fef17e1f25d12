"""The learnt matcher on features that were left out of its training: `python -m benchmarks.left_out FILE ...`.

Each file's test images are put to it in many ways: a few queries at a time, among strangers, with an offset, and in
pools of many shapes. The figures are mAP in %, and gains over Euclidean distance in points.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import reidlib
from benchmarks import shapes
from reidlib import Dataset
from training import sources

BATCHES = 1, 4, 32, 300  # queries at a time
ENROLLED, MOST_IMAGES = 300, 500  # individuals, and images in the gallery
MANY = 6  # gallery images of an individual
STRANGERS = 4  # for each query with a match, where most have none


def recipe(pool):
    """The ARI of k1=30, k2=6, and DBSCAN at 0.6 with 4 samples, on raw or unit-length features, whichever is better."""
    scores = []
    for features in (pool.features, pool.features / np.linalg.norm(pool.features, axis=1, keepdims=True)):
        labels = DBSCAN(0.6, min_samples=4, metric="precomputed").fit_predict(reidlib.jaccard(features, 30, 6, 0.6))
        scores.append(adjusted_rand_score(pool.ids, np.where(labels < 0, -1 - np.arange(len(labels)), labels)))
    return max(scores)


def enrolled_and_asked(pool, shots, rng):
    """A gallery; a query for each of its individuals, from a camera that holds none of their images; and strangers."""
    queries, galleries = [], []
    for person in rng.permutation(np.unique(pool.ids[pool.ids >= 0])):
        own = rng.permutation(np.flatnonzero(pool.ids == person))
        views = np.arange(len(own)) if pool.cameras is None else pool.cameras[own]
        if views.min() < views.max():
            queries.append(own[views.argmin()])
            galleries.append(own[views > views.min()][:shots])
    count = min(ENROLLED, MOST_IMAGES // shots, len(queries) // 2)
    return pool[np.concatenate(galleries[:count])], pool[queries[:count]], pool[queries[count:]]


def searches(pool, wanted, seed):
    """Each kind of search, and batches of it, until about so many queries with a match were asked."""
    pool = pool[pool.ids >= 0]
    with_cameras = [False] if pool.cameras is None else [True, False]
    kinds = [
        *product([1, MANY], with_cameras, ["all match", "most are strangers"], BATCHES),
        *product([1, MANY], [False], ["an offset"], BATCHES[1:]),
    ]
    for shots, cameras, queries, batch in kinds:
        if batch == 1 and queries == "most are strangers":
            continue
        rng, asked = np.random.default_rng([seed, shots]), 0
        while asked < wanted:
            gallery, known, strangers = enrolled_and_asked(pool, shots, rng)
            matching = max(batch // (1 + STRANGERS), 1) if queries == "most are strangers" else batch
            for start in range(0, min(len(known), wanted - asked), matching):
                query = known[start : start + matching]
                asked += len(query)
                if queries == "most are strangers":
                    others = strangers[rng.permutation(len(strangers))[: batch - matching]]
                    query = shapes.joined(Dataset(query, others))
                if queries == "an offset":  # as long as a typical image is from the mean
                    offset = rng.normal(size=pool.features.shape[1]) * np.sqrt(gallery.features.var(axis=0).mean())
                    query = replace(query, features=query.features + offset.astype(np.float32))
                splits = [split if cameras else replace(split, cameras=None) for split in (query, gallery)]
                yield {"shots": shots, "cameras": cameras, "queries": queries, "batch": batch}, splits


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


def average_precisions(distances, query_ids, gallery_ids):
    hits = gallery_ids[distances.argsort(axis=1, kind="stable")] == query_ids[:, None]
    hits = hits[hits.any(axis=1)]
    return 100 * (hits * hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)).sum(axis=1) / hits.sum(axis=1)


def gains_in_searches(pool, wanted, seed=0):
    rows = []
    for kind, splits in searches(pool, wanted, seed):
        rows += [kind | {"gain": gain} for gain in precisions(*splits, "learnt") - precisions(*splits)]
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
        gains.append(gains_in_searches(pool, options.queries, options.seed))
        print_gains(gains[-1])
    print("All files")
    print_gains(pd.concat(gains))
