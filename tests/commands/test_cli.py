import csv
import json
import subprocess
import sys

import numpy as np
import pytest

import reidlib
from reidlib.commands.main import COMMANDS


@pytest.fixture
def file(tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    return tmp_path / "a.npz"


def test_json(cli, file, small):
    status, out, err = cli(
        "evaluate", file, "--metric", "pca", "--rerank", "k-reciprocal", "--k1", 9, "--lambda", 0, "--json"
    )
    scores = reidlib.Pipeline(metric="pca", rerank="k-reciprocal", k1=9, lambda_value=0).evaluate(small)
    result = json.loads(out)
    assert (status, err) == (0, "")
    assert result.pop("method") == {"metric": "pca", "rerank": "k-reciprocal", "k1": 9, "k2": 6, "lambda": 0}
    assert [result[key] for key in ("rank1", "rank5", "rank10", "mAP", "mINP", "queries", "skipped")] == [
        *(scores.rank(k) for k in (1, 5, 10)),
        scores.mean_ap,
        scores.mean_inp,
        60,
        0,
    ]


def test_the_table_names_the_ap_and_the_skipped(cli, file):
    out = cli("evaluate", file, "--ap", "trapezoid")[1]
    assert "mAP (trapezoid)" in out
    assert "60 scored, 0 skipped" in out


def test_auto_prints_flags_that_repeat_it(cli, file):
    _, out, err = cli("evaluate", file, "--auto", "--json")
    flags = json.loads(out)["flags"]
    assert flags in err
    assert cli("evaluate", file, *flags.split(), "--json")[1] == out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--k1 9", "k1 needs a re-ranker"),
        ("--rerank k-reciprocal --k1 0", "k1 must be a whole number"),
        ("--rerank k-reciprocal --k2 x", "--k2: invalid int"),
        ("--rerank k-reciprocal --lambda 2", "from 0 to 1"),
        ("--rerank gcr --lambda 0.3", "gcr has no lambda"),
        ("--rerank gcr --ignore-cameras", "no cameras"),
        ("--metric manhattan", "invalid choice"),
        ("--auto --metric pca", "--auto chooses the whole method"),
        ("--top 3", "--top needs --matches"),
        ("--protocol x.mat", "has its own split"),
    ],
)
def test_bad_flags(refusal, file, flags, message):
    assert message in refusal("evaluate", file, *flags.split())


def test_one_camera_is_explained_and_can_be_ignored(cli, refusal, file, arrays):
    np.savez(file, **{key: np.ones_like(array) if "cameras" in key else array for key, array in arrays.items()})
    assert "same-camera rule removed every match" in refusal("evaluate", file)
    assert cli("evaluate", file, "--ignore-cameras")[0] == 0


def test_matches_file_keeps_text_as_text_and_is_not_overwritten(cli, refusal, tmp_path):
    reidlib.Dataset.from_arrays(
        query_features=[[0], [9]],
        query_ids=["=1+1", "Zoë"],
        query_files=["@a.jpg", "b, c.jpg"],
        gallery_features=[[1], [2], [3]],
        gallery_ids=["-2+3", "=1+1", "-1"],
        save_to=tmp_path / "a.npz",
    )
    command = "evaluate", tmp_path / "a.npz", "--matches", tmp_path / "m.csv", "--top", 3
    assert cli(*command)[0] == 0
    rows = list(csv.reader((tmp_path / "m.csv").read_text("utf-8-sig").splitlines()))
    assert rows[1] == ["'@a.jpg", "'=1+1", "", "0.500000", "2", "0", "'-2+3", "", "1", "'=1+1", "", "", "", ""]
    assert rows[2][:5] == ["b, c.jpg", "Zoë", "", "", ""]
    assert "--force" in refusal(*command)
    assert cli(*command, "--force")[0] == 0


def test_compare_pairs_files_by_name(cli, refusal, file, arrays, tmp_path):
    backwards = {key: array[::-1] for key, array in arrays.items()}
    np.savez(tmp_path / "same_50%.npz", **backwards)
    np.savez(
        tmp_path / "cut.npz", **{key: array[:, :3] if "features" in key else array for key, array in backwards.items()}
    )
    status, out, _ = cli(
        "compare", file, tmp_path / "same_50%.npz", tmp_path / "cut.npz", "--latex", tmp_path / "t.tex"
    )
    assert status == 0
    assert out.splitlines()[2].count("+0.0, no clear difference") == 2
    assert out.splitlines()[3].endswith("worse")
    assert r"same\_50\%.npz" in (tmp_path / "t.tex").read_text()
    np.savez(tmp_path / "other.npz", **{key: array[2:] for key, array in arrays.items()})
    assert "a.npz and other.npz do not pair" in refusal("compare", file, tmp_path / "other.npz")
    np.savez(tmp_path / "bare.npz", **{key: array for key, array in arrays.items() if "train" not in key})
    assert "bare.npz: cannot run" in refusal("compare", file, tmp_path / "bare.npz", "--metric", "pca")


def test_help_and_version(cli):
    assert cli("--version")[1] == f"reidlib {reidlib.__version__}\n"
    for name, command in COMMANDS.items():
        assert f"reidlib {name} {command.EXAMPLES[0]}" in cli(name, "--help")[1]


def test_embed_without_pytorch_says_what_to_install(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "timm", None)
    (tmp_path / "a.jpg").touch()
    status, _, err = cli("embed", tmp_path, "--out", tmp_path / "a.npz")
    assert status == 1
    assert ".[embed]" in err.splitlines()[-1]


def test_importing_loads_nothing_heavy():
    code = "import sys, reidlib.commands.main; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "reidlib.commands.main" in loaded
    assert not loaded & {"matplotlib", "IPython", "papermill", "torch", "sklearn", "pandas", "scipy.stats", "h5py"}
