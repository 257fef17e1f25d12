"""The original study's eleven findings, each checked against this run."""

from collections.abc import Callable
from typing import NamedTuple

from reidlib.core.comparison import TESTED, with_interval
from reidlib.report.results import original
from reidlib.report.results.findings import BASELINE, Findings, gap_interval
from reidlib.report.results.prose import comparison_phrase, points

HOLDS, FAILS, UNKNOWN = "holds", "does not hold", "cannot tell on this data"
NEGLIGIBLE = 0.01  # "no better" holds if a gain of this much is ruled out
CLOSE = 0.02  # in mAP, for "close to the best setting"
LOW_CORRELATION = 0.1
NEARLY_CUBIC = 2.5

Outcome = tuple[str, ...]  # the last fields of a `Claim`


class Claim(NamedTuple):
    number: int
    quoted: str
    notebook: str
    found: str
    verdict: str
    timed: str = ""  # more of what was found, which differs from run to run


def check_claims(findings: Findings) -> list[Claim]:
    """Those that the notebooks of this run look into."""
    claims = []
    for number, (quoted, (notebook, name, check)) in enumerate(CLAIMS.items(), 1):
        if notebook not in findings.notebooks:
            continue
        if name in findings.methods:
            outcome = check(findings, name)
        else:
            reason = findings.skipped.get("tuning" if name == "tuned" else name, "no notebook recorded it")
            outcome = f"Not run: {reason}.", UNKNOWN
        claims.append(Claim(number, quoted, notebook, *outcome))
    return claims


def _baseline(findings: Findings, name: str) -> Outcome:
    scores = findings.methods[name].scores
    found = f"Top-1 {with_interval(scores, 'rank1', '%')}, mAP {with_interval(scores, 'mAP', '%')}"
    if findings.notes["synthetic"] or not original.IMAGES.items() <= findings.notes.items():
        return f"{found}, on other images than the study's.", UNKNOWN
    for measure in TESTED:
        low, high = scores.interval(measure)
        if not low <= float(original.QUOTED[f"{name}/{measure}"]) / 100 <= high:
            return f"{found}.", FAILS
    return f"{found}.", HOLDS


def _differs(
    findings: Findings, name: str, expected: str = "worse", against: str = BASELINE, other: str = "Euclidean"
) -> Outcome:
    """Holds if a measure clearly differs in the expected direction, and neither does in the other."""
    differences = findings.compared(name, against)
    clear = {difference.verdict for difference in differences.values()} - {"unclear"}
    found = f"It {comparison_phrase(differences, other)}."
    if len(clear) == 1:
        return found, HOLDS if expected in clear else FAILS
    alone = findings.tested((name, against))
    if not clear and any(alone.difference(name, measure).verdict != "unclear" for measure in TESTED):
        found += " By itself the difference is clear, but not once its table's other tests are allowed for."
    return found, UNKNOWN


def _no_better(findings: Findings, name: str) -> Outcome:
    found, verdict = _differs(findings, name)
    return found, HOLDS if verdict == UNKNOWN and _gain_ruled_out(findings, name, BASELINE) else verdict


def _gain_ruled_out(findings: Findings, name: str, against: str) -> bool:
    first, second = findings.methods[name].scores, findings.methods[against].scores
    enough = first.queries >= 1 / NEGLIGIBLE  # fewer queries could not show so small a gain
    return enough and all(gap_interval(first, second, measure)[1] < NEGLIGIBLE for measure in TESTED)


def _after_pca(findings: Findings, name: str) -> Outcome:
    if not findings.notes["pca_cuts"]:
        return "There are too few dimensions or training images for PCA to cut anything.", UNKNOWN
    found, verdict = _no_better(findings, name)
    return f"PCA keeps {findings.notes['variance_kept_share']:.1%} of the variance. {found}", verdict


def _low_covariance(findings: Findings, name: str) -> Outcome:
    """Without correlations, Mahalanobis distance would be the same as standardising."""
    correlation = findings.notes["mean_correlation"]
    found = f"The mean absolute correlation is {correlation:.2f}."
    if any(findings.gain(kind).verdict == "better" for kind in (name, "pca-mahalanobis")):
        return f"{found} At least one of the two does help here.", FAILS
    differences = findings.compared(name, "standardised")
    found += f" With none, Mahalanobis would equal standardising; it {comparison_phrase(differences, 'that')}."
    if _gain_ruled_out(findings, name, "standardised") and _gain_ruled_out(findings, "standardised", name):
        return f"{found} They are within a point of each other.", HOLDS if correlation < LOW_CORRELATION else UNKNOWN
    differ = any(difference.verdict != "unclear" for difference in differences.values())
    return found, FAILS if differ else UNKNOWN


def _reranking(findings: Findings, name: str) -> Outcome:
    found, verdict = _differs(findings, name, "better")
    lead = findings.methods[name].scores.cmc(20) - findings.methods[BASELINE].scores.cmc(20)
    found += f" At top-20 the difference is {points(lead[-1])} points."
    return found, UNKNOWN if verdict == HOLDS and lead[-1] >= lead[0] else verdict


def _tuning(findings: Findings, _: str) -> Outcome:
    notes = findings.notes
    gap = f"{100 * notes['tuning_gap']:.1f} mAP points below the best on the test grid, both at λ = 0.3"
    if notes["tuning_tied"]:
        return "Several settings tie for first place on the training set, so it singles out none.", UNKNOWN
    if notes["saturated"]:
        tied, settings = notes["plain_leaders"], notes["grid_size"]
        tie = f"The training set singles out none: {tied} of {settings} settings tie"
        if tied == 1:
            tie = "The training set is nearly solved before re-ranking"
        verdict = FAILS if tied > settings / 4 else UNKNOWN
        return f"{tie}. The verdict is on that plain search; ours, on a set made harder, ends {gap}.", verdict
    found = f"The chosen setting is {gap}."
    if notes["tuning_gap"] <= CLOSE:
        return found, HOLDS
    return found, FAILS if gap_interval(notes["ceiling"], notes["at_choice"])[0] > CLOSE else UNKNOWN


def _better_base(findings: Findings, name: str) -> Outcome:
    found, verdict = _differs(findings, name, "better", "rerank", "a Euclidean base")
    return f"It is tried with shrinkage. {found}", verdict


def _cost(findings: Findings, _: str) -> Outcome:
    exponent = findings.notes.get("timed_mahalanobis_exponent")
    if exponent is None:
        return "There are too few images to time its growth.", UNKNOWN
    pace, verdict = ("far more slowly than N³", FAILS) if exponent < NEARLY_CUBIC else ("about as N³ does", HOLDS)
    return (
        f"From a quarter of the images to all, its time grew {pace}.",
        verdict,
        f" The measured exponent is {exponent:.1f}.",
    )


# For each finding: the notebook that looks into it, the method that it is about, and its check.
CLAIMS: dict[str, tuple[str, str, Callable]] = {
    "Euclidean distance gives top-1 47% and mAP 47.2%.": ("02_baselines", BASELINE, _baseline),
    "Unit-length vectors are worse than Euclidean.": ("02_baselines", "unit-length", _differs),
    "Standardised features are worse than Euclidean.": ("02_baselines", "standardised", _differs),
    "k-means search is no better than Euclidean.": ("02_baselines", "kmeans", _no_better),
    "Mahalanobis distance is worse than Euclidean (top-1 38%).": ("03_mahalanobis_pca", "mahalanobis", _differs),
    "After PCA, which keeps 94% of the variance, Mahalanobis is no better than Euclidean.": (
        "03_mahalanobis_pca",
        "pca-mahalanobis",
        _after_pca,
    ),
    "Mahalanobis and PCA do not help because the training features hardly covary.": (
        "03_mahalanobis_pca",
        "mahalanobis",
        _low_covariance,
    ),
    "Re-ranking is better (top-1 56.5%, mAP 61.7%), and its lead narrows as k grows.": (
        "04_reranking",
        "rerank",
        _reranking,
    ),
    "Tuning on the training set comes close to the best test setting.": ("05_tuning", "tuned", _tuning),
    "Mahalanobis distance may be a better base for re-ranking (suggested, not tried).": (
        "04_reranking",
        "rerank-mahalanobis",
        _better_base,
    ),
    "Mahalanobis distance costs about N³, against N² for Euclidean and N² log N for re-ranking.": (
        "03_mahalanobis_pca",
        "mahalanobis",
        _cost,
    ),
}
