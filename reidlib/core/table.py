"""The one table, which prints as text, shows in a notebook as HTML, and is written as LaTeX."""

import html
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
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


Row = Sequence[Any]


class Latex(str):
    """A cell that is LaTeX already."""

    def to_latex(self) -> str:
        return self


@dataclass(frozen=True, repr=False)
class Table:
    """A cell is shown as `str` gives it, and stays text in every format, unless it has a `to_latex` of its own."""

    header: Row
    rows: Sequence[Row]
    footnote: str = ""
    columns: str = ""  # LaTeX's letter for each column; by default all are "l"

    def __repr__(self) -> str:
        cells = [list(map(_one_line, row)) for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n".join([*lines, self.footnote] if self.footnote else lines)

    def _repr_html_(self) -> str:
        body = [_html_row("td", row) for row in self.rows]
        table = "\n".join(["<table>", _html_row("th", self.header), *body, "</table>"])
        if self.footnote:
            table += f"<p><small>{html.escape(self.footnote, quote=False)}</small></p>"
        return table

    def to_latex(self) -> str:
        """A tabular for the booktabs package."""
        width = len(self.header)
        lines = [rf"\begin{{tabular}}{{{self.columns or 'l' * width}}}", r"\toprule", _latex_row(self.header)]
        lines += [r"\midrule", *map(_latex_row, self.rows), r"\bottomrule"]
        if self.footnote:
            lines.append(rf"\multicolumn{{{width}}}{{p{{0.8\textwidth}}}}{{\footnotesize {escape(self.footnote)}}}\\")
        return "\n".join(lines) + "\n\\end{tabular}\n"


class ShownAsTables:
    """A result that prints as its tables, and shows as them in a notebook."""

    def _tables(self) -> list[Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(map(repr, self._tables()))

    def _repr_html_(self) -> str:
        return "".join(map(Table._repr_html_, self._tables()))


def _one_line(cell: Any) -> str:
    """Quoted if it has a line break or another control character, which would split its row."""
    return repr(str(cell)) if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", str(cell)) else str(cell)


def _html_row(tag: str, row: Row) -> str:
    cells = "".join(f'<{tag} style="text-align:left">{html.escape(str(cell))}</{tag}>' for cell in row)
    return f"<tr>{cells}</tr>"


def _latex_row(row: Row) -> str:
    return " & ".join(cell.to_latex() if hasattr(cell, "to_latex") else escape(cell) for cell in row) + r" \\"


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


def as_float(tabular: str, caption: str) -> str:
    """A table that a paper can include as it is, given the booktabs package."""
    lines = [r"\begin{table*}", r"\centering\small\setlength{\tabcolsep}{4pt}", rf"\caption{{{escape(caption)}}}"]
    lines += [r"\smallskip", tabular + r"\end{table*}"]
    return "\n".join(lines) + "\n"
