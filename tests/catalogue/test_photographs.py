"""Photographs to features through functions and ONNX files, which need no PyTorch."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import reidlib
from reidlib.catalogue import features
from reidlib.catalogue.onnx_files import IMAGENET_DEVIATION, IMAGENET_MEAN
from reidlib.core.synthetic import drawn_pedestrians

pytestmark = pytest.mark.filterwarnings("error::reidlib.InputWarning")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    data, drawings = drawn_pedestrians()
    root = tmp_path_factory.mktemp("people")
    for name in data.gallery.files[:60]:
        (root / f"p{name[:4]}").mkdir(exist_ok=True)
        Image.fromarray(drawings[name]).save(root / f"p{name[:4]}" / name)
    return root


@pytest.fixture
def people(originals, tmp_path):
    """Ten drawn people, a folder each, with six photographs."""
    return shutil.copytree(originals, tmp_path / "people")


@pytest.fixture
def network(tmp_path):
    """Writes an ONNX file that multiplies the pixels by a seeded matrix."""
    onnx = pytest.importorskip("onnx", reason="onnx is not installed")
    pytest.importorskip("onnxruntime", reason="the onnx extra is not installed")

    def write(name="net.onnx", shape=("batch", 3, 16, 8), seed=0, external=False):
        make = onnx.helper
        graph = make.make_graph(
            [make.make_node("Flatten", ["x"], ["flat"]), make.make_node("MatMul", ["flat", "w"], ["y"])],
            "net",
            [make.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
            [make.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
            [onnx.numpy_helper.from_array(matrix(seed), "w")],
        )
        model = make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)])
        (tmp_path / f"{name}.data").unlink(missing_ok=True)
        onnx.save(model, tmp_path / name, save_as_external_data=external, location=f"{name}.data")
        return tmp_path / name

    return write


@pytest.fixture
def decoded(monkeypatch):
    """The names of the photographs that have been decoded."""
    names = []
    decode = features.decoded
    monkeypatch.setattr(features, "decoded", lambda file, box: names.append(file.filename) or decode(file, box))
    return names


def matrix(seed):
    return np.random.default_rng(seed).standard_normal((3 * 16 * 8, 48), np.float32)


def pixels(path):
    photo = Image.open(path).resize((8, 16), Image.Resampling.BILINEAR)
    return (np.asarray(photo) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION


def paths_in(folder):
    return sorted(folder.rglob("*.png"))


def test_a_function_gets_images_in_order(people, cache_folder):
    found = reidlib.embed_photos(
        people.rglob("*.png"), lambda photos: np.stack(photos).mean(axis=2)[..., 0], size="16x8"
    )
    assert found.shape == (60, 16)
    found = reidlib.embed_photos(paths_in(people), lambda photos: np.stack(photos).mean(axis=(1, 2)))
    np.testing.assert_allclose(found, [np.mean(Image.open(path), axis=(0, 1)) for path in paths_in(people)], rtol=1e-6)
    assert not cache_folder.exists()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda photos: [[1.0]], "1 rows for 16 photographs"),
        (lambda photos: np.full((len(photos), 2), np.nan), "NaN"),
        ("mine.pth", "a pickle"),
    ],
)
def test_what_is_no_network_is_refused(people, model, message):
    with pytest.raises(reidlib.InputError, match=message):
        reidlib.embed_photos(paths_in(people), model)


@pytest.mark.parametrize("shape", [("batch", 3, 16, 8), (1, 3, 16, 8), (7, 3, 16, 8)])
def test_an_onnx_file_gives_its_own_output(people, network, shape):
    inputs = np.array([pixels(path) for path in paths_in(people)]).transpose(0, 3, 1, 2)
    found = reidlib.embed_photos(paths_in(people), network(shape=shape))
    np.testing.assert_allclose(found, inputs.reshape(60, -1) @ matrix(0), atol=1e-4)


def test_sizes_of_onnx_files(people, network):
    free = network("free.onnx", ("batch", 3, "height", "width"))
    assert reidlib.embed_photos(paths_in(people), free, size=(16, 8)).shape == (60, 48)
    assert reidlib.embed_photos(paths_in(people), network(), size=32).shape == (60, 48)  # it keeps its own
    for model, size, message in [
        (free, None, "choose one with --size"),
        (free, 32, "free.onnx failed"),
        (network("last.onnx", ("batch", 16, 8, 3)), None, "must take RGB images as"),
        (free, "0x5", "like 154 or 256x128"),
    ]:
        with pytest.raises(reidlib.InputError, match=message):
            reidlib.embed_photos(paths_in(people), model, size=size)


def test_side_by_side_at_unit_length_from_one_decoding(people, network, decoded):
    models = [network("a.onnx"), network("b.onnx", seed=1)]
    both = reidlib.embed_photos(paths_in(people), models)
    assert len(decoded) == 60
    parts = [reidlib.embed_photos(paths_in(people), model) for model in models]
    assert len(decoded) == 60
    np.testing.assert_allclose(both, np.hstack([x / np.linalg.norm(x, axis=1)[:, None] for x in parts]), atol=1e-6)


@pytest.mark.parametrize("external", [False, True])
def test_the_cache_follows_content_and_weights(people, network, decoded, cache_folder, external):
    model = network(external=external)
    first = reidlib.embed_photos(paths_in(people), model)
    moved = people.rename(people.with_name("moved"))
    np.testing.assert_array_equal(reidlib.embed_photos(paths_in(moved), model), first)
    assert len(decoded) == 60
    Image.new("RGB", (8, 16)).save(paths_in(moved)[0])
    for file in cache_folder.rglob("*.npy"):
        if np.array_equal(np.load(file), first[1]):
            file.write_bytes(file.read_bytes()[:150])
    np.testing.assert_allclose(reidlib.embed_photos(paths_in(moved), model)[1:], first[1:], atol=1e-4)
    assert len(decoded) == 62
    reidlib.embed_photos(paths_in(moved), network(seed=1, external=external))
    assert len(decoded) == 122


def test_the_cache_switched_off_or_unwritable(people, network, cli, cache_folder, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REIDLIB_CACHE", "off")
    assert cli("embed", people, "--model", network())[0] == 0
    reidlib.embed_photos(paths_in(people), network())
    assert not cache_folder.exists()
    assert not list(tmp_path.rglob("*.npy"))
    monkeypatch.setenv("REIDLIB_CACHE", str(tmp_path / "features.npz"))
    with pytest.warns(reidlib.InputWarning, match="not kept for next time"):
        assert len(reidlib.embed_photos(paths_in(people), network())) == 60


@pytest.mark.parametrize("gallery", ["known.npz", "known.index"])
def test_search_uses_the_recorded_network_and_refuses_another(people, network, cli, tmp_path, monkeypatch, gallery):
    monkeypatch.chdir(tmp_path)
    assert cli("embed", people, "--model", network(), "--out", "known.npz")[0] == 0
    assert cli("search", "known.npz", people, "--save-index", "known.index")[0] == 0
    (record,) = reidlib.load("known.npz").made_by
    assert (record["model"], record["size"], len(record["sha256"])) == ("net.onnx", [16, 8], 64)
    status, out, _ = cli("search", gallery, people, "--top", 1, "--json")
    assert status == 0
    assert all(query["query"] == query["hits"][0]["gallery"] for query in json.loads(out)["queries"])

    other = network("other.onnx", seed=1)
    assert cli("embed", people, "--model", other, "--out", "other.npz")[0] == 0
    for arguments in ([people, "--model", other], ["other.npz"]):
        assert "embed both with one network" in cli("search", gallery, *arguments)[2]
    shutil.move("net.onnx", "moved.onnx")
    assert "net.onnx: no such file" in cli("search", gallery, people)[2]
    assert cli("search", gallery, people, "--model", "moved.onnx")[0] == 0


def test_corrupt_photographs_are_all_named_and_can_be_skipped(people, network, cli, tmp_path):
    victims = paths_in(people)[3], paths_in(people)[50]
    for victim in victims:
        victim.write_bytes(victim.read_bytes()[:100])
    (people / "notes.txt").touch()
    command = "embed", people, "--model", network(), "--out", tmp_path / "a.npz"
    status, _, err = cli(*command)
    assert status == 1
    assert all(victim.name in err.splitlines()[-1] for victim in victims)
    status, _, err = cli(*command, "--skip-unreadable")
    assert "photographs read: 58; files skipped: 2 .png, 1 .txt" in err
    data = reidlib.load(tmp_path / "a.npz").gallery
    expected = reidlib.embed_photos([people / name for name in data.files], network())
    np.testing.assert_array_equal(data.features, expected)


def test_features_among_the_photographs(people, network, cli, refusal):
    assert cli("embed", people, "--model", network(), "--out", people / "old.npz")[0] == 0
    assert "both photographs and old.npz" in refusal("cluster", people)
    assert "old.npz; reading the features" in cli("evaluate", people)[2]


def test_a_learnt_metric_is_scored_on_other_individuals(people, network, cli):
    status, out, _ = cli("evaluate", people, "--model", network(), "--json")
    assert (status, json.loads(out)["queries"]) == (0, 60)
    status, out, err = cli("evaluate", people, "--model", network(), "--json", "--metric", "xqda", "--by", "id")
    assert (status, json.loads(out)["queries"], len(json.loads(out)["by"])) == (0, 30, 5)
    assert "half of the individuals" in err


def test_other_columns_and_the_same_day(people, network, cli, tmp_path):
    rows = [
        f"{path.relative_to(people)},{path.parent.name},2025-04-0{1 + row % 2} 09:{row:02},"
        + ("sun" if row % 3 else "rain")
        for row, path in enumerate(paths_in(people))
    ]
    (people / "images.csv").write_text("\n".join(["file,id,date,weather", *rows]))
    assert cli("embed", people, "--model", network(), "--out", tmp_path / "a.npz")[0] == 0
    for source in ([tmp_path / "a.npz"], [people, "--model", network()]):
        _, out, err = cli("evaluate", *source, "--by", "date", "--json")
        assert list(json.loads(out)["by"]) == ["2025-04-01", "2025-04-02"]
        assert "60 of 60 queries have a match from the same day" in err
        assert "warning" not in err
        _, out, err = cli("evaluate", *source, "--camera-from", "date", "--by", "weather", "--metric", "pca", "--json")
        assert {name: part["queries"] for name, part in json.loads(out)["by"].items()} == {"rain": 10, "sun": 20}
        assert "same day" not in err


def test_dates_from_exif(people, network, cli, tmp_path):
    exif = Image.Exif()
    exif[0x0132] = "2026:01:01 00:00:00"
    exif.get_ifd(0x8769)[0x9003] = "2025:04:01 09:30:00"
    Image.new("RGB", (8, 16)).save(people / "a.jpg", exif=exif)
    exif.get_ifd(0x8769)[0x9003] = "    :  :     :  :  "
    Image.new("RGB", (8, 16), "red").save(people / "b.jpg", exif=exif)
    assert cli("embed", people, "--model", network(), "--out", tmp_path / "a.npz")[0] == 0
    assert reidlib.load(tmp_path / "a.npz").gallery.dates[:3].tolist() == ["2025-04-01", "unknown", "unknown"]


def test_folders_to_names_by_photograph_and_by_visit(people, network, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for person, visit in ("p0102", "monday"), ("p0105", "friday"):
        Path("new", visit).mkdir(parents=True)
        for number, path in enumerate(paths_in(people / person)[:2]):
            shutil.copy(path, f"new/{visit}/IMG_{number}.png")
    command = "search", people, "new", "--model", network(), "--names", "names.csv", "--json", "--force"
    status, out, err = cli(*command)
    assert (status, "warning" in err) == (0, False)
    assert [answer["best"] for answer in json.loads(out)["queries"]] == ["p0105", "p0105", "p0102", "p0102"]
    answers = json.loads(cli(*command, "--tracks")[1])["queries"]
    assert [(answer["query"], answer["name"]) for answer in answers] == [("friday", "p0105"), ("monday", "p0102")]

    before = Path("names.csv").read_bytes()
    Path("new/empty.jpg").touch()
    assert cli(*command)[0] == 1
    assert Path("names.csv").read_bytes() == before


def test_a_network_that_has_nothing_to_run_on_is_mentioned(people, network, cli, tmp_path):
    assert cli("embed", people, "--model", network(), "--out", tmp_path / "a.npz")[0] == 0
    assert "has features already" in cli("evaluate", tmp_path / "a.npz", "--model", "resnet50")[2]


@pytest.mark.parametrize(
    ("header", "box", "blank"),
    [
        ("x,y,w,h", "4,10,16,30", ",,,"),
        ("X1,Y1,X2,Y2", "4,10,20,40.2", ",,,"),
        ("bbox_left,bbox_top,bbox_width,bbox_height", "4,10,16,30", ",,,"),
        ("bbox", '"[4.0, 10.0, 16.0, 30.0]"', ""),
    ],
)
def test_a_box_crops(people, network, cli, tmp_path, header, box, blank):
    path = paths_in(people)[0]
    Image.open(path).crop((4, 10, 20, 40)).save(tmp_path / "cropped.png")
    (people / "images.csv").write_text(f"file,id,{header}\n{path.name},a,{box}\n{path.name},b,{blank}\n")
    assert cli("embed", people, "--model", network(), "--out", tmp_path / "a.npz")[0] == 0
    expected = reidlib.embed_photos([tmp_path / "cropped.png", path], network())
    np.testing.assert_allclose(reidlib.load(tmp_path / "a.npz").gallery.features, expected, atol=1e-4)
    (people / "images.csv").write_text(f"file,id,x,y,w,h\n{path.name},a,0.1,0.1,0.5,0.5\n")
    assert "give boxes in pixels" in cli("evaluate", people, "--model", network())[2]


@pytest.mark.filterwarnings("error")
def test_a_palette_with_transparency_raises_no_warning(tmp_path):
    Image.new("RGB", (8, 8), "red").quantize().save(tmp_path / "a.png", transparency=b"\x80")
    assert reidlib.embed_photos(tmp_path / "a.png", lambda photos: [photos[0].getpixel((0, 0))]).tolist() == [
        [255, 0, 0]
    ]


@pytest.mark.parametrize("suffix", [".heic", ".avif", ".gif", ".jfif"])
def test_further_formats(tmp_path, suffix):
    if suffix == ".heic":
        pytest.importorskip("pillow_heif", reason="the extras are not installed").register_heif_opener()
    Image.new("RGB", (64, 64), (200, 100, 50)).save(tmp_path / f"a{suffix}")
    found = reidlib.embed_photos(tmp_path / f"a{suffix}", lambda photos: [photos[0].getpixel((9, 9))])
    np.testing.assert_allclose(found, [[200, 100, 50]], atol=4)
