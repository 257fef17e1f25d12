"""Matching problems of many shapes, cut from labelled images. The training draws its tasks by other code."""

from dataclasses import replace

import numpy as np

from reidlib import Dataset, Split

MOST_IMAGES = 500


def drawn(pool, sizes, rng):
    """For each size, up to that many images of another random individual, spread over its cameras."""
    rows = []
    for person, size in zip(rng.permutation(np.unique(pool.ids[pool.ids >= 0])), sizes, strict=False):
        own = rng.permutation(np.flatnonzero(pool.ids == person))
        if pool.cameras is not None:
            turns = np.tril(pool.cameras[own, None] == pool.cameras[own]).sum(axis=1)
            own = own[np.argsort(turns, kind="stable")]
        rows.extend(own[:size])
        if len(rows) >= MOST_IMAGES:
            break
    return pool[rng.permutation(rows)]


def asked(pool, rng):
    """A query from each of a few of an individual's cameras. Those with one image are distractors."""
    queries = []
    for person in np.unique(pool.ids):
        own = rng.permutation(np.flatnonzero(pool.ids == person))
        views = own if pool.cameras is None else own[np.sort(np.unique(pool.cameras[own], return_index=True)[1])]
        queries.extend(views[: min(len(own) // 2, 2 if len(own) < 30 else 6)])
    return Dataset(pool[np.sort(queries)], pool[np.setdiff1d(np.arange(len(pool)), queries)])


def as_one_pool(pool, _):
    return Dataset(pool, pool)


def projected(pool, rng):
    return asked(replace(pool, features=pool.features @ rng.normal(size=(pool.features.shape[1], 32))), rng)


def with_strangers(pool, rng):
    """A third of the individuals leave the gallery."""
    data = asked(pool, rng)
    return replace(data, gallery=data.gallery[~np.isin(data.gallery.ids, rng.permutation(np.unique(pool.ids))[::3])])


def at_sites(pool, rng):
    """As with camera traps: each camera becomes many, which see a few individuals each."""
    views = rng.integers(2, size=len(pool)) if pool.cameras is None else pool.cameras
    site = np.unique(pool.ids, return_inverse=True)[1] // rng.integers(3, 9)
    return asked(replace(pool, cameras=views + (views.max() + 1) * site), rng)


# The number of images of each individual, and how they are put to the test.
SHAPES = {
    "2 each": (lambda rng: [2] * 150, asked),
    "4 each": (lambda rng: [4] * 100, asked),
    "10 each": (lambda rng: [10] * 50, asked),
    "as many as 50 each": (lambda rng: [50] * 30, asked),
    "long tail": (lambda rng: np.minimum(rng.pareto(0.8, 100) * 3 + 1, 60).astype(int), asked),
    "among distractors": (lambda rng: [*rng.integers(6, 20, 20), *[1] * 300], asked),
    "strangers ask too": (lambda rng: rng.integers(4, 16, 60), with_strangers),
    "one pool": (lambda rng: rng.integers(2, 12, 70), as_one_pool),
    "small pool": (lambda rng: rng.integers(3, 9, 14), as_one_pool),
    "weakened by projection": (lambda rng: [8] * 50, projected),
    "few individuals a camera": (lambda rng: rng.integers(6, 20, 36), at_sites),
}


def problems(pool, seed):
    """Each shape's name and data set. Every other one keeps its cameras."""
    for number, (shape, (sizes, put)) in enumerate(SHAPES.items()):
        rng = np.random.default_rng([seed, number])
        images = drawn(pool, sizes(rng), rng)
        yield shape, put(images if (seed + number) % 2 else replace(images, cameras=None), rng)


def joined(data):
    """All the test images, as `cluster` takes them."""
    if data.one_pool:
        return data.gallery
    columns = [(getattr(data.query, name), getattr(data.gallery, name)) for name in ("features", "ids", "cameras")]
    return Split(*(None if pair[0] is None else np.concatenate(pair) for pair in columns))
