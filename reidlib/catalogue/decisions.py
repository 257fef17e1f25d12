"""decisions.csv: who a person says each photograph shows. A line finds its photograph by content, and not by name."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, about
from reidlib.checks.files import hash_of
from reidlib.checks.labels import JUNK, as_ids, as_labels
from reidlib.checks.names import letters
from reidlib.formats.containers import contents

FORMULA_GUARD = re.compile(r"^'(?= *[-=+@])")  # the apostrophe with which `write_csv` disarms a formula

Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels


@dataclass(frozen=True, eq=False)
class Photograph:
    """One image of a data set: a file, or the part of it inside a box. What is not known is empty."""

    name: str  # as the data set has it: a file name, or else the row
    path: Path | None = None
    box: Box | None = None
    date: str = ""
    camera: str = ""
    track: str = ""
    features: Array | None = None

    @cached_property
    def sha256(self) -> str:
        """Of the whole file."""
        return hash_of(self.path) if self.path else ""

    @cached_property
    def photo_hash(self) -> str:
        """Of the file and the box, so it holds under any file name and with any network."""
        return _short_hash(f"{self.sha256} {self.box}".encode()) if self.path else ""

    @property
    def feature_hash(self) -> str:
        """This stands in where the photograph is not at hand."""
        return "" if self.features is None else _short_hash(self.features.astype("<f4").tobytes())


def _short_hash(content: bytes) -> str:
    return "h" + hashlib.sha256(content).hexdigest()[:16]  # the letter keeps a spreadsheet from seeing a number


class Decisions(NamedTuple):
    """A name or "" for each photograph."""

    ids: list[str]  # whom the person said that it shows
    placed: list[str]  # the group into which they moved it, without accepting that group
    remarks: list[str]  # for the command's summary
    saved_at: float = 0  # the file's time, in seconds

    @classmethod
    def none(cls, photographs: int) -> "Decisions":
        return cls([""] * photographs, [""] * photographs, [])


class _Line(NamedTuple):
    image: str
    id: str
    placed: str
    row: str
    photo_hash: str
    feature_hash: str


def read_decisions(path: Path, photographs: Sequence[Photograph], as_given: bool = False) -> Decisions:
    """Only the columns image and id are needed. With `as_given`, lines go by file name, whatever their hashes say."""
    with about(path):
        lines = [line for line in _lines(path, as_given) if line.id or line.placed]
        if as_given:
            lines = [line._replace(photo_hash="", feature_hash="") for line in lines]
        finder = _Finder(photographs)
        ids, placed = [""] * len(photographs), [""] * len(photographs)
        absent = []
        for line in lines:
            rows = finder.rows_of(line)
            if not rows:
                absent.append(line.image)
            for row in rows:
                if line.id and ids[row] not in ("", line.id):
                    raise InputError(f"{line.image!r} is both {ids[row]!r} and {line.id!r}")
                ids[row] = line.id or ids[row]
                placed[row] = "" if ids[row] else line.placed
        if absent and len(absent) == len(lines):
            raise InputError(
                f"it was made for other photographs, such as {absent[0]!r}; download the decisions of these ones"
            )

    remarks = []
    if absent:
        remarks.append(f"Decisions left out, as their photographs are gone: {len(absent):,}, such as {absent[0]}.")
    by_name = sum(not line.photo_hash + line.feature_hash for line in lines)
    if by_name:
        remarks.append(f"Decisions that found their photograph by its name alone, without a hash: {by_name:,}.")
    if not as_given:
        ids, respelt = spelt_alike(ids)
        remarks += respelt
    return Decisions(ids, placed, remarks, path.stat().st_mtime)


def _lines(path: Path, as_given: bool) -> list[_Line]:
    columns = {
        letters(heading.removeprefix("column ")): [FORMULA_GUARD.sub("", str(cell)) for cell in column.read()]
        for heading, column in contents(path, ".csv").items()
    }
    if not {"files", "ids"} <= columns.keys():
        raise InputError("the header must name the columns image and id")
    labels = as_labels(columns["ids"], "id") if as_given else as_ids(columns["ids"], "id")
    ids = ["" if str(label) == str(JUNK) else str(label) for label in labels]
    others = [columns.get(heading, [""] * len(ids)) for heading in ("placed", "row", "photohash", "featurehash")]
    return [_Line(*cells) for cells in zip(columns["files"], ids, *others, strict=True)]


class _Finder:
    """Says which photographs a line is about."""

    def __init__(self, photographs: Sequence[Photograph]) -> None:
        self.photographs = photographs
        self.by_name = _rows_by(photograph.name.strip() for photograph in photographs)

    @cached_property
    def by_photo(self) -> dict[str, list[int]]:
        return _rows_by(photograph.photo_hash for photograph in self.photographs)

    @cached_property
    def by_features(self) -> dict[str, list[int]]:
        return _rows_by(photograph.feature_hash for photograph in self.photographs)

    def rows_of(self, line: _Line) -> list[int]:
        """Several, if the photograph has identical copies. None, if it has been removed."""
        named = self.by_name[line.image]
        if not line.photo_hash + line.feature_hash:
            return [self._only_one(line, named)]
        if line.photo_hash and self.by_photo[line.photo_hash]:
            return self.by_photo[line.photo_hash]
        alike = self.by_features[line.feature_hash] if line.feature_hash else []
        alike = [row for row in alike if not (line.photo_hash and self.photographs[row].path)]
        if alike or not named:
            return alike
        namesake = self.photographs[named[0]]
        if line.photo_hash and not namesake.path:
            raise InputError(f"{line.image!r} has other features here; to compare the photographs, pass --images DIR")
        if not line.photo_hash and namesake.features is None:
            raise InputError("it was made without the photographs; name their feature file, and pass --images DIR")
        raise InputError(
            f"it was made for other photographs: {line.image!r} has the same name here, but not the same content or "
            "box. Download the decisions of these ones, or pass --as-given to go by the names"
        )

    def _only_one(self, line: _Line, named: list[int]) -> int:
        found = [row for row in named if str(row) == line.row] or named
        if not found:
            raise InputError(f"no image is called {line.image!r}; their names are like {self.photographs[0].name!r}")
        if len(found) > 1:
            raise InputError(f"{len(found)} images are called {line.image!r}; add a column row, to say which")
        return found[0]


def _rows_by(keys: Iterable[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return rows


def spelt_alike(names: Sequence[str], in_use: Iterable[str] = ()) -> tuple[list[str], list[str]]:
    """Names that differ only in letter case get one spelling: that in use, or else the first. Also a remark on each."""
    spellings = {name.casefold(): name for name in reversed(names)}
    in_use = set(in_use)
    spellings |= {name.casefold(): name for name in sorted(in_use)}
    alike = [name if name in in_use else spellings[name.casefold()] for name in names]
    changes = sorted({(old, new) for old, new in zip(names, alike, strict=True) if old != new})
    return alike, [f"{old!r} is taken for {new!r}." for old, new in changes]


def as_box(corners: Sequence[float] | Array | None) -> Box | None:
    """Tables and feature files write "no box" as nothing, or as four zeros."""
    if corners is None or not np.any(corners):
        return None
    left, top, right, bottom = (max(round(float(corner)), 0) for corner in corners)
    return left, top, right, bottom
