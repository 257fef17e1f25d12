"""Fine-tuning on the training identities. Each step has its own seed, so a resumed run is the same run."""

import math
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from reidlib.catalogue.striped import Embedder
from reidlib.checks.arrays import Array
from reidlib.checks.errors import reading
from reidlib.checks.files import replacing
from reidlib.engine.threads import progress, say

PEOPLE_PER_BATCH = 32
PEAK_RATE = 3e-3
TORCHVISION_RATE = 1e-3  # its ImageNet weights, tagged tv_in1k, are smaller than timm's own
WARM_UP = 0.15
WEIGHT_DECAY = 0.05
SMOOTHING = 0.1
TEMPERATURE = 0.07
SECONDS_BETWEEN_CHECKPOINTS = 30


def fine_tune(
    network: Embedder, images: Array, ids: Array, cameras: Array, steps: int, seed: int, checkpoint: Path
) -> None:
    """Train in place. `ids` count from 0. Carries on from `checkpoint` if it exists."""
    torch.manual_seed(seed)
    torch.backends.cudnn.deterministic = True
    device = network.mean.device
    shots = [np.flatnonzero(ids == person) for person in np.unique(ids)]
    classifiers = nn.ModuleList(nn.Linear(network.channels, len(shots), bias=False) for _ in range(network.stripes))
    model = nn.ModuleList([network, classifiers]).to(device).train()
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    start = _restore(checkpoint, model, optimiser) if checkpoint.exists() else 0
    say("Resuming" if start else "Starting", "the training on", device)
    peak_rate = TORCHVISION_RATE if network.backbone.pretrained_cfg.get("tag") == "tv_in1k" else PEAK_RATE
    saved_at = time.monotonic()
    for step in progress(range(start, steps), "Training", done=start):
        rng = np.random.default_rng([seed, step])
        rows = _pairs(shots, cameras, rng)
        features = network(_augmented(images[rows], rng))
        people = torch.from_numpy(ids[rows]).to(device)
        stripes = zip(classifiers, features.chunk(network.stripes, dim=1), strict=True)
        identity_loss = sum(cross_entropy(classify(s), people, label_smoothing=SMOOTHING) for classify, s in stripes)
        optimiser.param_groups[0]["lr"] = peak_rate * _cycle((step + 0.5) / steps)
        optimiser.zero_grad()
        (identity_loss / network.stripes + _partner_loss(features)).backward()
        optimiser.step()
        if step + 1 == steps or time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS:
            with replacing(checkpoint) as scratch:
                scratch.write_bytes(as_bytes(_state(model, optimiser) | {"steps_done": torch.tensor(step + 1)}))
            saved_at = time.monotonic()


def as_bytes(tensors: dict[str, Tensor], **notes: str) -> bytes:
    """The contents of a safetensors file."""
    return save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, notes or None)


def _cycle(fraction: float) -> float:
    """The share of the peak learning rate: up in a line, down along a cosine."""
    if fraction < WARM_UP:
        return fraction / WARM_UP
    return (1 + math.cos(math.pi * (fraction - WARM_UP) / (1 - WARM_UP))) / 2


def _pairs(shots: list[Array], cameras: Array, rng: np.random.Generator) -> Array:
    """One image each of several people, then a partner for each: from another camera if there is one."""
    pairs = []
    for person in rng.permutation(len(shots))[:PEOPLE_PER_BATCH]:
        first, *others = rng.permutation(shots[person])
        elsewhere = [row for row in others if cameras[row] != cameras[first]]
        pairs.append((first, (elsewhere or others or [first])[0]))
    return np.array(pairs).T.ravel()


def _partner_loss(features: Tensor) -> Tensor:
    """Each image must pick its partner out of the other half of the batch."""
    firsts, partners = normalize(features).chunk(2)
    logits = firsts @ partners.T / TEMPERATURE
    answers = torch.arange(len(logits), device=logits.device)
    return (cross_entropy(logits, answers) + cross_entropy(logits.T, answers)) / 2


def _augmented(images: Array, rng: np.random.Generator) -> Tensor:
    """Shift each image, and flip and erase half of them."""
    _, height, width, _ = images.shape
    margin = height // 24
    padded = np.pad(images, [(0, 0), (margin, margin), (margin, margin), (0, 0)], mode="edge")
    batch = np.empty(images.shape, np.uint8)
    for source, image in zip(padded, batch, strict=True):
        top, left = rng.integers(2 * margin + 1, size=2)
        image[:] = source[top : top + height, left : left + width][:, :: rng.choice([1, -1])]
        if rng.random() < 0.5:
            tall, wide = int(height * rng.uniform(0.1, 0.45)), int(width * rng.uniform(0.2, 0.8))
            top, left = rng.integers(height - tall), rng.integers(width - wide)
            image[top : top + tall, left : left + wide] = rng.integers(256, size=3)
    return torch.from_numpy(batch)


def _state(model: nn.Module, optimiser: torch.optim.Optimizer) -> dict[str, Tensor]:
    moments = {
        f"optimiser/{index}/{name}": tensor
        for index, state in optimiser.state_dict()["state"].items()
        for name, tensor in state.items()
    }
    return model.state_dict() | moments


def _restore(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimiser.step()  # makes the moments, for the saved ones to be copied into
    state = _state(model, optimiser)
    with reading(path):
        saved = load_file(path)
        for name in saved.keys() & state.keys():
            state[name].copy_(saved[name])
        return int(saved["steps_done"])
