"""A timm backbone whose feature map is pooled in horizontal stripes."""

from collections.abc import Callable
from contextlib import nullcontext
from math import ceil
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn

from reidlib.catalogue.networks import Network, record_of, resized
from reidlib.checks.arrays import Array

WEIGHTS_FORMAT = "reidlib-embedder-1"


class Embedder(nn.Module):
    """ResNet-50 is used whole and pooled globally, as in the original study.

    Any other backbone loses its last stage, whose features suit ImageNet's classes better than clothing,
    sees small images, and keeps eight stripes. That is what makes training practical on a CPU.
    """

    def __init__(self, model: str, size: Any, create: Callable) -> None:
        super().__init__()
        whole = model.split(".")[0] == "resnet50"
        usual_size = (256, 128) if whole else (128, 48)
        self.model = model
        self.size = size or usual_size
        self.stripes = 1 if whole else 8
        self.layout = torch.contiguous_format
        self.backbone = create(features_only=True, out_indices=[-1 if whole else -2])
        self.channels = self.backbone.eval()(torch.zeros(1, 3, *usual_size))[0].shape[1]
        config = timm.data.resolve_model_data_config(self.backbone)
        self.mean = nn.Buffer(255 * torch.tensor(config["mean"]).view(3, 1, 1))
        self.deviation = nn.Buffer(255 * torch.tensor(config["std"]).view(3, 1, 1))
        self.neck = nn.BatchNorm1d(self.stripes * self.channels)

    def prepare(self, photo: Any) -> Array:
        """Bytes, (height, width, 3)."""
        return np.asarray(resized(photo, self.size))

    def forward(self, images: Tensor) -> Tensor:
        """A batch of those to (images, stripes × channels)."""
        device = self.mean.device
        pixels = (images.to(device).permute(0, 3, 1, 2) - self.mean) / self.deviation
        # Only training gives up digits for speed.
        with torch.autocast(device.type, torch.bfloat16) if self.training and _has_bfloat16(device) else nullcontext():
            maps = self.backbone(pixels.contiguous(memory_format=self.layout))[0]
        rows = maps.float().mean(dim=3)
        # Adaptive pooling, written out, since on Apple's MPS PyTorch's own needs the stripes to divide the rows.
        tall = rows.shape[2] / self.stripes
        stripes = [rows[..., int(tall * stripe) : ceil(tall * (stripe + 1))].mean(2) for stripe in range(self.stripes)]
        return self.neck(torch.cat(stripes, dim=1))

    def features(self, images: list[Array]) -> Array:
        """The mean of each photograph's vector and its mirror image's."""
        batch = torch.from_numpy(np.stack(images))
        return (infer(self.eval(), batch) + infer(self, batch.flip(2))) / 2

    def network(self, device: Any, sha256: str, file: Any = None) -> Network:
        if device.type in ("cpu", "cuda"):  # PyTorch has open reports of wrong gradients with this on Apple's MPS
            self.layout = torch.channels_last
        self.to(device, memory_format=self.layout)
        return Network(self.prepare, self.features, record_of(self.model, self.size, sha256, file), self)


def infer(module: Any, batch: Tensor) -> Array:
    """In full float32, where recent NVIDIA GPUs would use TF32.

    The switch at the top is the only one that can be put back without cutting the others off from the caller's.
    """
    with torch.no_grad(), torch.backends.flags(fp32_precision="ieee"):
        return module(batch).float().cpu().numpy()


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware, that is: emulating it is slower than float32."""
    if device.type == "cpu":
        return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
