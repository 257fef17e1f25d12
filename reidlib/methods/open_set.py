"""Open-set scores: how many true matches a threshold accepts, if it lets through a given share of impostors."""

from collections.abc import Iterator
from fractions import Fraction
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.limits import require_memory

# An open-set measure is named by its kind and its rate, as in "tpr@0.01".
PAIR_RATES = {"tpr@0.01": "0.01", "tpr@0.001": "0.001", "tpr@0.0001": "0.0001"}
STRANGER_RATES = {"dir@0.1": "0.1", "dir@0.01": "0.01"}
KEPT_ONE_IN = 100  # of the impostor pairs: enough for the highest rate
BYTES_PER_KEPT = 24


class OperatingPoint(NamedTuple):
    threshold: float  # a distance is accepted if it is strictly smaller
    impostors: int
    accepted: Array  # for each query: how many of its true matches, or whether its nearest image is one


Points = dict[str, OperatingPoint]  # by measure


def threshold_at(ascending: Array, impostors: int, rate: str) -> float:
    """The impostor distance at index ⌊rate · impostors⌋, so that ties never take the true rate past the given one."""
    return float(ascending[int(Fraction(rate) * impostors)])


def require_memory_for_open_set(pairs: int) -> None:
    require_memory(BYTES_PER_KEPT * pairs / KEPT_ONE_IN, f"the open set of {pairs:,} pairs", "use fewer queries")


class OpenSet:
    """Takes masked blocks. Of the impostor pairs it keeps only the nearest hundredth, which holds every threshold."""

    def __init__(self, pairs: int) -> None:
        self._needed = pairs // KEPT_ONE_IN + 1
        self._impostors = 0
        self._kept: list[Array] = []  # every impostor distance so far that is below the bound
        self._bound = np.inf
        self._lock = Lock()
        self._parts: dict[int, tuple[Array, Array]] = {}

    def add(self, block: Any) -> None:
        """The block's distances are used up."""
        start, distances, row, column, _ = block
        self._parts[start] = distances[row, column], distances.min(axis=1)
        distances[row, column] = np.inf
        impostors = int(np.count_nonzero(distances < np.inf))
        near = distances[distances < self._bound]
        with self._lock:
            self._impostors += impostors
            self._kept.append(near)
            if sum(map(len, self._kept)) > 2 * self._needed:
                kept = np.concatenate(self._kept)
                kept.partition(self._needed - 1)
                self._kept = [kept[: self._needed].copy()]
                self._bound = kept[self._needed - 1]

    def points(self, matches: Array, first_is_right: Array) -> Points:
        """Given each query's number of true matches. A kind that has no impostors is left out."""
        genuine, nearest = map(np.concatenate, zip(*map(self._parts.pop, sorted(self._parts)), strict=True))
        points = {}
        if self._impostors:
            pairs = np.sort(np.concatenate(self._kept))
            for name, rate in PAIR_RATES.items():
                threshold = threshold_at(pairs, self._impostors, rate)
                accepted = np.diff(np.flatnonzero(genuine < threshold).searchsorted(matches.cumsum()), prepend=0)
                points[name] = OperatingPoint(threshold, self._impostors, accepted)
        strangers = np.sort(nearest[(matches == 0) & (nearest < np.inf)])
        if len(strangers):
            for name, rate in STRANGER_RATES.items():
                threshold = threshold_at(strangers, len(strangers), rate)
                points[name] = OperatingPoint(threshold, len(strangers), first_is_right & (nearest < threshold))
        return points


def remarks(points: Points) -> Iterator[str]:
    """What could not be measured, or only roughly, and why."""
    for kind, rates, impostors, why_none in [
        ("tpr_at_fpr", PAIR_RATES, "impostor pairs", "no pair shows two identities"),
        ("dir_at_far", STRANGER_RATES, "queries without a match", "every query has a match in the gallery"),
    ]:
        if min(rates) not in points:
            yield f"No {kind}, as {why_none}; add queries of identities that the gallery lacks."
            continue
        count = points[min(rates)].impostors
        rough = " or ".join(rate for rate in rates.values() if Fraction(rate) * count < 1)
        if rough:
            yield (
                f"Too few impostors to measure {kind} at {rough}: with {count:,} {impostors}, "
                "that is the figure at which none is accepted."
            )
