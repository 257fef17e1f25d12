"""Running a notebook with papermill, on this interpreter. Several may run at once, each from a thread."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from reidlib.checks.errors import InputError, reading

LONGEST_OPENING, LONGEST_PROBLEM = 50, 400  # characters


def execute(
    path: Path, parameters: Mapping[str, Any], environment: Mapping[str, str] | None = None
) -> nbformat.NotebookNode:
    """The kernel starts in the notebook's folder, with those further environment variables."""

    class OwnKernel(AsyncKernelManager):
        """A user's own "python3" kernel may be another interpreter, so no installed kernel is looked at."""

        def __init__(self, **options: Any) -> None:
            super().__init__(**options, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            # Without that variable, ipykernel 6 prints advice about its debugger.
            variables = {**os.environ, "PYDEVD_DISABLE_FILE_VALIDATION": "1", **(environment or {})}
            await super().start_kernel(**options | {"cwd": str(path.parent), "env": variables})

    with reading(path):
        notebook = nbformat.read(path, as_version=4)
    if not any("parameters" in cell.metadata.get("tags", ()) for cell in notebook.cells):
        raise InputError(f"{path}: no cell is tagged 'parameters', so it cannot be told which data to use")
    for logger in ("papermill", "traitlets"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    try:
        # Given a path, papermill would read braces in it as a template.
        return papermill.execute_notebook(
            notebook,
            None,
            dict(parameters),
            kernel_name="python3",
            language="python",
            progress_bar=False,
            kernel_manager_class=OwnKernel,
            # Jupyter interrupts a kernel to shut it down, which the kernel may log as an error.
            extra_arguments=["--HistoryManager.enabled=False", "--log-level=CRITICAL"],
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == "KeyboardInterrupt":
            raise KeyboardInterrupt from None
        # Counting from 1 and leaving out the injected cell cancel each other.
        opening = error.source.strip().splitlines()[0][:LONGEST_OPENING]
        problem = " ".join(f"{error.ename}: {error.evalue}".split())[:LONGEST_PROBLEM]
        raise InputError(f"{path.name}, cell {error.cell_index} ({opening} …): {problem}") from None
    except DeadKernelError:
        raise InputError(f"{path.name}: the kernel died, most often for lack of memory") from None
