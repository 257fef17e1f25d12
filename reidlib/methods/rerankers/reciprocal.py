"""k-reciprocal re-ranking (Zhong, Zheng, Cao and Li, CVPR 2017), exact and sparse."""

import numpy as np
from scipy.sparse import csr_array

from reidlib.methods.pool import Pool
from reidlib.methods.rerankers.jaccard import encode, jaccard_blocks, mixed
from reidlib.neighbours.graph import Graph
from reidlib.neighbours.space import Space
from reidlib.neighbours.sparse import rowwise, with_data
from reidlib.work.blocks import RowBlocks


def blocks(pool: Pool, k1: int, k2: int, lambda_value: float) -> RowBlocks:
    return reranked(pool.space(), k1, k2, lambda_value)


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
