"""The report's tables, which become LaTeX or HTML."""

from dataclasses import dataclass
from typing import Any

from reidlib.core.comparison import TESTED, Difference, percentages
from reidlib.core.scores import AP_KINDS, MEASURES, Scores, heading
from reidlib.core.table import Table, escape
from reidlib.report.results import original
from reidlib.report.results.claims import check_claims
from reidlib.report.results.findings import BASELINE, Findings, gap_bounds
from reidlib.report.results.prose import seconds, size_of

SIGNS = {"better": " ▲", "worse": " ▼"}
FEWER_MEASURES = {"results": ("rank1", "rank5", "rank10", "mAP"), "ablation": TESTED}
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
    verdict: Any = None

    def __str__(self) -> str:
        return f"{self.value} [{self.bounds}]{SIGNS.get(self.verdict, '')}"

    def to_latex(self) -> str:
        sign = f"\\{self.verdict}" if self.verdict in SIGNS else ""
        return rf"\cell{{{escape(self.value)}}}{{{escape(self.bounds)}}}{{{sign}}}"


def all_tables(findings: Findings) -> dict[str, Table]:
    tables = {name: _scores(findings, name) for name in findings.rows}
    if findings.own_camera_last:
        tables["own_camera"] = _own_camera(findings)
    claims = [[c.number, c.quoted, c.found + c.timed, c.verdict] for c in check_claims(findings)]
    return tables | {
        "data": _data(findings),
        "ap_kinds": _ap_kinds(findings),
        "complexity": _complexity(findings),
        "claims": Table(["", "The original study (quoted)", "This run", "Verdict"], claims, columns="rLLl"),
    }


def _data(findings: Findings) -> Table:
    counts = ("images", "people", "cameras", "junk")
    tested = {"gallery": "Test pool"} if findings.notes.get("one_pool") else {"query": "Query", "gallery": "Gallery"}
    rows = [
        [label, *(f"{findings.notes[f'{split}_{count}']:,}" for count in counts)]
        for split, label in {"train": "Training", **tested}.items()
        if f"{split}_images" in findings.notes
    ]
    return Table(["", "Images", "Identities", "Cameras", "Junk"], rows, columns="lrrrr")


def _scores(findings: Findings, table: str) -> Table:
    names = findings.rows[table]
    measures = FEWER_MEASURES.get(table, MEASURES)
    header = ["", *(heading(measure, "standard") for measure in measures)]
    rows = []
    for name in names:
        method = findings.methods[name]
        verdicts = {measure: found.verdict for measure, found in findings.compared(name, names[0]).items()}
        row = [method.marked_label, *(Score(*percentages(method.scores, m), verdicts.get(m)) for m in measures)]
        if table == "results":
            row.append(" / ".join(filter(None, (original.QUOTED.get(f"{name}/{measure}") for measure in TESTED))))
        rows.append(row)
    if table == "results":
        header.append("Quoted top-1 / mAP")
    return Table(header, rows, _caveats(findings, names))


def _caveats(findings: Findings, names: list[str]) -> str:
    caveats = dict.fromkeys(findings.methods[name].caveat for name in names)
    return " ".join(f"† {caveat}" for caveat in caveats if caveat)


def _own_camera(findings: Findings) -> Table:
    def cells(scores: Scores, baseline: Scores, gain: Difference) -> list:
        bounds = ", ".join(gap_bounds(scores, baseline)) or "n/a"
        return [f"{100 * scores.mean_ap:.1f}", "" if name == BASELINE else Score(size_of(gain), bounds, gain.verdict)]

    plain, (plain_last, _) = findings.methods[BASELINE].scores, findings.own_camera_last[BASELINE]
    rows = []
    for name, (last, left) in findings.own_camera_last.items():
        method = findings.methods[name]
        rows.append(
            [method.marked_label, *cells(method.scores, plain, findings.gain(name)), *cells(last, plain_last, left)]
        )
    return Table(["", "mAP", "Gain", "Own camera last", "Gain"], rows, _caveats(findings, findings.ranking()), "lclcl")


def _ap_kinds(findings: Findings) -> Table:
    rows = []
    for name in findings.rows.get("results", ()):
        method = findings.methods[name]
        rows.append([method.label, *(Score(*percentages(method.scores.with_ap(ap), m)) for ap, m in AP_COLUMNS)])
    return Table(["", *(heading(measure, ap) for ap, measure in AP_COLUMNS)], rows)


def _complexity(findings: Findings) -> Table:
    rows = [
        [findings.methods[name].label, f"O({cost})", seconds(findings.methods[name].seconds)]
        for name, cost in COMPLEXITY.items()
        if name in findings.methods
    ]
    return Table(["", "Operations", "Seconds"], rows, columns="llr")
