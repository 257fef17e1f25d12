"""k-reciprocal re-ranking (Zhong, Zheng, Cao and Li, CVPR 2017), exact and sparse."""

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array
from reidlib.engine.blocks import Blocks, RowBlocks
from reidlib.engine.neighbours import Graph, row_of_entries, rowwise, summing_to_one, with_data
from reidlib.engine.space import Space

BLOCK_ENTRIES = 2**20  # a block of distances stays in the processor's cache, yet dwarfs the cost of its calls
BLOCK_TERMS = 2**21  # and the terms of its sums take a few tens of megabytes


def reranked(space: Space, k1: int, k2: int, lambda_value: float) -> RowBlocks:
    graph = Graph(space, list_length(k1, k2))
    return jaccard_blocks(graph, averaged(graph, reciprocal_codes(graph, k1), k2), lambda_value)


def list_length(k1: int, k2: int) -> int:
    """Longer than k1, since the expanded sets reach further and looking a distance up beats computing it."""
    return max(k1 + k1 // 4, k2)


def reciprocal_codes(graph: Graph, k1: int) -> csr_array:
    return encode(graph, expanded(graph.nearest.mutual(k1 + 1), close_sets(graph, k1)))


def close_sets(graph: Graph, k1: int) -> csr_array:
    return graph.nearest.mutual(round(k1 / 2) + 1)  # round() takes a half to the even side, as the authors do


def expanded(reciprocal: csr_array, close: csr_array) -> csr_array:
    """Join to each set the close set of each member, where more than two thirds of that is already inside."""
    sizes = np.diff(close.indptr)

    def joined(sets: csr_array) -> csr_array:
        inside = (sets @ close).multiply(sets)  # `close` is symmetric
        joining = with_data(inside, (3 * inside.data > 2 * sizes[inside.indices]).astype(np.float32))
        joining.eliminate_zeros()
        return (sets + joining @ close).sorted_indices()  # so that equal sets are summed alike

    return rowwise(joined, reciprocal)


def averaged(graph: Graph, codes: csr_array, k2: int) -> csr_array:
    return mixed(graph.nearest.first(k2), codes)


def encode(graph: Graph, members: csr_array) -> csr_array:
    """Weigh each member of an image's set by exp(−distance), in units of the image's largest distance."""
    distances = graph.between(members)
    return summing_to_one(with_data(members, np.exp(-distances / np.repeat(graph.farthest, np.diff(members.indptr)))))


def mixed(weights: csr_array, codes: csr_array) -> csr_array:
    """For each row, the mean of the codes that it marks."""
    return rowwise(lambda part: summing_to_one(part) @ codes, weights)


def jaccard_blocks(graph: Graph, codes: csr_array, lambda_value: float) -> Blocks:
    """(1 − λ)·Jaccard + λ·distance, for the pool's queries against its gallery."""
    queries, farthest = codes[: graph.space.queries], graph.farthest
    inverted = codes[graph.space.first_gallery :].T.tocsr()
    return graph.query_blocks().then(
        lambda rows, block: blend(queries[rows], inverted, block, farthest[rows], lambda_value),
        rows_per_block(queries, inverted),
    )


def rows_per_block(queries: csr_array, inverted: csr_array) -> int:
    return max(min(BLOCK_ENTRIES // inverted.shape[1], int(BLOCK_TERMS / (most_terms(queries, inverted) + 1))), 1)


def most_terms(queries: csr_array, inverted: csr_array) -> float:
    return np.bincount(row_of_entries(queries), np.diff(inverted.indptr)[queries.indices]).max()


def overlaps(queries: csr_array, inverted: csr_array) -> csr_array:
    """A row for each entry of the queries' codes: the smaller of it and the same entry of each gallery code.

    Row j of `inverted` lists the gallery images whose code holds j, so only overlapping codes meet.
    """
    terms = inverted[queries.indices]
    np.minimum(terms.data, np.repeat(queries.data, np.diff(terms.indptr)), out=terms.data)
    return terms


def blend(queries: csr_array, inverted: csr_array, distances: Array, farthest: Array, lambda_value: float) -> Array:
    terms = overlaps(queries, inverted)
    # Regrouping the terms by query leaves repeated columns, which toarray adds up.
    shared = csr_array((terms.data, terms.indices, terms.indptr[queries.indptr]), shape=distances.shape).toarray()
    # (1 − λ)·(1 − s/(2 − s)) with few passes over the block: it equals 2(1 − λ)·(1 − 1/(2 − s)).
    weight = 2 * (1 - lambda_value)
    result = np.subtract(2, shared, out=shared)
    np.divide(-weight, result, out=result)
    result += weight
    result += distances * (lambda_value / farthest[:, None])
    return np.abs(result, out=result)  # rounding can take s a hair past 1
