"""k-reciprocal re-ranking (Zhong, Zheng, Cao and Li, CVPR 2017), exact and sparse."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from reidlib.arrays import Array, query_and_gallery, spans
from reidlib.matching.euclidean import empty_result, fill
from reidlib.matching.graph import Graph
from reidlib.matching.jaccard import (
    checked_lambda,
    checked_sizes,
    encode,
    jaccard_blocks,
    summing_to_one,
    with_data,
)
from reidlib.matching.space import FeatureSpace, Space

EXPANDED_AT_ONCE = 8192


def rerank(query: ArrayLike, gallery: ArrayLike, k1: int = 20, k2: int = 6, lambda_value: float = 0.3) -> Array:
    """Re-ranked distances, float32, of shape (queries, gallery), as the method's authors compute them.

    Queries are one another's neighbours, so each result depends on the whole batch; `GalleryIndex`
    answers queries independently.

    Parameters
    ----------
    query, gallery : (images, dimensions)
    k1 : how many nearest images are tested for being reciprocal
    k2 : how many images' codes are averaged, the image's own included
    lambda_value : the weight of the original distance, against the Jaccard distance
    """
    query, gallery = query_and_gallery(query, gallery)
    matrix = empty_result(len(query), len(gallery), "reidlib.rerank_blocks")
    return fill(matrix, reranked(FeatureSpace(query, gallery), k1, k2, lambda_value))


def rerank_blocks(
    query: ArrayLike, gallery: ArrayLike, k1: int = 20, k2: int = 6, lambda_value: float = 0.3
) -> Iterator[Array]:
    """`rerank`, a block of query rows at a time. `evaluate` takes these in place of the matrix."""
    return reranked(FeatureSpace(*query_and_gallery(query, gallery)), k1, k2, lambda_value)


def reranked(space: Space, k1: int, k2: int, lambda_value: float) -> Iterator[Array]:
    k1, k2 = checked_sizes(k1, k2, space.size)
    lambda_value = checked_lambda(lambda_value)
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
    parts = []
    for rows in spans(reciprocal.shape[0], EXPANDED_AT_ONCE):
        sets = reciprocal[rows]
        inside = (sets @ close).multiply(sets)  # `close` is symmetric
        joining = with_data(inside, (3 * inside.data > 2 * sizes[inside.indices]).astype(np.float32))
        joining.eliminate_zeros()
        parts.append(sets + joining @ close)
    return vstack(parts, format="csr")


def averaged(graph: Graph, codes: csr_array, k2: int) -> csr_array:
    return summing_to_one(graph.nearest.first(k2)) @ codes
