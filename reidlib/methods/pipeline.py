"""A whole method, as settings: a metric, camera centring, adaptation, neighbour averaging, and a re-ranker."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import InitVar, dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_count, as_share, as_switch
from reidlib.checks.errors import InputError, warn
from reidlib.checks.limits import MAX_K2, checked_sizes
from reidlib.data.dataset import Dataset, Split
from reidlib.methods import metrics, rerankers
from reidlib.methods.pool import Pool
from reidlib.methods.sharing import in_place
from reidlib.methods.steps.adaptation import adapt
from reidlib.methods.steps.averaging import average_neighbours
from reidlib.methods.steps.centring import centre, centre_cameras
from reidlib.scoring.evaluate import Scorer
from reidlib.scoring.protocol import Mask, Protocol
from reidlib.scoring.scores import Scores
from reidlib.work.blocks import stacked
from reidlib.work.devices import using

# What a re-ranker's entry may give defaults for, and the check of each.
SETTINGS: dict[str, Callable[[Any, str], float]] = {"k1": as_count, "k2": as_count, "lambda_value": as_share}
SWITCHES = "merge_copies", "centre_cameras", "adapt_averaged"
# An image's very nearest are from its own camera and add little, so a larger neighbourhood goes to the other cameras.
NEAR_WITH_CAMERAS = 4
TWICE = (
    "the queries and the gallery are the same images, so each is in the pool twice and crowds its own neighbours; "
    "for distances within one set, use reidlib.jaccard, or give the set once, as one pool"
)


class _DefaultInt(int):
    """A setting that nobody chose, and that `dataclasses.replace` must not carry over to another re-ranker."""


class _DefaultFloat(float):
    """Likewise."""


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """A method of matching. The steps run in the order below, and each is a flag of `reidlib evaluate`.

    Parameters
    ----------
    merge_copies : bool, default False
        Let images with the same features and camera, such as a query that is also in the gallery, take part once.
    metric : str or scikit-learn transformer, default "euclidean"
        "euclidean", "unit-length" or "cosine"; or, fitted on the training set, "standardised", "mahalanobis",
        "mahalanobis-shrunk", "pca", "pca-mahalanobis" or "xqda". A transformer is cloned, seeded if it is not, and
        fitted on the training images that are not junk, with their identities and, if its `fit` takes them, `cameras`.
    centre_cameras : bool, default False
        Subtract each camera's mean.
    adapt : int, optional
        Learn a metric from the test images that are each among the other's this many nearest.
    adapt_averaged : bool, default False
        Look for those pairs among the averaged vectors, where more of them are right. It needs both steps.
    average : int, optional
        Move each vector towards this many neighbours, itself included.
    rerank : str or function, optional
        "k-reciprocal", "ca-jaccard", "gcr", "nfc", "cheb-gr" or "competition". A function is given (query, gallery),
        the features after the steps above, and returns distances of shape (queries, gallery), or an iterator over
        blocks of their rows.
    k1, k2, lambda_value : int, int and float, optional
        The settings of a named re-ranker. By default, its authors'.
    device : str, optional
        Search for neighbours in PyTorch, on a device such as "cuda". Results differ only by float32 rounding.

    Examples
    --------
    >>> reidlib.Pipeline(metric="xqda", rerank="gcr").flags
    '--metric xqda --rerank gcr --k1 15 --k2 3'

    A metric and a re-ranker of your own:

    >>> from scipy.spatial.distance import cdist
    >>> from sklearn.decomposition import PCA
    >>> own = reidlib.Pipeline(metric=PCA(32), rerank=lambda query, gallery: cdist(query, gallery, "cityblock"))
    >>> own.evaluate(data).queries
    200
    """

    merge_copies: bool = False
    metric: Any = "euclidean"
    centre_cameras: bool = False
    adapt: int | None = None
    adapt_averaged: bool = False
    average: int | None = None
    rerank: str | Callable[[Array, Array], Any] | None = None
    k1: int | None = None
    k2: int | None = None
    lambda_value: float | None = None
    device: Any = field(default=None, compare=False)
    _is_copy: InitVar[bool] = False  # true when `dataclasses.replace` calls

    def __post_init__(self, is_copy: bool) -> None:
        metrics.entry(self.metric)
        reranker, checked = rerankers.entry(self.rerank), vars(self)
        checked.update({step: as_switch(checked[step], step) for step in SWITCHES}, _is_copy=True)
        if self.adapt_averaged and not (self.adapt and self.average):
            if not is_copy:
                raise InputError("adapt_averaged needs both adapt and average")
            checked["adapt_averaged"] = False  # one of them was taken out
        for step in ("adapt", "average"):
            if checked[step] is not None:
                checked[step] = as_count(checked[step], step)
                if checked[step] > MAX_K2:
                    raise InputError(f"{step} is past the limit of {MAX_K2}")
        for setting, check in (SETTINGS | dict(reranker.checks)).items():
            name, default = setting.removesuffix("_value"), reranker.defaults.get(setting)
            if checked[setting] is None or (is_copy and isinstance(checked[setting], _DefaultInt | _DefaultFloat)):
                kind = _DefaultInt if isinstance(default, int) else _DefaultFloat
                checked[setting] = None if default is None else kind(default)
            elif default is not None:
                checked[setting] = check(checked[setting], name)
            else:
                reason = f"{settings(self)['rerank']} has no {name}" if self.rerank else None
                raise InputError(reason or f"{name} needs a re-ranker (--rerank)")

    @property
    def flags(self) -> str:
        """The flags of `reidlib evaluate` that run this pipeline. A transformer or function is only named."""
        return " ".join(
            f"--{name.replace('_', '-')}" + ("" if value is True else f" {value}")
            for name, value in settings(self).items()
        )

    def distances(
        self,
        query: ArrayLike,
        gallery: ArrayLike | None = None,
        query_cameras: ArrayLike | None = None,
        gallery_cameras: ArrayLike | None = None,
        train: Split | None = None,
    ) -> Array:
        """The distances that this method gives. It takes no identities but the training set's.

        Parameters
        ----------
        query, gallery : arrays of shape (queries, dimensions) and (gallery, dimensions)
            Without a gallery, the queries are one pool, and their own gallery.
        query_cameras, gallery_cameras : arrays of shape (queries,) and (gallery,), optional
        train : Split, optional

        Returns
        -------
        float32 array of shape (queries, gallery)

        Examples
        --------
        >>> reidlib.Pipeline(metric="cosine").distances([[1, 0]], [[5, 0], [0, 1]])
        array([[0., 2.]], dtype=float32)
        """
        return matrix(self, Pool.checked(query, gallery, query_cameras, gallery_cameras, train), ".blocks")

    def blocks(
        self,
        query: ArrayLike,
        gallery: ArrayLike | None = None,
        query_cameras: ArrayLike | None = None,
        gallery_cameras: ArrayLike | None = None,
        train: Split | None = None,
    ) -> Iterator[Array]:
        """`distances`, as an iterator over blocks of query rows. `evaluate` takes these in place of the matrix."""
        return run(self, Pool.checked(query, gallery, query_cameras, gallery_cameras, train))

    def evaluate(
        self,
        data: Dataset,
        ap: str = "standard",
        *,
        top: int | None = None,
        clothes: str | None = None,
        ignore: Mask | None = None,
        open_set: bool = False,
        trials: int | None = None,
        seed: int = 0,
        own_camera_last: bool = False,
    ) -> Scores:
        """Run on a data set and score the result, without holding the distance matrix.

        Parameters
        ----------
        data : Dataset
            If it holds distances made elsewhere, the plain `Pipeline()` scores those.
        ap, top, clothes, ignore, open_set, trials, seed, own_camera_last
            As for `reidlib.evaluate`.

        Returns
        -------
        Scores

        Examples
        --------
        >>> reidlib.Pipeline().evaluate(data, top=5).top.shape
        (200, 5)
        """
        if not isinstance(data, Dataset):
            raise InputError("evaluate takes a Dataset, from reidlib.load or Dataset.from_arrays")

        scorer = Scorer(
            data.query, data.gallery, Protocol(ap, top, clothes, ignore, open_set, trials, seed, own_camera_last)
        )
        if data.distances is not None and self == Pipeline():
            return scorer.score(data.distances)
        return scorer.score(run(self, Pool.of(data.query, data.gallery, data.train)), leaks_checked=True)


STEPS = tuple(step.name for step in fields(Pipeline) if step.compare)


def run(pipeline: Pipeline, pool: Pool) -> Iterator[Array]:
    with using(pipeline.device):
        return _run(pipeline, pool)


def _run(pipeline: Pipeline, pool: Pool) -> Iterator[Array]:
    if reason := why_not(pipeline, pool):
        raise InputError(f"cannot run {pipeline.flags}: {reason}")
    if pipeline.merge_copies:
        first, images = pool.first_copies(), np.arange(len(pool))
        kept = (first == images) | (images < pool.queries)
        columns = (np.cumsum(kept) - 1)[first[len(pool.query) :]]
        return (block[:, columns] for block in run(replace(pipeline, merge_copies=False), pool.only(kept)))
    uses_neighbours = pipeline.adapt or pipeline.average or isinstance(pipeline.rerank, str)
    if uses_neighbours and len(pool.query) == len(pool.gallery) > 1:
        first = pool.first_copies()
        if np.array_equal(np.sort(first[: pool.queries]), np.sort(first[pool.queries :])) and first.any():
            warn(TWICE)
    k1, k2 = checked_sizes(pipeline.k1 or 1, pipeline.k2 or 1, len(pool))
    reranker, chosen = rerankers.entry(pipeline.rerank), vars(pipeline) | {"k1": k1, "k2": k2}
    if pipeline.metric != "euclidean" or pipeline.centre_cameras or pipeline.adapt or pipeline.average:
        pool = pool.moved_to(prepared(pipeline, pool))
    checks = SETTINGS | dict(reranker.checks)
    return reranker(pool, **{n: check(chosen[n], n) for n, check in checks.items() if n in reranker.defaults})


def matrix(pipeline: Pipeline, pool: Pool, alternative: str) -> Array:
    return stacked(lambda: run(pipeline, pool), pool.queries, len(pool.gallery), alternative)


def prepared(pipeline: Pipeline, pool: Pool) -> Array:
    """The pool's features, stacked in a new array, after every step that comes before the re-ranker."""
    features = metrics.mapped(pipeline.metric, pool)
    cameras = pool.cameras if pool.cameras is not None and pool.cameras.any() else None
    if pipeline.centre_cameras and cameras is not None:
        centre_cameras(features, cameras)
    if pipeline.adapt or pipeline.average:
        centre(features)  # both work on angles, which mean most from the middle
    across = pipeline.average or 0
    sizes = across if cameras is None else min(across, NEAR_WITH_CAMERAS), across
    if pipeline.adapt:
        in_place(adapt, features, cameras, pipeline.adapt, sizes if pipeline.adapt_averaged else None)
    if pipeline.average:
        in_place(average_neighbours, features, cameras, *sizes)
    return features


def settings(pipeline: Pipeline) -> dict[str, Any]:
    """The steps that are on, and their settings, as JSON can hold them."""
    chosen = {name.removesuffix("_value"): getattr(pipeline, name) for name in STEPS}
    for step, entry in (("metric", metrics.entry), ("rerank", rerankers.entry)):
        if not isinstance(chosen[step], str | None):
            chosen[step] = entry(chosen[step]).label
    return {name: value for name, value in chosen.items() if value is not None and value is not False}


def why_not(pipeline: Pipeline, pool: Pool) -> str | None:
    """Why the pipeline cannot run on this data, or None if it can."""
    return (
        (rerankers.cameras(pool) if pipeline.centre_cameras else None)
        or (rerankers.covariance(pool) if pipeline.adapt else None)
        or rerankers.entry(pipeline.rerank).why_not(pool)
        or metrics.why_not(pipeline.metric, pool.train)
    )
