"""Two whole weeks, from photographs: group, correct, enrol, search, decide, enrol, and search again."""

import csv
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import reidlib
from tests.browser import ENTER
from tests.examples import blocks

onnx = pytest.importorskip("onnx", reason="the onnx extra is not installed")
pytest.importorskip("onnxruntime", reason="the onnx extra is not installed")

ANIMALS = ["Ada", "Bo", "Cy", "Di", "Eve", "Fay", "Gus", "Hal"]
MODEL = "--model", "coats.onnx"
SIDE = 16


@pytest.fixture(autouse=True)
def network(in_a_scratch_folder):
    """Its features are the mean colours of sixteen patches."""
    helper = onnx.helper
    pool = helper.make_node("AveragePool", ["x"], ["patches"], kernel_shape=[4, 4], strides=[4, 4])
    shapes = {"x": ["n", 3, SIDE, SIDE], "y": ["n", 48]}
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items())
    graph = helper.make_graph([pool, helper.make_node("Flatten", ["patches"], ["y"])], "coats", [x], [y])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), "coats.onnx")


def photograph_week(week, animals):
    """Into new/, under the same file names each week. Each frame is mostly clutter, which only its box leaves out."""
    shutil.rmtree("new", ignore_errors=True)
    Path("new").mkdir()
    rng = np.random.default_rng(week)
    lines, truth = ["file,x,y,w,h,date,camera"], {}
    for number, animal in enumerate(np.repeat(animals, 4)):
        coat = np.random.default_rng(100 + ANIMALS.index(animal)).uniform(40, 215, (4, 4, 3))
        frame = rng.uniform(0, 255, (4, 24, 3))
        left = rng.integers(20)
        frame[:, left : left + 4] = coat + rng.normal(0, 22, coat.shape)
        file = f"IMG_{number:02}.png"
        Image.fromarray(frame.clip(0, 255).astype(np.uint8).repeat(4, 0).repeat(4, 1)).save(f"new/{file}")
        lines.append(f"{file},{4 * left},0,{SIDE},{SIDE},2025-04-{7 * week + number % 2:02},gate {number % 2}")
        truth[file] = str(animal)
    Path("new/images.csv").write_text("\n".join(lines))
    return truth


def follow_the_page(browser, cli):
    browser.download("#download", Path("decisions.csv"), key="d")
    status, said, _ = cli(*shlex.split(browser.text("#command"))[1:])
    assert status == 0
    return said


def named(cli):
    assert cli("search", "known", "new", "--names", "names.csv", "--html", "names.html", "--force", *MODEL)[0] == 0
    with Path("names.csv").open(encoding="utf-8-sig") as file:
        return {line["query"]: line["name"] for line in csv.DictReader(file)}


def test_two_weeks(keyboard, cli, refusal):
    photograph_week(1, ANIMALS[:7])
    assert cli("cluster", "new", "--out", "groups.csv", "--html", "groups.html", *MODEL)[0] == 0
    keyboard.visit("groups.html", "#sort=number&card=0")
    assert keyboard.listed() == 7
    keyboard.press("xtAda", ENTER, "j1a")  # one is taken out by mistake, and put back
    for animal in ANIMALS[1:6]:
        keyboard.press("t", animal, ENTER, "j")
    assert "24, of 6 individuals" in follow_the_page(keyboard, cli)  # nobody has checked Gus

    truth = photograph_week(2, ANIMALS[:5] + ANIMALS[6:])
    assert "other photographs" in refusal("enrol", "known", "new", "--decisions", "decisions.csv")
    assert named(cli) == {file: "" if animal in ("Gus", "Hal") else animal for file, animal in truth.items()}
    keyboard.visit("names.html", "#sort=data&show=nobody&card=20")
    assert keyboard.each("article h2") == ["IMG_20.png and 3 more", "IMG_24.png and 3 more"]
    keyboard.press("tGus", ENTER, "jn")
    keyboard.pick("show", "named")
    keyboard.click("#accept-page")
    assert "28, of 7 individuals, of whom 2 are new" in follow_the_page(keyboard, cli)
    (newcomer,) = Path("known").glob("new-*")
    newcomer.rename("known/Hal")

    truth = photograph_week(3, ANIMALS)
    assert named(cli) == truth
    assert cli("embed", "known", "--out", "known.npz", *MODEL)[0] == 0
    known = reidlib.load("known.npz").gallery
    assert (len(known), len(set(known.dates)), set(known.cameras)) == (52, 4, {"gate 0", "gate 1"})


def test_sorted_folders_keep_their_boxes_and_give_no_name_to_a_mere_suggestion(cli):
    photograph_week(1, ANIMALS[:4])
    Path("known.csv").write_text("image,id\n" + "".join(f"IMG_{n:02}.png,{ANIMALS[n // 4]}\n" for n in (0, 1, 4, 5, 6)))
    assert cli("cluster", "new", "--known", "known.csv", "--folders", "known", *MODEL)[0] == 0
    assert len(list(Path("known/unsorted/maybe Ada").iterdir())) == 2
    truth = photograph_week(2, ANIMALS[:4])
    names = named(cli)
    assert set(names.values()) <= {"Ada", "Bo", ""}
    assert all(names[file] == animal for file, animal in truth.items() if animal in ("Ada", "Bo"))


def test_the_manuals_examples_run(cli, monkeypatch):
    truth = photograph_week(1, ANIMALS[:4])
    Path("decisions.csv").write_text("image,id\n" + "".join(f"{file},{name}\n" for file, name in truth.items()))
    shutil.copytree("new", "photos")
    shutil.copytree("new", "visits/monday", ignore=shutil.ignore_patterns("*.csv"))
    assert cli("enrol", "known", "new", "--decisions", "decisions.csv")[0] == 0
    for line in "".join(blocks("docs/catalogue.md", "sh")).splitlines():
        _, command, *arguments = shlex.split(line, comments=True)
        status, _, err = cli(command, *arguments, *(() if command == "enrol" else (*MODEL, "--force")))
        assert status == 0, (line, err)
    embed = reidlib.embed_photos
    monkeypatch.setattr(reidlib, "embed_photos", lambda paths: embed(paths, "coats.onnx"))
    Path("new/images.csv").unlink()
    exec("\n".join(blocks("docs/catalogue.md", "python")), {})
