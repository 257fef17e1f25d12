"""Fitting one of the matcher's networks, on the logistic loss and a ranking loss."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from reidlib.checks.arrays import Array
from reidlib.methods.matcher.learnt import Network

HIDDEN = 96, 48
STEPS, BATCH = 14_000, 256
RATE, DECAY = 0.004, 0.1
RANKING = 3  # the weight of that loss
JITTER = 0.05  # in standard deviations, on what is the same for a whole pool, lest the network recognise its tasks
OUTLYING = 0.0005  # the share of the evidence that is clipped, at each end
SAMPLE = 200_000  # pairs, from which the evidence's range and scale are taken


class Examples(NamedTuple):
    """Evidence, with a row for each pair."""

    pairs: Array
    is_match: Array
    better: Array  # true matches …
    worse: Array  # … and for each, a false one of the same image
    weights: Array  # of those


def fit(examples: Examples, of_pool: Array, seed: int) -> Network:
    """`of_pool` marks the columns that describe the whole pool."""
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)  # weights that decay to nearly nothing would slow every step
    sample = examples.pairs[:: len(examples.pairs) // SAMPLE + 1].astype(np.float32)
    lowest, highest = torch.from_numpy(np.quantile(sample, [OUTLYING, 1 - OUTLYING], axis=0)).float()
    mean, deviation = torch.from_numpy(sample.mean(axis=0)), torch.from_numpy(sample.std(axis=0)) + 1e-3
    pairs, is_match, better, worse, weights = (torch.from_numpy(array) for array in examples)

    first, second, last = nn.Linear(len(mean), HIDDEN[0]), nn.Linear(*HIDDEN), nn.Linear(HIDDEN[1], 1)
    network = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last, nn.Flatten(0))
    optimiser = torch.optim.AdamW(network.parameters(), RATE, betas=(0.9, 0.99), weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, RATE, STEPS, pct_start=0.02, anneal_strategy="linear", cycle_momentum=False
    )
    jitter = JITTER * torch.from_numpy(of_pool) * torch.randn(3 * BATCH, len(mean))
    jitter = torch.cat([jitter, jitter[-BATCH:]])  # alike for the two pairs that are compared

    for _ in range(STEPS):
        single, ranked = torch.randint(len(pairs), [2 * BATCH]), torch.randint(len(better), [BATCH])
        batch = torch.cat([pairs[single], better[ranked], worse[ranked]]).float()
        batch = (batch.clamp(lowest, highest) - mean) / deviation + jitter
        of_single, of_better, of_worse = network(batch).split([2 * BATCH, BATCH, BATCH])
        misjudged = binary_cross_entropy_with_logits(of_single, is_match[single].float())
        misranked = (weights[ranked] * softplus(of_worse - of_better)).mean()
        optimiser.zero_grad()
        (misjudged + RANKING * misranked).backward()
        optimiser.step()
        schedule.step()

    torch.set_flush_denormal(False)
    scaled = first.weight / deviation  # so that the first layer takes the evidence as it is
    tensors = {
        "lowest": lowest,
        "highest": highest,
        "first": scaled.T,
        "first bias": first.bias - scaled @ mean,
        "second": second.weight.T,
        "second bias": second.bias,
        "last": last.weight[0],
        "last bias": last.bias,
    }
    return {name: tensor.detach().contiguous().numpy() for name, tensor in tensors.items()}
