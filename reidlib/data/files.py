"""Writing a file as an ordinary write would, except that a failure leaves the old one whole."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from reidlib.checks.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path`, or of what it links to, if the block succeeds."""
    if _is_stream(path):
        yield path
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".reidlib-{secrets.token_hex(6)}.tmp")
    with _removed_afterwards(scratch):
        scratch.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


@contextmanager
def _removed_afterwards(scratch: Path) -> Iterator[None]:
    """By default SIGTERM ends a program without running `finally`, so catch it, clean up, and let it through."""

    def remove_and_end(number: int, _: object) -> None:
        scratch.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    catching = (
        threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    if catching:
        signal.signal(signal.SIGTERM, remove_and_end)
    try:
        yield
    finally:
        scratch.unlink(missing_ok=True)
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
