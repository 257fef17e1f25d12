"""Validation: problems cut from the training set, on which settings may honestly be chosen.

A setting that was picked by its score on the test set has had that set's luck, so the score flatters it (Cawley and
Talbot, JMLR 2010). `split_training` therefore cuts the training images into queries and a gallery of their own.

A network often knows its training images by heart, and then every setting scores 100% on them. `hardened` blends other
people into each vector until there are mistakes to mend again.

The file ends with the ways to take some of the identities: a sample of them, or folds to hold out.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from reidlib.checks.arrays import Array, shuffled, spans
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk, shared_codes
from reidlib.core import scoring
from reidlib.core.data import Dataset, Split, joined_splits, person_camera_codes
from reidlib.core.scores import Scores
from reidlib.engine.devices import HOST, Device
from reidlib.engine.space import FeatureSpace

Problem = tuple[Split, Split]  # queries and gallery

FEWEST_PEOPLE = 4
SATURATED_TOP1 = 0.9  # above this, a training set is made harder
HARD_TOP1 = 0.8  # until it is down to this
STRENGTHS = [twentieths / 20 for twentieths in range(4, 31)]
ROWS_AT_ONCE = 1024
HELD_OUT = "There is no training set, so half of the individuals train, and any score is on the other half."


def why_not(train: Split | None, fewest: int = FEWEST_PEOPLE) -> str | None:
    """Why no validation problem can be cut, or None if one can."""
    if train is None:
        return "the data has no training set"
    _, images = np.unique(train.ids[~is_junk(train.ids)], return_counts=True)
    if np.sum(images > 1) < fewest:
        return f"the training set has fewer than {fewest} identities with two images"
    return None


def split_training(train: Split) -> Problem:
    """Queries and a gallery. As in the public benchmarks, a random image from each of a person's cameras is a query.

    Every query must keep a match. So a camera's only image of a person stays in the gallery, unless that person would
    have no query at all. Junk is left out.
    """
    (person,) = shared_codes(train.ids)
    (sighting,) = person_camera_codes(train)  # one person in one camera
    of_person, of_sighting = np.bincount(person)[person], np.bincount(sighting)[sighting]  # numbers of images
    ignored = 1 if train.cameras is None else of_sighting
    has_match = (of_person > ignored) & ~is_junk(train.ids)
    if train.cameras is not None and not has_match.any():  # nobody was seen by two cameras
        return split_training(replace(train, cameras=None))

    order = shuffled(np.flatnonzero(~is_junk(train.ids)))
    candidates = order[has_match[order]]

    def first_of_each(group: Array, rows: Array) -> Array:
        return rows[np.unique(group[rows], return_index=True)[1]]

    queries = first_of_each(sighting, candidates[of_sighting[candidates] > 1])
    without_query = candidates[~np.isin(person[candidates], person[queries])]
    queries = np.union1d(queries, first_of_each(person, without_query))
    return train[queries], train[np.setdiff1d(order, queries)]


def space_of(problem: Problem, device: Device = HOST) -> FeatureSpace:
    query, gallery = problem
    if query is gallery:
        return FeatureSpace(gallery.features, device=device)
    return FeatureSpace(query.features, gallery.features, device=device)


def score(problem: Problem, distances: Iterable[Array] | None = None) -> Scores:
    """Score blocks of distances on the problem; by default, the Euclidean ones."""
    blocks = space_of(problem).blocks() if distances is None else distances
    return scoring.score(blocks, *problem)


# Making a problem harder


def hardened(train: Split, strength: float, seed: int) -> Split:
    """Each vector x becomes x + strength·((a − mean) + (b − mean)/2), where a and b are random training vectors.

    All of a person's images from one camera share a, so it acts as a change of viewpoint. Each has its own b.
    """
    rng = np.random.default_rng(seed)
    (sighting,) = person_camera_codes(train)
    if sighting.max() + 1 == len(np.unique(train.ids)):
        sighting = np.arange(len(train))  # a blend that all of a person's images share would set people further apart
    a = rng.integers(len(train), size=sighting.max() + 1)[sighting]
    b = rng.integers(len(train), size=len(train))
    mean = train.features.mean(axis=0)
    features = train.features.copy()
    for rows in spans(len(train), ROWS_AT_ONCE):
        features[rows] += strength * (train.features[a[rows]] + train.features[b[rows]] / 2 - 1.5 * mean)
    return replace(train, features=features)


def hardening_strength(train: Split) -> float:
    """0 if the training set is hard enough as it is; else the weakest blend that makes it so."""
    if score(split_training(train)).rank(1) <= SATURATED_TOP1:
        return 0.0
    for strength in STRENGTHS:
        if score(split_training(hardened(train, strength, seed=0))).rank(1) <= HARD_TOP1:
            return strength
    return STRENGTHS[-1]


# Taking some of the identities


def sample_people(splits: list[Split], images: int) -> list[Split]:
    """The splits, cut down to about that many images by keeping random identities of the first one whole.

    Other images, such as distractors and junk, are kept in the same proportion.
    """
    people = shared_codes(*(split.ids for split in splits))
    sizes = np.bincount(np.concatenate(people))
    if sizes.sum() <= images:
        return splits
    rng = np.random.default_rng(0)
    share = images / sizes.sum()
    order = rng.permutation(np.unique(people[0][~is_junk(splits[0].ids)]))
    fitting = np.searchsorted(np.cumsum(sizes[order]), share * sizes[order].sum(), "right")
    kept = order[: max(fitting, 2 * FEWEST_PEOPLE)]

    def sample(split: Split, person: Array) -> Split:
        by_chance = rng.random(len(split)) < share
        return split[np.where(np.isin(person, order), np.isin(person, kept), by_chance)]

    return [sample(split, person) for split, person in zip(splits, people, strict=True)]


def identity_folds(ids: Array, folds: int) -> Array:
    """Each image's fold, from 0, so that a whole identity is held out at a time. Junk is in none, and gets −1.

    The draw is random, but always the same. The folds' numbers of identities differ by at most one.
    """
    labelled = ~is_junk(ids)
    identities, identity = np.unique(ids[labelled], return_inverse=True)
    place = shuffled(len(identities)).argsort()[identity]  # of each image's identity, in a random order
    fold = np.full(len(ids), -1)
    fold[labelled] = (place * folds + folds - 1) // max(len(identities), 1)
    return fold


def training_half(ids: Array) -> Array:
    """Whether each image is in the first of two `identity_folds`, which trains where there is no training set."""
    if len(np.unique(ids[~is_junk(ids)])) < FEWEST_PEOPLE:
        raise InputError(f"learning needs a training set, or at least {FEWEST_PEOPLE} labelled individuals")
    return identity_folds(ids, 2) == 0


def held_out(data: Dataset) -> tuple[Dataset, Array]:
    """The data with its `training_half` set apart, and whether each query is still one."""
    both = data.query if data.one_pool else joined_splits(data.query, data.gallery)
    tested = ~training_half(both.ids)
    is_query = tested[: len(data.query)]
    queries = data.query[is_query]
    rest = queries if data.one_pool else data.gallery[tested[len(data.query) :]]
    return replace(data, query=queries, gallery=rest, train=both[~tested]), is_query
