"""Keeping a running notebook's record, so that it mirrors the notebook's outputs.

A result is written as soon as it is scored. It is replaced when its cell runs again, and no longer counts once that
cell or its notebook has been deleted. Results on other data lie in another folder, so nothing has to be erased.
"""

import json
import os
import sys
import time
import warnings
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from IPython import get_ipython
from IPython.core.interactiveshell import ExecutionResult

from reidlib.checks.errors import InputWarning, reading
from reidlib.checks.files import path_from, replacing
from reidlib.core.table import Json
from reidlib.report.records import Cell, Record, Result, current_records, records_in


class Choice(NamedTuple):
    """What the first notebook was given, which the others follow."""

    data: str | Json | None  # a path, or the arguments of `load`
    images: str | None
    out: str | None = None
    metric: str | None = None

    @staticmethod
    def file() -> Path:
        """It lies in the default folder, as that is the one place which every notebook knows."""
        return Path(os.environ.get("REIDLIB_OUT") or "../build/lab", "chosen-data.json").expanduser().absolute()

    def completed(self, is_first: bool) -> "Choice":
        """With what it leaves open taken from the first notebook, unless it has a folder of its own."""
        default = str(self.file().parent)
        if is_first or not self.file().exists():
            return self._replace(out=self.out or default)
        with reading(self.file()):
            first = Choice(*json.loads(self.file().read_bytes()))
        out = first.out or default
        if self.out and self.out != out:
            return self
        if self.data:
            return self._replace(out=out, metric=self.metric or first.metric)
        return Choice(first.data, self.images or first.images, out, self.metric or first.metric)

    def remember(self) -> None:
        with replacing(self.file()) as scratch:
            scratch.write_text(json.dumps(self, default=str))


def folder_for(out: Path, name: str, data_hash: str, metric: str) -> Path:
    """`out` serves the first data and baseline that it is given. Any other has a folder inside it."""
    ending = f"{metric}-{data_hash[:8]}"
    known = min(out.glob(f"*+{ending}"), default=None)  # under any name, as the data's file may have been renamed
    if known:
        return known
    first = min((out / "records").glob("*.json"), default=None)
    if first is None:
        return out
    record = Record.read(first)
    return out if (record.data_hash, record.metric) == (data_hash, metric) else out / f"{name[:40]}+{ending}"


class Recorder:
    """It goes on from what the notebook has recorded before. Jupyter names its file, which a copy does not share."""

    latest: ClassVar["Recorder | None"] = None  # in this kernel

    def __init__(self, out: Path, study: str, data_hash: str, metric: str) -> None:
        self.out = out
        file = Path(os.environ.get("JPY_SESSION_NAME", "") if get_ipython() else "")
        self.notebook = file.stem if file.suffix == ".ipynb" else study
        (out / "records").mkdir(parents=True, exist_ok=True)
        record = self._last_record()
        if record is None or record.data_hash != data_hash:
            record = Record(data_hash, metric=metric, finished=False)
        place = path_from(out / "records", file.resolve()) if _cell_id() and file.is_file() else None
        self.record = deepcopy(replace(record, study=study, file=place)).without_deleted_cells(out)
        self._running: dict[str, list[str]] = {}  # what the running cell has recorded
        self._listen()
        self.keep("opened")

    def others(self) -> dict[str, Record]:
        """The other notebooks' records."""
        return current_records(self.out, records_in(self.out, but=self.notebook), self.record.data_hash)

    def require_free(self, addition: Record) -> None:
        """Refuse names that another notebook uses for something else."""
        replace(addition, study=self.record.study).require_own_names(self.notebook, self.others())

    def is_copy(self) -> bool:
        study = self.record.study
        return self.notebook != study and any(other.study == study for other in self.others().values())

    def lasting_methods(self) -> dict[str, Result]:
        """The record's, but for those which the running cell recorded last time, and may be about to drop."""
        before = self.record.cells.get(_cell_id() or "", Cell(0)).names.get("methods", ())
        leaving = set(before).difference(self._running.get("methods", ()))
        return {name: result for name, result in self.record.methods.items() if name not in leaving}

    def keep(self, part: str, *names: str) -> None:
        """Write the record, in that part of which the running cell has just set those names."""
        self._running.setdefault(part, []).extend(names)
        self.write()

    def write(self) -> None:
        self.record.write(self.out, self.notebook)

    def warn(self, *messages: str) -> None:
        for message in messages:
            if message not in self._running.get("warnings", ()):
                print(f"Warning: {message}")
                if message not in self.record.warnings:
                    self.record.warnings.append(message)
                self.keep("warnings", message)

    def after_cell(self, cell_id: str | None) -> None:
        names, self._running = self._running, {}
        if cell_id and (names or cell_id in self.record.cells):
            figures = set(self.record.figures)
            self.record.replace_cell(cell_id, Cell(time.time(), names))
            self.write()
            for name in figures.difference(self.record.figures):
                for kind in ("pdf", "png"):
                    (self.out / f"figures/{name}.{kind}").unlink(missing_ok=True)

    def _last_record(self) -> Record | None:
        """Under this notebook's name; or, if it has been renamed, the one without a notebook that knows this cell."""
        stored = records_in(self.out)
        if self.notebook in stored:
            return stored[self.notebook]
        for former, record in stored.items():
            if _cell_id() in record.cells and (record.file is None or record.is_orphan(self.out)):
                (self.out / f"records/{former}.json").replace(self.out / f"records/{self.notebook}.json")
                return record
        return None

    def _listen(self) -> None:
        """Hear when a cell ends, and of the package's warnings, from whichever call they come."""
        shell = get_ipython()
        if shell is None:
            return
        if Recorder.latest is None:
            shell.events.register("post_run_cell", _after_cell)
            warnings.showwarning = _show_warning
            warnings.simplefilter("always", InputWarning)
        Recorder.latest = self


def _cell_id() -> str | None:
    """Of the running cell. JupyterLab sends one, and papermill does not."""
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel.get_parent().get("metadata", {}).get("cellId") if kernel else None


def _after_cell(_: ExecutionResult) -> None:
    if Recorder.latest:
        Recorder.latest.after_cell(_cell_id())


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    """Without the line that raised it, whose path a stored notebook would give away."""
    if Recorder.latest and issubclass(category, InputWarning):
        Recorder.latest.warn(str(message))
    else:
        print(f"{category.__name__}: {message}", file=sys.stderr)
