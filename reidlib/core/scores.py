"""What a result covers, which every result says."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_count, one_of, places_within
from reidlib.checks.errors import InputError
from reidlib.checks.labels import Column, Labels, as_labels
from reidlib.core.protocol import AP_KINDS
from reidlib.core.table import ShownAsTables, Table
from reidlib.core.uncertainty import Interval, interval
from reidlib.methods.open_set import PAIR_RATES, STRANGER_RATES, Points, remarks

MEASURES = ("rank1", "rank5", "rank10", "mAP", "mINP")
AT_R = ("mAP_at_R", "R_precision")
HEADINGS = {
    "mAP_at_R": "MAP@R",
    "R_precision": "R-precision",
    "rank": "top-",
    "tpr@": "TPR at FPR ",
    "dir@": "DIR at FAR ",
}
MATCHES_AT_ONCE = 2**18
# The arrays of `Scores` that have an entry for each query, and for each true match.
PER_QUERY = ("match_counts", "query_ids", "query_files", "top", "top_distances")
PER_MATCH = ("match_ranks", "match_rows", "match_distances", "ranks_in_other_cameras")


class Scope(NamedTuple):
    gallery: int  # images, ignored ones included
    gallery_identities: int
    cameras: bool
    ignored: dict[str, int] | None  # how many, by what they are; None for a part of a result
    one_pool: bool = False

    def sentences(self, queries: int, identities: int, skipped: int, trials: int) -> str:
        gallery = _some(self.gallery, "images" if self.one_pool else "gallery images")
        gallery += f" of {_some(self.gallery_identities, 'identities')}"
        if trials:
            gallery = (
                f"one random image of each identity, in each of {_some(trials, 'trials')} on one pool of {gallery}"
            )
        elif self.one_pool:
            gallery = f"the rest of one pool of {gallery}"
        said = f"Scored {_some(queries, 'queries')} of {_some(identities, 'identities')} against {gallery}"
        said += f"; skipped {skipped:,} without a match." if skipped else "."
        if self.ignored is not None:
            ignored = ", ".join(_some(count, what) for what, count in self.ignored.items() if count) or "nothing"
            said += f" Ignored in the pool: {ignored}." if trials else f" Ignored: {ignored}."
        if not self.cameras:
            said += " No cameras were used, so matches from a query's own camera count."
        return said


def _some(count: int, things: str) -> str:
    if count == 1:
        things = things.replace("ies", "y").removesuffix("s")
    return f"{count:,} {things}"


class Trials(NamedTuple):
    number: int
    trial: Array  # of each query
    row: Array  # of each query, in the pool


@dataclass(frozen=True, eq=False, repr=False)
class Scores(ShownAsTables):
    """What `evaluate` returns. Scores are fractions, averaged over the queries that have a match.

    With trials, a score is the mean over them, and the arrays hold one trial's queries after another's.

    Attributes
    ----------
    mean_ap, mean_inp, map_at_r, r_precision : float
    tpr_at_fpr, dir_at_far, thresholds : dict or None
        The open-set scores, if `evaluate` was asked for them.
    own_camera_last : Scores or None
        Likewise.
    unit : str or None
        Of the thresholds, such as "2(1 − cos)". None for distances that were given.
    queries, skipped : int
        How many queries were scored, and how many had no match.
    summary : str
        What was scored, and what was ignored.
    match_ranks, match_rows : arrays of shape (all matches,)
        The rank of every true match, from 1, and its gallery row: by query, then by rank.
    match_counts : array of shape (queries,)
    gallery_size : int
        Images, junk aside.
    query_ids, query_files : arrays of shape (queries,)
        The files are None unless they were given.
    ap : str
        The kind of average precision.
    top : array of shape (queries, top)
        Gallery rows, best first, without the ignored ones; padded with −1.

    Examples
    --------
    >>> scores = reidlib.evaluate([[1, 2, 3], [1, 2, 3]], query_ids=[5, 7], gallery_ids=[5, 6, 7])
    >>> scores.cmc(3)
    array([0.5, 0.5, 1. ])
    >>> scores.per_query("first")
    array([1., 3.])
    >>> round(scores.mean_ap, 2), round(scores.with_ap("trapezoid").mean_ap, 2)
    (0.67, 0.58)
    """

    match_ranks: Array
    match_counts: Array
    gallery_size: int
    query_ids: Array
    ap: str
    top: Array
    query_files: Column
    scope: Scope | None = None
    match_rows: Array | None = None
    open_set: Points | None = None
    trials: Trials | None = None
    ranks_in_other_cameras: Array | None = None
    unit: str | None = None
    top_distances: Array | None = None  # these two are kept with `top`, for the pages
    match_distances: Array | None = None

    @property
    def own_camera_last(self) -> Scores | None:
        """The scores with every image from a query's own camera ranked last, if `evaluate` was asked for them."""
        if self.ranks_in_other_cameras is None:
            return None
        return self._with_ranks(self.ranks_in_other_cameras)

    @property
    def queries(self) -> int:
        """How many queries were scored; with trials, in the average one."""
        return self._count(self.match_counts > 0)

    @property
    def skipped(self) -> int:
        """How many queries had no match, and so were not scored."""
        return self._count(self.match_counts == 0)

    @property
    def mean_ap(self) -> float:
        """Mean average precision, of the kind that `ap` names."""
        return mean_of(self, "mAP")

    @property
    def mean_inp(self) -> float:
        """Mean inverse negative penalty: the number of matches over the rank of the last."""
        return mean_of(self, "mINP")

    @property
    def identities(self) -> int:
        """How many identities the scored queries have."""
        return len(np.unique(self.query_ids[self.match_counts > 0]))

    @property
    def summary(self) -> str:
        """How many queries, gallery images and identities were scored, and what was ignored."""
        trials = self.trials.number if self.trials else 0
        said = [self.scope.sentences(self.queries, self.identities, self.skipped, trials)] if self.scope else []
        if self.open_set is not None:
            said += remarks(self.open_set)
        return " ".join(said)

    @property
    def map_at_r(self) -> float:
        """For a query with n matches: AP, with the matches that rank past n counted as 0 (Musgrave et al., 2020)."""
        return mean_of(self, "mAP_at_R")

    @property
    def r_precision(self) -> float:
        """For a query with n matches: the share of them among its first n results."""
        return mean_of(self, "R_precision")

    @property
    def tpr_at_fpr(self) -> dict[str, float] | None:
        """By false-positive rate, such as "0.001": the share of same-identity pairs that are accepted."""
        return self._accepted(PAIR_RATES)

    @property
    def dir_at_far(self) -> dict[str, float] | None:
        """By false-alarm rate: how often the nearest image is right and accepted. None if all queries have a match."""
        return self._accepted(STRANGER_RATES)

    @property
    def thresholds(self) -> dict[str, dict[str, float]] | None:
        """For "tpr_at_fpr" and "dir_at_far", by rate: the distance below which a pair is accepted."""
        if not self.open_set:
            return None
        return {
            kind: {rate: self.open_set[name].threshold for name, rate in rates.items() if name in self.open_set}
            for kind, rates in (("tpr_at_fpr", PAIR_RATES), ("dir_at_far", STRANGER_RATES))
        }

    def rank(self, k: int) -> float:
        """The share of queries with a match among their first `k` results."""
        return mean_of(self, f"rank{as_count(k, 'k')}")

    def cmc(self, max_rank: int = 50) -> Array:
        """`rank(1)` to `rank(max_rank)`, as an array of shape (max_rank,)."""
        beyond = as_count(max_rank, "max_rank") + 1
        first = np.fmin(self.per_query("first"), beyond).astype(int)
        weights = weights_of(self, "first")
        return np.bincount(first, weights, beyond)[1:beyond].cumsum() / weights.sum()

    def with_ap(self, kind: str) -> Scores:
        """The same ranking under another kind of AP."""
        return replace(self, ap=one_of(kind, AP_KINDS, "ap"))

    def per_query(self, measure: str = "mAP") -> Array:
        """Each query's score, of shape (queries,); NaN if it was skipped.

        `measure` is "mAP", "mINP", "mAP_at_R", "R_precision", "rank1", "rank5" …; "first", the rank of the first
        match; or an open-set one, such as "tpr@0.001" or "dir@0.1".
        """
        ranks = self.match_ranks
        has_match = self.match_counts > 0
        matches = self.match_counts[has_match]
        starts = matches.cumsum() - matches
        if measure == "mAP" or measure in AT_R:
            cuts = np.flatnonzero(np.diff(starts // MATCHES_AT_ONCE)) + 1
            pieces = zip(np.split(ranks, starts[cuts]), np.split(matches, cuts), strict=True)
            scored = np.concatenate([_precisions(*piece, self.ap if measure == "mAP" else measure) for piece in pieces])
        elif measure == "mINP":
            scored = matches / ranks[starts + matches - 1]
        elif self.open_set and measure in self.open_set:
            scored = self.open_set[measure].accepted[has_match] / (matches if measure in PAIR_RATES else 1)
        elif measure == "first":
            scored = ranks[starts]
        elif re.fullmatch(r"rank[1-9][0-9]*", measure):
            scored = ranks[starts] <= int(measure.removeprefix("rank"))
        else:
            known = ", ".join(["mAP", "mINP", *AT_R, *(self.open_set or ()), "first"])
            raise InputError(f"the measure must be {known}, or rank and a number, not {measure!r}")
        values = np.full(len(has_match), np.nan)
        values[has_match] = scored
        return values

    def interval(self, measure: str = "mAP") -> Interval:
        """A 95% interval, from a bootstrap over identities. NaN with a single identity."""
        return interval(self.per_query(measure), self.query_ids, weights_of(self, measure))

    def per_trial(self, measure: str = "mAP") -> Array:
        """Each trial's score, of shape (trials,). Without trials, the one score."""
        if not self.trials:
            return np.array([mean_of(self, measure)])
        weights = weights_of(self, measure)  # which add up to 1 in each trial
        totals = np.bincount(self.trials.trial, np.nan_to_num(self.per_query(measure)) * weights)
        return totals[np.unique(self.trials.trial[weights > 0])]

    def std(self, measure: str = "mAP") -> float:
        """The sample standard deviation over the trials. NaN with fewer than two."""
        values = self.per_trial(measure)
        return float(values.std(ddof=1)) if len(values) > 1 else np.nan

    def by(self, query_labels: ArrayLike, gallery_labels: Labels = None) -> dict[Any, Scores]:
        """The scores of each group of queries. Groups without a true match are left out.

        Parameters
        ----------
        query_labels : array of shape (queries,)
        gallery_labels : array of shape (gallery,), optional
            With these, the keys are pairs of labels. A pair counts only the true matches with its gallery label,
            and ignores the other true matches, as Market-1501's scores by camera pair do.

        Examples
        --------
        >>> scores = reidlib.Pipeline().evaluate(data)
        >>> list(scores.by(data.query.cameras, data.gallery.cameras))
        [(1, 2), (2, 1)]
        """
        images = self.scope.gallery if self.scope else None
        labels = as_labels(query_labels, "query labels", images if self.trials else len(self.query_ids))
        if self.trials:
            labels = labels[self.trials.row]
        groups = {label: self._part(np.flatnonzero(labels == label)) for label in np.unique(labels).tolist()}
        if gallery_labels is not None:
            theirs = as_labels(gallery_labels, "gallery labels", images)
            groups = {
                (label, other): group._matching(theirs[group.match_rows] == other)
                for label, group in groups.items()
                for other in np.unique(theirs[group.match_rows]).tolist()
            }
        return {key: group for key, group in groups.items() if len(group.match_ranks)}

    def _part(self, queries: Array) -> Scores:
        counts = self.match_counts[queries]
        matches = np.repeat(self.match_counts.cumsum()[queries] - counts, counts) + places_within(counts)
        changes = {}
        for name, array in vars(self).items():
            if name in PER_QUERY and array is not None:
                changes[name] = array[queries]
            elif name in PER_MATCH and array is not None:
                changes[name] = array[matches]
        if self.scope:
            changes["scope"] = self.scope._replace(ignored=None)
        if self.open_set:
            changes["open_set"] = {name: p._replace(accepted=p.accepted[queries]) for name, p in self.open_set.items()}
        if self.trials:
            number, trial, row = self.trials
            changes["trials"] = Trials(number, trial[queries], row[queries])
        return replace(self, **changes)

    def _matching(self, kept: Array) -> Scores:
        """With the other true matches ignored, each of these moves up by as many as stood before it."""
        before = self.match_counts
        counts = np.bincount(np.arange(len(before)).repeat(before)[kept], minlength=len(before))
        ranks = (self.match_ranks - places_within(before))[kept] + places_within(counts)
        return replace(self._with_ranks(ranks), match_rows=np.asarray(self.match_rows)[kept], match_counts=counts)

    def _with_ranks(self, ranks: Array) -> Scores:
        """Without what depended on the ranks that these replace."""
        dropped: dict = dict.fromkeys(["ranks_in_other_cameras", "open_set", "top_distances", "match_distances"])
        return replace(self, match_ranks=ranks, top=self.top[:, :0], **dropped)

    def _count(self, marked: Array) -> int:
        return round(marked.sum() / (self.trials.number if self.trials else 1))

    def _accepted(self, rates: dict) -> dict | None:
        return {rate: mean_of(self, name) for name, rate in rates.items() if name in (self.open_set or ())} or None

    def _tables(self) -> list[Table]:
        measures = shown_measures(self)
        header = [heading(measure, self.ap) for measure in measures] + ["queries"]
        versions = {
            f"{self.queries:,} scored, {self.skipped:,} skipped": self,
            "with their own camera last": self.own_camera_last,
        }
        rows = [[percent(scores, m) for m in measures] + [remark] for remark, scores in versions.items() if scores]
        if not self.open_set:
            return [Table(header, rows, self.summary)]
        points = [[heading(m, self.ap), percent(self, m), f"{p.threshold:.6g}"] for m, p in self.open_set.items()]
        below = f"below the threshold, as {self.unit or 'in the given distances'}"
        return [Table(header, rows), Table(["open set", "accepted", below], points, self.summary)]


def weights_of(scores: Scores, measure: str) -> Array:
    """Each query's say in the mean. TPR is a share of pairs, not of queries; and every trial has the same say."""
    weights = scores.match_counts if measure in PAIR_RATES else np.minimum(scores.match_counts, 1)
    if scores.trials is None:
        return weights
    return weights / np.maximum(np.bincount(scores.trials.trial, weights), 1)[scores.trials.trial]


def mean_of(scores: Scores, measure: str) -> float:
    weights = weights_of(scores, measure)
    return float(np.nansum(scores.per_query(measure) * weights) / weights.sum())


def percent(scores: Scores, measure: str) -> str:
    spread = scores.std(measure)
    return f"{mean_of(scores, measure):.1%}" + ("" if np.isnan(spread) else f" ± {100 * spread:.1f}")


def shown_measures(scores: Scores) -> tuple[str, ...]:
    """Metric learning, whose data is one pool, reports two more."""
    return MEASURES + AT_R if scores.scope and scores.scope.one_pool and not scores.trials else MEASURES


def heading(measure: str, ap: str) -> str:
    if measure == "mAP":
        return f"mAP ({ap})"
    for name, words in HEADINGS.items():
        measure = measure.replace(name, words)
    return measure


def _precisions(ranks: Array, matches: Array, kind: str) -> Array:
    """For each query, a mean over its matches: one of `AP_KINDS` or of `AT_R`."""
    starts = matches.cumsum() - matches
    found = places_within(matches) + 1
    precision = found / ranks
    if kind == "eleven-point":
        total = matches.repeat(matches)
        levels = (np.where(10 * found >= tenths * total, precision, 0) for tenths in range(11))
        return np.mean([np.maximum.reduceat(level, starts) for level in levels], axis=0)
    if kind == "trapezoid":
        just_before = np.where(ranks == 1, 1, (found - 1) / np.maximum(ranks - 1, 1))
        precision = (precision + just_before) / 2
    elif kind in AT_R:
        precision = (precision if kind == "mAP_at_R" else 1.0) * (ranks <= matches.repeat(matches))
    return np.add.reduceat(precision, starts) / matches
