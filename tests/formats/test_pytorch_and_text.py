"""Files from torch.save, and matrices as text."""

import pickle
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import reidlib
from reidlib.formats.containers import contents

MATRIX = np.random.default_rng(0).normal(size=(5, 9)).round(6)


@pytest.fixture
def torch():
    return pytest.importorskip("torch", minversion="2.10")


def read(path):
    stored = contents(path)
    arrays = {name: array.read() for name, array in stored.items()}
    assert {name: array.shape for name, array in stored.items()} == {name: a.shape for name, a in arrays.items()}
    return arrays


@pytest.mark.parametrize("suffix", [".pt", ".pth", ".pkl"])
def test_what_evaluation_scripts_save(torch, tmp_path, suffix):
    features, ids, names = torch.tensor(MATRIX, requires_grad=True), np.arange(5), list("abcde")
    saved = {
        "qf": features,
        "gf": MATRIX.astype("f4"),
        "feats": list(features.split(2)),
        "embeddings": list(features),
        "half": features.bfloat16(),
        "pids": list(ids),
        "camids": list(torch.tensor(ids)),
        "labels": [ids[:2], ids[2:4]],
        "paths": [tuple(names[:3]), tuple(names[3:])],
        "query": {"files": names, "ids": np.array(names), "none": np.empty(0)},
        "num_query": 2,
    }
    torch.save(saved, tmp_path / f"a{suffix}")
    expected = dict.fromkeys(["qf", "feats", "embeddings"], MATRIX) | {
        "gf": MATRIX.astype("f4"),
        "half": features.bfloat16().float().detach().numpy(),
        "pids": ids,
        "camids": ids,
        "labels": ids[:4],
        "paths": names,
        "query/files": names,
        "query/ids": names,
        "query/none": [],
        "num_query": 2,
    }
    np.testing.assert_equal(read(tmp_path / f"a{suffix}"), expected)


def test_a_bare_tensor_and_lists_of_batches(torch, tmp_path):
    batches = list(torch.tensor(MATRIX).split(2))
    for saved, name in [(torch.tensor(MATRIX), "a"), (batches, "a"), ([{"f": batch} for batch in batches], "f")]:
        torch.save(saved, tmp_path / "a.pt")
        np.testing.assert_equal(read(tmp_path / "a.pt"), {name: MATRIX})
    torch.save([(batch, torch.ones(len(batch))) for batch in batches], tmp_path / "a.pt")
    np.testing.assert_equal(read(tmp_path / "a.pt"), {"features": MATRIX, "ids": np.ones(5)})


def test_it_loads_as_a_data_set_beside_entries_that_are_no_arrays(torch, tmp_path, small):
    splits = {"query": small.query, "gallery": small.gallery}
    saved = {
        name: {"features": torch.tensor(s.features), "ids": s.ids, "cams": s.cameras} for name, s in splits.items()
    }
    torch.save(saved | {"settings": [None, "fast", [1, 2]], "device": torch.device("cpu")}, tmp_path / "a.pth")
    found = reidlib.Pipeline().evaluate(reidlib.load(tmp_path / "a.pth"))
    assert found.mean_ap == reidlib.Pipeline().evaluate(small).mean_ap


def test_arrays_that_the_other_numpy_saved(torch, tmp_path):
    torch.save({"qf": MATRIX, "n": np.int64(3)}, tmp_path / "own.pt")
    own, other = (b"numpy._core.", b"numpy.core.")[:: 1 if np.__version__ >= "2" else -1]
    with zipfile.ZipFile(tmp_path / "own.pt") as source, zipfile.ZipFile(tmp_path / "other.pt", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(own, other))
    assert other in (tmp_path / "other.pt").read_bytes()
    np.testing.assert_equal(read(tmp_path / "other.pt"), {"qf": MATRIX, "n": 3})


def test_no_code_in_a_file_runs(torch, tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"qf": Touches()}, tmp_path / "a.pt")
    (tmp_path / "b.pkl").write_bytes(pickle.dumps(Touches()))
    for name, cause in {"a.pt": "holds .*pathlib.*cannot be loaded safely", "b.pkl": "a pickle"}.items():
        with pytest.raises(reidlib.InputError, match=cause):
            contents(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_the_callers_own_safe_list_is_left_as_it_was(torch, tmp_path):
    torch.save({"qf": MATRIX}, tmp_path / "a.pt")
    with torch.serialization.safe_globals([np.dtype, (np.ndarray, "numpy.ndarray")]):
        before = set(torch.serialization.get_safe_globals())
        contents(tmp_path / "a.pt")
        assert set(torch.serialization.get_safe_globals()) == before


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (lambda torch: (torch.ones(2, 3), torch.ones(4, 3)), "a tuple, whose parts have no names"),
        (lambda torch: {"qf": [torch.ones(2, 3), torch.ones(2, 4)]}, "batches differ"),
        (lambda torch: {"qf": [torch.ones(3), torch.ones(4)]}, "qf: the rows differ in length"),
        (lambda torch: {"ids": [1, None]}, "ids is not an array"),
        (lambda torch: {"ids": np.array(["a"], object)}, "Python objects"),
        (lambda torch: {"qf": torch.ones(1).expand(10**7, 10**4)}, "past the limit"),
        (lambda torch: torch.nn.Linear(2, 2), "Linear"),
    ],
)
def test_what_cannot_be_read_is_named(torch, tmp_path, saved, cause):
    torch.save(saved(torch), tmp_path / "a.pt")
    with pytest.raises(reidlib.InputError, match=f"a.pt: .*{cause}"):
        read(tmp_path / "a.pt")


def test_a_truncated_file_and_an_old_pytorch(torch, tmp_path, monkeypatch):
    torch.save({"qf": MATRIX}, tmp_path / "a.pt")
    (tmp_path / "b.pt").write_bytes((tmp_path / "a.pt").read_bytes()[:300])
    with pytest.raises(reidlib.InputError, match="truncated"):
        contents(tmp_path / "b.pt")
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.9.1+cpu"))
    with pytest.raises(reidlib.InputError, match=r"PyTorch 2\.9\.1.*torch>=2\.10"):
        contents(tmp_path / "a.pt")


def test_without_pytorch_it_says_what_to_install(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", "")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(reidlib.InputError, match='pip install "torch>='):
        contents(tmp_path / "a.pt")


@pytest.mark.parametrize(
    ("name", "style"),
    [
        ("d.txt", {"header": "queries by gallery"}),
        ("d.txt", {"fmt": "%12.6f"}),
        ("d.tsv", {"delimiter": "\t"}),
        ("d.csv", {"delimiter": ", ", "newline": ",\n"}),
        ("d.CSV", {"delimiter": ";", "newline": "\r\n;;\r\n", "encoding": "utf-8-sig", "fmt": '"%.6f"'}),
    ],
)
def test_a_matrix_as_text(tmp_path, name, style):
    matrix = np.where(MATRIX > 0.6, np.inf, MATRIX)
    np.savetxt(tmp_path / name, matrix, **style)
    np.testing.assert_equal(read(tmp_path / name), {"d": matrix})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,5;1,5\n2,5;3,5\n", "'0,5'.*decimal points"),
        ("1 2 3\n4 5\n", "columns changed from 3 to 2"),
        (",0,1\n0,0.5,0.7\n", "no headings"),
        ("0,1,2,3,4,5,6,7\n1,1,1,1,1,1,1,1\n", "counts the columns"),
        ("a,b\n1,2\n", "header"),
        ("1,2\n#N/A,2\n3,4\n", "'#N/A'"),
    ],
)
def test_text_that_is_no_plain_matrix(tmp_path, text, cause):
    (tmp_path / "d.csv").write_text(text)
    with pytest.raises(reidlib.InputError, match=cause):
        contents(tmp_path / "d.csv")


def test_a_tables_other_columns_reach_the_loader(tmp_path):
    (tmp_path / "images.tsv").write_text("row\tid\n1\tada\n0\tbo\n")
    np.testing.assert_equal(read(tmp_path / "images.tsv"), {"ids": ["ada", "bo"], "column row": ["1", "0"]})
