"""A network, whatever its kind: a timm model, an ONNX file, or the caller's function."""

import hashlib
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

from reidlib.checks.errors import InputError, reading, require_module
from reidlib.data.readers import PICKLES

DEFAULT_MODEL = "resnet18"
SIDES = range(8, 2049)  # in pixels
BILINEAR = 2  # as Pillow numbers it


class Network(NamedTuple):
    prepare: Callable  # from a Pillow image to the network's input; it runs on several threads
    run: Callable  # from a list of those to a row of features for each
    record: Any = None  # its entry in `Dataset.made_by`; a function has none
    embedder: Any = None  # of a striped backbone, which is the kind that can be fine-tuned
    trained_on: Collection[str] = ()  # after fine-tuning, the hashes of those photographs


def open_networks(models: list, sizes: list, device: str | None) -> list[Network]:
    """With one size for all the models, or one for each."""
    if len(sizes) == 1:
        sizes = sizes * len(models)
    if len(sizes) != len(models):
        raise InputError("give one size for all the models, or one for each")
    return [_open_network(model, as_size(size), device) for model, size in zip(models, sizes, strict=True)]


def _open_network(model: Any, size: Any, device: str | None) -> Network:
    if callable(model):
        return Network(lambda photo: photo.resize(size[::-1], BILINEAR) if size else photo, model)
    path = Path(model).expanduser()
    if path.suffix.lower() in PICKLES:
        raise InputError(f"{path} is a pickle, as PyTorch saves, which is unsafe to load; export the model to ONNX")
    if path.suffix.lower() == ".onnx":
        from reidlib.embed.onnx_files import open_onnx

        return open_onnx(path, size)
    require_module("timm", "this network", "embed")
    from reidlib.embed.timm_models import open_timm

    return open_timm(path if isinstance(model, Path) or path.suffix == ".safetensors" else model, size, device)


def as_size(size: Any) -> list[int] | None:
    """Height and width, from 154, "256x128" or a pair."""
    if size is None:
        return None
    sides = re.fullmatch(r"[(\[]?(\d+)(?:[x×, ]+(\d+))?[)\]]?", str(size))
    found = [int(sides[1]), int(sides[2] or sides[1])] if sides else [0]
    if not all(side in SIDES for side in found):
        raise InputError(f"the size must be like 154 or 256x128 (height by width), from 8 to 2048 pixels, not {size!r}")
    return found


def record_of(model: str, file: Path | None, sha256: str, size: Any) -> dict:
    """`file` is the user's own, from which the network can be opened again."""
    return {"model": model, "file": file and str(file.absolute()), "sha256": sha256, "size": list(size)}


def hash_of(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_same_networks(made_by: Any, wanted: Any) -> None:
    """Features of different networks cannot be compared, even where they are equally wide."""
    if made_by and wanted and _identity(made_by) != _identity(wanted):
        raise InputError(
            f"its features come from {describe(made_by)}, but the gallery's from {describe(wanted)}; "
            "embed both with one network"
        )


def _identity(made_by: list[dict]) -> list:
    return [(record["sha256"], record["size"]) for record in made_by]


def describe(made_by: list[dict]) -> str:
    return " and ".join(
        "{} ({}x{}, weights {:.8})".format(record["file"] or record["model"], *record["size"], record["sha256"])
        for record in made_by
    )
