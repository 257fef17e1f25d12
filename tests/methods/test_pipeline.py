"""Settings, and metrics and re-rankers of the caller's own."""

import pickle
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer
from sklearn.utils.estimator_checks import parametrize_with_checks

import reidlib
from reidlib import Pipeline
from reidlib.engine import space
from reidlib.methods.metrics import fit_metric
from tests.methods.test_methods import matrix


@parametrize_with_checks([reidlib.Mahalanobis(), reidlib.XQDA()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("own", "name"),
    [
        (reidlib.XQDA(), "xqda"),
        (reidlib.Mahalanobis(0.5), "mahalanobis-shrunk"),
        (PCA(whiten=True), "pca-mahalanobis"),
        (make_pipeline(Normalizer()), "cosine"),
    ],
)
def test_a_transformer_gives_what_its_named_twin_does_and_is_not_fitted_itself(small, own, name):
    np.testing.assert_allclose(matrix(Pipeline(metric=own), small), matrix(Pipeline(metric=name), small), rtol=1e-4)
    assert not hasattr(own, "n_features_in_")


@pytest.mark.parametrize("own", [LinearDiscriminantAnalysis(), NeighborhoodComponentsAnalysis(8, max_iter=5)])
def test_a_transformer_learns_from_the_training_identities_without_junk(small, own):
    train = replace(small.train, ids=np.where(np.arange(240) % 8, small.train.ids, -1))
    found = matrix(Pipeline(metric=own), replace(small, train=train))
    known = train[train.ids != -1]
    project = own.fit(known.features.astype(float), known.ids).transform
    expected = cdist(project(small.query.features), project(small.gallery.features), "sqeuclidean")
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_only_a_transformer_that_learns_needs_a_training_set():
    assert Pipeline(metric=FunctionTransformer(np.sqrt)).distances([[4]], [[25]]) == 9
    with pytest.raises(reidlib.InputError, match=r"PCA\(n_components=1\): the data has no training set"):
        Pipeline(metric=PCA(1)).distances([[4]], [[25]])


@pytest.mark.parametrize("own", [reidlib.rerank, reidlib.rerank_blocks])
def test_a_function_reranks_after_the_other_steps(small, own):
    steps = {"metric": "xqda", "centre_cameras": True}
    np.testing.assert_array_equal(
        matrix(Pipeline(rerank=partial(own, k1=9), **steps), small),
        matrix(Pipeline(rerank="k-reciprocal", k1=9, **steps), small),
    )
    assert Pipeline(rerank=partial(own, k1=9)).flags == f"--metric euclidean --rerank {own.__name__}"


def test_a_function_may_change_what_it_is_given():
    query = np.ones((1, 1), "f4")
    assert Pipeline(rerank=lambda q, g: np.add(q, g, out=q)).distances(query, [[2]]) == 3
    assert query == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rerank": lambda q, g: cdist(g, q)}, "180 × 60, but there are 60 query images"),
        ({"rerank": lambda q, g: iter([cdist(q[:5], g)])}, "5 × 180"),
        ({"rerank": lambda q, g: None}, "real numbers"),
        ({"rerank": cdist, "k1": 5}, "cdist has no k1"),
        ({"metric": FunctionTransformer(lambda x: x * np.nan)}, "the metric's features hold NaN"),
        ({"metric": PCA}, "unless it is a scikit-learn transformer"),
        ({"metric": "xdqa"}, "must be one of euclidean"),
        ({"rerank": ["gcr"]}, "must be one of k-reciprocal"),
        ({"centre_cameras": "false"}, "must be True or False"),
    ],
)
def test_slips_are_named(small, settings, message):
    with pytest.raises(reidlib.InputError, match=message):
        matrix(Pipeline(**settings), small)


def test_a_misspelt_metric_is_not_fitted(small):
    with pytest.raises(reidlib.InputError, match="not 'xdqa'"):
        fit_metric("xdqa", small.train)


def test_numpys_truth_values_are_plain_ones():
    assert Pipeline(centre_cameras=np.False_).flags == "--metric euclidean"
    assert Pipeline(centre_cameras=np.True_).flags == "--metric euclidean --centre-cameras"


def test_a_pipeline_is_a_plain_value_with_its_rerankers_defaults_filled_in():
    first = Pipeline(rerank="k-reciprocal", k1=9.0)
    assert repr(first) == "Pipeline(metric='euclidean', rerank='k-reciprocal', k1=9, k2=6, lambda_value=0.3)"
    assert (Pipeline(rerank="gcr").k1, Pipeline(rerank="gcr").lambda_value) == (15, None)
    assert Pipeline(**asdict(first)) == first == pickle.loads(pickle.dumps(first))
    assert len({first, replace(first, device="cuda"), replace(first, k2=6)}) == 1
    assert replace(first, k1=None).k1 == 20
    assert replace(first, rerank="gcr", k2=None, lambda_value=None) == Pipeline(rerank="gcr", k1=9)
    with pytest.raises(reidlib.InputError, match="gcr has no lambda"):
        replace(first, rerank="gcr")
    with pytest.raises(reidlib.InputError, match="k1 needs a re-ranker"):
        Pipeline(k1=9)


@pytest.mark.parametrize("rerank", ["k-reciprocal", "cheb-gr", None])
@pytest.mark.parametrize("queries", [None, 150])
def test_merged_copies_get_what_the_images_get_when_taken_once(small, rerank, queries, monkeypatch):
    monkeypatch.setattr(space, "STRIP_ROWS", 7)
    rows = np.random.default_rng(0).integers(100, size=300)
    distinct = list(dict.fromkeys(rows))
    place = np.array([distinct.index(row) for row in rows])
    features = small.gallery.features
    parts = [features[rows]] if queries is None else np.split(features[rows], [queries])
    found = Pipeline(rerank=rerank, merge_copies=True).distances(*parts)
    once = Pipeline(rerank=rerank).distances(features[distinct])
    np.testing.assert_allclose(found, once[np.ix_(place[:queries], place[queries:])], atol=1e-4)


DOORS = {
    "distances": reidlib.distances,
    "distance_blocks": reidlib.distance_blocks,
    "rerank": reidlib.rerank,
    "rerank_blocks": reidlib.rerank_blocks,
    "Pipeline.distances": Pipeline().distances,
    "Pipeline.blocks": Pipeline().blocks,
    "jaccard": lambda query, gallery, **meant: reidlib.jaccard(np.vstack([query, gallery]), **meant),
    "GalleryIndex": lambda query, gallery, **meant: reidlib.GalleryIndex(np.vstack([query, gallery]), **meant),
    "tune": lambda query, gallery, **meant: reidlib.tune(
        reidlib.Split(query, np.arange(len(query)) // 2),
        reidlib.Split(gallery, np.arange(len(gallery)) // 6),
        grid=[[3], [1]],
        **meant,
    ),
}


@pytest.mark.parametrize("door", DOORS)
def test_every_door_stops_at_a_stray_row_unless_it_is_meant(small, door):
    query, gallery = small.query.features, small.gallery.features.copy()
    gallery[7] *= 1e6
    with pytest.raises(reidlib.InputError, match=r"times as long.*as_given=True"):
        DOORS[door](query, gallery)
    with pytest.warns(reidlib.InputWarning, match="taken as given"):
        DOORS[door](query, gallery, as_given=True)


def test_under_the_cosine_metric_lengths_do_not_matter(small):
    query, gallery, cosine = small.query.features, small.gallery.features, Pipeline(metric="cosine")
    np.testing.assert_allclose(cosine.distances(query / 100, gallery), cosine.distances(query, gallery), atol=1e-5)


def test_one_set_as_both_queries_and_gallery_is_stopped_only_where_copies_would_crowd(small):
    data = reidlib.Dataset(small.gallery, small.gallery[::-1])
    twice = data.query.features, data.gallery.features
    for call in (
        lambda: reidlib.rerank(*twice),
        lambda: reidlib.rerank_blocks(*twice),
        lambda: reidlib.tune(data.query, data.gallery),
        lambda: Pipeline(average=3).distances(*twice),
        lambda: Pipeline(rerank="k-reciprocal").evaluate(data),
    ):
        with pytest.raises(reidlib.InputError, match="each is in the pool twice"):
            call()
    for pipeline in (Pipeline(), Pipeline(rerank="index"), Pipeline(rerank="k-reciprocal", merge_copies=True)):
        assert pipeline.evaluate(data).queries == 180
