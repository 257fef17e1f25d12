"""timm's models as networks. Weights are only ever read from safetensors files, which hold no code."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import errors, hf_hub_download
from safetensors import safe_open
from safetensors.torch import load_file

from reidlib.catalogue.networks import Network, Size, as_size, record_of
from reidlib.catalogue.striped import WEIGHTS_FORMAT, Embedder, infer
from reidlib.checks.errors import InputError, in_brief, reading
from reidlib.checks.files import hash_of
from reidlib.engine.pytorch import working

WEIGHTS_FILE = "model.safetensors"


def open_timm(model: Any, size: Size, device: Any) -> Network:
    """By name, or from the weights that fine-tuning saved. By default on an accelerator, if there is one."""
    device = working(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
    if isinstance(model, Path):
        return _fine_tuned(model, size, device)
    try:
        return _pretrained(model, size, device)
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"{model} has no {WEIGHTS_FILE}, and a pickle is unsafe to load; export it to ONNX") from None
    except Exception as error:  # from the hub, the network or the architecture
        raise InputError(
            f"cannot open {model!r} ({in_brief(error)}); name a timm model such as resnet18, "
            "hf-hub:OWNER/NAME in timm's format, or an .onnx file"
        ) from error


def _pretrained(model: str, size: Size, device: Any) -> Network:
    """A backbone that can be cut and striped is. Any other has its own preprocessing and pooling."""
    weights = _weights_file(model)
    sha256 = hash_of(weights)
    local = {"file": str(weights), "source": "", "custom_load": False}
    create = partial(timm.create_model, model, pretrained=True, pretrained_cfg_overlay=local)
    if timm.is_model(model):
        with suppress(AssertionError, RuntimeError, TypeError, ValueError):  # as where the input has a fixed size
            return Embedder(model, size, create).network(device, sha256)
    try:
        whole = create(num_classes=0, img_size=size)
    except TypeError:  # one that works at any size is not told which
        whole = create(num_classes=0)
    whole.to(device).eval()
    config = timm.data.resolve_model_data_config(whole, {"input_size": size and (3, *size)})
    return Network(
        timm.data.create_transform(**config),
        lambda images: infer(whole, torch.stack(images).to(device)),
        record_of(model, config["input_size"][1:], sha256),
    )


def _weights_file(model: str) -> Path:
    source, _, place = model.partition(":")
    if source == "local-dir":
        return Path(place, WEIGHTS_FILE)
    if source != "hf-hub":
        place = timm.get_pretrained_cfg(model, allow_unregistered=False).hf_hub_id or f"timm/{model}"
    repository, _, revision = place.partition("@")
    return Path(hf_hub_download(repository, WEIGHTS_FILE, revision=revision or None))


def _fine_tuned(weights: Path, size: Size, device: Any) -> Network:
    with reading(weights), safe_open(weights, "pt") as file:
        notes = file.metadata() or {}
        model = notes.get("model", "")
        if notes.get("format") != WEIGHTS_FORMAT or not timm.is_model(model):
            raise InputError("these are not weights that reidlib embed --fine-tune saved; export the model to ONNX")
        embedder = Embedder(model, size or as_size(notes.get("size")), partial(timm.create_model, model))
        embedder.load_state_dict(load_file(weights))
    return embedder.network(device, hash_of(weights), weights)
