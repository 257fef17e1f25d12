import pytest
from PIL import Image

import reidlib
from reidlib.core.synthetic import drawn_pedestrians
from tests.browser import DESKTOP, PHONE


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def browser(chromium, request):
    chromium.resize(request.param)
    return chromium


@pytest.fixture
def desktop(chromium):
    chromium.resize(DESKTOP)
    return chromium


@pytest.fixture(scope="session")
def pedestrians(tmp_path_factory):
    """Thirty of the demo's people, and a folder of their pictures."""
    whole, drawings = drawn_pedestrians()
    last = whole.query.ids.min() + 29
    data = reidlib.Dataset(whole.query[whole.query.ids <= last], whole.gallery[whole.gallery.ids <= last])
    folder = tmp_path_factory.mktemp("my photos #")
    for name in [*data.query.files, *data.gallery.files]:
        Image.fromarray(drawings[name]).save(folder / name)
    return data, folder


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
