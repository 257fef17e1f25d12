"""What the summary notebook writes: the LaTeX tables and macros, and `results.json`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import reidlib
from reidlib.checks.files import replacing
from reidlib.core.scores import Scores, mean_of
from reidlib.core.table import Json, Table, strict_json
from reidlib.methods import storage
from reidlib.report.claims import check_claims
from reidlib.report.findings import Findings
from reidlib.report.latex import macros
from reidlib.report.notebooks import experiments_in
from reidlib.report.output import versions
from reidlib.report.tables import all_tables

if TYPE_CHECKING:
    from reidlib.report.study import Study

FORMAT_VERSION = 1
OPTIONAL_TABLES = {"own", "results", "beyond", "own_camera", "few", "ap_kinds"}
TIMED = "timed_"  # notes that differ from run to run


def summarise(study: Study) -> tuple[str, dict[str, Table], Findings]:
    """Gather the records of whichever notebooks have run, and write the tables and results.

    It returns the headline, the tables by name, and the findings. Those have the `.notebooks`, their `.methods`
    and a `.ranking()` of those; why anything was `.skipped`, with its `.labels`; and which notebooks of the working
    folder have `.not_run`.
    """
    findings = Findings(study.out, study.record.data_hash, experiments_in(Path.cwd()))
    tables = all_tables(findings)
    write_summary(findings, tables, study.out)
    return findings.headline(), tables, findings


def write_summary(findings: Findings, tables: dict[str, Table], out: Path) -> None:
    results = json.dumps(strict_json(_results(findings)), indent=1, ensure_ascii=False, default=_spelt_out)
    texts = {f"tables/{name}.tex": table.to_latex() for name, table in tables.items()}
    texts |= {"tables/numbers.tex": macros(findings, tables), "results.json": results + "\n"}
    for name in OPTIONAL_TABLES.difference(tables):  # which an earlier summary may have had
        (out / f"tables/{name}.tex").unlink(missing_ok=True)
    for name, text in texts.items():
        with replacing(out / name) as scratch:
            scratch.write_text(text, "utf-8", "backslashreplace")


def _results(findings: Findings) -> Json:
    notes, methods = findings.notes, findings.methods
    timed = {name: notes[name] for name in notes if name.startswith(TIMED)}
    return {
        "format_version": FORMAT_VERSION,
        "data": {"name": notes["data_name"], "sha256": findings.data_hash, "synthetic": notes["synthetic"]},
        "versions": {"reidlib": reidlib.__version__} | versions(),
        "headline": {
            "sentence": findings.headline(),
            "ranking": findings.ranking(),
            "baseline": findings.baseline.name,
        },
        "methods": {
            name: {"label": method.label, "settings": method.settings, "caveat": method.caveat}
            | _spelt_out(method.scores)
            for name, method in methods.items()
        },
        "comparisons": [test for pair in findings.tested_pairs() for test in _tests(findings, *pair)],
        "few_at_a_time": {
            name: {"queries": method.few.apart.queries, "mAP_together": method.few.together.mean_ap}
            | {"mAP": method.few.apart.mean_ap, "verdict": findings.few_at_a_time[name].verdict}
            for name, method in methods.items()
            if method.few and name in findings.few_at_a_time
        },
        "claims": [
            {field: value for field, value in claim._asdict().items() if field != "timed"}
            for claim in check_claims(findings)
        ],
        "notes": {name: notes[name] for name in notes if name not in timed},
        "left_out": findings.skipped,
        "not_run": findings.not_run,
        "warnings": findings.warnings,
        "timings": {name: method.seconds for name, method in methods.items()} | timed,
    }


def _tests(findings: Findings, name: str, against: str) -> list[Json]:
    """With the exact size of each difference, where the prose has that of the rounded scores."""
    first, second = findings.methods[name], findings.methods[against]
    return [
        {"table": first.table, "method": name, "against": against, "measure": measure, "verdict": difference.verdict}
        | {"size": mean_of(first.scores, measure) - mean_of(second.scores, measure), "p_value": difference.p_value}
        for measure, difference in findings.compared(name, against).items()
    ]


def _spelt_out(scores: Scores) -> Json:
    return strict_json(storage.summarise(scores, intervals=True, every_ap=True))
