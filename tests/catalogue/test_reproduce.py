"""`make reproduce`, with tiny local repositories in place of the public ones."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from reidlib.core.synthetic import drawn_pedestrians
from tests.examples import ROOT
from training import reproduce
from training.reproduce import git_hash

pytestmark = pytest.mark.skipif(not (shutil.which("git") and shutil.which("make")), reason="git or make is missing")

PEOPLE, SHOTS = 12, 8
RECIPE = """
default_model = "resnet18"
packages = {{}}
[photos]
url = "{0[url]}"
commit = "{0[HEAD]}"
paths = {{ "labeled/train" = "{0[labeled/train]}", "labeled/val" = "{0[labeled/val]}" }}
[protocol]
url = "{1[url]}"
commit = "{1[HEAD]}"
paths = {{ "data/split.mat" = "{1[data/split.mat]}" }}
[training."*"]
flags = ["--size", "32x16", "--steps", "2"]
takes = "a moment"
"""


def committed(folder, *paths):
    """Its address and git's own hashes. A large file is left out of them, and a later commit removes everything."""

    def git(*arguments):
        command = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()

    (folder / "large.h5").write_bytes(os.urandom(10**6))
    git("init")
    git("config", "uploadpack.allowFilter", "true")
    git("config", "uploadpack.allowAnySHA1InWant", "true")
    git("add", ".")
    git("commit", "-m", "Add the data")
    pins = {"url": folder.as_uri(), "HEAD": git("rev-parse", "HEAD")}
    pins |= {path: git("rev-parse", f"HEAD:{path}") for path in paths}
    git("rm", "-r", "--cached", ".")
    git("commit", "-m", "Remove it")
    return pins


@pytest.fixture
def public(tmp_path):
    """The folder of both repositories, and of a recipe that pins them."""
    folder = tmp_path / "public"
    person, shot = np.indices((PEOPLE, SHOTS)).reshape(2, -1)
    for who, number, drawing in zip(person, shot, drawn_pedestrians()[1].values(), strict=False):
        path = folder / "photos/labeled" / ("train" if who < 10 else "val") / f"{who % 10:04}_{number:02}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(drawing).save(path)
    rows, is_tested, is_query = np.arange(len(person)) + 1, person >= 6, shot % 4 == 0
    files = np.array(
        [[f"1_{who + 1:03}_{n // 4 + 1}_{n + 1:02}.png"] for who, n in zip(person, shot, strict=True)], object
    )
    split = {"train_idx": ~is_tested, "query_idx": is_tested & is_query, "gallery_idx": is_tested & ~is_query}
    (folder / "protocol/data").mkdir(parents=True)
    columns = {"labels": person + 1, "camId": shot // 4 + 1, "filelist": files}
    savemat(folder / "protocol/data/split.mat", columns | {name: rows[marked] for name, marked in split.items()})
    pins = (
        committed(folder / "photos", "labeled/train", "labeled/val"),
        committed(folder / "protocol", "data/split.mat"),
    )
    (folder / "recipe.toml").write_text(RECIPE.format(*pins))
    return folder


@pytest.fixture
def make(tmp_path, public):
    """Its status, its output, and the lines on standard error that are not make's own."""

    def run(target, **variables):
        variables = {"VENV": "", "OUT": tmp_path / "my $out", "RECIPE": public / "recipe.toml"} | variables
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "GIT_ALLOW_PROTOCOL": "file"}
        command = ["make", "-s", target, *(f"{name}={value}" for name, value in variables.items())]
        done = subprocess.run(command, cwd=ROOT, env=os.environ | path, capture_output=True, text=True)
        return done.returncode, done.stdout, [line for line in done.stderr.splitlines() if not line.startswith("make")]

    return run


def test_from_nothing_to_a_report_with_photographs_and_again_offline(tmp_path, public, make):
    pytest.importorskip("timm", reason="the embed extra is not installed")
    out = tmp_path / "my $out"
    assert "cannot use the device 'cuda:99'" in make("reproduce", DEVICE="cuda:99")[2][-1]
    shutil.rmtree(out)
    status, said, errors = make("reproduce", DEVICE="cpu")
    assert status == 0, errors
    assert said.index("takes a moment") < said.index(" GB") < said.index("research use") < said.index("Fetching")
    results = json.loads((out / "results.json").read_bytes())
    assert (results["data"]["name"], results["notes"]["train_images"]) == ("cuhk03-resnet18", 48)
    assert results["notes"]["has_pictures"]
    for name in ("photos", "protocol"):
        shutil.rmtree(public / name)
    status, said, errors = make("reproduce")
    assert (status, "Training is done" in said, "Fetching" in said) == (0, True, False)
    assert sum(line.endswith(": unchanged") for line in errors) == 8


def test_only_what_is_needed_is_fetched_and_what_is_spoilt_is_mended(tmp_path, make):
    assert make("cuhk03")[0] == 0
    fetched = tmp_path / "my $out/cuhk03"
    assert sum(file.stat().st_size for file in fetched.rglob("*") if file.is_file()) < 10**6
    photo = fetched / "photos/labeled/val/0000_00.jpg"
    whole = photo.read_bytes()
    photo.write_bytes(whole[:100])
    assert make("cuhk03")[0] == 0
    assert photo.read_bytes() == whole


def test_offline_is_one_line_and_copies_need_no_network(tmp_path, public, make):
    for name in ("photos", "protocol"):
        (public / name).rename(tmp_path / name)
    status, _, (line,) = make("reproduce")
    assert status
    assert "if you are offline" in line
    copies = {"PHOTOS": tmp_path / "photos", "PROTOCOL": tmp_path / "protocol/data/split.mat"}
    status, said, errors = make("cuhk03", MODEL="resnet34", **copies)
    assert (status, errors, "fine-tunes resnet34" in said, "Warning" in said) == (0, [], True, False)
    (tmp_path / "photos/labeled/val/0000_00.jpg").unlink()
    assert "photos is not the pinned copy" in make("cuhk03", **copies)[1]
    assert make("reproduce", PHOTOS=tmp_path / "absent")[2] == [f"reproduce: PHOTOS={tmp_path}/absent is no folder"]


def test_other_contents_than_were_pinned_are_refused(public, make):
    recipe = public / "recipe.toml"
    recipe.write_text(recipe.read_text().replace(git_hash(public / "photos/labeled/val"), "0" * 40))
    status, _, (line,) = make("reproduce")
    assert status
    assert "labeled/val is not what was pinned" in line


@pytest.fixture
def install(monkeypatch):
    """Runs `install` beside these versions, with a stand-in for pip. Returns what it asked pip for."""

    def run(present, complaint="", free=1e12):
        asked = []

        def pip(command, **_):
            asked.extend(command[6:])
            return subprocess.CompletedProcess(command, int(bool(complaint)), stderr=complaint)

        monkeypatch.setattr(reproduce, "installed", present.get)
        monkeypatch.setattr(subprocess, "run", pip)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
        reproduce.install({"timm": "1", "torch": "2", "torchvision": "3"})
        return asked

    return run


def test_the_install_is_pinned_and_announced_and_keeps_the_users_pytorch(install, capsys):
    assert install({}) == ["timm==1", "torch==2", "torchvision==3"]
    assert "GB)" in capsys.readouterr().out
    assert install({"torch": "2.11"}) == ["timm==1", "torchvision", "torch==2.11"]
    assert install({"timm": "7", "torch": "8", "torchvision": "9"}) == []
    with pytest.raises(SystemExit, match="no room for PyTorch"):
        install({}, free=1e8)
    pins = tomllib.loads((ROOT / "training/reproduce.toml").read_text())["packages"]
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["embed"]
    assert set(pins) == {requirement.split(">")[0] for requirement in extra}


@pytest.mark.parametrize(
    ("complaint", "reason"),
    [
        ("ERROR: Could not install packages: [Errno 28] No space left on device\n[notice] A new pip", "No space left"),
        ("python: No module named pip", "No module named pip"),
        (
            "WARNING: Retrying after connection broken by 'NewConnectionError'\nERROR: No matching distribution",
            "offline",
        ),
    ],
)
def test_a_failed_install_gives_its_own_reason(install, complaint, reason):
    with pytest.raises(SystemExit, match=reason) as stop:
        install({}, complaint)
    assert ("offline" in str(stop.value)) == (reason == "offline")


def test_the_pinned_protocol_is_the_one_that_the_expected_scores_used(shared):
    ((path, pinned),) = tomllib.loads((ROOT / "training/reproduce.toml").read_text())["protocol"]["paths"].items()
    assert git_hash(shared / Path(path).name) == pinned
