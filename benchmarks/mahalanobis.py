"""Why Mahalanobis distance scores as it does: `python -m benchmarks.mahalanobis FEATURES [FEATURES …]`.

Each likely cause is varied alone, and each file gets a column of top-1 / mAP. Nothing is chosen: every row is printed.
"""

import sys

import numpy as np

import reidlib
from benchmarks.timing import row

STUDYS_IMAGES_PER_DIMENSION = 7368 / 2048
CUTS = {"10⁻⁶": 1e-6, "10⁻⁵": 1e-5, "10⁻⁴": 1e-4, "10⁻³": 1e-3, "10⁻²": 1e-2}


def scored(data, linear_map, remark=""):
    query, gallery = data.query, data.gallery
    distances = reidlib.distances(query.features @ linear_map, gallery.features @ linear_map)
    scores = reidlib.evaluate(distances, query.ids, gallery.ids, query.cameras, gallery.cameras)
    return f"{100 * scores.rank(1):.1f} / {100 * scores.mean_ap:.1f}{remark}"


def causes(data):
    train = data.train.features
    images, dimensions = train.shape
    rng = np.random.default_rng(0)
    unchanged = np.eye(dimensions)
    whitening = reidlib.Mahalanobis().fit(train).map_
    variances = 1 / np.square(whitening).sum(axis=0)  # along each of its axes

    yield "Euclidean", scored(data, unchanged)
    yield "Mahalanobis", scored(data, whitening, f" ({len(variances):,} axes)")

    fewer = train[rng.permutation(images)[: 2 * images // 3]]
    yield "Two thirds of the training images", scored(data, reidlib.Mahalanobis().fit(fewer).map_)
    for name, ratio in {
        "The study's": STUDYS_IMAGES_PER_DIMENSION,
        "Four times its": 4 * STUDYS_IMAGES_PER_DIMENSION,
    }.items():
        some = unchanged[:, rng.permutation(dimensions)[: round(images / ratio)]]
        narrow = some @ reidlib.Mahalanobis().fit(train @ some).map_
        yield f"{name} images per dimension", scored(data, narrow, f" ({some.shape[1]:,} dimensions)")

    for name, cut in CUTS.items():
        kept = variances > cut * variances.max()
        yield f"Eigenvalues cut at {name} of the largest", scored(data, whitening[:, kept], f" ({kept.sum():,} axes)")

    yield "The covariance in place of its inverse", scored(data, whitening * variances)


if __name__ == "__main__":
    files = sys.argv[1:]
    columns = [dict(causes(reidlib.load(file))) for file in files]
    row("Distance", *files)
    row(*["---"] * (1 + len(files)))
    for name in columns[0]:
        row(name, *(column[name] for column in columns))
