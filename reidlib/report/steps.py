"""The steps of a run, and which of them can be reused from the last run's output."""

import glob
import json
import platform
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from reidlib.checks.files import hash_of, key_of
from reidlib.report.output import copy_file, file_hashes

STATE = ".reidlib-steps.json"
PACKAGES = ("numpy", "scipy", "scikit-learn", "pandas", "matplotlib", "seaborn", "papermill", "nbconvert")
PACKAGE = Path(__file__).parents[1]

Step = Any  # its "key", and the hash of each file that it "wrote"


class Steps:
    """A step is reused if the software, its key and the files that it wrote are all unchanged."""

    def __init__(self, out: Path, stage: Path, fresh: bool) -> None:
        self.out = out
        self.stage = stage
        self.scratch = stage.parent
        self.done: dict[str, Step] = {}
        code = [hash_of(path) for path in sorted(PACKAGE.rglob("*")) if path.is_file() and path.suffix != ".pyc"]
        self._software = key_of(code, versions())
        self._last = {}
        if not fresh:
            with suppress(OSError, ValueError, KeyError, TypeError):  # without a record of it, everything runs
                self._last = json.loads((out / STATE).read_bytes())[self._software]

    def reused(self, name: str, key: str | None) -> bool:
        """If the step is current, copy its files from the output folder. One without a key never is."""
        step = self._last.get(name, {})
        if not key or step.get("key") != key:
            return False
        for file, was in step["wrote"].items():
            if not (self.out / file).is_file() or hash_of(self.out / file) != was:
                return False
        self._add(name, step, self.out)
        return True

    def adopt(self, name: str, key: str | None) -> None:
        """Take what a step wrote in its own folder of `scratch`, where that differs from what the run has so far."""
        folder = self.scratch / name
        wrote = dict(file_hashes(folder).items() - file_hashes(self.stage).items())
        self._add(name, {"key": key, "wrote": wrote}, folder)

    def save(self) -> None:
        (self.stage / STATE).write_text(json.dumps({self._software: self.done}))

    def _add(self, name: str, step: Step, folder: Path) -> None:
        for file in step["wrote"]:
            copy_file(folder / file, self.stage / file)
        self.done[name] = step


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {package: version(package) for package in PACKAGES}


def signatures(folder: Path, pattern: str = "**") -> dict[str, tuple]:
    """The size and times of what matches the pattern, and of everything in a folder that does."""
    found = {}
    for wanted in pattern, str(Path(pattern, "**")):
        for name in glob.glob(wanted, root_dir=folder, recursive=True):  # noqa: PTH207 (it may be an absolute path)
            if (folder / name).is_file():
                file = (folder / name).stat()
                found[name] = file.st_size, file.st_mtime_ns, file.st_ctime_ns
    return found
