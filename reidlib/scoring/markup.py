"""Values as LaTeX and JSON can hold them. A user's text stays text."""

import math
import unicodedata
from typing import Any

import numpy as np

Json = dict[str, Any]

_SPELT = {
    **{special: "\\" + special for special in "#$%&_{}"},
    **{special: "{" + special + "}" for special in "[]*"},  # or a table row could read them as options
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "-": "-{}",
    "–": "--",
    "−": "$-$",
    "’": "'",
    "†": r"$\dagger$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "²": "$^2$",
    "³": "$^3$",
    "λ": r"$\lambda$",
}
_ONLY_IN_T1 = 'ÐðÞþĄąĐđĘęĮįŊŋŲų"'  # a bare article has the older font encoding, which lacks these
_MISSING_FROM_T1 = "ĦħĸĿŀŉŦŧſ"


def escape(text: object) -> str:
    """For pdfLaTeX. A letter that the standard fonts lack is printed as its code point."""
    return "".join(map(_character, unicodedata.normalize("NFC", str(text))))


def _character(character: str) -> str:
    if character in _SPELT:
        return _SPELT[character]
    if character in _ONLY_IN_T1:
        return rf"{{\fontencoding{{T1}}\selectfont {character}}}"
    if character.isspace():
        return " "
    if " " < character < "\x7f" or ("À" <= character <= "ž" and character not in _MISSING_FROM_T1):
        return character
    return f"{{[U+{ord(character):04X}]}}\\allowbreak{{}}"


def strict_json(value: Any) -> Any:
    """With lists for arrays, and null for NaN, which JSON lacks."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
