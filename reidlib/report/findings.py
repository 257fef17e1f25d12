"""Every notebook's record, gathered; and the verdicts that follow, in numbers and in words.

A verdict belongs to a pair of methods, and depends on no other. So it is the same in every notebook, table and page.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from reidlib.checks.errors import InputError
from reidlib.core.comparison import TESTED, Comparison, Difference, signed_points
from reidlib.core.scores import Scores, weights_of
from reidlib.core.uncertainty import Interval, interval
from reidlib.methods.metrics import METRICS
from reidlib.report.records import STUDY_NOTEBOOKS, Note, Pair, Record, apart_from, current_records, records_in

OWN_TABLE = "own"
ONLY_FEATURES = ("euclidean", "unit-length", "rerank", "k-reciprocal", "nfc", "cheb-gr")  # no cameras or training set
NOT_COMPARED = "could not be compared with {other} on this data"
IN_MEAN_AP = {
    "better": "gains {amount} points of mAP over {other}",
    "worse": "falls {amount} mAP points below {other}",
    "unclear": "is not clearly different from {other} in mAP ({size} points)",
    "unavailable": NOT_COMPARED,
}

Differences = dict[str, Difference]  # in top-1 and mAP
UNAVAILABLE: Differences = dict.fromkeys(TESTED, Difference("unavailable"))


class Baseline(NamedTuple):
    name: str
    label: str

    @classmethod
    def of(cls, metric: str) -> "Baseline":
        """Cosine distance ranks as unit length does, so the two have one name."""
        return cls("unit-length" if metric == "cosine" else metric, METRICS[metric].label)

    @property
    def phrase(self) -> str:
        """What a sentence calls it."""
        return {"Euclidean": "Euclidean distance", "Cosine": "cosine distance"}.get(self.label, "the baseline")


class Findings(Record):
    """The records in a run's folder, as one.

    Attributes
    ----------
    notebooks : list of str
        Those that have recorded anything.
    not_run : dict
        By notebook, why its results are missing. `expected` names the notebooks that should have run.
    orphans : list of str
        Notebooks that have been deleted or renamed, whose records no longer count.
    rows : dict
        By table, its methods. The first is the one that the others are tested against.
    own : list of str
        The user's methods.
    """

    def __init__(self, out: Path, data_hash: str, expected: Iterable[str] = ()) -> None:
        super().__init__(data_hash)
        stored = records_in(out)
        records = current_records(out, stored, data_hash)
        self.notebooks = list(records)
        self.not_run = {name: "has not run on this data" for name in expected if name not in records}
        for name in STUDY_NOTEBOOKS[:-1]:
            if name in records and not records[name].finished:
                self.not_run[name] = "has not run to its end"
        self.orphans = [name for name, record in stored.items() if record.is_orphan(out)]
        self._verdicts: dict[Pair, Differences] = {}
        tables: dict[str, list[str]] = {OWN_TABLE: []}
        ours = set()
        gathered: dict[str, Record] = {}
        # A notebook comes before its copies, so that it keeps its names.
        for notebook in sorted(records, key=lambda name: records[name].study != name):
            record = records[notebook]
            for earlier in gathered.values():
                if earlier.study == record.study:
                    record = apart_from(record, earlier, notebook)
            record.require_own_names(notebook, gathered)
            gathered[notebook] = record
            self._add(record)
            for name, result in record.methods.items():
                tables.setdefault(result.table, []).append(name)
                if record.study in STUDY_NOTEBOOKS and result.table != OWN_TABLE:
                    ours.add(name)
        self.baseline = Baseline.of(self.metric)
        self.own = [name for name in self.methods if name not in ours and name != self.baseline.name]
        rows = {table: self._rows(table, names) for table, names in tables.items()}
        self.rows = {table: names for table, names in rows.items() if len(names) > 1}
        for name in sorted({name for pair in self.pairs for name in pair} - {*self.methods, *self.skipped}):
            self.warnings.append(f"a notebook compares {name!r}, but none scores a method of that name")

    def _add(self, record: Record) -> None:
        self.methods |= {name: result for name, result in record.methods.items() if name not in self.methods}
        self.notes |= record.notes
        self.formats |= record.formats
        self.skipped |= record.skipped
        self.labels |= record.labels
        self.pairs += record.pairs
        self.figures += record.figures
        self.warnings += [warning for warning in record.warnings if warning not in self.warnings]
        if record.metric != "euclidean":
            self.metric = record.metric

    def _rows(self, table: str, names: list[str]) -> list[str]:
        """A table that the user named starts with the baseline of its first comparison, and ours with the run's."""
        first = self.baseline.name
        if table not in ("results", "beyond", OWN_TABLE):
            first = next((second for name, second in self.pairs if name in names and second in self.methods), first)
        own_first = sorted(names, key=lambda name: name not in self.own)
        return [name for name in dict.fromkeys([first, *own_first]) if name in self.methods]

    def tested_pairs(self) -> list[Pair]:
        """Those that a table marks, or a notebook declared."""
        pairs = [(name, first) for first, *others in self.rows.values() for name in others] + self.pairs
        return [pair for pair in dict.fromkeys(pairs) if self.gain(*pair).verdict != "unavailable"]

    def compared(self, name: str, against: str) -> Differences:
        """In top-1 and mAP, as printed."""
        if name not in self.methods or against not in self.methods:
            return UNAVAILABLE
        if (name, against) not in self._verdicts:
            found = verdicts(self.methods[name].scores, self.methods[against].scores)
            self._verdicts[against, name] = {measure: _reversed(found[measure]) for measure in found}
            self._verdicts[name, against] = found
        return self._verdicts[name, against]

    def gain(self, name: str, against: str | None = None) -> Difference:
        """In mAP; by default, over the baseline."""
        return self.compared(name, against or self.baseline.name)["mAP"]

    def ranking(self) -> list[str]:
        """The methods by mAP, highest first. Those scored on a sample, or as parts of a method, are left out."""
        queries = len(self.methods[self.baseline.name].scores.query_ids)
        whole = [
            name for name, r in self.methods.items() if r.table != "ablation" and len(r.scores.query_ids) == queries
        ]
        return sorted(whole, key=lambda name: -round(self.methods[name].scores.mean_ap, 9))

    @property
    def has_several_matches(self) -> bool:
        """If no query has, mINP and the eleven-point mAP only repeat the standard one."""
        return any(result.scores.match_counts.max() > 1 for result in self.methods.values())

    def listed(self) -> list[str]:
        """The ranking, but with the user's own methods first."""
        return sorted(self.ranking(), key=lambda name: name not in self.own)

    @cached_property
    def own_camera_last(self) -> dict[str, tuple[Scores, Difference]]:
        """Each method's scores on those terms, and its gain over the baseline's. Empty if the terms change nothing."""
        last = {}
        for name in self.listed():
            scores = self.methods[name].scores.own_camera_last
            if scores is None:
                return {}
            last[name] = scores
        if len(last) < 2 or all(last[name].mean_ap == self.methods[name].scores.mean_ap for name in last):
            return {}
        return {name: (last[name], verdicts(last[name], last[self.baseline.name])["mAP"]) for name in last}

    @cached_property
    def few_at_a_time(self) -> dict[str, Difference]:
        """What each method that uses the other queries gains in mAP, or loses, when it is given few at a time."""
        tried = {name: self.methods[name].few for name in self.listed()}
        return {name: verdicts(few.apart, few.together)["mAP"] for name, few in tried.items() if few}

    def leaders(self) -> dict[str, str]:
        """The best method in mAP: of all; of those that answer a query alone; and of those that need only features."""
        ranking = self.ranking()
        found = {
            "batch": ranking[0],
            "alone": next(n for n in ranking if self.methods[n].alone or n == self.baseline.name),
        }
        bare = [name for name in ranking if name in ONLY_FEATURES]
        if bare and self.baseline.name in ONLY_FEATURES:
            found["bare"] = bare[0]
        return found

    def headline(self) -> str:
        """What won, by how much, and how surely: the sentences that open the paper and the front page."""
        ranking, plain = self.ranking(), self.methods[self.baseline.name].scores
        said = [f"This is incomplete, as it lacks {', '.join(self.not_run)}."] if self.not_run else []
        if len(ranking) == 1:
            return " ".join([*said, f"Only {self.baseline.phrase} has been scored: its mAP is {plain.mean_ap:.1%}."])
        winner, second = ranking[:2]
        own = next((name for name in ranking if name in self.own), winner)
        if own != winner:
            method, gain = self.methods[own], in_mean_ap(self.gain(own), self.baseline.phrase)
            said.append(f"{method.label} has an mAP of {method.scores.mean_ap:.1%}, and {gain}.")
        if winner == self.baseline.name:
            scored = f"Of the {len(ranking)} methods scored"
            said.append(f"{scored}, {self.baseline.phrase} has the highest mAP: {plain.mean_ap:.1%}.")
        else:
            said += self._lead(winner, second, len(ranking))
        return " ".join(said)

    def _lead(self, winner: str, second: str, methods: int) -> list[str]:
        best, plain, gain = self.methods[winner], self.methods[self.baseline.name].scores, self.gain(winner)
        bounds = " to ".join(gap_bounds(best.scores, plain)) or "unknown"
        sure = "a clear gain" if gain.verdict == "better" else "which could be chance"
        said = [
            f"{best.label} has the highest mAP of the {methods} methods scored: {best.scores.mean_ap:.1%}, "
            f"against {plain.mean_ap:.1%} for {self.baseline.phrase}. "
            f"That is {size_of(gain)} points (95% interval {bounds}), {sure}."
        ]
        if (
            winner != "unit-length"
            and self.baseline.name == "euclidean"
            and self.gain("unit-length").verdict == "better"
        ):
            left = self.gain(winner, "unit-length")
            said.append(
                f"Over cosine distance, which is the stronger baseline here, the difference is {size_of(left)}."
            )
        if self.own_camera_last:
            _, left = self.own_camera_last[winner]
            said.append(
                f"With the query's own camera ranked last, its gain over {self.baseline.phrase} is {size_of(left)}."
            )
        if second != self.baseline.name:
            lead = self.gain(winner, second)
            sure = "clear" if lead.verdict == "better" else "not clear"
            said.append(f"Its lead over the next, {self.methods[second].label}, is {sure} ({size_of(lead)}).")
        return said


def verdicts(first: Scores, second: Scores) -> Differences:
    """The first's lead in top-1 and mAP, as printed. The two paired tests share Holm's correction."""
    try:
        test = Comparison({"first": first, "second": second}, "second", measures=TESTED)
    except InputError:  # one was scored on a sample
        return UNAVAILABLE
    return {measure: test.printed("first", measure) for measure in TESTED}


def _reversed(difference: Difference) -> Difference:
    opposite = {"better": "worse", "worse": "better"}
    return difference._replace(verdict=opposite.get(difference.verdict, difference.verdict), size=-difference.size)


def gap_interval(first: Scores, second: Scores, measure: str = "mAP") -> Interval:
    """Of the first's lead over the second, on the same queries."""
    return interval(first.per_query(measure) - second.per_query(measure), first.query_ids, weights_of(first, measure))


def gap_bounds(first: Scores, second: Scores) -> list[str]:
    """That interval in points, as printed. A single identity has none."""
    return [points(bound) for bound in gap_interval(first, second) if not math.isnan(bound)]


def points(difference: float, verdict: str = "unclear") -> str:
    return signed_points(difference, verdict).replace("-", "−")


def size_of(difference: Difference) -> str:
    return points(difference.size, difference.verdict)


def seconds(duration: float) -> str:
    return f"{duration:,.0f}" if duration >= 9.95 else f"{duration:#.2g}"


def formatted(value: Note, style: str) -> str:
    """In one of the styles that `Study.note` describes."""
    match style, value:
        case "percent", int() | float():
            return f"{value:.1%}"
        case "points", int() | float():
            return points(float(value)).removeprefix("+")
        case "signed points", int() | float():
            return points(float(value))
        case "", float():
            return f"{value:.2g}"
        case "", int():
            return f"{value:,}"
    return format(value, style)


def comparison_phrase(differences: Differences, other: str) -> str:
    """What follows the first method's name in a sentence, calling the second `other`."""
    top1, mean_ap = differences["rank1"], differences["mAP"]
    in_top1, in_map = f"in top-1 ({size_of(top1)} points)", f"in mAP ({size_of(mean_ap)} points)"
    match top1.verdict, mean_ap.verdict:
        case _, "unavailable":
            return NOT_COMPARED.format(other=other)
        case "unclear", "unclear":
            return f"shows no clear difference from {other} {in_top1} or {in_map}"
        case "unclear", _:
            return f"is {mean_ap.verdict} than {other} {in_map}, with no clear difference {in_top1}"
        case _, "unclear":
            return f"is {top1.verdict} than {other} {in_top1}, with no clear difference {in_map}"
    if top1.verdict == mean_ap.verdict:
        return f"is {top1.verdict} than {other} {in_top1} and {in_map}"
    return f"is {top1.verdict} than {other} {in_top1}, but {mean_ap.verdict} {in_map}"


def in_mean_ap(difference: Difference, other: str) -> str:
    """Like `comparison_phrase`, but of mAP alone, and shorter."""
    size = size_of(difference)
    return IN_MEAN_AP[difference.verdict].format(other=other, size=size, amount=size.lstrip("+−"))
