"""Trying the gallery on itself: some of its individuals return as strangers, and some of its days as new ones."""

from typing import Any

import numpy as np

from reidlib.checks.arrays import Array, first_copies, shuffled
from reidlib.data.grouping import track_starts
from reidlib.data.split import Split
from reidlib.selection.names.candidates import candidates
from reidlib.work.progress import progress

FOLDS = 5
MOST_ASKED = 2000  # images in each fold
SEEN_AGAIN = 1.25  # days or tracks for each individual, on average, from which those can be held out


def occasions(known: Split, people: Array) -> tuple:
    """What is held out whole, and the fold of each image. Days go in runs, since one day resembles the next."""
    order = shuffled(len(known))
    kind = "image"
    labels = order[first_copies(known.features)]
    for coarser, column in {"track": known.tracks, "day": known.dates}.items():
        if column is not None and len(set(zip(people, column, strict=True))) >= SEEN_AGAIN * len(set(people)):
            kind = coarser
            labels = column if kind == "day" else order[track_starts(known)]
    return kind, np.sort(labels).searchsorted(labels) * FOLDS // len(labels)


def trial(features: Array, people: Array, occasion_folds: Array, learn: bool) -> Any:
    """Each fold is searched for in the rest of the gallery, from which alone anything is learnt.

    The table has a row for each image that was held out: its `person`, whether that was a `stranger`, whether its
    best name was `right`, and in columns 0 and 1 its distances to the nearest individual and to the next.
    """
    from pandas import DataFrame, concat

    rng = np.random.default_rng(1)
    person_folds = rng.permutation(people.max() + 1)[people] % FOLDS
    results = []
    for fold in progress(range(FOLDS), "Checking on held-out images"):
        rest = person_folds != fold
        if (occasion_folds[rest] != fold).any():  # in a tiny gallery, nothing else might be left
            rest &= occasion_folds != fold
        asked = rng.permutation(np.flatnonzero(~rest))[:MOST_ASKED]
        if asked.size:
            rows, distances = candidates(features[asked], features[rest], people[rest], learn)
            result = DataFrame(distances[:, :2]).assign(person=people[asked])
            result["stranger"] = ~result.person.isin(people[rest])
            result["right"] = result.person == people[rest][rows[:, 0]]
            results.append(result)
    return concat(results, ignore_index=True).dropna(axis="columns")  # a fold of one individual has no next
