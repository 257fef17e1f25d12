"""CMC, three kinds of AP and INP, all from the ranks of each query's true matches."""

import re
from dataclasses import dataclass, replace

import numpy as np

from reidlib.arrays import Array, as_count
from reidlib.errors import InputError
from reidlib.markup import html_table, text_table
from reidlib.scoring.ranks import places_within

AP_KINDS = ("standard", "trapezoid", "eleven-point")
MEASURES = ("rank1", "rank5", "rank10", "mAP", "mINP")


def checked_ap(kind: str) -> str:
    if kind not in AP_KINDS:
        raise InputError(f"ap must be one of {', '.join(AP_KINDS)}, not {kind!r}")
    return kind


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """What `evaluate` returns. Scores are fractions, averaged over the queries that have a match."""

    _ranks: Array  # of every true match: by query, then ascending
    _matches: Array  # how many each query has
    _gallery: int  # images, junk aside
    query_ids: Array
    ap: str
    top: Array  # (queries, top) gallery rows, best first, without the ignored ones; padded with −1
    query_files: Array | None

    @property
    def queries(self) -> int:
        return int(np.count_nonzero(self._matches))

    @property
    def skipped(self) -> int:
        return len(self._matches) - self.queries

    @property
    def mean_ap(self) -> float:
        return mean_of(self, "mAP")

    @property
    def mean_inp(self) -> float:
        """Mean inverse negative penalty: the number of matches over the rank of the last."""
        return mean_of(self, "mINP")

    def rank(self, k: int) -> float:
        """The share of queries with a match among their first `k` results."""
        return mean_of(self, f"rank{as_count(k, 'k')}")

    def cmc(self, max_rank: int = 50) -> Array:
        """`rank(1)` to `rank(max_rank)`."""
        first = np.sort(self.per_query("first"))[: self.queries]
        return np.searchsorted(first, np.arange(as_count(max_rank, "max_rank")) + 1, side="right") / self.queries

    def with_ap(self, kind: str) -> "Scores":
        """The same ranking under another kind of AP."""
        return replace(self, ap=checked_ap(kind))

    def per_query(self, measure: str = "mAP") -> Array:
        """Each query's "mAP", "mINP", "rank1", "rank5" …, or the rank of its "first" match. NaN if skipped."""
        matches = self._matches[self._matches > 0]
        starts = np.cumsum(matches) - matches
        if measure == "mAP":
            scored = _average_precisions(self._ranks, matches, starts, self.ap)
        elif measure == "mINP":
            scored = matches / self._ranks[starts + matches - 1]
        elif measure == "first":
            scored = self._ranks[starts]
        elif cut := re.fullmatch(r"rank([1-9][0-9]*)", measure):
            scored = self._ranks[starts] <= int(cut[1])
        else:
            raise InputError(f"the measure must be mAP, mINP, first, or rank and a number, not {measure!r}")
        values = np.full(len(self._matches), np.nan)
        values[self._matches > 0] = scored
        return values

    def interval(self, measure: str = "mAP") -> tuple[float, float]:
        """A 95% interval, from a bootstrap over identities. NaN with a single identity."""
        from reidlib.scoring.uncertainty import interval  # scipy.stats is slow to import

        return interval(self.per_query(measure), self.query_ids)

    def __repr__(self) -> str:
        headings, cells = self._table()
        return text_table(headings, [cells])

    def _repr_html_(self) -> str:
        headings, cells = self._table()
        return html_table(headings, [cells])

    def _table(self) -> tuple[list[str], list[str]]:
        headings = [heading(measure, self.ap) for measure in MEASURES]
        cells = [f"{mean_of(self, measure):.1%}" for measure in MEASURES]
        return [*headings, "queries"], [*cells, f"{self.queries:,} scored, {self.skipped:,} skipped"]


def mean_of(scores: Scores, measure: str) -> float:
    return float(np.nanmean(scores.per_query(measure)))


def heading(measure: str, ap: str) -> str:
    return f"mAP ({ap})" if measure == "mAP" else measure.replace("rank", "top-")


def _average_precisions(ranks: Array, matches: Array, starts: Array, kind: str) -> Array:
    found = places_within(matches) + 1
    precision = found / ranks
    if kind == "eleven-point":
        total = np.repeat(matches, matches)
        levels = (np.where(10 * found >= tenths * total, precision, 0) for tenths in range(11))
        return np.mean([np.maximum.reduceat(level, starts) for level in levels], axis=0)
    if kind == "trapezoid":
        just_before = np.where(ranks == 1, 1, (found - 1) / np.maximum(ranks - 1, 1))
        precision = (precision + just_before) / 2
    return np.add.reduceat(precision, starts) / matches
