"""Matching tasks of many shapes, drawn from labelled images: large and small, strong and weak, and of strangers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from reidlib import Split
from reidlib.checks.arrays import Array, first_copies
from reidlib.checks.labels import joint_codes, shared_codes

SIZES = {
    (3, 12): 0.07,
    (12, 60): 0.24,
    (60, 300): 0.51,
    (300, 1200): 0.16,
    (1200, 5000): 0.02,
}  # images, and the share of such tasks

LARGE = {(1500, 6000): 1.0}
MOST_IMAGES = 25_000


class Task(NamedTuple):
    features: Array
    cameras: Array  # all 0 where there are none
    is_query: Array
    ids: Array  # below 0 for junk and distractors


def draw(source: Split, rng: Generator, sizes: dict[tuple[int, int], float]) -> Task:
    smallest, largest = rng.choice(list(sizes), p=list(sizes.values()))
    images = round(np.exp(rng.uniform(np.log(smallest), np.log(largest))))
    pool = _individuals(source, images, rng)
    features = pool.features
    if rng.random() < 0.4:
        features = _weakened(features, source, rng)
    pool = replace(pool, features=features, cameras=_cameras(pool, rng))
    if rng.random() < 0.1:
        pool = _with_near_copies(pool, rng)
    pool = pool[first_copies(pool.features) == np.arange(len(pool))]
    return Task(pool.features, _codes(pool), _queries(pool, rng), pool.ids)


def whole(source: Split, rng: Generator) -> Task:
    """All of a source, as no draw is so crowded with look-alikes."""
    pool = source[rng.permutation(np.unique(first_copies(source.features)))[:MOST_IMAGES]]
    return Task(pool.features, _codes(pool), _as_in_benchmarks(pool, 1, 6), pool.ids)


def _codes(pool: Split) -> Array:
    return np.zeros(len(pool), int) if pool.cameras is None else shared_codes(pool.cameras)[0]


def _individuals(source: Split, images: int, rng: Generator) -> Split:
    """About so many images. The number of each individual's follows one of several laws."""
    people = rng.permutation(np.unique(source.ids[source.ids >= 0]))
    most = max(min(images // 4, 60), 2)
    typical = round(np.exp(rng.uniform(np.log(2), np.log(most))))
    laws = {
        "strangers": (0.1, np.ones(len(people), int)),
        "pairs": (0.13, np.full(len(people), 2)),
        "equal": (0.2, np.full(len(people), typical)),
        "varied": (0.17, rng.integers(1, 2 * typical, len(people))),
        "long tail": (0.1, np.minimum(rng.pareto(0.9, len(people)) * rng.uniform(1, 4) + 1, most).astype(int)),
        "among strangers": (0.1, np.where(rng.random(len(people)) < rng.uniform(0.3, 1) / typical, typical, 1)),
        "as they come": (0.2, np.full(len(people), max(images // rng.integers(2, 10), 2))),
    }
    shares, sizes = zip(*laws.values(), strict=True)
    is_spread, cameras = source.cameras is not None and rng.random() < 0.7, _codes(source)
    rows: list[int] = []
    for person, size in zip(people, sizes[rng.choice(len(laws), p=shares)], strict=True):
        own = rng.permutation(np.flatnonzero(source.ids == person))
        if is_spread:  # take from each camera in turn
            turns = np.tril(cameras[own, None] == cameras[own]).sum(axis=1)
            own = own[np.argsort(turns, kind="stable")]
        rows.extend(own[:size])
        if len(rows) >= images and person != people[0]:  # one individual alone looks just like strangers
            break
    if rng.random() < 0.35:
        rows.extend(rng.permutation(np.flatnonzero(source.ids < 0))[: int(rng.uniform(0, 0.5) * len(rows))])
    return source[rng.permutation(rows)]


def _weakened(features: Array, source: Split, rng: Generator) -> Array:
    width, deviation = features.shape[1], features.std()
    kind = rng.choice(["projection", "noise", "nuisance", "blend"])
    if kind == "projection":
        weakened = features @ rng.normal(size=(width, min(rng.integers(12, 64), width)))
    elif kind == "noise":
        weakened = (
            features
            + rng.standard_normal(features.shape, np.float32) * deviation * rng.uniform(0.4, 1.3) * (width / 100) ** 0.3
        )
    elif kind == "nuisance":  # a few directions that all individuals share, as pose and light are
        directions = rng.normal(size=(rng.integers(2, 20), width))
        amounts = rng.normal(size=(len(features), len(directions))) / np.sqrt(len(directions))
        weakened = features + amounts @ directions * deviation * rng.uniform(0.3, 1.2)
    else:
        others = source.features[rng.integers(len(source), size=(2, len(features)))]
        weakened = features + (others[0] - others[1]) * rng.uniform(0.2, 0.6)
    return weakened.astype(np.float32)


def _cameras(pool: Split, rng: Generator) -> Array:
    """None; the real ones; or made-up ones, which may mean nothing, or may each see a few individuals."""
    chance = rng.random()
    if chance < (0.7 if pool.cameras is None else 0.35):
        return np.zeros(len(pool), int)
    cameras = rng.integers(rng.integers(2, 7), size=len(pool)) if pool.cameras is None else pool.cameras
    if chance < 0.9:
        return cameras
    site = rng.integers(max(len(np.unique(pool.ids)) // int(rng.integers(2, 9)), 1), size=pool.ids.max() + 3)[pool.ids]
    return joint_codes(site, cameras) if rng.random() < 0.5 else site


def _with_near_copies(pool: Split, rng: Generator) -> Split:
    """Thumbnails or bursts, of all the images or of some."""
    pool = pool[:300]
    copies = rng.integers(2, 7, len(pool)) if rng.random() < 0.5 else np.full(len(pool), rng.choice([2, 2, 3, 5]))
    copied = pool[np.repeat(np.arange(len(pool)), np.where(rng.random(len(pool)) < rng.choice([0.3, 1, 1]), copies, 1))]
    others = pool.features[rng.integers(len(pool), size=(4, len(copied)))]
    change = (others[0] - others[1] + others[2] - others[3]) / 2
    change += rng.normal(size=change.shape) * pool.features.std()
    strength = np.exp(rng.uniform(np.log(0.03), np.log(0.3))) * rng.lognormal(0, 0.3, (len(copied), 1))
    return replace(copied, features=(copied.features + strength * change).astype(np.float32))


def _queries(pool: Split, rng: Generator) -> Array:
    """All the images; a random share; a few; or, as in the benchmarks, one or two from each individual and camera."""
    kind = rng.choice(["all", "share", "few", "benchmark"], p=[0.42, 0.15, 0.05, 0.38])
    is_query = np.full(len(pool), kind == "all")
    if kind == "share":
        is_query = rng.random(len(pool)) < rng.uniform(0.1, 0.6)
    elif kind == "few":
        is_query[: rng.integers(1, 6)] = True
    elif kind == "benchmark":
        each = 1 if _codes(pool).any() else int(rng.integers(1, 3))
        is_query = _as_in_benchmarks(pool, each, rng.choice([1, 2, 6, 6]))
    return is_query if is_query.any() else ~is_query


def _as_in_benchmarks(pool: Split, each: int, most: int) -> Array:
    """So many queries from each of an individual's cameras, and at most so many in all."""
    is_query, cameras = np.zeros(len(pool), bool), _codes(pool)
    for person in np.unique(pool.ids[pool.ids >= 0]):
        own = np.flatnonzero(pool.ids == person)
        turns = np.tril(cameras[own, None] == cameras[own]).sum(axis=1)
        is_query[own[turns <= each][: min(most, len(own) // 2)]] = True
    return is_query
