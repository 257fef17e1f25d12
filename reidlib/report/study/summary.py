"""What the summary notebook writes: the LaTeX tables and macros, and `results.json`."""

import json
from pathlib import Path

import reidlib
from reidlib.core.comparison import TESTED
from reidlib.core.scores import Scores
from reidlib.core.table import Table, strict_json
from reidlib.methods import storage
from reidlib.report.latex.macros import macros
from reidlib.report.latex.tables import all_tables
from reidlib.report.results.claims import check_claims
from reidlib.report.results.findings import Findings
from reidlib.report.results.headline import headline
from reidlib.report.steps import versions
from reidlib.report.study.notebook import Study

FORMAT_VERSION = 1
TIMED = "timed_"  # notes that differ from run to run


def summarise(study: Study) -> tuple[str, dict[str, Table], Findings]:
    """Gather the records of whichever notebooks have run, and write the tables and results.

    It returns the headline, the tables by name, and the findings. Those have the `.notebooks`, their `.methods`
    and a `.ranking()` of those, and why anything was `.skipped`, with its `.labels`.
    """
    findings = Findings(study.out, study.record.data_hash)
    tables = all_tables(findings)
    write_summary(findings, tables, study.out)
    return headline(findings), tables, findings


def write_summary(findings: Findings, tables: dict[str, Table], out: Path) -> None:
    folder = out / "tables"
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        (folder / f"{name}.tex").write_text(table.to_latex(), "utf-8")
    (folder / "numbers.tex").write_text(macros(findings), "utf-8")
    text = json.dumps(strict_json(_results(findings)), indent=1, ensure_ascii=False, default=_spelt_out)
    (out / "results.json").write_text(text + "\n", "utf-8", "backslashreplace")


def _results(findings: Findings) -> dict:
    notes, methods = findings.notes, findings.methods
    timed = {name: notes[name] for name in notes if name.startswith(TIMED)}
    return {
        "format_version": FORMAT_VERSION,
        "data": {"name": notes["data_name"], "sha256": findings.data_hash, "synthetic": notes["synthetic"]},
        "versions": {"reidlib": reidlib.__version__} | versions(),
        "headline": {"sentence": headline(findings), "ranking": findings.ranking()},
        "methods": {
            name: {"label": method.label, "settings": method.settings, "caveat": method.caveat}
            | _spelt_out(method.scores)
            for name, method in methods.items()
        },
        "comparisons": [
            {"table": methods[name].table, "method": name, "against": against, "measure": measure}
            | test.difference(name, measure, against)._asdict()
            for (name, against), test in findings.tests.items()
            for measure in TESTED
        ],
        "claims": [
            {field: value for field, value in claim._asdict().items() if field != "timed"}
            for claim in check_claims(findings)
        ],
        "notes": {name: notes[name] for name in notes if name not in timed},
        "left_out": findings.skipped,
        "warnings": findings.warnings,
        "timings": {name: method.seconds for name, method in methods.items()} | timed,
    }


def _spelt_out(scores: Scores) -> dict:
    return strict_json(storage.summarise(scores, intervals=True, every_ap=True))
