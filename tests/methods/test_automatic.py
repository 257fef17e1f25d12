import inspect

import numpy as np
import pytest

import reidlib
from benchmarks.shapes import problems
from tests.simulate import simulate
from training import sources


def choose(data):
    q, g = data.query, data.gallery
    return reidlib.auto(q.features, g.features, q.cameras, g.cameras, data.train)


def test_there_is_no_way_to_pass_test_identities(small):
    names = list(inspect.signature(reidlib.auto).parameters)
    assert names == ["query", "gallery", "query_cameras", "gallery_cameras", "train", "device", "as_given"]
    with pytest.raises(reidlib.InputError):
        reidlib.auto(small.query, small.gallery)


def gains(data):
    plain, reciprocal = (reidlib.Pipeline(rerank=name).evaluate(data).mean_ap for name in (None, "k-reciprocal"))
    return 100 * (choose(data).pipeline.evaluate(data).mean_ap - np.array([plain, reciprocal]))


@pytest.mark.parametrize(("per_person", "cameras", "bias"), [(2, 1, 0), (4, 2, 0.7), (10, 6, 0), (50, 15, 0.7)])
def test_it_beats_euclidean_distance_and_keeps_up_with_k_reciprocal(per_person, cameras, bias):
    over_plain, over_reciprocal = gains(simulate(per_person, cameras, bias, saturated=True, noise=1.45, images=500))
    assert over_plain > 0
    assert over_reciprocal > -1


@pytest.mark.filterwarnings("ignore::reidlib.InputWarning")
def test_so_it_does_on_every_shape_of_real_data(market):
    over_plain, over_reciprocal = np.transpose([gains(data) for _, data in problems(sources.all_images(market), 7)])
    assert over_plain.min() > -1
    assert over_reciprocal.mean() > 3


def test_a_metric_is_learnt_only_from_an_unsaturated_training_set():
    assert choose(simulate(images=800)).pipeline.metric == "xqda"
    assert choose(simulate(images=800, saturated=True)).pipeline.metric == "euclidean"


def test_it_says_what_it_did_and_what_it_had_to_do_without(small):
    choice = reidlib.auto(small.gallery.features[:7], small.gallery.features)
    assert choice.pipeline == reidlib.Pipeline(merge_copies=True, rerank="learnt")
    assert "leaves out 7" in repr(choice)
    assert "no training set" in repr(choice)


def test_copies_are_found_by_value_whatever_their_type(small):
    features = small.gallery.features
    assert reidlib.auto(features[:7].astype(np.float64), features).pipeline.merge_copies


def test_it_says_that_it_is_transductive(small):
    assert "transductive" in choose(small).caveat


@pytest.mark.filterwarnings("ignore:.*all the same", "error::RuntimeWarning")
@pytest.mark.parametrize("images", [1, 200])
def test_identical_vectors_are_no_crash(images):
    same, cameras = np.ones((images, 4)), np.arange(images) % 2
    pipeline = reidlib.auto(same, same, cameras, cameras).pipeline
    assert np.isfinite(np.vstack(list(pipeline.blocks(same, same, cameras, cameras)))).all()


@pytest.mark.parametrize(("name", "floor"), [("cuhk03", 0.83), ("market", 0.83)])
def test_real_features(request, name, floor):
    data = request.getfixturevalue(name)
    assert choose(data).pipeline.evaluate(data).mean_ap >= floor


def in_groups(sizes, cameras):
    """People with these numbers of images, each seen by two of the cameras; the first image is the query."""
    rng = np.random.default_rng(0)
    ids = np.repeat(np.arange(len(sizes)), sizes)
    features = rng.normal(size=(len(sizes), 32))[ids] + 0.6 * rng.normal(size=(len(ids), 32))
    shot = np.concatenate([np.arange(size) for size in sizes])
    split = reidlib.Split(features, ids, (ids + shot % 2) % cameras if cameras else None)
    return reidlib.Dataset(split[shot == 0], split[shot > 0])


@pytest.mark.parametrize(
    "data",
    [in_groups([40] * 15, 15), in_groups([2] * 150 + [50] * 10, 0), in_groups([2] * 150 + [50] * 10, 2)],
    ids=["few people per camera", "long tail", "long tail with cameras"],
)
def test_uneven_data_drags_it_no_point_below_euclidean(data):
    assert choose(data).pipeline.evaluate(data).mean_ap > reidlib.Pipeline().evaluate(data).mean_ap - 0.01
