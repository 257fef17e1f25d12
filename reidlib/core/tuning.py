"""Choosing k1, k2 and λ for k-reciprocal re-ranking, on a validation problem.

This is the original study's multi-direction search, which is hill climbing with restarts (Russell and Norvig,
*Artificial Intelligence: A Modern Approach*, chapter 4). Settings are compared by top-1, with ties going to mAP.

1. At λ = 0.3, start from a cell of a (k1, k2) grid. Move to the best of its eight neighbours, while that is better.
2. Do so from five starts, and take the highest peak. Of cells that tie with it, take the one nearest (9, 3).
3. There, try λ = 0, 0.1 … 1. Of values that tie, take the one nearest 0.3.

The report draws the whole grid, so every cell is scored anyway. The choice is still the climb's, as in the study.
The neighbour search is the costly step of re-ranking, and does not depend on the setting, so a `Sweep` runs it once.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np

from reidlib.checks.arrays import Array, as_count
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk
from reidlib.checks.limits import checked_sizes
from reidlib.core.data import Split
from reidlib.core.reranking import averaged, jaccard_blocks, list_length, reciprocal_codes
from reidlib.core.scores import Scores
from reidlib.core.validation import Problem, hardened, hardening_strength, score, space_of, split_training
from reidlib.engine.devices import HOST, Device
from reidlib.engine.neighbours import Graph

Sizes = tuple[int, int]  # k1 and k2
Setting = TypeVar("Setting")

K1_GRID = (3, 5, 7, 9, 11, 13, 16, 20, 25, 30)
K2_GRID = (1, 2, 3, 4, 5, 6, 8, 10)
IMAGES_PER_PERSON = 10  # for which those are meant
MOST_STRETCH = 3
STARTS = ((1, 1), (1, 5), (4, 3), (8, 1), (8, 6))  # rows and columns: near the usual grid's corners, and its middle
LAMBDAS = tuple(tenths / 10 for tenths in range(11))
USUAL_K1, USUAL_K2, USUAL_LAMBDA = 9, 3, 0.3  # the original study's
HARDENING_SEEDS = range(3)


class Search:
    """The whole search. Without a `gallery`, the validation images are first cut into queries and a gallery.

    `reidlib.Tuning` describes the attributes.
    """

    def __init__(self, validation: Split, gallery: Split | None, grid: Grid, device: Device = HOST) -> None:
        checked_sizes(grid.k1[-1], grid.k2[-1], len(validation) + len(gallery or ()))
        self.grid = grid
        problems, self.hardening = validation_problems(validation, gallery)
        sweeps = {name: Sweep(draws, grid, device) for name, draws in problems.items()}
        self.baselines = {name: score(draws[0]) for name, draws in problems.items()}
        self.grids = {name: sweep.grid() for name, sweep in sweeps.items()}
        self._sweep = sweep = sweeps["made harder" if self.hardening else "as it is"]

        self.paths = [climb(sweep.accuracy, start, grid) for start in grid.starts()]
        peak = max(sweep.accuracy(*path[-1]) for path in self.paths)
        best_sizes = [sizes for sizes, accuracy in sweep.grid().items() if accuracy == peak]
        self.k1, self.k2 = min(best_sizes, key=lambda sizes: abs(sizes[0] - USUAL_K1) + abs(sizes[1] - USUAL_K2))

        best_lambdas = leaders({value: sweep.accuracy(self.k1, self.k2, value) for value in LAMBDAS})
        self.lambda_value = min(best_lambdas, key=lambda value: abs(value - USUAL_LAMBDA))

        self.ties, self.lambda_ties = len(best_sizes), len(best_lambdas)
        self.on_edge = grid.on_edge((self.k1, self.k2))

    def by_lambda(self, k1: int, k2: int) -> dict[float, list[Scores]]:
        """The validation `Scores` at each λ: one, or if the set was made harder, one for each of three draws."""
        return {value: self._sweep.scores(k1, k2, value) for value in LAMBDAS}


def validation_problems(validation: Split, gallery: Split | None) -> tuple[dict[str, list[Problem]], float]:
    """The problem "as it is"; if that is too easy, three draws of it "made harder"; and the strength of those."""
    if gallery is not None:
        return {"as it is": [(validation, gallery)]}, 0.0
    problems = {"as it is": [split_training(validation)]}
    strength = hardening_strength(validation)
    if strength:
        problems["made harder"] = [split_training(hardened(validation, strength, seed)) for seed in HARDENING_SEEDS]
    return problems, strength


class Accuracy(NamedTuple):
    """Compares by top-1, with ties going to mAP."""

    top1: float
    mean_ap: float


class Grid(NamedTuple):
    """The values to try, in ascending order."""

    k1: tuple[int, ...] = K1_GRID
    k2: tuple[int, ...] = K2_GRID

    @classmethod
    def around(cls, ids: Array) -> Grid:
        """The usual grid suits about ten images a person. With more, it is stretched in proportion."""
        _, person, images = np.unique(ids[~is_junk(ids)], return_inverse=True, return_counts=True)
        stretch = float(np.clip(np.median(images[person]) / IMAGES_PER_PERSON, 1, MOST_STRETCH))

        def stretched(sizes: tuple[int, ...]) -> tuple[int, ...]:
            return sizes[0], *(round(stretch * size) for size in sizes[1:])

        return cls(stretched(K1_GRID), stretched(K2_GRID))

    @classmethod
    def checked(cls, lists: Sequence[Sequence[int]]) -> Grid:
        """From a caller's two lists."""
        if len(lists) != 2 or not all(np.ndim(sizes) == 1 and len(sizes) for sizes in lists):
            raise InputError("grid must be two lists: the values of k1, and those of k2")
        k1, k2 = (sorted({as_count(size, "each k1 and k2") for size in sizes}) for sizes in lists)
        return cls(tuple(k1), tuple(k2))

    def starts(self) -> list[Sizes]:
        last_row, last_column = len(self.k1) - 1, len(self.k2) - 1
        return [(self.k1[min(row, last_row)], self.k2[min(column, last_column)]) for row, column in STARTS]

    def neighbourhood(self, sizes: Sizes) -> list[Sizes]:
        """The cell, and the eight around it."""
        row, column = self.k1.index(sizes[0]), self.k2.index(sizes[1])
        return list(product(self.k1[max(row - 1, 0) : row + 2], self.k2[max(column - 1, 0) : column + 2]))

    def on_edge(self, sizes: Sizes) -> bool:
        """The least k2 is no such edge, as it is usually 1, which has nothing below it."""
        return sizes[0] in (self.k1[0], self.k1[-1]) or sizes[1] == self.k2[-1]


USUAL_GRID = Grid()


def climb(accuracy: Callable[[int, int], Accuracy], start: Sizes, grid: Grid = USUAL_GRID) -> list[Sizes]:
    """The path from `start` to a local peak."""
    path = [start]
    while True:
        best = max(grid.neighbourhood(path[-1]), key=lambda sizes: accuracy(*sizes))
        if accuracy(*best) <= accuracy(*path[-1]):
            return path
        path.append(best)


def leaders(accuracies: Mapping[Setting, Accuracy]) -> list[Setting]:
    """Every setting that shares the highest accuracy. Several of them are a tie, not an optimum."""
    highest = max(accuracies.values())
    return [setting for setting, accuracy in accuracies.items() if accuracy == highest]


class Sweep:
    """Scores at any setting up to the grid's largest, from one neighbour search of each problem."""

    def __init__(self, problems: Sequence[Problem], grid: Grid = USUAL_GRID, device: Device = HOST) -> None:
        self._grid = grid
        length = list_length(grid.k1[-1], grid.k2[-1])
        self._graphs = [(problem, Graph(space_of(problem, device), length)) for problem in problems]
        self._codes = cache(reciprocal_codes)  # which depend on k1 alone
        self._scores: dict[tuple[int, int, float], list[Scores]] = {}

    def scores(self, k1: int, k2: int, lambda_value: float = USUAL_LAMBDA) -> list[Scores]:
        """One for each problem."""
        setting = k1, k2, lambda_value
        if setting not in self._scores:
            self._scores[setting] = [
                score(problem, jaccard_blocks(graph, averaged(graph, self._codes(graph, k1), k2), lambda_value))
                for problem, graph in self._graphs
            ]
        return self._scores[setting]

    def accuracy(self, k1: int, k2: int, lambda_value: float = USUAL_LAMBDA) -> Accuracy:
        """The mean over the problems, rounded so that equal scores tie."""
        each = [(scores.rank(1), scores.mean_ap) for scores in self.scores(k1, k2, lambda_value)]
        return Accuracy(*np.mean(each, axis=0).round(10).tolist())

    def grid(self) -> dict[Sizes, Accuracy]:
        return {(k1, k2): self.accuracy(k1, k2) for k1 in self._grid.k1 for k2 in self._grid.k2}
