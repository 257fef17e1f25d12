"""Every layout gives the same data, and every fault one line through the command."""

import json
import zipfile

import h5py
import numpy as np
import pytest
from scipy.io import savemat

import reidlib
from reidlib.checks.names import SPLITS
from reidlib.core.data import digest

PROTOCOL = "cuhk03_new_protocol_config_labeled.mat"


def save_v73(path, variables):
    """As MATLAB does: HDF5 after a 512-byte header, arrays transposed, a cell as references to UTF-16."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in variables.items():
            if array.dtype == object:
                texts = [np.frombuffer(text.encode("utf-16-le"), "<u2")[:, None] for text in array.ravel()]
                cells = [file.create_dataset(f"#refs#/{name}{i}", data=text).ref for i, text in enumerate(texts)]
                file.create_dataset(name, data=[cells], dtype=h5py.ref_dtype)
            else:
                file[name] = np.atleast_2d(array).T


def joined(arrays, field):
    return np.concatenate([arrays[f"{split}_{field}"] for split in SPLITS])


def protocol_of(arrays):
    ends = np.cumsum([len(arrays[f"{split}_ids"]) for split in SPLITS])
    indices = np.split(np.arange(ends[-1], dtype=np.uint16)[:, None] + 1, ends[:-1])
    return {
        "labels": joined(arrays, "ids")[:, None].astype(float),
        "camId": joined(arrays, "cameras")[:, None].astype(np.uint8),
        "filelist": joined(arrays, "files")[:, None].astype(object),
        **{f"{split}_idx": rows for split, rows in zip(SPLITS, indices, strict=True)},
    }


@pytest.fixture
def clean(arrays):
    return digest(reidlib.Dataset.from_arrays(**arrays))


@pytest.fixture
def pr_data(tmp_path, arrays):
    savemat(tmp_path / PROTOCOL, protocol_of(arrays))
    (tmp_path / "feature_data.json").write_text(json.dumps(joined(arrays, "features").tolist()))
    return tmp_path


def test_native_round_trip(tmp_path, arrays, clean):
    reidlib.Dataset.from_arrays(
        **{key: array.tolist() if "ids" in key else array for key, array in arrays.items()}, save_to=tmp_path / "a.npz"
    )
    assert digest(reidlib.load(tmp_path / "a.npz")) == clean
    assert sorted(np.load(tmp_path / "a.npz")) == sorted(arrays)


def test_the_demo_is_as_hard_as_real_data_and_stays_labelled(tmp_path, cli):
    data = reidlib.demo()
    assert 0.4 <= reidlib.Pipeline().evaluate(data).rank(1) <= 0.65
    data.save(tmp_path / "demo.npz")
    assert "(synthetic data)" in cli("evaluate", tmp_path / "demo.npz")[1]


def test_pr_data_picks_the_protocol_that_fits(pr_data, arrays, clean):
    longer = {name: np.vstack([a, a[:1]]) if "idx" not in name else a for name, a in protocol_of(arrays).items()}
    savemat(pr_data / PROTOCOL.replace("labeled", "detected"), longer)
    assert digest(reidlib.load(pr_data)) == clean


def test_indented_json(pr_data, arrays, clean):
    (pr_data / "feature_data.json").write_text(json.dumps(joined(arrays, "features").tolist(), indent=1), "utf-8-sig")
    assert digest(reidlib.load(pr_data)) == clean


@pytest.mark.parametrize("save", [savemat, save_v73])
def test_zhongs_release(tmp_path, arrays, clean, save, cli, refusal):
    save(tmp_path / "feat.mat", {"feat": joined(arrays, "features").T})
    save(tmp_path / "split.mat", protocol_of(arrays))
    assert digest(reidlib.load(tmp_path / "feat.mat", protocol=tmp_path / "split.mat")) == clean
    assert "--protocol" in refusal("evaluate", tmp_path / "feat.mat")
    reidlib.Dataset.from_arrays(**arrays, save_to=tmp_path / "a")
    assert cli("compare", tmp_path / "a.npz", tmp_path / "feat.mat", "--protocol", tmp_path / "split.mat")[0] == 0


@pytest.mark.parametrize("save", [savemat, save_v73])
def test_layumis_result_gets_the_trapezoid_map_too(tmp_path, arrays, small, save, cli):
    names = {"features": "f", "ids": "label", "cameras": "cam"}
    save(tmp_path / "pytorch_result.mat", {f"{s}_{names[f]}": arrays[f"{s}_{f}"] for s in SPLITS[:2] for f in names})
    scores = reidlib.Pipeline().evaluate(small)
    status, out, _ = cli("evaluate", tmp_path / "pytorch_result.mat")
    assert status == 0
    assert repr(scores) in out
    assert f"(trapezoid), as layumi's baseline reports it: {scores.with_ap('trapezoid').mean_ap:.1%}" in out


def test_the_official_protocol(shared):
    from reidlib.formats.cuhk03 import read_split_file

    columns, rows = read_split_file(shared / PROTOCOL)
    assert [len(rows[split]) for split in SPLITS] == [1400, 5328, 7368]
    assert columns["files"][rows["query"][0]] == "1_003_1_02.png"


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("query_idx", lambda rows: rows - 1, "query_idx holds 0, so it looks 0-based"),
        ("train_idx", lambda rows: rows + 1, "train_idx holds 481, which is out of the range 1 to 480"),
        ("gallery_idx", lambda rows: rows + 0.5, "out of the range"),
        ("gallery_idx", lambda rows: rows[:0], "gallery features are empty"),
        ("camId", lambda cameras: cameras[1:], "camId: 479 values for 480 images"),
        ("labels", lambda _: {"a": 1}, "labels is a struct"),
    ],
)
def test_protocol_faults(pr_data, arrays, refusal, name, spoil, message):
    protocol = protocol_of(arrays)
    savemat(pr_data / PROTOCOL, protocol | {name: spoil(protocol[name])})
    assert message in refusal("evaluate", pr_data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[1, 2], [3, 4]]", "it holds 2 images and cuhk03_new_protocol_config_labeled.mat lists 480"),
        ("[[1, 2], [3]]", "row 1 (counting from 0) has 1 numbers"),
        ("[[1, 2], [3, null]]", "row 1 (counting from 0) is not a flat list"),
        ("[[1, 2], [3, 4]", "truncated"),
        ("[[1, 2], [3, ", "truncated"),
        ('{"a": 1}', "expected a list of lists"),
        pytest.param("[" * 10**6, "nested no deeper", id="deep"),
        pytest.param("[[1], " + "[" * 10**6, "cannot be read", id="deep-later"),
    ],
)
def test_json_faults(pr_data, refusal, text, message):
    (pr_data / "feature_data.json").write_text(text)
    line = refusal("evaluate", pr_data)
    assert message in line
    assert "feature_data.json" in line


def with_nan(features):
    features[3, 1] = np.nan
    return features


@pytest.mark.parametrize(
    ("key", "spoil", "message"),
    [
        ("train_features", with_nan, "train features hold NaN in row 3"),
        ("gallery_ids", lambda ids: ids[1:], "gallery ids: 179 values for 180 images"),
        ("query_features", lambda x: x[:, 1:], "query has 63, gallery has 64"),
        ("query_features", np.transpose, "transpose them"),
        ("query_features", lambda x: x[:0], "query features are empty"),
        ("query_files", lambda names: names.astype(object), "query_files is pickled"),
        ("query_ids", lambda _: None, "query_ids missing"),
        ("train_ids", lambda _: None, "train_ids is missing"),
        ("query_cameras", lambda _: None, "both query_cameras and gallery_cameras"),
    ],
)
def test_npz_faults(tmp_path, arrays, refusal, key, spoil, message):
    arrays[key] = spoil(arrays[key])
    np.savez(tmp_path / "a.npz", **{key: array for key, array in arrays.items() if array is not None})
    line = refusal("evaluate", tmp_path / "a.npz")
    assert message in line
    assert "a.npz" in line


@pytest.mark.parametrize(
    ("name", "save"), [("a.npz", lambda path, a: np.savez(path, **a)), ("a.mat", savemat), ("a.mat", save_v73)]
)
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_file_is_named(tmp_path, arrays, refusal, name, save, share):
    path = tmp_path / name
    save(
        path,
        {
            "query_label": arrays["query_ids"],
            "gallery_label": arrays["gallery_ids"],
            "query_f": arrays["query_features"],
            "gallery_f": arrays["gallery_features"],
        },
    )
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert f"{name}: cannot be read; is it truncated" in refusal("evaluate", path)


@pytest.mark.parametrize(("shape", "message"), [((10**9, 2048), "past the limit"), ((10**4, 2048), "truncated")])
def test_a_small_npz_that_declares_a_huge_array(tmp_path, arrays, refusal, shape, message):
    del arrays["query_features"]
    np.savez(tmp_path / "a.npz", **arrays)
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive, archive.open("query_features.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    assert message in refusal("evaluate", tmp_path / "a.npz")


def test_a_small_hdf5_that_declares_a_huge_array(tmp_path, refusal):
    with h5py.File(tmp_path / "a.mat", "w") as file:
        for name in ("query_f", "gallery_f", "query_label", "gallery_label"):
            file.create_dataset(name, (2048, 10**9), "f4", chunks=True)
    assert "past the limit" in refusal("evaluate", tmp_path / "a.mat")


def test_missing_and_unknown_paths(tmp_path, refusal):
    assert "absent.npz: no such file" in refusal("evaluate", tmp_path / "absent.npz")
    assert "holds none of feature_data.json" in refusal("evaluate", tmp_path)
    (tmp_path / "a.pkl").touch()
    assert "not a known layout" in refusal("evaluate", tmp_path / "a.pkl")


@pytest.mark.parametrize("keys", [("gallery_views", "query_views"), ("cg", "cq"), ("Gallery_C", "Query_C")])
def test_cameras_under_an_unknown_key_stop(tmp_path, arrays, refusal, keys):
    cameras = dict(zip(keys, (arrays.pop("gallery_cameras"), arrays.pop("query_cameras")), strict=True))
    np.savez(tmp_path / "a.npz", **arrays, **cameras)
    names = {"features": "f", "ids": "label"}
    savemat(tmp_path / "a.mat", {f"{s}_{names[f]}": arrays[f"{s}_{f}"] for s in SPLITS[:2] for f in names} | cameras)
    for name in ("a.npz", "a.mat"):
        assert "seems to hold them" in refusal("evaluate", tmp_path / name)


@pytest.mark.parametrize("scale", [0, 1e-25])
def test_features_that_cannot_be_told_apart_draw_a_warning(arrays, scale):
    arrays["gallery_features"] *= scale
    with pytest.warns(reidlib.InputWarning, match="all the same, or too small"):
        reidlib.Dataset.from_arrays(**arrays)
