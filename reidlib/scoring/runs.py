"""A paper's main table: named methods, each trained with several seeds, on several data sets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError
from reidlib.scoring import table
from reidlib.scoring.compare import SHORT_WORDS, Difference, judged, measures_to_test, signed_points
from reidlib.scoring.markup import escape
from reidlib.scoring.pairing import order_like
from reidlib.scoring.scores import Scores, heading, mean_of, weights_of
from reidlib.scoring.table import Table
from reidlib.scoring.uncertainty import holm, paired_p_value, welch_p_value

CAVEAT = (
    "Mean ± sample standard deviation over seeds, in %. Two tests, each with Holm's correction over the whole table. "
    "Over seeds (Welch's t-test): would the difference survive training again? It takes these people as given. "
    "Over people (paired, on the mean of the seeds): would it survive other people? It takes these seeds as given."
)


class Cell(NamedTuple):
    data_set: str
    method: str
    measure: str
    seeds: list[float]
    mean: float
    std: float | None
    best: bool
    over_seeds: Difference | None = None
    over_people: Difference | None = None

    def text(self) -> str:
        return f"{100 * self.mean:.1f}" + ("" if self.std is None else f" ± {100 * self.std:.1f}")


def compare_runs(
    runs: Mapping[str, Mapping[str, Sequence[Scores]]],
    baseline: str | None = None,
    *,
    measures: Sequence[str] | None = None,
) -> MainTable:
    """Summarise methods that were each trained several times, and test each against a baseline.

    Parameters
    ----------
    runs : dict
        For each data set's name, a dict with each method's list of `Scores`, one for each seed.
    baseline : str, default the first method
    measures : list of str, optional
        As for `compare`.

    Returns
    -------
    MainTable

    Examples
    --------
    >>> seeds = {name: [reidlib.Pipeline(metric=name).evaluate(data)] for name in ("mahalanobis", "xqda")}
    >>> table = reidlib.compare_runs({"Pedestrians (synthetic)": seeds}, measures=["mAP"])
    >>> [(cell["method"], cell["best"]) for cell in table.to_dict()["cells"]]
    [('mahalanobis', False), ('xqda', True)]
    """
    lists = (
        [seeds for methods in runs.values() for seeds in (methods.values() if isinstance(methods, Mapping) else [None])]
        if isinstance(runs, Mapping)
        else []
    )
    if not lists or not all(
        isinstance(seeds, Sequence) and seeds and all(isinstance(s, Scores) for s in seeds) for seeds in lists
    ):
        raise InputError("compare_runs takes {data set: {method: [the Scores of each seed]}}")
    return MainTable(runs, baseline, measures)


class MainTable:
    """What `compare_runs` returns. It prints as a table for each data set, with a star for the best mean.

    Examples
    --------
    >>> table = reidlib.compare_runs({"Demo": {"Ours": [reidlib.Pipeline().evaluate(data)]}})
    >>> table.to_dict()["baseline"]
    'Ours'
    """

    def __init__(
        self, runs: Mapping[str, Mapping[str, Sequence[Scores]]], baseline: str | None, measures: Sequence[str] | None
    ) -> None:
        everything = [scores for methods in runs.values() for seeds in methods.values() for scores in seeds]
        if len(kinds := {scores.ap for scores in everything}) > 1:
            raise InputError(f"the scores mix kinds of AP ({', '.join(sorted(kinds))}); convert them with .with_ap")
        self._runs, self._ap = {name: methods for name, methods in runs.items() if methods}, kinds.pop()
        self._methods = list(dict.fromkeys(method for methods in runs.values() for method in methods))
        self._baseline, self._measures = baseline or self._methods[0], measures_to_test(everything, measures)
        if self._baseline not in self._methods:
            raise InputError(f"the baseline must be one of the methods {', '.join(map(repr, self._methods))}")
        cells = [cell for name in self._runs for measure in self._measures for cell in self._column(name, measure)]
        for test in ("over_seeds", "over_people"):
            tested = {place: found for place, cell in enumerate(cells) if (found := getattr(cell, test))}
            for (place, found), p in zip(
                tested.items(), holm(np.array([d.p_value for d in tested.values()])), strict=True
            ):
                cells[place] = cells[place]._replace(**{test: judged(found.size, float(p))})  # type: ignore[arg-type]
        self._cells = {cell[:3]: cell for cell in cells}

    def to_dict(self) -> dict[str, Any]:
        """For JSON: under "cells", each data set, method and measure, with its seeds' scores and both tests."""
        cells = [
            {k: v._asdict() if isinstance(v, Difference) else v for k, v in cell._asdict().items()}
            for cell in self._cells.values()
        ]
        scored = {name: self._summary(name) for name in self._runs}
        return {"baseline": self._baseline, "ap": self._ap, "cells": cells, "summaries": scored, "tests": CAVEAT}

    def to_latex(self) -> str:
        """A tabular for the booktabs package. The best mean is bold; a comment above it explains the marks."""

        def latex(cell: Cell | None) -> str:
            if cell is None:
                return "--"
            tests = {"s": cell.over_seeds, "p": cell.over_people}
            marks = "".join(
                f"{k}{'+' if d.size > 0 else '-'}" for k, d in tests.items() if d and d.verdict != "unclear"
            )
            return (
                rf"\textbf{{{escape(cell.text())}}}" if cell.best else escape(cell.text())
            ) + f"$^{{{marks}}}$" * bool(marks)

        columns = list(product(self._runs, self._measures))
        groups = "".join(rf" & \multicolumn{{{len(self._measures)}}}{{c}}{{{escape(name)}}}" for name in self._runs)
        header = [table.Cell("", groups + " \\\\\n"), *(heading(measure, self._ap) for _, measure in columns)]
        rows = [
            [method, *(table.Cell("", latex(self._cells.get((n, method, m)))) for n, m in columns)]
            for method in self._methods
        ]
        marks = "s+ and s- mark a clear gain or loss against the baseline over seeds; p+ and p-, over people."
        return f"% {CAVEAT}\n% {marks}\n" + Table(header, rows).to_latex()

    def __repr__(self) -> str:
        tables = [repr(self._table(name)) for name in self._runs]
        return "\n\n".join([*tables, "* The best mean. " + CAVEAT.replace(". O", ".\nO")])

    def _repr_html_(self) -> str:
        tables = (self._table(name)._repr_html_() for name in self._runs)
        return "".join(tables) + f"<p><small>* The best mean. {CAVEAT}</small></p>"

    def _column(self, name: str, measure: str) -> list[Cell]:
        methods = self._runs[name]
        first, *_ = methods[leader := next(iter(methods))]

        def per_query(method: str) -> Array:
            which = f"on {name}, the runs of {leader} and {method}"
            return np.mean([s.per_query(measure)[order_like(first, s, which)] for s in methods[method]], axis=0)

        by_query = {method: per_query(method) for method in methods}
        seeds = {method: [mean_of(scores, measure) for scores in methods[method]] for method in methods}
        highest, cells = max(map(np.mean, seeds.values())), []
        for method, values in seeds.items():
            mean, std = float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None
            tests: list[Difference | None] = []
            if method != self._baseline and (theirs := seeds.get(self._baseline)):
                size, gaps = mean - float(np.mean(theirs)), by_query[method] - by_query[self._baseline]
                tests = [
                    judged(size, welch_p_value(values, theirs)) if min(len(values), len(theirs)) > 1 else None,
                    judged(size, paired_p_value(gaps, first.query_ids, weights_of(first, measure))),
                ]
            cells.append(Cell(name, method, measure, values, mean, std, bool(mean >= highest - 1e-12), *tests))
        return cells

    def _summary(self, name: str) -> str:
        return next(iter(self._runs[name].values()))[0].summary

    def _table(self, name: str) -> Table:
        rows = []
        for method, measure in product(self._runs[name], self._measures):
            cell = self._cells[name, method, measure]
            gain = signed_points(cell.over_people.size, cell.over_people.verdict) if cell.over_people else ""
            verdicts = [
                SHORT_WORDS[d.verdict] if d else "needs two seeds each" * bool(gain)
                for d in (cell.over_seeds, cell.over_people)
            ]
            lead = [str(method), str(len(cell.seeds))] if measure == self._measures[0] else ["", ""]
            score = cell.text() + " *" * cell.best
            rows.append(
                [*lead, heading(measure, self._ap), score, gain or "baseline" * (method == self._baseline), *verdicts]
            )
        return Table(
            [name, "seeds", "", "score, %", "difference", "over seeds", "over people"], rows, self._summary(name)
        )
