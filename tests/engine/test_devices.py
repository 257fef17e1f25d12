"""The search in PyTorch against the one in NumPy. Where there is a GPU, on that too."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import reidlib
from reidlib.engine import devices, space, threads
from tests.engine.test_threads import METHODS
from tests.methods.test_methods import matrix

RANKS_SWAPPED = 0.05  # what rounding can do to the learnt matcher's distances, where two neighbours nearly tie


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture(params=["cpu", "cuda"])
def device(request, torch, monkeypatch):
    """Its name. The test must use it, and leave no product to NumPy."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    from reidlib.engine.pytorch import TorchDevice

    products, product = [], TorchDevice.product
    monkeypatch.setattr(TorchDevice, "product", lambda *given: products.append(1) or product(*given))
    monkeypatch.setattr(devices, "TILE", 70)
    yield request.param
    assert products


@pytest.mark.parametrize("pipeline", METHODS, ids=lambda pipeline: pipeline.flags)
def test_every_method_gives_what_it_does_in_numpy(small, device, pipeline, monkeypatch):
    expected = matrix(pipeline, small)
    tolerance = RANKS_SWAPPED if pipeline.rerank == "learnt" else 2e-5 * expected.max()
    if pipeline.rerank != "learnt":  # which searches on the device, and weighs what it found on the processor
        monkeypatch.delattr(devices.NumPyDevice, "product")
    np.testing.assert_allclose(matrix(replace(pipeline, device=device), small), expected, atol=tolerance)


def test_ties_fall_alike(device):
    query, gallery = np.split(np.random.default_rng(0).integers(3, size=(300, 2)), [50])
    np.testing.assert_array_equal(reidlib.rerank(query, gallery, device=device), reidlib.rerank(query, gallery))


def test_the_other_calls(small, device):
    q, g = small.query.features, small.gallery.features
    gallery = np.vstack([g, small.train.features])
    for call in (
        lambda **on: reidlib.jaccard(g, **on).toarray(),
        lambda **on: reidlib.cluster(g, **on),
        lambda **on: reidlib.GalleryIndex(gallery, **on).distances(q),
    ):
        np.testing.assert_allclose(call(device=device), call(), atol=1e-4)
    there, here = (reidlib.auto(q, g, device=on).pipeline.distances(q, g) for on in (device, None))
    np.testing.assert_allclose(there, here, atol=RANKS_SWAPPED)


def test_the_flag(small, device, cli, tmp_path):
    small.save(file := tmp_path / "a.npz")
    there, here = (json.loads(cli("evaluate", file, "--auto", "--json", *on)[1]) for on in (["--device", device], []))
    assert (there["mAP"], there["flags"]) == (pytest.approx(here["mAP"], abs=1e-3), here["flags"])


def test_tensors_are_taken_as_they_are(small, device, torch):
    q, g = (torch.tensor(split.features, device=device).bfloat16() for split in (small.query, small.gallery))
    found = reidlib.rerank(q.requires_grad_(), g, device=device)
    np.testing.assert_allclose(found, reidlib.rerank(*(x.detach().float().cpu().numpy() for x in (q, g))), atol=1e-4)


def test_a_training_scripts_low_precision_is_neither_used_nor_changed(small, device, torch):
    q, g = small.query.features, small.gallery.features
    exact = reidlib.distances(q, g, device=device)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device):
            np.testing.assert_array_equal(reidlib.distances(q, g, device=device), exact)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_a_precision_that_was_inherited_still_is(small, device, torch):
    switch = torch.backends.mkldnn.matmul
    switch.fp32_precision = "none"
    with torch.backends.flags(fp32_precision="tf32"):
        reidlib.distances(small.query.features, device=device)
    with torch.backends.flags(fp32_precision="bf16"):
        assert switch.fp32_precision == "bf16"


def test_the_features_go_to_the_device_once(small, device, monkeypatch):
    from reidlib.engine.pytorch import TorchDevice

    shapes, put = [], TorchDevice.put
    monkeypatch.setattr(TorchDevice, "put", lambda self, array: shapes.append(array.shape) or put(self, array))
    monkeypatch.setattr(space, "STRIP_ROWS", 5)
    monkeypatch.setattr(threads, "cores", lambda: 8)
    reidlib.distances(small.query.features, small.gallery.features, device=device)
    assert shapes == [(240, 66)]


def test_a_plain_cuda_is_the_callers_gpu_in_every_thread(torch, monkeypatch):
    """With a stand-in for GPU 1, which the caller has selected, and for a PyTorch that wants its index."""
    asked = []
    monkeypatch.setattr(torch, "zeros", lambda *_, device: Mock(device=torch.device(device, 1)))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: asked.append(device.index) or (10**9, 10**9))
    for name in ("memory_reserved", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda device: 0)
    with ThreadPoolExecutor(1) as elsewhere:
        assert elsewhere.submit(devices.named("cuda").tile_side).result() == 6454
    assert asked == [1]


def test_autocast_is_not_asked_about_a_device_that_it_refuses(small, device, torch, monkeypatch):
    monkeypatch.setattr(torch, "autocast", Mock(side_effect=RuntimeError("unsupported autocast device_type 'mps'")))
    assert reidlib.distances(small.query.features, device=device).shape == (60, 60)


@pytest.mark.parametrize("name", ["cuda:99", "gpu"])
def test_a_missing_device_gets_one_line(small, torch, refusal, tmp_path, name):
    small.save(file := tmp_path / "a.npz")
    assert f"cannot use the device '{name}'" in refusal("evaluate", file, "--device", name)


def test_so_does_missing_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "reidlib.engine.pytorch", raising=False)
    with pytest.raises(reidlib.InputError, match="the device 'cuda' needs PyTorch"):
        reidlib.rerank([[0.0]], [[1.0]], device="cuda")
