"""What holds for every entry of the tables of metrics and re-rankers, and so for any that is added."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.preprocessing import RobustScaler

import reidlib
from reidlib import Pipeline
from reidlib.methods import metrics, rerankers
from reidlib.methods.method import Method
from reidlib.methods.metrics import METRICS
from reidlib.methods.rerankers import RERANKERS
from tests.methods.test_methods import matrix

LEARNT = [name for name, entry in METRICS.items() if metrics.training_set in entry.needs]
EVERY = [*(Pipeline(metric=name) for name in METRICS), *(Pipeline(rerank=name) for name in RERANKERS)]
every_method = pytest.mark.parametrize("pipeline", EVERY, ids=lambda pipeline: pipeline.rerank or pipeline.metric)


@every_method
def test_distances_are_finite_repeatable_and_leave_the_input_alone(small, pipeline):
    before = [split.features.copy() for split in (small.query, small.gallery, small.train)]
    q, g = small.query, small.gallery
    found = pipeline.distances(q.features, g.features, q.cameras, g.cameras, small.train)
    assert (found.shape, found.dtype) == ((60, 180), np.float32)
    assert np.isfinite(found).all()
    np.testing.assert_array_equal(found, matrix(pipeline, small))
    for split, features in zip((q, g, small.train), before, strict=True):
        np.testing.assert_array_equal(split.features, features)


@every_method
def test_it_finds_people_far_more_often_than_chance(small, pipeline):
    assert pipeline.evaluate(small).mean_ap > 0.15  # chance is 0.05


@every_method
def test_the_order_of_the_images_and_the_unit_of_the_features_do_not_matter(small, pipeline):
    backwards = reidlib.Dataset(*(split[::-1] for split in (small.query, small.gallery, small.train)))
    found, expected = matrix(pipeline, backwards, lambda x: x * 64)[::-1, ::-1], matrix(pipeline, small)
    tolerance = 2e-3 if pipeline.rerank == "learnt" else 1e-4  # where rounding may swap two ranks
    np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=tolerance)


@every_method
def test_five_images_are_enough(small, pipeline):
    assert np.isfinite(matrix(pipeline, replace(small, query=small.query[:2], gallery=small.gallery[:3]))).all()


@every_method
def test_its_flags_repeat_it(small, pipeline, tmp_path, cli):
    small.save(tmp_path / "a.npz")
    found = json.loads(cli("evaluate", tmp_path / "a.npz", *pipeline.flags.split(), "--json")[1])
    assert found["mAP"] == pipeline.evaluate(small).mean_ap


@every_method
def test_on_bare_features_it_runs_or_names_its_need(small, pipeline):
    needs = {*METRICS[pipeline.metric].needs, *rerankers.entry(pipeline.rerank).needs}
    if needs & {metrics.training_set, rerankers.cameras}:
        with pytest.raises(reidlib.InputError, match=r"the data has no (training set|cameras)"):
            pipeline.distances(small.query.features, small.gallery.features)
    else:
        assert pipeline.distances(small.query.features, small.gallery.features).shape == (60, 180)


@pytest.mark.parametrize("metric", METRICS)
def test_a_metric_treats_each_image_alone(small, metric):
    fewer, pipeline = replace(small, query=small.query[:7], gallery=small.gallery[:50]), Pipeline(metric=metric)
    np.testing.assert_allclose(matrix(pipeline, fewer), matrix(pipeline, small)[:7, :50], rtol=1e-4)


@pytest.mark.parametrize("metric", LEARNT)
@pytest.mark.parametrize("training_images", [16, 240])
def test_a_learnt_metric_survives_dead_features_few_images_and_a_shift(small, metric, training_images):
    data, pipeline = replace(small, train=small.train[:training_images]), Pipeline(metric=metric)
    plain, shifted = (
        matrix(pipeline, data, lambda x, by=by: np.pad(x.astype("f8"), [(0, 0), (0, 3)]) + by) for by in (0, 100)
    )
    np.testing.assert_allclose(shifted, plain, rtol=1e-3)
    assert np.isfinite(plain).all()


@pytest.mark.parametrize("rerank", RERANKERS)
def test_a_reranker_follows_every_other_step(small, rerank):
    pipeline = Pipeline(metric="xqda", centre_cameras=True, adapt=3, average=4, rerank=rerank)
    assert pipeline.evaluate(small).mean_ap > Pipeline().evaluate(small).mean_ap
    assert np.isfinite(matrix(pipeline, replace(small, query=small.query[:2], gallery=small.gallery[:3]))).all()


def test_one_entry_is_enough_for_the_flags_and_the_help(small, tmp_path, cli, monkeypatch):
    monkeypatch.setitem(METRICS, "robust", Method("Robust", RobustScaler, {}, METRICS["pca"].needs))
    monkeypatch.setitem(
        RERANKERS, "scaled", Method("Scaled", lambda pool, k1: (k1 * b for b in pool.blocks()), {"k1": 77})
    )
    small.save(tmp_path / "a.npz")
    found = json.loads(cli("evaluate", tmp_path / "a.npz", "--metric", "robust", "--rerank", "scaled", "--json")[1])
    assert found["method"] == {"metric": "robust", "rerank": "scaled", "k1": 77}
    assert "scaled" in cli("evaluate", "--help")[1]
