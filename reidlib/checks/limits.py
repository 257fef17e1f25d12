"""How large input may be. Files are checked from their headers, before anything is allocated."""

import math
from typing import Any

from reidlib.checks.arrays import MAX_DIMENSIONS, Array, as_count
from reidlib.checks.errors import InputError, WhyNot, require_memory

MAX_IMAGES = 2_000_000
MAX_BYTES = 32_000_000_000
MAX_TABLE_BYTES = 500_000_000
MAX_COVARIANCE_WIDTH = 8192
MAX_K1 = 300
MAX_K2 = 100
BYTES_PER_NEIGHBOUR = 24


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
    require_memory(2 * size, "reading it", "use fewer images, or an .npz file")


def checked_sizes(k1: Any, k2: Any, images: int) -> tuple[int, int]:
    """k1 and k2, cut down to where larger values change nothing, and refused where they cost too much."""
    k1 = min(as_count(k1, "k1"), 4 * images)
    k2 = min(as_count(k2, "k2"), images)
    for name, size, limit in (("k1", min(k1, images), MAX_K1), ("k2", k2, MAX_K2)):
        if size > limit:
            raise InputError(
                f"{name} is past the limit of {limit}: time grows with its square, "
                "and a good value is near the number of images of one person"
            )
    entries = images * min(images, 2 * (k1 + 1) * (1 + k2 // 4))
    require_memory(
        BYTES_PER_NEIGHBOUR * entries, f"re-ranking {images:,} images with k1={k1}, k2={k2}", "lower k1 or k2"
    )
    return k1, k2


def too_wide(features: Array) -> WhyNot:
    """Why no covariance of these features can be taken, or None if one can."""
    if features.shape[1] > MAX_COVARIANCE_WIDTH:
        return f"a covariance of more than {MAX_COVARIANCE_WIDTH:,} dimensions is past the limit"
    return None
