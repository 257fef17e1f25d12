"""The pairs of images that the matcher looks at."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array, places_within, spans
from reidlib.engine.threads import in_parallel

PAIRS_AT_ONCE = 2**14


class Pairs(NamedTuple):
    """Each pair once. `ends` has shape (2, pairs), as has whatever is seen from each end."""

    ends: Array
    images: int

    def each(self, work: Callable[[slice], Array]) -> Array:
        """A value for each pair, worked out for some at a time."""
        return np.concatenate(in_parallel(work, list(spans(self.ends.shape[1], PAIRS_AT_ONCE))))

    def ranks(self, distances: Array) -> Array:
        """The place of the other end among each end's pairs, from 0. A distance's bits sort as it does."""
        order = np.argsort(self.ends.astype(np.int64) << 32 | distances.view(np.uint32), axis=None)
        ranks = np.empty(self.ends.shape, np.float32)
        ranks.put(order, places_within(np.bincount(self.ends.ravel())))
        return ranks

    def matrix(self, values: Array, chosen: Array) -> csr_array:
        """The chosen pairs' values, both ways round."""
        upper = csr_array((values[chosen], tuple(self.ends[:, chosen])), shape=(self.images, self.images))
        return upper + upper.T
