"""Every number and comparison in the report's prose, as a LaTeX definition. `report/macros.tex` reads them."""

import re
from itertools import permutations
from typing import Any

from reidlib.core.comparison import with_interval
from reidlib.core.scores import MEASURES, Scores, mean_of
from reidlib.core.table import escape
from reidlib.report import released
from reidlib.report.results import original
from reidlib.report.results.claims import FAILS, HOLDS, UNKNOWN, check_claims
from reidlib.report.results.findings import BASELINE, Findings
from reidlib.report.results.headline import headline, leaders
from reidlib.report.results.prose import comparison_phrase, formatted, in_mean_ap, seconds
from reidlib.report.results.record import Texts

OTHER = "THEOTHER"  # stands for \theother, which escaping would spoil
KEY = re.compile(r"[\w/. -]+", re.ASCII)  # any other name is still in the tables, but LaTeX could not look it up


def macros(findings: Findings) -> str:
    texts = {key: escape(text) for key, text in (_recorded(findings) | _concluded(findings)).items()}
    texts["score tables"] = "".join(rf"\scoretable{{{name}}}" for name in filter(KEY.fullmatch, findings.rows))
    lines = [rf"\defineresult{{{key}}}{{{text}}}" for key, text in texts.items() if KEY.fullmatch(key)]
    return "\n".join(["% Generated from the run's records.", *lines, ""]).replace(OTHER, r"\theother{}")


def _recorded(findings: Findings) -> Texts:
    texts = {f"ran/{name}": "" for name in findings.notebooks}
    texts |= {f"skipped/{name}": reason for name, reason in findings.skipped.items()}
    texts |= {f"quoted/{key}": figure for key, figure in original.QUOTED.items()}
    texts |= _value("warnings", "; ".join(findings.warnings) or None)
    for name, value in findings.notes.items():
        texts |= _value(name, value, findings.formats.get(name) or released.undeclared_format(name))
    for name, method in findings.methods.items():
        texts |= _value(name, method.scores)
        texts[f"{name}/seconds"] = seconds(method.seconds)
        texts[f"{name}/caveat"] = method.caveat
    return texts


def _concluded(findings: Findings) -> Texts:
    texts = {"headline": headline(findings)}
    for name, against in permutations(findings.methods | findings.skipped, 2):
        differences = findings.compared(name, against)
        texts[f"{name}/{against}/in mAP"] = in_mean_ap(differences["mAP"], OTHER)
        texts[f"{name}/{against}"] = comparison_phrase(differences, OTHER)
        texts[f"{name}/{against}/mAP/{differences['mAP'].verdict}"] = ""
    for use, name in leaders(findings).items():
        best = findings.methods[name]
        texts[f"best/{use}"] = best.label
        texts[f"best/{use}/mAP"] = f"{best.scores.mean_ap:.1%}"
        texts |= _value(f"best/{use}/caveat", best.caveat or None)
        if name != BASELINE:
            texts[f"best/{use}/gain"] = in_mean_ap(findings.gain(name), "the baseline")
    for name, (scores, gain) in findings.own_camera_last.items():
        texts[f"own camera last/{name}/mAP"] = f"{scores.mean_ap:.1%}"
        texts[f"own camera last/{name}"] = in_mean_ap(gain, "the baseline")
    verdicts = [claim.verdict for claim in check_claims(findings)]
    for key, verdict in {"holding": HOLDS, "failing": FAILS, "unknown": UNKNOWN}.items():
        texts[f"claims/{key}"] = str(verdicts.count(verdict))
    return texts


def _value(name: str, value: Any, style: str = "") -> Texts:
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
