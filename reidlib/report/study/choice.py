"""The data, photographs and folder that the first notebook was given, which the others follow."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from reidlib.checks.errors import InputError
from reidlib.data.files import replacing


class Choice(NamedTuple):
    data: Any = None  # a path, or the arguments of `load`
    images: str | None = None
    out: str | None = None

    def remember(self) -> None:
        with replacing(_file()) as scratch:
            scratch.write_text(json.dumps(self, default=str), "utf-8")


def chosen(data: Any, images: Any, out: Any, is_first: bool) -> Choice:
    """With absolute paths. A notebook that names no data, and no folder of its own, follows the first."""
    if isinstance(data, str | os.PathLike):
        data = _absolute(data)
        if not Path(data).exists():
            raise InputError(f"{data}: no such file or folder; a relative path starts from the notebook's folder")
    own = Choice(data, images and _absolute(images), _absolute(out or _file().parent))
    if is_first or not _file().exists():
        return own
    first = Choice(*json.loads(_file().read_text("utf-8")))
    if out and own.out != first.out:
        return own
    if data:
        return own._replace(out=first.out or own.out)
    return Choice(first.data, own.images or first.images, first.out or own.out)


def _file() -> Path:
    """It lies in the default folder, as that is the one place which every notebook knows."""
    return Path(os.environ.get("REIDLIB_OUT") or "../build/lab", "chosen-data.json").expanduser()


def _absolute(path: Any) -> str:
    return str(Path(path).expanduser().absolute())
