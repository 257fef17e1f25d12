"""k-reciprocal re-ranking at many settings, from one neighbour search."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.labels import is_junk
from reidlib.core.reranking import averaged, jaccard_blocks, list_length, reciprocal_codes
from reidlib.core.scores import Scores
from reidlib.core.validation import Problem, score
from reidlib.engine.devices import HOST, Device
from reidlib.engine.neighbours import Graph
from reidlib.methods.method import Pool

K1_GRID = (3, 5, 7, 9, 11, 13, 16, 20, 25, 30)
K2_GRID = (1, 2, 3, 4, 5, 6, 8, 10)
STARTS = ((1, 1), (1, 5), (4, 3), (8, 1), (8, 6))  # places in those: near each corner, and in the middle
IMAGES_PER_PERSON, MOST_STRETCH = 10, 3
USUAL_LAMBDA = 0.3
LAMBDAS = tuple(tenths / 10 for tenths in range(11))

Sizes = tuple[int, int]  # k1 and k2
Values = tuple[int, ...]  # of one of them


class Accuracy(NamedTuple):
    """Compares by top-1, with ties going to mAP."""

    top1: float
    mean_ap: float


class Grid(NamedTuple):
    k1: Values = K1_GRID
    k2: Values = K2_GRID

    @classmethod
    def around(cls, ids: Array) -> "Grid":
        """The usual grid suits about ten images a person. With more, it is stretched in proportion."""
        _, person, images = np.unique(ids[~is_junk(ids)], return_inverse=True, return_counts=True)
        stretch = float(np.clip(np.median(images[person]) / IMAGES_PER_PERSON, 1, MOST_STRETCH))

        def stretched(sizes: Values) -> Values:
            return sizes[0], *(round(stretch * size) for size in sizes[1:])

        return cls(stretched(K1_GRID), stretched(K2_GRID))

    def starts(self) -> list[Sizes]:
        return [(self.k1[: row + 1][-1], self.k2[: column + 1][-1]) for row, column in STARTS]

    def on_edge(self, sizes: Sizes) -> bool:
        return sizes[0] in (self.k1[0], self.k1[-1]) or sizes[1] == self.k2[-1]


USUAL_GRID = Grid()


class Sweep:
    """Scores at any setting up to the grid's largest, from one neighbour search of each problem."""

    def __init__(self, problems: Sequence[Problem], grid: Grid = USUAL_GRID, device: Device = HOST) -> None:
        self.problems = problems
        self._grid = grid
        length = list_length(grid.k1[-1], grid.k2[-1])
        graphs = [Graph(Pool.of(*problem, device=device).space(), length) for problem in problems]
        codes = cache(reciprocal_codes)

        @cache
        def reranked(k1: int, k2: int, lambda_value: float) -> list[Scores]:
            return [
                score(problem, jaccard_blocks(graph, averaged(graph, codes(graph, k1), k2), lambda_value))
                for problem, graph in zip(problems, graphs, strict=True)
            ]

        self._reranked = reranked

    def scores(self, k1: int, k2: int, lambda_value: float = USUAL_LAMBDA) -> list[Scores]:
        """One for each problem."""
        return self._reranked(k1, k2, lambda_value)

    def accuracy(self, k1: int, k2: int, lambda_value: float = USUAL_LAMBDA) -> Accuracy:
        """The mean over the problems, rounded so that equal scores tie."""
        means = np.mean([(s.rank(1), s.mean_ap) for s in self.scores(k1, k2, lambda_value)], axis=0)
        return Accuracy(*means.round(10).tolist())

    merit = accuracy  # as the first release's notebooks call it

    def grid(self) -> dict[Sizes, Accuracy]:
        return {sizes: self.accuracy(*sizes) for sizes in product(*self._grid)}


def climb(accuracy: Callable[[int, int], Accuracy], start: Sizes, grid: Grid = USUAL_GRID) -> list[Sizes]:
    """The path from `start` to a local peak, moving to the best of eight neighbours while that is better."""
    k1s, k2s = grid
    path = [start]
    while True:
        row, column = k1s.index(path[-1][0]), k2s.index(path[-1][1])
        around = product(k1s[max(row - 1, 0) : row + 2], k2s[max(column - 1, 0) : column + 2])
        best = max(around, key=lambda sizes: accuracy(*sizes))
        if accuracy(*best) <= accuracy(*path[-1]):
            return path
        path.append(best)


def leaders(accuracies: dict) -> list:
    """Every setting that shares the highest accuracy. Several of them are a tie, not an optimum."""
    highest = max(accuracies.values())
    return [setting for setting, accuracy in accuracies.items() if accuracy == highest]
