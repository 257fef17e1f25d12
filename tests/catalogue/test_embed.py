"""Photographs to features to scores, on the drawn pedestrians. Downloads timm's ResNet-18."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import reidlib
from reidlib.checks.files import hash_of
from reidlib.commands.main import main
from reidlib.core.synthetic import drawn_pedestrians

pytest.importorskip("timm", reason="the embed extra is not installed")

import timm
import torch
from huggingface_hub import errors
from safetensors.torch import load_file, save_file

from reidlib.catalogue import timm_models, training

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
    command = "embed", photos, "--fine-tune", "--steps", 5, "--size", "16x8", "--out"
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


@pytest.fixture(scope="module")
def tuned(photos, tmp_path_factory):
    """A folder with known/, of six individuals and two photographs of nobody, and a.safetensors that saw three."""
    root = tmp_path_factory.mktemp("tuned")
    for row, path in enumerate(sorted((photos / "bounding_box_test").iterdir())[:38]):
        folder = root / "known" / (f"person{path.name[:4]}" if row < 36 else "unknown")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / f"{row}.png")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REIDLIB_CACHE", "off")
        assert main(["embed", f"{root}/known", "--fine-tune", "--steps=1", "--size=32x16", f"--out={root}/a.npz"]) == 0
    return root


def test_a_labelled_folder_is_fine_tuned_on_half_of_its_individuals(tuned, cli):
    stored = np.load(tuned / "a.npz")
    assert (len(stored["train_ids"]), len(stored["ids"])) == (18, 20)
    assert set(stored["train_ids"]).isdisjoint(stored["ids"])
    assert (stored["train_seen"].all(), stored["seen"].any()) == (True, False)
    for secret in (b"person0", b"known", tuned.name.encode()):
        assert secret not in (tuned / "a.safetensors").read_bytes()
    status, _, err = cli("search", tuned / "a.npz", tuned / "known")
    assert (status, "a.safetensors" in err, "resnet18 (32x16" in err) == (0, True, True)


def test_a_score_uses_only_those_whom_the_weights_did_not_see(tuned, cli):
    held_out = json.loads(cli("evaluate", tuned / "a.npz", "--json")[1])
    again = json.loads(cli("evaluate", tuned / "known", "--weights", tuned / "a.safetensors", "--json")[1])
    assert (again["queries"], again["mAP"]) == (18, pytest.approx(held_out["mAP"]))


def test_the_trained_are_known_again_after_renaming_and_in_new_photographs(tuned, photos, cli, tmp_path):
    known = shutil.copytree(tuned / "known", tmp_path / "known")
    renamed, replaced, swapped = (known / name for name in np.unique(np.load(tuned / "a.npz")["train_ids"]))
    stranger = known / np.load(tuned / "a.npz")["ids"][0]
    new, newer = sorted((photos / "query").iterdir())[:2]
    shutil.copy(new, renamed.rename(known / "Ada"))
    shutil.rmtree(replaced)
    replaced.mkdir()
    shutil.copy(newer, replaced)
    swapped.rename(known / "Bo")
    stranger.rename(swapped)
    assert cli("embed", known, "--weights", tuned / "a.safetensors", "--out", tmp_path / "a.npz")[0] == 0
    stored = np.load(tmp_path / "a.npz")
    np.testing.assert_array_equal(stored["seen"], np.isin(stored["ids"], ["Ada", "Bo", replaced.name]))


def test_further_fine_tuning_remembers_and_numbers_may_start_afresh_in_the_training_set(tuned, photos, cli, tmp_path):
    pictures = iter(sorted((photos / "bounding_box_train").iterdir()))
    for name in ("train/0", "train/1", "query/0", "query/1", "gallery/0", "gallery/1"):
        (tmp_path / "set" / name).mkdir(parents=True)
        shutil.copy(next(pictures), tmp_path / "set" / name / f"{name[0]}{name[-1]}.png")
    flags = "--fine-tune", "--steps=1", "--weights", tuned / "a.safetensors"
    assert cli("embed", tmp_path / "set", *flags, "--out", tmp_path / "b.npz")[0] == 0
    stored = np.load(tmp_path / "b.npz")
    assert [stored[f"{split}_seen"].sum() for split in ("train", "query", "gallery")] == [2, 0, 0]
    assert cli("embed", tuned / "known", "--weights", tmp_path / "b.safetensors", "--out", tmp_path / "c.npz")[0] == 0
    assert np.load(tmp_path / "c.npz")["seen"].sum() == 18


@pytest.mark.parametrize(
    ("model", "size", "width"),
    [("resnet50", None, 2048), ("mobilenetv3_small_100", None, 8 * 48), ("resnet18", (96, 48), 2048)],
)
def test_stripes_are_adaptive_pooling_even_where_that_is_missing(monkeypatch, model, size, width):
    """At 96 pixels, 6 rows make 8 stripes, which Apple's MPS refuses, as its autocast once did."""
    embedder = timm_models.Embedder(model, size, partial(timm.create_model, model)).eval()
    images = torch.randint(256, (2, 3, *embedder.size), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    maps = embedder.backbone((images - embedder.mean) / embedder.deviation)[0]
    expected = embedder.neck(torch.adaptive_avg_pool1d(maps.mean(dim=3), embedder.stripes).transpose(1, 2).flatten(1))
    monkeypatch.delattr(torch.nn.functional, "adaptive_avg_pool1d")
    monkeypatch.delattr(torch, "autocast")
    assert expected.shape == (2, width)
    torch.testing.assert_close(embedder(images), expected)


def test_features_are_computed_in_float32_and_the_callers_precision_is_left_alone():
    convolutions = torch.backends.cudnn.conv

    def settings():
        with torch.backends.flags(fp32_precision="ieee"):
            following = convolutions.fp32_precision
        return convolutions.fp32_precision, following

    before = settings()
    assert timm_models.infer(lambda _: torch.tensor(convolutions.fp32_precision == "ieee"), None)
    assert (settings(), before[0]) == (before, "tf32")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Saves a model with seeded weights in a folder, which stands in for the hub, and returns it."""
    folder = tmp_path / "hub"

    def download(repo_id, filename, **_):
        if not (folder / filename).exists():
            raise errors.LocalEntryNotFoundError("offline")
        return str(folder / filename)

    for module in (timm_models, timm.models._hub):
        monkeypatch.setattr(module, "hf_hub_download", download)

    def save(name, safetensors=True):
        torch.manual_seed(0)
        timm.models._hub.save_for_hf(timm.create_model(name), folder, safe_serialization=safetensors)
        return folder

    return save


@pytest.fixture
def three(photos):
    return sorted((photos / "query").iterdir())[:3]


def seeded(name, **settings):
    torch.manual_seed(0)
    return timm.create_model(name, **settings).eval()


@pytest.mark.parametrize("safetensors", [True, False])
@pytest.mark.parametrize("name", ["test_vit3", "hf-hub:a/b", "hf_hub:a/b", "local-dir:{}"])
def test_a_transformer_sees_the_whole_photograph(three, hub, name, safetensors):
    name = name.format(hub("test_vit3", safetensors))
    model = seeded("test_vit3")
    whole = np.stack([Image.open(path).resize((160, 160), Image.Resampling.BICUBIC) for path in three])
    inputs = torch.tensor(whole / 127.5 - 1, dtype=torch.float32).permute(0, 3, 1, 2)
    expected = model.forward_head(model.forward_features(inputs), pre_logits=True)
    np.testing.assert_allclose(reidlib.embed_photos(three, name), expected.detach(), atol=1e-4)


def test_an_old_gallery_keeps_its_centre_crop(three, hub, cli, tmp_path):
    folder = hub("test_vit3")
    model = timm.create_model("test_vit3", pretrained=True, num_classes=0, img_size=(64, 32)).eval()
    crop = timm.data.create_transform(**timm.data.resolve_model_data_config(model) | {"input_size": (3, 64, 32)})
    old = model(torch.stack([crop(Image.open(path)) for path in three]))
    record = {"model": "test_vit3", "file": None, "sha256": hash_of(folder / "model.safetensors"), "size": [64, 32]}
    reidlib.Dataset.from_arrays(features=old, ids=[1, 2, 3], made_by=[record], save_to=tmp_path / "old.npz")
    _, out, err = cli("search", tmp_path / "old.npz", three[0], "--json")
    assert json.loads(out)["queries"][0]["hits"][0]["distance"] < 1e-6
    assert "only the centre of each photograph" in err
    assert cli("embed", three[0], "--model", "test_vit3", "--size", "64x32", "--out", tmp_path / "new.npz")[0] == 0
    assert "uncropped" in cli("search", tmp_path / "old.npz", tmp_path / "new.npz")[2]


def test_a_local_folder_is_recorded_by_a_relative_path(three, hub, cli, tmp_path):
    assert cli("embed", three[0], "--model", f"local-dir:{hub('test_vit3')}", "--out", tmp_path / "a.npz")[0] == 0
    assert tmp_path.name not in np.load(tmp_path / "a.npz")["made_by"].item()
    assert cli("search", tmp_path / "a.npz", three[1])[0] == 0


def test_stripes_of_a_feature_map_whose_channels_come_last(three, hub):
    hub("test_mambaout")
    model = seeded("test_mambaout", features_only=True, out_indices=[-2])
    pixels = np.stack([Image.open(path).resize((48, 128), Image.Resampling.BILINEAR) for path in three]) / 255
    inputs = torch.tensor((pixels - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]).permute(0, 3, 1, 2)
    (maps,) = model(inputs.float())
    assert maps.shape == (3, 8, 3, 48)
    found = reidlib.embed_photos(three, "test_mambaout", mirror=False)
    np.testing.assert_allclose(found, maps.mean(dim=2).flatten(1).detach(), atol=1e-4)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda weights: {f"backbone.{name}": tensor for name, tensor in weights.items()},
        lambda weights: {name: tensor for name, tensor in weights.items() if not name.startswith("layer2")},
        lambda weights: {name: tensor for name, tensor in weights.items() if name != "bn1.running_var"},
    ],
)
def test_weights_that_do_not_fill_the_model_are_refused(three, hub, cache_folder, spoil):
    file = hub("test_resnet") / "model.safetensors"
    save_file(spoil(load_file(file)), file)
    with pytest.raises(reidlib.InputError, match=r"lacks \d+ of the model's"):
        reidlib.embed_photos(three, f"local-dir:{file.parent}")
    assert not list(cache_folder.rglob("*.npy"))


def test_a_pickle_that_would_run_code_is_refused(three, hub, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    folder = hub("test_resnet", safetensors=False)
    torch.save({"weight": Trap()}, folder / "pytorch_model.bin")
    with pytest.raises(reidlib.InputError, match="unsafe to load"):
        reidlib.embed_photos(three, f"local-dir:{folder}")
    assert not (tmp_path / "ran").exists()


def test_offline_the_advice_is_not_another_download(three, hub):
    with pytest.raises(reidlib.InputError, match=r"resnet18 has not been downloaded.*once online"):
        reidlib.embed_photos(three)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "resnet19"], "name a timm model such as resnet18"),
        (["--device", "cuda:99"], "cannot use the device 'cuda:99'"),
        (["--weights", "mine.pth"], "is a pickle"),
        (["--weights", "model.pth.tar"], "is a pickle"),
        (["--weights", "other.safetensors"], "not weights that reidlib embed --fine-tune saved"),
        (["--benchmark", "viper", "--fine-tune"], "would see test people"),
        (["--model", "resnet18", "--model", "resnet18", "--fine-tune"], "takes one convolutional"),
    ],
)
def test_what_cannot_run_is_refused(photos, cli, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    save_file({"weight": torch.zeros(1)}, "other.safetensors")
    status, _, err = cli("embed", photos, *flags)
    assert status == 1
    assert message in err.splitlines()[-1]
