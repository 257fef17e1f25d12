"""Every number and comparison in the report's prose, as a LaTeX definition. `report/macros.tex` reads them."""

import re
from itertools import permutations
from typing import Any

from reidlib.report.results import original
from reidlib.report.results.claims import FAILS, HOLDS, UNKNOWN, check_claims
from reidlib.report.results.findings import Findings
from reidlib.report.results.headline import headline, leaders
from reidlib.report.results.prose import comparison_phrase, formatted, in_mean_ap, seconds
from reidlib.scoring.compare import with_interval
from reidlib.scoring.markup import escape
from reidlib.scoring.scores import MEASURES, Scores, mean_of

OTHER = "THEOTHER"  # stands for \theother, which escaping would spoil
KEY = re.compile(r"[\w/. -]+", re.ASCII)


def macros(findings: Findings) -> str:
    texts = definitions(findings) | _verdicts_and_quotes(findings)
    # A name that LaTeX could not look up is still in the tables, but not available to the prose.
    lines = [rf"\defineresult{{{key}}}{{{text}}}" for key, text in texts.items() if KEY.fullmatch(key)]
    return "\n".join(["% Generated from the run's records.", *lines, ""])


def definitions(findings: Findings) -> dict[str, str]:
    texts = {f"skipped/{name}": reason for name, reason in findings.skipped.items()}
    for name, method in findings.methods.items():
        texts |= _value(name, method.scores)
        texts[f"{name}/seconds"] = seconds(method.seconds)
        texts[f"{name}/caveat"] = method.caveat
    for name, value in findings.notes.items():
        texts |= _value(name, value, findings.formats.get(name, ""))
    if findings.warnings:
        texts["warnings"] = "; ".join(findings.warnings)
    for name, against in permutations(findings.methods | findings.skipped, 2):
        differences = findings.compared(name, against, printed=True)
        texts[f"{name}/{against}/in mAP"] = in_mean_ap(differences["mAP"], OTHER)
        texts[f"{name}/{against}"] = comparison_phrase(differences, OTHER)
        texts |= {f"{name}/{against}/{measure}/{found.verdict}": "" for measure, found in differences.items()}
    return {key: escape(text).replace(OTHER, r"\theother{}") for key, text in texts.items()}


def _verdicts_and_quotes(findings: Findings) -> dict[str, str]:
    texts = {"headline": headline(findings)}
    for use, name in leaders(findings).items():
        best = findings.methods[name]
        texts[f"best/{use}"] = best.label
        texts[f"best/{use}/mAP"] = f"{best.scores.mean_ap:.1%}"
        if name != "euclidean":
            gain = findings.compared(name, "euclidean", printed=True)["mAP"]
            texts[f"best/{use}/gain"] = in_mean_ap(gain, "the baseline")
        if best.caveat:
            texts[f"best/{use}/caveat"] = best.caveat
    last = findings.with_own_camera_last
    for name in findings.ranking():
        scores = findings.methods[name].scores.own_camera_last
        if last and scores:
            texts[f"own camera last/{name}/mAP"] = f"{scores.mean_ap:.1%}"
            if name != "euclidean":
                texts[f"own camera last/{name}"] = in_mean_ap(last.printed(name, "mAP"), "the baseline")
    verdicts = [claim.verdict for claim in check_claims(findings)]
    for key, verdict in {"holding": HOLDS, "failing": FAILS, "unknown": UNKNOWN}.items():
        texts[f"claims/{key}"] = str(verdicts.count(verdict))
    for name, quoted in original.SCORES.items():
        texts |= {f"quoted/{name}/{measure}": figure for measure, figure in quoted.items()}
    texts |= {f"quoted/{key}": figure for key, figure in original.OTHER.items()}
    return {key: escape(text) for key, text in texts.items()}


def _value(name: str, value: Any, style: str = "") -> dict[str, str]:
    """False and None define nothing, which is what \\ifresult tests."""
    if isinstance(value, Scores):
        texts = {name: "", f"{name}/summary": value.summary}
        for measure in MEASURES:
            texts[f"{name}/{measure}"] = with_interval(value, measure, "%")
            texts[f"{name}/{measure}/bare"] = f"{mean_of(value, measure):.1%}"
        return texts
    if isinstance(value, bool | None):
        return {name: ""} if value else {}
    return {name: formatted(value, style)}
