"""A paper's main table: named methods, each trained with several seeds, on several data sets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, product
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from reidlib.checks.errors import InputError
from reidlib.core.comparison import (
    SHORT_WORDS,
    Differences,
    Measures,
    corrected,
    judged,
    measures_to_test,
    methods_in_words,
    paired_difference,
    paired_scores,
    paper_heading,
    signed_points,
    warnings_of,
    with_caption,
    without_advice,
)
from reidlib.core.scores import Scores, heading, mean_of
from reidlib.core.table import Json, Latex, ShownAsTables, Table, escape
from reidlib.core.uncertainty import ROUNDING, welch_p_value

Baselines = str | Mapping[str, str] | None
Key = tuple[str, str, str]  # a data set, a method and a measure

MARK_OF_PEOPLE = "p+ and p- mark a clear gain or loss over people (a paired test, with Holm's correction)."
MARK_OF_SEEDS = "s+ and s- mark one over seeds (Welch's t-test, corrected alike)."
TESTS = (
    "Two tests, each with Holm's correction over the whole table. "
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
    std: float | None  # over the seeds; with one seed, over the trials
    best: bool

    def spread(self) -> str:
        return "" if self.std is None else f" ± {100 * self.std:.1f}"


def compare_runs(runs: Runs, baseline: Baselines = None, *, measures: Measures = None) -> MainTable:
    """Summarise methods that were each trained several times, and test each against a baseline.

    Parameters
    ----------
    runs : dict
        For each data set's name, a dict with each method's list of `Scores`, one for each seed.
    baseline : str or dict, default the first method
        A dict gives some methods a baseline of their own, as in `{"Ours + re-ranking": "Ours"}`.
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

    def __init__(self, runs: Runs, baseline: Baselines, measures: Measures) -> None:
        everything: list[Any] = []
        for methods in runs.values() if isinstance(runs, Mapping) else ():
            for seeds in methods.values() if isinstance(methods, Mapping) else [None]:
                everything += seeds if isinstance(seeds, Sequence) and seeds else [None]  # None is refused below
        if not everything or not all(isinstance(scores, Scores) for scores in everything):
            raise InputError("compare_runs takes {data set: {method: [the Scores of each seed]}}")
        self._runs = {data_set: methods for data_set, methods in runs.items() if methods}
        self._methods = list(dict.fromkeys(chain(*runs.values())))
        self._baseline = baseline if baseline and isinstance(baseline, str) else self._methods[0]
        own = dict(baseline) if isinstance(baseline, Mapping) else {}
        self._against = {method: own.get(method, self._baseline) for method in self._methods}
        if not {*own, *self._against.values()} <= {*self._methods}:
            raise InputError(f"the baseline must be one of the methods {', '.join(map(repr, self._methods))}")
        self._ap = everything[0].ap
        self._warnings = warnings_of(everything)
        self._measures = measures_to_test(everything, measures)
        self._summaries: dict[str, str] = {}
        self._cells: dict[Key, Cell] = {}
        self._over_seeds: Differences = {}
        self._over_people: Differences = {}
        for data_set, measure in product(self._runs, self._measures):
            self._add_column(data_set, measure)
        self._over_seeds = corrected(self._over_seeds)
        self._over_people = corrected(self._over_people)

    def to_dict(self) -> Json:
        """For JSON: under "cells", each data set, method and measure, with its seeds' scores and both tests."""
        cells = [cell._asdict() for cell in self._cells.values()]
        for cell in cells:
            cell["against"] = self._against[cell["method"]]
            cell["made_by"] = self._runs[cell["data_set"]][cell["method"]][0].scope.method
        for name, tests in ("over_seeds", self._over_seeds), ("over_people", self._over_people):
            for key, cell in zip(self._cells, cells, strict=True):
                cell[name] = tests[key]._asdict() if key in tests else None
        return {
            "baseline": self._baseline,
            "ap": self._ap,
            "cells": cells,
            "summaries": self._summaries,
            "tests": TESTS,
        }

    def to_latex(self, caption: bool | str = False) -> str:
        """A tabular for booktabs, with the best mean in bold. With `caption`, a whole table that gives the protocol."""
        width = 2 * len(self._measures)  # a number stands in one column, and its spread and marks in the next
        groups = "".join(rf" & \multicolumn{{{width}}}{{c}}{{{escape(name)}}}" for name in self._runs)
        starts = range(2, 2 + width * len(self._runs), width)
        rules = "".join(rf"\cmidrule(lr){{{start}-{start + width - 1}}}" for start in starts)
        header: list[str] = [Latex(f"{groups} \\\\\n{rules}\nMethod")]  # the data sets, above the row of measures
        rows = [[method] for method in self._methods]
        for data_set, measure in product(self._runs, self._measures):
            header.append(Latex(rf"\multicolumn{{2}}{{c}}{{{escape(paper_heading(measure))}}}"))
            for row in rows:
                row.append(Latex(self._latex((data_set, row[0], measure))))
        tabular = Table(header, rows, columns="l" + "r@{}l" * (len(header) - 1)).to_latex()
        said = [f"{data_set}: {without_advice(summary)}" for data_set, summary in self._summaries.items()]
        said += [f"Scores are in %, and mAP is the {self._ap} kind.", self._spreads(), self._methods_in_words()]
        if self._over_people:
            said += [self._baselines(), "The best mean is bold.", MARK_OF_PEOPLE]
        if self._over_seeds:
            said.append(MARK_OF_SEEDS)
        return with_caption(tabular, " ".join(said + self._warnings), caption)

    def _methods_in_words(self) -> str:
        results = {
            method: [scores for methods in self._runs.values() for scores in methods.get(method, ())]
            for method in self._methods
        }
        return methods_in_words(results)

    def _spreads(self) -> str:
        over = {"seeds" if len(cell.seeds) > 1 else "trials" for cell in self._cells.values() if cell.std is not None}
        if len(over) > 1:
            return "Mean ± sample standard deviation over seeds, or over trials where there is one seed."
        return "".join(f"Mean ± sample standard deviation over {what}." for what in over)

    def _baselines(self) -> str:
        own = [f"{method} against {other}" for method, other in self._against.items() if other != self._baseline]
        return f"Rows are tested against {self._baseline}" + (f", except: {'; '.join(own)}." if own else ".")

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
            std = stdev(seeds) if len(seeds) > 1 else methods[method][0].std(measure)
            is_best = fmean(seeds) >= highest - ROUNDING
            self._cells[key] = Cell(*key, seeds, fmean(seeds), None if np.isnan(std) else std, is_best)
            baseline = self._against[method]
            if method != baseline and baseline in methods:
                found = paired_difference(by_query[method] - by_query[baseline], first, measure, most_tests)
                self._over_people[key] = found
                if len(seeds) > 1 and len(by_seed[baseline]) > 1:
                    self._over_seeds[key] = judged(found.size, welch_p_value(seeds, by_seed[baseline]))

    def _latex(self, key: Key) -> str:
        if key not in self._cells:
            return "-- & "
        cell = self._cells[key]
        mean = f"{100 * cell.mean:.1f}"
        if cell.best and len(self._methods) > 1:
            mean = rf"\textbf{{{mean}}}"
        marks = ""
        for letter, tests in ("s", self._over_seeds), ("p", self._over_people):
            if key in tests and tests[key].verdict != "unclear":
                marks += letter + ("+" if tests[key].size > 0 else "-")
        spread = "" if cell.std is None else rf"{{\scriptsize\,$\pm$\,{100 * cell.std:.1f}}}"
        return f"{mean} & {spread}" + (f"$^{{{marks}}}$" if marks else "")

    def _tables(self) -> list[Table]:
        tables = []
        for data_set, methods in self._runs.items():
            header = [data_set, "seeds", "", "score, %", "difference", "over seeds", "over people"]
            rows = [self._row(self._cells[key]) for key in product([data_set], methods, self._measures)]
            tables.append(Table(header, rows, self._summaries[data_set] + "\n"))
        last = tables.pop()
        said = [self._methods_in_words(), self._baselines(), f"* The best mean. {self._spreads()}"]
        said += [TESTS.replace(". Over", ".\nOver"), *self._warnings]
        return [*tables, replace(last, footnote="\n".join([last.footnote, *filter(None, said)]))]

    def _row(self, cell: Cell) -> list[object]:
        row: list[object] = [cell.method, len(cell.seeds)] if cell.measure == self._measures[0] else ["", ""]
        row += [heading(cell.measure, self._ap), f"{100 * cell.mean:.1f}{cell.spread()}" + (" *" if cell.best else "")]
        key = cell.data_set, cell.method, cell.measure
        if key not in self._over_people:
            return [*row, "baseline" if cell.method == self._against[cell.method] else "", "", ""]
        verdict, size, _ = self._over_people[key]
        over_seeds = SHORT_WORDS[self._over_seeds[key].verdict] if key in self._over_seeds else "needs two seeds each"
        return [*row, signed_points(size, verdict), over_seeds, SHORT_WORDS[verdict]]
