"""The one table, which prints as text, shows in a notebook as HTML, and is written as LaTeX."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from reidlib.scoring.markup import escape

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
