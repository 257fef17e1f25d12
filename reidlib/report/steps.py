"""The steps of a run, and which of them can be reused from the last run's output."""

import glob
import hashlib
import json
import shutil
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from reidlib.checks.errors import InputError
from reidlib.report.output import file_hash, file_hashes

STATE = ".reidlib-steps.json"
PACKAGES = ("numpy", "scipy", "scikit-learn", "pandas", "matplotlib", "seaborn", "papermill", "nbconvert")
PACKAGE = Path(__file__).parents[1]


class Steps:
    """A step is reused if the software, its key and the files that it wrote are all unchanged."""

    def __init__(self, out: Path, stage: Path, fresh: bool) -> None:
        self.out = out
        self.stage = stage
        self.done: dict[str, dict[str, Any]] = {}
        code = [file_hash(path) for path in sorted(PACKAGE.rglob("*.*")) if path.suffix != ".pyc" and path.is_file()]
        self._software = key_of(code, sys.version, list(map(version, PACKAGES)))
        try:
            last = json.loads((out / STATE).read_text("utf-8"))
            self._last = last["steps"] if last["software"] == self._software and not fresh else {}
        except (OSError, ValueError, KeyError, TypeError):  # without a record of the last run, everything runs
            self._last = {}

    def reused(self, name: str, key: str | None) -> bool:
        """If the step is current, copy its files from the output folder. One without a key never is."""
        step = self._last.get(name)
        if not key or not step or step["key"] != key:
            return False
        for file, was in step["wrote"].items():
            if not (self.out / file).is_file() or file_hash(self.out / file) != was:
                return False
        self._add(name, step, self.out)
        return True

    def adopt(self, name: str, key: str | None, folder: Path) -> None:
        """Take what a step wrote in its own folder, where that differs from what the run has so far."""
        self._add(
            name, {"key": key, "wrote": dict(file_hashes(folder).items() - file_hashes(self.stage).items())}, folder
        )

    def save(self) -> None:
        (self.stage / STATE).write_text(json.dumps({"software": self._software, "steps": self.done}), "utf-8")

    def _add(self, name: str, step: dict[str, Any], folder: Path) -> None:
        for file in step["wrote"]:
            if file.startswith("figures/") and (self.stage / file).exists():
                raise InputError(f"{name} uses the name {Path(file).stem!r}, as another figure does; choose another")
            (self.stage / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / file, self.stage / file)
        self.done[name] = step


def key_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def signatures(folder: Path, pattern: str = "**") -> dict[str, tuple[int, int, int]]:
    """The size and times of what matches the pattern, and of everything in a folder that does."""
    names = [
        name
        for wanted in (pattern, str(Path(pattern, "**")))
        for name in glob.glob(wanted, root_dir=folder, recursive=True)  # noqa: PTH207 (it may be an absolute path)
    ]
    found = {name: (folder / name).stat() for name in names if (folder / name).is_file()}
    return {name: (file.st_size, file.st_mtime_ns, file.st_ctime_ns) for name, file in found.items()}
