"""timm's models as networks: whole, or as a backbone whose feature map is pooled in horizontal stripes."""

import json
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from math import ceil
from pathlib import Path
from pickle import UnpicklingError

import numpy as np
import timm
import torch
from huggingface_hub import errors, hf_hub_download
from PIL.Image import Image as Picture
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torchvision.transforms import Compose

from reidlib.catalogue.networks import (
    Individual,
    Network,
    Request,
    Size,
    as_size,
    record_of,
    resized,
    warn_of_old_gallery,
)
from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, in_brief, reading
from reidlib.checks.files import hash_of
from reidlib.engine.pytorch import working

WEIGHTS_FILES = ("model.safetensors", "pytorch_model.bin")  # the first that a model has is read
FINE_TUNED_FORMAT = "reidlib-embedder-1"

Weights = dict[str, Tensor]
Create = Callable[..., nn.Module]  # `timm.create_model`, with the model already named


class Embedder(nn.Module):
    """ResNet-50 is used whole and pooled globally, as in the original study.

    Any other backbone loses its last stage, whose features suit ImageNet's classes better than clothing,
    sees small images, and keeps eight stripes. That is what makes training practical on a CPU.
    """

    def __init__(self, model: str, size: Size | None, create: Create, find_channels: bool = True) -> None:
        """Without `find_channels` they are taken to come first, as they were in the first release."""
        super().__init__()
        whole = model.split(".")[0] == "resnet50"
        usual_size = (256, 128) if whole else (128, 48)
        self.model = model
        self.size = size or usual_size
        self.stripes = 1 if whole else 8
        self.layout = torch.contiguous_format
        self.backbone = create(features_only=True, out_indices=[-1 if whole else -2])
        _, first, _, last = self.backbone.eval()(torch.zeros(1, 3, *usual_size))[0].shape
        self.has_channels_last = first != last == self.backbone.feature_info.channels()[0]
        self.channels_last = self.has_channels_last and find_channels
        self.channels = last if self.channels_last else first
        config = timm.data.resolve_model_data_config(self.backbone)
        self.mean = nn.Buffer(255 * torch.tensor(config["mean"]).view(3, 1, 1))
        self.deviation = nn.Buffer(255 * torch.tensor(config["std"]).view(3, 1, 1))
        self.neck = nn.BatchNorm1d(self.stripes * self.channels)

    def forward(self, images: Tensor) -> Tensor:
        """From bytes of shape (images, 3, height, width) to (images, stripes × channels)."""
        device = self.mean.device
        pixels = (images.to(device) - self.mean) / self.deviation
        # Only training gives up digits for speed.
        with torch.autocast(device.type, torch.bfloat16) if self.training and _has_bfloat16(device) else nullcontext():
            maps = self.backbone(pixels.contiguous(memory_format=self.layout))[0]
        if self.channels_last:
            maps = maps.permute(0, 3, 1, 2)
        rows = maps.float().mean(dim=3)
        # Adaptive pooling, written out, since on Apple's MPS PyTorch's own needs the stripes to divide the rows.
        tall = rows.shape[2] / self.stripes
        stripes = [rows[..., int(tall * stripe) : ceil(tall * (stripe + 1))].mean(2) for stripe in range(self.stripes)]
        return self.neck(torch.cat(stripes, dim=1))

    def network(self, device: torch.device, sha256: str, file: Path | None = None) -> Network:
        if device.type in ("cpu", "cuda"):  # PyTorch has open reports of wrong gradients with this on Apple's MPS
            self.layout = torch.channels_last
        self.to(device, memory_format=self.layout)
        record = record_of(self.model, self.size, sha256, file)
        return Network(
            resize=lambda photo: resized(photo, self.size),
            run=lambda photos: infer(self.eval(), as_batch(photos)),
            record=record | {"channels_last": True} if self.channels_last else record,
            mirror=True,
            embedder=self,
        )

    def as_file(self, trained_on: tuple[Individual, ...] | None) -> bytes:
        """The safetensors file that `open_timm` reads."""
        notes = {
            "format": FINE_TUNED_FORMAT,
            "model": self.model,
            "size": str(self.size),
            "channels_last": json.dumps(self.channels_last),
            "trained_on": json.dumps(trained_on),
        }
        return save({name: tensor.cpu().contiguous() for name, tensor in self.state_dict().items()}, notes)


def as_batch(photos: list[Picture] | list[Array]) -> Tensor:
    """Bytes of shape (images, 3, height, width)."""
    return torch.from_numpy(np.stack([np.asarray(photo) for photo in photos])).permute(0, 3, 1, 2)


def infer(module: nn.Module, batch: Tensor) -> Array:
    """In full float32, where recent NVIDIA GPUs would use TF32.

    The switch at the top is the only one that can be put back without cutting the others off from the caller's.
    So the others are set only if they do not follow it, as that of convolutions does not in PyTorch 2.10.
    """
    with torch.no_grad(), torch.backends.flags(fp32_precision="ieee"), ExitStack() as restoring:
        for switch in torch.backends.cudnn.conv, torch.backends.cuda.matmul:
            if switch.fp32_precision != "ieee":
                restoring.callback(setattr, switch, "fp32_precision", switch.fp32_precision)
                switch.fp32_precision = "ieee"
        return module(batch).float().cpu().numpy()


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware, that is: emulating it is slower than float32."""
    if device.type == "cpu":  # PyTorch 2.10 has no public way to ask
        if hasattr(torch.cpu, "get_capabilities"):
            return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
        return torch.cpu._is_avx512_bf16_supported()
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def open_timm(model: str | Path, request: Request, device_name: str | None) -> Network:
    """By name, or from the weights that fine-tuning saved. By default on an accelerator, if there is one."""
    device = working(device_name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
    if isinstance(model, Path):
        return _fine_tuned(model, request.size, device)
    try:
        return _pretrained(model.replace("hf_hub:", "hf-hub:", 1), request, device)
    except InputError:
        raise
    except errors.LocalEntryNotFoundError as error:
        raise InputError(
            f"{model} has not been downloaded, and the Hugging Face Hub cannot be reached or will not serve it; "
            "run this once online, or name a copy with --model local-dir:FOLDER or an .onnx file"
        ) from error
    except Exception as error:  # from the hub, or the architecture
        raise InputError(
            f"cannot open {model!r} ({in_brief(error)}); name a timm model such as resnet18, "
            "hf-hub:OWNER/NAME or local-dir:FOLDER in timm's format, or an .onnx file"
        ) from error


def _pretrained(model: str, request: Request, device: torch.device) -> Network:
    """A backbone that can be cut and striped is. Any other has its own normalisation and pooling."""
    folder = Path(model.removeprefix("local-dir:")).expanduser() if model.startswith("local-dir:") else None
    file = _local_weights(folder) if folder else _downloaded_weights(model)
    sha256, weights = hash_of(file), _read_weights(file)

    def create(weights: Weights = weights, **settings: object) -> nn.Module:
        given = {
            "state_dict": dict(weights),
            "source": "",
            "custom_load": False,
        }  # so that timm opens no weights itself
        name = f"local-dir:{folder}" if folder else model
        created = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=given, **settings)
        created.pretrained_cfg.pop("state_dict", None)  # a second copy of the weights
        return created

    if timm.is_model(model):
        with suppress(AssertionError, RuntimeError, TypeError, ValueError):  # as where the input has a fixed size
            embedder = Embedder(model, request.size, create, find_channels=not request.as_first_release)
            if embedder.has_channels_last and request.as_first_release:
                warn_of_old_gallery(f"pooled {model}'s feature map along the wrong axis")
            return embedder.network(device, sha256)
    try:
        whole = create(num_classes=0, img_size=request.size)
    except TypeError:  # one that works at any size is not told which
        whole = create(num_classes=0)
    _require_all_loaded(whole, weights, create, file)
    whole.to(device).eval()

    config = timm.data.resolve_model_data_config(whole, {"input_size": request.size and (3, *request.size)})
    name = f"local-dir:{folder.resolve().name}" if folder else model
    record = record_of(name, config["input_size"][1:], sha256, folder)
    if request.as_first_release:
        warn_of_old_gallery(f"showed {name} only the centre of each photograph")
    else:
        config |= {"crop_pct": 1.0, "crop_mode": "squash"}
        record["uncropped"] = True
    *resizing, to_tensor, normalise = timm.data.create_transform(**config).transforms
    return Network(
        resize=Compose(resizing),
        run=lambda photos: infer(whole, torch.stack([normalise(to_tensor(photo)) for photo in photos]).to(device)),
        record=record,
    )


def _local_weights(folder: Path) -> Path:
    for name in WEIGHTS_FILES:
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"{folder} is not a folder with config.json and {' or '.join(WEIGHTS_FILES)}")


def _downloaded_weights(model: str) -> Path:
    source, _, place = model.partition(":")
    if source != "hf-hub":
        place = timm.get_pretrained_cfg(model, allow_unregistered=False).hf_hub_id or f"timm/{model}"
    repository, _, revision = place.partition("@")
    download = partial(hf_hub_download, repository, revision=revision or None)
    try:
        return Path(download(WEIGHTS_FILES[0]))
    except errors.RemoteEntryNotFoundError:
        return Path(download(WEIGHTS_FILES[1]))
    except errors.LocalEntryNotFoundError:  # offline, but the other may have been downloaded before
        return Path(download(WEIGHTS_FILES[1], local_files_only=True))


def _read_weights(file: Path) -> Weights:
    """A pickle is read only in PyTorch's mode that runs no code from it."""
    with reading(file):
        if file.suffix == ".safetensors":
            return timm.models.clean_state_dict(load_file(file))
        try:
            saved = torch.load(file, map_location="cpu", weights_only=True)
        except UnpicklingError:
            raise InputError("it is damaged, or holds more than tensors and so is unsafe to load") from None
        return timm.models.clean_state_dict(saved.get("state_dict", saved))


def _require_all_loaded(model: nn.Module, weights: Weights, create: Create, file: Path) -> None:
    """Whatever the file lacks, timm leaves random without a word.

    It also renames the keys of some older files. So NaNs are loaded in the same way, to see where they do not arrive.
    """
    if model.state_dict().keys() <= weights.keys():
        return
    marked = {name: tensor * torch.nan if tensor.is_floating_point() else tensor for name, tensor in weights.items()}
    loaded = create(marked, num_classes=0).state_dict()
    missing = [name for name, tensor in loaded.items() if tensor.is_floating_point() and not tensor.isnan().any()]
    if missing:
        raise InputError(
            f"{file} lacks {len(missing):,} of the model's {len(loaded):,} tensors, such as {missing[0]!r} "
            f"(its first is {next(iter(weights))!r}); save it with the keys of the architecture in config.json"
        )


def _fine_tuned(file: Path, size: Size | None, device: torch.device) -> Network:
    with reading(file), safe_open(file, "pt") as opened:
        notes = opened.metadata() or {}
        model = notes.get("model", "")
        if notes.get("format") != FINE_TUNED_FORMAT or not timm.is_model(model):
            raise InputError("these are not weights that reidlib embed --fine-tune saved; export the model to ONNX")
        # The first release wrote neither of these notes.
        channels_last, individuals = (json.loads(notes.get(key, "null")) for key in ("channels_last", "trained_on"))
        size = size or as_size(notes.get("size"))
        embedder = Embedder(model, size, partial(timm.create_model, model), find_channels=bool(channels_last))
        embedder.load_state_dict(load_file(file))
        trained_on = None if individuals is None else tuple(Individual(*entry) for entry in individuals)
    return embedder.network(device, hash_of(file), file)._replace(trained_on=trained_on)
