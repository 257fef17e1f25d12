"""What won, by how much, and how surely: the sentences that open the paper and the front page."""

from reidlib.report.results.findings import BASELINE, Findings, gap_bounds
from reidlib.report.results.prose import size_of
from reidlib.report.results.record import Texts

ONLY_FEATURES = (BASELINE, "unit-length", "rerank", "k-reciprocal", "nfc", "cheb-gr")  # no cameras or training set


def headline(findings: Findings) -> str:
    winner, *rest = findings.ranking()
    best, plain = findings.methods[winner], findings.methods[BASELINE].scores
    if winner == BASELINE:
        said = f"No method has a higher mAP than plain Euclidean distance, at {plain.mean_ap:.1%}."
    else:
        gain = findings.gain(winner)
        bounds = " to ".join(gap_bounds(best.scores, plain)) or "unknown"
        sure = "a clear gain" if gain.verdict == "better" else "which could be chance"
        said = (
            f"{best.label} has the highest mAP: {best.scores.mean_ap:.1%}, against {plain.mean_ap:.1%} for Euclidean "
            f"distance. That is {size_of(gain)} points (95% interval {bounds}), {sure}."
        )
        if findings.own_camera_last:
            _, left = findings.own_camera_last[winner]
            said += f" With the query's own camera ranked last for both, it is {size_of(left)}."
    if rest and rest[0] != BASELINE:
        lead = findings.gain(winner, rest[0])
        sure = "clear" if lead.verdict == "better" else "not clear"
        said += f" Its lead over the next, {findings.methods[rest[0]].label}, is {sure} ({size_of(lead)})."
    return said


def leaders(findings: Findings) -> Texts:
    """The method of highest mAP: of all; of those that answer a query alone; and of those that need only features."""
    ranking = findings.ranking()
    alone = [name for name in ranking if findings.methods[name].alone or name == BASELINE]
    bare = [name for name in ranking if name in ONLY_FEATURES]
    return {"batch": ranking[0], "alone": alone[0], "bare": bare[0]}
