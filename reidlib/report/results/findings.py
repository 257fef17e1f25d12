"""Every notebook's record, gathered into the report's tables and their verdicts."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from reidlib.checks.errors import InputError
from reidlib.core.comparison import TESTED, Comparison, Difference
from reidlib.core.scores import Scores
from reidlib.core.uncertainty import Interval, interval
from reidlib.report import released
from reidlib.report.results.prose import Differences, as_printed, points
from reidlib.report.results.record import Pair, Record, records_in

BASELINE = "euclidean"
NO_GAIN = Difference("unclear", 0)


class Findings(Record):
    """The records in the run's folder, as one. Among them must be one for each of `notebooks`.

    A comparison belongs to the table of its first method, and each table is one family for Holm's correction.
    A table's baseline is that of its first comparison.
    """

    def __init__(self, out: Path, data_hash: str, notebooks: Iterable[str] = ()) -> None:
        super().__init__(data_hash)
        records = records_in(out)
        self.notebooks = list(dict.fromkeys([*notebooks, *records]))
        stale = [name for name in self.notebooks if name not in records or records[name].data_hash != data_hash]
        if stale:
            raise InputError(
                f"first run {', '.join(stale)}, as {out} holds no record of them on this notebook's data. "
                "Set data in the first notebook only, and run them in order"
            )
        for notebook in self.notebooks:
            record = records.pop(notebook)
            record.require_own_names(notebook, records)
            self.methods |= {name: result for name, result in record.methods.items() if name not in self.methods}
            self.notes |= record.notes
            self.formats |= record.formats
            self.skipped |= record.skipped
            self.labels |= record.labels
            self.pairs += record.pairs
            self.warnings += [warning for warning in record.warnings if warning not in self.warnings]
        for name in sorted({*chain(*self.pairs)} - {*self.methods, *self.skipped}):
            self.warnings.append(f"a notebook compares {name!r}, but none scores a method of that name")

        self.rows: dict[str, list[str]] = {}
        self.tests: dict[Pair, Comparison] = {}
        for table in dict.fromkeys(result.table for result in self.methods.values()):
            names = [name for name, result in self.methods.items() if result.table == table]
            declared = [(a, b) for a, b in self.pairs + released.PAIRS if a in names and b in self.methods]
            baseline = declared[0][1] if declared else names[0]
            others = [name for name in names if name != baseline]
            pairs = dict.fromkeys([(name, baseline) for name in others] + declared)
            self.rows[table] = [baseline, *others]
            if pairs:
                self.tests |= dict.fromkeys(pairs, self.tested(*pairs))

    def tested(self, *pairs: Pair) -> Comparison:
        """Those pairs, as one family."""
        return Comparison({name: self.methods[name].scores for name in chain(*pairs)}, pairs[0][1], pairs)

    def compared(self, name: str, against: str) -> Differences:
        """In top-1 and mAP, as printed. A pair that no notebook declared is tested by itself."""
        if (name, against) not in self.tests and (against, name) in self.tests:
            return {measure: found.reversed() for measure, found in self.compared(against, name).items()}
        try:
            return as_printed(self.tests.get((name, against)) or self.tested((name, against)), name, against)
        except (KeyError, InputError):  # one was left out, or was scored on a sample
            return dict.fromkeys(TESTED, Difference("unavailable"))

    def gain(self, name: str, against: str = BASELINE) -> Difference:
        return self.compared(name, against)["mAP"]

    @cached_property
    def own_camera_last(self) -> dict[str, Any]:
        """Each ranked method's `Scores` on those terms, and its gain over the baseline's. Without cameras, none."""
        last: dict = {name: self.methods[name].scores.own_camera_last for name in self.ranking()}
        if not all(last.values()):
            return {}
        tests = Comparison(last, BASELINE)
        return {name: (last[name], NO_GAIN if name == BASELINE else tests.printed(name)) for name in last}

    def ranking(self) -> list[str]:
        """The methods by mAP, highest first. An ablation's rows are parts of a method, and are left out."""
        whole = [name for name, result in self.methods.items() if result.table != "ablation"]
        return sorted(whole, key=lambda name: -round(self.methods[name].scores.mean_ap, 9))


def gap_interval(first: Scores, second: Scores, measure: str = "mAP") -> Interval:
    """Of the first's lead over the second, on the same queries."""
    return interval(first.per_query(measure) - second.per_query(measure), first.query_ids)


def gap_bounds(first: Scores, second: Scores) -> list[str]:
    """That interval in points, as printed. A single identity has none."""
    return [points(bound) for bound in gap_interval(first, second) if not math.isnan(bound)]
