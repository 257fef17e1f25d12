"""Plain, slow definitions, for the fast code to be tested against."""

import numpy as np
from scipy.spatial.distance import cdist


def by_distance(distances, image, among=None):
    """The image itself first, if it is among them; then ties to the earlier image."""
    among = range(len(distances)) if among is None else among
    return sorted(among, key=lambda other: (other != image, distances[image, other], other))


def scaled_distances(query, gallery):
    pool = np.vstack([query, gallery]).astype(float)
    squared = cdist(pool, pool, "sqeuclidean")
    return squared / np.maximum(squared.max(axis=1, keepdims=True), 1e-300)


def reciprocal(order, image, k):
    return {other for other in order[image][: k + 1] if image in order[other][: k + 1]}


def jaccard(distances, sets, averaged_over, queries, lambda_value):
    codes = np.zeros_like(distances)
    for image, members in enumerate(map(list, sets)):
        codes[image, members] = np.exp(-distances[image, members]) / np.exp(-distances[image, members]).sum()
    codes = np.array([codes[others].mean(axis=0) for others in averaged_over])
    shared = np.minimum(codes[:queries, None], codes[None, queries:]).sum(axis=2)
    return (1 - lambda_value) * (1 - shared / (2 - shared)) + lambda_value * distances[:queries, queries:]


def rerank(query, gallery, k1, k2, lambda_value):
    distances = scaled_distances(query, gallery)
    order = [by_distance(distances, image) for image in range(len(distances))]
    sets = []
    for image in range(len(order)):
        core = reciprocal(order, image, k1)
        close = [reciprocal(order, member, round(k1 / 2)) for member in core]
        sets.append(core.union(*(each for each in close if 3 * len(each & core) > 2 * len(each))))
    return jaccard(distances, sets, [others[:k2] for others in order], len(query), lambda_value)


def ca_jaccard(query, gallery, cameras, k1, k2, lambda_value):
    distances, images = scaled_distances(query, gallery), range(len(cameras))
    own = [by_distance(distances, i, np.flatnonzero(cameras == cameras[i])) for i in images]
    others = [by_distance(distances, i, np.flatnonzero(cameras != cameras[i])) for i in images]
    sets = [reciprocal(own, i, k1 // 4) | reciprocal(others, i, k1) for i in images]
    return jaccard(distances, sets, [own[i][:k2] + others[i][:k2] for i in images], len(query), lambda_value)


def kept_in_order(row, person, camera, gallery_ids, gallery_cameras):
    return [
        column
        for column in sorted(range(len(row)), key=lambda column: (row[column], column))
        if gallery_ids[column] != -1 and (gallery_ids[column], gallery_cameras[column]) != (person, camera)
    ]


def average_precision(hits, kind):
    found = np.cumsum(hits)
    precision = found / np.arange(1, len(hits) + 1)
    if kind == "standard":
        return precision[hits].mean()
    if kind == "trapezoid":
        return ((precision + np.r_[1, precision[:-1]]) / 2)[hits].mean()
    return np.mean([precision[10 * found >= tenths * found[-1]].max() for tenths in range(11)])
