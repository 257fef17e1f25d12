"""Trying the gallery on itself: some of its individuals return as strangers, and some of its days as new ones."""

from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import Array, first_copies
from reidlib.checks.labels import joint_codes, shared_codes
from reidlib.data.grouping import track_starts
from reidlib.data.split import Split
from reidlib.selection.names.candidates import candidates
from reidlib.work.progress import progress

FOLDS = 5
MOST_ASKED = 2000  # images in each fold
SEEN_AGAIN = 1.25  # days or tracks for each individual, on average, from which those can be held out


class Trial(NamedTuple):
    """A row for each image that was held out."""

    ids: Array
    stranger: Array
    right: Array
    distances: Array  # to the nearest individual and, if every fold had one, to the next


def occasions(known: Split) -> tuple[str, Array]:
    """What is held out whole, and the fold of each image. Days go in runs, since one day resembles the next."""
    (people,) = shared_codes(known.ids)
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(len(known))
    choices = {
        "day": known.dates,
        "track": shuffled[track_starts(known)] if known.tracks is not None else None,
        "image": shuffled[first_copies(known.features)],
    }
    for kind, labels in choices.items():
        if labels is None:
            continue
        (codes,) = shared_codes(labels)
        if joint_codes(people, codes).max() + 1 >= SEEN_AGAIN * (people.max() + 1):
            break
    return kind, np.sort(codes).searchsorted(codes) * FOLDS // len(codes)


def trial(known: Split, occasion_folds: Array, learn: bool) -> Trial:
    """Each fold is searched for in the rest of the gallery, from which alone anything is learnt."""
    rng = np.random.default_rng(1)
    (people,) = shared_codes(known.ids)
    person_folds = rng.permutation(people.max() + 1)[people] % FOLDS
    results = []
    for fold in progress(range(FOLDS), "Checking on held-out images"):
        held_out = (person_folds == fold) | (occasion_folds == fold)
        if held_out.all() or not held_out.any():
            continue
        asked = known[rng.permutation(np.flatnonzero(held_out))[:MOST_ASKED]]
        rest = known[~held_out]
        found = candidates(asked.features, rest.features, rest.ids, learn)
        right = rest.ids[found.rows[:, 0]] == asked.ids
        results.append((asked.ids, ~np.isin(asked.ids, rest.ids), right, found.distances))
    ids, stranger, right, distances = zip(*results, strict=True)
    width = min(2, *(part.shape[1] for part in distances))
    return Trial(np.hstack(ids), np.hstack(stranger), np.hstack(right), np.vstack([d[:, :width] for d in distances]))
