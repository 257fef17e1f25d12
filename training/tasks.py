"""Matching tasks of many shapes, drawn from labelled images: large and small, strong and weak, and of strangers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from sklearn.preprocessing import normalize

from reidlib import Split
from reidlib.checks.arrays import Array, first_copies
from reidlib.checks.labels import joint_codes, shared_codes

# The fewest and most images, and the share of such tasks.
SIZES = {(3, 12): 0.07, (12, 60): 0.24, (60, 300): 0.52, (300, 1200): 0.17}
LARGE = 1500, 6000
MOST_IMAGES = 25_000
SEARCHED = 6, 500  # images in the gallery of a search


class Task(NamedTuple):
    features: Array
    cameras: Array  # all 0 where there are none
    is_query: Array
    ids: Array  # below 0 for junk and distractors


def any_pool(source: Split, rng: Generator) -> Task:
    """Any number of images of each individual, asked about in any way."""
    smallest, largest = rng.choice(list(SIZES), p=list(SIZES.values()))
    pool = _disguised(_individuals(source, _between(smallest, largest, rng), rng), source, rng)
    if rng.random() < 0.1:
        pool = _with_near_copies(pool, rng)
    return _task(pool, _queries(pool, rng), rng)


def large_pool(source: Split, rng: Generator) -> Task:
    """Thousands of images, asked about as in the benchmarks."""
    pool = _individuals(source, _between(*LARGE, rng), rng, laws=["varied", "as they come"])
    if rng.random() < 0.5:
        pool = _disguised(pool, source, rng)
    return _task(pool, _as_in_benchmarks(pool, 1, 6), rng)


def strangers(source: Split, rng: Generator) -> Task:
    """One pool in which no two images match, though some look alike."""
    people = _people(source, rng)[: _between(3, 500, rng)]
    pool = _disguised(source[[_images_of(person, source, rng)[0] for person in people]], source, rng)
    return _task(pool, np.ones(len(pool), bool), rng)


def herd(source: Split, rng: Generator) -> Task:
    """One pool of a few individuals with many images each, as a first folder of photographs often is."""
    people = _people(source, rng)[: _between(3, 30, rng)]
    typical = _between(6, 40, rng)
    rows = [_images_of(person, source, rng)[: rng.integers(typical // 2, 2 * typical)] for person in people]
    pool = _disguised(source[np.concatenate(rows)], source, rng)
    return _task(pool, np.ones(len(pool), bool), rng)


def search(source: Split, rng: Generator) -> Task:
    """Any number of queries from one up, often strangers, in a gallery that often has one image of each individual."""
    shots = 1 if rng.random() < 0.55 else _between(2, 16, rng)
    people = _people(source, rng)
    enrolled = min(max(_between(*SEARCHED, rng), _between(*SEARCHED, rng)) // shots + 2, len(people) * 3 // 4)
    repeats = 1 if rng.random() < 0.75 else _between(2, 10, rng)  # queries of one individual
    asking = enrolled if rng.random() < 0.15 else _between(1, enrolled, rng)
    asking = min(asking, SEARCHED[1] // repeats)
    strangers = rng.binomial(asking - 1, rng.uniform(0, 1)) if rng.random() < 0.45 else 0
    cameras = _codes(source)
    one_camera = rng.choice(cameras) if rng.random() < 0.6 else None  # from which all queries come, if they can

    def parted(person: int) -> tuple[Array, Array]:
        """Images to ask with, and images to enrol: from another camera if there is one."""
        own = _images_of(person, source, rng)
        is_asked = cameras[own] == (one_camera if one_camera in cameras[own] else cameras[own[0]])
        if is_asked.all():
            is_asked = np.arange(len(own)) % 2 == 0
        return own[is_asked][:repeats], own[~is_asked][:shots]

    images = [parted(person) for person in people[: enrolled + strangers]]
    queries = np.concatenate([asked for asked, _ in images[: asking - strangers] + images[enrolled:]])
    gallery = np.concatenate([kept for _, kept in images[:enrolled]])
    pool = _disguised(source[np.append(queries, gallery)], source, rng)
    is_query = np.arange(len(pool)) < len(queries)
    if rng.random() < 0.25:  # one camera asks, and another holds the whole gallery
        pool = replace(pool, cameras=is_query.astype(int))
    return _task(pool, is_query, rng)


def _task(pool: Split, is_query: Array, rng: Generator) -> Task:
    """Without identical images, as the matcher gets it. At times the queries are of another kind than the gallery."""
    features = pool.features.copy()
    if not is_query.all() and rng.random() < 0.3:
        features = _in_two_settings(features, is_query, rng)
    if not is_query.all() and rng.random() < 0.17:
        features[is_query] = _of_another_kind(features[is_query], features, rng)
    distinct = first_copies(features) == np.arange(len(pool))
    return Task(features[distinct], _codes(pool[distinct]), is_query[distinct], pool.ids[distinct])


def _in_two_settings(features: Array, is_query: Array, rng: Generator) -> Array:
    """Each side has its own backgrounds, which hide more of some individuals than of others.

    Gallery images that are near each other for that reason are no nearer to the queries.
    """
    centred = features - features.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    backgrounds = normalize(rng.normal(size=(2, features.shape[1])))[is_query.astype(int)]
    amounts = rng.uniform(0.15, 0.5) * rng.rayleigh(size=lengths.shape)
    return (normalize(centred + amounts * lengths * backgrounds) * (lengths if rng.random() < 0.3 else 1)).astype(
        np.float32
    )


def _of_another_kind(queries: Array, features: Array, rng: Generator) -> Array:
    """As text is to images: with an offset, in any direction or in those of the images, and at times another spread."""
    mean = features.mean(axis=0)
    direction = rng.normal(size=len(mean)) if rng.random() < 0.7 else rng.normal(size=len(features)) @ (features - mean)
    length = rng.uniform(0.3, 2) * np.linalg.norm(features.std(axis=0))
    spread = 1 if rng.random() < 0.6 else rng.uniform(0.6, 1.3)
    return mean + spread * (queries - mean) + length * direction / (np.linalg.norm(direction) or 1)


def _disguised(pool: Split, source: Split, rng: Generator) -> Split:
    """At times weaker or stronger, and with other cameras or none."""
    chance, features = rng.random(), pool.features
    if chance < 0.2:
        features = _weakened(features, source, rng)
    elif chance < 0.45:
        features = _strengthened(pool, source, rng.uniform(0.1, 0.35))
    return replace(pool, features=features, cameras=_cameras(pool, rng))


def _strengthened(pool: Split, source: Split, pull: float) -> Array:
    """As from a better network: each image moves part of the way to its individual's mean in the source."""
    features = pool.features.copy()
    for person in np.unique(pool.ids[pool.ids >= 0]):
        own = pool.ids == person
        features[own] += pull * (source.features[source.ids == person].mean(axis=0) - features[own])
    return features


def _between(least: int, most: int, rng: Generator) -> int:
    """Small numbers are likelier: it is even on a logarithmic scale."""
    return round(np.exp(rng.uniform(np.log(least), np.log(most))))


def _people(source: Split, rng: Generator) -> Array:
    return rng.permutation(np.unique(source.ids[source.ids >= 0]))


def _images_of(person: int, source: Split, rng: Generator) -> Array:
    return rng.permutation(np.flatnonzero(source.ids == person))


def whole(source: Split, pull: float, rng: Generator) -> Task:
    """All of a source, as no draw is so crowded with look-alikes."""
    pool = source[rng.permutation(np.unique(first_copies(source.features)))[:MOST_IMAGES]]
    return Task(_strengthened(pool, source, pull), _codes(pool), _as_in_benchmarks(pool, 1, 6), pool.ids)


def _codes(pool: Split) -> Array:
    return np.zeros(len(pool), int) if pool.cameras is None else shared_codes(pool.cameras)[0]


def _individuals(source: Split, images: int, rng: Generator, laws: list[str] | None = None) -> Split:
    """About so many images. The number of each individual's follows one of several laws."""
    people = _people(source, rng)
    most = max(min(images // 4, 60), 2)
    typical = _between(2, most, rng)
    shares_and_sizes = {
        "strangers": (0.1, np.ones(len(people), int)),
        "pairs": (0.13, np.full(len(people), 2)),
        "equal": (0.2, np.full(len(people), typical)),
        "varied": (0.17, rng.integers(1, 2 * typical, len(people))),
        "long tail": (0.1, np.minimum(rng.pareto(0.9, len(people)) * rng.uniform(1, 4) + 1, most).astype(int)),
        "among strangers": (0.1, np.where(rng.random(len(people)) < rng.uniform(0.3, 1) / typical, typical, 1)),
        "as they come": (0.2, np.full(len(people), max(images // rng.integers(2, 10), 2))),
    }
    law = (
        rng.choice(laws)
        if laws
        else rng.choice(list(shares_and_sizes), p=[share for share, _ in shares_and_sizes.values()])
    )
    is_spread, cameras = source.cameras is not None and rng.random() < 0.7, _codes(source)
    rows: list[int] = []
    for person, size in zip(people, shares_and_sizes[law][1], strict=True):
        own = _images_of(person, source, rng)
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
