"""The output folder. A run works in a scratch folder, and replaces the last run's files only once it has succeeded."""

import json
import shutil
import signal
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from reidlib.checks.errors import InputError, reading, warn
from reidlib.checks.files import hash_of

MANIFEST = ".reidlib-files.json"  # each file that the last run wrote, with its hash
ALWAYS_WRITTEN = ("index.html", "results.json", "report.tex", "report.pdf")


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
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
    with _uninterrupted():
        for name in old:
            path = out / name
            if not path.is_file() or not path.resolve().is_relative_to(out.resolve()):
                continue
            if hash_of(path) == old[name]:
                path.unlink()
            elif name in new:
                copies = (path.with_stem(f"{path.stem}.edited-{number}") for number in count(1))
                kept = path.rename(next(copy for copy in copies if not copy.exists()))
                warn(f"{path} had been edited; your version is now {kept.name}")
        (out / MANIFEST).write_text(json.dumps(new, indent=1))
        for name in new:
            (stage / name).replace(out / name)


def _refuse_others_files(out: Path, names: Iterable[str]) -> None:
    ours = _written(out)
    for name in names:
        if (out / name).is_dir() or ((out / name).exists() and name not in ours):
            raise InputError(f"{out / name} is not from an earlier run; move it, or choose another --out")


def _written(out: Path) -> dict[str, str]:
    with reading(out / MANIFEST):
        return dict(json.loads((out / MANIFEST).read_bytes())) if (out / MANIFEST).exists() else {}


def copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)  # not copy2: an installed package's files may be read-only


def file_hashes(folder: Path) -> dict:
    files = filter(Path.is_file, sorted(folder.rglob("*")))
    return {file.relative_to(folder).as_posix(): hash_of(file) for file in files}


@contextmanager
def _uninterrupted() -> Iterator:
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
