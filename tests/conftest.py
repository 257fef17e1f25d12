import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import reidlib
from reidlib.commands.main import main
from reidlib.core.data import columns_of
from tests.simulate import simulate

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch, request):
    """No test reads or fills the user's own cache of features."""
    folder = tmp_path_factory.getbasetemp() / "caches" / str(abs(hash(request.node.nodeid)))
    monkeypatch.setenv("REIDLIB_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real features in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def cuhk03(shared):
    return reidlib.load(shared / "cuhk03-pair1.npz")


@pytest.fixture(scope="session")
def market(shared):
    return reidlib.load(shared / "market1501.npz")


@pytest.fixture(scope="session")
def expected(shared):
    return json.loads((shared / "expected.json").read_text())


@pytest.fixture(scope="session")
def small():
    return simulate(images=240, bias=0.3)


@pytest.fixture
def arrays(small):
    """The small set as the keys of a native file, with file names, for a test to spoil."""
    splits = {"query": small.query, "gallery": small.gallery, "train": small.train}
    found = {f"{name}_{field}": np.copy(a) for name, split in splits.items() for field, a in columns_of(split).items()}
    return found | {f"{name}_files": np.array([f"{name}/{i}.jpg" for i in range(len(s))]) for name, s in splits.items()}


@pytest.fixture
def cli(capsys):
    """Run the command in this process: its exit status, standard output and standard error."""

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def refusal(cli):
    """The one line with which the command refuses these arguments."""

    def run(*arguments):
        status, out, err = cli(*arguments)
        assert status != 0
        assert out == ""
        assert err.count("\n") == 1
        return err

    return run


def _browser(name):
    from tests.browser import Browser, is_installed  # websocket-client, which some environments that run tests lack

    if not is_installed(name):
        pytest.skip(f"{name} is not installed")
    with Browser(name) as browser:
        yield browser


@pytest.fixture(scope="session")
def chromium():
    yield from _browser("chromium")


@pytest.fixture(scope="session")
def firefox():
    yield from _browser("firefox")
