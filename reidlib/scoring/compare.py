"""Several methods on the same queries: scores with intervals, and verdicts from paired tests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from reidlib.checks.errors import InputError
from reidlib.scoring.pairing import order_like
from reidlib.scoring.scores import Scores, heading, mean_of, weights_of
from reidlib.scoring.table import Table
from reidlib.scoring.uncertainty import holm, paired_p_value

if TYPE_CHECKING:
    import pandas as pd

TESTED = ("rank1", "mAP")
SIGNIFICANCE = 0.05
SHORT_WORDS = {"better": "better", "worse": "worse", "unclear": "no clear difference"}
CAVEAT = (
    "95% intervals from a bootstrap over identities; they leave out the variance of training. "
    "Verdicts are paired tests over identities, with Holm's correction within this table."
)


class Difference(NamedTuple):
    """What `Comparison.difference` returns.

    Attributes
    ----------
    verdict : {"better", "worse", "unclear"}
    size : float
        The difference of the two scores, as a fraction.
    p_value : float
        Adjusted by Holm's method, for all the tests of the comparison.

    Examples
    --------
    >>> scores = reidlib.Pipeline().evaluate(data)
    >>> reidlib.compare({"first": scores, "again": scores}).difference("again")
    Difference(verdict='unclear', size=0.0, p_value=1.0)
    """

    verdict: str
    size: float = np.nan
    p_value: float = np.nan

    def reversed(self) -> Difference:
        """The same difference, seen from the other side."""
        return judged(-self.size, self.p_value)


def compare(
    scores: Mapping[str, Scores], baseline: str | None = None, *, measures: Sequence[str] | None = None
) -> Comparison:
    """Test each named result against a baseline, by paired tests over identities.

    Parameters
    ----------
    scores : dict of str to Scores
        At least two results on the same queries.
    baseline : str, default the first name
    measures : list of str, optional
        As for `Scores.per_query`. By default "rank1" and "mAP"; for open-set results also "tpr@0.001" and "dir@0.1".

    Returns
    -------
    Comparison

    Examples
    --------
    >>> plain, reranked = reidlib.Pipeline(), reidlib.Pipeline(rerank="k-reciprocal", k1=9, k2=3)
    >>> table = reidlib.compare({"plain": plain.evaluate(data), "re-ranked": reranked.evaluate(data)})
    >>> table.difference("re-ranked", "mAP").verdict
    'better'
    """
    if not isinstance(scores, Mapping) or not all(isinstance(s, Scores) for s in scores.values()) or len(scores) < 2:
        raise InputError("compare takes a dict of at least two names, each with the Scores that evaluate gave")
    return Comparison(scores, next(iter(scores)) if baseline is None else baseline, measures=measures)


class Comparison:
    """What `compare` returns. It prints as a table, and shows as one in a notebook.

    Attributes
    ----------
    baseline : str
    measures : tuple of str

    Examples
    --------
    >>> table = reidlib.compare({name: reidlib.Pipeline(metric=name).evaluate(data) for name in ("euclidean", "pca")})
    >>> list(table.to_frame().columns)
    ['name', 'measure', 'score', 'low', 'high', 'verdict', 'difference', 'p']
    """

    def __init__(
        self,
        scores: Mapping[str, Scores],
        baseline: str,
        pairs: Sequence[tuple[str, str]] = (),
        measures: Sequence[str] | None = None,
    ) -> None:
        """`pairs` are those to test, by default each name with the baseline. Holm's correction covers them all."""
        _require_name(baseline, scores)
        if len(kinds := {result.ap for result in scores.values()}) > 1:
            raise InputError(f"the scores mix kinds of AP ({', '.join(sorted(kinds))}); convert them with .with_ap")
        self._scores, self.baseline = dict(scores), baseline
        first = scores[baseline]
        self._summary, self.measures = first.summary, measures_to_test(list(scores.values()), measures)
        orders = {name: order_like(first, result, f"{baseline} and {name}") for name, result in scores.items()}
        pairs = list(dict.fromkeys(pairs or [(name, baseline) for name in scores if name != baseline]))
        gaps = {
            (a, b, measure): scores[a].per_query(measure)[orders[a]] - scores[b].per_query(measure)[orders[b]]
            for a, b in pairs
            for measure in self.measures
        }
        weights = {measure: weights_of(first, measure) for measure in self.measures}
        p_values = holm(np.array([paired_p_value(gap, first.query_ids, weights[key[2]]) for key, gap in gaps.items()]))
        self._differences = {
            key: judged(float(np.nansum(gap * weights[key[2]]) / weights[key[2]].sum()), float(p))
            for (key, gap), p in zip(gaps.items(), p_values, strict=True)
        }

    def difference(self, name: str, measure: str = "mAP", against: str | None = None) -> Difference:
        """`name` less the baseline, in one of `measures`. Every "better" or "worse" in the report comes from here."""
        key = (name, self.baseline if against is None else against, measure)
        for given in key[:2]:
            _require_name(given, self._scores)
        if key not in self._differences:
            raise InputError(f"{name!r} was not tested against {key[1]!r} in {measure}")
        return self._differences[key]

    def printed(self, name: str, measure: str = "mAP", against: str | None = None) -> Difference:
        """`difference`, with the size that the two scores show when each is printed to a tenth of a point."""
        found = self.difference(name, measure, against)
        first, second = (round(100 * mean_of(self._scores[n], measure), 1) for n in (name, against or self.baseline))
        return found._replace(size=(first - second) / 100) if first != second or found.verdict == "unclear" else found

    def to_frame(self) -> pd.DataFrame:
        """A row for each name and measure: the score, its interval, and its difference from the baseline."""
        import pandas as pd

        rows = [
            (name, measure, mean_of(scores, measure), *scores.interval(measure), *self._against_baseline(name, measure))
            for name, scores in self._scores.items()
            for measure in self.measures
        ]
        return pd.DataFrame(rows, columns=["name", "measure", "score", "low", "high", "verdict", "difference", "p"])

    def to_latex(self) -> str:
        """A tabular for the booktabs package, with the caveats in a comment above it."""
        return f"% {self._summary} {CAVEAT}\n" + self._table("").to_latex()

    def __repr__(self) -> str:
        return repr(self._table(f"\n{self._summary}\n" + CAVEAT.replace(". ", ".\n")))

    def _repr_html_(self) -> str:
        return self._table(f"{self._summary} {CAVEAT}")._repr_html_()

    def _against_baseline(self, name: str, measure: str) -> Difference:
        return Difference("baseline") if name == self.baseline else self.difference(name, measure)

    def _table(self, footnote: str) -> Table:
        ap = self._scores[self.baseline].ap
        cells = [["", *(cell for measure in self.measures for cell in (f"{heading(measure, ap)}, %", "difference"))]]
        for name, scores in self._scores.items():
            cells.append([str(name)])
            for measure in self.measures:
                verdict, size, _ = Difference("baseline") if name == self.baseline else self.printed(name, measure)
                words = SHORT_WORDS.get(verdict)
                remark = f"{signed_points(size, verdict)}, {words}" if words else verdict
                cells[-1] += [with_interval(scores, measure), remark]
        return Table(cells[0], cells[1:], footnote, "l" + "rl" * len(self.measures))


def measures_to_test(results: Sequence[Scores], asked: Sequence[str] | None) -> tuple[str, ...]:
    if asked is not None:
        if isinstance(asked, str) or not asked or "first" in asked:
            raise InputError("measures must be a list of scores, such as ['rank1', 'mAP']")
        return tuple(dict.fromkeys(asked))
    return (*TESTED, *(m for m in ("tpr@0.001", "dir@0.1") if all(m in (result.open_set or ()) for result in results)))


def _require_name(name: str, scores: Mapping[str, Scores]) -> None:
    if name not in scores:
        raise InputError(f"{name!r} is not one of the names {', '.join(map(repr, scores))}")


def judged(size: float, p_value: float) -> Difference:
    return Difference("unclear" if p_value > SIGNIFICANCE else "better" if size > 0 else "worse", size, p_value)


def signed_points(size: float, verdict: str = "unclear") -> str:
    """To one decimal, or as many as it takes for a clear gain or loss not to read as zero."""
    if verdict != "unclear" and abs(100 * size) < 0.05:
        return np.format_float_positional(100 * size, precision=1, fractional=False, sign=True)
    return f"{100 * size:+z.1f}"


def percentages(scores: Scores, measure: str) -> tuple[str, str]:
    """A score and its interval, as printed."""
    low, high = scores.interval(measure)
    return f"{100 * mean_of(scores, measure):.1f}", "no interval" if np.isnan(
        low
    ) else f"{100 * low:.1f}, {100 * high:.1f}"


def with_interval(scores: Scores, measure: str, unit: str = "") -> str:
    score, bounds = percentages(scores, measure)
    return f"{score}{unit} [{bounds}]"
