"""Photographs to features to scores, on the drawn pedestrians. Downloads timm's ResNet-18."""

import csv
import json
import shlex
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import reidlib
from reidlib.core.synthetic import drawn_pedestrians
from tests.examples import blocks

pytest.importorskip("timm", reason="the embed extra is not installed")

import timm
import torch
from safetensors.torch import save_file

from reidlib.catalogue import striped, timm_models, training

FOLDERS = {"train": "bounding_box_train", "query": "query", "gallery": "bounding_box_test"}
SMALL = "--size", "64x24"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Two fifths of the drawn pedestrians, laid out as Market-1501 is. No test changes them."""
    data, drawings = drawn_pedestrians()
    root = tmp_path_factory.mktemp("photos")
    for split, folder in FOLDERS.items():
        (root / folder).mkdir()
        files = getattr(data, split).files
        for name in files[: len(files) * 2 // 5]:
            Image.fromarray(drawings[name]).save(root / folder / name)
    return root


def features(path):
    return reidlib.load(path).gallery.features


def test_fine_tuning_helps_and_its_weights_can_be_used_again(photos, tmp_path, cli, refusal):
    plain, tuned, again = (tmp_path / f"{name}.npz" for name in ("plain", "tuned", "again"))
    assert cli("embed", photos, "--out", plain, "--device", "cpu", *SMALL)[0] == 0
    assert cli("embed", photos, "--out", tuned, "--fine-tune", "--steps", 40, *SMALL)[0] == 0
    before, after = (json.loads(cli("evaluate", path, "--json")[1]) for path in (plain, tuned))
    assert after["queries"] == 80
    assert after["mAP"] > before["mAP"] + 0.1
    assert cli("embed", photos, "--out", again, "--weights", tmp_path / "tuned.safetensors")[0] == 0
    assert features(again).shape == (240, 2048)
    np.testing.assert_allclose(features(again), features(tuned), atol=1e-5)
    assert "--force" in refusal("embed", photos, "--out", plain)
    tuned.unlink()
    assert "tuned.safetensors exists" in refusal("embed", photos, "--out", tuned, "--fine-tune")


def test_a_resumed_run_is_the_same_run(photos, tmp_path, cli, monkeypatch):
    command = "embed", photos, "--fine-tune", "--steps", 5, *SMALL, "--out"
    assert cli(*command, tmp_path / "whole.npz")[0] == 0
    draw, batches = training._pairs, []

    def interrupted_once(*arguments):
        batches.append(draw(*arguments))
        if len(batches) == 4:
            raise KeyboardInterrupt
        return batches[-1]

    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(training, "_pairs", interrupted_once)
    assert cli(*command, tmp_path / "resumed.npz")[0] == 130
    assert "Resuming" in cli(*command, tmp_path / "resumed.npz")[2]
    assert len(batches) == 6
    np.testing.assert_allclose(features(tmp_path / "resumed.npz"), features(tmp_path / "whole.npz"), atol=1e-5)
    assert not list(tmp_path.glob("*unfinished*"))


def test_a_corrupt_photograph_is_named_before_training(photos, tmp_path, cli):
    photos = shutil.copytree(photos, tmp_path / "photos")
    victim = max((photos / "bounding_box_test").iterdir())
    victim.write_bytes(victim.read_bytes()[:200])
    status, _, err = cli("embed", photos, "--fine-tune", "--out", tmp_path / "a.npz")
    assert status == 1
    assert victim.name in err.splitlines()[-1]
    assert "training" not in err


def test_a_labelled_folder_is_fine_tuned_on_half_of_its_individuals(photos, tmp_path, cli):
    for path in sorted((photos / "bounding_box_test").iterdir())[:36]:
        (tmp_path / "pool" / path.name[:4]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "pool" / path.name[:4])
    command = "embed", tmp_path / "pool", "--fine-tune", "--steps", 1, "--size", "64x32", "--out", tmp_path / "a.npz"
    assert cli(*command)[0] == 0
    data = reidlib.load(tmp_path / "a.npz")
    assert (len(data.train), len(data.gallery), data.one_pool) == (18, 18, True)
    assert set(data.train.ids).isdisjoint(data.gallery.ids)
    status, _, err = cli("evaluate", tmp_path / "pool", "--weights", tmp_path / "a.safetensors")
    assert (status, "flatter any score" in err) == (0, True)
    status, _, err = cli("search", tmp_path / "a.npz", tmp_path / "pool")
    assert status == 0
    assert "a.safetensors" in err
    assert "resnet18 (64x32" in err


@pytest.mark.parametrize(
    ("model", "size", "width"),
    [("resnet50", None, 2048), ("mobilenetv3_small_100", None, 8 * 48), ("resnet18", (96, 48), 2048)],
)
def test_stripes_are_adaptive_pooling_even_where_that_is_missing(monkeypatch, model, size, width):
    """At 96 pixels, 6 rows make 8 stripes, which Apple's MPS refuses, as its autocast once did."""
    embedder = striped.Embedder(model, size, partial(timm.create_model, model)).eval()
    images = torch.randint(256, (2, *embedder.size, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    maps = embedder.backbone((images.permute(0, 3, 1, 2) - embedder.mean) / embedder.deviation)[0]
    expected = embedder.neck(torch.adaptive_avg_pool1d(maps.mean(dim=3), embedder.stripes).transpose(1, 2).flatten(1))
    monkeypatch.delattr(torch.nn.functional, "adaptive_avg_pool1d")
    monkeypatch.delattr(torch, "autocast")
    assert expected.shape == (2, width)
    torch.testing.assert_close(embedder(images), expected)


def test_the_callers_precision_still_reaches_the_convolutions(photos):
    reidlib.embed_photos(min((photos / "query").iterdir()))
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"
    assert striped.infer(lambda _: torch.tensor(torch.backends.cudnn.conv.fp32_precision == "ieee"), None)
    with torch.backends.flags(fp32_precision="ieee"):
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"


@pytest.mark.parametrize(("name", "size"), [("test_vit3", None), ("test_vit3", (64, 32)), ("hf-hub:a/b", None)])
def test_a_transformer_gives_timms_own_output(photos, tmp_path, monkeypatch, name, size):
    """With seeded weights, in a folder that stands in for the hub."""
    torch.manual_seed(0)
    timm.models._hub.save_for_hf(timm.create_model("test_vit3"), tmp_path, safe_serialization=True)
    for module in (timm_models, timm.models._hub):
        monkeypatch.setattr(module, "hf_hub_download", lambda repo_id, filename, **_: str(tmp_path / filename))
    model = timm.create_model("test_vit3", pretrained=True, num_classes=0, img_size=size).eval()
    config = timm.data.resolve_model_data_config(model) | ({"input_size": (3, *size)} if size else {})
    paths = sorted((photos / "query").iterdir())[:3]
    expected = model(torch.stack([timm.data.create_transform(**config)(Image.open(path)) for path in paths]))
    np.testing.assert_allclose(reidlib.embed_photos(paths, name, size=size), expected.detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "resnet19"], "name a timm model such as resnet18"),
        (["--device", "cuda:99"], "cannot use the device 'cuda:99'"),
        (["--weights", "mine.pth"], "is a pickle"),
        (["--weights", "model.pth.tar"], "is a pickle"),
        (["--weights", "other.safetensors"], "not weights that reidlib embed --fine-tune saved"),
        (["--model", "resnet18", "--model", "resnet18", "--fine-tune"], "takes one convolutional"),
    ],
)
def test_what_cannot_run_is_refused(photos, cli, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    save_file({"weight": torch.zeros(1)}, "other.safetensors")
    status, _, err = cli("embed", photos, *flags)
    assert status == 1
    assert message in err.splitlines()[-1]


@pytest.fixture
def users_folders(tmp_path, monkeypatch):
    """The folders that the docs speak of, for twelve people."""
    monkeypatch.chdir(tmp_path)
    data, drawings = drawn_pedestrians()
    people = data.gallery[:72]
    for number, (name, person) in enumerate(zip(people.files, people.ids, strict=True)):
        for folder in ["new", f"visits/visit {person}"] if number % 6 == 0 else ["photos", f"known/person {person}"]:
            Path(folder).mkdir(parents=True, exist_ok=True)
            Image.fromarray(drawings[name]).save(Path(folder, name))
    Path("decisions.csv").write_text(f"image,id\n{people.files[1]},Ada\n")
    return people


def test_the_page_on_working_without_labels(users_folders, cli):
    for line in "".join(blocks("docs/without-labels.md", "sh")).splitlines():
        arguments = shlex.split(line.replace("--steps 500", "--steps 1 --size 32"), comments=True)
        assert cli(*arguments[1:])[0] == 0, line
    exec("\n".join(blocks("docs/without-labels.md", "python") + blocks("docs/networks.md", "python")), {})
    groups, hits, names, visits = (
        list(csv.DictReader(Path(f"{name}.csv").read_text("utf-8-sig").splitlines()))
        for name in ("groups", "hits", "names", "visits")
    )
    assert [row["image"] for row in groups] == sorted(path.name for path in Path("photos").iterdir())
    assert Path("sorted/Ada", users_folders.files[1]).exists()
    truth = [f"person {person}" for person in users_folders.ids[::6]]
    for found in (
        [row["id"] for row in hits if row["rank"] == "1"],
        *([row["best"] for row in t] for t in (names, visits)),
    ):
        assert np.equal(found, truth).sum() >= 6
