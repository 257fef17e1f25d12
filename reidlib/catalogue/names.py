"""`identify`: a name or none for each query, and the chance that it is right."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from reidlib.catalogue.thresholds import check_rate, threshold_among
from reidlib.checks.arrays import Array, first_copies, shuffled
from reidlib.checks.errors import InputError, warn
from reidlib.checks.labels import Column, Labels, as_labels, is_junk
from reidlib.core.data import Split, checked_split, group_means, track_starts
from reidlib.engine.space import FeatureSpace
from reidlib.engine.threads import progress
from reidlib.methods.method import Pool

CLEAR_GAIN = 1.645  # standard errors: a one-sided paired test at 5%
LEAST_GAIN = 0.005  # of the held-out images, strangers included; a smaller one may not carry over to the queries
FEWEST_RIGHT = 3  # held-out images, from which to learn what a right name looks like
# Without those, a name's distance must be this many standard deviations below those of strangers.
ROUGH_DEVIATIONS = 1.5
ROUGH_SLOPE = 2  # log odds for each standard deviation
LEAST_SPREAD = 0.02  # of the mean distance, as a few held-out images may hardly differ
STRANGER_ODDS = 1 / 3  # strangers for each query of a known individual, as the probabilities assume

CANDIDATES = 5
AXES = 200  # of variation within an individual; the later ones are too weak to matter
RIDGE = 2  # times the mean variance within an individual

FOLDS = 5
MOST_ASKED = 2000  # images in each fold
SEEN_AGAIN = 1.25  # days or tracks for each individual, on average, from which those can be held out


@dataclass(frozen=True, eq=False)
class Names:
    """What `identify` found, with a row for each query or track.

    Attributes
    ----------
    candidates : array of shape (answers, up to 5)
        Known individuals, likeliest first.
    rows : array of the same shape
        The gallery row of each candidate's nearest image.
    probability : array of shape (answers,)
        The chance that the first candidate is right.
    named : boolean array of shape (answers,)
        Whether it is likely enough to be given as the name. Otherwise the answer is "somebody new".
    learnt : bool
        Whether the distance was learnt from the gallery.
    expected : float or None
        The share of held-out images of known individuals whose first candidate was right, if there were any.
    summary : str
        How that was checked, and what to expect, in a few sentences.

    Examples
    --------
    >>> known = reidlib.Split([[0], [1], [2], [20], [21], [22]], ["a", "a", "a", "b", "b", "b"])
    >>> names = reidlib.identify([[21.5], [-50]], known)
    >>> names.candidates.tolist(), names.named.tolist()
    ([['b', 'a'], ['a', 'b']], [True, False])
    """

    candidates: Array
    rows: Array
    probability: Array
    named: Array
    learnt: bool
    expected: float | None
    summary: str


def identify(query: ArrayLike, known: Split, *, tracks: Labels = None, false_alarm: float | None = None) -> Names:
    """Give each query the name of a known individual, or none, with the chance that it is right.

    A distance is learnt from the known individuals if it clearly beats the nearest image on individuals and days that
    were held out of the fit. Those also give the probabilities, which assume that a quarter of the queries are
    strangers. No answer depends on another query. Names are suggestions for a person to check.

    Parameters
    ----------
    query : array of shape (queries, dimensions)
    known : Split
        Its `dates`, or else its `tracks`, say which images were taken together. Junk is left out.
    tracks : array of shape (queries,), optional
        Give one answer for each track, in the order in which they first appear.
    false_alarm : float, optional
        The share of strangers that may get a name. By default, a name needs a probability of one half.

    Returns
    -------
    Names

    Examples
    --------
    >>> names = reidlib.identify(data.query.features, data.gallery)
    >>> names.candidates.shape
    (200, 5)
    >>> best = names.candidates[:, 0]
    >>> print((best == data.query.ids)[names.named].mean() > 0.9)
    True
    """
    from pandas import factorize

    check_rate(false_alarm)
    if not isinstance(known, Split):
        raise InputError("known must be a Split, such as data.gallery or reidlib.Split(features, ids)")
    known = checked_split(known, "gallery")
    query = Pool.checked(query, known.features).query
    labelled = np.flatnonzero(~is_junk(known.ids))
    known = known[labelled]
    individuals, people = np.unique(known.ids, return_inverse=True)
    if len(individuals) < 2:
        raise InputError("names need at least two known individuals: give each a folder, or give the features ids")
    visits = None if tracks is None else factorize(as_labels(tracks, "tracks", len(query)))[0]

    occasion, folds = occasions(known, people)
    plain = trial(known.features, people, folds, learn=False)
    learnt = trial(known.features, people, folds, learn=True)
    gains = learnt.right.astype(int) - plain.right
    learn = bool(gains.mean() > max(CLEAR_GAIN * gains.sem(), LEAST_GAIN))
    checked = learnt if learn else plain
    rows, distances = candidates(query, known.features, people, learn, visits)

    summary = "Learnt from the known images." if learn else "Took the nearest image, as learning gave no clear gain."
    expected = None
    enrolled = ~checked.stranger
    if enrolled.any():
        expected = checked.right[enrolled].mean()
        summary += (
            f" For known individuals, expect about {expected:.0%} right on a new {occasion} "
            f"({enrolled.sum():,} held-out images; the nearest image gets {plain.right[enrolled].mean():.0%})."
        )
    if occasion != "day":
        summary += " No days could be held out, so expect fewer right names, and trust them less, on another day."

    against, held_out_against = _log_odds_against(checked, distances)
    named = against <= 0
    if false_alarm:
        strangers = checked.person[~enrolled].nunique()
        threshold, remark = threshold_among(held_out_against[~enrolled], strangers, false_alarm, FOLDS)
        named = against < threshold
        summary += f" {remark}"
    return Names(known.ids[rows], labelled[rows], expit(-against), named, learn, expected, summary)


def _log_odds_against(checked: Any, distances: Array) -> list:
    """Of each query's best name, and of each held-out image's.

    They are by logistic regression on the nearest individual's distance, and its lead on the next.
    """
    from sklearn.linear_model import LogisticRegression

    queries = len(distances)
    held_out = checked.filter([0, 1])
    inputs = np.diff(np.vstack([distances[:, held_out.columns.tolist()], held_out]), prepend=0)
    inputs -= inputs[queries:].mean(axis=0)
    inputs /= inputs[queries:].std(axis=0) + (LEAST_SPREAD * held_out.values.mean() or 1)
    if checked.right.sum() >= FEWEST_RIGHT:
        weights = np.where(checked.stranger, STRANGER_ODDS * (1 / checked.stranger.mean() - 1), 1)
        against = LogisticRegression().fit(inputs[queries:], ~checked.right, weights).decision_function(inputs)
    else:
        warn("too few individuals have two images that match, so the probabilities are rough; add more of each")
        against = ROUGH_SLOPE * (inputs[:, 0] + ROUGH_DEVIATIONS)
    return np.split(against, [queries])


def candidates(query: Array, gallery: Array, people: Array, learn: bool, tracks: Column = None) -> tuple:
    """For each query and its nearest individuals in turn: the row of that one's nearest image, and its distance.

    A track's distance is the mean of its images'. That of its mean would be smaller, even for a stranger.
    """
    people = np.unique(people, return_inverse=True)[1]
    if learn:
        query, gallery = _learnt(query, gallery, people)
    variance: Any = 0  # which the mean squared distance adds to the squared distance of the mean
    if tracks is not None:
        means = group_means(query, tracks)
        variance = group_means((query - means[tracks]) ** 2, tracks).sum(axis=1, keepdims=True)
        query = means

    def nearest_individuals(_: int, block: Array) -> Array:
        found = []
        for _ in range(min(CANDIDATES, people.max() + 1)):
            rows = block.argmin(axis=1)
            found.append([rows, block.min(axis=1)])
            block[people == people[rows, None]] = np.inf
        return np.stack(found, axis=-1)

    rows, distances = np.hstack(FeatureSpace(query, gallery).blocks().each(nearest_individuals))
    return rows.astype(int), distances + variance


def _learnt(query: Array, gallery: Array, people: Array) -> tuple:
    """Shrink the directions in which one individual's images vary, as discriminant analysis does. Then move each
    gallery image half-way to its individual's mean. All is at unit length."""
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    within = gallery - group_means(gallery, people)[people]
    _, lengths, axes = randomized_svd(within, AXES, n_iter=1, random_state=0)
    ridge = RIDGE * np.square(within).sum(axis=0).mean() or 1
    removed = 1 - (1 + lengths**2 / ridge) ** -0.5

    def mapped(features: Array) -> Array:
        centred = features - gallery.mean(axis=0)
        return normalize(centred - (centred @ axes.T * removed) @ axes)

    points = mapped(gallery)
    return mapped(query), normalize(points + normalize(group_means(points, people))[people])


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
