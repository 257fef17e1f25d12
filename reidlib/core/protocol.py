"""The settings that say how a ranking is scored.

A new protocol starts as a field here. A rule about which pairs count then goes in `relevance.py`, a new way to draw
the gallery in `tally.py`, and a new score in `scores.py`. A field's flag goes in `commands/flags.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_count, as_switch, one_of
from reidlib.checks.errors import InputError

AP_KINDS = ("standard", "trapezoid", "eleven-point")
CLOTHES = {"changing": "same-clothes pairs", "same": "other-clothes pairs"}  # each setting, and what it ignores
MAX_TRIALS = 1000


Mask = ArrayLike | Callable[[Array], ArrayLike]


@dataclass(frozen=True)
class Protocol:
    """The settings of `reidlib.evaluate`, which describes each. Those that no data could satisfy are refused."""

    ap: str = "standard"
    top: int | None = None
    clothes: str | None = None
    ignore: Mask | None = None
    open_set: bool = False
    trials: int | None = None
    seed: int = 0
    own_camera_last: bool = False

    def __post_init__(self) -> None:
        one_of(self.ap, AP_KINDS, "ap")
        as_switch(self.open_set, "open_set")
        as_switch(self.own_camera_last, "own_camera_last")
        if self.clothes is not None:
            one_of(self.clothes, CLOTHES, "clothes")
        if self.top is not None:
            as_count(self.top, "top")
        if self.trials is None:
            return
        if self.own_camera_last:
            raise InputError("trials cannot also be scored with the query's own camera last")
        if self.top:
            raise InputError("each trial has its own gallery, so no top matches can be kept")
        if as_count(self.trials, "trials") > MAX_TRIALS or not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError(f"trials may be at most {MAX_TRIALS:,}, and the seed must be a whole number from 0 up")
