"""What the summary notebook writes: the LaTeX tables and macros, and `results.json`."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import reidlib
from reidlib.report.latex.macros import macros
from reidlib.report.latex.tables import Table, all_tables
from reidlib.report.results.claims import check_claims
from reidlib.report.results.findings import Findings
from reidlib.report.results.headline import headline
from reidlib.report.results.record import Result
from reidlib.report.steps import PACKAGES
from reidlib.report.study.notebook import Study
from reidlib.scoring import storage
from reidlib.scoring.markup import strict_json
from reidlib.scoring.scores import Scores

FORMAT_VERSION = 1
TITLES = {
    "results": "The original study's methods, and our variations",
    "beyond": "Later methods",
    "own_camera": "Gains in mAP over Euclidean distance, and what is left with the query's own camera ranked last",
    "ablation": "The automatic choice, less one step at a time",
    "claims": "The original study's findings, checked",
}
TIMED = "timed_"  # notes that differ from run to run


class Summary(NamedTuple):
    headline: str
    ranked: list[Result]
    baseline: Result
    tables: dict[str, Table]
    left_out: dict[str, str]


def summarise(study: Study, *notebooks: str) -> Summary:
    """Gather the records of the run, among which must be those of `notebooks`, and write the tables and results.

    It gives the `.headline`; the `.ranked` methods and their `.baseline`, for `figures.ranking`; the `.tables` by
    name; and what was `.left_out`, with the reasons.
    """
    findings = Findings(study.out, study.record.data_hash, notebooks)
    tables = all_tables(findings)
    write_summary(findings, tables, study.out)
    ranked = [findings.methods[name] for name in findings.ranking()]
    left_out = {findings.labels.get(name, name): reason for name, reason in findings.skipped.items()}
    return Summary(headline(findings), ranked, findings.methods["euclidean"], tables, left_out)


def write_summary(findings: Findings, tables: dict[str, Table], out: Path) -> None:
    folder = out / "tables"
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        (folder / f"{name}.tex").write_text(table.to_latex(), "utf-8")
    shown = [
        tables[name].for_page(TITLES.get(name, name), name == "claims")
        for name in (*findings.rows, "own_camera", "claims")
        if name in tables
    ]
    (folder / "tables.json").write_text(json.dumps(shown), "utf-8")
    (folder / "numbers.tex").write_text(macros(findings), "utf-8")
    text = json.dumps(strict_json(_results(findings)), indent=1, ensure_ascii=False, allow_nan=False)
    (out / "results.json").write_text(text + "\n", "utf-8", "backslashreplace")


def _results(findings: Findings) -> dict[str, Any]:
    notes = findings.notes
    return {
        "format_version": FORMAT_VERSION,
        "data": {"name": notes["data_name"], "sha256": findings.data_hash, "synthetic": notes["synthetic"]},
        "versions": {"reidlib": reidlib.__version__, "python": platform.python_version()}
        | {package: version(package) for package in PACKAGES},
        "headline": {"sentence": headline(findings), "ranking": findings.ranking()},
        "methods": {
            name: {"label": method.label, "settings": method.settings, "caveat": method.caveat, **_plain(method.scores)}
            for name, method in findings.methods.items()
        },
        "comparisons": [
            {"table": table, "method": name, "against": against, "measure": measure} | difference._asdict()
            for table, pairs in findings.pairs.items()
            for name, against in pairs
            for measure, difference in findings.compared(name, against).items()
        ],
        "claims": [{"quoted": c.quoted, "found": c.found, "verdict": c.verdict} for c in check_claims(findings)],
        "notes": {name: _plain(value) for name, value in notes.items() if not name.startswith(TIMED)},
        "left_out": findings.skipped,
        "warnings": findings.warnings,
        "timings": {name: method.seconds for name, method in findings.methods.items()}
        | {name: value for name, value in notes.items() if name.startswith(TIMED)},
    }


def _plain(value: Any) -> Any:
    """`Scores` spelt out, and anything else as it is."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return storage.summarise(value, intervals=True, every_ap=True) if isinstance(value, Scores) else value
