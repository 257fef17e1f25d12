"""What a notebook leaves in the run's folder: a record of its scores, notes and figures."""

import json
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reidlib.checks.errors import InputError, reading
from reidlib.checks.files import replacing
from reidlib.core.scores import Scores
from reidlib.core.table import Json
from reidlib.methods.storage import restore, store

FORMAT_VERSION = 4
SAME_MAP = 5e-4  # two runs of one method differ by less
STUDY_NOTEBOOKS = (
    "01_data",
    "02_baselines",
    "03_mahalanobis_pca",
    "04_reranking",
    "05_tuning",
    "06_beyond",
    "07_errors",
    "99_summary",
)

Pair = tuple[str, str]  # a method, and the one that it is compared with
Note = bool | int | float | str | Scores | None


class FewAtATime(NamedTuple):
    """A method's scores on a sample of the data: given all of its queries at once, and in small batches."""

    together: Scores
    apart: Scores


@dataclass
class Result:
    """One method's scores, and the table of the report that shows them."""

    label: str
    scores: Scores
    seconds: float
    settings: Json
    table: str
    caveat: str = ""
    alone: bool = False  # whether it answers each query without the others
    few: FewAtATime | None = None
    first_repeat: Scores | None = None  # of a benchmark that has several

    @property
    def shown(self) -> Scores:
        """The scores that figures show, which have a rank list for each query."""
        return self.first_repeat or self.scores

    @property
    def marked_label(self) -> str:
        return f"{self.label} †" if self.caveat else self.label


@dataclass
class Cell:
    """A notebook's cell: when it last ran, and the names of what it recorded, by the `Record`'s field."""

    ran: float
    names: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Record:
    data_hash: str
    methods: dict[str, Result] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)  # each a `Note`
    skipped: dict[str, str] = field(default_factory=dict)  # a method or section, and why
    warnings: list[str] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    formats: dict[str, str] = field(default_factory=dict)  # of those notes that have one
    figures: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)  # of what was skipped
    metric: str = "euclidean"  # of the run's baseline
    study: str = ""  # the name that the notebook gave its `Study`, which a copy of the notebook shares
    finished: bool = True  # whether the notebook has reached `Study.save`
    file: str | None = None  # the notebook, from the records' folder, if it was run in JupyterLab
    cells: dict[str, Cell] = field(default_factory=dict)  # by Jupyter's id

    def replace_cell(self, cell_id: str, cell: Cell) -> None:
        """What the cell recorded before goes, unless it has recorded that again, or another cell has since."""
        before = self.cells.get(cell_id, Cell(0))
        self.cells[cell_id] = cell
        for part, names in before.names.items():
            since = [other for other in self.cells.values() if other is cell or other.ran > before.ran]
            kept = {name for other in since for name in other.names.get(part, ())}
            self.forget({part: [name for name in names if name not in kept]})

    def forget(self, names: dict[str, list[str]]) -> None:
        """Take out what a `Cell` lists."""
        for name in names.get("methods", ()):
            self.methods.pop(name, None)
        for name in names.get("skipped", ()):
            self.skipped.pop(name, None)
        for name in names.get("notes", ()):
            self.notes.pop(name, None)
        self.figures = [name for name in self.figures if name not in names.get("figures", ())]
        self.warnings = [message for message in self.warnings if message not in names.get("warnings", ())]
        self.pairs = [pair for pair in self.pairs if json.dumps(pair) not in names.get("pairs", ())]

    def clashes(self, other: "Record") -> set[str]:
        """The names under which the two hold different things. Both may record the same thing."""
        names = {*self.figures} & {*other.figures}
        names |= (self.notes.keys() & other.methods) | (other.notes.keys() & self.methods)
        for name in self.notes.keys() & other.notes:
            if _dump(self.notes[name]) != _dump(other.notes[name]):
                names.add(name)
        for name in self.methods.keys() & other.methods:
            if abs(self.methods[name].scores.mean_ap - other.methods[name].scores.mean_ap) > SAME_MAP:
                names.add(name)
        return names

    def require_own_names(self, notebook: str, others: dict[str, "Record"]) -> None:
        """The prose finds things by name, so no name may mean two. A copy of a notebook is told apart later."""
        for owner, other in others.items():
            taken = self.clashes(other) if other.study != self.study else None
            if taken:
                raise InputError(
                    f"{notebook} and {owner} both use the name {min(taken)!r}; choose another in one, "
                    f"or if {owner} is no more, delete records/{owner}.json"
                )

    def write(self, out: Path, notebook: str) -> None:
        with replacing(out / f"records/{notebook}.json") as scratch:
            scratch.write_text(_dump({"format_version": FORMAT_VERSION, **vars(self)}), "utf-8")

    @classmethod
    def read(cls, path: Path) -> "Record":
        with reading(path):
            content = json.loads(path.read_text("utf-8"), object_hook=_from_json)
            version = content.pop("format_version")
            if version > FORMAT_VERSION:
                raise InputError("written by a later reidlib; run its notebook again")
            if version < FORMAT_VERSION:
                _migrate(content, path.stem)
            record = cls(**content)
            record.pairs = [(first, second) for first, second in content.get("pairs", ())]
            record.cells = {name: Cell(**cell) for name, cell in content.get("cells", {}).items()}
            for name, method in content["methods"].items():
                few = method.pop("few", None)
                record.methods[name] = Result(**method, few=few and FewAtATime(*few))
            return record

    def is_orphan(self, out: Path) -> bool:
        """Whether its notebook has been deleted or renamed."""
        return self.file is not None and not (out / "records" / self.file).exists()

    def without_deleted_cells(self, out: Path) -> "Record":
        """A cell is deleted if the notebook, saved since the cell ran, lacks it."""
        if self.file is None:
            return self
        path = out / "records" / self.file
        with reading(path):
            present = {cell.get("id") for cell in json.loads(path.read_bytes())["cells"]}
        if None in present:  # a notebook of a format that stores no ids
            return self
        deleted = [name for name, cell in self.cells.items() if name not in present and cell.ran < path.stat().st_mtime]
        record = deepcopy(self) if deleted else self
        for name in deleted:
            record.replace_cell(name, Cell(0))
            del record.cells[name]
        return record


def records_in(out: Path, but: str = "") -> dict[str, Record]:
    """By notebook, in the order in which they run."""
    paths = sorted((out / "records").glob("*.json"), key=lambda path: path.stem)
    return {
        path.stem: _read_once(path, path.stat().st_ino, path.stat().st_mtime_ns) for path in paths if path.stem != but
    }


@lru_cache(32)
def _read_once(path: Path, *version: int) -> Record:
    """A notebook looks at the others' records whenever it adds to its own. Callers must not change these."""
    return Record.read(path)


def current_records(out: Path, records: dict[str, Record], data_hash: str) -> dict[str, Record]:
    """Those on this data whose notebook is still there, without what its deleted cells recorded."""
    current = {}
    for name, record in records.items():
        if record.data_hash == data_hash and not record.is_orphan(out):
            current[name] = record.without_deleted_cells(out)
    return current


def apart_from(record: Record, earlier: Record, notebook: str) -> Record:
    """The record of a copied notebook. Where it differs from the original's, its names end in the copy's."""
    renamed = {name: f"{name} in {notebook}" for name in record.clashes(earlier)}
    methods = {}
    for name, result in record.methods.items():
        own = replace(result, label=f"{result.label} ({notebook})", table="own") if name in renamed else result
        methods[renamed.get(name, name)] = own
    return replace(
        record,
        methods=methods,
        notes={renamed.get(name, name): value for name, value in record.notes.items()},
        formats={renamed.get(name, name): style for name, style in record.formats.items()},
        pairs=[(renamed.get(first, first), renamed.get(second, second)) for first, second in record.pairs],
        skipped={name: reason for name, reason in record.skipped.items() if name not in earlier.methods},
    )


def _migrate(content: Json, notebook: str) -> None:
    """From versions 1 to 3. The first two named no table for a method, and no format for these notes."""
    content.pop("data_name", None)
    content["study"] = notebook
    for name, method in content["methods"].items():
        table = "results" if notebook < "06" else "beyond"
        method.setdefault("table", "ablation" if name.startswith("ablation-") else table)
    formats = {"tuning_gap": "points", "top1_lead": "signed points", "top20_lead": "signed points"}
    content["formats"] = {name: formats[name] for name in formats if name in content["notes"]} | content.get(
        "formats", {}
    )


def _dump(content: object) -> str:
    return json.dumps(content, default=_to_json)


def _to_json(value: object) -> object:
    if isinstance(value, Scores):
        return store(value)
    if isinstance(value, Result | Cell):
        return vars(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"a note must be a number, text, a bool or Scores, and not a {type(value).__name__}")


def _from_json(content: Json) -> Json | Scores:
    return restore(content) if "match_ranks" in content else content
