"""k-reciprocal re-ranking: an image is described by the neighbours that count it as a neighbour too.

Z. Zhong, L. Zheng, D. Cao and S. Li, "Re-ranking Person Re-identification with k-reciprocal Encoding", CVPR 2017.
The conventions are those of the authors' Python release. Queries and gallery form one pool, and then:

1. d(i, j) is the squared distance, divided by the largest one from i.
2. N(i, k) is i itself and its k nearest images.
3. R(i, k), the reciprocal neighbours, are those j in N(i, k) that have i in N(j, k).
4. R*(i) is R(i, k1), joined with the close set R(j, k1/2) of each member j, if over two thirds of that is inside.
5. The code V(i, j) is exp(−d(i, j)) for j in R*(i), and otherwise 0. Each row is scaled to sum to 1.
6. Each code becomes the mean of k2 codes: its own, and those of its nearest images.
7. The Jaccard distance is 1 − Σ min(V(q, ·), V(g, ·)) / Σ max(V(q, ·), V(g, ·)).
8. The result is (1 − λ)·Jaccard + λ·d(q, g).

Notebook 4 takes these steps with dense matrices, on a dozen images. `reranked` takes them with sparse ones, so that
memory is linear in the images. A matrix with a row and a column for each image holds sets: row i marks i's members.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array, as_share
from reidlib.checks.limits import checked_sizes
from reidlib.engine.blocks import Blocks, RowBlocks, stacked
from reidlib.engine.devices import named
from reidlib.engine.neighbours import Graph, row_of_entries, rowwise, summing_to_one, with_data
from reidlib.engine.space import FeatureSpace, Space, checked_features

BLOCK_ENTRIES = 2**20  # a block of distances stays in the CPU's cache, yet dwarfs the cost of its calls
BLOCK_TERMS = 2**21  # and the terms of its sums take a few tens of megabytes


def rerank(
    query: ArrayLike,
    gallery: ArrayLike | None = None,
    k1: int = 20,
    k2: int = 6,
    lambda_value: float = 0.3,
    *,
    device: str | None = None,
    as_given: bool = False,
) -> Array:
    """k-reciprocal re-ranked distances (Zhong et al., CVPR 2017), as the authors' Python release computes them.

    Queries are one another's neighbours, so each result depends on the whole batch; `GalleryIndex`
    answers queries independently.

    Parameters
    ----------
    query, gallery : arrays of shape (queries, dimensions) and (gallery, dimensions)
        Without a gallery, the queries are one pool, and their own gallery.
    k1 : int, default 20
        How many nearest images are tested for being reciprocal. A good value is near the images of one person.
    k2 : int, default 6
        How many images' codes are averaged, the image's own included.
    lambda_value : float from 0 to 1, default 0.3
        The weight of the original distance, against the Jaccard distance.
    device : str, optional
        Search for neighbours in PyTorch, on a device such as "cuda".
    as_given : bool, default False
        Accept features that look like a slip, such as queries on another scale than the gallery.

    Returns
    -------
    float32 array of shape (queries, gallery)

    Examples
    --------
    The group on the left is nearest, but its members have one another. Those on the right need the query, and rise.

    >>> line = [[-1.0], [-1.1], [-1.2], [-1.3], [1.05], [2.0]]
    >>> reidlib.distances([[0.0]], line).argsort()
    array([[0, 4, 1, 2, 3, 5]])
    >>> reidlib.rerank([[0.0]], line, k1=2, k2=1).argsort()
    array([[4, 0, 1, 5, 2, 3]])
    """
    parts = checked_features(query, gallery, as_given, reranking=True)

    def blocks() -> Blocks:
        return reranked(FeatureSpace(*parts, device=named(device)), k1, k2, lambda_value)

    return stacked(blocks, len(parts[0]), len(parts[-1]), alternative="reidlib.rerank_blocks")


def reranked(space: Space, k1: int, k2: int, lambda_value: float) -> Blocks:
    """The whole method, a step a line.

    `graph.nearest` lists each image itself, and then its neighbours, so N(i, k) is the first k + 1 of that list.
    `graph.farthest` is each image's largest squared distance.
    """
    k1, k2 = checked_sizes(k1, k2, space.size)
    lambda_value = as_share(lambda_value, "lambda")

    graph = Graph(space, list_length(k1, k2))  # 1 and 2: distances, and nearest neighbours
    reciprocal = graph.nearest.mutual(k1 + 1)  # 3: keep those that are mutual: R(i, k1), as a sparse matrix
    members = expanded(reciprocal, close_sets(graph, k1))  # 4: add the close neighbours of those
    codes = encode(graph, members)  # 5: turn each set into a code
    codes = averaged(graph, codes, k2)  # 6: average each code with its neighbours'
    return jaccard_blocks(graph, codes, lambda_value)  # 7 and 8: compare codes, and mix the distance back in


def list_length(k1: int, k2: int) -> int:
    """How many neighbours to find. The extra quarter changes no result: it saves computing step 5's distances."""
    return max(k1 + k1 // 4, k2)


def close_sets(graph: Graph, k1: int) -> csr_array:
    """R(j, k1/2). As in the authors' code, `round` takes a half to the even side."""
    return graph.nearest.mutual(round(k1 / 2) + 1)


def expanded(reciprocal: csr_array, close: csr_array) -> csr_array:
    """Step 4. Join to each set the close set of each member, where more than two thirds of that is already inside."""
    sizes = np.diff(close.indptr)

    def joined(sets: csr_array) -> csr_array:
        # At (i, j), for a member j: how many of j's close set i has. Being mutual, `close` is its own transpose.
        inside = (sets @ close).multiply(sets)
        is_enough = 3 * inside.data > 2 * sizes[inside.indices]
        trusted = with_data(inside, is_enough.astype(np.float32))
        trusted.eliminate_zeros()
        return (sets + trusted @ close).sorted_indices()  # so that equal sets are summed alike

    return rowwise(joined, reciprocal)


def encode(graph: Graph, members: csr_array) -> csr_array:
    """Step 5. Weigh each member of an image's set by exp(−d), and scale the weights to sum to 1."""
    distances = graph.between(members) / graph.farthest[row_of_entries(members)]
    return summing_to_one(with_data(members, np.exp(-distances)))


def reciprocal_codes(graph: Graph, k1: int) -> csr_array:
    """Steps 3 to 5 together, for those who reuse the codes: tuning, the index and `jaccard`."""
    return encode(graph, expanded(graph.nearest.mutual(k1 + 1), close_sets(graph, k1)))


def averaged(graph: Graph, codes: csr_array, k2: int) -> csr_array:
    """Step 6."""
    return mean_codes(graph.nearest.first(k2), codes)


def mean_codes(sets: csr_array, codes: csr_array) -> csr_array:
    """For each set, the mean of its members' codes."""
    return rowwise(lambda some: summing_to_one(some) @ codes, sets)


def jaccard_blocks(graph: Graph, codes: csr_array, lambda_value: float) -> Blocks:
    """Steps 7 and 8, for the queries against the gallery, a block of queries at a time."""
    query_codes = codes[: graph.space.queries]
    # An inverted index: row j lists the gallery images whose code holds j. So only codes that overlap ever meet.
    inverted = codes[graph.space.first_gallery :].T.tocsr()
    farthest = graph.farthest

    def rerank_rows(rows: slice, squared: Array) -> Array:
        return blend(overlap(query_codes[rows], inverted), squared, farthest[rows], lambda_value)

    return graph.query_blocks().then(rerank_rows, rows_per_block(query_codes, inverted))


def overlap(query_codes: csr_array, inverted: csr_array) -> Array:
    """Step 7's Σ min(V(q, ·), V(g, ·)), as a dense array of shape (queries, gallery).

    With dense codes, it would be `np.minimum(query_codes[:, None], gallery_codes).sum(axis=2)`.
    """
    terms = overlap_terms(query_codes, inverted)
    # Put all the terms of one query in one row. A gallery image then has several there, which `toarray` adds up.
    starts = terms.indptr[query_codes.indptr]
    return csr_array((terms.data, terms.indices, starts), shape=(query_codes.shape[0], inverted.shape[1])).toarray()


def overlap_terms(query_codes: csr_array, inverted: csr_array) -> csr_array:
    """A row for each entry (q, j) of the queries' codes, which holds min(V(q, j), V(g, j)) in column g."""
    terms = inverted[query_codes.indices]
    np.minimum(terms.data, np.repeat(query_codes.data, np.diff(terms.indptr)), out=terms.data)
    return terms


def blend(overlaps: Array, squared: Array, farthest: Array, lambda_value: float) -> Array:
    """Step 8, written over the `overlaps`: (1 − λ)·Jaccard + λ·squared / farthest.

    Each code sums to 1, so if Σ min is s, then Σ max is 2 − s, and Jaccard = 1 − s/(2 − s) = 2 − 2/(2 − s).
    The last form takes the fewest passes over the block.
    """
    weight = 2 * (1 - lambda_value)
    result = np.subtract(2, overlaps, out=overlaps)
    np.divide(-weight, result, out=result)
    result += weight
    result += squared * (lambda_value / farthest[:, None])
    return np.abs(result, out=result)  # rounding can take s a hair past 1


def rows_per_block(query_codes: csr_array, inverted: csr_array) -> int:
    by_entries = BLOCK_ENTRIES // inverted.shape[1]
    by_terms = BLOCK_TERMS // (most_terms(query_codes, inverted) + 1)
    return max(min(by_entries, by_terms), 1)


def most_terms(query_codes: csr_array, inverted: csr_array) -> int:
    """How many `overlap_terms` one query has, at most."""
    terms_of_entry = np.diff(inverted.indptr)[query_codes.indices]
    return int(np.bincount(row_of_entries(query_codes), terms_of_entry).max())


def rerank_blocks(
    query: ArrayLike,
    gallery: ArrayLike | None = None,
    k1: int = 20,
    k2: int = 6,
    lambda_value: float = 0.3,
    *,
    device: str | None = None,
    as_given: bool = False,
) -> RowBlocks:
    """`rerank`, a block of query rows at a time. `evaluate` takes these in place of the matrix.

    Parameters
    ----------
    query, gallery, k1, k2, lambda_value, device, as_given
        As for `rerank`.

    Returns
    -------
    iterator over float32 arrays of shape (some queries, gallery)

    Examples
    --------
    >>> q, g = data.query, data.gallery
    >>> blocks = reidlib.rerank_blocks(q.features, g.features, k1=9, k2=3)
    >>> reidlib.evaluate(blocks, q.ids, g.ids, q.cameras, g.cameras).queries
    200
    """
    parts = checked_features(query, gallery, as_given, reranking=True)
    return reranked(FeatureSpace(*parts, device=named(device)), k1, k2, lambda_value)
