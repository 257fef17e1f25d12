"""Where the neighbour search runs. It calls only what NumPy and PyTorch spell alike, and the few methods here."""

from typing import Any

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError

TILE = 1400


class Device:
    """NumPy, on the processor."""

    arrays: Any = np
    one_tile_at_a_time = False

    def tile_side(self) -> int:
        return TILE

    def put(self, array: Array) -> Any:
        return array

    def get(self, array: Any) -> Array:
        return array

    def product(self, left: Any, right: Any) -> Any:
        return left @ right.T

    def kth_smallest(self, rows: Any, count: int) -> Any:
        return np.partition(rows, count - 1)[:, count - 1]

    def true_places(self, mask: Any) -> Any:
        packed = np.packbits(mask)  # few are true, so most are passed over eight at a time
        occupied = np.flatnonzero(packed != 0)
        bits = np.flatnonzero(np.unpackbits(packed[occupied]).view(bool))
        return occupied[bits >> 3] << 3 | bits & 7  # the byte's place times eight, plus the bit's


HOST = Device()


def named(name: Any) -> Device:
    if name is None:
        return HOST
    try:
        from reidlib.engine.pytorch import TorchDevice
    except ImportError as error:
        raise InputError(f"the device {str(name)!r} needs PyTorch, which cannot be imported: {error}") from error
    return TorchDevice(name)
