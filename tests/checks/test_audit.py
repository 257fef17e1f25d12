"""No wrong number, with or without a warning; and nothing legitimate is stopped or changed."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat
from scipy.spatial.distance import cdist

import reidlib
from reidlib import Dataset, InputError, InputWarning, Pipeline
from reidlib.checks.labels import as_days
from reidlib.core.data import columns_of, joined_splits
from tests.simulate import simulate

pytestmark = pytest.mark.filterwarnings("error")

TESTED = ("query", "gallery")


def score(arrays, pipeline=None, **settings):
    return (pipeline or Pipeline()).evaluate(Dataset.from_arrays(**arrays, **settings))


def stops(arrays, cause):
    """And the one flag turns the stop into a warning, which the scores carry."""
    with pytest.raises(InputError, match=f"{cause}.*--as-given") as refusal:
        score(arrays)
    assert "\n" not in str(refusal.value)
    with pytest.warns(InputWarning):
        scores = score(arrays, as_given=True)
    assert scores.warnings[0].startswith("taken as given")
    assert scores.warnings[0] in repr(scores)


def changed(arrays, field, change, splits=TESTED):
    return arrays | {f"{split}_{field}": change(arrays[f"{split}_{field}"]) for split in splits}


def without(arrays, word):
    return {key: array for key, array in arrays.items() if word not in key}


def named_as(arrays, pattern):
    for split in TESTED:
        labels = enumerate(zip(arrays[f"{split}_ids"], arrays[f"{split}_cameras"], strict=True))
        arrays[f"{split}_files"] = np.array([pattern.format(i, c + 1, len(split) * 1000 + n) for n, (i, c) in labels])
    return arrays


def pool_of(split, **changes):
    return {key: array for key, array in (columns_of(split) | changes).items() if array is not None}


# Nothing legitimate


@pytest.mark.parametrize("name", ["cuhk03", "market", "small", "demo", "market-intel", "sysu-osnet", "viper-intel"])
def test_healthy_data_is_left_alone(request, name):
    if "-" in name:
        data = reidlib.load(request.getfixturevalue("shared") / f"{name}.npz")
    else:
        data = reidlib.demo() if name == "demo" else request.getfixturevalue(name)
    assert data.notes == data.warnings == Pipeline().evaluate(data).warnings == ()
    q, g = data.query[:300], data.gallery
    assert not reidlib.evaluate(reidlib.distances(q.features, g.features), q.ids, g.ids).warnings


@pytest.mark.parametrize(
    ("of_queries", "of_gallery"), [([0], [1]), ([3, 6], [1, 2, 4, 5]), (["C"], ["A"]), ([1], [1, 2])]
)
def test_the_splits_may_have_different_cameras(arrays, of_queries, of_gallery):
    assert score(arrays | {"query_cameras": np.resize(of_queries, 60), "gallery_cameras": np.resize(of_gallery, 180)})


def test_training_identities_may_count_from_zero_too(arrays):
    restarted = changed(arrays, "ids", lambda ids: ids - 10**6, ["train"])
    assert score(restarted, Pipeline(metric="xqda")).mean_ap == score(arrays, Pipeline(metric="xqda")).mean_ap


def test_a_search_learns_from_its_own_gallery_and_keeps_every_row(arrays, tmp_path):
    twice = {
        f"{s}_{f}": np.concatenate([arrays[f"gallery_{f}"]] * 2)
        for s in ("gallery", "train")
        for f in ("features", "ids")
    }
    np.savez(tmp_path / "a.npz", query_features=arrays["query_features"], query_ids=arrays["query_ids"], **twice)
    data = reidlib.load(tmp_path / "a.npz", scoring=False)
    assert (len(data.gallery), len(data.train), data.notes) == (360, 360, ())


@pytest.mark.parametrize(
    "quantised",
    [
        lambda x: (40 * (x - 1)).clip(-128, 127).astype(np.int8),
        lambda x: (128 + 50 * (x - 1)).clip(0, 255).astype(np.uint8),
        lambda x: (90 * (x - 1)).clip(0, 255).astype(np.uint8),
        lambda x: 255 * (x > 1),
    ],
)
def test_quantised_features_are_not_taken_for_packed_bits(arrays, quantised):
    assert score(changed(without(arrays, "train"), "features", quantised)).mean_ap > 0.1


def test_equal_hashes_are_different_images(arrays):
    bits = changed(without(arrays, "train"), "features", lambda features: features[:, :8] > 1)
    assert "identical" not in score(bits).summary
    distances = cdist(bits["query_features"], bits["gallery_features"], "hamming")
    assert reidlib.evaluate(distances, bits["query_ids"], bits["gallery_ids"]).queries == 60


@pytest.mark.parametrize("noise", [0.01, 0.1])
def test_easy_data_is_not_taken_for_copies(noise):
    rng = np.random.default_rng(0)
    ids = np.arange(200) % 50
    features = rng.normal(size=(50, 32))[ids] + noise * rng.normal(size=(200, 32))
    assert score({"features": features, "ids": ids}).rank(1) == 1
    assert reidlib.evaluate(reidlib.distances(features), ids).rank(1) == 1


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


# Copies


@pytest.mark.parametrize("rounded", [np.float32, np.float16, np.float64])
def test_a_copy_is_never_a_match(small, rounded):
    pool = replace(small.gallery, cameras=None, files=np.arange(180).astype(str))
    copies = replace(pool, features=pool.features.astype(rounded), files=np.char.add(pool.files, " copy"))[::3]
    scores, clean = score(pool_of(joined_splits(pool, copies))), score(pool_of(pool))
    assert "identical image count once: 60" in scores.summary
    np.testing.assert_array_equal(scores.per_query(), clean.per_query())


def test_a_copy_that_is_filed_under_another_camera_is_no_match_either(small):
    pool = small.gallery
    scores = score(pool_of(joined_splits(pool, replace(pool, cameras=pool.cameras + 2)[::3])))
    assert "120 identical pairs" in scores.summary


def test_rows_keep_their_numbers_as_names_when_a_repeat_is_left_out(small):
    data = Dataset.from_arrays(pool_of(small.gallery[np.r_[:5, 2, 5:180]]))
    assert data.gallery.files[4:6].tolist() == ["4", "6"]


def test_a_query_that_is_in_the_gallery_is_no_match_for_itself(arrays):
    bare = without(without(arrays, "cameras"), "train")
    fields = ("features", "ids", "files")
    leaky = bare | {f"gallery_{f}": np.concatenate([bare[f"gallery_{f}"], bare[f"query_{f}"]]) for f in fields}
    scores = score(leaky)
    assert "60 identical pairs" in scores.summary
    assert (scores.match_rows != 180 + np.arange(60).repeat(scores.match_counts)).all()
    stops(
        bare
        | {f"gallery_{f}": bare[f"query_{f}"][::2] for f in fields}
        | {f"query_{f}": bare[f"query_{f}"][::2] for f in fields},
        "every match is an identical",
    )


@pytest.mark.parametrize("measure", [reidlib.distances, cdist, lambda a, b: cdist(a, b, "cosine") - 1])
@pytest.mark.parametrize("copied", [slice(None), slice(None, None, -4)])
def test_distances_alone_can_only_stop_for_that(small, measure, copied):
    q, g = small.query, joined_splits(small.gallery, small.query[copied])
    distances = measure(q.features, g.features)
    with pytest.raises(InputError, match=r"find their own image.*one pool"):
        reidlib.evaluate(distances, q.ids, g.ids)
    reidlib.evaluate(distances, q.ids, g.ids, q.cameras, g.cameras)  # where it is ignored


def test_reranking_a_set_with_itself(small):
    x = small.gallery.features
    with pytest.raises(InputError, match=r"in the pool twice.*jaccard"):
        reidlib.rerank(x, x[::-1])
    with pytest.raises(InputError, match="in the pool twice"):
        reidlib.compat.re_ranking(*[cdist(x, x)] * 3)
    with pytest.warns(InputWarning, match="in the pool twice"):
        reidlib.compat.re_ranking(*[cdist(x, x)] * 3, as_given=True)


@pytest.mark.parametrize("form", ["at the end", "without names", "in between, embedded again"])
def test_padding_counts_once(arrays, tmp_path, form):
    arrays = without(arrays, "files") if form == "without names" else arrays
    padded = {}
    for key, array in arrays.items():
        rows = np.arange(len(array))
        padded[key] = array[np.insert(rows, 30 if "between" in form else len(rows), [0, 1, 2, 3])]
        if "between" in form and "features" in key:
            padded[key][30:34] *= 1.002
    padded |= {key: array for key, array in arrays.items() if "train" in key}
    reranker = Pipeline(rerank="k-reciprocal", k1=9, k2=3)
    scores = score(padded, reranker, save_to=tmp_path / "a.npz")
    assert (scores.queries, scores.mean_ap) == (60, score(arrays, reranker).mean_ap)
    assert "query that repeat an identical image count once: 4" in scores.summary
    assert len(np.load(tmp_path / "a.npz")["query_ids"]) == 64
    assert reranker.evaluate(reidlib.load(tmp_path / "a.npz")).summary == scores.summary


def test_padding_in_given_distances_stops(small):
    q, g = small.query[np.r_[:60, :4]], small.gallery
    with pytest.raises(InputError, match="listed twice"):
        reidlib.evaluate(reidlib.distances(q.features, g.features), q.ids, g.ids, query_files=np.r_[:60, :4])


@pytest.mark.parametrize("known_by", ["features", "files"])
def test_test_images_are_left_out_of_the_fit(arrays, known_by):
    leaked = {f: np.copy(arrays[f"gallery_{f}"]) for f in ("features", "ids", "cameras", "files")}
    if known_by == "files":
        leaked["features"] += np.random.default_rng(0).normal(0, 0.2, (180, 64)).astype("f4")
    else:
        leaked["files"] = np.char.add("copied ", leaked["files"])
        leaked["ids"] += 500
    leaky = arrays | {f"train_{f}": np.concatenate([arrays[f"train_{f}"], leaked[f]]) for f in leaked}
    scores = score(leaky, Pipeline(metric="xqda"))
    assert scores.mean_ap == score(arrays, Pipeline(metric="xqda")).mean_ap
    assert "not learnt from: 180" in scores.summary


def test_individuals_that_the_network_saw_are_not_scored(small):
    pool = small.gallery
    scores = score(pool_of(pool, seen=pool.ids < 15))
    assert scores.mean_ap == score(pool_of(pool[pool.ids >= 15])).mean_ap
    assert "trained on their individuals: 90 images" in scores.summary
    stops(pool_of(pool, seen=pool.ids >= 0), "trained on every one")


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


# Cameras, and what stands for them


@pytest.mark.parametrize("field", ["tracks", "dates"])
def test_a_track_or_a_day_stands_for_the_camera(small, tmp_path, field):
    pool = small.gallery
    labels = 2 * pool.ids + pool.cameras if field == "tracks" else np.array(["2025-04-01", "2025-04-02"])[pool.cameras]
    scores = score(pool_of(pool, cameras=None, **{field: labels}), save_to=tmp_path / "a.npz")
    assert scores.mean_ap == score(pool_of(pool)).mean_ap
    assert "stands for the camera" in scores.summary
    reidlib.load(tmp_path / "a.npz", ignore_cameras=True).save(tmp_path / "b.npz")
    assert Pipeline().evaluate(reidlib.load(tmp_path / "b.npz")).mean_ap == score(pool_of(pool, cameras=None)).mean_ap


def test_the_day_takes_over_from_tracks_that_are_averaged(small):
    pool = small.gallery
    days = np.array(["2025-04-01", "2025-04-02"])[pool.cameras]
    data = Dataset.from_arrays(
        pool_of(pool, cameras=None, tracks=np.arange(180) // 6 * 6 + np.arange(180) % 4, dates=days)
    )
    assert [note[:9] for note in data.notes + data.averaged(tracks=True).notes] == ["The track", "The day s"]


def test_one_day_changes_nothing_and_an_undated_image_shares_none(small):
    pool = replace(small.gallery, cameras=None)
    plain = score(pool_of(pool)).mean_ap
    assert score(pool_of(pool, dates=["2025-04-01 09:00"] * 180)).mean_ap == plain
    assert "2 same-camera pairs" in score(pool_of(pool, dates=["2025-04-01"] * 2 + [""] * 178)).summary


@pytest.mark.parametrize(
    "dates",
    [
        ["20250401_093214", "20250414_235959"],
        ["2025-04-01_09-32-14", "2025-04-14T01:00:00+02:00"],
        ["2025:04:01 09:32:14", "2025/4/14"],
        [20250401093214, 20250414000000],
        [1743499934, 1744600000],
        [1743499934123, 1744600000000],
        [45748.397, 45761],
        ["45748,397", "45761"],
        ["4/1/2025 9:32 AM", "4/14/2025 1:05 PM"],
        ["01/04/2025", "14/04/2025"],
        ["1.4.2025 09:32", "14.4.2025"],
        ["1 April 2025", "14 April 2025"],
        ["01-Apr-25", "14-Apr-25"],
        np.array(["2025-04-01T23:00", "2025-04-14T01:00"], "datetime64[ns]"),
    ],
)
def test_dates_as_people_have_them(dates):
    assert as_days(dates, "dates").tolist() == ["2025-04-01", "2025-04-14"]


@pytest.mark.parametrize("dates", [["01/04/2025", "02/04/2025"], ["2025-04-01", "spring"], ["2025-13-45"], ["123456"]])
def test_dates_that_are_ambiguous_or_none_stop(dates):
    with pytest.raises(InputError, match=r"could come first|is no date"):
        Dataset.from_arrays(features=np.eye(len(dates)), ids=[7] * len(dates), dates=dates)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda cameras: cameras + 1, "shifted by one"),
        (lambda cameras: np.char.add("c", cameras.astype(str)), "count as two"),
        (lambda cameras: np.char.add("cam 0", cameras.astype(str)), "count as two"),
        (lambda cameras: np.where(np.arange(60) % 5, cameras.astype(str), "#N/A"), "missing value"),
        (lambda cameras: np.where(np.arange(60) % 5, cameras, -1), "missing value"),
        (lambda cameras: np.where(np.arange(60) % 20, cameras.astype(str), "l"), "missing value"),
    ],
)
def test_cameras_that_do_not_line_up_stop(arrays, change, cause):
    stops(changed(arrays, "cameras", change, ["query"]), cause)


@pytest.mark.parametrize("heading", ["Kamera", "cam_no", "Standort"])
def test_an_unread_column_of_cameras_stops(tmp_path, small, cli, refusal, heading):
    pool = small.gallery
    np.save(tmp_path / "features.npy", pool.features)
    weather = np.random.default_rng(0).choice(["sun", "rain"], 180)
    lines = [f"{i},{w},gate {c}" for i, w, c in zip(pool.ids, weather, pool.cameras, strict=True)]
    (tmp_path / "images.csv").write_text("\n".join([f"id,weather,{heading}", *lines]))
    assert f"--camera-from '{heading}'" in refusal("evaluate", tmp_path)
    found = json.loads(cli("evaluate", tmp_path, "--camera-from", heading, "--json")[1])
    assert found["mAP"] == score(pool_of(pool)).mean_ap
    (tmp_path / "images.csv").write_text("\n".join(["id,weather", *(line.rpartition(",")[0] for line in lines)]))
    assert cli("evaluate", tmp_path, "--by", "weather")[::2] == (0, "")


@pytest.mark.parametrize(
    "pattern",
    [
        "query/{:04}_c{}s4_{:06}_01.jpg",
        "{:04}_c{:03}_{:08}_0.jpg",
        r"C:\data\{:04}_000_{:02}_0303morning_{}_0.jpg",
        "1_{:03}_{}_01.png{}",
        "cam{1}/{0:04}/{2}.jpg",
    ],
)
def test_cameras_come_from_the_file_names(arrays, pattern):
    scores = score(without(named_as(arrays, pattern), "cameras"))
    assert scores.mean_ap == score(arrays).mean_ap
    assert "those in the file names" in scores.summary
    distances = reidlib.distances(arrays["query_features"], arrays["gallery_features"])
    labels = {f"{split}_{field}": arrays[f"{split}_{field}"] for split in TESTED for field in ("ids", "files")}
    assert reidlib.evaluate(distances, **labels).mean_ap == scores.mean_ap


def test_labels_that_the_file_names_contradict_stop(arrays):
    named_as(arrays, "{:04}_c{}s1_{}.jpg")
    assert score(changed(arrays, "ids", lambda ids: 7 * ids + 3)).mean_ap == score(arrays).mean_ap
    stops(changed(arrays, "ids", lambda ids: ids[::-1], ["query"]), "identities of .* disagree")
    stops(changed(arrays, "ids", lambda ids: ids % 15), "identities of .* disagree")
    stops(arrays | {"query_cameras": [7] * 60, "gallery_cameras": [9] * 180}, "cameras of .* disagree")


# Identities


@pytest.mark.parametrize("word", ["unknown", "Unknown", "#N/A", "n/a", "?", "_unsorted", "unidentified", "None", "nan"])
def test_a_word_for_nobody_is_no_identity(arrays, word):
    def with_gaps(label):
        return changed(arrays, "ids", lambda ids: np.where(ids % 3, np.char.add("n", ids.astype(str)), label))

    scores = score(with_gaps(word))
    assert (scores.queries, scores.mean_ap) == (40, score(with_gaps("-1")).mean_ap)
    assert f"like {word!r} have no identity: 80" in scores.summary


def test_names_that_only_resemble_those_words_stay():
    names = ["Nan", "Na", "Otherton", "unknown 2", "Missy"]
    assert Dataset.from_arrays(features=np.eye(5), ids=names).gallery.ids.tolist() == names


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda ids: np.where(ids % 3, np.char.add("n", ids.astype(str)), "new_whale"), "counted as one individual"),
        (lambda ids: np.where(ids % 3, ids, 0), "counted as one individual"),
        (np.zeros_like, "makes any ranking perfect"),
        (lambda ids: np.char.add(np.resize(["Cow ", "Cow ", "cow "], len(ids)), ids.astype(str)), "letter case"),
        (lambda ids: np.char.add(np.char.add("n", ids.astype(str)), np.resize(["", "", "."], len(ids))), "a mark"),
        (lambda ids: np.where(ids == 3, "see notes", ids.astype(str)), "stands among numbers"),
        (lambda ids: np.where(ids % 2, "cam_a", "cam_b"), "look like cameras"),
    ],
)
def test_identities_that_are_not_individuals_stop(arrays, change, cause):
    stops(changed(arrays, "ids", change), cause)


def test_two_columns_that_could_be_the_identity_must_agree(tmp_path, small, cli, refusal):
    np.save(tmp_path / "features.npy", small.gallery.features)
    (tmp_path / "images.csv").write_text("\n".join(["id,label", *(f"{i},n{i}" for i in small.gallery.ids)]))
    assert cli("evaluate", tmp_path)[0] == 0
    (tmp_path / "images.csv").write_text("\n".join(["id,label", *(f"{i},{i % 4}" for i in small.gallery.ids)]))
    assert "'label' and a more usual name" in refusal("evaluate", tmp_path)


@pytest.mark.parametrize("first", [0, 1])
def test_a_sorted_table_follows_its_column_row(tmp_path, small, first):
    pool = small.gallery
    np.save(tmp_path / "features.npy", pool.features)
    lines = [f"{pool.cameras[row]},{pool.ids[row]},{first + row}" for row in range(180)]
    (tmp_path / "images.csv").write_text("\n".join(["camera,id,row", *sorted(lines)]))
    np.testing.assert_array_equal(reidlib.load(tmp_path).gallery.ids, pool.ids)
    (tmp_path / "images.csv").write_text("\n".join(["camera,id,row", *lines[:179], lines[0]]))
    with pytest.raises(InputError, match="its own row"):
        reidlib.load(tmp_path)


def test_a_filtered_table_takes_its_rows_of_the_features(tmp_path, small):
    np.save(tmp_path / "features.npy", small.gallery.features)
    (tmp_path / "images.csv").write_text("id,row\n7,9\n7,0\n8,4")
    np.testing.assert_array_equal(reidlib.load(tmp_path).gallery.features, small.gallery.features[[0, 4, 9]])


@pytest.mark.parametrize("change", [np.random.default_rng(0).permutation, lambda ids: np.arange(len(ids))])
def test_every_output_carries_a_warning(arrays, change, tmp_path, cli):
    np.savez(tmp_path / "a.npz", **changed(arrays, "ids", change))
    outputs = "--json", "--latex", tmp_path / "a.tex", "--html", tmp_path / "a.html"
    _, out, err = cli("evaluate", tmp_path / "a.npz", *outputs)
    (warning,) = json.loads(out)["warnings"]
    for text in (warning, err, (tmp_path / "a.tex").read_text("utf-8"), (tmp_path / "a.html").read_text("utf-8")):
        assert "near chance" in text


# Features


def unit(features):
    return features / np.linalg.norm(features, axis=1, keepdims=True)


def with_columns(*widths):
    return lambda features: np.hstack(
        [np.random.default_rng(0).integers(widths, size=(len(features), len(widths))), features]
    )


def with_a_long_row(features):
    return features * np.where(np.arange(len(features)) == 17, 1e6, 1)[:, None]


@pytest.mark.parametrize(
    ("change", "splits", "cause"),
    [
        (unit, ["query"], "scales are unequal"),
        (lambda features: 255 * features, ["gallery"], "scales are unequal"),
        (with_columns(5000, 40, 1920, 1080, 200, 400), TESTED, "most of the variance"),
        (with_columns(60), TESTED, "most of the variance"),
        (lambda features: np.packbits(features > 1, axis=1), TESTED, "packed into bytes"),
        (lambda features: np.packbits(features > 1, axis=1).view(np.int8), TESTED, "packed into bytes"),
        (lambda features: np.packbits(features > 1.6, axis=1), TESTED, "packed into bytes"),
        (with_a_long_row, ["gallery"], "gallery row 17"),
    ],
)
def test_features_that_betray_a_slip_stop_at_every_door(arrays, change, splits, cause):
    spoilt = changed(without(arrays, "train"), "features", change, splits)
    stops(spoilt, cause)
    q, g = spoilt["query_features"], spoilt["gallery_features"]
    for door in (reidlib.distances, reidlib.rerank, reidlib.compat.re_ranking, reidlib.auto):
        with pytest.raises(InputError, match=cause):
            door(q, g)


def test_means_of_unit_vectors_may_be_shorter_than_the_gallery(small):
    gallery = unit(small.gallery.features - 1)
    expanded = (gallery[:60] + gallery[1:61] + gallery[6:66]) / 3
    assert np.median(np.linalg.norm(expanded, axis=1)) < 0.8
    assert reidlib.distances(expanded, gallery).shape == (60, 180)


def test_lengths_do_not_matter_to_the_cosine(arrays, tmp_path, cli):
    np.savez(tmp_path / "a.npz", **changed(arrays, "features", unit, ["query"]))
    found = json.loads(cli("evaluate", tmp_path / "a.npz", "--metric", "cosine", "--json")[1])
    assert found["mAP"] == pytest.approx(score(arrays, Pipeline(metric="cosine")).mean_ap)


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


def test_an_offset_between_queries_and_gallery_is_no_difference_of_scale():
    data = reidlib.demo()
    query, gallery = unit(data.query.features), unit(data.gallery.features)
    offset = unit(np.random.default_rng(0).normal(size=(1, query.shape[1])))
    assert reidlib.distances(query + offset, gallery).shape == (len(query), len(gallery))
    with pytest.raises(reidlib.InputError, match="scales are unequal"):
        reidlib.distances(1.4 * query, gallery)
