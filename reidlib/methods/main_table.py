"""A paper's main table: named methods, each trained with several seeds, on several data sets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, product
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from reidlib.checks.errors import InputError
from reidlib.core.comparison import (
    SHORT_WORDS,
    Differences,
    Measures,
    corrected,
    judged,
    measures_to_test,
    paired_difference,
    paired_scores,
    signed_points,
)
from reidlib.core.scores import Scores, heading, mean_of
from reidlib.core.table import Json, Latex, ShownAsTables, Table, escape
from reidlib.core.uncertainty import ROUNDING, welch_p_value

MARKS = "s+ and s- mark a clear gain or loss against the baseline over seeds; p+ and p-, over people."
CAVEAT = (
    "Mean ± sample standard deviation over seeds, in %. Two tests, each with Holm's correction over the whole table. "
    "Over seeds (Welch's t-test): would the difference survive training again? It takes these people as given. "
    "Over people (paired, on the mean of the seeds): would it survive other people? It takes these seeds as given."
)


Runs = Mapping[str, Mapping[str, Sequence[Scores]]]  # by data set and method: the scores of each seed


class Cell(NamedTuple):
    data_set: str
    method: str
    measure: str
    seeds: list[float]
    mean: float
    std: float | None
    best: bool

    def text(self) -> str:
        return f"{100 * self.mean:.1f}" + ("" if self.std is None else f" ± {100 * self.std:.1f}")


def compare_runs(runs: Runs, baseline: str | None = None, *, measures: Measures = None) -> MainTable:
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
    return MainTable(runs, baseline, measures)


class MainTable(ShownAsTables):
    """What `compare_runs` returns. It prints as a table for each data set, with a star for the best mean.

    Examples
    --------
    >>> table = reidlib.compare_runs({"Demo": {"Ours": [reidlib.Pipeline().evaluate(data)]}})
    >>> table.to_dict()["baseline"]
    'Ours'
    """

    def __init__(self, runs: Runs, baseline: str | None, measures: Measures) -> None:
        everything: list = []
        for methods in runs.values() if isinstance(runs, Mapping) else ():
            for seeds in methods.values() if isinstance(methods, Mapping) else [None]:
                everything += seeds if isinstance(seeds, Sequence) and seeds else [None]  # None is refused below
        if not everything or not all(isinstance(scores, Scores) for scores in everything):
            raise InputError("compare_runs takes {data set: {method: [the Scores of each seed]}}")
        self._runs = {data_set: methods for data_set, methods in runs.items() if methods}
        self._methods = list(dict.fromkeys(chain(*runs.values())))
        self._baseline = baseline or self._methods[0]
        if self._baseline not in self._methods:
            raise InputError(f"the baseline must be one of the methods {', '.join(map(repr, self._methods))}")
        self._ap = everything[0].ap
        self._measures = measures_to_test(everything, measures)
        self._summaries: dict[str, str] = {}
        self._cells: dict[tuple, Cell] = {}  # this and the tests are by data set, method and measure
        self._over_seeds: Differences = {}
        self._over_people: Differences = {}
        for data_set, measure in product(self._runs, self._measures):
            self._add_column(data_set, measure)
        self._over_seeds = corrected(self._over_seeds)
        self._over_people = corrected(self._over_people)

    def to_dict(self) -> Json:
        """For JSON: under "cells", each data set, method and measure, with its seeds' scores and both tests."""
        cells = [cell._asdict() for cell in self._cells.values()]
        for name, tests in ("over_seeds", self._over_seeds), ("over_people", self._over_people):
            for key, cell in zip(self._cells, cells, strict=True):
                cell[name] = tests[key]._asdict() if key in tests else None
        return {
            "baseline": self._baseline,
            "ap": self._ap,
            "cells": cells,
            "summaries": self._summaries,
            "tests": CAVEAT,
        }

    def to_latex(self) -> str:
        """A tabular for the booktabs package. The best mean is bold; a comment above it explains the marks."""
        groups = "".join(rf" & \multicolumn{{{len(self._measures)}}}{{c}}{{{escape(name)}}}" for name in self._runs)
        header: list[str] = [Latex(groups + " \\\\\n")]  # a row of data sets, above the row of measures
        rows = [[method] for method in self._methods]
        for data_set, measure in product(self._runs, self._measures):
            header.append(heading(measure, self._ap))
            for row in rows:
                row.append(Latex(self._latex((data_set, row[0], measure))))
        return f"% {CAVEAT}\n% {MARKS}\n" + Table(header, rows).to_latex()

    def _add_column(self, data_set: str, measure: str) -> None:
        methods = self._runs[data_set]
        leader = next(iter(methods))
        first = methods[leader][0]
        self._summaries[data_set] = first.summary
        by_query, by_seed = {}, {}
        for method, results in methods.items():
            names = f"on {data_set}, the runs of {leader} and {method}"
            by_query[method] = np.mean([paired_scores(first, scores, measure, names) for scores in results], axis=0)
            by_seed[method] = [mean_of(scores, measure) for scores in results]
        most_tests = len(self._runs) * len(self._measures) * (len(self._methods) - 1)
        highest = max(map(fmean, by_seed.values()))
        for method, seeds in by_seed.items():
            key = data_set, method, measure
            std = stdev(seeds) if len(seeds) > 1 else None
            self._cells[key] = Cell(*key, seeds, fmean(seeds), std, fmean(seeds) >= highest - ROUNDING)
            if method != self._baseline and self._baseline in methods:
                found = paired_difference(by_query[method] - by_query[self._baseline], first, measure, most_tests)
                self._over_people[key] = found
                if len(seeds) > 1 and len(by_seed[self._baseline]) > 1:
                    self._over_seeds[key] = judged(found.size, welch_p_value(seeds, by_seed[self._baseline]))

    def _latex(self, key: tuple) -> str:
        if key not in self._cells:
            return "--"
        text = escape(self._cells[key].text())
        if self._cells[key].best:
            text = rf"\textbf{{{text}}}"
        marks = ""
        for letter, tests in ("s", self._over_seeds), ("p", self._over_people):
            if key in tests and tests[key].verdict != "unclear":
                marks += letter + ("+" if tests[key].size > 0 else "-")
        return f"{text}$^{{{marks}}}$" if marks else text

    def _tables(self) -> list[Table]:
        tables = []
        for data_set, methods in self._runs.items():
            header = [data_set, "seeds", "", "score, %", "difference", "over seeds", "over people"]
            rows = [self._row(self._cells[key]) for key in product([data_set], methods, self._measures)]
            tables.append(Table(header, rows, self._summaries[data_set] + "\n"))
        last = tables.pop()
        caveat = "\n* The best mean. " + CAVEAT.replace(". Over", ".\nOver")
        return [*tables, replace(last, footnote=last.footnote + caveat)]

    def _row(self, cell: Cell) -> list:
        row = [cell.method, len(cell.seeds)] if cell.measure == self._measures[0] else ["", ""]
        row += [heading(cell.measure, self._ap), cell.text() + (" *" if cell.best else "")]
        key = cell.data_set, cell.method, cell.measure
        if key not in self._over_people:
            return [*row, "baseline" if cell.method == self._baseline else "", "", ""]
        verdict, size, _ = self._over_people[key]
        over_seeds = SHORT_WORDS[self._over_seeds[key].verdict] if key in self._over_seeds else "needs two seeds each"
        return [*row, signed_points(size, verdict), over_seeds, SHORT_WORDS[verdict]]
