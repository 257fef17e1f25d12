"""A fitted metric as plain numbers, which can be saved without a pickle."""

from typing import Any, NamedTuple

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, require_memory

TOLERANCE = 1e-5
BYTES_PER_ENTRY = 32  # four square matrices of float64


class Linear(NamedTuple):
    centre: Array
    matrix: Array
    offset: Array

    def transform(self, features: Array) -> Array:
        return (features - self.centre) @ self.matrix + self.offset


def as_linear(transformer: Any, sample: Array) -> Linear:
    """A linear map shows itself in what it does to a step along each axis. The `sample` checks that it is one."""
    width = sample.shape[1]
    require_memory(BYTES_PER_ENTRY * width**2, "saving the metric", "use fewer dimensions")
    centre = sample.mean(axis=0, dtype=np.float64)
    step = np.ptp(sample, axis=0).max() or 1.0
    offset = np.asarray(transformer.transform(centre[None]))
    steps = np.asarray(transformer.transform(centre + step * np.eye(width)))
    linear = Linear(centre, (steps - offset) / step, offset)
    probes = np.vstack([sample, centre + step * np.random.default_rng(0).random(width)])
    expected = np.asarray(transformer.transform(probes))
    if not abs(linear.transform(probes) - expected).max() <= TOLERANCE * abs(expected - offset).max():
        raise InputError(
            "the metric is not a linear map, so it cannot be saved without a pickle; "
            "transform the features yourself, and index those"
        )
    return linear
