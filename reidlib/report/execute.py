"""Running notebooks with papermill, on this interpreter. Several kernels may work at once, each from a thread."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from textwrap import shorten
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from nbclient.exceptions import DeadKernelError

from reidlib.checks.errors import InputError, reading

LONGEST_OPENING, LONGEST_PROBLEM = 50, 400  # characters

for logger in ("papermill", "traitlets"):
    logging.getLogger(logger).setLevel(logging.CRITICAL)


class Kernel(KernelManager):
    """It starts in `folder`, with those further environment variables, and runs notebooks until it is shut down."""

    def __init__(self, folder: Path, **environment: str) -> None:
        # A user's own "python3" kernel may be another interpreter, so no installed kernel is looked at.
        specs = KernelSpecManager(kernel_dirs=[])
        super().__init__(kernel_spec_manager=specs, client_class="jupyter_client.asynchronous.AsyncKernelClient")
        self.start_kernel(
            cwd=folder,
            env=dict(os.environ, PYDEVD_DISABLE_FILE_VALIDATION="1", **environment),  # or ipykernel 6 prints advice
            # Jupyter interrupts a kernel to shut it down, which the kernel may log as an error.
            extra_arguments=["--HistoryManager.enabled=False", "--log-level=CRITICAL"],
        )

    def client(self, **options: Any) -> Any:
        self._client = super().client(**options)  # papermill leaves it open, as the kernel is not its own
        return self._client

    def execute(self, path: Path, parameters: Mapping) -> nbformat.NotebookNode:
        with reading(path):  # given a path, papermill would read braces in it as a template
            notebook = nbformat.read(path, as_version=4)
        notebook.cells.append(nbformat.v4.new_code_cell("get_ipython().reset()"))  # the next starts without variables
        try:
            notebook = papermill.execute_notebook(
                notebook, None, parameters, kernel_name="python3", language="python", progress_bar=False, km=self
            )
        except papermill.PapermillExecutionError as error:
            if error.ename == "KeyboardInterrupt":
                raise KeyboardInterrupt from None
            # Counting from 1 and leaving out the injected cell cancel each other.
            opening, problem = shorten(error.source, LONGEST_OPENING), shorten(error.evalue, LONGEST_PROBLEM)
            raise InputError(f"{path.name}, cell {error.cell_index} ({opening}): {error.ename}: {problem}") from None
        except DeadKernelError:
            raise InputError(f"{path.name}: the kernel died, most often for lack of memory") from None
        finally:
            self._client.stop_channels()
        notebook.cells.pop()
        del notebook.metadata["papermill"]  # which has the builder's paths
        return notebook


def store(notebook: nbformat.NotebookNode, path: Path, parameters: Mapping) -> None:
    """The run's scratch folder will be gone, so the stored notebook gets `parameters` with which it can run again."""
    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.tags:
            cell.source = "\n".join(f"{name} = {value!r}" for name, value in parameters.items())
    path.parent.mkdir(exist_ok=True)
    nbformat.write(notebook, path)
