"""The report's tables, which become LaTeX or HTML."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from reidlib.report.results import original
from reidlib.report.results.claims import check_claims
from reidlib.report.results.findings import Findings, gap_interval
from reidlib.report.results.prose import points, seconds
from reidlib.scoring.compare import TESTED, Comparison, Difference, percentages
from reidlib.scoring.markup import escape
from reidlib.scoring.scores import AP_KINDS, MEASURES, heading
from reidlib.scoring.table import Table as PlainTable

SIGNS = {"better": " ▲", "worse": " ▼"}
HEADLINE = ("rank1", "rank5", "rank10", "mAP")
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


class Score(NamedTuple):
    """A cell with a percentage, its interval, and perhaps a verdict."""

    value: str
    bounds: str
    verdict: str = ""

    def __str__(self) -> str:
        return f"{self.value} [{self.bounds}]{SIGNS.get(self.verdict, '')}"

    def to_latex(self) -> str:
        sign = f"\\{self.verdict}" if self.verdict in SIGNS else ""
        return rf"\cell{{{escape(self.value)}}}{{{escape(self.bounds)}}}{{{sign}}}"


@dataclass(frozen=True, repr=False)
class Table(PlainTable):
    against: str = "the first row"  # what its verdicts compare with

    def for_page(self, title: str, is_prose: bool) -> dict[str, Any]:
        """mAP comes first, where a phone shows it."""
        order = sorted(range(len(self.header)), key=lambda n: n > 0 and not self.header[n].startswith("mAP"))
        header, *rows = ([str(row[n]) for n in order] for row in (self.header, *self.rows))
        return vars(self) | {"title": title, "is_prose": is_prose, "header": header, "rows": rows}


def all_tables(findings: Findings) -> dict[str, Table]:
    tables = {"data": _data(findings)} | {name: _scores(findings, name) for name in findings.rows}
    if findings.with_own_camera_last:
        tables["own_camera"] = _own_camera(findings, findings.with_own_camera_last)
    claims = [
        [n, claim.quoted, claim.found + claim.timed, claim.verdict] for n, claim in enumerate(check_claims(findings), 1)
    ]
    return tables | {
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
    measures = {"results": HEADLINE, "ablation": TESTED}.get(table, MEASURES)
    header = ["", *(heading(measure, "standard") for measure in measures)]
    rows: list[list[Any]] = []
    for name in names:
        method = findings.methods[name]
        verdicts = {} if name == names[0] else {m: d.verdict for m, d in findings.compared(name, names[0]).items()}
        rows.append(
            [method.marked_label, *(Score(*percentages(method.scores, m), verdicts.get(m, "")) for m in measures)]
        )
    if table == "results":
        header.append("Quoted top-1 / mAP")
        for name, row in zip(names, rows, strict=True):
            quoted = original.SCORES.get(name)
            row.append(" / ".join(quoted.get(measure, "–") for measure in TESTED) if quoted else "")
    return Table(header, rows, _caveats(findings, names))


def _caveats(findings: Findings, names: list[str]) -> str:
    caveats = dict.fromkeys(findings.methods[name].caveat for name in names)
    return " ".join(f"† {caveat}" for caveat in caveats if caveat)


def _own_camera(findings: Findings, last: Comparison) -> Table:
    def cells(scores: Any, baseline: Any, gain: Difference | None) -> list[Any]:
        low, high = gap_interval(scores, baseline)
        bounds = "n/a" if math.isnan(low) else f"{points(low)}, {points(high)}"
        return [
            f"{100 * scores.mean_ap:.1f}",
            Score(points(gain.size, gain.verdict), bounds, gain.verdict) if gain else "",
        ]

    plain = findings.methods["euclidean"].scores
    rows = []
    for name in findings.ranking():
        method = findings.methods[name]
        if method.scores.own_camera_last:
            gain = fair_gain = None
            if name != "euclidean":
                gain = findings.compared(name, "euclidean", printed=True)["mAP"]
                fair_gain = last.printed(name, "mAP")
            fair = cells(method.scores.own_camera_last, plain.own_camera_last, fair_gain)
            rows.append([method.marked_label, *cells(method.scores, plain, gain), *fair])
    header = ["", "mAP", "Gain", "Own camera last", "Gain"]
    return Table(header, rows, _caveats(findings, findings.ranking()), "lclcl", "Euclidean distance")


def _ap_kinds(findings: Findings) -> Table:
    columns = [*((kind, "mAP") for kind in AP_KINDS), ("standard", "mINP")]
    methods = [findings.methods[name] for name in findings.rows["results"]]
    rows = [
        [m.label, *(Score(*percentages(m.scores.with_ap(ap), measure)) for ap, measure in columns)] for m in methods
    ]
    return Table(["", *(heading(measure, ap) for ap, measure in columns)], rows)


def _complexity(findings: Findings) -> Table:
    rows = [
        [findings.methods[name].label, f"O({cost})", seconds(findings.methods[name].seconds)]
        for name, cost in COMPLEXITY.items()
        if name in findings.methods
    ]
    return Table(["", "Operations", "Seconds"], rows, columns="llr")
