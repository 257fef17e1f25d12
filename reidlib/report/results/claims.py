"""The original study's eleven findings, each checked against this run."""

from typing import NamedTuple

from reidlib.report.results import original
from reidlib.report.results.findings import Findings, gap_interval
from reidlib.report.results.prose import comparison_phrase, points
from reidlib.scoring.compare import TESTED, Comparison, with_interval

HOLDS, FAILS, UNKNOWN = "holds", "does not hold", "cannot tell on this data"
NEGLIGIBLE = 0.01  # "no better" holds if a gain of this much is ruled out
CLOSE = 0.02  # in mAP, for "close to the best setting"
LOW_CORRELATION = 0.1
NEARLY_CUBIC = 2.5


class Claim(NamedTuple):
    quoted: str
    found: str
    verdict: str
    timed: str = ""  # more of what was found, which differs from run to run


def check_claims(findings: Findings) -> list[Claim]:
    theirs, other = original.SCORES, original.OTHER
    checks = {
        f"Euclidean distance gives top-1 {theirs['euclidean']['rank1']}% and mAP {theirs['euclidean']['mAP']}%.": (
            _baseline(findings)
        ),
        "Unit-length vectors are worse than Euclidean.": _differs(findings, "unit-length", "worse"),
        "Standardised features are worse than Euclidean.": _differs(findings, "standardised", "worse"),
        "k-means search is no better than Euclidean.": _no_better(findings, "kmeans"),
        f"Mahalanobis distance is worse than Euclidean (top-1 {theirs['mahalanobis']['rank1']}%).": (
            _differs(findings, "mahalanobis", "worse")
        ),
        f"After PCA, which keeps {other['variance_kept']}% of the variance, Mahalanobis is no better than Euclidean.": (
            _after_pca(findings)
        ),
        "Mahalanobis and PCA do not help because the training features hardly covary.": _low_covariance(findings),
        f"Re-ranking is better (top-1 {theirs['rerank']['rank1']}%, mAP {theirs['rerank']['mAP']}%), "
        "and its lead narrows as k grows.": _reranking(findings),
        "Tuning on the training set comes close to the best test setting.": _tuning(findings),
        "Mahalanobis distance may be a better base for re-ranking (suggested, not tried).": (
            _differs(findings, "rerank-mahalanobis", "better", "rerank", "a Euclidean base", "With shrinkage, it")
        ),
        "Mahalanobis distance costs about N³, against N² for Euclidean and N² log N for re-ranking.": _cost(findings),
    }
    return [Claim(quoted, *result) for quoted, result in checks.items()]


def _baseline(findings: Findings) -> tuple[str, str]:
    scores = findings.methods["euclidean"].scores
    found = f"Top-1 {with_interval(scores, 'rank1', '%')}, mAP {with_interval(scores, 'mAP', '%')}"
    sizes = {split: findings.notes.get(f"{split}_images") for split in original.IMAGES}
    if sizes != original.IMAGES or findings.notes["synthetic"]:
        return f"{found}, on other images than the study's.", UNKNOWN
    bounds = {measure: scores.interval(measure) for measure in TESTED}
    covered = all(low <= float(original.SCORES["euclidean"][m]) / 100 <= high for m, (low, high) in bounds.items())
    return f"{found}.", HOLDS if covered else FAILS


def _differs(
    findings: Findings,
    name: str,
    expected: str,
    against: str = "euclidean",
    other: str = "Euclidean",
    subject: str = "It",
) -> tuple[str, str]:
    """Holds if a measure clearly differs in the expected direction, and neither does in the other."""
    if name not in findings.methods:
        return _not_run(findings, name)
    differences = findings.compared(name, against, printed=True)
    clear = {difference.verdict for difference in differences.values()} - {"unclear"}
    found = f"{subject} {comparison_phrase(differences, other)}."
    if len(clear) == 1:
        return found, HOLDS if expected in clear else FAILS
    alone = Comparison({n: findings.methods[n].scores for n in (against, name)}, against)
    if not clear and any(alone.difference(name, measure).verdict != "unclear" for measure in TESTED):
        found += " By itself the difference is clear, but not once its table's other tests are allowed for."
    return found, UNKNOWN


def _no_better(findings: Findings, name: str) -> tuple[str, str]:
    found, verdict = _differs(findings, name, "worse")
    if verdict == UNKNOWN and name in findings.methods and _gain_ruled_out(findings, name, "euclidean"):
        verdict = HOLDS
    return found, verdict


def _gain_ruled_out(findings: Findings, name: str, against: str) -> bool:
    first, second = findings.methods[name].scores, findings.methods[against].scores
    enough = first.queries >= 1 / NEGLIGIBLE  # fewer queries could not show so small a gain
    return enough and all(gap_interval(first, second, measure)[1] < NEGLIGIBLE for measure in TESTED)


def _after_pca(findings: Findings) -> tuple[str, str]:
    if "pca-mahalanobis" not in findings.methods:
        return _not_run(findings, "pca-mahalanobis")
    if not findings.notes["pca_cuts"]:
        return "There are too few dimensions or training images for PCA to cut anything.", UNKNOWN
    found, verdict = _no_better(findings, "pca-mahalanobis")
    return f"PCA keeps {findings.notes['variance_kept_share']:.1%} of the variance. {found}", verdict


def _low_covariance(findings: Findings) -> tuple[str, str]:
    """Without correlations, Mahalanobis distance would be the same as standardising."""
    if "mahalanobis" not in findings.methods:
        return _not_run(findings, "mahalanobis")
    correlation = findings.notes["mean_correlation"]
    found = f"The mean absolute correlation is {correlation:.2f}."
    if any(
        findings.compared(name, "euclidean")["mAP"].verdict == "better" for name in ("mahalanobis", "pca-mahalanobis")
    ):
        return f"{found} At least one of the two does help here.", FAILS
    pair = "mahalanobis", "standardised"
    differences = findings.compared(*pair, printed=True)
    found += f" With none, Mahalanobis would equal standardising; it {comparison_phrase(differences, 'that')}."
    if _gain_ruled_out(findings, *pair) and _gain_ruled_out(findings, *pair[::-1]):
        return f"{found} They are within a point of each other.", HOLDS if correlation < LOW_CORRELATION else UNKNOWN
    differ = any(difference.verdict != "unclear" for difference in differences.values())
    return found, FAILS if differ else UNKNOWN


def _reranking(findings: Findings) -> tuple[str, str]:
    found, verdict = _differs(findings, "rerank", "better")
    lead = findings.methods["rerank"].scores.cmc(20) - findings.methods["euclidean"].scores.cmc(20)
    found += f" At top-20 the difference is {points(lead[-1])} points."
    return found, UNKNOWN if verdict == HOLDS and lead[-1] >= lead[0] else verdict


def _tuning(findings: Findings) -> tuple[str, str]:
    notes = findings.notes
    if "tuning" in findings.skipped:
        return _not_run(findings, "tuning")
    gap = f"{100 * notes['tuning_gap']:.1f} mAP points below the best on the test grid, both at λ = 0.3"
    if notes["tuning_tied"]:
        return "Several settings tie for first place on the training set, so it singles out none.", UNKNOWN
    if notes["saturated"]:
        tie = f"The training set singles out none: {notes['plain_leaders']} of {notes['grid_size']} settings tie"
        verdict = FAILS if notes["plain_leaders"] > notes["grid_size"] / 4 else UNKNOWN
        if notes["plain_leaders"] == 1:
            tie = "The training set is nearly solved before re-ranking"
        return f"{tie}. The verdict is on that plain search; ours, on a set made harder, ends {gap}.", verdict
    found = f"The chosen setting is {gap}."
    if notes["tuning_gap"] <= CLOSE:
        return found, HOLDS
    return found, FAILS if gap_interval(notes["ceiling"], notes["at_choice"])[0] > CLOSE else UNKNOWN


def _cost(findings: Findings) -> tuple[str, ...]:
    if "mahalanobis" not in findings.methods:
        return _not_run(findings, "mahalanobis")
    exponent = findings.notes.get("timed_mahalanobis_exponent")
    if exponent is None:
        return "There are too few images to time its growth.", UNKNOWN
    measured = f" The measured exponent is {exponent:.1f}."
    if exponent < NEARLY_CUBIC:
        return "From a quarter of the images to all, its time grew far more slowly than N³.", FAILS, measured
    return "From a quarter of the images to all, its time grew about as N³ does.", HOLDS, measured


def _not_run(findings: Findings, name: str) -> tuple[str, str]:
    return f"Not run: {findings.skipped.get(name, 'no notebook recorded it')}.", UNKNOWN
