"""Checks that turn what a caller passes into arrays that the rest of the package can trust."""

from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reidlib.checks.errors import InputError

Array = NDArray[Any]
Arrays = dict[str, Any]  # by name, as in a file
NUMBER = (int, float, np.number)

# Squared distances must stay within float32.
LARGEST_FEATURE = 1e15
MAX_DIMENSIONS = 65_536
TINIEST = np.finfo(np.float32).tiny
HARMLESS_PADDING = 2**22  # characters
# How far apart two rows of one image may lie, as a share of the typical distance.
ROUNDED, EMBEDDED_AGAIN = 7e-4, 0.05
PROBES, MOST_STEPS = 8, 32


def as_array(values: Any, name: str) -> Array:
    if isinstance(values, list | tuple) and values and all(isinstance(value, str) for value in values):
        return as_text(values)
    try:
        if hasattr(values, "detach"):  # a PyTorch tensor, on any device, and perhaps tracking gradients
            values = values.detach().cpu()
            if values.is_floating_point() and values.element_size() < 4:  # NumPy has no bfloat16
                values = values.float()
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name}: the rows differ in length") from None
    except (TypeError, RuntimeError) as error:
        raise InputError(f"{name}: NumPy cannot read this ({error})") from None


def unbatched(values: Any, axes: int) -> Any:
    """A list of batches, as a loop over a data loader gathers them, as one array of at least so many axes."""
    if not isinstance(values, list | tuple) or not values or as_array(values[0], "the first row").ndim < axes:
        return values
    try:
        return np.concatenate([as_array(batch, "a batch") for batch in values])
    except ValueError:
        raise InputError("the batches differ in their number of dimensions") from None


def as_text(values: Any) -> Array:
    """NumPy's text pads every row to the longest, so where a few are far longer, they stay Python strings."""
    if isinstance(values, np.ndarray) and values.dtype.kind != "O":
        return values.astype(str, copy=False)
    texts = list(map(str, values))
    padded = len(max(texts, key=len, default="")) * len(texts)
    return np.array(texts, object if padded > HARMLESS_PADDING + 4 * sum(map(len, texts)) else str)


def as_matrix(values: ArrayLike, name: str) -> Array:
    """A non-empty two-dimensional array of real numbers, not copied if it already is one."""
    matrix = as_array(values, name)
    if matrix.size == 0:
        raise InputError(f"{name} are empty")
    if matrix.dtype.kind not in "fiub":
        raise InputError(f"{name} must be real numbers, not {matrix.dtype.name}")
    if matrix.ndim != 2:
        raise InputError(f"{name} must be a matrix with a row per image, not of shape {matrix.shape}")
    return matrix


def require_finite(matrix: Array, name: str, first_row: int = 0) -> float:
    """Refuse NaN and infinity, naming the row. Returns the largest magnitude, which the check finds anyway."""
    peak = max(-float(matrix.min()), float(matrix.max()))
    if not np.isfinite(peak):
        row = np.isfinite(matrix).all(axis=1).argmin()
        fault = "NaN" if np.isnan(matrix[row]).any() else "an infinity"
        raise InputError(f"{name} hold {fault} in row {first_row + row} (counting from 0)")
    return peak


def require_rankable(distances: Array, name: str, first_row: int = 0) -> None:
    """+∞ ranks last, but NaN and −∞ are mistakes."""
    if not distances.min() > -np.inf:
        require_finite(np.minimum(distances, 0), name, first_row)


def as_features(values: ArrayLike, split: str) -> Array:
    """Finite float32 rows, or float64 where float32 would lose digits."""
    name = f"{split} features"
    matrix = as_array(values, name)
    if matrix.ndim > 2 and matrix.size and max(matrix.shape[1:]) == matrix[0].size:
        matrix = matrix.reshape(len(matrix), -1)  # (N, 1, D) or (N, D, 1, 1), as networks return them
    if matrix.ndim > 2 and matrix.size:
        raise InputError(
            f"{name} are of shape {matrix.shape}, as if in parts, and need a row per image; join the parts with "
            ".reshape(len(x), -1), after scaling each to unit length if your network's own scorer does, as PCB's does"
        )
    width = as_matrix(matrix, name).shape[1]
    if width > MAX_DIMENSIONS:
        raise InputError(f"{name} have {width:,} dimensions, past the limit of {MAX_DIMENSIONS:,}")
    matrix = np.ascontiguousarray(matrix, np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64)
    peak = require_finite(matrix, name)
    if peak > LARGEST_FEATURE:
        raise InputError(f"{name} reach {peak:.3g}, past the limit of {LARGEST_FEATURE:.0e}; scale them down")
    return matrix


def require_same_width(**features: Array) -> None:
    if len({matrix.shape[1] for matrix in features.values()}) > 1:
        widths = ", ".join(f"{split} has {matrix.shape[1]}" for split, matrix in features.items())
        raise InputError(f"the features differ in their number of dimensions: {widths}")


def as_blocks(distances: Any, queries: int, gallery: int, unit: str) -> Iterator[Array]:
    """A matrix, or a list or iterator of blocks of its rows, as blocks that add up to the shape (queries, gallery)."""
    is_list = isinstance(distances, list | tuple) and distances and getattr(distances[0], "ndim", 0) == 2
    rows = 0
    for given in distances if is_list or isinstance(distances, Iterator) else [distances]:
        block = as_matrix(given, "the distances")
        rows += len(block)
        if rows > queries or block.shape[1] != gallery:
            break
        yield block
    if not rows:
        raise InputError("the blocks are empty or used up")
    require_shape((rows, block.shape[1]), (queries, gallery), unit)


def require_shape(found: Any, expected: Any, unit: str) -> None:
    if found != expected:
        message = "the distances are {:,} × {:,}, but there are {:,} query {unit} and {:,} gallery {unit}"
        raise InputError(message.format(*found, *expected, unit=unit))


def one_of(value: Any, choices: Collection[str], name: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def as_count(value: Any, name: str) -> int:
    """A whole number from 1 up; 20.0 will do, as configuration files often give it."""
    if not isinstance(value, NUMBER) or not 1 <= value < np.inf or int(value) != value:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(value)


def as_share(value: Any, name: str) -> float:
    if not isinstance(value, NUMBER) or not 0 <= value <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def as_positive(value: Any, name: str) -> float:
    if not isinstance(value, NUMBER) or not 0 < value < np.inf:
        raise InputError(f"{name} must be a number above 0, not {value!r}")
    return float(value)


def as_switch(value: Any, name: str) -> bool:
    if not (value is None or np.isscalar(value)) or value not in (True, False, None):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def shuffled(values: Any) -> Array:
    """The values, or the numbers below a count, in a random order that is the same every time."""
    return np.random.default_rng(0).permutation(values)


def places_within(sizes: Array) -> Array:
    """0, 1, 2 … afresh for each of consecutive groups of these sizes."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def spans(stop: int, step: int, start: int = 0) -> Iterator[slice]:
    """Consecutive slices of at most `step` items."""
    step = max(step, 1)
    return (slice(low, min(low + step, stop)) for low in range(start, stop, step))


def first_copies(*matrices: Array) -> Array:
    """For each row of the stacked matrices, the index of the first row that has the same values."""
    if len({matrix.dtype for matrix in matrices}) > 1:  # a copy may have been widened, or rounded, to the other type
        matrices = tuple(matrix.astype(np.float32, copy=False) for matrix in matrices)
    # A cheap fingerprint leaves few rows to compare in full. einsum, unlike BLAS, treats every row alike.
    probe = np.random.default_rng(0).standard_normal(matrices[0].shape[1], np.float32)
    fingerprints = np.concatenate([np.einsum("ij,j->i", matrix, probe) for matrix in matrices])
    _, group, sizes = np.unique(fingerprints, return_inverse=True, return_counts=True)
    rows = list(chain(*matrices))
    first = np.arange(len(rows))
    seen: dict[int, int] = {}
    for index in np.flatnonzero(sizes[group] > 1).tolist():
        first[index] = seen.setdefault(hash((rows[index] + 0).tobytes()), index)  # + 0 turns −0 into 0
    return first


def same_images(features: list[Array], names: Array) -> Array:
    """For each row of the stacked features, the first row that shows the same image.

    Two rows do if they are equal up to rounding, or are near and have one name; −1 is no name. Different images may
    well have equal hashes or equal toy points, so where rows have few different values, the name must agree too.
    """
    first = first_copies(*features)
    sample = max(features, key=len)[:: max(map(len, features)) // 64 + 1]
    if np.median([len(np.unique(row)) for row in sample]) < PROBES:
        pairs = np.column_stack([first, np.where(names < 0, -1 - np.arange(len(names)), names)])
        _, firsts, groups = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
        return firsts[groups.ravel()]

    # A few random directions keep distances well enough to tell a copy from another image.
    directions = np.random.default_rng(0).standard_normal((sample.shape[1], PROBES), np.float32)
    points = np.concatenate([matrix @ directions for matrix in features]).astype(np.float64)
    typical = np.median(np.linalg.norm(points - shuffled(points), axis=1))

    def join(left: Array, right: Array, share: float) -> None:
        near = np.linalg.norm(points[left] - points[right], axis=1) < share * typical
        np.minimum.at(first, np.maximum(left, right)[near], np.minimum(left, right)[near])

    by_name = np.argsort(names, kind="stable")
    namesakes = np.flatnonzero((np.diff(names[by_name]) == 0) & (names[by_name[1:]] >= 0))
    join(by_name[namesakes], by_name[namesakes + 1], EMBEDDED_AGAIN)
    distinct = np.unique(first)
    order = distinct[np.argsort(points[distinct, 0])]
    across = points[order, 1]
    for step in range(1, MOST_STEPS):  # each row against those that follow it along the first direction
        close = np.flatnonzero(abs(across[step:] - across[:-step]) < ROUNDED * typical)
        join(order[close], order[close + step], ROUNDED)
    while (first[first] != first).any():
        first = first[first]
    return first


def row_products(left: Array, right: Array) -> Array:
    """The dot product of each row with the same row of the other. NumPy 1.26 has no `vecdot`."""
    return (left[..., None, :] @ right[..., None])[..., 0, 0]
