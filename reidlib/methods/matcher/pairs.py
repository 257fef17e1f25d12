"""The pairs of images that the matcher looks at."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array, places_within, spans
from reidlib.neighbours.space import FeatureSpace
from reidlib.work.threads import in_parallel

PAIRS_AT_ONCE = 2**14
FEW_IMAGES = 2000  # up to which one product for all pairs is sooner than one for each listed pair


@dataclass(frozen=True)
class Pairs:
    """Each pair once. `ends` has shape (2, pairs), as has whatever is seen from each end. `cameras` is by image."""

    ends: Array
    cameras: Array

    @property
    def in_one_camera(self) -> Array:
        return np.equal(*self.cameras[self.ends])

    @property
    def parts(self) -> list[slice]:
        return list(spans(self.ends.shape[1], PAIRS_AT_ONCE))

    def distances(self, space: FeatureSpace) -> Array:
        if space.size <= FEW_IMAGES:
            return space.distances_from(space.points)[tuple(self.ends)].clip(0)
        return np.concatenate(in_parallel(lambda part: space.pairs(*self.ends[:, part]), self.parts))

    def ranks(self, distances: Array) -> Array:
        """The place of the other end among each end's pairs, from 0. A distance's bits sort as it does."""
        order = np.argsort(self.ends.astype(np.int64) << 32 | distances.view(np.uint32), axis=None)
        ranks = np.empty(self.ends.shape, np.float32)
        ranks.put(order, places_within(np.bincount(self.ends.ravel())))
        return ranks

    def matrix(self, values: Array, chosen: Array) -> csr_array:
        """Row i has the values of image i's chosen pairs."""
        end, pair = np.nonzero(np.broadcast_to(chosen, self.ends.shape))
        places = self.ends[end, pair], self.ends[1 - end, pair]
        return csr_array((values[pair], places), shape=(len(self.cameras), len(self.cameras)))
