"""The data, photographs and folder that the first notebook was given, which the others follow."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from reidlib.checks.errors import InputError
from reidlib.checks.files import replacing


class Choice(NamedTuple):
    data: Any  # a path, or the arguments of `load`
    images: Any
    out: str


def chosen(data: Any, images: Any, out: Any, is_first: bool) -> Choice:
    """With absolute paths. A notebook that names no data, and no folder of its own, follows the first."""
    own = Choice(_absolute(data), _absolute(images), _absolute(out or _file().parent))
    if isinstance(own.data, str) and not Path(own.data).exists():
        raise InputError(f"{own.data}: no such file or folder; a relative path starts from the notebook's folder")
    if is_first or not _file().exists():
        return own
    first = Choice(*[*json.loads(_file().read_bytes()), own.out][:3])  # an earlier release stored no folder
    if out and own.out != first.out:
        return own
    return own._replace(out=first.out) if data else first._replace(images=own.images or first.images)


def remember(choice: Choice) -> None:
    with replacing(_file()) as scratch:
        scratch.write_text(json.dumps(choice, default=str))


def _file() -> Path:
    """It lies in the default folder, as that is the one place which every notebook knows."""
    return Path(os.environ.get("REIDLIB_OUT") or "../build/lab", "chosen-data.json").expanduser()


def _absolute(given: Any) -> Any:
    return str(Path(given).expanduser().absolute()) if isinstance(given, str | os.PathLike) else given
