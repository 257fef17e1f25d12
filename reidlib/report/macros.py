"""Every number and comparison in the report's prose, as a LaTeX definition. `report/macros.tex` reads them."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from reidlib.markup import escape
from reidlib.report import original
from reidlib.report.claims import FAILS, HOLDS, UNKNOWN, check_claims
from reidlib.report.findings import Findings
from reidlib.report.prose import comparison_phrase, points, seconds
from reidlib.scoring.compare import TESTED, with_interval
from reidlib.scoring.scores import MEASURES, Scores

_OTHER = "THEOTHER"


def macros(findings: Findings) -> str:
    lines = [rf"\defineresult{{{key}}}{{{text}}}" for key, text in _definitions(findings) if _is_key(key)]
    return "\n".join(["% Generated from the run's records.", *lines, ""])


def _is_key(key: str) -> bool:
    """A name that LaTeX could not look up is still in the tables, but not available to the prose."""
    return key.isascii() and all(character.isalnum() or character in "/-_. " for character in key)


def _definitions(findings: Findings) -> Iterator[tuple[str, str]]:
    for name, method in findings.methods.items():
        yield from _value(name, method.scores)
        yield f"{name}/seconds", seconds(method.seconds)
    for name, value in findings.notes.items():
        yield from _value(name, value)
    for name, reason in findings.skipped.items():
        yield f"skipped/{name}", escape(reason)
    if findings.warnings:
        yield "warnings", escape("; ".join(findings.warnings))

    for table, comparison in findings.tables.items():
        for name, against in findings.pairs(table):
            phrase = escape(comparison_phrase(comparison, name, against, _OTHER))
            yield f"{name}/{against}", phrase.replace(_OTHER, r"\theother{}")
            for measure in TESTED:
                yield (
                    f"{name}/{against}/{measure}/{comparison.difference(name, measure, against).verdict}",
                    "",
                )

    verdicts = Counter(claim.verdict for claim in check_claims(findings))
    for key, verdict in (("holding", HOLDS), ("failing", FAILS), ("unknown", UNKNOWN)):
        yield f"claims/{key}", str(verdicts[verdict])
    quoted = {f"{name}/{m}": figure for name, scores in original.SCORES.items() for m, figure in scores.items()}
    yield from ((f"quoted/{key}", figure) for key, figure in (quoted | original.OTHER).items())


def _value(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """False and None define nothing, which is what \\ifresult tests."""
    if isinstance(value, Scores):
        yield name, ""
        yield from ((f"{name}/{measure}", escape(with_interval(value, measure, "%"))) for measure in MEASURES)
    elif isinstance(value, bool) or value is None:
        yield from [(name, "")] * bool(value)
    elif name.endswith("_share"):
        yield name, rf"{100 * value:.1f}\%"
    elif name.endswith("_lead"):
        yield name, escape(points(value))
    elif name.endswith("_gap"):
        yield name, f"{100 * value:.1f}"
    else:
        yield (
            name,
            escape(f"{value:,}" if isinstance(value, int) else f"{value:.2g}" if isinstance(value, float) else value),
        )
