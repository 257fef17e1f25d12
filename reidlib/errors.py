"""How the package refuses input, and how it warns of input that it accepts."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil


class InputError(ValueError):
    """Something that the caller can put right. The message is one line: what is wrong, and where."""


class TooLargeError(InputError, MemoryError):
    """A job that would not fit in memory."""


class InputWarning(UserWarning):
    """The input can be used, but probably does not mean what was intended."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Hold back warnings. Once the block has ended, the list has those that were about the input."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        yield messages
    messages += [str(warning.message) for warning in caught if warning.category is InputWarning]


def require_memory(size: float, what: str, advice: str) -> None:
    """Refuse an allocation of `size` bytes now, rather than be killed half-way through filling it."""
    if size > 2**26 and size > (free := psutil.virtual_memory().available):
        raise TooLargeError(f"{what} needs {size / 1e9:,.1f} GB and {free / 1e9:,.1f} GB is free; {advice}")


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Start any refusal with the name of the file that it concerns."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong while reading `path` into one line that names it."""
    try:
        with about(path):
            yield
    except InputError:
        raise
    except Exception as error:  # each format's library has its own zoo of exceptions for a damaged file
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path}: {error.strerror.lower()}") from error
        detail = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(f"{path}: cannot be read; is it truncated or damaged? ({detail})") from error
