"""Tables as text: reading `images.csv`, and writing the commands' CSV files.

`images.csv` has a row per image, as a script writes it or a spreadsheet saves it. So its header may follow a title,
its delimiter may be any of the usual four, and its headings may be any of those in `checks/names.py`.
"""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import TextIO

from reidlib.checks.arrays import Array, as_text
from reidlib.checks.errors import InputError
from reidlib.checks.files import replacing
from reidlib.checks.labels import JUNK
from reidlib.checks.limits import MAX_IMAGES, MAX_TABLE_BYTES, check_file_size
from reidlib.checks.names import FIELD_NAMES, native_key, native_split, recognised
from reidlib.formats.containers import Container, Stored, in_memory

HEADER_WITHIN = 50  # lines
MAX_CELL = 1024  # characters
COLUMNS = FIELD_NAMES.keys() - {"features", "distances"}


def read_csv(path: Path) -> Container:
    """Known columns under their native keys, checked line by line; any other as "column" and its heading."""
    check_file_size(path.stat().st_size, MAX_TABLE_BYTES)
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError('the text is not UTF-8; save the file as "CSV UTF-8"') from None
    delimiter, header_line, header = _find_header(text)
    rows = partial(_rows, text, delimiter, header_line, header)
    places = {field: header.index(heading) for field, heading in recognised(header, COLUMNS, "columns").items()}
    cells: dict[str, list[str]] = {field: [] for field in places}
    lines: list[int] = []
    for line, row in rows():
        if len(lines) == MAX_IMAGES:
            raise InputError(f"it has more rows than the limit of {MAX_IMAGES:,}")
        if not lines and "split" not in places:
            _refuse_unnamed_split(header, row)
        for field, place in places.items():
            cells[field].append(_checked_cell(row[place], field, line))
        lines.append(line)
    if not lines:
        raise InputError("there are no rows below the header")
    # An empty optional column is an absent one.
    cells = {field: values for field, values in cells.items() if field == "ids" or any(values)}
    if "" in cells.get("cameras", ()):
        raise InputError(f"line {lines[cells['cameras'].index('')]} has no camera")
    blanks = [row for row, identity in enumerate(cells.get("ids", ())) if not identity]
    for blank in blanks:
        cells["ids"][blank] = str(JUNK)
    found = in_memory(**{field: as_text(values) for field, values in cells.items()})
    tested = [row for row in blanks if "split" not in cells or cells["split"][row] != "train"]
    if tested:
        found["ids"] = found["ids"]._replace(gap=f"line {lines[tested[0]]} has no id")

    def read_column(place: int) -> Array:
        return as_text([row[place] for _, row in rows()])

    return found | {
        f"column {heading}": Stored((len(lines),), 4, partial(read_column, place))
        for place, heading in enumerate(header)
        if heading and place not in places.values()
    }


def _checked_cell(cell: str, field: str, line: int) -> str:
    if len(cell) > MAX_CELL or "\n" in cell:
        raise InputError(
            f"line {line} ends a cell of several lines or over {MAX_CELL:,} characters; is a quote left open?"
        )
    return native_split(cell, f"line {line}") if field == "split" else cell


def _refuse_unnamed_split(header: list[str], row: list[str]) -> None:
    """Under a heading that is not known, the splits would silently become one pool."""
    for heading, cell in zip(header, row, strict=False):
        if cell.casefold() in ("query", "gallery", "probe", "database", "train"):
            raise InputError(f"{heading!r} holds {cell!r}; for splits, write a header with the columns split and id")


def _rows(text: str, delimiter: str, header_line: int, header: list[str]) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        row = [cell.strip() for cell in row]
        if reader.line_num > header_line and any(row) and row != header:
            if any(row[len(header) :]):
                raise InputError(f"line {reader.line_num} has more cells than the header; is a {delimiter!r} unquoted?")
            yield reader.line_num, row + [""] * (len(header) - len(row))


def _find_header(text: str) -> tuple[str, int, list[str]]:
    """The header is the first row that names a split and an identity, or else the most; so too the delimiter."""
    found = []
    for delimiter in ",;\t|":
        reader = csv.reader(islice(io.StringIO(text), HEADER_WITHIN), delimiter=delimiter, skipinitialspace=True)
        for row in reader:
            keys = COLUMNS & {native_key(cell) for cell in row}
            if keys:
                known = len(COLUMNS) if {"split", "ids"} <= keys else len(keys)
                rank = "ids" in keys, known
                found.append((rank, (delimiter, reader.line_num, [cell.strip() for cell in row])))
    if not found:
        raise InputError(
            f"none of the first {HEADER_WITHIN} lines is a header with a column such as id, pid or file "
            "(and a matrix of distances must have numbers only)"
        )
    return max(found, key=lambda candidate: candidate[0])[1]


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
    csv.writer(lines).writerows([_as_plain_text(cell) for cell in row] for row in rows)


def _as_plain_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    risky = isinstance(cell, str) and cell != "-1" and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{cell}" if risky else cell
