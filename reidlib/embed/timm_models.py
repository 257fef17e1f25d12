"""timm's models as networks. Weights are only ever read from safetensors files, which hold no code."""

from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import errors, hf_hub_download
from safetensors import safe_open
from safetensors.torch import load_file

from reidlib.checks.errors import InputError, in_brief, reading
from reidlib.embed.networks import Network, as_size, hash_of, record_of
from reidlib.embed.striped import WEIGHTS_FORMAT, Embedder, infer
from reidlib.work.pytorch import working

WEIGHTS_FILE = "model.safetensors"


def open_timm(model: str | Path, size: Any, device_name: str | None) -> Network:
    """By name, or from the weights that fine-tuning saved. By default on an accelerator, if there is one."""
    device = working(device_name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
    if isinstance(model, Path):
        return _fine_tuned(model, size, device)
    try:
        return _pretrained(model, size, device)
    except Exception as error:  # from the hub, the network or the architecture
        raise InputError(f"cannot set up {model!r}: {in_brief(error)}") from error


def _pretrained(model: str, size: Any, device: torch.device) -> Network:
    """A backbone that can be cut and striped is. Any other has its own preprocessing and pooling."""
    weights = _weights_file(model)
    sha256 = hash_of(Path(weights))
    options = {"pretrained": True, "pretrained_cfg_overlay": {"file": weights, "source": "", "custom_load": False}}
    embedder = _striped(model, size, options)
    if embedder:
        return embedder.network(device, record_of(model, None, sha256, embedder.size))
    try:
        whole = timm.create_model(model, num_classes=0, img_size=size and tuple(size), **options)
    except TypeError:  # one that works at any size is not told which
        whole = timm.create_model(model, num_classes=0, **options)
    whole.to(device).eval()
    config = timm.data.resolve_model_data_config(whole)
    size = size or config["input_size"][1:]
    return Network(
        timm.data.create_transform(**config | {"input_size": (3, *size)}),
        lambda images: infer(whole, torch.stack(images).to(device)),
        record_of(model, None, sha256, size),
    )


def _striped(model: str, size: Any, options: dict) -> Embedder | None:
    try:
        return Embedder(model, size, **options) if timm.is_model(model) else None
    except (AssertionError, RuntimeError, TypeError, ValueError):  # as from a transformer, which has one input size
        return None


def _weights_file(model: str) -> str:
    source, _, place = model.partition(":")
    if source == "local-dir":
        return str(Path(place, WEIGHTS_FILE))
    if source != "hf-hub":
        if not timm.is_model(model):
            raise InputError("timm has no model of that name; try resnet18, hf-hub:OWNER/NAME or an .onnx file")
        place = timm.get_pretrained_cfg(model).hf_hub_id or f"timm/{model}"
    repository, _, revision = place.partition("@")
    try:
        return hf_hub_download(repository, WEIGHTS_FILE, revision=revision or None)
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"it has no {WEIGHTS_FILE}, and a pickle is unsafe to load; export it to ONNX") from None


def _fine_tuned(weights: Path, size: Any, device: torch.device) -> Network:
    with reading(weights), safe_open(weights, "pt") as file:
        notes = file.metadata() or {}
        if notes.get("format") != WEIGHTS_FORMAT or not timm.is_model(notes["model"]):
            raise InputError("these are not weights that reidlib embed --fine-tune saved; export the model to ONNX")
        embedder = Embedder(notes["model"], size or as_size(notes.get("size")))
        embedder.load_state_dict(load_file(weights))
    network = embedder.network(device, record_of(notes["model"], weights, hash_of(weights), embedder.size))
    return network._replace(trained_on=set(notes.get("trained_on", "").split()))
