"""Every score, from the ranks of each query's true matches.

Let a query's n true matches stand at ranks r₁ < r₂ < … < rₙ, once the ignored images are removed.

    top-k          1 if r₁ ≤ k, else 0. Its mean over the queries, as a curve over k, is the CMC
                   (cumulative match characteristic).
    AP             the mean of i / rᵢ, which is the precision at the i-th match. Its mean is mAP.
    INP            n / rₙ (Ye et al., TPAMI 2022)
    R-precision    the share of the matches with rᵢ ≤ n
    MAP@R          AP, with the matches that have rᵢ > n counted as 0 (Musgrave et al., ECCV 2020)

Two more kinds of AP are in use. The trapezoid kind averages the precision at rᵢ with that at rᵢ − 1, as Market-1501's
script does. The eleven-point kind averages, over recall 0, 0.1 … 1, the best precision at that recall or above.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, Arrays, as_count, one_of, places_within
from reidlib.checks.errors import InputError
from reidlib.checks.labels import Column, Labels, as_labels
from reidlib.core.table import ShownAsTables, Table
from reidlib.core.uncertainty import Interval, interval

AP_KINDS = ("standard", "trapezoid", "eleven-point")
MEASURES = ("rank1", "rank5", "rank10", "mAP", "mINP")
BENCHMARK_MEASURES = ("rank1", "rank5", "rank10", "rank20", "mAP", "mINP")
AT_R = ("mAP_at_R", "R_precision")
HEADINGS = {
    "mAP_at_R": "MAP@R",
    "R_precision": "R-precision",
    "rank": "top-",
    "tpr@": "TPR at FPR ",
    "dir@": "DIR at FAR ",
}
MATCHES_AT_ONCE = 2**18


def average_precisions(ranks: Array, matches: Array, kind: str) -> Array:
    """For each query, one of `AP_KINDS` or of `AT_R`. `ranks` lists the `matches` of one query after another's."""
    starts = matches.cumsum() - matches
    i = places_within(matches) + 1  # for queries with 2 and 3 matches: 1, 2, 1, 2, 3
    n = matches.repeat(matches)
    precision = i / ranks
    match kind:
        case "eleven-point":
            reaching = (np.where(10 * i >= tenths * n, precision, 0) for tenths in range(11))
            return np.mean([np.maximum.reduceat(level, starts) for level in reaching], axis=0)
        case "trapezoid":
            just_before = np.where(ranks == 1, 1, (i - 1) / np.maximum(ranks - 1, 1))
            terms = (precision + just_before) / 2
        case "mAP_at_R":
            terms = precision * (ranks <= n)
        case "R_precision":
            terms = 1.0 * (ranks <= n)
        case _:
            terms = precision
    return np.add.reduceat(terms, starts) / matches


class Measure(NamedTuple):
    """A score that a further protocol adds, or defines in its own way."""

    values: Array  # of each query; NaN if it was skipped
    weights: Array  # each query's say in the mean
    threshold: float | None = None  # of an open-set score


class Scope(NamedTuple):
    """What a result covers, which every result says."""

    gallery: int  # images, ignored ones included
    gallery_identities: int
    cameras: bool
    ignored: Mapping[str, int] | None  # how many, by what they are; None for a part of a result
    one_pool: bool = False
    unit: str | None = None
    method: str = ""  # as the flags that repeat it
    benchmark: str = ""
    protocol: str = ""  # how it differs from the plain one, in words
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Scores(ShownAsTables):
    """What `evaluate` returns. Scores are fractions, averaged over the queries that have a match.

    With trials, a score is the mean over them, and the arrays hold one trial's queries after another's.

    Attributes
    ----------
    match_ranks, match_rows : arrays of shape (all matches,)
        The rank of every true match, from 1, and its gallery row: by query, then by rank.
    match_counts : array of shape (queries,)
    query_ids, query_files : arrays of shape (queries,)
        Like the counts, they include the skipped queries. The files are None unless they were given.
    gallery_size : int
        Images, junk aside.
    top : array of shape (queries, top)
        Gallery rows, best first, without the ignored ones; padded with −1.
    ap : str
        The kind of average precision.
    own_camera_last : Scores or None
        The scores with every image from a query's own camera ranked last, if `evaluate` was asked for them.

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
    match_rows: Array
    match_counts: Array
    query_ids: Array
    query_files: Column
    gallery_size: int
    scope: Scope
    top: Array
    ap: str = "standard"
    # The rest is there only if it was asked for.
    top_distances: Array | None = None
    match_distances: Array | None = None
    further: Mapping[str, Measure] = field(default_factory=dict)
    own_camera_last: Scores | None = None

    PER_QUERY: ClassVar[tuple[str, ...]] = ("match_counts", "query_ids", "query_files", "top", "top_distances")
    PER_MATCH: ClassVar[tuple[str, ...]] = ("match_ranks", "match_rows", "match_distances")

    def per_query(self, measure: str = "mAP") -> Array:
        """Each query's score, of shape (queries,); NaN if it was skipped.

        `measure` is "mAP", "mINP", "mAP_at_R", "R_precision", "rank1", "rank5" …; "first", the rank of the first
        match; or an open-set one, such as "tpr@0.001" or "dir@0.1".
        """
        if measure in self.further:
            return self.further[measure].values
        has_match = self.match_counts > 0
        ranks, matches = self.match_ranks, self.match_counts[has_match]
        starts = matches.cumsum() - matches
        values = np.full(len(has_match), np.nan)
        if measure == "first":
            values[has_match] = ranks[starts]
        elif re.fullmatch(r"rank[1-9][0-9]*", measure):
            values[has_match] = self.per_query("first")[has_match] <= int(measure.removeprefix("rank"))
        elif measure == "mINP":
            values[has_match] = matches / ranks[starts + matches - 1]
        elif measure == "mAP" or measure in AT_R:
            kind = self.ap if measure == "mAP" else measure
            cuts = np.flatnonzero(np.diff(starts // MATCHES_AT_ONCE)) + 1  # in pieces, to spare memory
            pieces = zip(np.split(ranks, starts[cuts]), np.split(matches, cuts), strict=True)
            values[has_match] = np.concatenate([average_precisions(*piece, kind) for piece in pieces])
        else:
            known = ", ".join(["mAP", "mINP", *AT_R, *open_set_measures(self), "first"])
            raise InputError(f"the measure must be {known}, or rank and a number, not {measure!r}")
        return values

    def rank(self, k: int) -> float:
        """The share of queries with a match among their first `k` results."""
        return mean_of(self, f"rank{as_count(k, 'k')}")

    def cmc(self, max_rank: int = 50) -> Array:
        """`rank(1)` to `rank(max_rank)`, as an array of shape (max_rank,)."""
        beyond = as_count(max_rank, "max_rank") + 1
        first = np.fmin(self.per_query("first"), beyond).astype(int)
        weights = self._weights("first")
        return np.bincount(first, weights, beyond)[1:beyond].cumsum() / weights.sum()

    @property
    def mean_ap(self) -> float:
        """Mean average precision, of the kind that `ap` names."""
        return mean_of(self, "mAP")

    @property
    def mean_inp(self) -> float:
        """Mean inverse negative penalty: the number of matches over the rank of the last."""
        return mean_of(self, "mINP")

    @property
    def map_at_r(self) -> float:
        """For a query with n matches: AP, with the matches that rank past n counted as 0 (Musgrave et al., 2020)."""
        return mean_of(self, "mAP_at_R")

    @property
    def r_precision(self) -> float:
        """For a query with n matches: the share of them among its first n results."""
        return mean_of(self, "R_precision")

    def with_ap(self, kind: str) -> Self:
        """The same ranking under another kind of AP."""
        last = self.own_camera_last and self.own_camera_last.with_ap(kind)
        return replace(self, ap=one_of(kind, AP_KINDS, "ap"), own_camera_last=last)

    def interval(self, measure: str = "mAP") -> Interval:
        """A 95% interval, from a bootstrap over identities. NaN with a single identity."""
        return interval(self.per_query(measure), self.query_ids, self._weights(measure))

    def to_dict(self) -> dict[str, float]:
        """The scores as a flat dictionary of numbers, for a logger: "rank1" to "rank20", "mAP", "mINP" and the rest."""
        return {measure: mean_of(self, measure) for measure in (*BENCHMARK_MEASURES, *AT_R, *open_set_measures(self))}

    def _weights(self, measure: str) -> Array:
        """Each query's say in the mean."""
        return self.further[measure].weights if measure in self.further else np.minimum(self.match_counts, 1)

    # What was scored

    @property
    def queries(self) -> int:
        """How many queries were scored; with trials, in the average one."""
        return int(np.count_nonzero(self.match_counts))

    @property
    def skipped(self) -> int:
        """How many queries had no match, and so were not scored."""
        return int(np.sum(self.match_counts == 0))

    @property
    def identities(self) -> int:
        """How many identities the scored queries have."""
        return len(np.unique(self.query_ids[self.match_counts > 0]))

    @property
    def summary(self) -> str:
        """How many queries, gallery images and identities were scored, and what was ignored or corrected."""
        scope = self.scope
        if not scope.gallery:  # the earliest records did not say
            return ""
        queries = f"{counted(self.queries, 'queries')} of {counted(self.identities, 'identities')}"
        skipped = f"; skipped {self.skipped:,} without a match" if self.skipped else ""
        said = [f"Scored {queries} against {self._gallery_in_words()}{skipped}."]
        if scope.ignored is not None:
            ignored = [counted(count, what) for what, count in scope.ignored.items() if count]
            said.append(f"Ignored: {', '.join(ignored) or 'nothing'}.")
        if not scope.cameras:
            said.append("No cameras were used, so matches from a query's own camera count.")
        return " ".join(filter(None, [*said, scope.protocol, *scope.notes]))

    @property
    def warnings(self) -> tuple[str, ...]:
        """Those that the data and the scoring drew."""
        return self.scope.warnings

    def _gallery_in_words(self) -> str:
        people = counted(self.scope.gallery_identities, "identities")
        if self.scope.one_pool:
            return f"the rest of one pool of {counted(self.scope.gallery, 'images')} of {people}"
        return f"{counted(self.scope.gallery, 'gallery images')} of {people}"

    # The scores of further protocols. In the open set, a query's person may be absent, so a threshold must decide
    # (methods/open_set.py). Trials repeat the scoring on random galleries (`TrialScores`, in methods/trials.py).

    @property
    def tpr_at_fpr(self) -> dict[str, float] | None:
        """With `open_set`, by false-positive rate, such as "0.001": the share of same-identity pairs accepted."""
        return {name[4:]: mean_of(self, name) for name in self.further if name.startswith("tpr@")} or None

    @property
    def dir_at_far(self) -> dict[str, float] | None:
        """By false-alarm rate: how often the nearest image is right and accepted. None if all queries have a match."""
        return {name[4:]: mean_of(self, name) for name in self.further if name.startswith("dir@")} or None

    @property
    def thresholds(self) -> dict[str, dict[str, Any]] | None:
        """For "tpr_at_fpr" and "dir_at_far", by rate: the distance below which a pair is accepted."""
        found: dict[str, dict[str, Any]] = {"tpr_at_fpr": {}, "dir_at_far": {}}
        for name in open_set_measures(self):
            found["tpr_at_fpr" if name.startswith("tpr@") else "dir_at_far"][name[4:]] = self.further[name].threshold
        return found if open_set_measures(self) else None

    @property
    def unit(self) -> str | None:
        """Of the thresholds, such as "2(1 − cos)". None for distances that were given."""
        return self.scope.unit

    def per_trial(self, measure: str = "mAP") -> Array:
        """Each trial's score, of shape (trials,). Without trials, the one score."""
        return np.array([mean_of(self, measure)])

    def std(self, measure: str = "mAP") -> float:
        """The sample standard deviation over the trials. NaN with fewer than two."""
        values = self.per_trial(measure)
        return float(values.std(ddof=1)) if len(values) > 1 else np.nan

    def _draws(self) -> Array:
        """What two results must share to be of the same random galleries. Without trials, nothing."""
        return np.empty(0)

    # Parts of a result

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
        labels = self._checked_labels(query_labels)
        groups: dict[Any, Scores] = {
            label: self._of_queries(np.flatnonzero(labels == label)) for label in np.unique(labels).tolist()
        }
        if gallery_labels is not None:
            theirs = as_labels(gallery_labels, "gallery labels", self.scope.gallery or None)
            groups = {
                (label, other): group._of_matches(theirs[group.match_rows] == other)
                for label, group in groups.items()
                for other in np.unique(theirs[group.match_rows]).tolist()
            }
        return {key: group for key, group in groups.items() if len(group.match_ranks)}

    def _checked_labels(self, query_labels: ArrayLike) -> Array:
        return as_labels(query_labels, "query labels", len(self.query_ids))

    def _of_queries(self, queries: Array) -> Self:
        counts = self.match_counts[queries]
        matches = np.repeat(self.match_counts.cumsum()[queries] - counts, counts) + places_within(counts)
        arrays: Arrays = {}
        for names, rows in (self.PER_QUERY, queries), (self.PER_MATCH, matches):
            arrays |= {name: getattr(self, name)[rows] for name in names if getattr(self, name) is not None}
        further = {
            name: Measure(values[queries], weights[queries], threshold)
            for name, (values, weights, threshold) in self.further.items()
        }
        last = self.own_camera_last and self.own_camera_last._of_queries(queries)
        return replace(self, **arrays, further=further, own_camera_last=last, scope=self.scope._replace(ignored=None))

    def _of_matches(self, kept: Array) -> Self:
        """With the other true matches ignored, each of these moves up by as many as stood before it."""
        if "first" in self.further:
            raise InputError(
                "a CMC that counts each identity once cannot be given by pairs of labels; use the queries'"
            )
        before = self.match_counts
        counts = np.bincount(np.arange(len(before)).repeat(before)[kept], minlength=len(before))
        return replace(
            self,
            match_ranks=(self.match_ranks - places_within(before))[kept] + places_within(counts),
            match_rows=self.match_rows[kept],
            match_counts=counts,
            top=self.top[:, :0],
            top_distances=None,
            match_distances=None,
            further={},
            own_camera_last=None,
        )

    def _tables(self) -> list[Table]:
        measures = shown_measures(self)
        header = [heading(measure, self.ap) for measure in measures] + ["queries"]
        rows = [[percent(self, m) for m in measures] + [f"{self.queries:,} scored, {self.skipped:,} skipped"]]
        if self.own_camera_last:
            rows.append([percent(self.own_camera_last, m) for m in measures] + ["with their own camera last"])
        if not open_set_measures(self):
            return [Table(header, rows, footnote(self))]
        points = [
            [heading(name, self.ap), percent(self, name), f"{self.further[name].threshold:.6g}"]
            for name in open_set_measures(self)
        ]
        below = f"below the threshold, as {self.unit or 'in the given distances'}"
        return [Table(header, rows), Table(["open set", "accepted", below], points, footnote(self))]


def mean_of(scores: Scores, measure: str) -> float:
    weights = weights_of(scores, measure)
    return float(np.nansum(scores.per_query(measure) * weights) / weights.sum())


def weights_of(scores: Scores, measure: str) -> Array:
    return scores._weights(measure)


def joined(parts: list[Scores]) -> Scores:
    """The queries of these results, one after another. A further measure is kept if all have it."""
    first = parts[0]
    arrays: Arrays = {}
    for name in first.PER_QUERY + first.PER_MATCH:
        pieces = [getattr(part, name) for part in parts]
        if all(piece is not None for piece in pieces):  # narrow unsigned numbers would trip up a user's arithmetic
            arrays[name] = np.concatenate(pieces, dtype=np.int32 if pieces[0].dtype.kind == "u" else None)
    further = {}
    for name in first.further:
        if all(name in part.further for part in parts):
            values, weights, thresholds = zip(*(part.further[name] for part in parts), strict=True)
            threshold = None if thresholds[0] is None else float(np.mean(thresholds))
            further[name] = Measure(np.concatenate(values), np.concatenate(weights), threshold)
    lasts = [part.own_camera_last for part in parts if part.own_camera_last]
    return replace(first, **arrays, further=further, own_camera_last=joined(lasts) if lasts else None)


# In words


def open_set_measures(scores: Scores) -> tuple[str, ...]:
    return tuple(name for name in scores.further if "@" in name)


def shown_measures(scores: Scores) -> tuple[str, ...]:
    """A benchmark's table goes to rank 20. Metric learning, whose data is one pool, reports two more scores."""
    if scores.scope.benchmark:
        return BENCHMARK_MEASURES
    return MEASURES + AT_R if scores.scope.one_pool and not len(scores._draws()) else MEASURES


def heading(measure: str, ap: str) -> str:
    if measure == "mAP":
        return f"mAP ({ap})"
    for name, words in HEADINGS.items():
        measure = measure.replace(name, words)
    return measure


def percent(scores: Scores, measure: str) -> str:
    spread = scores.std(measure)
    return f"{mean_of(scores, measure):.1%}" + ("" if np.isnan(spread) else f" ± {100 * spread:.1f}")


def footnote(scores: Scores) -> str:
    return "\n".join([scores.summary, *(f"Warning: {warning}." for warning in scores.warnings)])


def counted(count: int, things: str) -> str:
    if count == 1:
        things = things.replace("ies", "y").removesuffix("s")
    return f"{count:,} {things}"
