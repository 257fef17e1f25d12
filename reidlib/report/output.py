"""The output folder. A run works in a scratch folder, and replaces the last run's files only once it has succeeded."""

import json
import platform
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path

from reidlib.checks.errors import InputError, reading
from reidlib.checks.files import hash_of, key_of, replacing
from reidlib.engine.threads import say

MANIFEST = ".reidlib-files.json"  # each file that the last run wrote, with its hash
ALWAYS_WRITTEN = ("index.html", "results.json", "report.tex", "report.pdf")
STEPS = ".reidlib-steps.json"  # what each step of the last run depended on, and wrote
PACKAGES = ("numpy", "scipy", "scikit-learn", "pandas", "matplotlib", "seaborn", "papermill", "nbconvert")
PACKAGE = Path(__file__).parents[1]

Hashes = dict[str, str]  # by a file's path within the folder


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files move into `out` if the block succeeds."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; --out names a folder")
    _refuse_others_files(out, ALWAYS_WRITTEN)
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".reidlib-run-", dir=out.absolute()) as scratch:
            stage = Path(scratch, "output")
            stage.mkdir()
            yield stage
            _publish(stage, out)
    finally:
        if is_new and not any(out.iterdir()):
            out.rmdir()


def _publish(stage: Path, out: Path) -> None:
    new = file_hashes(stage)
    _refuse_others_files(out, new)
    old = _written(out)
    _write_manifest(out, new | old)  # so that whatever an interruption leaves here is known to be ours
    for name in old:
        path = out / name
        if not path.is_file() or not path.resolve().is_relative_to(out.resolve()):
            continue
        is_edited = hash_of(path) not in (old[name], new.get(name))
        if is_edited and name in new:
            copies = (path.with_stem(f"{path.stem}.edited-{number}") for number in count(1))
            kept = path.rename(next(copy for copy in copies if not copy.exists()))
            say(f"{path} had been edited; your version is now {kept.name}.")
        elif not is_edited and name not in new:
            path.unlink()
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).replace(out / name)
    _write_manifest(out, new)


def _write_manifest(out: Path, hashes: Hashes) -> None:
    with replacing(out / MANIFEST) as scratch:
        scratch.write_text(json.dumps(hashes, indent=1))


def _refuse_others_files(out: Path, names: Iterable[str]) -> None:
    ours = _written(out)
    for name in names:
        if (out / name).is_dir() or ((out / name).exists() and name not in ours):
            raise InputError(f"{out / name} is not from an earlier run; move it, or choose another --out")


def _written(out: Path) -> Hashes:
    with reading(out / MANIFEST):
        return dict(json.loads((out / MANIFEST).read_bytes())) if (out / MANIFEST).exists() else {}


def copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)  # not copy2: an installed package's files may be read-only


def file_hashes(folder: Path) -> Hashes:
    return {file.relative_to(folder).as_posix(): hash_of(file) for file in sorted(folder.rglob("*")) if file.is_file()}


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {package: version(package) for package in PACKAGES}


class Steps:
    """A run's steps. One is skipped if the software, what it depends on, and what it wrote are all unchanged."""

    def __init__(self, out: Path, stage: Path, fresh: bool) -> None:
        self.out, self.stage = out, stage
        code = [hash_of(path) for path in sorted(PACKAGE.rglob("*")) if path.is_file() and path.suffix != ".pyc"]
        self._software = key_of(code, versions())
        self._last: dict[str, Hashes] = {}  # by the step's key, what it wrote
        self._done: dict[str, Hashes] = {}
        if not fresh:
            with suppress(OSError, ValueError, KeyError, TypeError):  # without a record of it, everything runs
                self._last = json.loads((out / STEPS).read_bytes())[self._software]

    def reused(self, key: str) -> bool:
        """If the last run had a step with this key, copy its files from the output folder."""
        if key not in self._last:
            return False
        wrote = self._last[key]
        if not all((self.out / file).is_file() and hash_of(self.out / file) == wrote[file] for file in wrote):
            return False
        for file in wrote:
            copy_file(self.out / file, self.stage / file)
        self._done[key] = wrote
        return True

    @contextmanager
    def doing(self, key: str) -> Iterator[None]:
        """Note what the block writes."""
        before = file_hashes(self.stage)
        yield
        self._done[key] = dict(file_hashes(self.stage).items() - before.items())

    def save(self) -> None:
        (self.stage / STEPS).write_text(json.dumps({self._software: self._done}))
