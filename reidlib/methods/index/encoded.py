"""A gallery's k-reciprocal codes, and the distances of lone queries to it."""

from __future__ import annotations

import numpy as np

from reidlib.checks.arrays import TINIEST, Array, spans
from reidlib.checks.limits import checked_sizes
from reidlib.core.reranking import averaged, blend, close_sets, expanded, list_length, reciprocal_codes, rows_per_block
from reidlib.engine.blocks import Blocks, RowBlocks
from reidlib.engine.neighbours import Graph, Neighbours, nearest_columns, row_of_entries, summing_to_one, with_data
from reidlib.engine.space import FeatureSpace, copied_columns, strip_height, tidy
from reidlib.methods.method import Pool

# Where a neighbourhood is much of the gallery, all codes overlap, and the Jaccard term only blurs the distance.
# So its weight grows with the gallery, and is whole from this many neighbourhoods, or from this many images.
WHOLE_FROM_NEIGHBOURHOODS = 10
WHOLE_FROM_IMAGES = 400


class EncodedGallery:
    """`searched` is that of an earlier one, of the first images. It spares most of the work."""

    def __init__(
        self,
        space: FeatureSpace,
        k1: int,
        k2: int,
        lambda_value: float,
        searched: tuple[Neighbours, Array] | None = None,
    ) -> None:
        self.space = space
        self.settings = k1, k2, lambda_value
        missing = max(1 - space.size / min(WHOLE_FROM_NEIGHBOURHOODS * k1, WHOLE_FROM_IMAGES), 0)
        self._lambda = lambda_value + (1 - lambda_value) * missing
        k1, k2 = self._sizes = checked_sizes(k1, k2, space.size + 1)
        graph = Graph(space, list_length(k1, k2), earlier=searched)
        self.searched = graph.nearest, graph.farthest
        self._copies = copied_columns(space.first_copy)
        # A query is among an image's k1 nearest if it is no farther than the last of them.
        self._reach = graph.nearest.distances[:, k1] if k1 < space.size else np.full(space.size, np.inf)
        self._close = close_sets(graph, k1)
        self._codes = reciprocal_codes(graph, k1)
        self._inverted = averaged(graph, self._codes, k2).T.tocsr()

    def joined_by(self, more: Array) -> EncodedGallery:
        return EncodedGallery(self.space.joined_by(more), *self.settings, self.searched)

    def blocks(self, queries: Array) -> RowBlocks:
        space = self.space
        points = (queries - space.origin).astype(np.float32)
        if len(points) == 1:  # one scan of the gallery, which only BLAS's own threads can share
            return self._strip(points)
        return Blocks((len(points), space.size), strip_height(space.size), lambda rows: self._strip(points[rows]))

    def _strip(self, points: Array) -> RowBlocks:
        k1, k2 = self._sizes
        images = self.space.size
        distances = tidy(self.space.distances_from(points), self._copies)
        farthest = distances.max(axis=1, initial=TINIEST)

        nearest = nearest_columns(distances, max(k1, k2))
        mutual = nearest.distances <= self._reach[nearest.indices]
        mutual[:, 0] |= ~mutual[:, :k1].any(axis=1)  # an outlier leans on its nearest image
        reciprocal = nearest.first(k1, mutual.astype(np.float32), images)
        reciprocal.eliminate_zeros()
        members = expanded(reciprocal, self._close)
        query = row_of_entries(members)
        own = summing_to_one(with_data(members, np.exp(-distances[query, members.indices] / farthest[query])))
        codes = summing_to_one(own + nearest.first(k2 - 1, images=images) @ self._codes)

        for rows in spans(len(points), rows_per_block(codes, self._inverted)):
            yield blend(codes[rows], self._inverted, distances[rows], farthest[rows], self._lambda)


def one_at_a_time(pool: Pool, k1: int, k2: int, lambda_value: float) -> RowBlocks:
    return EncodedGallery(FeatureSpace(pool.gallery, device=pool.device), k1, k2, lambda_value).blocks(pool.query)
