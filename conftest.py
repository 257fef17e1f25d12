"""Under nbval, the notebooks share a temporary run folder."""

import os
import tempfile


def pytest_configure(config):
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    os.environ["REIDLIB_OUT"] = folder.name
