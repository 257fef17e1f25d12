"""`identify`: a name or none for each query, and the chance that it is right."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, warn
from reidlib.checks.labels import Labels, as_labels, is_junk
from reidlib.data.split import Split, checked_split
from reidlib.methods.pool import Pool
from reidlib.selection.names.candidates import candidates
from reidlib.selection.names.held_out import FOLDS, occasions, trial
from reidlib.selection.thresholds import check_rate, threshold_among

CLEAR_GAIN = 1.645  # standard errors: a one-sided paired test at 5%
LEAST_GAIN = 0.005  # of the held-out images, strangers included; a smaller one may not carry over to the queries
FEWEST_RIGHT = 3  # held-out images, from which to learn what a right name looks like
# Without those, a name's distance must be this many standard deviations below those of strangers.
ROUGH_DEVIATIONS = 1.5
ROUGH_SLOPE = 2  # log odds for each standard deviation
LEAST_SPREAD = 0.02  # of the mean distance, as a few held-out images may hardly differ
STRANGER_ODDS = 1 / 3  # strangers for each query of a known individual, as the probabilities assume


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
