"""Any container, with any of the names that people use, gives the same data."""

import subprocess
import sys
import tracemalloc

import h5py
import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.io import savemat

import reidlib
from reidlib.core.data import digest
from reidlib.formats.containers import READERS
from tests.formats.test_formats import joined, save_v73

pytestmark = pytest.mark.filterwarnings("error")


def save_h5(path, arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[name] = array


def save_folder(suffix, save):
    def write(path, arrays):
        path.mkdir()
        for name, array in arrays.items():
            save(path / f"{name}{suffix}", array)

    return write


CONTAINERS = {
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "a.mat": savemat,
    "v73.mat": save_v73,
    "a.h5": save_h5,
    "a.HDF5": save_h5,
    "a.safetensors": lambda path, arrays: save_file(arrays, path),
    "npy": save_folder(".npy", np.save),
    "mat": save_folder(".mat", lambda path, array: savemat(path, {"data": array})),
}
NAMINGS = [
    "query_features gallery_features query_ids gallery_ids query_cameras gallery_cameras",
    "qf gf q_pids g_pids q_camids g_camids",
    "probFea galFea probe_labels database_labels q_cids g_cids",
    "feat_query feat_gallery queryID galleryID queryCAM galleryCAM",
]


@pytest.fixture
def six(arrays):
    return {key: arrays[key] for key in NAMINGS[0].split()}


def same(path, arrays):
    return digest(reidlib.load(path)) == digest(reidlib.Dataset.from_arrays(**arrays))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("naming", NAMINGS)
def test_every_container_under_every_naming(tmp_path, six, container, naming):
    CONTAINERS[container](tmp_path / container, dict(zip(naming.split(), six.values(), strict=True)))
    assert same(tmp_path / container, six)


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("content", [b"", b"\x00\xffnonsense" * 30])
def test_every_reader_names_a_damaged_file_in_one_line(tmp_path, refusal, suffix, content):
    (tmp_path / f"a{suffix}").write_bytes(content)
    assert f"a{suffix}: " in refusal("evaluate", tmp_path / f"a{suffix}")


def test_groups_subfolders_and_a_file_for_each_split(tmp_path, six):
    save_h5(tmp_path / "a.h5", {key.replace("_", "/"): array for key, array in six.items()})
    for key, array in six.items():
        split, field = key.split("_")
        (tmp_path / "sub" / split).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "sub" / split / field, array)
    (tmp_path / "two").mkdir()
    for split in ("query", "gallery"):
        np.savez(tmp_path / "two" / split, **{key.split("_")[1]: array for key, array in six.items() if split in key})
    assert all(same(tmp_path / name, six) for name in ("a.h5", "sub", "two"))


@pytest.mark.parametrize("shape", [(-1, 1, 64), (-1, 64, 1, 1)])
def test_features_as_networks_return_them(tmp_path, six, shape):
    shaped = {key: array.reshape(shape) if "features" in key else array for key, array in six.items()}
    np.savez(tmp_path / "a.npz", **shaped)
    assert same(tmp_path / "a.npz", six)
    assert reidlib.rerank(shaped["query_features"], shaped["gallery_features"]).shape == (60, 180)
    with pytest.raises(reidlib.InputError, match="a row per image"):
        reidlib.distances(np.ones((3, 4, 2)), np.ones((3, 4, 2)))


@pytest.mark.parametrize("heading", ["label", "vehicleID"])
def test_other_headings_and_names_of_splits(tmp_path, arrays, heading):
    splits = np.repeat(["Probe", "database", "train"], [60, 180, 240])
    rows = zip(splits, *(joined(arrays, field) for field in ("ids", "cameras", "files")), strict=True)
    (tmp_path / "images.csv").write_text(
        f"split,{heading},cam,img_path\n" + "".join("{},{},{},{}\n".format(*r) for r in rows)
    )
    np.save(tmp_path / "features.npy", joined(arrays, "features")[:, None])
    assert same(tmp_path, arrays)


def test_two_names_for_one_thing(tmp_path, six, refusal):
    np.savez(tmp_path / "a.npz", **six, query_labels=six["query_ids"] + 1)
    assert same(tmp_path / "a.npz", six)
    np.savez(tmp_path / "a.npz", q_pids=six["query_ids"], q_labels=six.pop("query_ids"), **six)
    assert "'q_pids' and 'q_labels' could each be the query_ids" in refusal("evaluate", tmp_path / "a.npz")


@pytest.mark.parametrize("save", [savemat, save_v73])
def test_labels_in_cell_arrays(tmp_path, six, save):
    named = six | {key: np.char.add("person ", six[key].astype(str)) for key in ("query_ids", "gallery_ids")}
    save(tmp_path / "a.mat", {key: a.astype(object) if "ids" in key else a for key, a in named.items()})
    assert same(tmp_path / "a.mat", named)
    savemat(tmp_path / "a.mat", {key: a.astype(object) if "ids" in key else a for key, a in six.items()})
    assert same(tmp_path / "a.mat", six)


def test_an_unrelated_matlab_object(tmp_path, six):
    def element(kind, content):
        return np.array([kind, len(content)], "<u4").tobytes() + content + bytes(-len(content) % 8)

    savemat(tmp_path / "a.mat", six)
    flags = element(6, np.array([17, 0], "<u4").tobytes())  # class 17 is opaque, and has no dimensions
    with (tmp_path / "a.mat").open("ab") as file:
        file.write(element(14, flags + b"".join(element(1, text) for text in (b"when", b"MCOS", b"datetime"))))
    assert same(tmp_path / "a.mat", six)


def test_bfloat16(tmp_path, six):
    halves = {key: (a.view("u4") >> 16).astype("u2") for key, a in six.items() if "features" in key}
    save_file(six | halves, path := tmp_path / "a.safetensors")
    content = path.read_bytes()
    header = content[8 : 8 + (length := int.from_bytes(content[:8], "little"))].replace(b'"U16"', b'"BF16"')
    path.write_bytes(len(header).to_bytes(8, "little") + header + content[8 + length :])
    assert same(path, six | {key: (a.astype("u4") << 16).view("f4") for key, a in halves.items()})


def test_what_cannot_be_read_shows_how_to_convert_it(tmp_path, refusal):
    for number in range(50):
        np.save(tmp_path / f"{number:04}_c1.npy", np.ones(8))
    (tmp_path / "a.pth").touch()
    savemat(tmp_path / "mars.mat", {"track_test_info": np.ones((9, 4)), "query_IDX": np.arange(3)})
    np.save(tmp_path / "dist.npy", np.ones((3, 5)))
    for name, cause in {
        "": "one for each image",
        "a.pth": "a pickle",
        "mars.mat": "track_test_info",
        "dist.npy": "identities are missing",
    }.items():
        line = refusal("evaluate", tmp_path / name)
        assert cause in line
        assert "Dataset.from_arrays(query_features=" in line


def test_too_many_dimensions(tmp_path, refusal):
    wide = np.zeros((12, 65537), "f2")
    np.savez(tmp_path / "a.npz", qf=wide, gf=wide, q_pids=range(12), g_pids=range(12))
    assert "past the limit of 65,536" in refusal("evaluate", tmp_path / "a.npz")


@pytest.mark.parametrize("column", [1, 3])
def test_one_long_cell_does_not_widen_every_row(tmp_path, column):
    rows = [["query" if row < 9 else "gallery", f"p{row % 9000}", str(row % 7), f"{row}.jpg"] for row in range(30_000)]
    rows[99][column] = "x" * 1000
    (tmp_path / "images.csv").write_text("split,id,camera,file\n" + "\n".join(map(",".join, rows)))
    np.save(tmp_path / "features.npy", np.array([[row % 9000, row / 1e5] for row in range(30_000)]))
    tracemalloc.start()
    data = reidlib.load(tmp_path)
    scores = reidlib.Pipeline().evaluate(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000 * 1000 * 4 / 3
    assert scores.queries == 9
    data.save(tmp_path / "a.npz")
    assert digest(reidlib.load(tmp_path / "a.npz")) == digest(data)


@pytest.mark.skipif(sys.platform != "linux", reason="ulimit -v is enforced on Linux")
def test_lack_of_memory_is_called_that(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name in ("qf", "gf"):
            file.create_dataset(name, (500_000, 2048), "f4", chunks=True)
        file["q_pids"] = file["g_pids"] = np.arange(500_000)
    command = ["sh", "-c", 'ulimit -v 3000000; exec "$0" -m reidlib evaluate "$1"', sys.executable, tmp_path / "a.h5"]
    assert "needs 4.1 GB of memory" in subprocess.run(command, capture_output=True, text=True).stderr
