"""The `Device` that runs the neighbour search in PyTorch. It is tested on the CPU, and has never run on a GPU."""

import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

import torch

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError

LARGEST_SIDE, SMALLEST_SIDE = 8192, 256
BYTES_PER_PAIR = 24  # a tile, its masks and a masked copy, with as much again to spare

_PRECISION = threading.Lock()


def working(name: str | torch.device) -> torch.device:
    """The device, tried out, and with its index: a plain "cuda" is the caller's GPU only in the caller's thread."""
    try:
        probe = torch.zeros(1, device=name)
        probe.cpu()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise InputError(f"cannot use the device {str(name)!r}: {str(error).splitlines()[0][:120]}") from error
    return probe.device


class TorchDevice:
    arrays: ModuleType = torch
    one_tile_at_a_time = True  # PyTorch spreads each over the whole device

    def __init__(self, name: str | torch.device, usual_side: int) -> None:
        self._device = working(name)
        self._usual_side = usual_side  # of a tile, where the free memory cannot be asked for

    def tile_side(self) -> int:
        if self._device.type != "cuda":
            return self._usual_side
        cached = torch.cuda.memory_reserved(self._device) - torch.cuda.memory_allocated(self._device)
        fitting = math.isqrt((torch.cuda.mem_get_info(self._device)[0] + cached) // BYTES_PER_PAIR)
        return min(max(fitting, SMALLEST_SIDE), LARGEST_SIDE)

    def put(self, array: Array) -> torch.Tensor:
        with self._refusing_when_full():
            return torch.from_numpy(array).to(self._device)

    def get(self, array: torch.Tensor) -> Array:
        return array.cpu().numpy()

    def product(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        with self._refusing_when_full(), _true_float32():
            return torch.mm(left, right.T, out=left.new_empty(len(left), len(right)))  # with `out`, autocast keeps off

    def kth_smallest(self, rows: torch.Tensor, count: int) -> torch.Tensor:
        return rows.topk(count, largest=False).values[:, -1]

    def true_places(self, mask: torch.Tensor) -> torch.Tensor:
        return mask.ravel().nonzero().ravel()

    @contextmanager
    def _refusing_when_full(self) -> Iterator[None]:
        try:
            yield
        except torch.cuda.OutOfMemoryError as error:
            raise InputError(
                f"the device {self._device} is out of memory; free some, or leave the device out"
            ) from error


@contextmanager
def _true_float32() -> Iterator[None]:
    """Training scripts often allow TF32 or bfloat16, whose three digits would reorder the neighbours."""
    with _PRECISION, ExitStack() as restoring:
        if hasattr(torch.backends.mkldnn, "matmul"):  # from PyTorch 2.9, where mixing in the older switch is an error
            for switch in torch.backends.cuda.matmul, torch.backends.mkldnn.matmul:
                restoring.callback(_restore, switch, switch.fp32_precision)
                switch.fp32_precision = "ieee"
        else:
            restoring.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        yield


def _restore(switch: Any, precision: str) -> None:
    """A switch at "none" reads as what it inherits. Writing that back would stop it from inheriting."""
    switch.fp32_precision = "none"
    if switch.fp32_precision != precision:
        switch.fp32_precision = precision
