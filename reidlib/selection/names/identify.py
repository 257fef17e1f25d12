"""`identify`: a name or none for each query, and the chance that it is right."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, warn
from reidlib.checks.labels import as_labels, is_junk
from reidlib.data.split import Split, checked_split
from reidlib.methods.pool import Pool
from reidlib.selection.names.candidates import candidates
from reidlib.selection.names.held_out import Trial, occasions, trial
from reidlib.selection.thresholds import check_rate, supported_rate

CLEAR_GAIN = 1.645  # standard errors: a one-sided sign test at 5%
FEWEST_RIGHT = 3  # held-out images, from which to learn what a right name looks like
KNOWN_SHARE = 0.8  # of the queries, until they show otherwise
PRIOR_QUERIES = 20  # the weight of that belief
ROUNDS = 20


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
    """

    candidates: Array
    rows: Array
    probability: Array
    named: Array
    learnt: bool
    expected: float | None
    summary: str


def identify(
    query: ArrayLike, known: Split, *, tracks: ArrayLike | None = None, false_alarm: float | None = None
) -> Names:
    """Give each query the name of a known individual, or none, with the chance that it is right.

    A distance is learnt from the known individuals if it clearly beats the nearest image on individuals and days that
    were held out of the fit. Those also give the probabilities, which are then adjusted to the share of strangers
    that the queries seem to hold. Names are suggestions for a person to check.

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
    check_rate(false_alarm)
    if not isinstance(known, Split):
        raise InputError("known must be a Split, such as data.gallery or reidlib.Split(features, ids)")
    known = checked_split(known, "gallery")
    query = Pool.checked(query, known.features).query
    labelled = np.flatnonzero(~is_junk(known.ids))
    known = known[labelled]
    if len(np.unique(known.ids)) < 2:
        raise InputError("names need at least two known individuals: give each a folder, or give the features ids")
    visits = None
    if tracks is not None:
        _, firsts, visits = np.unique(as_labels(tracks, "tracks", len(query)), return_index=True, return_inverse=True)
        visits = firsts.argsort().argsort()[visits]

    occasion, folds = occasions(known)
    plain = trial(known, folds, learn=False)
    learnt = trial(known, folds, learn=True)
    gain = learnt.right.sum() - plain.right.sum()
    learn = bool(gain > CLEAR_GAIN * np.sqrt(np.sum(learnt.right != plain.right)))
    checked = learnt if learn else plain
    found = candidates(query, known.features, known.ids, learn, visits)

    summary = "Learnt from the known images." if learn else "Took the nearest image, as learning gave no clear gain."
    expected = None
    if not checked.stranger.all():
        expected = float(checked.right[~checked.stranger].mean())
        summary += (
            f" Expect about {expected:.0%} of known individuals right on a new {occasion} (nearest image: "
            f"{plain.right[~plain.stranger].mean():.0%}; {np.sum(~plain.stranger):,} held-out images)."
        )
    if occasion != "day":
        summary += " No days could be held out, so on another day names will be right less often than they seem."

    probability, evidence, strangers_evidence = _calibrated(checked, found.distances, expected)
    named = probability >= 0.5
    if false_alarm is not None:
        named = evidence > np.quantile(strangers_evidence, 1 - false_alarm, method="higher")
        summary += " " + supported_rate(false_alarm, len(np.unique(checked.ids[checked.stranger])))
    return Names(known.ids[found.rows], labelled[found.rows], probability, named, learn, expected, summary)


def _calibrated(checked: Trial, distances: Array, expected: float | None) -> tuple[Array, Array, Array]:
    """Each query's probability, and the evidence behind it; and the evidence of each held-out stranger.

    Evidence is the log of a likelihood ratio, by logistic regression on the nearest distance and its lead on the next.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import scale

    tried = len(checked.right)
    both = np.vstack([checked.distances, distances[:, : checked.distances.shape[1]]])
    inputs = scale(np.diff(both, prepend=0))
    model = LogisticRegression(class_weight="balanced")
    if expected and checked.right.sum() >= FEWEST_RIGHT:
        evidence = model.fit(inputs[:tried], checked.right).decision_function(inputs)
        probability = _with_the_queries_share(evidence[tried:], KNOWN_SHARE * expected)
    else:
        warn("too few individuals have two images that match, so the probabilities are rough; add more of each")
        # Wrong names look like strangers, so whatever share of the queries does not is right.
        evidence = model.fit(inputs, np.arange(len(inputs)) >= tried).decision_function(inputs)
        probability = 1 - np.exp(-evidence[tried:].clip(0))
    return probability, evidence[tried:], evidence[:tried][checked.stranger]


def _with_the_queries_share(evidence: Array, prior: float) -> Array:
    """Probabilities, with the share of right names estimated from the queries (Saerens et al., 2002)."""
    share = prior
    for _ in range(ROUNDS):
        probability = expit(evidence + logit(share))
        share = (probability.sum() + PRIOR_QUERIES * prior) / (len(evidence) + PRIOR_QUERIES)
    return probability
