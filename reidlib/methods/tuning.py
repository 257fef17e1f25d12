"""`tune`: the search of `core/tuning.py`, with its choice as a `Pipeline`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from reidlib.checks.audit import audit_features
from reidlib.checks.errors import InputError
from reidlib.core.data import Dataset, Split
from reidlib.core.tuning import Grid, Search
from reidlib.core.validation import why_not
from reidlib.engine.devices import named
from reidlib.methods.pipeline import Pipeline


def tune(
    validation: Split,
    gallery: Split | None = None,
    *,
    grid: Sequence[Sequence[int]] | None = None,
    device: str | None = None,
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
    if gallery is None:
        validation = replace(validation, seen=None)  # images that the network has seen are made harder, not left out
    data = Dataset(validation, gallery or validation, as_given=as_given)
    if not data.one_pool:
        features = {"query": data.query.features, "gallery": data.gallery.features}
        audit_features(features, as_given, by_angle=True, reranking=True)  # the Dataset has judged the lengths
    reason = None if gallery else why_not(data.query)
    if reason:
        raise InputError(reason)
    cells = Grid.around(data.gallery.ids) if grid is None else Grid.checked(grid)
    return Tuning(data.query, data.gallery if gallery else None, cells, named(device))


class Tuning(Search):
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

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(rerank="k-reciprocal", k1=self.k1, k2=self.k2, lambda_value=self.lambda_value)

    def __repr__(self) -> str:
        lines = [f"Validation top-1 before re-ranking, {name}: {s.rank(1):.1%}." for name, s in self.baselines.items()]
        if self.ties > 1:
            lines.append(f"{self.ties} pairs of k1 and k2 tie, so this one is no optimum.")
        if self.on_edge:
            lines.append("It lies on the grid's edge, so a better setting may lie beyond.")
        return "\n".join([*lines, f"Chosen: {self.pipeline.flags}"])
