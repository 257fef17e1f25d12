"""The plain distance, and stacking any method's blocks into a matrix."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from reidlib.arrays import Array, query_and_gallery
from reidlib.errors import require_memory
from reidlib.matching.space import FeatureSpace, query_strips


def distances(query: ArrayLike, gallery: ArrayLike) -> Array:
    """Squared Euclidean distances, float32, of shape (queries, gallery)."""
    query, gallery = query_and_gallery(query, gallery)
    matrix = empty_result(len(query), len(gallery), "reidlib.distance_blocks")
    return fill(matrix, query_strips(FeatureSpace(query, gallery)))


def distance_blocks(query: ArrayLike, gallery: ArrayLike) -> Iterator[Array]:
    """`distances`, a block of query rows at a time. `evaluate` takes these in place of the matrix."""
    return query_strips(FeatureSpace(*query_and_gallery(query, gallery)))


def empty_result(queries: int, gallery: int, alternative: str) -> Array:
    require_memory(
        4 * queries * gallery,
        f"the {queries:,} × {gallery:,} distance matrix",
        f"stream it with {alternative}, which never holds it whole",
    )
    return np.empty((queries, gallery), np.float32)


def fill(matrix: Array, blocks: Iterable[Array]) -> Array:
    row = 0
    for block in blocks:
        matrix[row : row + len(block)] = block
        row += len(block)
    return matrix
