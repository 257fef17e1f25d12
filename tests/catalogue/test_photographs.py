"""Photographs to features through functions and ONNX files, which need no PyTorch."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import reidlib
from reidlib.catalogue import features
from reidlib.core.synthetic import drawn_pedestrians
from tests.examples import blocks

pytestmark = pytest.mark.filterwarnings("error::reidlib.InputWarning")

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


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
    """Writes an ONNX file that multiplies the pixels by a seeded matrix, after the steps `first`."""
    onnx = pytest.importorskip("onnx", reason="the onnx extra is not installed")
    pytest.importorskip("onnxruntime", reason="the onnx extra is not installed")
    make, tensor = onnx.helper, onnx.numpy_helper.from_array

    def write(name="net.onnx", shape=("batch", 3, 16, 8), seed=0, side_file=None, first=(), dtype="f4", weights=None):
        """A step is an operator, its constant inputs, and perhaps its attributes."""
        last = ("MatMul", matrix(seed)) if weights is None else ("Gemm", *weights)
        nodes, constants = [], []
        for place, (operator, *rest) in enumerate([*first, ("Cast", {"to": 1}), ("Flatten",), last]):
            attributes = rest.pop() if rest and isinstance(rest[-1], dict) else {}
            own = [tensor(np.asarray(value), f"c{place}.{number}") for number, value in enumerate(rest)]
            inputs = [f"x{place}", *(constant.name for constant in own)]
            nodes.append(make.make_node(operator, inputs, [f"x{place + 1}"], **attributes))
            constants += own
        given = make.make_tensor_value_info("x0", make.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        graph = make.make_graph(
            nodes, "net", [given], [make.make_tensor_value_info(f"x{len(nodes)}", 1, None)], constants
        )
        model = make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)])
        if side_file:
            (tmp_path / side_file).parent.mkdir(exist_ok=True)
            (tmp_path / side_file).unlink(missing_ok=True)
        onnx.save(model, tmp_path / name, save_as_external_data=bool(side_file), location=side_file)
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


def pixels(paths):
    """RGB from 0 to 255, of shape (images, 3, 16, 8)."""
    return np.array([Image.open(path).resize((8, 16), Image.Resampling.BILINEAR) for path in paths]).transpose(
        0, 3, 1, 2
    )


def by_channel(values, dtype="f4"):
    return np.asarray(values, dtype).reshape(3, 1, 1)


def normalised(paths):
    return (pixels(paths) / 255 - by_channel(MEAN)) / by_channel(DEVIATION)


def output(inputs):
    return inputs.reshape(len(inputs), -1) @ matrix(0)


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
    found = reidlib.embed_photos(paths_in(people), network(shape=shape))
    np.testing.assert_allclose(found, output(normalised(paths_in(people))), atol=1e-4)


FAST_REID = [("Sub", by_channel(255 * MEAN)), ("Div", by_channel(255 * DEVIATION))]
FROM_ONE = [("Sub", by_channel(MEAN)), ("Div", by_channel(DEVIATION))]
TO_FLOAT, CHANNELS_FIRST = ("Cast", {"to": 1}), ("Transpose", {"perm": [0, 3, 1, 2]})
SCALES, SHIFTS = np.float32(1 / (255 * DEVIATION)), np.float32(-MEAN / DEVIATION)
ONES, LAST = np.ones(3, "f4"), (1, 16, 8, 3)
GRAPHS = {
    "fast-reid": ({"first": FAST_REID}, "0-255,rgb"),
    "multiplying": ({"first": [("Mul", by_channel(SCALES)), ("Add", by_channel(SHIFTS))]}, "0-255,rgb"),
    "in two steps": ({"first": [("Div", np.float32(255)), *FROM_ONE]}, "0-255,rgb"),
    "by a convolution": ({"first": [("Conv", np.diag(SCALES).reshape(3, 3, 1, 1), SHIFTS)]}, "0-255,rgb"),
    "by batch norm": ({"first": [("BatchNormalization", SCALES, SHIFTS, 0 * ONES, ONES)]}, "0-255,rgb"),
    "from 0 to 1": ({"first": FROM_ONE}, "0-1,rgb"),
    "up and down": ({"first": [("Mul", np.float32(255)), *FAST_REID]}, "0-1,rgb"),
    "from BGR": ({"first": [("Gather", [2, 1, 0], {"axis": 1}), *FAST_REID]}, "0-255,bgr"),
    "bytes": ({"first": [TO_FLOAT, CHANNELS_FIRST, *FAST_REID], "dtype": "u1", "shape": LAST}, "0-255,rgb"),
    "channels last": ({"first": [CHANNELS_FIRST], "shape": LAST}, "imagenet,rgb"),
    "float16": ({"dtype": "f2"}, "imagenet,rgb"),
    "float16 from 255": ({"first": [(name, x.astype("f2")) for name, x in FAST_REID], "dtype": "f2"}, "0-255,rgb"),
    "float64": ({"dtype": "f8"}, "imagenet,rgb"),
    "with a side file": ({"first": FAST_REID, "side_file": "w.bin"}, "0-255,rgb"),
}


@pytest.mark.parametrize("kind", GRAPHS)
def test_pixels_are_normalised_once_whatever_the_graph_does_itself(originals, network, cli, tmp_path, kind):
    settings, choice = GRAPHS[kind]
    folder = min(originals.iterdir())
    status, _, err = cli("embed", folder, "--model", network(**settings), "--out", tmp_path / "a.npz")
    assert (status, f"pixels {choice}" in err) == (0, True)
    stored = np.load(tmp_path / "a.npz")
    assert json.loads(stored["made_by"].item())[0]["pixels"] == choice
    tolerance = 0.1 if "float16" in kind else 1e-3
    np.testing.assert_allclose(stored["features"], output(normalised(paths_in(folder))), atol=tolerance)


def test_a_graph_whose_range_is_unclear_needs_it_stated(originals, network):
    paths = paths_in(originals)[:3]
    weights = np.repeat(SCALES, 128)[:, None] * matrix(0), np.repeat(SHIFTS, 128) @ matrix(0)
    folded, odd = network("folded.onnx", weights=weights), network("odd.onnx", first=[("Sub", np.float32(20))])
    for model in (folded, odd):
        with pytest.raises(reidlib.InputError, match="state that with --pixels"):
            reidlib.embed_photos(paths, model)
    np.testing.assert_allclose(
        reidlib.embed_photos(paths, folded, pixels="0-255"), output(normalised(paths)), atol=1e-3
    )
    biased = network("biased.onnx", weights=(matrix(0), np.full(48, 5, "f4")))
    np.testing.assert_allclose(reidlib.embed_photos(paths, biased), output(normalised(paths)) + 5, atol=1e-3)


def test_stated_pixels(originals, network):
    paths = paths_in(originals)[:3]
    raw = pixels(paths).astype(float)
    for stated, inputs in {
        "0-255,BGR": raw[:, ::-1],
        "0-1": raw / 255,
        "signed": raw / 127.5 - 1,
        "bgr": normalised(paths)[:, ::-1],
        "caffe": raw[:, ::-1] - by_channel([103.939, 116.779, 123.68]),
    }.items():
        np.testing.assert_allclose(reidlib.embed_photos(paths, network(), pixels=stated), output(inputs), 1e-4, 1e-2)
    for model, stated, message in [(network(), "0-256", "must be one of"), (np.stack, "0-1", "is for an .onnx file")]:
        with pytest.raises(reidlib.InputError, match=message):
            reidlib.embed_photos(paths, model, pixels=stated)


def test_any_network_can_average_the_mirror_image(originals, network):
    paths = paths_in(originals)[:3]
    plain, both = (reidlib.embed_photos(paths, network(), mirror=mirror) for mirror in (None, True))
    np.testing.assert_allclose(both, (plain + output(normalised(paths)[..., ::-1])) / 2, atol=1e-4)
    rows = reidlib.embed_photos(paths, lambda photos: np.stack(photos)[:, 60, :, 0], mirror=True)
    np.testing.assert_array_equal(rows, rows[:, ::-1])


@pytest.mark.parametrize("flags", [["--mirror"], ["--pixels", "0-1,bgr"]])
def test_the_gallerys_preprocessing_is_recorded_and_never_mixed(people, network, cli, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    assert cli("embed", people, "--model", network(), "--out", "known.npz", *flags)[0] == 0
    assert cli("embed", people, "--model", network(), "--out", "plain.npz")[0] == 0
    answers = json.loads(cli("search", "known.npz", people, "--top", 1, "--json")[1])["queries"]
    assert max(answer["hits"][0]["distance"] for answer in answers) < 0.01
    assert "embed both with one network" in cli("search", "known.npz", "plain.npz")[2]


def test_sizes_of_onnx_files(people, network):
    free = network("free.onnx", ("batch", 3, "height", "width"))
    assert reidlib.embed_photos(paths_in(people), free, size=(16, 8)).shape == (60, 48)
    assert reidlib.embed_photos(paths_in(people), network(), size=32).shape == (60, 48)  # it keeps its own
    for model, size, message in [
        (free, None, "choose one with --size"),
        (free, 32, "failed on an image of 32x32"),
        (network("grey.onnx", ("batch", 1, 48, 8)), None, "must take colour images as"),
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


@pytest.mark.parametrize("side_file", [None, "net.onnx.data", "parts/weights.bin"])
def test_the_cache_follows_content_and_weights(people, network, decoded, cache_folder, side_file):
    model = network(side_file=side_file)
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
    reidlib.embed_photos(paths_in(moved), network(seed=1, side_file=side_file))
    assert len(decoded) == 122


@pytest.mark.filterwarnings("error")
def test_an_interruption_is_quiet_and_keeps_what_was_done(people, network, monkeypatch, cache_folder):
    run, batches = features._run, []

    def interrupted(*arguments):
        if batches:
            raise KeyboardInterrupt
        batches.append(run(*arguments))
        return batches[0]

    monkeypatch.setattr(features, "_run", interrupted)
    monkeypatch.setattr(features, "cores", lambda: 2)
    with pytest.raises(KeyboardInterrupt):
        reidlib.embed_photos(paths_in(people), network())
    assert len(list(cache_folder.rglob("*.npy"))) == features.BATCH


def test_a_damaged_entry_is_computed_again(people, network, decoded, cache_folder):
    first = reidlib.embed_photos(paths_in(people), network())
    flipped, headless, shorter, swapped, other, *_ = sorted(cache_folder.rglob("*.npy"))
    content = bytearray(flipped.read_bytes())
    content[130] ^= 1
    flipped.write_bytes(content)
    headless.write_bytes(headless.read_bytes().replace(b"shape", b"sh{pe"))
    np.save(shorter, np.ones(5, np.float32))
    shutil.copy(other, swapped)
    np.testing.assert_array_equal(reidlib.embed_photos(paths_in(people), network()), first)
    assert len(decoded) == 64


@pytest.mark.parametrize("by_command", [True, False])
def test_the_cache_drops_what_a_folder_no_longer_has(people, network, cli, decoded, cache_folder, tmp_path, by_command):
    def embed(folder, model):
        if by_command:
            assert cli("embed", folder, "--model", model, "--out", tmp_path / "a.npz", "--force")[0] == 0
        else:
            reidlib.embed_photos(paths_in(folder), model)
        return len(list(cache_folder.rglob("*.npy")))

    first, second = network("a.onnx"), network("b.onnx", seed=1)
    gone, emptied, renamed, changed, elsewhere, *_ = sorted(people.iterdir())
    assert embed(elsewhere.rename(tmp_path / "elsewhere"), first) == 6
    assert embed(gone, second) == 12
    shutil.rmtree(gone)
    assert embed(people, first) == 6 + 48
    assert embed(people, second) == 6 + 2 * 48
    for path in paths_in(emptied):
        path.unlink()
    renamed.rename(people / "Ada")
    Image.new("RGB", (8, 16)).save(paths_in(changed)[0])
    decoded.clear()
    assert embed(people, first) == 6 + 42 + 41
    assert len(decoded) == 1
    for file in cache_folder.rglob("*.json"):
        assert "Ada" not in file.read_text() + file.name
        file.write_text("[3")
    assert embed(people, first) == 6 + 42 + 41


def test_photographs_that_move_into_the_catalogue_are_not_embedded_again(people, network, cli, decoded, tmp_path):
    new = tmp_path / "new"
    new.mkdir()
    first, second = (min(people.iterdir()).rename(new / name) for name in "ab")
    command = "search", people, new, "--model", network()
    assert cli(*command)[0] == 0
    first.rename(people / "Ada")
    assert cli(*command)[0] == cli(*command)[0] == 0
    assert (len(decoded), second.exists()) == (60, True)


@pytest.mark.parametrize("word", ["off", "OFF", "0", "false", "False", "no", " off "])
def test_the_cache_switched_off(originals, network, monkeypatch, tmp_path, word):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("REIDLIB_CACHE", word)
    reidlib.embed_photos(paths_in(originals)[0], network())
    assert [path.name for path in tmp_path.iterdir()] == ["net.onnx"]


def test_an_unwritable_cache(people, network, monkeypatch, tmp_path):
    (tmp_path / "features.npz").touch()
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


def test_files_name_their_network_by_a_relative_path(people, network, cli, tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    model, known, index = network("study/net.onnx"), tmp_path / "study/out/known.npz", tmp_path / "study/known.index"
    assert cli("embed", people, "--model", model, "--out", known)[0] == 0
    assert cli("search", known, people, "--save-index", index)[0] == 0
    reidlib.load(known).save(tmp_path / "study/again.npz")
    moved = (tmp_path / "study").rename(tmp_path / "moved")
    for name in ("out/known.npz", "known.index", "again.npz"):
        for encoding in ("utf-8", "utf-32-le"):
            assert tmp_path.name.encode(encoding) not in (moved / name).read_bytes()
        assert cli("search", moved / name, people)[0] == 0


def test_cameras_taken_for_individuals_stop_before_the_embedding(people, network, cli, decoded, tmp_path):
    (tmp_path / "viper").mkdir()
    for name in ("cam_a", "cam_b"):
        min(people.iterdir()).rename(tmp_path / "viper" / name)
    for command in (["evaluate"], ["embed", "--out", tmp_path / "a.npz"]):
        status, _, err = cli(*command, tmp_path / "viper", "--model", network())
        assert (status, "look like cameras" in err, decoded) == (1, True, [])
    assert cli("embed", tmp_path / "viper", "--model", network(), "--out", tmp_path / "a.npz", "--as-given")[0] == 0


def test_a_benchmarks_folder_and_its_feature_file_give_one_score(originals, network, cli, tmp_path):
    for person, folder in enumerate(sorted(originals.iterdir())):
        for camera, path in zip("ab", paths_in(folder)[::3], strict=True):
            (tmp_path / f"VIPeR/cam_{camera}").mkdir(parents=True, exist_ok=True)
            shutil.copy(path, tmp_path / f"VIPeR/cam_{camera}/{person:03}_90.png")
    flags = "--benchmark", "viper", "--model", network()
    assert cli("embed", tmp_path / "VIPeR", *flags, "--out", tmp_path / "a.npz")[0] == 0
    direct = json.loads(cli("evaluate", tmp_path / "VIPeR", *flags, "--json")[1])
    from_file = json.loads(cli("evaluate", tmp_path / "a.npz", "--json")[1])
    assert (from_file["queries"], from_file["mAP"]) == (10, direct["mAP"])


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
    assert "have no features: 2." in cli("evaluate", tmp_path / "a.npz", "--json")[1]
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
    status, out, _ = cli("evaluate", people, "--model", network(), "--json", "--metric", "xqda", "--by", "id")
    assert (status, json.loads(out)["queries"], len(json.loads(out)["by"])) == (0, 30, 5)
    assert "half of the individuals" in out


def test_other_columns_reach_the_feature_file(people, network, cli, tmp_path):
    rows = [
        f"{path.relative_to(people)},{path.parent.name},2025-04-0{1 + row % 2} 09:{row:02},"
        + f"{'sun' if row % 3 else 'rain'},{59 - row}"
        for row, path in enumerate(paths_in(people))
    ]
    (people / "images.csv").write_text("\n".join(["file,id,date,weather,row", *rows]))
    assert cli("embed", people, "--model", network(), "--out", tmp_path / "a.npz")[0] == 0
    pool = reidlib.load(tmp_path / "a.npz").gallery
    np.testing.assert_allclose(pool.features, output(normalised([people / name for name in pool.files])), atol=1e-4)
    for source in ([tmp_path / "a.npz"], [people, "--model", network()]):
        _, out, err = cli("evaluate", *source, "--by", "date", "--json")
        assert list(json.loads(out)["by"]) == ["2025-04-01", "2025-04-02"]
        assert "warning" not in err
        _, out, err = cli("evaluate", *source, "--camera-from", "date", "--by", "weather", "--metric", "pca", "--json")
        assert {name: part["queries"] for name, part in json.loads(out)["by"].items()} == {"rain": 10, "sun": 20}


def test_dates_from_exif(people, network, cli, tmp_path):
    exif = Image.Exif()
    exif[0x0132] = "2026:01:01 00:00:00"
    exif.get_ifd(0x8769)[0x9003] = "2025:04:01 09:30:00"
    Image.new("RGB", (8, 16)).save(people / "a.jpg", exif=exif)
    exif.get_ifd(0x8769)[0x9003] = "    :  :     :  :  "
    Image.new("RGB", (8, 16), "red").save(people / "b.jpg", exif=exif)
    exif.get_ifd(0x8769)[0x9003] = "0000:00:00 00:00:00"
    Image.new("RGB", (8, 16), "blue").save(people / "c.jpg", exif=exif)
    edited = Image.Exif()
    edited[0x0132] = "2026:01:01 00:00:00"
    Image.new("RGB", (8, 16), "green").save(people / "d.jpg", exif=edited)
    command = "embed", people, "--model", network(), "--out", tmp_path / "a.npz", "--force"
    assert cli(*command)[0] == 0
    assert np.load(tmp_path / "a.npz")["dates"][:5].tolist() == ["2025-04-01", "", "", "", ""]
    (people / "images.csv").write_text("file,id,date\na.jpg,Ada,\nd.jpg,Ada,2025-05-02\n")
    assert cli(*command)[0] == 0
    assert np.load(tmp_path / "a.npz")["dates"].tolist() == ["2025-04-01", "2025-05-02"]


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
    np.testing.assert_allclose(np.load(tmp_path / "a.npz")["features"], expected, atol=1e-4)
    assert np.load(tmp_path / "a.npz")["boxes"].tolist() == [[4, 10, 20, 40], [0, 0, 0, 0]]
    (people / "images.csv").write_text(f"file,id,x,y,w,h\n{path.name},a,0.1,0.1,0.5,0.5\n")
    assert "give boxes in pixels" in cli("evaluate", people, "--model", network())[2]


def test_the_manuals_function(people, monkeypatch):
    monkeypatch.chdir(people)
    min(people.iterdir()).rename("photos")
    names = {}
    exec("\n".join(blocks("docs/networks.md", "python")), names)
    assert names["features"].shape == (6, 768)
