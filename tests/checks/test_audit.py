"""A plausible wrong number never comes without a word, and healthy data never comes with one."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat
from scipy.spatial.distance import cdist

import reidlib
from reidlib import Pipeline
from reidlib.checks.errors import collected_warnings
from tests.simulate import simulate

pytestmark = pytest.mark.filterwarnings("error")


def said(arrays, pipeline=None):
    with collected_warnings() as messages:
        (pipeline or Pipeline()).evaluate(reidlib.Dataset.from_arrays(**arrays))
    return messages


@pytest.mark.parametrize("name", ["cuhk03", "market", "small", "demo"])
def test_healthy_data_draws_no_warning(request, name):
    data = reidlib.demo() if name == "demo" else request.getfixturevalue(name)
    arrays = {f"{s}_{field}": a for s in ("query", "gallery", "train") for field, a in vars(getattr(data, s)).items()}
    assert said(arrays) == said(arrays, Pipeline(rerank="k-reciprocal", lambda_value=0)) == []


def test_every_result_says_what_was_scored(tmp_path, cli):
    scores = reidlib.evaluate([[1, 2, 3, 4]] * 2, [7, 9], [7, -1, 7, 8], [1, 1], [1, 1, 2, 2])
    assert scores.summary == (
        "Scored 1 query of 1 identity against 4 gallery images of 2 identities; skipped 1 without a match. "
        "Ignored: 1 junk image, 1 same-camera pair."
    )
    table = reidlib.compare({"a": scores, "b": scores})
    for text in (repr(scores), scores._repr_html_(), repr(table), table._repr_html_(), table.to_latex()):
        assert scores.summary in text
    reidlib.demo().save(tmp_path / "a.npz")
    assert "No cameras were used" in cli("evaluate", tmp_path / "a.npz", "--ignore-cameras")[1]
    found = json.loads(cli("evaluate", tmp_path / "a.npz", "--json")[1])
    assert [found[key] for key in ("queries", "identities", "gallery", "cameras")] == [200, 100, 600, True]
    assert found["ignored"] == {"junk images": 0, "same-camera pairs": 600}


@pytest.mark.parametrize("measure", [reidlib.distances, cdist, lambda a, b: cdist(a, b, "cosine") - 1])
@pytest.mark.parametrize("queries", [slice(None), slice(None, None, -3)])
def test_a_set_against_itself(small, measure, queries):
    g = small.gallery
    distances = measure(g.features[queries], g.features)
    with pytest.warns(reidlib.InputWarning, match="find itself.*one pool"):
        reidlib.evaluate(distances, g.ids[queries], g.ids)
    reidlib.evaluate(distances, g.ids[queries], g.ids, g.cameras[queries], g.cameras)  # where it is ignored


def test_reranking_a_set_with_itself(small):
    x = small.gallery.features
    with pytest.warns(reidlib.InputWarning, match="in the pool twice.*jaccard"):
        reidlib.rerank(x, x[::-1])
    with pytest.warns(reidlib.InputWarning, match="in the pool twice"):
        reidlib.compat.re_ranking(*[cdist(x, x)] * 3)


@pytest.mark.parametrize("per_person", [2, 4])
def test_copies_do_not_disturb_the_automatic_choice(per_person):
    images = simulate(per_person, images=600).train
    data = reidlib.Dataset(images, images[:])
    choice = reidlib.auto(images.features, images.features, images.cameras, images.cameras)
    assert choice.pipeline.merge_copies
    assert (choice.pipeline.k1 or 0) <= 2 * per_person
    assert choice.pipeline.evaluate(data).mean_ap > Pipeline().evaluate(data).mean_ap - 0.01


def test_merged_copies_give_the_distances_of_the_images_taken_once(small):
    q, g = small.query.features, small.gallery.features
    merged = Pipeline(merge_copies=True, rerank="k-reciprocal").distances(q, np.vstack([g, q[:9], g[:4]]))
    np.testing.assert_allclose(merged[:, :180], reidlib.rerank(q, g), atol=1e-5)
    np.testing.assert_array_equal(merged[:, -4:], merged[:, :4])


def relabelled(arrays, change):
    return arrays | {key: change(arrays[key]) for key in ("query_ids", "gallery_ids")}


@pytest.mark.parametrize("label", ["unknown", "new_whale", "0"])
def test_one_label_for_many_individuals(arrays, label):
    (message,) = said(relabelled(arrays, lambda ids: np.where(ids % 3, np.char.add("n", ids.astype(str)), label)))
    assert f"identity {label!r}" in message
    assert "-1, which marks junk" in message


def test_one_identity(arrays):
    (message,) = said(relabelled(arrays, np.zeros_like))
    assert "makes any ranking perfect" in message


@pytest.mark.parametrize("change", [np.random.default_rng(0).permutation, lambda ids: np.arange(len(ids))])
def test_a_score_near_chance(arrays, change):
    (message,) = said(relabelled(arrays, change))
    assert "near chance" in message
    assert "row numbers" in message


@pytest.mark.parametrize(("shift", "warned"), [(1, True), (-1, True), (2, False)])
def test_cameras_counted_two_ways(arrays, shift, warned):
    assert ["shifted by one" in m for m in said(arrays | {"gallery_cameras": arrays["gallery_cameras"] + shift})] == [
        True
    ] * warned


def test_a_missing_camera_draws_one_warning_about_cameras(arrays):
    for split in ("query", "gallery"):
        arrays[f"{split}_cameras"] = ["n/a", *arrays[f"{split}_cameras"][1:].astype(str)]
    (message,) = said(arrays)
    assert "one camera" in message
    assert "junk" not in message


def test_unequal_scales_and_a_stray_row_are_named(arrays):
    unit = arrays["query_features"] / np.linalg.norm(arrays["query_features"], axis=1, keepdims=True)
    assert "query features have a typical length of 1 " in said(arrays | {"query_features": unit})[0]
    with pytest.warns(reidlib.InputWarning, match="scales are unequal"):
        reidlib.distances(unit, arrays["gallery_features"])
    arrays["gallery_features"][17] *= 1000
    assert "gallery row 17" in said(arrays, Pipeline(centre_cameras=True))[0]


@pytest.mark.parametrize(
    "metric", ["euclidean", "standardised", "pca", "pca-mahalanobis", "mahalanobis", "xqda", "cosine"]
)
@pytest.mark.parametrize(("scale", "shift"), [(1, 1e8), (1e-16, 0), (1e-18, 0)])
def test_neither_the_unit_nor_the_origin_changes_a_score(arrays, small, metric, scale, shift):
    shift *= metric != "cosine"  # which measures from the origin
    moved = {key: a.astype("f8" if shift else "f4") * scale + shift for key, a in arrays.items() if "features" in key}
    found = Pipeline(metric=metric).evaluate(reidlib.Dataset.from_arrays(**arrays | moved))
    assert found.mean_ap == pytest.approx(Pipeline(metric=metric).evaluate(small).mean_ap, abs=5e-4)


@pytest.mark.parametrize("blip", [1e-30, 1e-9])
def test_a_nearly_constant_column_counts_as_a_constant_one(small, blip):
    train, pipeline = small.train[np.arange(240)], Pipeline(metric="standardised")
    train.features[:, 0] = 0
    constant = pipeline.evaluate(replace(small, train=train)).mean_ap
    train.features[5, 0] = blip
    assert pipeline.evaluate(replace(small, train=train)).mean_ap == pytest.approx(constant)


def test_layumis_figure_divides_by_all_queries(tmp_path, cli):
    labels = {"query_label": [1, 9], "gallery_label": [1, 2], "query_cam": [1, 1], "gallery_cam": [2, 2]}
    savemat(tmp_path / "a.mat", {"query_f": np.eye(2), "gallery_f": np.eye(2) * 0.9, **labels})
    assert "as layumi's baseline reports it: 50.0%" in cli("evaluate", tmp_path / "a.mat")[1]
