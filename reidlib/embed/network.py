"""A timm backbone whose feature map is pooled in horizontal stripes."""

from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from reidlib.checks.errors import InputError, in_brief, reading
from reidlib.data.files import replacing
from reidlib.data.photos import open_photo
from reidlib.work.pytorch import working

DEFAULT_MODEL = "resnet18"
WEIGHTS_FORMAT = "reidlib-embedder-1"


class Embedder(nn.Module):
    """ResNet-50 is used whole and pooled globally, as in the original study.

    Any other backbone loses its last stage, whose features suit ImageNet's classes better than clothing,
    sees small images, and keeps eight stripes. That is what makes training practical on a CPU.
    """

    def __init__(self, model: str, pretrained: bool) -> None:
        super().__init__()
        whole = model.split(".")[0] == "resnet50"
        self.model = model
        self.layout = torch.contiguous_format
        self.stripes, self.height, self.width = (1, 256, 128) if whole else (8, 128, 48)
        if not timm.is_model(model):
            raise InputError(f"timm has no model named {model!r}; try resnet18 or resnet50")
        try:
            self.backbone = timm.create_model(
                model, pretrained=pretrained, features_only=True, out_indices=(-1 if whole else -2,)
            )
            with torch.no_grad():
                self.channels = self.backbone.eval()(torch.zeros(1, 3, self.height, self.width))[0].shape[1]
        except Exception as error:  # from the hub, the network or the architecture
            raise InputError(f"cannot set up {model!r} as a convolutional backbone: {in_brief(error)}") from error
        config = timm.data.resolve_model_data_config(self.backbone)
        self.mean = nn.Buffer(255 * torch.tensor(config["mean"]).view(3, 1, 1))
        self.deviation = nn.Buffer(255 * torch.tensor(config["std"]).view(3, 1, 1))
        self.neck = nn.BatchNorm1d(self.stripes * self.channels)

    def read(self, paths: list[Path]) -> Tensor:
        """The photographs as bytes, (images, height, width, 3)."""
        size = (self.width, self.height)
        return torch.from_numpy(
            np.stack([np.asarray(open_photo(p).resize(size, Image.Resampling.BILINEAR)) for p in paths])
        )

    def forward(self, images: Tensor) -> Tensor:
        """Bytes from `read` to (images, stripes × channels)."""
        device = self.mean.device
        pixels = (images.to(device).permute(0, 3, 1, 2) - self.mean) / self.deviation
        # Only training gives up digits for speed. By default, convolutions on recent NVIDIA GPUs would too, as TF32.
        torch.backends.cudnn.conv.fp32_precision = "tf32" if self.training else "ieee"
        with torch.autocast(device.type, torch.bfloat16, enabled=self.training and _has_bfloat16(device)):
            maps = self.backbone(pixels.contiguous(memory_format=self.layout))[0]
        stripes = nn.functional.adaptive_avg_pool1d(maps.float().mean(dim=3), self.stripes)
        return self.neck(stripes.transpose(1, 2).flatten(1))

    def save(self, path: Path) -> None:
        write_tensors(path, self.state_dict(), {"format": WEIGHTS_FORMAT, "model": self.model})


def load_network(model: str | None, weights: Path | None) -> Embedder:
    if not weights:
        return Embedder(model or DEFAULT_MODEL, pretrained=True)
    with reading(weights), safe_open(weights, "pt") as file:
        notes = file.metadata() or {}
        if notes.get("format") != WEIGHTS_FORMAT:
            raise InputError("these are not weights that reidlib embed --fine-tune saved")
        if model not in (None, notes["model"]):
            raise InputError(f"it holds a {notes['model']}, not a {model}; leave out --model")
        network = Embedder(notes["model"], pretrained=False)
        network.load_state_dict(load_file(weights))
    return network


def write_tensors(path: Path, tensors: dict[str, Tensor], notes: dict[str, str] | None = None) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, notes))


def place(network: Embedder, name: str | None) -> torch.device:
    """Move the network to the named device; by default to an accelerator, if there is one."""
    device = working(name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
    # PyTorch has open reports of wrong gradients with channels-last tensors on Apple's MPS.
    network.layout = torch.channels_last if device.type in ("cpu", "cuda") else torch.contiguous_format
    network.to(device, memory_format=network.layout)
    return device


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware, that is: emulating it is slower than float32."""
    if device.type == "cpu":
        return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
