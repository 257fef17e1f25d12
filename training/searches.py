"""Plain searches of every kind in labelled images: a few queries at a time, among strangers, and with an offset."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from reidlib import Split
from reidlib.checks.arrays import Array

BATCHES = 1, 4, 16, 64, 300  # queries at a time
ENROLLED, MOST_IMAGES = 300, 500  # individuals, and images in the gallery
MANY = 6  # gallery images of an individual
STRANGERS = 4  # for each query with a match, where most have none


class Kind(NamedTuple):
    shots: int  # gallery images of an individual
    cameras: bool
    queries: str
    batch: int


def searches(pool: Split, wanted: int, seed: int) -> Iterator[tuple[Kind, Split, Split]]:
    """Queries and a gallery. Each kind is drawn until about so many queries with a match were asked."""
    pool = pool[pool.ids >= 0]
    with_cameras = [False] if pool.cameras is None else [True, False]
    kinds = [
        *product([1, MANY], with_cameras, ["all match"], BATCHES),
        *product([1, MANY], with_cameras, ["most are strangers"], BATCHES[2:]),
        *product([1, MANY], [False], ["an offset"], BATCHES[1:]),
    ]
    for kind in map(Kind._make, kinds):
        rng, asked = np.random.default_rng([seed, kind.shots]), 0
        matching = kind.batch // (1 + STRANGERS) if kind.queries == "most are strangers" else kind.batch
        while asked < wanted:
            enrolled, known, strangers = _enrolled_and_asked(pool, kind.shots, rng)
            for start in range(0, min(len(known), wanted - asked), matching):
                rows = known[start : start + matching]
                asked += len(rows)
                others = rng.permutation(strangers)[: kind.batch - matching]
                query, gallery = pool[np.append(rows, others)], pool[enrolled]
                if kind.queries == "an offset":  # as long as a typical image is from the mean
                    offset = rng.normal(size=pool.features.shape[1]) * np.sqrt(gallery.features.var(axis=0).mean())
                    query = replace(query, features=query.features + offset.astype(np.float32))
                if not kind.cameras:
                    query, gallery = replace(query, cameras=None), replace(gallery, cameras=None)
                yield kind, query, gallery


def _enrolled_and_asked(pool: Split, shots: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Rows: a gallery; a query for each of its individuals, from a camera with none of their images; and strangers."""
    queries, galleries = [], []
    for person in rng.permutation(np.unique(pool.ids)):
        own = rng.permutation(np.flatnonzero(pool.ids == person))
        views = np.arange(len(own)) if pool.cameras is None else pool.cameras[own]
        if views.min() < views.max():
            queries.append(own[views.argmin()])
            galleries.append(own[views > views.min()][:shots])
    count = min(ENROLLED, MOST_IMAGES // shots, len(queries) // 2)
    return np.concatenate(galleries[:count]), np.array(queries[:count]), np.array(queries[count:])


def average_precisions(distances: Array, query_ids: Array, gallery_ids: Array) -> Array:
    """Of each query that has a match, in %."""
    hits = gallery_ids[distances.argsort(axis=1, kind="stable")] == query_ids[:, None]
    hits = hits[hits.any(axis=1)]
    return 100 * (hits * hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)).sum(axis=1) / hits.sum(axis=1)
