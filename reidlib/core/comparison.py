"""Several methods on the same queries: scores with intervals, and verdicts from paired tests."""

from __future__ import annotations

import ntpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from reidlib.checks.arrays import Array, as_text
from reidlib.checks.errors import InputError
from reidlib.core.scores import Scores, heading, mean_of, weights_of
from reidlib.core.table import Latex, ShownAsTables, Table, as_float, escape
from reidlib.core.uncertainty import holm, paired_p_value

TESTED = ("rank1", "mAP")
TESTED_IN_OPEN_SET = ("tpr@0.001", "dir@0.1")
SIGNIFICANCE = 0.05
SHORT_WORDS = {"better": "better", "worse": "worse", "unclear": "no clear difference"}
CAVEAT = (
    "95% intervals from a bootstrap over identities; they leave out the variance of training. "
    "Verdicts are paired tests over identities, with Holm's correction within this table."
)


if TYPE_CHECKING:
    import pandas as pd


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


Differences = dict[tuple[str, str, str], Difference]
Labelled = Mapping[str, Scores]
Measures = Sequence[str] | None


def compare(scores: Labelled, baseline: str | None = None, *, measures: Measures = None) -> Comparison:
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


class Comparison(ShownAsTables):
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
        scores: Labelled,
        baseline: str,
        pairs: Sequence[tuple[str, str]] = (),
        measures: Measures = None,
    ) -> None:
        """`pairs` are those to test, by default each name with the baseline. Holm's correction covers them all."""
        self._scores = dict(scores)
        self._require_names(baseline)
        self.baseline = baseline
        self.measures = measures_to_test(list(scores.values()), measures)
        first = scores[baseline]
        pairs = pairs or [(name, baseline) for name in scores if name != baseline]
        tests = len(pairs) * len(self.measures)
        found = {}
        for measure in self.measures:
            values = {name: paired_scores(first, scores[name], measure, f"{baseline} and {name}") for name in scores}
            for a, b in pairs:
                found[a, b, measure] = paired_difference(values[a] - values[b], first, measure, tests)
        self._differences = corrected(found)

    def difference(self, name: str, measure: str = "mAP", against: str | None = None) -> Difference:
        """`name` less the baseline, in one of `measures`. Every "better" or "worse" in the report comes from here."""
        against = self.baseline if against is None else against
        self._require_names(name, against)
        if (name, against, measure) not in self._differences:
            raise InputError(f"{name!r} was not tested against {against!r} in {measure}")
        return self._differences[name, against, measure]

    def printed(self, name: str, measure: str = "mAP", against: str | None = None) -> Difference:
        """`difference`, with the size that the two scores show when each is printed to a tenth of a point."""
        found = self.difference(name, measure, against)
        first, second = (round(100 * mean_of(self._scores[n], measure), 1) for n in (name, against or self.baseline))
        if first == second and found.verdict != "unclear":  # a clear difference must not read as zero
            return found
        return found._replace(size=(first - second) / 100)

    def to_frame(self) -> pd.DataFrame:
        """A row for each name and measure: the score, its interval, and its difference from the baseline."""
        import pandas as pd

        rows = []
        for name, scores in self._scores.items():
            for measure in self.measures:
                found = Difference("baseline") if name == self.baseline else self.difference(name, measure)
                rows.append((name, measure, mean_of(scores, measure), *scores.interval(measure), *found))
        return pd.DataFrame(rows, columns=["name", "measure", "score", "low", "high", "verdict", "difference", "p"])

    def to_latex(self, caption: bool | str = False) -> str:
        """A tabular for booktabs. With `caption`, a whole table, whose caption has any own words and the protocol."""
        first = self._scores[self.baseline]
        header: list[str] = [""]
        rows: dict[str, list[str]] = {name: [name] for name in self._scores}
        for measure in self.measures:
            header += [Latex(rf"\multicolumn{{2}}{{c}}{{{escape(text)}}}") for text in (paper_heading(measure), "Gain")]
            for name, scores in self._scores.items():
                value, bounds = percentages(scores, measure)
                rows[name] += [
                    value,
                    Latex(rf"\,{escape(spread(scores, measure))} {{\scriptsize {escape(f'[{bounds}]')}}}"),
                ]
                if name == self.baseline:
                    rows[name] += ["", ""]
                else:
                    verdict, size, _ = self.printed(name, measure)
                    rows[name] += [
                        Latex(f"${signed_points(size, verdict)}$"),
                        Latex("" if verdict == "unclear" else "$^*$"),
                    ]
        tabular = Table(header, list(rows.values()), columns="l" + "r@{}lr@{}l" * len(self.measures)).to_latex()
        said = " ".join(
            [
                protocol_in_words(first),
                methods_in_words({name: [scores] for name, scores in self._scores.items()}),
                f"A gain is in points, against {self.baseline}, and * marks a clear one.",
                CAVEAT,
                *warnings_of(self._scores.values()),
            ]
        )
        return with_caption(tabular, said, caption)

    def _tables(self) -> list[Table]:
        first = self._scores[self.baseline]
        header = [""]
        rows = {name: [name] for name in self._scores}
        for measure in self.measures:
            header += [f"{heading(measure, first.ap)}, %", "difference"]
            for name, scores in self._scores.items():
                remark = "baseline"
                if name != self.baseline:
                    verdict, size, _ = self.printed(name, measure)
                    remark = f"{signed_points(size, verdict)}, {SHORT_WORDS[verdict]}"
                rows[name] += [with_interval(scores, measure), remark]
        methods = methods_in_words({name: [scores] for name, scores in self._scores.items()})
        said = [methods, first.summary, *CAVEAT.replace(". ", ".\n").splitlines(), *warnings_of(self._scores.values())]
        return [
            Table(header, list(rows.values()), "\n" + "\n".join(filter(None, said)), "l" + "rl" * len(self.measures))
        ]

    def _require_names(self, *names: str) -> None:
        for name in names:
            if name not in self._scores:
                raise InputError(f"{name!r} is not one of the names {', '.join(map(repr, self._scores))}")


def measures_to_test(results: list[Scores], asked: Measures) -> tuple[str, ...]:
    """Those asked for, or the usual ones that every result has. Results with different kinds of AP are refused."""
    kinds = sorted({result.ap for result in results})
    if len(kinds) > 1:
        raise InputError(f"the scores mix kinds of AP ({', '.join(kinds)}); convert them with .with_ap")
    if asked is None:
        return TESTED + tuple(m for m in TESTED_IN_OPEN_SET if all(m in r.further for r in results))
    if isinstance(asked, str) or not asked or "first" in asked:
        raise InputError("measures must be a list of scores, such as ['rank1', 'mAP']")
    return tuple(dict.fromkeys(asked))


def paired_difference(gaps: Array, like: Scores, measure: str, tests: int) -> Difference:
    """The test of two methods, whose scores differ by `gaps` on the queries of `like`. It is one of so many `tests`."""
    weights = weights_of(like, measure)
    size = float(np.nansum(gaps * weights) / weights.sum())
    return judged(size, paired_p_value(gaps, like.query_ids, weights, tests))


def corrected(found: Differences) -> Differences:
    """The same tests, judged together, with Holm's correction."""
    p_values = holm(np.array([difference.p_value for difference in found.values()])).tolist()
    return {key: judged(found[key].size, p_value) for key, p_value in zip(found, p_values, strict=True)}


def judged(size: float, p_value: float) -> Difference:
    if p_value > SIGNIFICANCE:
        return Difference("unclear", size, p_value)
    return Difference("better" if size > 0 else "worse", size, p_value)


def signed_points(size: float, verdict: str = "unclear") -> str:
    """To one decimal, or as many as it takes for a clear gain or loss not to read as zero."""
    if verdict != "unclear" and round(100 * size, 1) == 0:
        return np.format_float_positional(100 * size, precision=1, fractional=False, sign=True)
    return f"{100 * size:+z.1f}"


def percentages(scores: Scores, measure: str) -> tuple[str, str]:
    """A score and its interval, as printed."""
    low, high = scores.interval(measure)
    bounds = "no interval" if np.isnan(low) else f"{100 * low:.1f}, {100 * high:.1f}"
    return f"{100 * mean_of(scores, measure):.1f}", bounds


def with_interval(scores: Scores, measure: str, unit: str = "") -> str:
    score, bounds = percentages(scores, measure)
    return f"{score}{unit}{spread(scores, measure)} [{bounds}]"


def spread(scores: Scores, measure: str) -> str:
    """Over the trials, if there are any."""
    deviation = scores.std(measure)
    return "" if np.isnan(deviation) else f" ± {100 * deviation:.1f}"


def paper_heading(measure: str) -> str:
    """As papers head their columns. The kind of AP goes in the caption."""
    return "mAP" if measure == "mAP" else heading(measure, "").replace("top-", "Rank-")


def protocol_in_words(scores: Scores) -> str:
    title = f"{scores.scope.benchmark}. " if scores.scope.benchmark else ""
    over_trials = ", as the mean ± the standard deviation over the trials" if spread(scores, "mAP") else ""
    return f"{title}Scores are in %{over_trials}, and mAP is the {scores.ap} kind. {without_advice(scores.summary)}"


def without_advice(summary: str) -> str:
    """A paper has no use for a note's advice on flags, or for a word on nothing."""
    return re.sub(r"; --[^.]*| Ignored: nothing\.", "", summary)


def methods_in_words(rows: Mapping[str, Sequence[Scores]]) -> str:
    """What made each row's distances, where that is known."""
    names = defaultdict(list)
    for name, results in rows.items():
        names[" or ".join(dict.fromkeys(scores.scope.method for scores in results))].append(name)
    if len(names) == 1:
        return "".join(f"Method of every row: {method}." for method in names if method)
    return " ".join(f"Method of {' and '.join(names[method])}: {method or 'given distances'}." for method in names)


def warnings_of(results: Iterable[Scores]) -> list[str]:
    return [f"Warning: {warning}." for warning in dict.fromkeys(w for scores in results for w in scores.warnings)]


def with_caption(tabular: str, said: str, caption: bool | str) -> str:
    """A whole table; or without `caption`, the tabular under a comment."""
    if not caption:
        return f"% {' '.join(said.split())}\n{tabular}"
    return as_float(tabular, " ".join(f"{'' if caption is True else caption} {said}".split()))


def paired_scores(first: Scores, second: Scores, measure: str, names: str) -> Array:
    """The second result's score for each of the first one's queries. `names` says which they are, in a refusal."""
    try:
        order = _order_like(first, second)
    except InputError as error:
        raise InputError(f"{names} do not pair: {error}") from None
    return second.per_query(measure)[order]


def _order_like(first: Scores, second: Scores) -> Array:
    """For each of the first result's queries, its row in the second: by file name if possible, else by place."""
    ours, theirs = as_text(first.query_ids), as_text(second.query_ids)
    if len(ours) != len(theirs):
        raise InputError(f"one has {len(ours):,} queries and the other {len(theirs):,}")
    if not np.array_equal(first._draws(), second._draws()):
        raise InputError(
            "their random galleries differ; give both the same trials and seed, and images in the same order"
        )
    order = np.arange(len(ours))
    in_one_order = np.array_equal(ours, theirs) and np.array_equal(first.query_files, second.query_files)  # type: ignore[arg-type]
    files = [] if in_one_order else _distinct_names(first.query_files, second.query_files)  # which is slow
    if files:
        absent = set(files[0]).difference(files[1])
        if absent:
            raise InputError(f"the query {str(min(absent))!r} is in only one of them")
        order[files[0].argsort()] = files[1].argsort()
        # Two exports may number the same people differently, but must group the queries alike.
        if not len(set(zip(ours, theirs[order], strict=True))) == len(set(ours)) == len(set(theirs)):
            raise InputError("their queries' identities differ")
    elif not np.array_equal(ours, theirs):
        raise InputError("their queries' identities differ, and no file names say which is which")
    if not np.array_equal(first.match_counts, second.match_counts[order]):
        raise InputError("their queries have different numbers of true matches, so the galleries or cameras differ")
    if first.gallery_size != second.gallery_size:
        raise InputError(
            f"one gallery has {first.gallery_size:,} images and the other {second.gallery_size:,}, junk aside"
        )
    return order


def _distinct_names(first: Array | None, second: Array | None) -> list[Array]:
    """Bare file names, as two exports rarely share a root; whole paths if the bare names repeat."""
    if first is None or second is None:
        return []
    for shortened in (ntpath.basename, ntpath.normpath):  # these take either kind of slash
        names = [as_text(list(map(shortened, files))) for files in (first, second)]
        if all(len(set(column)) == len(column) for column in names):
            return names
    return []
