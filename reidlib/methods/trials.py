"""Repeated splits: the ways to draw them, and the scores over all of them."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError
from reidlib.checks.labels import as_labels, is_junk, shared_codes
from reidlib.core.data import Split, joined_splits, person_camera_codes
from reidlib.core.scores import Scores, counted, joined
from reidlib.core.scoring import Relevance
from reidlib.formats.benchmarks import listed_splits

SINGLE_SHOT_DRAWS = 10
# Each way to draw, and what the queries are then scored against.
DRAWS = {
    "identity": "one random image of each identity",
    "camera": "one random image of each identity in each camera",
    "half": "a random half of the identities",
    "listed": "the listed test images",
}


class Trial(NamedTuple):
    """The rows of the queries and of the gallery that take part."""

    queries: Array
    gallery: Array
    others_train: bool = False  # whether the images that do not take part are the training set

    def splits(self, query: Split, gallery: Split, train: Split | None = None) -> tuple[Split, Split, Split | None]:
        is_pool = query is gallery and np.array_equal(self.queries, self.gallery)
        asking = query[self.queries]
        if self.others_train:
            others = [np.delete(np.arange(len(query)), self.queries), np.delete(np.arange(len(gallery)), self.gallery)]
            train = gallery[others[1]] if query is gallery else joined_splits(query[others[0]], gallery[others[1]])
        return asking, asking if is_pool else gallery[self.gallery], train


def draw_trials(query: Split, gallery: Split, draw: str, trials: int, seed: int) -> Iterator[Trial]:
    """In one pool, the images that are not drawn for the gallery are the queries. Otherwise the queries stay."""
    if draw == "listed":
        for in_queries, in_gallery in zip(listed_splits(query), listed_splits(gallery), strict=True):
            yield Trial(np.flatnonzero(in_queries), np.flatnonzero(in_gallery), others_train=True)
        return
    rng = np.random.default_rng(seed)
    labelled = np.flatnonzero(~is_junk(gallery.ids))
    query_people, gallery_people = shared_codes(query.ids, gallery.ids)
    for number in range(trials):
        if draw == "half":
            people = rng.permutation(np.unique(gallery_people[labelled]))
            tested = people[: len(people) // 2]
            rows = np.flatnonzero(np.isin(query_people, tested)), np.flatnonzero(np.isin(gallery_people, tested))
            yield Trial(*rows, others_train=True)
            continue
        if draw == "camera":
            drawn = _one_from_each_camera(gallery, labelled, seed + number)
        else:  # how the identities are named plays no part
            shuffled = rng.permutation(labelled)
            drawn = np.sort(shuffled[np.unique(gallery_people[shuffled], return_index=True)[1]])
        yield Trial(np.setdiff1d(labelled, drawn) if query is gallery else np.arange(len(query)), drawn)


def _one_from_each_camera(gallery: Split, rows: Array, seed: int) -> Array:
    """As SYSU-MM01's usual script draws: Python's `random` picks among sorted file names, by person and by camera."""
    if gallery.cameras is None:
        raise InputError("drawing one image from each camera needs cameras")
    if gallery.files is not None:
        rows = rows[np.argsort(gallery.files[rows], kind="stable")]
    sightings = person_camera_codes(gallery)[0]
    rows = rows[np.argsort(sightings[rows], kind="stable")]
    rng = random.Random(seed)
    return np.array([rng.choice(choices) for choices in np.split(rows, np.flatnonzero(np.diff(sightings[rows])) + 1)])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrialScores(Scores):
    """The queries of every trial, one trial after another. Each trial has the same say in a mean."""

    trials: int
    drawn: str  # what the queries were scored against, in words
    trial: Array  # of each query
    row: Array  # of each query, among those of the data
    rows: int  # queries of the data

    PER_QUERY: ClassVar[tuple[str, ...]] = (*Scores.PER_QUERY, "trial", "row")

    def _weights(self, measure: str) -> Array:
        weights = super()._weights(measure)
        return weights / np.maximum(np.bincount(self.trial, weights), 1)[self.trial]

    def per_trial(self, measure: str = "mAP") -> Array:
        weights = self._weights(measure)
        totals = np.bincount(self.trial, np.nan_to_num(self.per_query(measure)) * weights)
        return totals[np.unique(self.trial[weights > 0])]

    @property
    def queries(self) -> int:
        return round(super().queries / self.trials)

    @property
    def skipped(self) -> int:
        return round(super().skipped / self.trials)

    @property
    def identities(self) -> int:
        scored = self.match_counts > 0
        return round(len(set(zip(self.trial[scored], self.query_ids[scored], strict=True))) / self.trials)

    def _gallery_in_words(self) -> str:
        source = super()._gallery_in_words().removeprefix("the rest of ")
        return f"{self.drawn}, in each of {counted(self.trials, 'trials')} on {source}"

    def _draws(self) -> Array:
        return np.concatenate([self.row, np.sort(self.match_rows)])

    def _checked_labels(self, query_labels: ArrayLike) -> Array:
        return as_labels(query_labels, "query labels", self.rows)[self.row]


def join_splits(scores: Sequence[Scores]) -> Scores:
    """One result from those of repeated splits that were scored apart, as when each has its own network.

    Parameters
    ----------
    scores : list of Scores

    Returns
    -------
    Scores
        Its scores are the means over the splits, and `std` gives their spread.

    Examples
    --------
    >>> first = reidlib.evaluate([[1, 2]], ["a"], ["a", "b"])
    >>> second = reidlib.evaluate([[1, 2]], ["d"], ["c", "d"])
    >>> reidlib.join_splits([first, second]).per_trial("rank1")
    array([1., 0.])
    """
    if not isinstance(scores, Sequence) or not scores or not all(isinstance(each, Scores) for each in scores):
        raise InputError("join_splits takes a list of the Scores that evaluate gave")
    if len({each.ap for each in scores}) > 1:
        raise InputError("the scores mix kinds of AP; convert them with .with_ap")
    trials = [trial for each in scores for trial in _each_trial(each)]
    if len(scores) == 1:
        return scores[0]
    ends = np.cumsum([len(trial.query_ids) for trial in trials])
    return over_trials(trials, np.split(np.arange(ends[-1]), ends[:-1]), ends[-1], "the gallery of its own split")


def _each_trial(scores: Scores) -> list[Scores]:
    if not isinstance(scores, TrialScores):
        return [scores]
    parts = [scores._of_queries(np.flatnonzero(scores.trial == trial)) for trial in np.unique(scores.trial)]
    plain = [Scores(**{field.name: getattr(part, field.name) for field in fields(Scores)}) for part in parts]
    return [replace(part, scope=scores.scope, own_camera_last=None) for part in plain]


def over_trials(results: list[Scores], query_rows: list[Array], rows: int, drawn: str) -> TrialScores:
    """One result from each trial's. What they ignored is the mean over them."""
    ignored = Counter[str]()
    for scores in results:
        ignored.update(scores.scope.ignored)
    scope = results[0].scope._replace(
        ignored={reason: round(count / len(results)) for reason, count in ignored.items()},
        notes=tuple(dict.fromkeys(note for scores in results for note in scores.scope.notes)),
        warnings=tuple(dict.fromkeys(warning for scores in results for warning in scores.warnings)),
    )
    lasts = [scores.own_camera_last for scores in results if scores.own_camera_last]
    results = [replace(scores, own_camera_last=None, top=scores.top[:, :0], top_distances=None) for scores in results]
    last = over_trials(lasts, query_rows, rows, drawn) if len(lasts) == len(results) else None
    return TrialScores(
        **vars(replace(joined(results), scope=scope, query_files=None, own_camera_last=last)),
        trials=len(results),
        drawn=drawn,
        trial=np.arange(len(results)).repeat([len(each) for each in query_rows]),
        row=np.concatenate(query_rows),
        rows=rows,
    )


def single_shot_cmc(matrix: Array, relevance: Relevance, max_rank: int, seed: int) -> Array:
    """CUHK03's classic CMC: for each query, the mean over ten galleries of one random image of each person."""
    _, people, shots = np.unique(relevance.gallery_people, return_inverse=True, return_counts=True)
    by_person = people.argsort(kind="stable")
    rng = np.random.default_rng(seed)
    ranks = []
    for _, distances, row, column, _ in relevance.masked(matrix):
        scored, first_match, matches = np.unique(row, return_index=True, return_counts=True)
        for _draw in range(SINGLE_SHOT_DRAWS):
            rivals = by_person[shots.cumsum() - shots + rng.integers(shots, size=(len(scored), len(shots)))]
            match = column[first_match + rng.integers(matches), None]
            theirs = distances[scored[:, None], rivals]
            own = distances[scored[:, None], match]
            ahead = (theirs < own) | ((theirs == own) & (rivals < match))
            ranks.append((ahead & (people[rivals] != people[match])).sum(axis=1))  # from 0
    counts = np.bincount(np.concatenate(ranks), minlength=max_rank)
    return counts.cumsum()[:max_rank] / counts.sum()
