"""Open-set scores: how many true matches a threshold accepts, if it lets through a given share of impostors.

With M impostor distances in ascending order, the threshold for a rate r is the one at index ⌊r·M⌋, and a distance is
accepted if it is strictly smaller. So the true rate never exceeds r, even with ties.

- TPR at a false-positive rate: the impostors are all pairs of two identities.
- DIR at a false-alarm rate: they are the nearest images of the queries without a match (Liao et al., arXiv 1408.0872).
"""

from dataclasses import replace
from fractions import Fraction
from threading import Lock
from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.limits import require_memory
from reidlib.core.scores import Measure, Scores
from reidlib.core.scoring import MaskedRows

PAIR_RATES = ("0.01", "0.001", "0.0001")
STRANGER_RATES = ("0.1", "0.01")
KEPT_ONE_IN = 100  # of the impostor pairs: enough for the highest rate
BYTES_PER_KEPT = 24


class Nearness(NamedTuple):
    """What is kept of each block."""

    matches: Array  # the distance of every true match
    nearest: Array  # each query's least distance


def threshold_at(ascending: Array, impostors: int, rate: str) -> float:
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
        self._blocks: dict[int, Nearness] = {}  # by first query

    def add(self, block: MaskedRows) -> None:
        """In any order, and from any thread. The block's distances are used up."""
        start, distances, row, column, _ = block
        self._blocks[start] = Nearness(distances[row, column], distances.min(axis=1))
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

    def added_to(self, scores: Scores) -> Scores:
        """The scores of the same blocks, with the open-set ones, and a note on any that cannot be measured."""
        blocks = [self._blocks.pop(start) for start in sorted(self._blocks)]
        genuine = np.concatenate([block.matches for block in blocks])
        nearest = np.concatenate([block.nearest for block in blocks])
        matches = scores.match_counts
        or_skipped = np.where(matches > 0, 1, np.nan)
        further = dict(scores.further)

        pairs = np.sort(np.concatenate(self._kept))
        for rate in PAIR_RATES if self._impostors else ():
            threshold = threshold_at(pairs, self._impostors, rate)
            accepted = np.diff(np.flatnonzero(genuine < threshold).searchsorted(matches.cumsum()), prepend=0)
            further[f"tpr@{rate}"] = Measure(accepted / (matches * or_skipped), matches, threshold)  # a share of pairs

        strangers = np.sort(nearest[(matches == 0) & (nearest < np.inf)])
        for rate in STRANGER_RATES if len(strangers) else ():
            threshold = threshold_at(strangers, len(strangers), rate)
            identified = scores.per_query("rank1") * (nearest < threshold)
            further[f"dir@{rate}"] = Measure(identified, np.minimum(matches, 1), threshold)

        remarks = (
            _remark("tpr_at_fpr", PAIR_RATES, self._impostors, "impostor pairs", "no pair shows two identities"),
            _remark(
                "dir_at_far",
                STRANGER_RATES,
                len(strangers),
                "queries without a match",
                "every query has a match in the gallery",
            ),
        )
        notes = (*scores.scope.notes, *filter(None, remarks))
        return replace(scores, further=further, scope=scores.scope._replace(notes=notes))


def _remark(kind: str, rates: tuple[str, ...], count: int, impostors: str, why_none: str) -> str:
    """What could not be measured, or only roughly, and why."""
    if not count:
        return f"No {kind}, as {why_none}; add queries of identities that the gallery lacks."
    rough = " or ".join(rate for rate in rates if Fraction(rate) * count < 1)
    return rough and (
        f"Too few impostors to measure {kind} at {rough}: with {count:,} {impostors}, "
        "that is the figure at which none is accepted."
    )
