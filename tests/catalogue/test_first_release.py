"""What the first release made of photographs still opens, and is never mixed with features made another way."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import reidlib
from reidlib.catalogue import features
from tests.examples import ROOT

pytest.importorskip("onnxruntime", reason="the onnx extra is not installed")


@pytest.fixture(autouse=True)
def frozen(tmp_path, monkeypatch):
    """known/Ada/0.png is a cut-out, and raw.onnx normalises in its graph."""
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/released/networks", tmp_path / "frozen"))


def nearest(cli, *arguments):
    status, out, err = cli("search", *arguments, "--top", 1, "--json")
    assert status == 0, err
    return [
        (query["query"], query["hits"][0]["gallery"], query["hits"][0]["distance"])
        for query in json.loads(out)["queries"]
    ]


def test_photographs_are_treated_as_the_old_gallerys_were(cli):
    answers = nearest(cli, "plain.npz", "known", "--model", "plain.onnx")
    assert all(query == found and distance < 0.01 for query, found, distance in answers)


def test_an_index_keeps_its_double_normalisation_and_says_so(cli):
    assert all(query == found for query, found, _ in nearest(cli, "raw.index", "known", "--model", "raw.onnx"))
    assert "embed the gallery again" in cli("search", "raw.index", "known", "--model", "raw.onnx")[2]
    assert cli("embed", "known/Bo", "--model", "raw.onnx", "--out", "new.npz")[0] == 0
    assert "embed both with one network" in cli("search", "raw.index", "new.npz")[2]


def test_old_and_new_files_go_together_unless_a_photograph_is_now_read_differently(cli):
    for name in ("Ada", "Bo"):
        assert cli("embed", f"known/{name}", "--model", "plain.onnx", "--out", f"{name}.npz")[0] == 0
    assert [found for _, found, _ in nearest(cli, "plain.npz", "Bo.npz")] == ["Bo/0.png", "Bo/1.png"]
    assert "with cut-outs" in cli("search", "plain.npz", "Ada.npz")[2].splitlines()[-1]
    assert len(nearest(cli, "Ada.npz", "Bo.npz")) == 2


def test_the_cache_is_taken_over_but_for_what_is_damaged_or_now_read_differently(monkeypatch):
    paths = sorted(Path("known").rglob("*.png"))
    expected = reidlib.embed_photos(paths, "plain.onnx")
    entries = {np.load(file).tobytes(): file for file in Path("cache").rglob("*.npy")}
    _, flipped, short, headless, *_ = (entries[row.tobytes()] for row in np.load("plain.npz")["features"])
    np.save(flipped, np.load(flipped) * np.float32([2**16] + [1] * 11))
    np.save(short, np.ones(5, np.float32))
    headless.write_bytes(headless.read_bytes().replace(b"(12,)", b"(12,("))

    names, decode = [], features.decoded
    monkeypatch.setattr(features, "decoded", lambda file, box: names.append(file) or decode(file, box))
    monkeypatch.setenv("REIDLIB_CACHE", "cache")
    for _ in range(2):
        np.testing.assert_allclose(reidlib.embed_photos(paths, "plain.onnx"), expected, atol=1e-4)
        assert len(names) == 4
    shutil.rmtree("known/Ada")
    reidlib.embed_photos(paths[2:], "plain.onnx")
    assert len(list(Path("cache").rglob("*.npy"))) == 10


def test_weights_give_the_same_features_and_whom_they_saw_is_found_or_doubted(cli):
    pytest.importorskip("timm", reason="the embed extra is not installed")
    weights = "--weights", "tuned.safetensors"
    command = "embed", "known", *weights, "--out", "new.npz", "--force"
    assert cli(*command)[0] == 0
    old, new = dict(np.load("tuned.npz")), dict(np.load("new.npz"))
    before = dict(zip([*old["files"], *old["train_files"]], [*old["features"], *old["train_features"]], strict=True))
    np.testing.assert_allclose(new["features"][1:], [before[name] for name in new["files"][1:]], atol=1e-4)
    assert set(new["ids"][new["seen"]]) == set(old["train_ids"])

    Path("known", old["train_ids"][0]).rename("known/Zed")
    assert cli(*command)[0] == 0
    renamed = np.load("new.npz")
    assert set(renamed["ids"][renamed["seen"]]) == {*old["train_ids"], "Zed"} - {old["train_ids"][0]}
    assert cli("search", "known", "known/Zed", *weights, "--names", "names.csv")[0] == 0

    Path("tuned.npz").unlink()
    status, _, err = cli("evaluate", "known", *weights)
    assert (status, "does not record whom it was trained on" in err) == (1, True)
    assert cli("evaluate", "known", *weights, "--as-given")[0] == 0
    assert cli("search", "known", "known/Zed", *weights)[0] == 0
    assert cli(*command)[0] == 0
    assert np.load("new.npz")["seen"].all()
