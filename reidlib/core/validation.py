"""Validation problems cut from the training set, on which settings may honestly be chosen."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from reidlib.checks.arrays import Array, shuffled, spans
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk, shared_codes
from reidlib.core.data import Dataset, Split, columns_of, person_camera_codes
from reidlib.core.scores import Scores
from reidlib.core.scoring import Relevance
from reidlib.methods.method import Pool
from reidlib.methods.protocols import Scorer

FEWEST_PEOPLE = 4
SATURATED_TOP1 = 0.9
HARD_TOP1 = 0.8
STRENGTHS = [twentieths / 20 for twentieths in range(4, 31)]
ROWS_AT_ONCE = 1024

FEWEST_INDIVIDUALS = 4
HELD_OUT = "There is no training set, so half of the individuals train, and any score is on the other half."


Problem = tuple[Split, Split]  # queries and gallery


def why_not(train: Split | None, fewest: int = FEWEST_PEOPLE) -> str | None:
    """Why no validation problem can be cut, or None if one can."""
    if train is None:
        return "the data has no training set"
    if np.sum(np.unique(train.ids[~is_junk(train.ids)], return_counts=True)[1] > 1) < fewest:
        return f"the training set has fewer than {fewest} identities with two images"
    return None


def split_training(train: Split) -> Problem:
    """As in the public benchmarks, a query from each of a person's cameras; but only where a match remains."""
    rule = Relevance(train, train)
    has_match = np.concatenate(list(rule.has_match()))
    if train.cameras is not None and not has_match.any():
        return split_training(replace(train, cameras=None))
    people, seen = rule.query_people, person_camera_codes(train)[0]
    order = shuffled(np.flatnonzero(~is_junk(train.ids)))
    eligible = order[has_match[order]]
    one_per_view = eligible[np.unique(seen[eligible], return_index=True)[1]]
    one_per_person = eligible[np.unique(people[eligible], return_index=True)[1]]
    chosen = one_per_view[np.bincount(seen)[seen[one_per_view]] > 1]
    chosen = np.union1d(chosen, one_per_person[~np.isin(people[one_per_person], people[chosen])])
    return train[chosen], train[np.setdiff1d(order, chosen)]


def score(problem: Problem, distances: Iterable[Array] | None = None) -> Scores:
    """Score blocks of distances on the problem; by default, the Euclidean ones."""
    blocks = Pool.of(*problem).blocks() if distances is None else distances
    return Scorer(*problem).score(blocks, quiet=True)


def hardened(train: Split, strength: float, seed: int) -> Split:
    """Blend in other people: one for all of a person's shots from a camera, and half as much of one per image."""
    rng = np.random.default_rng(seed)
    (seen,) = person_camera_codes(train)
    if seen.max() + 1 == len(np.unique(train.ids)):
        seen = np.arange(len(train))  # a blend that all of a person's images share would set people further apart
    shared = rng.integers(len(train), size=seen.max() + 1)[seen]
    single = rng.integers(len(train), size=len(train))
    mean, features = train.features.mean(axis=0), train.features.copy()
    for rows in spans(len(train), ROWS_AT_ONCE):
        features[rows] += strength * (train.features[shared[rows]] + train.features[single[rows]] / 2 - 1.5 * mean)
    return replace(train, features=features)


def hardening_strength(train: Split) -> float:
    """0 if the training set is hard enough as it is; else the weakest blend that makes it so."""
    if score(split_training(train)).rank(1) <= SATURATED_TOP1:
        return 0.0
    for strength in STRENGTHS:
        if score(split_training(hardened(train, strength, 0))).rank(1) <= HARD_TOP1:
            break
    return strength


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
    return [
        split[np.where(np.isin(codes, order), np.isin(codes, kept), rng.random(len(split)) < share)]
        for split, codes in zip(splits, people, strict=True)
    ]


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
    if len(np.unique(ids[~is_junk(ids)])) < FEWEST_INDIVIDUALS:
        raise InputError(f"learning needs a training set, or at least {FEWEST_INDIVIDUALS} labelled individuals")
    return identity_folds(ids, 2) == 0


def held_out(data: Dataset) -> tuple[Dataset, Array]:
    """The data with its training half set apart, and whether each query is still one."""
    both = data.query
    if not data.one_pool:
        gallery = columns_of(data.gallery)
        both = Split(**{field: np.concatenate([column, gallery[field]]) for field, column in columns_of(both).items()})
    tested = ~training_half(both.ids)
    is_query = tested[: len(data.query)]
    queries = data.query[is_query]
    rest = queries if data.one_pool else data.gallery[tested[len(data.query) :]]
    return replace(data, query=queries, gallery=rest, train=both[~tested]), is_query
