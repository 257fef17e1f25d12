"""A network, whatever its kind: a timm model, an ONNX file, or the caller's function."""

import re
from collections.abc import Callable
from itertools import cycle, repeat
from pathlib import Path
from typing import Any, NamedTuple

from reidlib.checks.errors import InputError, require_module
from reidlib.formats.containers import PICKLES

DEFAULT_MODEL = "resnet18"
SIDES = range(8, 2049)  # in pixels
BILINEAR = 2  # as Pillow numbers it


Size = tuple[int, int] | None  # height and width; without them, the network's own
MadeBy = list[dict] | None  # a record for each network; other tools' features have none


class Network(NamedTuple):
    prepare: Callable  # from a Pillow image to the network's input; it runs on several threads
    run: Callable  # from a list of those to a row of features for each
    record: Any = None  # its entry in `Dataset.made_by`; a function has none
    embedder: Any = None  # of a striped backbone, which is the kind that can be fine-tuned


def open_networks(models: Any, sizes: list, device: Any) -> list[Network]:
    """With one size for all the models, or one for each."""
    if len(sizes) not in (1, len(models)):
        raise InputError("give one size for all the models, or one for each")
    return list(map(_open_network, models, cycle(map(as_size, sizes)), repeat(device)))


def _open_network(model: Any, size: Size, device: str | None) -> Network:
    if callable(model):
        return Network(lambda photo: resized(photo, size) if size else photo, model)
    path = Path(model).expanduser()
    suffix = path.suffix.lower()
    if suffix in (*PICKLES, ".tar", ".ckpt", ".bin"):
        raise InputError(f"{path} is a pickle, as PyTorch saves, which is unsafe to load; export the model to ONNX")
    if suffix == ".onnx":
        from reidlib.catalogue.onnx_files import open_onnx

        return open_onnx(path, size)
    require_module("timm", "this network", "embed")
    from reidlib.catalogue.timm_models import open_timm

    return open_timm(path if suffix == ".safetensors" else model, size, device)


def as_size(size: object) -> Size:
    """Height and width, from 154, "256x128" or a pair."""
    if size is None:
        return None
    sides = list(map(int, re.findall(r"-?\d+", str(size))))
    if len(sides) not in (1, 2) or not set(sides).issubset(SIDES):
        raise InputError(f"the size must be like 154 or 256x128 (height by width), from 8 to 2048 pixels, not {size!r}")
    return sides[0], sides[-1]


def resized(photo: Any, size: Any) -> Any:
    return photo.resize(size[::-1], BILINEAR)


def record_of(model: str, size: Any, sha256: str, file: Any = None) -> dict:
    """`file` is the user's own, from which the network can be opened again."""
    return {"model": model, "file": file and str(file.absolute()), "sha256": sha256, "size": list(size)}
