"""The steps of a run, and which of them can be taken over from the last run's output."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterable
from importlib.metadata import version
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from reidlib.checks.errors import InputError
from reidlib.report.output import file_hash

STATE = ".reidlib-steps.json"
PACKAGES = ("numpy", "scipy", "scikit-learn", "pandas", "matplotlib", "papermill", "nbconvert")
PACKAGE = Path(__file__).parents[1]


class Steps:
    """A step is current if its key, the files that it wrote, and the other files that it read are all unchanged."""

    def __init__(self, out: Path, stage: Path, fresh: bool) -> None:
        self.out, self.stage = out, stage
        self.done: dict[str, dict[str, Any]] = {}
        code = [
            file_hash(path) for path in sorted(PACKAGE.rglob("*")) if path.suffix in (".py", ".html", ".css", ".js")
        ]
        self._software = key_of(code, sys.version, [version(package) for package in PACKAGES])
        try:
            last = json.loads((out / STATE).read_text("utf-8"))
            self._last = last["steps"] if last["software"] == self._software and not fresh else {}
        except (OSError, ValueError, KeyError, TypeError):  # without a record of the last run, everything runs
            self._last = {}

    def reused(self, name: str, key: str) -> bool:
        """If the step is current, copy its files from the output folder."""
        step = self._last.get(name)
        if not step or step["key"] != key or any(signature(Path(path)) != was for path, was in step["read"].items()):
            return False
        if not all(
            (self.out / file).is_file() and file_hash(self.out / file) == was for file, was in step["wrote"].items()
        ):
            return False
        self._add(name, step, self.out)
        return True

    def adopt(self, name: str, key: str, folder: Path, read: Iterable[Path] = (), given: Iterable[str] = ()) -> None:
        """Take what a step wrote in its own folder. `given` are the steps whose files it started with."""
        before = {file: was for step in given for file, was in self.done[step]["wrote"].items()}
        found = {
            path.relative_to(folder).as_posix(): file_hash(path) for path in sorted(folder.rglob("*")) if path.is_file()
        }
        wrote = {file: now for file, now in found.items() if before.get(file) != now}
        self._add(name, {"key": key, "wrote": wrote, "read": {str(path): signature(path) for path in read}}, folder)

    def outputs(self) -> str:
        """A key that changes with anything written so far."""
        return key_of({name: step["wrote"] for name, step in self.done.items()})

    def save(self) -> None:
        (self.stage / STATE).write_text(json.dumps({"software": self._software, "steps": self.done}), "utf-8")

    def _add(self, name: str, step: dict[str, Any], folder: Path) -> None:
        for file in step["wrote"]:
            owners = [other for other, earlier in self.done.items() if file in earlier["wrote"]]
            if owners and file.startswith("figures/"):
                raise InputError(
                    f"{name} and {owners[0]} both use the name {Path(file).stem!r} for a figure; choose another"
                )
            (self.stage / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / file, self.stage / file)
        self.done[name] = step


def key_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def signature(path: Path) -> list[int] | None:
    return [(found := path.stat()).st_size, found.st_mtime_ns, found.st_ctime_ns] if path.is_file() else None


def logging_opens(log: Path) -> str:
    """Code for a kernel, after which it lists in `log` every file that Python opens."""
    return (
        f"import sys, os; sys.addaudithook(lambda event, given, log=open({str(log)!a}, 'wb', 0): "
        "event == 'open' and isinstance(given[0], (str, bytes, os.PathLike)) "
        "and log.write(os.fsencode(os.path.abspath(given[0])) + bytes(1)))"
    )


def users_files(log: Path, *not_under: Path) -> set[Path]:
    """Of those in the log, the ones that belong neither to Python, nor to the system, nor to the run itself."""
    installed = sys.prefix, sys.base_prefix, str(PACKAGE), "/proc", "/sys", "/dev", "/etc", "/usr/share"
    skipped = tuple(f"{Path(folder).absolute()}{os.sep}" for folder in (*installed, *map(str, not_under)))
    opened = (
        Path(name) for name in {*map(os.fsdecode, log.read_bytes().split(bytes(1)))} if not name.startswith(skipped)
    )
    sources = (
        Path(source_from_cache(path)) if path.suffix == ".pyc" and path.parent.name == "__pycache__" else path
        for path in opened
    )
    return {path for path in sources if path.is_file() and not {".cache", ".ipython", ".matplotlib"} & {*path.parts}}
