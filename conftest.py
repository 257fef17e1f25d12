"""Under nbval the notebooks share a temporary run folder, so they run in order, in one process."""

import os
import tempfile

import pytest


def pytest_configure(config):
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    config.addinivalue_line("markers", "xdist_group: tests that run in one process")
    os.environ["REIDLIB_OUT"] = folder.name
    os.environ.pop("JPY_SESSION_NAME", None)  # which a shell inside JupyterLab would pass on


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests stay together too, as they share fixtures. Whole reports go first, or they would end alone."""
    items.sort(key=lambda item: item.path.stem not in ("test_run", "test_site", "test_prose"))
    for item in items:
        item.add_marker(pytest.mark.xdist_group("notebooks" if item.path.suffix == ".ipynb" else item.path.stem))
