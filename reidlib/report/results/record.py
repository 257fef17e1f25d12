"""What one notebook leaves in the run's folder for the summary."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reidlib.checks.errors import InputError, reading
from reidlib.checks.files import replacing
from reidlib.core.scores import Scores
from reidlib.core.table import Json
from reidlib.methods.storage import restore, store
from reidlib.report import released

FORMAT_VERSION = 3
SAME_MAP = 5e-4  # two runs of one method differ by less

Texts = dict[str, str]  # by name
Pair = tuple[str, str]  # a method, and the one that it is compared with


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

    @property
    def marked_label(self) -> str:
        return f"{self.label} †" if self.caveat else self.label


@dataclass
class Record:
    data_hash: str
    methods: dict[str, Result] = field(default_factory=dict)
    notes: Json = field(default_factory=dict)
    skipped: Texts = field(default_factory=dict)  # a method or section, and why
    warnings: list[str] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    formats: Texts = field(default_factory=dict)  # of those notes that have one
    figures: list[str] = field(default_factory=list)
    labels: Texts = field(default_factory=dict)  # of what was skipped

    def require_own_names(self, notebook: str, others: dict[str, "Record"]) -> None:
        """All notebooks share the report's names. Two may record the same thing, but not two things by one name."""
        for owner, other in others.items():
            taken = {*self.figures} & {*other.figures}
            taken |= (self.notes.keys() & other.methods) | (other.notes.keys() & self.methods)
            taken |= {n for n in self.notes.keys() & other.notes if _dump(self.notes[n]) != _dump(other.notes[n])}
            if not {notebook, owner} <= {*released.NOTEBOOKS}:  # these score a baseline again, at the study's setting
                for name in self.methods.keys() & other.methods:
                    if abs(self.methods[name].scores.mean_ap - other.methods[name].scores.mean_ap) > SAME_MAP:
                        taken.add(name)
            if taken:
                raise InputError(f"{notebook} and {owner} both use the name {min(taken)!r}; choose another in one")

    def write(self, out: Path, notebook: str) -> None:
        with replacing(out / f"records/{notebook}.json") as scratch:
            scratch.write_text(_dump({"format_version": FORMAT_VERSION, **vars(self)}), "utf-8")

    def remove(self, out: Path, notebook: str) -> None:
        """With its figures."""
        for name in self.figures:
            for kind in ("pdf", "png"):
                (out / f"figures/{name}.{kind}").unlink(missing_ok=True)
        (out / f"records/{notebook}.json").unlink()

    @classmethod
    def read(cls, path: Path) -> "Record":
        with reading(path):
            content = json.loads(path.read_text("utf-8"), object_hook=_from_json)
            content.pop("data_name", None)  # which version 2 had
            if content.pop("format_version") > FORMAT_VERSION:
                raise InputError("written by a later reidlib; run its notebook again")
            content["methods"] = {
                name: Result(**{"table": released.undeclared_table(path.stem, name)} | method)
                for name, method in content["methods"].items()
            }
            return cls(**content)


def records_in(out: Path) -> dict[str, Record]:
    return {path.stem: Record.read(path) for path in sorted((out / "records").glob("*.json"))}


def _dump(content: Any) -> str:
    return json.dumps(content, default=_to_json)


def _to_json(value: Any) -> Any:
    if isinstance(value, Scores):
        return store(value)
    return vars(value) if isinstance(value, Result) else value.tolist()


def _from_json(content: Json) -> Any:
    return restore(content) if "match_ranks" in content else content
