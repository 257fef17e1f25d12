"""The small networks that weigh the evidence, and the file that holds them."""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from reidlib.checks.arrays import Array, Arrays
from reidlib.methods.matcher.evidence import Evidence, context, table
from reidlib.methods.matcher.pairs import Pairs

Network = Arrays  # two hidden layers, and the range of the evidence in training, beyond which it only guesses

WEIGHTS = Path(__file__).with_name("weights-1.npz")  # the number is the format's: it changes with the evidence


def weigh(pairs: Pairs, evidence: Evidence, network: Network) -> Array:
    """The log-odds that each pair is a match."""

    def log_odds(part: slice) -> Array:
        hidden = table(evidence, part).clip(network["lowest"], network["highest"])
        for layer in ("first", "second"):
            hidden = np.maximum(hidden @ network[layer] + network[f"{layer} bias"], 0)
        return hidden @ network["last"] + network["last bias"]

    return pairs.each(log_odds)


def revised(pairs: Pairs, evidence: Evidence, network: Network) -> Evidence:
    """The evidence for the second network, which also sees what the first made of the pairs around."""
    return evidence | context("first", pairs, expit(weigh(pairs, evidence, network)))


@cache
def read_networks(path: Path) -> list[Network]:
    with np.load(path, allow_pickle=False) as file:
        return [{name[2:]: file[name] for name in file if name[0] == turn} for turn in "12"]
