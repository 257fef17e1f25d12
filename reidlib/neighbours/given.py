"""A pool whose distances are given, in place of features."""

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, Arrays, as_matrix, require_rankable
from reidlib.checks.errors import InputError
from reidlib.neighbours.space import Space

PAST_FARTHEST = 1.001  # times the largest finite distance: what +∞ counts as
ROUNDING = 0.01  # of the largest distance


class GivenDistances(Space):
    """A `Space` that reads three matrices where they lie, without joining them."""

    def __init__(self, q_g_dist: ArrayLike, q_q_dist: ArrayLike, g_g_dist: ArrayLike) -> None:
        given = {"q_g_dist": q_g_dist, "q_q_dist": q_q_dist, "g_g_dist": g_g_dist}
        named = {}
        for name, matrix in given.items():
            named[name] = as_matrix(matrix, f"the distances in {name}")
            require_rankable(named[name], f"the distances in {name}")
        across, among_queries, among_gallery = named.values()
        self.queries, gallery = across.shape
        if among_queries.shape != (self.queries,) * 2 or among_gallery.shape != (gallery,) * 2:
            shapes = ", ".join(f"{name} {matrix.shape}" for name, matrix in named.items())
            raise InputError(f"expected the shapes (Q, G), (Q, Q) and (G, G), not {shapes}")
        peak = max(float(matrix.max()) for matrix in named.values())
        self.has_infinity = np.isinf(peak)
        if self.has_infinity:
            peak = max(float(matrix.max(where=matrix < np.inf, initial=0)) for matrix in named.values())
        _refuse_similarities(named, peak)
        self.first_gallery = self.queries
        self.size = self.queries + gallery
        self.first_copy = np.arange(self.size)
        self.parts = [[among_queries, across], [across.T, among_gallery]]
        self._scale = 2.0 ** -int(np.frexp(peak)[1])  # exact, and keeps the squares within float32
        self._farthest = np.float32(PAST_FARTHEST * peak * self._scale)

    def tile(self, rows: slice, columns: slice) -> Array:
        part = self.parts[rows.start >= self.queries][columns.start >= self.queries]
        return self._squared(part[self._within_part(rows), self._within_part(columns)])

    def _within_part(self, run: slice) -> slice:
        return run if run.start < self.queries else slice(run.start - self.queries, run.stop - self.queries)

    def pairs(self, left: Array, right: Array) -> Array:
        found = np.empty(len(left), np.float32)
        for a, b in np.ndindex(2, 2):
            here = ((left >= self.queries) == a) & ((right >= self.queries) == b)
            found[here] = self._squared(self.parts[a][b][left[here] - a * self.queries, right[here] - b * self.queries])
        return found

    def _squared(self, distances: Array) -> Array:
        scaled = np.multiply(distances, self._scale, dtype=np.float32, order="C")
        return np.square(np.minimum(scaled, self._farthest, out=scaled), out=scaled)


def _refuse_similarities(named: Arrays, peak: float) -> None:
    """An image is at distance 0 from itself, and as similar to itself as can be. Rounding is tolerated."""
    noise = max(ROUNDING * peak, 1e-5)
    squares = named["q_q_dist"], named["g_g_dist"]
    to_itself = np.concatenate([np.diagonal(matrix) for matrix in squares]).mean(dtype=np.float64)
    if to_itself > max(noise, named["q_g_dist"].mean(dtype=np.float64)):
        raise InputError(
            "these are similarities, not distances: each image scores highest with itself; "
            "pass 2 - 2 * similarity for each of the three matrices"
        )
    for name, matrix in named.items():
        lowest = matrix.min()
        if lowest < -noise:
            raise InputError(
                f"{name} goes down to {lowest:.3g}, so it does not hold distances; "
                "from cosine similarities, pass 2 - 2 * similarity"
            )
