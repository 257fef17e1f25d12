"""Writing a CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import TextIO

from reidlib.data.files import replacing


def save_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    # The byte-order mark tells Excel that the text is UTF-8.
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        write_csv(file, rows, "\r\n")


def write_csv(file: TextIO, rows: Iterable[Sequence[object]], line_end: str = "\n") -> None:
    # csv quotes only the line breaks that end its own rows, so it writes both kinds, and the ending is then changed.
    lines = SimpleNamespace(write=lambda line: file.write(line.removesuffix("\r\n") + line_end))
    csv.writer(lines).writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    risky = isinstance(cell, str) and cell != "-1" and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{cell}" if risky else cell
