"""Fitting one network, by Adam, on the logistic loss and a ranking loss."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from reidlib.checks.arrays import Array
from reidlib.methods.matcher.network import Network

HIDDEN = 48, 24
STEPS, BATCH = 7000, 256
RATE, DECAY = 0.004, 0.1
RANKING = 3  # the weight of that loss
JITTER = 0.3  # in deviations, on what is the same for a whole pool, lest the network recognise its training tasks
OUTLYING = 0.0005  # the share of the evidence that is clipped, at each end


class Examples(NamedTuple):
    """Evidence, with a row for each pair."""

    pairs: Array
    is_match: Array
    better: Array  # true matches …
    worse: Array  # … and for each, a false one of the same image
    weights: Array  # of those


def fit(examples: Examples, of_pool: Array, rng: Generator) -> Network:
    """`of_pool` marks the columns that describe the whole pool."""
    lowest, highest = np.quantile(examples.pairs[::7], [OUTLYING, 1 - OUTLYING], axis=0).astype(np.float32)
    mean, deviation = examples.pairs[::7].mean(axis=0), examples.pairs[::7].std(axis=0) + np.float32(1e-3)
    pairs, better, worse = (
        np.ascontiguousarray((rows.clip(lowest, highest) - mean) / deviation)
        for rows in (examples.pairs, examples.better, examples.worse)
    )
    sizes = [len(mean), *HIDDEN, 1]
    parameters = []
    for inputs, outputs in pairwise(sizes):
        parameters.append(rng.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32))
        parameters.append(np.zeros(outputs, np.float32))
    momenta = [np.zeros_like(parameter) for parameter in parameters]
    squares = [np.zeros_like(parameter) for parameter in parameters]
    jitter = JITTER * of_pool.astype(np.float32) * rng.standard_normal((3 * BATCH, len(mean)), np.float32)
    jitter = np.vstack([jitter, jitter[-BATCH:]])  # alike for the two pairs that are compared
    for step in range(1, STEPS + 1):
        single = rng.integers(len(examples.pairs), size=2 * BATCH)
        ranked = rng.integers(len(examples.better), size=BATCH)
        batch = np.vstack([pairs[single], better[ranked], worse[ranked]])
        batch += jitter
        gradients = gradients_of(parameters, batch, examples.is_match[single], examples.weights[ranked])
        rate = RATE * min(step / 100, 1 - step / STEPS)
        for parameter, gradient, momentum, square in zip(parameters, gradients, momenta, squares, strict=True):
            momentum += 0.1 * (gradient - momentum)
            square += max(0.01, 1 / step) * (gradient**2 - square)
            parameter -= rate * (momentum / (np.sqrt(square) + 1e-8) + DECAY * parameter)
    first, first_bias, second, second_bias, last, last_bias = parameters
    first = first / deviation[:, None]
    return {
        "lowest": lowest,
        "highest": highest,
        "first": first,
        "first bias": first_bias - mean @ first,
        "second": second,
        "second bias": second_bias,
        "last": last[:, 0],
        "last bias": last_bias,
    }


def gradients_of(parameters: list[Array], batch: Array, is_match: Array, weights: Array) -> list[Array]:
    """The batch holds the single pairs, then the better ones, then the worse."""
    layers = [batch]
    for matrix, bias in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
        layers.append(np.maximum(layers[-1] @ matrix + bias, 0))
    log_odds = (layers[-1] @ parameters[-2] + parameters[-1])[:, 0]
    better, worse = np.split(log_odds[len(is_match) :], 2)
    misranked = RANKING * weights * expit(worse - better) / len(weights)
    misjudged = (expit(log_odds[: len(is_match)]) - is_match) / len(is_match)
    error = np.concatenate([misjudged, -misranked, misranked])[:, None]
    gradients: list[Array] = []
    for layer, matrix in zip(layers[::-1], parameters[-2::-2], strict=True):
        gradients = [layer.T @ error, error.sum(axis=0), *gradients]
        if layer is not batch:
            error = (error @ matrix.T) * (layer > 0)
    return gradients
