"""Open-set scores: how many true matches a threshold accepts, if it lets through a given share of impostors."""

from fractions import Fraction
from threading import Lock
from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import require_memory

RATES = {"tpr_at_fpr": ("0.01", "0.001", "0.0001"), "dir_at_far": ("0.1", "0.01")}


class OperatingPoint(NamedTuple):
    threshold: float  # a distance is accepted if it is strictly smaller
    impostors: int
    accepted: Array  # for each query: how many of its true matches, or whether its nearest image is one


def measure_name(kind: str, rate: str) -> str:
    """Such as "tpr@0.01"."""
    return f"{kind[:3]}@{rate}"


def threshold_at(ascending: Array, impostors: int, rate: str) -> float:
    """The impostor distance at index ⌊rate · impostors⌋, so that ties never take the true rate past the given one."""
    return float(ascending[int(Fraction(rate) * impostors)])


def require_memory_for_open_set(pairs: int) -> None:
    require_memory(0.24 * pairs, f"the open set of {pairs:,} pairs", "use fewer queries")


class OpenSet:
    """Takes masked blocks. Of the impostor pairs it keeps only the nearest hundredth, which holds every threshold."""

    def __init__(self, pairs: int) -> None:
        self._needed = int(Fraction(RATES["tpr_at_fpr"][0]) * pairs) + 1
        self._bound, self._impostors = np.inf, 0
        self._kept: list[Array] = []
        self._held, self._lock = 0, Lock()
        self._by_start: dict[int, tuple[Array, Array]] = {}

    def add(self, start: int, block: Array, row: Array, column: Array) -> None:
        """`row` and `column` are those of the true matches, by row. The block, from query `start` on, is used up."""
        self._by_start[start] = block[row, column], block.min(axis=1)
        block[row, column] = np.inf
        impostors, near = int(np.count_nonzero(block < np.inf)), block[block < self._bound]
        with self._lock:
            self._impostors += impostors
            self._kept.append(near)
            self._held += len(near)
            if self._held > 2 * self._needed:
                kept = np.concatenate(self._kept)
                kept.partition(self._needed - 1)
                self._kept, self._held = [kept[: self._needed].copy()], self._needed
                self._bound = kept[self._needed - 1]

    def points(self, matches: Array, first_is_right: Array) -> dict[str, OperatingPoint]:
        """Given each query's number of true matches. A kind that has no impostors is left out."""
        in_order = zip(*(self._by_start[start] for start in sorted(self._by_start)), strict=True)
        genuine, nearest = (np.concatenate(parts).astype(np.float64) for parts in in_order)
        query = np.repeat(np.arange(len(matches)), matches)
        pairs, strangers = np.sort(np.concatenate(self._kept)), np.sort(nearest[(matches == 0) & (nearest < np.inf)])
        points = {}
        for rate in RATES["tpr_at_fpr"] if self._impostors else ():
            threshold = threshold_at(pairs, self._impostors, rate)
            accepted = np.bincount(query[genuine < threshold], minlength=len(matches))
            points[measure_name("tpr", rate)] = OperatingPoint(threshold, self._impostors, accepted)
        for rate in RATES["dir_at_far"] if len(strangers) else ():
            threshold = threshold_at(strangers, len(strangers), rate)
            points[measure_name("dir", rate)] = OperatingPoint(
                threshold, len(strangers), first_is_right & (nearest < threshold)
            )
        return points


def remarks(points: dict[str, OperatingPoint]) -> list[str]:
    """What could not be measured, or only roughly, and why."""
    said = []
    for kind, rates in RATES.items():
        found = {rate: points[name] for rate in rates if (name := measure_name(kind, rate)) in points}
        what = "impostor pairs" if kind == "tpr_at_fpr" else "queries without a match"
        if not found:
            cause = "no pair shows two identities" if kind == "tpr_at_fpr" else "every query has a match in the gallery"
            said.append(f"No {kind}, as {cause}; add queries of identities that the gallery lacks.")
        elif rough := [rate for rate, point in found.items() if Fraction(rate) * point.impostors < 1]:
            said.append(
                f"Too few impostors to measure {kind} at {' or '.join(rough)}: with {found[rough[0]].impostors:,} "
                f"{what}, that is the figure at which none is accepted."
            )
    return said
