"""Every notebook's record, gathered into the report's tables and their verdicts."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from reidlib.checks.errors import InputError
from reidlib.report import released
from reidlib.report.results.record import Result, records_in
from reidlib.scoring.compare import TESTED, Comparison, Difference
from reidlib.scoring.scores import Scores
from reidlib.scoring.uncertainty import interval


class Findings:
    """Reads `records/` in the run's folder, which must hold one for each of `notebooks`.

    A comparison belongs to the table of its first method, and each table is one family for Holm's correction.
    A table's baseline is that of its first comparison.
    """

    def __init__(self, out: Path, data_hash: str, notebooks: Iterable[str] = released.NOTEBOOKS) -> None:
        self.data_hash = data_hash
        self.methods: dict[str, Result] = {}
        self.notes: dict[str, Any] = {}
        self.formats: dict[str, str] = {}
        self.skipped: dict[str, str] = {}
        self.labels: dict[str, str] = {}
        records = records_in(out)
        order = list(dict.fromkeys([*notebooks, *records]))
        stale = [name for name in order if name not in records or records[name].data_hash != data_hash]
        if stale:
            raise InputError(
                f"first run {', '.join(sorted(stale))}, as {out} holds no record of them on this notebook's data. "
                "Set data in the first notebook only, and run them in order"
            )
        for number, notebook in enumerate(order):
            record = records[notebook]
            record.require_own_names(notebook, {earlier: records[earlier] for earlier in order[:number]})
            self.methods |= {name: result for name, result in record.methods.items() if name not in self.methods}
            self.notes |= record.notes
            self.formats |= record.formats
            self.skipped |= record.skipped
            self.labels |= record.labels
        self.warnings = list(dict.fromkeys(warning for record in records.values() for warning in record.warnings))
        declared = [(a, b) for notebook in order for a, b in records[notebook].pairs]
        unknown = sorted({name for pair in declared for name in pair} - {*self.methods, *self.skipped})
        self.warnings += [f"a notebook compares {name!r}, but none scores a method of that name" for name in unknown]

        self.rows: dict[str, list[str]] = {}
        self.pairs: dict[str, list[tuple[str, str]]] = {}
        self._tested: dict[tuple[str, str], Comparison] = {}
        for table in dict.fromkeys(result.table for result in self.methods.values()):
            names = [name for name, result in self.methods.items() if result.table == table]
            further = [(a, b) for a, b in declared + released.PAIRS if a in names and b in self.methods]
            baseline = further[0][1] if further else names[0]
            others = [name for name in names if name != baseline]
            pairs = list(dict.fromkeys([(name, baseline) for name in others] + further))
            scores = {name: self.methods[name].scores for name in chain([baseline], *pairs)}
            self.rows[table] = [baseline, *others]
            self.pairs[table] = pairs
            self._tested |= dict.fromkeys(pairs, Comparison(scores, baseline, pairs))

    def compared(self, name: str, against: str, printed: bool = False) -> dict[str, Difference]:
        """In top-1 and mAP, exactly or as printed. A pair that no notebook declared is tested by itself."""
        if (name, against) not in self._tested and (against, name) in self._tested:
            return {measure: found.reversed() for measure, found in self.compared(against, name, printed).items()}
        if (name, against) not in self._tested:
            try:
                self._tested[name, against] = Comparison({n: self.methods[n].scores for n in (against, name)}, against)
            except (KeyError, InputError):  # one was left out, or was scored on a sample
                return dict.fromkeys(TESTED, Difference("unavailable"))
        table = self._tested[name, against]
        return {m: (table.printed if printed else table.difference)(name, m, against) for m in TESTED}

    @cached_property
    def with_own_camera_last(self) -> Comparison | None:
        """Every ranked method against Euclidean distance, as one family. None without cameras."""
        last = {name: self.methods[name].scores.own_camera_last for name in self.ranking()}
        found = {name: scores for name, scores in last.items() if scores}
        return Comparison(found, "euclidean") if "euclidean" in found and len(found) > 1 else None

    def ranking(self) -> list[str]:
        """The methods by mAP, highest first. An ablation's rows are parts of a method, and are left out."""
        whole = {name: result.scores.mean_ap for name, result in self.methods.items() if result.table != "ablation"}
        return sorted(whole, key=lambda name: -round(whole[name], 9))


def gap_interval(first: Scores, second: Scores, measure: str = "mAP") -> tuple[float, float]:
    """Of the first's lead over the second, on the same queries."""
    return interval(first.per_query(measure) - second.per_query(measure), first.query_ids)
