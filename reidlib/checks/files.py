"""Writing a file as an ordinary write would, except that a failure leaves the old one whole."""

import errno
import hashlib
import json
import os
import secrets
import shutil
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any

from reidlib.checks.errors import InputError, reading

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

FilePath = str | os.PathLike[str]
Networks = list[dict[str, Any]]  # as in `Dataset.made_by`

_waiting: ContextVar[dict] = ContextVar("each scratch file, and the file that it will replace")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path`, or of what it links to, if the block succeeds.

    Inside `all_or_nothing`, it waits for that block too.
    """
    try:
        if _is_stream(path):
            yield path
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = target.with_name(f".reidlib-{secrets.token_hex(6)}.tmp")
        with all_or_nothing() as waiting:
            waiting[scratch] = scratch  # until it is whole, it replaces nothing
            scratch.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            waiting[scratch] = target
    except OSError as error:
        if error.errno in NO_ROOM:  # a failed write does not say what it was writing
            error.filename = str(path)
        raise


@contextmanager
def all_or_nothing() -> Iterator[dict]:
    """Whatever this thread writes through `replacing` takes its place only once the whole block has succeeded."""
    if _waiting.get(None) is not None:
        yield _waiting.get()
        return
    waiting: dict = {}

    def clean_up() -> None:
        for scratch in waiting:
            scratch.unlink(missing_ok=True)

    with _afterwards(clean_up):
        token = _waiting.set(waiting)
        try:
            yield waiting
        finally:
            _waiting.reset(token)
        for scratch, target in waiting.items():
            scratch.replace(target)


@contextmanager
def _afterwards(clean_up: Callable) -> Iterator:
    """By default SIGTERM ends a program without running `finally`, so catch it, clean up, and let it through."""

    def end(number: int, _: object) -> None:
        clean_up()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    catching = current_thread() is main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if catching:
        signal.signal(signal.SIGTERM, end)
    try:
        yield
    finally:
        clean_up()
        if catching:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def require_free(path: Path, force: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, an output path that is an input, is taken, or cannot be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if path.exists():
        if any(given and given.exists() and path.samefile(given) for given in inputs):
            raise InputError(f"{path} is an input of this command, and no output may replace it; choose another name")
        if not force:
            raise InputError(f"{path} exists; choose another name, or pass --force to overwrite it")
        if not os.access(path, os.W_OK):
            raise InputError(f"{path} is read-only")
    folder = next(filter(Path.exists, Path(os.path.realpath(path)).parents))
    if not _is_stream(path) and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{path} cannot be written: {folder} is not a writable folder")


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which holds nothing to lose."""
    return path.exists() and not path.is_file()


def path_from(folder: Path, path: str | Path) -> str:
    """The way from `folder` to `path`. On Windows none leads to another drive, so there it is the whole path."""
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:
        return str(Path(path).absolute())


def paths_relative(made_by: Networks | None, file: Path) -> Networks | None:
    """The records as `file` should store them: an absolute path would give away the user's folders."""
    return _with_paths(made_by, lambda path: path_from(file.parent, path))


def paths_absolute(made_by: Networks | None, file: Path) -> Networks | None:
    """The reverse of `paths_relative`. An absolute path, as earlier releases stored, stays as it is."""
    return _with_paths(made_by, lambda path: os.path.normpath(file.parent.resolve() / path))


def _with_paths(made_by: Networks | None, change: Callable[[str], str]) -> Networks | None:
    if not isinstance(made_by, list) or not all(isinstance(record, dict) for record in made_by):
        return made_by
    return [record | {"file": change(record["file"])} if record.get("file") else record for record in made_by]


def hash_of(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()
