"""The report's tables, as cells of plain text that become LaTeX or HTML."""

import re
from typing import NamedTuple

from reidlib.markup import booktabs, escape, html_table, text_table
from reidlib.report import original
from reidlib.report.claims import check_claims
from reidlib.report.findings import Findings
from reidlib.report.prose import seconds
from reidlib.scoring.compare import TESTED, with_interval
from reidlib.scoring.scores import heading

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


class Table(NamedTuple):
    columns: str
    header: list[str]
    rows: list[list[str]]

    def to_latex(self) -> str:
        return booktabs(self.columns, [escape(cell) for cell in self.header], [list(map(_latex, r)) for r in self.rows])

    def _repr_html_(self) -> str:
        return html_table(self.header, self.rows)

    def __repr__(self) -> str:
        return text_table(self.header, self.rows)


def all_tables(findings: Findings) -> dict[str, Table]:
    return {
        "data": _data(findings),
        **{name: _scores(findings, name) for name in findings.tables},
        "ap_kinds": _ap_kinds(findings),
        "complexity": _complexity(findings),
        "claims": Table(
            "rLLl",
            ["", "The original study (quoted)", "This run", "Verdict"],
            [[str(number), *claim] for number, claim in enumerate(check_claims(findings), 1)],
        ),
    }


def _data(findings: Findings) -> Table:
    counts = ("images", "people", "cameras", "junk")
    rows = [
        [label, *(f"{findings.notes[f'{split}_{count}']:,}" for count in counts)]
        for split, label in (("train", "Training"), ("query", "Query"), ("gallery", "Gallery"))
        if f"{split}_images" in findings.notes
    ]
    return Table("lrrrr", ["", "Images", "Identities", "Cameras", "Junk"], rows)


def _scores(findings: Findings, table: str) -> Table:
    comparison, rows = findings.tables[table], []
    measures = {"results": HEADLINE, "beyond": (*HEADLINE, "mINP"), "ablation": TESTED}[table]
    for name in findings.rows[table]:
        method = findings.methods[name]
        rows.append([method.label])
        for measure in measures:
            tested = measure in TESTED and name != comparison.baseline
            sign = SIGNS.get(comparison.difference(name, measure).verdict, "") if tested else ""
            rows[-1].append(with_interval(method.scores, measure) + sign)
        if table == "results":
            quoted = original.SCORES.get(name)
            rows[-1].append(" / ".join(quoted.get(measure, "–") for measure in TESTED) if quoted else "")
    header = ["", *(heading(measure, "standard") for measure in measures)]
    header += ["Quoted top-1 / mAP"] * (table == "results")
    return Table("l" * len(header), header, rows)


def _ap_kinds(findings: Findings) -> Table:
    kinds, rows = ("trapezoid", "eleven-point"), []
    for name in findings.rows["results"]:
        method = findings.methods[name]
        others = [with_interval(method.scores.with_ap(kind), "mAP") for kind in kinds]
        rows.append([method.label, with_interval(method.scores, "mAP"), *others, with_interval(method.scores, "mINP")])
    return Table("lllll", ["", *(heading("mAP", kind) for kind in ("standard", *kinds)), "mINP"], rows)


def _complexity(findings: Findings) -> Table:
    rows = [
        [findings.methods[name].label, f"O({cost})", seconds(findings.methods[name].seconds)]
        for name, cost in COMPLEXITY.items()
        if name in findings.methods
    ]
    return Table("llr", ["", "Operations", "Seconds"], rows)


def _latex(cell: str) -> str:
    if score := re.fullmatch(r"([\d.]+) \[(.*)\](?: ([▲▼]))?", cell):
        sign = {"▲": r"\better", "▼": r"\worse"}.get(score[3], "")
        return rf"\cell{{{score[1]}}}{{{score[2]}}}{{{sign}}}"
    return escape(cell)
