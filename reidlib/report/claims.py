"""The original study's eleven findings, each checked against this run."""

from collections.abc import Callable
from typing import NamedTuple

from reidlib.core.comparison import TESTED, with_interval
from reidlib.core.table import Json
from reidlib.report.findings import Findings, comparison_phrase, gap_interval, points

# What the original study reported, on its own features: quoted, never computed. Scores are percentages.
QUOTED = {
    "euclidean/rank1": "47",
    "euclidean/rank5": "67",
    "euclidean/rank10": "75",
    "euclidean/mAP": "47.2",
    "mahalanobis/rank1": "38",
    "rerank/rank1": "56.5",
    "rerank/mAP": "61.7",
    "variance_kept": "94",
    "clusters": "60",
    "k1": "9",
    "k2": "3",
    "lambda_low": "0.1",
    "lambda_high": "0.3",
}
IMAGES = {"query_images": 1400, "gallery_images": 5328, "train_images": 7368}
IMAGES_OF_FIRST_PAIR = {"query_images": 832, "gallery_images": 3200, "train_images": 4145}
RERANKING = {"rerank": "k-reciprocal", "k1": 9, "k2": 3, "lambda": 0.3}
# What each method that a finding is about must have been run with.
SETTINGS: dict[str, Json] = {
    **{
        name: {"metric": name}
        for name in ("euclidean", "unit-length", "standardised", "mahalanobis", "pca-mahalanobis")
    },
    "rerank": {"metric": "euclidean", **RERANKING},
    "rerank-mahalanobis": {"metric": "mahalanobis-shrunk", **RERANKING},
}

EUCLIDEAN = "euclidean"
HOLDS, FAILS, UNKNOWN = "holds", "does not hold", "cannot tell on this data"
NEGLIGIBLE = 0.01  # "no better" holds if a gain of this much is ruled out
CLOSE = 0.02  # in mAP, for "close to the best setting"
LOW_CORRELATION = 0.1
NEARLY_CUBIC = 2.5


class Outcome(NamedTuple):
    found: str
    verdict: str
    timed: str = ""  # more of what was found, which differs from run to run


class Finding(NamedTuple):
    quoted: str
    notebook: str  # that looks into it
    methods: tuple[str, ...]  # the one that it is about, and those that it is compared with
    check: Callable[[Findings, str], Outcome]


class Claim(NamedTuple):
    number: int
    quoted: str
    notebook: str
    found: str
    verdict: str
    timed: str = ""


def is_cuhk03(findings: Findings) -> bool:
    """Whether the data is the original study's benchmark, by its name or by the sizes of its splits."""
    notes = findings.notes
    has_sizes = any(sizes.items() <= notes.items() for sizes in (IMAGES, IMAGES_OF_FIRST_PAIR))
    return not notes.get("synthetic") and (has_sizes or "cuhk03" in notes.get("data_name", "").lower())


def check_claims(findings: Findings) -> list[Claim]:
    """Those that the notebooks of this run look into."""
    claims = []
    for number, finding in enumerate(FINDINGS, 1):
        if finding.notebook in findings.notebooks:
            reason = _why_not_judged(findings, finding)
            outcome = Outcome(f"Not run: {reason}.", UNKNOWN) if reason else finding.check(findings, finding.methods[0])
            claims.append(Claim(number, finding.quoted, finding.notebook, *outcome))
    return claims


def _why_not_judged(findings: Findings, finding: Finding) -> str | None:
    """A finding is judged on the original study's own settings, or not at all."""
    if finding.notebook in findings.not_run:
        return f"{finding.notebook} {findings.not_run[finding.notebook]}"
    if findings.metric != EUCLIDEAN and {"kmeans", "rerank", "tuned"} & {*finding.methods}:
        return f"the original study started from Euclidean distance, and this run from {findings.baseline.phrase}"
    for name in finding.methods:
        if name not in findings.methods:
            return findings.skipped.get("tuning" if name == "tuned" else name, "no notebook recorded it")
        used = findings.methods[name].settings
        if name in SETTINGS and used != SETTINGS[name] and (name, used) != ("unit-length", {"metric": "cosine"}):
            return f"{findings.methods[name].label} was scored with other settings than the original study's"
    return None


def _baseline(findings: Findings, name: str) -> Outcome:
    scores = findings.methods[name].scores
    found = f"Top-1 {with_interval(scores, 'rank1', '%')}, mAP {with_interval(scores, 'mAP', '%')}"
    if findings.notes["synthetic"] or not IMAGES.items() <= findings.notes.items():
        return Outcome(f"{found}, on other images than the study's.", UNKNOWN)
    for measure in TESTED:
        low, high = scores.interval(measure)
        if not low <= float(QUOTED[f"{name}/{measure}"]) / 100 <= high:
            return Outcome(f"{found}.", FAILS)
    return Outcome(f"{found}.", HOLDS)


def _differs(
    findings: Findings, name: str, expected: str = "worse", against: str = EUCLIDEAN, other: str = "Euclidean"
) -> Outcome:
    """Holds if a measure clearly differs in the expected direction, and neither does in the other."""
    differences = findings.compared(name, against)
    clear = {difference.verdict for difference in differences.values()} - {"unclear"}
    found = f"It {comparison_phrase(differences, other)}."
    if len(clear) == 1:
        return Outcome(found, HOLDS if expected in clear else FAILS)
    return Outcome(found, UNKNOWN)


def _no_better(findings: Findings, name: str) -> Outcome:
    found, verdict, _ = _differs(findings, name)
    return Outcome(found, HOLDS if verdict == UNKNOWN and _gain_ruled_out(findings, name, EUCLIDEAN) else verdict)


def _gain_ruled_out(findings: Findings, name: str, against: str) -> bool:
    first, second = findings.methods[name].scores, findings.methods[against].scores
    enough = first.queries >= 1 / NEGLIGIBLE  # fewer queries could not show so small a gain
    return enough and all(gap_interval(first, second, measure)[1] < NEGLIGIBLE for measure in TESTED)


def _after_pca(findings: Findings, name: str) -> Outcome:
    if not findings.notes["pca_cuts"]:
        return Outcome("There are too few dimensions or training images for PCA to cut anything.", UNKNOWN)
    found, verdict, _ = _no_better(findings, name)
    return Outcome(f"PCA keeps {findings.notes['variance_kept_share']:.1%} of the variance. {found}", verdict)


def _low_covariance(findings: Findings, name: str) -> Outcome:
    """Without correlations, Mahalanobis distance would be the same as standardising."""
    correlation = findings.notes["mean_correlation"]
    found = f"The mean absolute correlation is {correlation:.2f}."
    if any(findings.gain(kind, EUCLIDEAN).verdict == "better" for kind in (name, "pca-mahalanobis")):
        return Outcome(f"{found} At least one of the two does help here.", FAILS)
    differences = findings.compared(name, "standardised")
    found += f" With none, Mahalanobis would equal standardising; it {comparison_phrase(differences, 'that')}."
    if _gain_ruled_out(findings, name, "standardised") and _gain_ruled_out(findings, "standardised", name):
        return Outcome(
            f"{found} They are within a point of each other.", HOLDS if correlation < LOW_CORRELATION else UNKNOWN
        )
    differ = any(difference.verdict != "unclear" for difference in differences.values())
    return Outcome(found, FAILS if differ else UNKNOWN)


def _reranking(findings: Findings, name: str) -> Outcome:
    found, verdict, _ = _differs(findings, name, "better")
    lead = findings.methods[name].scores.cmc(20) - findings.methods[EUCLIDEAN].scores.cmc(20)
    found += f" At top-20 the difference is {points(lead[-1])} points."
    return Outcome(found, UNKNOWN if verdict == HOLDS and lead[-1] >= lead[0] else verdict)


def _tuning(findings: Findings, _: str) -> Outcome:
    notes = findings.notes
    gap = f"{100 * notes['tuning_gap']:.1f} mAP points below the best on the test grid, both at λ = 0.3"
    if notes["tuning_tied"]:
        return Outcome("Several settings tie for first place on the training set, so it singles out none.", UNKNOWN)
    if notes["saturated"]:
        tied, settings = notes["plain_leaders"], notes["grid_size"]
        tie = f"The training set singles out none: {tied} of {settings} settings tie"
        if tied == 1:
            tie = "The training set is nearly solved before re-ranking"
        verdict = FAILS if tied > settings / 4 else UNKNOWN
        return Outcome(f"{tie}. The verdict is on that plain search; ours, on a set made harder, ends {gap}.", verdict)
    found = f"The chosen setting is {gap}."
    if notes["tuning_gap"] <= CLOSE:
        return Outcome(found, HOLDS)
    return Outcome(found, FAILS if gap_interval(notes["ceiling"], notes["at_choice"])[0] > CLOSE else UNKNOWN)


def _better_base(findings: Findings, name: str) -> Outcome:
    found, verdict, _ = _differs(findings, name, "better", "rerank", "a Euclidean base")
    return Outcome(f"It is tried with shrinkage. {found}", verdict)


def _cost(findings: Findings, _: str) -> Outcome:
    exponent = findings.notes.get("timed_mahalanobis_exponent")
    if exponent is None:
        return Outcome("There are too few images to time its growth.", UNKNOWN)
    pace, verdict = ("far more slowly than N³", FAILS) if exponent < NEARLY_CUBIC else ("about as N³ does", HOLDS)
    found = f"From a quarter of the images to all, its time grew {pace}."
    return Outcome(found, verdict, f" The measured exponent is {exponent:.1f}.")


FINDINGS = [
    Finding("Euclidean distance gives top-1 47% and mAP 47.2%.", "02_baselines", (EUCLIDEAN,), _baseline),
    Finding("Unit-length vectors are worse than Euclidean.", "02_baselines", ("unit-length", EUCLIDEAN), _differs),
    Finding("Standardised features are worse than Euclidean.", "02_baselines", ("standardised", EUCLIDEAN), _differs),
    Finding("k-means search is no better than Euclidean.", "02_baselines", ("kmeans", EUCLIDEAN), _no_better),
    Finding(
        "Mahalanobis distance is worse than Euclidean (top-1 38%).",
        "03_mahalanobis_pca",
        ("mahalanobis", EUCLIDEAN),
        _differs,
    ),
    Finding(
        "After PCA, which keeps 94% of the variance, Mahalanobis is no better than Euclidean.",
        "03_mahalanobis_pca",
        ("pca-mahalanobis", EUCLIDEAN),
        _after_pca,
    ),
    Finding(
        "Mahalanobis and PCA do not help because the training features hardly covary.",
        "03_mahalanobis_pca",
        ("mahalanobis", "standardised", EUCLIDEAN),
        _low_covariance,
    ),
    Finding(
        "Re-ranking is better (top-1 56.5%, mAP 61.7%), and its lead narrows as k grows.",
        "04_reranking",
        ("rerank", EUCLIDEAN),
        _reranking,
    ),
    Finding("Tuning on the training set comes close to the best test setting.", "05_tuning", ("tuned",), _tuning),
    Finding(
        "Mahalanobis distance may be a better base for re-ranking (suggested, not tried).",
        "04_reranking",
        ("rerank-mahalanobis", "rerank"),
        _better_base,
    ),
    Finding(
        "Mahalanobis distance costs about N³, against N² for Euclidean and N² log N for re-ranking.",
        "03_mahalanobis_pca",
        ("mahalanobis",),
        _cost,
    ),
]
