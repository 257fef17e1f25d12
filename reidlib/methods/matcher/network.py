"""The small networks that weigh the evidence, one for each round, and the file that holds them."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import Array

WEIGHTS = Path(__file__).with_name("weights-1.npz")  # the number is the format's: it changes with the evidence


class Network(NamedTuple):
    """Two hidden layers. Evidence is held within the range seen in training, beyond which a network only guesses."""

    lowest: Array
    highest: Array
    first: Array
    first_bias: Array
    second: Array
    second_bias: Array
    last: Array
    last_bias: Array

    def __call__(self, evidence: Array) -> Array:
        """The log-odds of a match, from evidence of shape (pairs, kinds)."""
        hidden = np.maximum(evidence.clip(self.lowest, self.highest) @ self.first + self.first_bias, 0)
        hidden = np.maximum(hidden @ self.second + self.second_bias, 0)
        return hidden @ self.last + self.last_bias


@cache
def read_networks(path: Path) -> list[Network]:
    with np.load(path, allow_pickle=False) as file:
        return [Network(*(file[f"{name}_{turn}"] for name in Network._fields)) for turn in range(file["rounds"])]
