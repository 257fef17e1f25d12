"""`identify`: a name or none for each query, and the chance that it is right.

The known images are first tried on themselves, which shows how near a right name, a wrong name and a stranger come.
How many of the queries are strangers is then read from their own distances (Saerens, Latinne and Decaestecker, 2002).
A few known individuals cannot show what is common to many. The strangers can, so they then help to learn the distance,
and the probabilities are worked out again.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, softmax

from reidlib.catalogue.thresholds import check_rate, folds_of_some, threshold_among, unseen_images
from reidlib.checks.arrays import Array, first_copies, shuffled
from reidlib.checks.errors import InputError, warn
from reidlib.checks.labels import Labels, as_labels, is_junk
from reidlib.core.data import Split, checked_split, group_means, track_starts
from reidlib.engine.space import FeatureSpace
from reidlib.engine.threads import progress
from reidlib.methods.method import Pool, first_appearances

CANDIDATES = 5
AXES = 200  # of variation within an individual; the later ones are too weak to matter
RIDGE = 2  # times the mean variance within an individual

FOLDS = 5
MOST_ASKED = 2000  # images in each fold
SEEN_AGAIN = 1.25  # days or tracks for each individual, on average, from which those can be held out
CLEAR_GAIN = 1.645  # standard errors: a one-sided paired test at 5%
LEAST_GAIN = 0.005  # of the held-out images, strangers included; a smaller one may not carry over to the queries

FEWEST_RIGHT = 3  # held-out images, from which to learn what a right name looks like
# Without those, a known individual is taken to be so many standard deviations from a stranger, in distance and lead.
ROUGH_GAPS = np.array([-1.5, 1.2])
ROUGH_WRONG = -1  # the log-odds of a wrong name, half-way between the two
# The whole gallery brings any image nearer than a fold's part of it did, by about this share of a stranger's lead.
FULLER = 0.27
LEAST_SPREAD = 0.02  # of the mean distance, as a few held-out images may hardly differ
USUAL_SHARE = 0.25  # of strangers among the queries, until those show otherwise
USUAL_WEIGHT = 4  # of that guess, in queries
SHARES = np.linspace(0.005, 0.995, 100)  # the shares that are tried
FEW_INDIVIDUALS = 15  # with so many known, half of the queries are suspected to be strangers, however near they come
FEW_STRANGERS, MOST_STRANGERS = 100, 500  # queries: so many teach at half their weight; and the most that teach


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


def identify(
    query: ArrayLike, known: Split, *, tracks: Labels = None, false_alarm: float | None = None, as_given: bool = False
) -> Names:
    """Give each query the name of a known individual, or none, with the chance that it is right.

    A distance is learnt from the known individuals if it clearly beats the nearest image on individuals and days that
    were held out of the fit. Those also give the probabilities, together with the share of strangers, which is
    estimated from the queries. So a probability depends on the other queries; the candidates never do.
    Names are suggestions for a person to check.

    Parameters
    ----------
    query : array of shape (queries, dimensions)
    known : Split
        Its `dates`, or else its `tracks`, say which images were taken together. Junk is left out. Individuals that
        the network has `seen` can be named, but no estimate rests on them.
    tracks : array of shape (queries,), optional
        Give one answer for each track, in the order in which they first appear.
    false_alarm : float, optional
        The share of strangers that may get a name, whatever the other queries are. By default, a name needs a
        probability of one half.
    as_given : bool, default False
        Say that odd input is meant, such as a network that has seen all the known individuals.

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
    check_rate(false_alarm)
    if not isinstance(known, Split):
        raise InputError("known must be a Split, such as data.gallery or reidlib.Split(features, ids)")
    known = checked_split(known, "gallery", as_given=as_given)
    query = Pool.checked(query, known.features, as_given=as_given).query
    labelled = np.flatnonzero(~is_junk(known.ids))
    known = known[labelled]
    individuals, people = np.unique(known.ids, return_inverse=True)
    if len(individuals) < 2:
        raise InputError("names need at least two known individuals: give each a folder, or give the features ids")
    visits = None if tracks is None else first_appearances(as_labels(tracks, "tracks", len(query)))[1]
    is_unseen, remark_on_seen = unseen_images(known, as_given)
    unit = 2.0 ** np.frexp(np.abs(known.features).max())[1]  # a power of two rounds nothing, and keeps squares in range
    query, gallery = query / float(unit), known.features / float(unit)

    occasion, folds = occasions(known, people)
    plain = try_gallery(gallery, people, folds, is_unseen, learn=False)
    learnt = try_gallery(gallery, people, folds, is_unseen, learn=True)
    learn = _is_clearly_better(learnt, plain)
    trial = learnt if learn else plain
    rows, distances = candidates(query, gallery, people, learn, visits)

    of_queries, of_trial = _log_odds(trial, distances)
    probability, strangers = _probabilities(of_queries)
    suspected = max(strangers, FEW_INDIVIDUALS / (FEW_INDIVIDUALS + len(individuals)))
    teachers = _strangers_among(query if visits is None else group_means(query, visits), of_queries, suspected)
    if learn and teachers.weights.sum() >= 1:
        second_trial = try_gallery(gallery, people, folds, is_unseen, learn, teachers)
        second_rows, second_distances = candidates(query, gallery, people, learn, visits, teachers)
        probability, strangers = _probabilities(_log_odds(second_trial, second_distances)[0])
        # The first candidates stay, since the strangers blur the known individuals a little.
        is_overtaken = people[second_rows[:, 0]] != people[rows[:, 0]]
        probability = np.where(is_overtaken, np.minimum(probability, 1 - probability), probability)
    named = probability >= 0.5
    expected = None if trial.is_stranger.all() else trial.right_of_known()
    sentences = _what_to_expect(trial, plain, learn, occasion)
    sentences.append(f"The probabilities take about {strangers:.0%} of the queries to be strangers.")
    if strangers > 0.5:
        sentences.append("Known individuals whose looks have changed count among those, so check the unnamed too.")
    if false_alarm:
        tried = len(np.unique(trial.people[trial.is_stranger]))
        threshold, remark = threshold_among(of_trial.against()[trial.is_stranger], tried, false_alarm, FOLDS)
        named = of_queries.against() < threshold
        sentences.append(remark)
    summary = " ".join([*sentences, remark_on_seen]).strip()
    return Names(known.ids[rows], labelled[rows], probability, named, learn, expected, summary)


class Strangers(NamedTuple):
    """Queries that may be strangers, and how much each counts beside a known image."""

    features: Array
    weights: Array


def _strangers_among(query: Array, log_odds: LogOdds, share: float) -> Strangers:
    """A known individual who passes for a stranger is blurred by it. So they count little where they are few."""
    chances = expit(log_odds.stranger_to_known() + logit(share))
    weights = chances * chances.mean() * chances.sum() / (chances.sum() + FEW_STRANGERS)
    sample = shuffled(len(query))[:MOST_STRANGERS]
    return Strangers(query[sample], weights[sample].astype(query.dtype))


def candidates(
    query: Array,
    gallery: Array,
    people: Array,
    learn: bool,
    tracks: Array | None = None,
    strangers: Strangers | None = None,
) -> tuple[Array, Array]:
    """For each query and its nearest individuals in turn: the row of that one's nearest image, and its distance.

    A track's distance is the mean of its images'. That of its mean would be smaller, even for a stranger.
    """
    people = np.unique(people, return_inverse=True)[1]
    if learn:
        query, gallery = _learnt(query, gallery, people, strangers)
    variance = np.zeros((1, 1))  # which the mean squared distance adds to the squared distance of the mean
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


def _learnt(query: Array, gallery: Array, people: Array, strangers: Strangers | None) -> tuple[Array, Array]:
    """Shrink the directions in which one individual's images vary, as discriminant analysis does, and those in which
    strangers do. Then move each gallery image half-way to its individual's mean. All is at unit length."""
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    changes = gallery - group_means(gallery, people)[people]
    if strangers:
        changes = np.vstack(
            [changes, np.sqrt(strangers.weights)[:, None] * (strangers.features - gallery.mean(axis=0))]
        )
    _, lengths, axes = randomized_svd(changes, AXES, n_iter=1, random_state=0)
    ridge = RIDGE * np.square(changes).sum(axis=0).mean() or 1
    removed = 1 - (1 + lengths**2 / ridge) ** -0.5

    def mapped(features: Array) -> Array:
        centred = features - gallery.mean(axis=0)
        return normalize(centred - (centred @ axes.T * removed) @ axes)

    points = mapped(gallery)
    return mapped(query), normalize(points + normalize(group_means(points, people))[people])


class Trial(NamedTuple):
    """What happened to each known image that was held out, and searched for among the others."""

    people: Array
    is_stranger: Array
    is_right: Array  # its first candidate
    distances: Array  # to the nearest individual and, unless a fold had only one, to the next

    def right_of_known(self) -> float:
        return float(self.is_right[~self.is_stranger].mean())


def occasions(known: Split, people: Array) -> tuple[str, Array]:
    """What is held out whole, and the fold of each image. Days go in runs, since one day resembles the next."""

    def recurs(column: Array) -> bool:
        return len(set(zip(people, column, strict=True))) >= SEEN_AGAIN * (people.max() + 1)

    if known.dates is not None and recurs(known.dates):
        kind, labels = "day", known.dates
    elif known.tracks is not None and recurs(known.tracks):
        kind, labels = "track", shuffled(len(known))[track_starts(known)]
    else:
        kind, labels = "image", shuffled(len(known))[first_copies(known.features)]
    return kind, np.sort(labels).searchsorted(labels) * FOLDS // len(labels)


def try_gallery(
    gallery: Array,
    people: Array,
    occasion_folds: Array,
    may_ask: Array,
    learn: bool,
    strangers: Strangers | None = None,
) -> Trial:
    """In each fold, some individuals return as strangers and some days as new ones. Only the rest is learnt from."""
    rng = np.random.default_rng(1)
    person_folds = folds_of_some(people, may_ask, FOLDS)
    columns = []
    for fold in progress(range(FOLDS), "Checking on held-out images"):
        rest = person_folds != fold
        if (occasion_folds[rest] != fold).any():  # in a tiny gallery, nothing else might be left
            rest &= occasion_folds != fold
        asked = rng.permutation(np.flatnonzero(~rest & may_ask))[:MOST_ASKED]
        if asked.size:
            rows, distances = candidates(gallery[asked], gallery[rest], people[rest], learn, strangers=strangers)
            is_right = people[asked] == people[rest][rows[:, 0]]
            columns.append(Trial(people[asked], ~np.isin(people[asked], people[rest]), is_right, distances))
    width = min(2, *(fold.distances.shape[1] for fold in columns))
    columns = [fold._replace(distances=fold.distances[:, :width]) for fold in columns]
    return Trial(*(np.concatenate(column) for column in zip(*columns, strict=True)))


def _is_clearly_better(trial: Trial, other: Trial) -> bool:
    gains = trial.is_right.astype(int) - other.is_right
    standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > max(CLEAR_GAIN * standard_error, LEAST_GAIN))


def _what_to_expect(trial: Trial, plain: Trial, learn: bool, occasion: str) -> list[str]:
    sentences = [
        "Learnt from the known images." if learn else "Took the nearest image, as learning gave no clear gain."
    ]
    if not trial.is_stranger.all():
        sentences.append(
            f"For known individuals, expect about {trial.right_of_known():.0%} right on a new {occasion} "
            f"({np.sum(~trial.is_stranger):,} held-out images; the nearest image gets {plain.right_of_known():.0%})."
        )
    if occasion != "day":
        sentences.append("No days could be held out, so expect fewer right names, and trust them less, on another day.")
    return sentences


class LogOdds(NamedTuple):
    """For each image, how much likelier two other cases are than that its first candidate is right."""

    wrong: Array  # it shows another known individual
    stranger: Array  # if half of all images were strangers

    def against(self, share: float = USUAL_SHARE) -> Array:
        """Of either case, given the share of strangers."""
        return np.logaddexp(self.wrong, self.stranger + logit(share))

    def stranger_to_known(self) -> Array:
        return self.stranger - np.logaddexp(0, self.wrong)


def _log_odds(trial: Trial, distances: Array) -> tuple[LogOdds, LogOdds]:
    """Of the queries and of the held-out images: by logistic regression on the nearest distance, and its lead."""
    from sklearn.linear_model import LogisticRegression

    held_out = np.diff(trial.distances, prepend=0)
    asked = np.diff(distances[:, : held_out.shape[1]], prepend=0)
    asked[:, 0] += FULLER * held_out[trial.is_stranger, 1:].mean(axis=0).sum()
    inputs = np.vstack([asked, held_out]) - held_out.mean(axis=0)
    inputs /= held_out.std(axis=0) + (LEAST_SPREAD * trial.distances.mean() or 1)
    queries = len(asked)

    def against_right(case: Array) -> Array:
        if not case.any():
            return np.full(len(inputs), -np.inf)
        rows = case | trial.is_right
        return LogisticRegression().fit(inputs[queries:][rows], case[rows]).decision_function(inputs)

    if trial.is_right.sum() >= FEWEST_RIGHT:
        wrong = against_right(~trial.is_stranger & ~trial.is_right)
        stranger = against_right(trial.is_stranger) - logit(trial.is_stranger.mean())
    else:
        warn("too few individuals have two images that match, so the probabilities are rough; add more of each")
        gaps = ROUGH_GAPS[: inputs.shape[1]]
        stranger_to_known = (gaps / 2 - inputs) @ gaps
        wrong = stranger_to_known + ROUGH_WRONG
        stranger = stranger_to_known + np.logaddexp(0, wrong)
    return LogOdds(wrong[:queries], stranger[:queries]), LogOdds(wrong[queries:], stranger[queries:])


def _probabilities(log_odds: LogOdds) -> tuple[Array, float]:
    """That each first candidate is right; and the share of strangers, which is the one that best explains them all."""
    stranger_to_known = log_odds.stranger_to_known()
    fits = [np.logaddexp(np.log1p(-share), np.log(share) + stranger_to_known).sum() for share in SHARES]
    usual = USUAL_WEIGHT * (USUAL_SHARE * np.log(SHARES) + (1 - USUAL_SHARE) * np.log1p(-SHARES))
    share = float(softmax(fits + usual) @ SHARES)
    return expit(-log_odds.against(share)), share
