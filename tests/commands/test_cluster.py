"""`reidlib cluster`, as somebody who sorts photographs uses it."""

import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from reidlib.catalogue.folders import list_photos
from tests.simulate import simulate

POINTS = [[0, 0], [0, 1], [50, 0], [1, 0], [50, 1], [0, 50], [1, 50]]
FILES = ["x/1.jpg", "y/1.jpg", "c.jpg", "=d.jpg", "é.jpg", "f.jpg", "g.jpg"]


@pytest.fixture(autouse=True)
def seven(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("a.npz", features=POINTS, files=FILES, tracks=[1, 2, 3, 4, 5, 5, 6])
    for shade, name in enumerate(FILES):
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), 30 * shade).save(Path("photos", name))


def found(cli, *flags):
    return json.loads(cli("cluster", "a.npz", "--json", *flags)[1])


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in Path(folder).rglob("*.jpg")}


def test_the_number_of_individuals_has_a_range_and_a_basis(cli):
    gallery = simulate(8, 1, saturated=True, noise=1.3, images=280).gallery
    np.savez("a.npz", features=gallery.features)
    usual, strict = found(cli), found(cli, "--threshold", 0.95)
    fewest, most = usual["individuals"]
    assert fewest < usual["clusters"] < most <= strict["clusters"]
    assert fewest == pytest.approx(len(set(gallery.ids)), rel=0.15)
    said = cli("cluster", "a.npz")[2]
    assert f"perhaps {fewest} to {most}" in said
    assert "confidently wrong" in said


def test_tracks_stay_whole(cli):
    assert found(cli, "--tracks", "--threshold", 1)["labels"] == [0, 1, 2, 3, 4, 4, 5]


@pytest.mark.parametrize(
    "text", ["image,id\n'=d.jpg,Bo\nf.jpg,Bo\nc.jpg,\n", "\ufeffID;Image\r\nBo;=d.jpg\r\nBo; f.jpg"]
)
def test_a_correction_brings_its_group_along(cli, text):
    Path("known.csv").write_text(text, "utf-8", newline="")
    assert found(cli, "--known", "known.csv")["labels"] == [0, 0, 1, 0, 1, 0, 0]


def test_its_own_output_can_be_corrected_and_given_back(cli):
    Path("known.csv").write_text("image,id\nc.jpg,+1 x\né.jpg,Bo\n", "utf-8")
    first = found(cli, "--known", "known.csv", "--out", "groups.csv")["labels"]
    assert first[2] != first[4]
    assert found(cli, "--known", "groups.csv")["labels"] == first


def test_a_row_picks_among_images_of_one_name(cli, refusal):
    np.savez("a.npz", features=POINTS, files=["x.jpg"] * 7)
    Path("known.csv").write_text("image,id\nx.jpg,Ada\n")
    assert "add a column row" in refusal("cluster", "a.npz", "--known", "known.csv")
    Path("known.csv").write_text("image,id,row\nx.jpg,Ada,2\nx.jpg,Ada,5\n")
    assert found(cli, "--known", "known.csv")["labels"] == [0, 0, 1, 0, 1, 1, 1]


def test_folders_hold_copies_under_safe_names_and_the_originals_stay(cli):
    before = contents("photos")
    Path("known.csv").write_text("image,id\nc.jpg,../Ada\n")
    assert cli("cluster", "a.npz", "--images", "photos", "--known", "known.csv", "--folders", "sorted")[0] == 0
    assert contents("photos") == before
    assert sorted(contents("sorted").values()) == sorted(before.values())
    sizes = Counter(Path(file).parent.as_posix() for file in contents("sorted"))
    assert sizes == {"_._Ada": 1, "unsorted/maybe .._Ada": 1, "unsorted/group-0000": 3, "unsorted/group-0002": 2}
    assert Counter(list_photos(Path("sorted")).ids) == {"../Ada": 1, -1: 6}


def test_what_a_killed_run_left_is_not_in_use(cli):
    for leftover in ".reidlib-old/group-0000/c.jpg", "Ada/.reidlib-0123.tmp", "enrolled.csv":
        Path("sorted", leftover).parent.mkdir(parents=True, exist_ok=True)
        Path("sorted", leftover).write_text("file,id,corners,date,camera,track,sha256")
    assert cli("cluster", "a.npz", "--images", "photos", "--folders", "sorted", "--out", "sorted/a.csv")[0] == 0
    assert (len(contents("sorted")), list(Path("sorted").rglob(".*"))) == (7, [])


def test_only_a_persons_decision_is_an_id_and_what_they_placed_stays_there(cli):
    lines = ["image,id,placed", "c.jpg,Ada,", "f.jpg,unknown,", "x/1.jpg,#N/A,one", "y/1.jpg,,another"]
    Path("known.csv").write_text("\n".join(lines))
    table = list(csv.DictReader(cli("cluster", "a.npz", "--known", "known.csv")[1].splitlines()))
    assert [(line["row"], line["id"], line["suggested"]) for line in table if line["id"] + line["suggested"]] == [
        ("2", "Ada", ""),
        ("4", "", "Ada"),
    ]
    assert table[0]["cluster"] != table[1]["cluster"] != table[5]["cluster"]


@pytest.mark.parametrize(
    ("flags", "known", "message"),
    [
        ("--out sorted/", "", "--folders"),
        ("--folders sorted", "", "pass --images"),
        ("--images photos --folders photos", "", "replaces nothing"),
        ("--images photos --folders photos/sorted", "", "would pass for originals"),
        ("--threshold 2", "", "from 0 to 1"),
        ("--known absent.csv", "", "no such file"),
        ("--known known.csv", "image,who\nc.jpg,Ada", "columns image and id"),
        ("--known known.csv", "image,id\nz.jpg,Ada", "no image is called 'z.jpg'"),
        ("--known known.csv", "image,id\nc.jpg,Ada\nc.jpg,Bo", "both 'Ada' and 'Bo'"),
        ("--known known.csv --out known.csv --force", "image,id\nc.jpg,Ada", "is an input"),
        ("--known known.csv --tracks", "image,id\né.jpg,Ada\nf.jpg,Bo", "two known identities"),
    ],
)
def test_refusals_leave_nothing_behind(refusal, flags, known, message):
    Path("known.csv").write_text(known, "utf-8")
    before = sorted(Path().rglob("*"))
    assert message in refusal("cluster", "a.npz", *flags.split())
    assert sorted(Path().rglob("*")) == before
