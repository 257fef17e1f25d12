"""Choosing k1, k2 and λ for k-reciprocal re-ranking."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from reidlib.checks.arrays import as_count
from reidlib.checks.audit import audit_features
from reidlib.checks.errors import InputError
from reidlib.checks.limits import checked_sizes
from reidlib.core.data import Dataset, Split
from reidlib.core.scores import Scores
from reidlib.core.tuning import LAMBDAS, USUAL_LAMBDA, Grid, Sweep, climb, leaders
from reidlib.core.validation import hardened, hardening_strength, score, split_training, why_not
from reidlib.engine.devices import named
from reidlib.methods.pipeline import Pipeline

MIDDLING_K1, MIDDLING_K2 = 9, 3  # a tie goes to the setting nearest these
HARDENING_SEEDS = range(3)


def tune(
    validation: Split,
    gallery: Split | None = None,
    *,
    grid: Sequence | None = None,
    device: Any = None,
    as_given: bool = False,
) -> Tuning:
    """Choose k1, k2 and λ for `rerank` on labelled images. Give it other people than those that you will test on.

    It climbs a grid of (k1, k2) from five starts, by top-1 and then by mAP, and then tries λ from 0 to 1.

    Parameters
    ----------
    validation : Split
        By itself, it is cut into queries and a gallery. If top-1 is then above 90%, as on people that the network
        was trained on, other people's vectors are blended in until it is at most 80%, so that settings can differ.
    gallery : Split, optional
        With this, `validation` is the queries, and both are used as they are.
    grid : two lists, optional
        The values of k1, and of k2. By default up to 30 and 10, or further if people have over ten images each.
    device : str, optional
        As for `Pipeline`.
    as_given : bool, default False
        Accept features that look like a slip, such as queries on another scale than the gallery.

    Returns
    -------
    Tuning

    Examples
    --------
    >>> tuning = reidlib.tune(data.train[:200])
    >>> tuning.pipeline.evaluate(data).mean_ap > reidlib.Pipeline().evaluate(data).mean_ap
    True
    """
    if validation is None:  # as `data.train` may be
        raise InputError(why_not(None))
    if not isinstance(validation, Split):
        raise InputError("tune takes a Split, such as data.train or reidlib.Split(features, ids, cameras)")
    data = Dataset(validation, gallery or validation)
    audit_features({"query": data.query.features, "gallery": data.gallery.features}, as_given)
    reason = None if gallery else why_not(data.query)
    if reason:
        raise InputError(reason)
    cells = Grid.around(data.gallery.ids) if grid is None else _checked_grid(grid)
    checked_sizes(cells.k1[-1], cells.k2[-1], len(data.query) + len(data.gallery))
    problem = (data.query, data.gallery) if gallery else split_training(data.query)
    problems = {"as it is": [problem]}
    strength = 0.0 if gallery else hardening_strength(data.query)
    if strength:
        problems["made harder"] = [split_training(hardened(data.query, strength, seed)) for seed in HARDENING_SEEDS]
    return Tuning({name: Sweep(problems[name], cells, named(device)) for name in problems}, cells, strength)


def _checked_grid(grid: Sequence) -> Grid:
    if len(grid) != 2 or not all(np.ndim(sizes) == 1 and len(sizes) for sizes in grid):
        raise InputError("grid must be two lists: the values of k1, and those of k2")
    k1s, k2s = (tuple(sorted({as_count(size, "each k1 and k2") for size in sizes})) for sizes in grid)
    return Grid(k1s, k2s)


class Tuning:
    """What `tune` returns. It prints as its choice, and says if that is only a tie or lies on the grid's edge.

    Attributes
    ----------
    pipeline : Pipeline
        With the chosen `k1`, `k2` and `lambda_value`.
    ties, lambda_ties : int
        How many pairs (k1, k2), and how many values of λ, score as the chosen one does. 1 means that it stands alone.
    on_edge : bool
        Whether a better setting may lie beyond the grid.
    hardening : float
        How much of another person was blended in; 0 if none was.
    baselines, grids : dict
        For the validation set "as it is", and perhaps "made harder": its `Scores` before re-ranking; and for each
        (k1, k2), the `.top1` and `.mean_ap` at λ = 0.3.
    grid, paths
        The values of k1 and of k2, and the (k1, k2) that each climb visited.

    Examples
    --------
    >>> reidlib.tune(data.train[:200], grid=[[9], [3]]).paths[0]
    [(9, 3)]
    """

    def __init__(self, sweeps: dict[str, Sweep], grid: Grid, hardening: float) -> None:
        self.grid = grid
        self.hardening = hardening
        self.baselines = {name: score(sweep.problems[0]) for name, sweep in sweeps.items()}
        self.grids = {name: sweep.grid() for name, sweep in sweeps.items()}
        self._sweep = sweep = list(sweeps.values())[-1]
        self.paths = [climb(sweep.accuracy, start, grid) for start in grid.starts()]
        peak = max(sweep.accuracy(*path[-1]) for path in self.paths)
        equals = [sizes for sizes, accuracy in sweep.grid().items() if accuracy == peak]
        k1, k2 = min(equals, key=lambda sizes: abs(sizes[0] - MIDDLING_K1) + abs(sizes[1] - MIDDLING_K2))
        lambdas = leaders({value: sweep.accuracy(k1, k2, value) for value in LAMBDAS})
        lambda_value = min(lambdas, key=lambda value: abs(value - USUAL_LAMBDA))
        self.pipeline = Pipeline(rerank="k-reciprocal", k1=k1, k2=k2, lambda_value=lambda_value)
        self.ties, self.lambda_ties = len(equals), len(lambdas)
        self.on_edge = grid.on_edge((k1, k2))

    def by_lambda(self, k1: int, k2: int) -> dict[float, list[Scores]]:
        """The validation `Scores` at each λ: one, or if the set was made harder, one for each of three draws."""
        return {value: self._sweep.scores(k1, k2, value) for value in LAMBDAS}

    def __repr__(self) -> str:
        lines = [f"Validation top-1 before re-ranking, {name}: {s.rank(1):.1%}." for name, s in self.baselines.items()]
        if self.ties > 1:
            lines.append(f"{self.ties} pairs of k1 and k2 tie, so this one is no optimum.")
        if self.on_edge:
            lines.append("It lies on the grid's edge, so a better setting may lie beyond.")
        return "\n".join([*lines, f"Chosen: {self.pipeline.flags}"])
