"""The re-rankers that use no Jaccard distance, against their definitions."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import reidlib
from reidlib import Pipeline
from reidlib.methods import rerankers as gcr
from tests import definitions


@st.composite
def splits(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    pool = rng.normal(size=(6, 8))[rng.integers(6, size=(size := draw(st.integers(20, 60))))] + rng.normal(
        size=(size, 8)
    )
    return np.split(pool, [draw(st.integers(1, size - 1))])


@given(splits(), st.integers(1, 5), st.integers(1, 5))
def test_nfc(split, k1, k2):
    expected = cdist(*(definitions.centralised(side, k1, k2) for side in split), "sqeuclidean")
    np.testing.assert_allclose(Pipeline(rerank="nfc", k1=k1, k2=k2).distances(*split), expected, atol=1e-5)


@given(splits(), st.sampled_from([1, 1.5, 2, 5.3]))
def test_cheb_gr(split, deviations):
    moved = np.split(definitions.chebyshev(np.vstack(split), deviations), [len(split[0])])
    found = Pipeline(rerank="cheb-gr", lambda_value=deviations).distances(*split)
    np.testing.assert_allclose(found, cdist(*moved, "sqeuclidean"), atol=1e-4)


@given(splits(), st.integers(1, 3), st.floats(0, 1))
def test_competition(split, camera_count, lambda_value):
    cameras = np.random.default_rng(0).integers(camera_count, size=sum(map(len, split)))
    found = Pipeline(rerank="competition", lambda_value=lambda_value).distances(
        *split, *np.split(cameras, [len(split[0])])
    )
    np.testing.assert_allclose(found, definitions.competition(*split, cameras, lambda_value), atol=1e-3)


@pytest.mark.parametrize("images", [50, 80])  # fewer a camera than dimensions, and more
def test_gcr_whitens_each_camera_by_itself(monkeypatch, images):
    monkeypatch.setattr(gcr, "average_neighbours", lambda features, *_: features)
    features = np.random.default_rng(0).normal(1, 1, (images, 30))
    cameras = np.arange(images) % 2
    expected = features / np.linalg.norm(features, axis=1, keepdims=True)
    for camera in 0, 1:
        x = expected[cameras == camera]
        expected[cameras == camera] = (x - x.mean(axis=0)) @ np.linalg.inv(np.eye(30) + x.T @ x / (10 * len(x)))
    found = Pipeline(rerank="gcr").distances(features, query_cameras=cameras)
    np.testing.assert_allclose(found, cdist(expected, expected, "sqeuclidean"), atol=1e-5)


def test_competition_gives_an_image_to_the_query_that_has_no_other():
    query, gallery = [[0.0], [1.0]], [[0.1], [2.1], [9.0]]
    assert reidlib.distances(query, gallery).argmin(axis=1).tolist() == [0, 0]
    assert Pipeline(rerank="competition").distances(query, gallery).argmin(axis=1).tolist() == [0, 1]


@pytest.mark.filterwarnings("error")
def test_competition_survives_distances_that_are_all_nearly_alike():
    features = np.eye(40) + np.random.default_rng(0).normal(0, 1e-4, (40, 40))
    assert np.isfinite(Pipeline(rerank="competition").distances(features[:9], features[9:])).all()


def test_only_cheb_gr_takes_a_lambda_above_one():
    assert Pipeline(rerank="cheb-gr", lambda_value=4).lambda_value == 4
    with pytest.raises(reidlib.InputError, match="from 0 to 1"):
        Pipeline(rerank="competition", lambda_value=4)


def test_pairs_found_after_averaging_teach_a_better_metric(cuhk03):
    narrow = reidlib.Dataset(*(replace(s, features=s.features[:, ::4]) for s in (cuhk03.query, cuhk03.gallery)))
    first, second = (Pipeline(adapt=5, average=5, adapt_averaged=on).evaluate(narrow).mean_ap for on in (False, True))
    assert second > first


@pytest.mark.parametrize(("rerank", "top1", "mean_ap"), [("nfc", 0.5012, 0.5502), ("cheb-gr", 0.5865, 0.6092)])
def test_real_features_score_as_under_the_authors_code(cuhk03, rerank, top1, mean_ap):
    scores = Pipeline(rerank=rerank).evaluate(cuhk03)
    assert (scores.rank(1), scores.mean_ap) == (pytest.approx(top1, abs=1.3e-3), pytest.approx(mean_ap, abs=5e-4))


def test_adapting_after_averaging_needs_both_steps():
    with pytest.raises(reidlib.InputError, match="needs both"):
        Pipeline(adapt=4, adapt_averaged=True)
