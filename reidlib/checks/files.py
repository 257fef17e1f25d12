"""Writing a file as an ordinary write would, except that a failure leaves the old one whole.

The new file is written in a hidden folder beside its place, and `os.replace` then moves it there in one step.
The file ends with the check of an output's path, the paths that are stored in files, and hashes.
"""

import errno
import hashlib
import json
import os
import shutil
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import current_thread, main_thread
from typing import Any, NamedTuple

from reidlib.checks.errors import InputError, reading

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

FilePath = str | os.PathLike[str]
Networks = list[dict[str, Any]]  # as in `Dataset.made_by`


class Pending(NamedTuple):
    folders: ExitStack  # the hidden ones, which closing it removes
    moves: dict[Path, Path]  # each finished file, and its place


_pending: ContextVar[Pending | None] = ContextVar("pending", default=None)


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
        with all_or_nothing() as pending:
            folder = pending.folders.enter_context(TemporaryDirectory(prefix=".reidlib-", dir=target.parent))
            scratch = Path(folder, "new.tmp")
            scratch.touch()
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            pending.moves[scratch] = target
    except OSError as error:
        if error.errno in NO_ROOM:  # a failed write does not say what it was writing
            error.filename = str(path)
        raise


@contextmanager
def all_or_nothing() -> Iterator[Pending]:
    """Whatever this thread writes through `replacing` takes its place only once the whole block has succeeded."""
    if outer := _pending.get():
        yield outer
        return
    with ExitStack() as folders, _before_termination(folders.close):
        pending = Pending(folders, {})
        token = _pending.set(pending)
        try:
            yield pending
        finally:
            _pending.reset(token)
        for scratch, target in pending.moves.items():
            scratch.replace(target)


@contextmanager
def _before_termination(clean_up: Callable[[], None]) -> Iterator[None]:
    """By default SIGTERM ends a program without running `finally`, so catch it, clean up, and let it through."""
    if current_thread() is not main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def end(number: int, _: object) -> None:
        clean_up()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    signal.signal(signal.SIGTERM, end)
    try:
        yield
    finally:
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
    folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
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
    """A hash of anything that JSON can hold; other things count by their text."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()
