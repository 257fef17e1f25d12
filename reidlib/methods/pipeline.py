"""A whole method, as settings: a metric, camera centring, adaptation, neighbour averaging, and a re-ranker.

A `Pipeline` only holds the settings. `run` takes the steps: all but the last move the features (`prepared`), and the
re-ranker turns those into distances.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_count, as_share, as_switch
from reidlib.checks.audit import audit_features
from reidlib.checks.errors import InputError
from reidlib.checks.labels import Labels
from reidlib.checks.limits import MAX_K2, checked_sizes
from reidlib.core.data import Dataset, Split
from reidlib.core.scores import Scores
from reidlib.core.scoring import Mask
from reidlib.engine.blocks import RowBlocks, stacked
from reidlib.engine.devices import named
from reidlib.formats.benchmarks import as_benchmark
from reidlib.methods import metrics, rerankers
from reidlib.methods.method import Method, Pool, with_copies_merged
from reidlib.methods.metrics import Transformer
from reidlib.methods.protocols import CameraPairs, Protocol, Scorer
from reidlib.methods.rerankers import OwnReranker
from reidlib.methods.steps import adapt, average_neighbours, centre, centre_cameras, lists_of, to_unit_length

# What a re-ranker's entry may give defaults for, and the check of each.
SETTINGS: dict[str, Callable[[object, str], float]] = {"k1": as_count, "k2": as_count, "lambda_value": as_share}
STEPS = ("merge_copies", "metric", "centre_cameras", "adapt", "adapt_averaged", "average", "rerank", *SETTINGS)
# An image's very nearest are from its own camera and add little, so a larger neighbourhood goes to the other cameras.
NEAR_WITH_CAMERAS = 4


@dataclass(frozen=True, kw_only=True, repr=False)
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
        "k-reciprocal"; "index", which is that for each query alone; "ca-jaccard", "gcr", "nfc", "cheb-gr" or
        "competition". A function is given (query, gallery), the features after the steps above, and returns distances
        of shape (queries, gallery), or an iterator over blocks of their rows.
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
    metric: str | Transformer = "euclidean"
    centre_cameras: bool = False
    adapt: int | None = None
    adapt_averaged: bool = False
    average: int | None = None
    rerank: str | OwnReranker | None = None
    k1: int | None = None
    k2: int | None = None
    lambda_value: float | None = None
    device: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        """Check every setting, and fill in the re-ranker's defaults."""
        metrics.entry(self.metric)
        checked = {
            "merge_copies": as_switch(self.merge_copies, "merge_copies"),
            "centre_cameras": as_switch(self.centre_cameras, "centre_cameras"),
            "adapt": _neighbourhood(self.adapt, "adapt"),
            "adapt_averaged": as_switch(self.adapt_averaged, "adapt_averaged"),
            "average": _neighbourhood(self.average, "average"),
            **{setting: _reranker_setting(self, setting) for setting in SETTINGS},
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)  # as a frozen dataclass must
        if self.adapt_averaged and not (self.adapt and self.average):
            raise InputError("adapt_averaged needs both adapt and average")

    def __repr__(self) -> str:
        return f"Pipeline({', '.join(f'{name}={value!r}' for name, value in _steps(self).items())})"

    @property
    def flags(self) -> str:
        """The flags of `reidlib evaluate` that run this pipeline. A transformer or function is only named."""
        flags = {f"--{name.replace('_', '-')}": value for name, value in settings(self).items()}
        return " ".join(flag if value is True else f"{flag} {value}" for flag, value in flags.items())

    def distances(
        self,
        query: ArrayLike,
        gallery: ArrayLike | None = None,
        query_cameras: Labels = None,
        gallery_cameras: Labels = None,
        train: Split | None = None,
        *,
        as_given: bool = False,
    ) -> Array:
        """The distances that this method gives. It takes no identities but the training set's.

        Parameters
        ----------
        query, gallery : arrays of shape (queries, dimensions) and (gallery, dimensions)
            Without a gallery, the queries are one pool, and their own gallery.
        query_cameras, gallery_cameras : arrays of shape (queries,) and (gallery,), optional
        train : Split, optional
        as_given : bool, default False
            Accept features that look like a slip, such as queries on another scale than the gallery.

        Returns
        -------
        float32 array of shape (queries, gallery)

        Examples
        --------
        >>> reidlib.Pipeline(metric="cosine").distances([[1, 0]], [[5, 0], [0, 1]])
        array([[0., 2.]], dtype=float32)
        """
        pool = pool_for(self, query, gallery, query_cameras, gallery_cameras, train, as_given)
        return stacked(lambda: run(self, pool), pool.queries, len(pool.gallery), alternative="Pipeline.blocks")

    def blocks(
        self,
        query: ArrayLike,
        gallery: ArrayLike | None = None,
        query_cameras: Labels = None,
        gallery_cameras: Labels = None,
        train: Split | None = None,
        *,
        as_given: bool = False,
    ) -> RowBlocks:
        """`distances`, as an iterator over blocks of query rows. `evaluate` takes these in place of the matrix."""
        return run(self, pool_for(self, query, gallery, query_cameras, gallery_cameras, train, as_given))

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
        draw: str | None = None,
        ignore_pairs: CameraPairs | None = None,
        cmc: str | None = None,
        benchmark: str | None = None,
    ) -> Scores:
        """Run on a data set and score the result, without holding the distance matrix.

        Parameters
        ----------
        data : Dataset
            If it holds distances made elsewhere, the plain `Pipeline()` scores those.
        ap, top, clothes, ignore, open_set, trials, seed, own_camera_last, draw, ignore_pairs, cmc, benchmark
            As for `reidlib.evaluate`. With trials, the method is fitted and run within each. The benchmark is by
            default the one under which the data was loaded.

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

        data = as_benchmark(data, benchmark)
        protocol = Protocol(ap, top, clothes, ignore, open_set, trials, seed, own_camera_last, draw, ignore_pairs, cmc)
        scorer = Scorer.of(data, protocol)
        if data.distances is not None and self == Pipeline():
            return scorer.score(data.distances)
        if data.distances is None and not data.one_pool and _copies_crowd(self):
            features = {"query": data.query.features, "gallery": data.gallery.features}
            audit_features(features, data.as_given, by_angle=True, reranking=True)  # the Dataset has judged the lengths
        scores = scorer.run(lambda query, gallery, train: run(self, Pool.of(query, gallery, train)), data.train)
        return replace(scores, scope=scores.scope._replace(unit=unit_of(self), method=described(self)))


# Running a pipeline


def pool_for(
    pipeline: Pipeline,
    query: ArrayLike,
    gallery: ArrayLike | None = None,
    query_cameras: Labels = None,
    gallery_cameras: Labels = None,
    train: Split | None = None,
    as_given: bool = False,
) -> Pool:
    """A caller's arrays, audited by the rules that matter to this pipeline."""
    return Pool.checked(
        query,
        gallery,
        query_cameras,
        gallery_cameras,
        train,
        as_given=as_given,
        by_angle=pipeline.metric in metrics.BY_ANGLE,
        reranking=_copies_crowd(pipeline),
    )


def _copies_crowd(pipeline: Pipeline) -> bool:
    """Whether an image that is both a query and in the gallery would take a place among its own neighbours."""
    by_reranker = rerankers.entry(pipeline.rerank).copies_crowd
    return bool(pipeline.adapt or pipeline.average or by_reranker) and not pipeline.merge_copies


def run(pipeline: Pipeline, pool: Pool) -> RowBlocks:
    """The pipeline's distances, in blocks of query rows. Every way of running one comes here."""
    reason = why_not(pipeline, pool)
    if reason:
        raise InputError(f"cannot run {pipeline.flags}: {reason}")
    if pipeline.device is not None:
        pool = replace(pool, device=named(pipeline.device))
    if pipeline.merge_copies:
        return with_copies_merged(partial(run, replace(pipeline, merge_copies=False)), pool)
    reranker = rerankers.entry(pipeline.rerank)
    k1, k2 = checked_sizes(pipeline.k1 or 1, pipeline.k2 or 1, len(pool))
    chosen = {"k1": k1, "k2": k2, "lambda_value": pipeline.lambda_value or 0.0}
    if pipeline.metric != "euclidean" or pipeline.centre_cameras or pipeline.adapt or pipeline.average:
        pool = pool.moved_to(prepared(pipeline, pool))
    return reranker(pool, **{name: chosen[name] for name in reranker.defaults})


def prepared(pipeline: Pipeline, pool: Pool) -> Array:
    """The pool's features, stacked in a new array, after every step that comes before the re-ranker."""
    features = metrics.mapped(pipeline.metric, pool)
    cameras = pool.cameras if pool.camera_codes.any() else None
    if pipeline.centre_cameras and cameras is not None:
        centre_cameras(features, cameras)
    if pipeline.adapt or pipeline.average:
        centre(features)  # both work on angles, which mean most from the middle
    across = pipeline.average or 0  # how many neighbours are averaged from other cameras,
    near = across if cameras is None else min(across, NEAR_WITH_CAMERAS)  # and from any
    if pipeline.adapt:
        searched = to_unit_length(features)
        if pipeline.adapt_averaged:
            searched = average_neighbours(features.copy(), cameras, near, across, pool.device)
        adapt(features, lists_of(searched, pipeline.adapt, cameras, pipeline.adapt, pool.device), pipeline.adapt)
    if pipeline.average:
        average_neighbours(features, cameras, near, across, pool.device)
    return features


def why_not(pipeline: Pipeline, pool: Pool) -> str | None:
    """Why the pipeline cannot run on this data, or None if it can."""
    return (
        (rerankers.cameras(pool) if pipeline.centre_cameras else None)
        or (rerankers.covariance(pool) if pipeline.adapt else None)
        or rerankers.entry(pipeline.rerank).why_not(pool)
        or metrics.why_not(pipeline.metric, pool.train)
    )


# Checking the settings


def _neighbourhood(size: int | None, step: str) -> int | None:
    if size is not None and as_count(size, step) > MAX_K2:
        raise InputError(f"{step} is past the limit of {MAX_K2}")
    return None if size is None else int(size)


def _reranker_setting(pipeline: Pipeline, setting: str) -> float | None:
    """As it was given, or else the re-ranker's default, or None if that has no such setting."""
    reranker = rerankers.entry(pipeline.rerank)
    given, name = getattr(pipeline, setting), setting.removesuffix("_value")
    if given is None:
        return reranker.defaults.get(setting)
    if pipeline.rerank is None:
        raise InputError(f"{name} needs a re-ranker (--rerank)")
    if setting not in reranker.defaults:
        raise InputError(f"{_name_of(pipeline.rerank, reranker)} has no {name}")
    check = reranker.checks.get(setting, SETTINGS[setting])
    return check(given, name)


# Describing a pipeline


def settings(pipeline: Pipeline) -> dict[str, object]:
    """The steps that are on, and their settings, as JSON can hold them."""
    steps = {name.removesuffix("_value"): value for name, value in _steps(pipeline).items()}
    steps["metric"] = _name_of(pipeline.metric, metrics.entry(pipeline.metric))
    if pipeline.rerank:
        steps["rerank"] = _name_of(pipeline.rerank, rerankers.entry(pipeline.rerank))
    return steps


def described(pipeline: Pipeline) -> str:
    """For a table's caption, such as "Cosine, k-reciprocal (k1 = 20, k2 = 6, λ = 0.3)"."""
    steps = {
        "copies merged": pipeline.merge_copies,
        metrics.entry(pipeline.metric).label: True,
        "cameras centred": pipeline.centre_cameras,
        f"adapted ({pipeline.adapt})": pipeline.adapt,
        f"neighbours averaged ({pipeline.average})": pipeline.average,
        rerankers.entry(pipeline.rerank).label: pipeline.rerank,
    }
    sizes = {"k1": pipeline.k1, "k2": pipeline.k2, "λ": pipeline.lambda_value}
    chosen = ", ".join(f"{name} = {value}" for name, value in sizes.items() if value is not None)
    return ", ".join(words for words, is_on in steps.items() if is_on) + (f" ({chosen})" if chosen else "")


def unit_of(pipeline: Pipeline) -> str:
    """The unit of a `Pipeline`'s distances, in a few words."""
    if pipeline.rerank:
        return f"{rerankers.entry(pipeline.rerank).label} distance"
    if pipeline.adapt or pipeline.average:
        return "2(1 − cos) of the moved features"
    if pipeline.metric in metrics.BY_ANGLE and not pipeline.centre_cameras:
        return "2(1 − cos)"
    if pipeline.metric == "euclidean":
        return "squared Euclidean distance"
    return f"squared Euclidean distance, after {metrics.entry(pipeline.metric).label}"


def _steps(pipeline: Pipeline) -> dict[str, object]:
    """The steps that are on, and their settings."""
    steps = {name: getattr(pipeline, name) for name in STEPS}
    return {name: value for name, value in steps.items() if value is not None and value is not False}


def _name_of(given: object, entry: Method) -> str:
    return given if isinstance(given, str) else entry.label
