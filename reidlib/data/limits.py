"""What a file may declare. Readers check this from headers, before they allocate anything."""

import math

from reidlib.errors import InputError, require_memory

MAX_IMAGES = 2_000_000
MAX_DIMENSIONS = 65_536
MAX_BYTES = 32 * 10**9
MAX_TABLE_BYTES = 500 * 10**6


def check_declared(name: str, shape: tuple[int, ...], item_bytes: int) -> None:
    size = math.prod(shape) * max(item_bytes, 4)  # narrower numbers are widened to float32
    sides = sorted(shape)
    if size > MAX_BYTES or max(sides, default=0) > MAX_IMAGES or max(sides[:-1], default=0) > MAX_DIMENSIONS:
        raise InputError(
            f"{name} declares shape {shape} ({size / 1e9:,.1f} GB), past the limit of {MAX_IMAGES:,} images, "
            f"{MAX_DIMENSIONS:,} dimensions and {MAX_BYTES / 1e9:.0f} GB"
        )
    require_memory(size, name, "use fewer images or dimensions")


def check_file_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"the file is {size / 1e6:,.0f} MB, past the limit of {limit / 1e6:,.0f} MB")
    require_memory(2 * size, "reading it", "save the features as .npz instead")
