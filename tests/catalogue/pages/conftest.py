import pytest
from PIL import Image

import reidlib
from reidlib.core.synthetic import drawn_pedestrians
from tests.browser import DESKTOP, PHONE


def on(name, screen):
    """One process runs all the tests of a browser, so that it starts once."""
    label = f"{name}-{'phone' if screen == PHONE else 'desktop'}"
    return pytest.param((name, screen), id=label, marks=pytest.mark.xdist_group(name))


def prepared(request):
    name, screen = request.param
    browser = request.getfixturevalue(name)
    browser.resize(screen)
    browser.errors.clear()
    yield browser
    browser.forget()
    assert browser.errors == []


@pytest.fixture(params=[on("chromium", PHONE), on("firefox", DESKTOP)])
def browser(request):
    """For clicks: a finger in one, and a mouse in the other."""
    yield from prepared(request)


@pytest.fixture(params=[on("chromium", DESKTOP), on("firefox", PHONE)])
def keyboard(request):
    """For keys: the other two pairings."""
    yield from prepared(request)


@pytest.fixture(params=[on("chromium", DESKTOP)])
def desktop(request):
    """For what a page computes, which no browser changes."""
    yield from prepared(request)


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
