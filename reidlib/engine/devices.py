"""Where the neighbour search runs: in NumPy, or on a device of PyTorch's, such as a GPU.

There is one search for both. It calls only what NumPy and PyTorch spell alike, and the few methods of `Device`.
"""

from types import ModuleType
from typing import Any, Protocol

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError

TILE = 1400  # images a side, on a CPU

DeviceArray = Any  # a NumPy array or a PyTorch tensor, whose type cannot be named without importing PyTorch


class Device(Protocol):
    arrays: ModuleType  # numpy or torch
    one_tile_at_a_time: bool

    def tile_side(self) -> int:
        """The most images along a side of one tile of distances."""

    def put(self, array: Array) -> DeviceArray:
        """From NumPy to the device."""

    def get(self, array: DeviceArray) -> Array:
        """From the device to NumPy."""

    def product(self, left: DeviceArray, right: DeviceArray) -> DeviceArray:
        """`left @ right.T`, in true float32."""

    def kth_smallest(self, rows: DeviceArray, count: int) -> DeviceArray:
        """Of each row, the largest of its `count` smallest values."""

    def true_places(self, mask: DeviceArray) -> DeviceArray:
        """As `numpy.flatnonzero`."""


class NumPyDevice:
    arrays: ModuleType = np
    one_tile_at_a_time = False

    def tile_side(self) -> int:
        return TILE

    def put(self, array: Array) -> Array:
        return array

    def get(self, array: Array) -> Array:
        return array

    def product(self, left: Array, right: Array) -> Array:
        return left @ right.T

    def kth_smallest(self, rows: Array, count: int) -> Array:
        return np.partition(rows, count - 1)[:, count - 1]

    def true_places(self, mask: Array) -> Array:
        packed = np.packbits(mask)  # few are true, so most are passed over eight at a time
        occupied = np.flatnonzero(packed != 0)
        bits = np.flatnonzero(np.unpackbits(packed[occupied]).view(bool))
        return occupied[bits >> 3] << 3 | bits & 7  # the byte's place times eight, plus the bit's


HOST = NumPyDevice()


def named(name: str | None) -> Device:
    """The device that PyTorch calls by this name, such as "cuda"; or for None, NumPy."""
    if name is None:
        return HOST
    try:
        from reidlib.engine.pytorch import TorchDevice
    except ImportError as error:
        raise InputError(f"the device {str(name)!r} needs PyTorch, which cannot be imported: {error}") from error
    return TorchDevice(name, TILE)
