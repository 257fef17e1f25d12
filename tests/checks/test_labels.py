"""Dates, tracks, the record of the network, and slips that would be silent."""

import h5py
import numpy as np
import pytest

import reidlib
from reidlib.core.data import digest
from reidlib.core.validation import held_out

pytestmark = pytest.mark.filterwarnings("error")


def table(folder, *lines):
    (folder / "images.csv").write_text("\n".join(lines))
    np.save(folder / "features.npy", np.eye(len(lines) - 1))
    return folder


def test_dates_and_the_network_are_saved_and_leave_the_digest_alone(arrays, tmp_path):
    plain = reidlib.Dataset.from_arrays(**arrays)
    made_by = [{"model": "resnet18", "file": None, "sha256": "ab", "size": [128, 48]}]
    dates = np.datetime64("2025-04-01T23:00") + np.arange(60) * np.timedelta64(1, "h")
    reidlib.Dataset.from_arrays(**arrays, query_dates=dates, made_by=made_by, save_to=tmp_path / "a.npz")
    data = reidlib.load(tmp_path / "a.npz")
    assert (data.made_by, plain.made_by) == (made_by, None)
    assert data.query.dates[:2].tolist() == ["2025-04-01", "2025-04-02"]
    assert digest(data) == digest(plain)


@pytest.mark.parametrize(
    ("label", "cameras"), [("date", ["2025-04-01", "2025-04-01", "row 2"]), ("Pen", [4, 5, 4]), ("track", [1, 1, 2])]
)
def test_any_label_stands_for_the_camera(tmp_path, label, cameras):
    table(tmp_path, "id,camera,date,pen,sequence", "a,9,1.4.2025 09:00,4,1", "a,9,1.4.2025 10:00,5,1", "b,9,,4,2")
    assert reidlib.load(tmp_path, camera_from=label).gallery.cameras.tolist() == cameras
    with pytest.raises(reidlib.InputError, match="no label 'barn'"):
        reidlib.load(tmp_path, camera_from="barn")


def test_a_label_of_each_split_stands_for_the_camera(arrays, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays, q_view=np.arange(60) % 3, gallery_view=np.arange(180) % 3)
    assert reidlib.load(tmp_path / "a.npz", camera_from="view").gallery.cameras[:4].tolist() == [0, 1, 2, 0]


def test_a_track_is_a_camera_and_a_number(tmp_path):
    table(tmp_path, "id,camera,track,sequence", "a,1,1,x", "a,1,1,x", "b,2,1,x", "a,2,2,x")
    assert reidlib.load(tmp_path, tracks=True).gallery.ids.tolist() == ["a", "b", "a"]


def test_blank_identities_are_unknown_where_no_score_needs_them(tmp_path, cli, refusal):
    table(tmp_path, "split,id,camera", "query,,1", "gallery,7,2", "gallery,8,2")
    assert "line 2 has no id" in refusal("evaluate", tmp_path)
    assert cli("search", tmp_path, tmp_path)[0] == 0
    table(tmp_path, "split,id,camera", "query,7,1", "gallery,7,2", "train,,2")
    assert reidlib.load(tmp_path).train.ids.tolist() == [-1]


@pytest.mark.parametrize("pool", [False, True])
def test_those_held_out_share_no_individual_with_the_training_set(small, pool):
    data = reidlib.Dataset(small.gallery if pool else small.query, small.gallery)
    held, kept = held_out(data)
    assert set(held.train.ids).isdisjoint([*held.query.ids, *held.gallery.ids])
    assert len(held.train) + len(held.gallery) + (0 if pool else len(held.query)) == (180 if pool else 240)
    assert held.one_pool == pool
    np.testing.assert_array_equal(data.query.features[kept], held.query.features)


def test_links_in_hdf5(tmp_path, small, refusal):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name in ("query", "gallery"):
            file[f"all/{name}/features"] = getattr(small, name).features
            file[f"all/{name}/ids"] = getattr(small, name).ids
            file[f"all/{name}/views"] = getattr(small, name).cameras
        file["query"] = file["all/query"]
        file["gallery"] = h5py.SoftLink("/all/gallery")
        file["q_cams"] = file["all/query/views"]
        file["g_cams"] = h5py.SoftLink("/all/gallery/views")
        file["all/loop"] = file["all"]
        file["dangling"] = h5py.SoftLink("/nowhere")
    assert digest(reidlib.load(tmp_path / "a.h5")) == digest(reidlib.Dataset(small.query, small.gallery))
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["train_features"] = h5py.ExternalLink("b.h5", "/x")
    assert "train_features is a link to another file, b.h5" in refusal("evaluate", tmp_path / "a.h5")
