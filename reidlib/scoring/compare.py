"""Several methods on the same queries: scores with intervals, and verdicts from paired tests."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from reidlib.errors import InputError
from reidlib.markup import booktabs, escape, html_table, text_table
from reidlib.scoring.pairing import order_like
from reidlib.scoring.scores import Scores, heading, mean_of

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
    """`verdict` is "better", "worse", "unclear" or "unavailable". The p-value is Holm-adjusted."""

    verdict: str
    size: float = np.nan
    p_value: float = np.nan


def compare(scores: Mapping[str, Scores], baseline: str | None = None) -> "Comparison":
    """Test each named result against `baseline`, by default the first, in top-1 and mAP."""
    if not isinstance(scores, Mapping) or not all(isinstance(s, Scores) for s in scores.values()) or len(scores) < 2:
        raise InputError("compare takes a dict of at least two names, each with the Scores that evaluate gave")
    return Comparison(scores, next(iter(scores)) if baseline is None else baseline)


class Comparison:
    """What `compare` returns. It prints as a table, and shows as one in a notebook."""

    def __init__(self, scores: Mapping[str, Scores], baseline: str, also: Iterable[tuple[str, str]] = ()) -> None:
        """`also` lists further pairs to test; they join the family that Holm's correction covers."""
        from reidlib.scoring.uncertainty import holm, paired_p_value  # scipy.stats is slow to import

        if baseline not in scores:
            raise InputError(f"the baseline must be one of the names {', '.join(map(repr, scores))}")
        if len(kinds := {result.ap for result in scores.values()}) > 1:
            raise InputError(f"the scores mix kinds of AP ({', '.join(sorted(kinds))}); convert them with .with_ap")
        self._scores, self.baseline = dict(scores), baseline
        first = scores[baseline]
        orders = {name: order_like(first, result, f"{baseline} and {name}") for name, result in scores.items()}
        pairs = [(name, baseline) for name in scores if name != baseline]
        pairs += [pair for pair in also if set(pair) <= scores.keys() and pair not in pairs]
        gaps = {
            (a, b, measure): scores[a].per_query(measure)[orders[a]] - scores[b].per_query(measure)[orders[b]]
            for a, b in pairs
            for measure in TESTED
        }
        p_values = holm(np.array([paired_p_value(gap, first.query_ids) for gap in gaps.values()]))
        self._differences = {
            key: _judged(float(np.nanmean(gap)), float(p)) for (key, gap), p in zip(gaps.items(), p_values, strict=True)
        }

    def difference(self, name: str, measure: str = "mAP", against: str | None = None) -> Difference:
        """`name` less the baseline, in "mAP" or "rank1". Every "better" or "worse" in the report comes from here."""
        key = (name, self.baseline if against is None else against, measure)
        if not set(key[:2]) <= self._scores.keys():
            return Difference("unavailable")
        if key not in self._differences:
            raise InputError(f"{name!r} was not tested against {key[1]!r} in {measure}")
        return self._differences[key]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each name and measure: the score, its interval, and its difference from the baseline."""
        import pandas as pd

        rows = [
            (
                name,
                measure,
                mean_of(scores, measure),
                *scores.interval(measure),
                *self._against_baseline(name, measure),
            )
            for name, scores in self._scores.items()
            for measure in TESTED
        ]
        return pd.DataFrame(rows, columns=["name", "measure", "score", "low", "high", "verdict", "difference", "p"])

    def to_latex(self) -> str:
        """A tabular for the booktabs package, with the caveats in a comment above it."""
        header, *rows = ([escape(cell) for cell in row] for row in self._cells())
        return f"% {CAVEAT}\n" + booktabs("lrlrl", header, rows)

    def __repr__(self) -> str:
        header, *rows = self._cells()
        return text_table(header, rows) + "\n\n" + CAVEAT.replace(". ", ".\n")

    def _repr_html_(self) -> str:
        header, *rows = self._cells()
        return html_table(header, rows) + f"<p><small>{CAVEAT}</small></p>"

    def _against_baseline(self, name: str, measure: str) -> Difference:
        return Difference("baseline") if name == self.baseline else self.difference(name, measure)

    def _cells(self) -> list[list[str]]:
        ap = self._scores[self.baseline].ap
        cells = [["", *(cell for measure in TESTED for cell in (f"{heading(measure, ap)}, %", "difference"))]]
        for name, scores in self._scores.items():
            cells.append([str(name)])
            for measure in TESTED:
                verdict, size, _ = self._against_baseline(name, measure)
                words = SHORT_WORDS.get(verdict)
                remark = f"{signed_points(size, verdict)}, {words}" if words else verdict
                cells[-1] += [with_interval(scores, measure), remark]
        return cells


def _judged(size: float, p_value: float) -> Difference:
    return Difference("unclear" if p_value > SIGNIFICANCE else "better" if size > 0 else "worse", size, p_value)


def signed_points(size: float, verdict: str = "unclear") -> str:
    """To one decimal, or as many as it takes for a clear gain or loss not to read as zero."""
    if verdict != "unclear" and abs(100 * size) < 0.05:
        return np.format_float_positional(100 * size, precision=1, fractional=False, sign=True)
    return f"{100 * size:+z.1f}"


def with_interval(scores: Scores, measure: str, unit: str = "") -> str:
    low, high = scores.interval(measure)
    bounds = "[no interval]" if np.isnan(low) else f"[{100 * low:.1f}, {100 * high:.1f}]"
    return f"{100 * mean_of(scores, measure):.1f}{unit} {bounds}"
