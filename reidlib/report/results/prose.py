"""Verdicts in words. The notebooks and the LaTeX macros both say what this says."""

from collections.abc import Callable, Mapping
from typing import Any

from reidlib.scoring.compare import Difference, signed_points


def points(difference: float, verdict: str = "unclear") -> str:
    return signed_points(difference, verdict).replace("-", "−")


def seconds(duration: float) -> str:
    return f"{duration:,.0f}" if duration >= 9.95 else f"{duration:#.2g}"


def _by_type(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


FORMATS: dict[str, Callable[[Any], str]] = {
    "percent": "{:.1%}".format,
    "points": lambda fraction: points(fraction).removeprefix("+"),
    "signed points": points,
    "": _by_type,
}


def formatted(value: Any, style: str) -> str:
    """`style` is one of `FORMATS`, or a specification for Python's `format`."""
    return FORMATS[style](value) if style in FORMATS else format(value, style)


def comparison_phrase(differences: Mapping[str, Difference], other: str) -> str:
    """What follows the first method's name in a sentence, calling the second `other`."""
    top1, mean_ap = differences["rank1"], differences["mAP"]
    if mean_ap.verdict == "unavailable":
        return f"could not be compared with {other} on this data"
    in_top1 = f"in top-1 ({points(top1.size, top1.verdict)} points)"
    in_map = f"in mAP ({points(mean_ap.size, mean_ap.verdict)} points)"
    if top1.verdict == mean_ap.verdict == "unclear":
        return f"shows no clear difference from {other} {in_top1} or {in_map}"
    if top1.verdict == mean_ap.verdict:
        return f"is {top1.verdict} than {other} {in_top1} and {in_map}"
    if top1.verdict == "unclear":
        return f"is {mean_ap.verdict} than {other} {in_map}, with no clear difference {in_top1}"
    if mean_ap.verdict == "unclear":
        return f"is {top1.verdict} than {other} {in_top1}, with no clear difference {in_map}"
    return f"is {top1.verdict} than {other} {in_top1}, but {mean_ap.verdict} {in_map}"


def in_mean_ap(difference: Difference, other: str) -> str:
    """Like `comparison_phrase`, but of mAP alone, and shorter."""
    if difference.verdict == "unavailable":
        return f"could not be compared with {other} on this data"
    size = points(difference.size, difference.verdict)
    if difference.verdict == "unclear":
        return f"is not clearly different from {other} in mAP ({size} points)"
    if difference.verdict == "better":
        return f"gains {size[1:]} points of mAP over {other}"
    return f"falls {size[1:]} mAP points below {other}"
