"""How the package refuses input, and how it warns of input that it accepts."""

import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from inspect import currentframe
from pathlib import Path
from textwrap import shorten
from typing import Any


class InputError(ValueError):
    """Something that the caller can put right. The message is one line: what is wrong, and where.

    Examples
    --------
    >>> try:
    ...     reidlib.distances([[0, 1]], [[0, 1, 2]])
    ... except reidlib.InputError as error:
    ...     print(error)
    the features differ in their number of dimensions: query has 2, gallery has 3
    """

    names_file = False

    def _render_traceback_(self) -> list[str]:
        """In a notebook too, the line says it all."""
        return [f"{type(self).__name__}: {self}"]


class TooLargeError(InputError, MemoryError):
    """A job that would not fit in memory."""


class InputWarning(UserWarning):
    """The result is right for the input, but the input may not be what was intended.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=reidlib.InputWarning):
    ...     reidlib.distances([[0, 1]], [[2, 2], [2, 2]])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    reidlib.checks.errors.InputWarning: the gallery's features are all the same, ...
    """


def warn(message: str) -> None:
    """The warning points at the first line outside the package, however deep the cause lies."""
    depth = 1
    for frame, _ in traceback.walk_stack(currentframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("reidlib", "dataclasses"):
            break
        depth += 1
    warnings.warn(message, InputWarning, stacklevel=depth)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Hold back warnings. Once the block has ended, the list has their messages."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=InputWarning) as caught:
        yield messages
    messages += [str(warning.message) for warning in caught]


def require_module(name: str, purpose: str, extra: str) -> Any:
    """Import what only an optional extra installs."""
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(f'{purpose} needs {name}: run pip install ".[{extra}]" in a clone of reidlib') from error


@contextmanager
def about(path: Path) -> Iterator:
    """Start any refusal with the name of the file that it concerns, unless it names one already."""
    try:
        yield
    except InputError as error:
        if not error.names_file:
            error.args = (f"{path}: {error}",)
            error.names_file = True
        raise


@contextmanager
def reading(path: Path) -> Iterator:
    """Turn whatever goes wrong while reading `path` into one line that names it."""
    with about(path):
        try:
            yield
        except InputError:
            raise
        except MemoryError as error:
            size = str(error) or f"the file alone has {path.stat().st_size / 1e9:.2f} GB"
            raise TooLargeError(f"there is not enough memory to read it ({size})") from error
        except Exception as error:  # each format's library has its own zoo of exceptions for a damaged file
            if isinstance(error, OSError) and error.strerror:
                raise InputError(error.strerror.lower()) from error
            raise InputError(f"cannot be read; is it truncated or damaged? ({in_brief(error)})") from error


def in_brief(error: Exception) -> str:
    """Another library's message, as part of one line."""
    return shorten(str(error), 200) or type(error).__name__
