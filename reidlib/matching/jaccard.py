"""What the Jaccard re-rankers share: sets of neighbours become sparse codes, and codes become distances."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from reidlib.arrays import Array, as_count
from reidlib.errors import InputError, require_memory
from reidlib.matching.graph import Graph

MAX_K1, MAX_K2 = 300, 100
BLOCK_ENTRIES = 2**18  # a block of distances stays in the processor's cache
BLOCK_TERMS = 2**21  # and the terms of its sums take a few tens of megabytes


def checked_sizes(k1: Any, k2: Any, images: int) -> tuple[int, int]:
    """k1 and k2, cut down to where larger values change nothing, and refused where they cost too much."""
    k1, k2 = min(as_count(k1, "k1"), 4 * images), min(as_count(k2, "k2"), images)
    for name, size, limit in (("k1", min(k1, images), MAX_K1), ("k2", k2, MAX_K2)):
        if size > limit:
            raise InputError(
                f"{name} is past the limit of {limit}: time grows with its square, "
                "and a good value is near the number of images of one person"
            )
    entries = images * min(images, 2 * (k1 + 1) * (1 + k2 // 4))
    require_memory(24 * entries, f"re-ranking {images:,} images with k1={k1}, k2={k2}", "lower k1 or k2")
    return k1, k2


def checked_lambda(lambda_value: Any) -> float:
    if not isinstance(lambda_value, int | float | np.number) or not 0 <= lambda_value <= 1:
        raise InputError(f"lambda must be a number from 0 to 1, not {lambda_value!r}")
    return float(lambda_value)


def row_of_entries(matrix: csr_array) -> Array:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def with_data(matrix: csr_array, data: Array) -> csr_array:
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def summing_to_one(matrix: csr_array) -> csr_array:
    return with_data(matrix, matrix.data / np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr)))


def encode(graph: Graph, members: csr_array) -> csr_array:
    """Weigh each member of an image's set by exp(−distance), in units of the image's largest distance."""
    image = row_of_entries(members)
    weights = np.exp(-graph.between(image, members.indices) / graph.farthest[image])
    return summing_to_one(with_data(members, weights))


def jaccard_blocks(graph: Graph, codes: csr_array, lambda_value: float) -> Iterator[Array]:
    """(1 − λ)·Jaccard + λ·distance, for the pool's queries against its gallery."""
    queries = codes[: graph.space.queries]
    holders = codes[graph.space.queries :].T.tocsr()
    for rows, block in graph.query_blocks(rows_per_block(queries, holders)):
        yield blend(queries[rows], holders, block, graph.farthest[rows], lambda_value)


def rows_per_block(queries: csr_array, holders: csr_array) -> int:
    terms = np.bincount(row_of_entries(queries), np.diff(holders.indptr)[queries.indices]).max()
    return max(min(BLOCK_ENTRIES // holders.shape[1], int(BLOCK_TERMS / (terms + 1))), 1)


def blend(queries: csr_array, holders: csr_array, distances: Array, farthest: Array, lambda_value: float) -> Array:
    """Row j of `holders` lists the gallery images whose code holds j, so only overlapping codes meet."""
    terms = holders[queries.indices]
    smaller = np.minimum(terms.data, np.repeat(queries.data, np.diff(terms.indptr)))
    # Regrouping the terms by query leaves repeated columns, which toarray adds up.
    shared = csr_array((smaller, terms.indices, terms.indptr[queries.indptr]), shape=distances.shape).toarray()
    # (1 − λ)·(1 − s/(2 − s)) with few passes over the block: it equals 2(1 − λ)·(1 − 1/(2 − s)).
    weight = 2 * (1 - lambda_value)
    result = np.subtract(2, shared, out=shared)
    np.divide(-weight, result, out=result)
    result += weight
    result += distances * (lambda_value / farthest[:, None])
    return np.abs(result, out=result)  # rounding can take s a hair past 1
