"""A gallery's k-reciprocal codes, and the distances of lone queries to it."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array, spans
from reidlib.checks.limits import checked_sizes
from reidlib.methods.rerankers.jaccard import blend, encode, rows_per_block
from reidlib.methods.rerankers.reciprocal import averaged, close_sets, expanded, list_length, reranked
from reidlib.neighbours.graph import Graph
from reidlib.neighbours.lists import Neighbours, nearest_columns
from reidlib.neighbours.space import FeatureSpace, copied_columns, strip_height, tidy
from reidlib.neighbours.sparse import row_of_entries, summing_to_one, with_data
from reidlib.work.blocks import Blocks

EXACT_UP_TO = 400  # images


class EncodedGallery:
    def __init__(
        self,
        space: FeatureSpace,
        k1: int,
        k2: int,
        lambda_value: float,
        earlier: tuple[Neighbours, Array] | None = None,
        measured: tuple[Array, Array] | None = None,
    ) -> None:
        """`earlier` and `measured` are the `found` and `_measured` of the first images, which spare most work."""
        self.space, self.settings, self._lambda = space, (k1, k2, lambda_value), lambda_value
        self._k1, self._k2 = k1, k2 = checked_sizes(k1, k2, space.size + 1)
        graph = Graph(space, list_length(k1, k2), earlier=earlier)
        self.found, self._copies = (graph.nearest, graph.farthest), copied_columns(space.first_copy)
        # A query is among an image's k1 nearest if it is no farther than the last of them.
        listed = graph.nearest.distances
        self._reach = listed[:, k1].copy() if k1 < listed.shape[1] else np.full(space.size, np.inf)
        self._close = close_sets(graph, k1)
        members = expanded(graph.nearest.mutual(k1 + 1), self._close)
        members.sort_indices()
        self._measured = _distances_to(members, graph, measured)
        self._codes = encode(graph, members, self._measured[1])
        self._inverted = averaged(graph, self._codes, k2).T.tocsr()

    def joined_by(self, more: Array) -> "EncodedGallery":
        return EncodedGallery(self.space.joined_by(more), *self.settings, self.found, self._measured)

    def blocks(self, queries: Array) -> Iterator[Array]:
        space = self.space

        def strip(rows: slice) -> Iterator[Array]:
            points = (queries[rows] - space.origin).astype(np.float32)
            if space.size <= EXACT_UP_TO:
                for point in points:
                    yield from reranked(FeatureSpace(point[None], space.points), self._k1, self._k2, self._lambda)
                return
            distances = tidy(space.distances_from(points), self._copies)
            farthest = np.maximum(distances.max(axis=1), np.finfo(np.float32).tiny)
            codes = self._encode(distances, farthest)
            for part in spans(len(points), rows_per_block(codes, self._inverted)):
                yield blend(codes[part], self._inverted, distances[part], farthest[part], self._lambda)

        if len(queries) == 1:  # one scan of the gallery, which only BLAS's own threads can share
            return strip(slice(0, 1))
        return Blocks((len(queries), space.size), 8 if space.size <= EXACT_UP_TO else strip_height(space.size), strip)

    def _encode(self, distances: Array, farthest: Array) -> csr_array:
        images = self.space.size
        nearest = nearest_columns(distances, max(self._k1, self._k2))
        returned = nearest.distances <= self._reach[nearest.indices]
        returned[:, 0] |= ~returned[:, : self._k1].any(axis=1)  # an outlier leans on its nearest image
        reciprocal = nearest.first(self._k1, returned.astype(np.float32), images)
        reciprocal.eliminate_zeros()
        members = expanded(reciprocal, self._close)
        query = row_of_entries(members)
        own = summing_to_one(with_data(members, np.exp(-distances[query, members.indices] / farthest[query])))
        return summing_to_one(own + nearest.first(self._k2 - 1, images=images) @ self._codes)


def _distances_to(members: csr_array, graph: Graph, measured: tuple[Array, Array] | None) -> tuple[Array, Array]:
    """A number for each pair of an image and a member of its set, ascending, and their distance."""
    image = row_of_entries(members)
    pairs = image.astype(np.int64) << 32 | members.indices
    if measured is None:
        return pairs, graph.between(members)
    place = np.minimum(measured[0].searchsorted(pairs), len(measured[0]) - 1)
    distances, new = measured[1][place], measured[0][place] != pairs
    distances[new] = graph.space.pairs(image[new], members.indices[new])
    return pairs, distances
