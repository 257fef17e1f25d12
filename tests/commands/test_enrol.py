"""`reidlib enrol`, and the catalogue that it leaves. No network runs: `list_photos` says what a search would get."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from reidlib.catalogue.decisions import Photograph, as_box
from reidlib.catalogue.folders import list_photos
from reidlib.checks.errors import InputError

TABLE = """file,x1,y1,x2,y2,date,camera,track
1.png,0,0,4,8,2025-04-01,door,7
1.png,4,0,8,8,2025-04-01,door,8
2.png,,,,,2025-04-02,yard,7
3.png,,,,,2025-04-02,yard,9
"""
LEFT, RIGHT = (0, 0, 4, 8), (4, 0, 8, 8)
ENROL = "enrol", "known", "new", "--decisions", "decisions.csv"


def photograph(path, shade):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (8, 8), shade).save(path)


def new_week(shade):
    """Each week's camera uses the same file names and track numbers again."""
    for number in 1, 2, 3:
        photograph(f"new/{number}.png", shade + number)
    Path("new/images.csv").write_text(TABLE)


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photograph("known/Ada/1.png", 200)
    new_week(0)


def decide(*ids):
    """As a page writes it, for the rows of the table in turn."""
    with Path("decisions.csv").open("w", encoding="utf-8", newline="") as file:
        lines = csv.writer(file)
        lines.writerow(["image", "id", "row", "placed", "photo_hash", "feature_hash"])
        for row, (name, photo) in enumerate(zip(ids, list_photos(Path("new")).itertuples(), strict=False)):
            photo_hash = Photograph("", photo.path, as_box(photo.box)).photo_hash
            lines.writerow([photo.path.name, name, row, "", photo_hash, ""])


def catalogue(*columns):
    photos = list_photos(Path("known"))
    photos["box"] = [as_box(box) for box in photos["box"]]
    return sorted(
        (tuple(photo[column] for column in ("ids", *columns)) for photo in photos.to_dict("records")), key=str
    )


def contents(folder="."):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path(folder).rglob("*") if path.is_file()}


def test_only_what_was_decided_joins_with_its_box_date_camera_and_track(cli):
    shutil.rmtree("known")
    decide("Ada", "Bo", "Ada", "")
    status, out, _ = cli(*ENROL)
    assert (status, "known: 3, of 2 individuals" in out, "not copied: 1" in out) == (0, True, True)
    assert catalogue("box", "dates", "cameras", "tracks") == [
        ("Ada", LEFT, "2025-04-01", "door", "7"),
        ("Ada", None, "2025-04-02", "yard", "7"),
        ("Bo", RIGHT, "2025-04-01", "door", "8"),
    ]


def test_it_replaces_nothing_and_a_second_run_changes_nothing(cli):
    before = contents("known") | contents("new")
    decide("Ada", "Bo", "ada")
    assert "'ada' is taken for 'Ada'" in cli(*ENROL)[1]
    after = contents()
    assert before.items() <= after.items()
    assert "There already: 3" in cli(*ENROL)[1]
    assert contents() == after
    assert catalogue() == [("Ada",)] * 3 + [("Bo",)]
    assert "cameras" not in list_photos(Path("known"))  # Ada's first photograph has none


def test_next_weeks_namesakes_and_tracks_stay_apart_and_last_weeks_decisions_are_refused(cli, refusal):
    decide("Ada")
    cli(*ENROL)
    new_week(10)
    before = contents()
    assert "made for other photographs" in refusal(*ENROL)
    assert contents() == before
    decide("Ada")
    cli(*ENROL)
    assert len(set(catalogue("tracks"))) == len({*catalogue("path")}) == 3


def test_a_decision_follows_a_renamed_photograph_and_lapses_with_a_deleted_one(cli):
    decide("", "", "Bo", "Cy")
    Path("new/images.csv").unlink()
    Path("new/2.png").rename("new/renamed.png")
    Path("new/3.png").unlink()
    assert "are gone: 1, such as 3.png" in cli(*ENROL)[1]
    assert Path("known/Bo/renamed.png").exists()


def test_the_folders_stay_the_catalogue(cli):
    decide("new-0123abcd", "Bo", "Cy")
    cli(*ENROL)
    Path("known/new-0123abcd").rename("known/Di")
    (bo,) = Path("known/Bo").iterdir()
    bo.rename("known/Ada/moved and renamed.png")
    shutil.rmtree("known/Cy")
    photograph("known/Di/by hand.png", 100)
    assert catalogue("box") == [("Ada", RIGHT), ("Ada", None), ("Di", LEFT), ("Di", None)]

    decide("new-0123abcd", "Bo", "", "new-0123abcd")  # what was moved by hand stays moved, and the rest follows
    assert cli(*ENROL)[0] == 0
    assert catalogue() == [("Ada",)] * 2 + [("Di",)] * 3
    assert "Cy" not in Path("known/enrolled.csv").read_text("utf-8")


def test_a_changed_photograph_is_not_cropped_by_its_old_box(cli):
    decide("Bo")
    cli(*ENROL)
    photograph(next(Path("known/Bo").iterdir()), 77)
    with pytest.raises(InputError, match="has changed since it was enrolled"):
        catalogue()


def test_a_name_that_no_folder_can_bear_is_kept_as_it_was_typed(cli):
    names = ["../Bo", "..:Bo", "test", '=Zoë, "Z"']
    decide(*names)
    for _ in range(2):
        assert cli(*ENROL)[0] == 0
    assert {name for (name,) in catalogue()} == {"Ada", *names}
    assert {path.name for path in Path().iterdir()} == {"known", "new", "decisions.csv"}


def test_a_catalogue_with_its_own_table_keeps_that_as_it_is(cli):
    Path("known/images.csv").write_text("file;id;date;notes\nAda/1.png;007;2025-03-01;shy\n")
    photograph("known/Ada/not listed.png", 201)
    before = contents("known")
    decide("7", "Bo")
    assert "1 are new" in cli(*ENROL)[1]
    assert before.items() <= contents("known").items()
    assert catalogue("box", "dates") == [
        ("007", None, "2025-03-01"),
        ("7", LEFT, "2025-04-01"),
        ("Bo", RIGHT, "2025-04-01"),
    ]


def test_features_and_their_photographs_do_as_well_as_a_folder(cli):
    files, days = ["1.png", "1.png", "2.png", "3.png"], ["2025-05-05"] * 4
    np.savez("new.npz", features=np.eye(4), files=files, dates=days)
    decide("", "Bo", "unknown", "#N/A")
    assert cli("enrol", "known", "new.npz", "--images", "new", "--decisions", "decisions.csv")[0] == 0
    assert catalogue("box", "dates") == [("Ada", None, ""), ("Bo", RIGHT, "2025-05-05")]


def test_a_subfolder_is_a_track_where_the_search_took_it_for_one(cli):
    photograph("visits/monday/1.png", 1)
    Path("decisions.csv").write_text("image,id\nmonday/1.png,Bo\n")
    assert cli("enrol", "known", "visits", "--decisions", "decisions.csv", "--tracks")[0] == 0
    assert ("Bo", "monday") in catalogue("tracks")


def test_a_released_decisions_file_still_opens(cli):
    np.savez("a.npz", features=np.eye(7), files=list("abcdefg"))
    released = Path(__file__).parents[1] / "released/3f7d83a/decisions.csv"
    status, out, err = cli("cluster", "a.npz", "--known", released)
    ids = [line["id"] for line in csv.DictReader(out.splitlines())]
    assert (status, ids) == (0, ["new-1-875382", *['\'=Zoë, "Z"'] * 2, "", "", "Di", ""])
    assert "by its name alone, without a hash: 4" in err


KILLED = """
import os, sys
from reidlib.commands.main import main
moves = []
def kill_at_a_move(event, _):
    if event == "os.rename" and moves.append(event) is None and len(moves) > int(sys.argv[1]):
        os._exit(9)
sys.addaudithook(kill_at_a_move)
main(sys.argv[2:])
"""


@pytest.mark.parametrize("moves", [0, 2])
def test_a_kill_leaves_the_catalogue_usable_and_the_next_run_finishes(cli, moves):
    decide("Ada", "Bo", "Cy")
    assert subprocess.run([sys.executable, "-B", "-c", KILLED, str(moves), *ENROL], check=False).returncode == 9
    assert catalogue("box") == [("Ada", LEFT), ("Ada", None)][not moves :]
    assert cli(*ENROL)[0] == 0
    assert catalogue("box") == [("Ada", LEFT), ("Ada", None), ("Bo", RIGHT), ("Cy", None)]
    assert list(Path("known").rglob(".*")) == []


@pytest.mark.parametrize(
    ("line", "decisions", "message"),
    [
        ("known new", "image,id\n2.png,-1\n3.png,unknown", "gives no photograph a name"),
        ("known new", "image,id\n1.png,Bo", "add a column row"),
        ("known copies", "image,id\na.png,Bo", "is enrolled as 'Ada'"),
        ("known copies", "image,id\nb.png,Bo\nc.png,Cy", "are one photograph"),
        ("known new", "Image,ID,Feature Hash\n2.png,Bo,h0123", "name their feature file"),
        ("known new.npz", "image,id\n2.png,Bo", "pass --images"),
        ("new.npz new", "image,id\n2.png,Bo", "holds features"),
        ("new/known new", "image,id\n2.png,Bo", "would pass for originals"),
        ("known known/Ada", "image,id\n1.png,Bo", "move it out"),
        ("known absent", "image,id\n1.png,Bo", "no such file"),
    ],
)
def test_refusals_change_nothing(refusal, line, decisions, message):
    for name, shade in ("a", 200), ("b", 9), ("c", 9):
        photograph(f"copies/{name}.png", shade)
    np.savez("new.npz", features=[[0]], files=["2.png"])
    Path("decisions.csv").write_text(decisions)
    before = contents()
    assert message in refusal("enrol", *line.split(), "--decisions", "decisions.csv")
    assert contents() == before
