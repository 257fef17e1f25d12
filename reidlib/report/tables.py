"""The report's tables, which become LaTeX or HTML."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from reidlib.core.comparison import TESTED, Difference, percentages
from reidlib.core.scores import AP_KINDS, MEASURES, Scores, heading
from reidlib.core.table import Table, escape
from reidlib.report.claims import QUOTED, check_claims, is_cuhk03
from reidlib.report.findings import Differences, Findings, gap_bounds, seconds, size_of
from reidlib.report.records import Result

SIGNS = {"better": " ▲", "worse": " ▼"}
AP_COLUMNS = [*((kind, "mAP") for kind in AP_KINDS), ("standard", "mINP")]
# N images, of which Q are queries and G the gallery; T training images; D dimensions; C clusters; P components.
COMPLEXITY = {
    "euclidean": "QGD",
    "unit-length": "QGD",
    "standardised": "(T + QG)D",
    "kmeans": "(G + Q)CD + QGD/C",
    "mahalanobis": "D³ + (T + N)D² + QGD",
    "pca-mahalanobis": "D³ + TD² + NDP + QGP",
    "rerank": "N²D",
    "one-at-a-time": "G²D + QGD",
}


@dataclass
class Score:
    """A cell with a percentage, its interval, and perhaps a verdict."""

    value: str
    bounds: str
    verdict: str = ""

    def __str__(self) -> str:
        return f"{self.value} [{self.bounds}]{SIGNS.get(self.verdict, '')}"

    def to_latex(self) -> str:
        sign = f"\\{self.verdict}" if self.verdict in SIGNS else ""
        return rf"\cell{{{escape(self.value)}}}{{{escape(self.bounds)}}}{{{sign}}}"


def all_tables(findings: Findings) -> dict[str, Table]:
    """Those that have anything to say on this data."""
    tables = {name: _scores(findings, name) for name in findings.rows}
    claims = [
        [claim.number, claim.quoted, claim.found + claim.timed, claim.verdict] for claim in check_claims(findings)
    ]
    tables |= {
        "own_camera": _own_camera(findings),
        "few": _few(findings),
        "data": _data(findings),
        "ap_kinds": _ap_kinds(findings),
        "complexity": _complexity(findings),
    }
    tables = {name: table for name, table in tables.items() if table.rows}
    return tables | {
        "claims": Table(["", "The original study (quoted)", "This run", "Verdict"], claims, columns="rLLl")
    }


def scores_table(baseline: Result, others: Sequence[tuple[Result, Differences]], measures: Sequence[str]) -> Table:
    """A row for the baseline, and one for each other method, marked with its verdicts against that."""
    rows = []
    for method, differences in [(baseline, {}), *others]:
        marks = {measure: difference.verdict for measure, difference in differences.items()}
        cells = [Score(*percentages(method.scores, measure), marks.get(measure, "")) for measure in measures]
        rows.append([method.marked_label, *cells])
    caveats = dict.fromkeys(method.caveat for method, _ in [(baseline, {}), *others] if method.caveat)
    header = ["", *(heading(measure, "standard") for measure in measures)]
    return Table(header, rows, " ".join(f"† {caveat}" for caveat in caveats))


def _scores(findings: Findings, name: str) -> Table:
    first, *rest = findings.rows[name]
    others = [(findings.methods[other], findings.compared(other, first)) for other in rest]
    if name != "results" or not is_cuhk03(findings) or findings.metric != "euclidean":
        measures = [measure for measure in MEASURES if measure != "mINP" or findings.has_several_matches]
        return scores_table(findings.methods[first], others, measures)
    table = scores_table(findings.methods[first], others, ("rank1", "rank5", "rank10", "mAP"))
    rows = []
    for method, row in zip(findings.rows[name], table.rows, strict=True):
        quoted = [QUOTED[f"{method}/{measure}"] for measure in TESTED if f"{method}/{measure}" in QUOTED]
        rows.append([*row, " / ".join(quoted)])
    return replace(table, header=[*table.header, "Quoted top-1 / mAP"], rows=rows)


def _data(findings: Findings) -> Table:
    notes = findings.notes
    tested = {"gallery": "Test pool"} if notes.get("one_pool") else {"query": "Query", "gallery": "Gallery"}
    splits = {split: label for split, label in {"train": "Training", **tested}.items() if f"{split}_images" in notes}
    headings = {"images": "Images", "people": "Identities", "cameras": "Cameras", "junk": "Junk, without identity"}
    counts = [count for count in headings if any(notes[f"{split}_{count}"] for split in splits)]
    rows = [[label, *(f"{notes[f'{split}_{count}']:,}" for count in counts)] for split, label in splits.items()]
    return Table(["", *(headings[count] for count in counts)], rows, columns="l" + "r" * len(counts))


def _gain(scores: Scores, over: Scores, gain: Difference) -> Score:
    return Score(size_of(gain), ", ".join(gap_bounds(scores, over)) or "n/a", gain.verdict)


def _mean_ap(scores: Scores) -> str:
    return f"{100 * scores.mean_ap:.1f}"


def _own_camera(findings: Findings) -> Table:
    baseline = findings.baseline.name
    rows: list[list[str | Score]] = []
    for name, (last, left) in findings.own_camera_last.items():
        method = findings.methods[name]
        if name == baseline:
            rows.append([method.label, _mean_ap(method.scores), "", _mean_ap(last), ""])
            continue
        gain = _gain(method.scores, findings.methods[baseline].scores, findings.gain(name))
        gain_left = _gain(last, findings.own_camera_last[baseline][0], left)
        rows.append([method.label, _mean_ap(method.scores), gain, _mean_ap(last), gain_left])
    return Table(["", "mAP", "Gain", "Own camera last", "Gain"], rows, columns="lclcl")


def _few(findings: Findings) -> Table:
    rows = []
    for name, change in findings.few_at_a_time.items():
        method = findings.methods[name]
        if method.few:
            together, apart = method.few
            rows.append([method.label, _mean_ap(together), _mean_ap(apart), _gain(apart, together, change)])
    return Table(["", "mAP, all at once", "Ten at a time", "Change"], rows, columns="lccl")


def _ap_kinds(findings: Findings) -> Table:
    columns = AP_COLUMNS if findings.has_several_matches else [("standard", "mAP"), ("trapezoid", "mAP")]
    rows = []
    for name in dict.fromkeys([*findings.own, *findings.rows.get("results", ())]):
        method = findings.methods[name]
        rows.append([method.label, *(Score(*percentages(method.scores.with_ap(ap), m)) for ap, m in columns)])
    return Table(["", *(heading(measure, ap) for ap, measure in columns)], rows)


def _complexity(findings: Findings) -> Table:
    rows = []
    for name in dict.fromkeys([*findings.own, findings.baseline.name, *COMPLEXITY]):
        if name in findings.methods:
            cost = f"O({COMPLEXITY[name]})" if name in COMPLEXITY and name not in findings.own else ""
            rows.append([findings.methods[name].label, cost, seconds(findings.methods[name].seconds)])
    return Table(["", "Operations", "Seconds"], rows, columns="llr")
