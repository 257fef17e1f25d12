"""Which picture each image gets."""

import base64
import io
import json
import ntpath
import os
import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image

import reidlib
from reidlib import Split
from reidlib.catalogue import pictures as images
from reidlib.catalogue.photos import PhotoFolder
from reidlib.catalogue.pictures import Images, described

HOSTILE = "</script><img src=x onerror=alert(1)> 李"


def photograph(path, colour="red", size=(8, 8)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)


def only_image(name):
    return described(Images(Split([[0]], [1], files=[name]), PhotoFolder(Path("photos"))), Path("pages/a.html"))[0]


def embedded(image):
    return Image.open(io.BytesIO(base64.b64decode(image["picture"].partition(",")[2])))


def links_on(page):
    content = json.loads(re.search(r"pageContent = (.*);</script>", Path(page).read_text("utf-8"))[1])
    return [[unquote(image["link"]) for image in split.values()] for split in content["splits"]]


@pytest.fixture
def two_weeks():
    for week, features in ("known", [[0.0, 1]]), ("new", [[0.5, 1]]):
        photograph(f"photos/{week}/IMG_0001.jpg")
        np.savez(f"{week}.npz", features=features, files=["IMG_0001.jpg"])


def test_two_images_of_one_name_each_get_their_own_picture(two_weeks, cli):
    assert cli("search", "known.npz", "new.npz", "--html", "a.html", "--images", "photos")[0] == 0
    assert links_on("a.html") == [["photos/new/IMG_0001.jpg"], ["photos/known/IMG_0001.jpg"]]


def test_a_query_is_never_drawn_with_the_gallerys_picture(two_weeks, cli):
    status, _, err = cli("search", "known.npz", "new.npz", "--html", "a.html", "--images", "photos/known")
    assert status == 0
    assert "both called IMG_0001.jpg" in err
    assert links_on("a.html")[0] == [""]


def test_nor_is_it_in_a_rank_list(two_weeks, cli):
    queries, gallery = (Split([[x, 1.0]], [1], files=["IMG_0001.jpg"]) for x in (0, 1))
    reidlib.Dataset(queries, gallery).save("a.npz")
    assert "both called IMG_0001.jpg" in cli("evaluate", "a.npz", "--html", "a.html", "--images", "photos/known")[2]
    assert links_on("a.html") == [[""], [""]]


def test_an_image_that_is_on_both_sides_keeps_its_picture(two_weeks, cli):
    assert cli("search", "new.npz", "new.npz", "--html", "a.html", "--images", "photos/new")[0] == 0
    assert links_on("a.html") == [["photos/new/IMG_0001.jpg"]] * 2


def test_a_photograph_on_another_drive_is_linked_by_its_whole_address(monkeypatch):
    photograph("photos/a b.jpg")
    assert only_image("a b.jpg")["link"] == "../photos/a%20b.jpg"
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath(r"D:\photos", r"C:\pages"))
    assert only_image("a b.jpg")["link"] == Path("photos/a b.jpg").resolve().as_uri()


def test_a_picture_is_embedded_whole_and_a_format_that_browsers_lack_always_is(monkeypatch):
    photograph("photos/wide.jpg", size=(1600, 400))
    photograph("photos/thermal.tif")
    assert embedded(only_image("wide.jpg")).size == (800, 200)
    monkeypatch.setattr(images, "MOST_EMBEDDED", 0)
    assert only_image("wide.jpg")["picture"] == only_image("thermal.tif")["link"] == ""
    assert embedded(only_image("thermal.tif")).size == (8, 8)


def test_a_missing_photograph_is_named_in_the_warning_and_on_the_page(desktop, cli):
    photograph("photos/a.jpg")
    Path("photos/b.jpg").write_text("damaged")
    np.savez("a.npz", features=[[0], [1], [5]], ids=[1, 1, 2], files=["a.jpg", "b.jpg", "c.jpg"])
    assert "2, such as b.jpg" in cli("evaluate", "a.npz", "--html", "a.html", "--images", "photos")[2]
    desktop.visit("a.html")
    assert desktop.text("#missing").startswith("No photograph for 2 images, such as b.jpg")


@pytest.mark.parametrize("command", [["cluster"], ["search", "a.npz"]], ids=lambda words: words[0])
def test_a_page_shows_the_runs_warnings(cli, command):
    photograph("photos/a.jpg")
    np.savez("a.npz", features=[[0], [1], [5]], files=["a.jpg", "b.jpg", "c.jpg"])
    (warning,) = json.loads(cli(*command, "a.npz", "--html", "a.html", "--images", "photos", "--json")[1])["warnings"]
    assert f"Warning: {warning}" in Path("a.html").read_text("utf-8")


def frame(path):
    """Red on the left, green in the middle, and a blue bystander on the right."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pixels = np.repeat(255 * np.eye(3, dtype=np.uint8), 40, axis=0)[None].repeat(40, axis=0)
    exif = Image.Exif()
    exif[0x010E] = "the secret place"
    Image.fromarray(pixels).save(path, comment="the secret place", exif=exif)


def colours_on(page):
    """Of each query's picture, once it is clear that it has no link and no metadata."""
    content = json.loads(re.search(r"pageContent = (.*);</script>", Path(page).read_text("utf-8"))[1])
    colours = []
    for image in content["splits"][0].values():
        assert image["link"] == ""
        assert b"secret" not in base64.b64decode(image["picture"].partition(",")[2])
        mean = np.asarray(embedded(image)).mean(axis=(0, 1)) if image["picture"] else np.zeros(3)
        colours.append("".join(letter for letter, value in zip("rgb", mean, strict=True) if value > 20))
    return colours


@pytest.mark.parametrize("command", [["cluster"], ["search", "a.npz"], ["evaluate"]], ids=lambda words: words[0])
@pytest.mark.parametrize("boxes_in", ["the features", "photos", "photos/frames"])
def test_of_a_photograph_with_a_box_a_page_has_only_the_crop(cli, monkeypatch, command, boxes_in):
    monkeypatch.setattr(images, "MOST_EMBEDDED", 0)
    frame("photos/frames/a.jpg")
    frame("photos/frames/b.jpg")
    boxes = {}
    if boxes_in == "the features":
        boxes["boxes"] = [[0, 0, 38, 40], [42, 0, 78, 40], [42, 0, 78, 40]]
    else:
        above = "frames/" * (boxes_in == "photos")
        lines = ["file,x,y,w,h", f"{above}a.jpg,0,0,38,40", f"{above}b.jpg,42,0,36,40", f"{above}a.jpg,42,0,36,40"]
        Path(boxes_in, "images.csv").write_text("\n".join(lines))
    np.savez("a.npz", features=[[0], [4], [5]], ids=[1, 2, 2], files=["a.jpg", "a.jpg", "b.jpg"], **boxes)
    assert cli(*command, "a.npz", "--html", "a.html", "--images", "photos/frames")[0] == 0
    assert colours_on("a.html") == ["r", "g", "g"]


def test_so_too_with_the_boxes_of_the_features_own_table_and_of_a_catalogue(cli):
    frame("new/a.jpg")
    Path("features").mkdir()
    np.save("features/features.npy", [[0], [4]])
    Path("features/images.csv").write_text("file,x,y,w,h\na.jpg,0,0,38,40\na.jpg,42,0,36,40")
    assert cli("cluster", "features", "--html", "a.html", "--images", "new")[0] == 0
    assert colours_on("a.html") == ["r", "g"]

    Path("decisions.csv").write_text("image,id,row\na.jpg,Ada,0\na.jpg,Bo,1")
    assert cli("enrol", "known", "features", "--images", "new", "--decisions", "decisions.csv")[0] == 0
    np.savez("bare.npz", features=[[0], [4]], files=["Ada/a.jpg", "Bo/a (2).jpg"])
    assert cli("cluster", "bare.npz", "--html", "b.html", "--images", "known")[0] == 0
    assert colours_on("b.html") == ["r", "g"]


@pytest.mark.parametrize(
    ("line", "command"),
    [
        (
            "search known.npz new.npz --images photos",
            "enrol photos/known new.npz --decisions decisions.csv --images photos",
        ),
        ("cluster new.npz --images photos", "enrol known new.npz --decisions decisions.csv --images photos"),
        ("search known.npz new.npz", "cluster new.npz --known decisions.csv --out decided.csv --force"),
    ],
)
def test_a_page_made_from_features_ends_with_a_command_that_runs(two_weeks, cli, line, command):
    photograph("photos/new/IMG_0001.jpg", "blue")
    assert cli(*line.split(), "--html", "a.html")[0] == 0
    assert f'<pre id="command">reidlib {command}</pre>' in Path("a.html").read_text("utf-8")
    Path("decisions.csv").write_text("image,id\nIMG_0001.jpg,Ada")
    assert cli(*command.split())[0] == 0


def test_a_frame_whose_box_is_in_doubt_is_not_shown(cli):
    frame("photos/a.jpg")
    Path("photos/images.csv").write_text("file,x,y,w,h\na.jpg,0,0,38,40\na.jpg,42,0,36,40")
    np.savez("a.npz", features=[[0], [4]], files=["a.jpg", "b.jpg"])
    assert "box is in doubt" in cli("cluster", "a.npz", "--html", "a.html", "--images", "photos")[2]
    assert colours_on("a.html") == ["", ""]


def test_a_decision_covers_identical_copies_but_not_the_other_detections_of_a_frame(desktop, cli):
    frame("photos/frame.jpg")
    photograph("photos/a.jpg")
    photograph("photos/copy.jpg")
    np.savez("new.npz", features=[[1], [1], [4], [9]], files=["a.jpg", "copy.jpg", "frame.jpg", "frame.jpg"])
    np.savez("known.npz", features=[[0], [5]], ids=["Ada", "Bo"])
    assert cli("search", "known.npz", "new.npz", "--html", "a.html", "--images", "photos")[0] == 0
    desktop.visit("a.html", "#sort=data&card=0")
    desktop.press("1")
    assert desktop.text("#said") == "a.jpg: decided as Ada. So too for 1 identical copy."
    desktop.press("jj1")
    desktop.download("#download", Path("decisions.csv"))
    table = cli("cluster", "new.npz", "--known", "decisions.csv", "--images", "photos", "--html", "b.html")[1]
    assert [line.split(",")[2] for line in table.splitlines()[1:]] == ["Ada", "Ada", "Bo", ""]


def test_no_picture_carries_its_originals_comment():
    frame("photos/a.jpg")
    assert b"secret" not in base64.b64decode(only_image("a.jpg")["picture"].partition(",")[2])


@pytest.mark.parametrize("command", [["evaluate"], ["cluster"], ["search", "<i>.npz"]], ids=lambda words: words[0])
def test_users_text_stays_text(desktop, cli, command):
    files = [HOSTILE, "{{7*7}}", "__proto__", "d"]
    np.savez("<i>.npz", features=[[0], [1], [5], [6]], ids=[HOSTILE, HOSTILE, "b", "b"], files=files)
    assert cli(*command, "<i>.npz", "--html", "a.html")[0] == 0
    desktop.visit("a.html")
    assert any(title.startswith(f"{HOSTILE}, identity {HOSTILE}") for title in desktop.each(".photo", "title"))
    desktop.press("v")
    assert desktop.each("dialog[open] figure")
    assert desktop.each("img, i") == []
