"""Verdicts in words. The notebooks and the LaTeX macros both say what this says."""

from typing import Any

from reidlib.core.comparison import TESTED, Comparison, Difference, signed_points

Differences = dict[str, Difference]  # in top-1 and mAP

NOT_COMPARED = "could not be compared with {other} on this data"
IN_MEAN_AP = {
    "better": "gains {amount} points of mAP over {other}",
    "worse": "falls {amount} mAP points below {other}",
    "unclear": "is not clearly different from {other} in mAP ({size} points)",
    "unavailable": NOT_COMPARED,
}


def points(difference: float, verdict: str = "unclear") -> str:
    return signed_points(difference, verdict).replace("-", "−")


def size_of(difference: Difference) -> str:
    return points(difference.size, difference.verdict)


def seconds(duration: float) -> str:
    return f"{duration:,.0f}" if duration >= 9.95 else f"{duration:#.2g}"


def formatted(value: Any, style: str) -> str:
    """In one of the styles that `Study.note` describes."""
    match style, value:
        case "percent", _:
            return f"{value:.1%}"
        case "points", _:
            return points(value).removeprefix("+")
        case "signed points", _:
            return points(value)
        case "", float():
            return f"{value:.2g}"
        case "", int():
            return f"{value:,}"
    return format(value, style)


def as_printed(test: Comparison, name: str, against: str) -> Differences:
    return {measure: test.printed(name, measure, against) for measure in TESTED}


def comparison_phrase(differences: Differences, other: str) -> str:
    """What follows the first method's name in a sentence, calling the second `other`."""
    top1, mean_ap = differences["rank1"], differences["mAP"]
    match top1.verdict, mean_ap.verdict:
        case _, "unavailable":
            phrase = NOT_COMPARED
        case "unclear", "unclear":
            phrase = "shows no clear difference from {other} {in_top1} or {in_map}"
        case "unclear", _:
            phrase = "is {mean_ap.verdict} than {other} {in_map}, with no clear difference {in_top1}"
        case _, "unclear":
            phrase = "is {top1.verdict} than {other} {in_top1}, with no clear difference {in_map}"
        case ("better", "better") | ("worse", "worse"):
            phrase = "is {top1.verdict} than {other} {in_top1} and {in_map}"
        case _:
            phrase = "is {top1.verdict} than {other} {in_top1}, but {mean_ap.verdict} {in_map}"
    in_top1, in_map = f"in top-1 ({size_of(top1)} points)", f"in mAP ({size_of(mean_ap)} points)"
    return phrase.format(other=other, top1=top1, mean_ap=mean_ap, in_top1=in_top1, in_map=in_map)


def in_mean_ap(difference: Difference, other: str) -> str:
    """Like `comparison_phrase`, but of mAP alone, and shorter."""
    size = size_of(difference)
    return IN_MEAN_AP[difference.verdict].format(other=other, size=size, amount=size.lstrip("+−"))
