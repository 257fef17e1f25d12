"""A study's source: where ours is, copying it, and running a notebook with papermill."""

import json
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from textwrap import shorten
from typing import Any

from reidlib.checks.errors import InputError, reading
from reidlib.engine.threads import say
from reidlib.report.output import PACKAGE, copy_file
from reidlib.report.records import STUDY_NOTEBOOKS

NUMBERED = "[0-9][0-9]_*.ipynb"
PATTERNS = ("notebooks/*.ipynb", "report/*.tex", "report/*.bib", "report/sections/*.tex")
# A wheel carries them inside the package; a checkout has them beside it.
PACKAGED = PACKAGE / "study" if (PACKAGE / "study").is_dir() else PACKAGE.parent
LESSON, STARTER = "own_metric.ipynb", "10_mine.ipynb"  # it has no number until it is the user's, and so is not run
LONGEST_OPENING, LONGEST_PROBLEM = 50, 400  # characters


class Notebook:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.stem
        with reading(path):
            cells = json.loads(path.read_bytes())["cells"]
            self.text = ["".join(cell["source"]) for cell in cells]
            self.code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code" and cell["source"]]
            self.has_parameters = any("parameters" in cell["metadata"].get("tags", []) for cell in cells)
        self.is_summary = any("summarise(study" in source for source in self.code)

    def is_ours(self) -> bool:
        """Whether its code is that of the package's notebook, which reads nothing but the data."""
        return self.name in STUDY_NOTEBOOKS and self.code == Notebook(PACKAGED / "notebooks" / self.path.name).code


def notebooks_in(source: Path) -> list[Path]:
    """By name, in which a notebook comes before its copies."""
    return sorted((source / "notebooks").glob(NUMBERED), key=lambda path: path.stem)


def experiments_in(folder: Path) -> list[str]:
    """The names of those notebooks in the folder that record anything for a summary."""
    notebooks = [Notebook(path) for path in sorted(folder.glob(NUMBERED))]
    return [n.name for n in notebooks if not n.is_summary and any("Study(" in source for source in n.code)]


def completed(source: Path) -> tuple[list[Notebook], Path]:
    """The notebooks to run, the summary last, and the folder of the prose. Whatever the source lacks is said now."""
    notebooks, prose = [Notebook(path) for path in notebooks_in(source)], source / "report"
    if not notebooks:
        raise InputError(f"{source} has no notebooks/NN_name.ipynb; `reidlib copy DIR` makes such a folder")
    for notebook in notebooks:
        if not notebook.has_parameters:
            raise InputError(f"{notebook.path}: no cell is tagged 'parameters', so it cannot be told which data to use")
    if not any(notebook.is_summary for notebook in notebooks):
        say(f"{source} has no summary notebook, so reidlib's is used.")
        notebooks.append(Notebook(PACKAGED / f"notebooks/{STUDY_NOTEBOOKS[-1]}.ipynb"))
    if not (prose / "report.tex").is_file():
        say(f"{source} has no report/report.tex, so reidlib's prose is used.")
        prose = PACKAGED / "report"
    absent = [name for name in STUDY_NOTEBOOKS[:-1] if name not in [notebook.name for notebook in notebooks]]
    if absent:
        say(f"Without {', '.join(absent)}, the report leaves out their sections.")
    return sorted(notebooks, key=lambda notebook: notebook.is_summary), prose


def copy_sources(target: Path, bare: bool = False) -> None:
    """A bare copy has, of the notebooks, only the first, one for the user's methods, and the summary."""
    files = {target / path.relative_to(PACKAGED): path for pattern in PATTERNS for path in PACKAGED.glob(pattern)}
    if bare:
        files[target / "notebooks" / STARTER] = files.pop(target / "notebooks" / LESSON)
        for name in STUDY_NOTEBOOKS[1:-1]:
            del files[target / f"notebooks/{name}.ipynb"]
    taken = [copy for copy in sorted(files) if copy.exists()]
    if taken:
        raise InputError(f"{taken[0]} exists; copy into another folder")
    for copy, path in files.items():
        copy_file(path, copy)


def execute(path: Path, folder: Path, parameters: Mapping[str, object], **environment: str) -> Any:
    """The notebook with its outputs, from a new kernel of this interpreter that starts in `folder`."""
    import nbformat  # Jupyter is slow to import
    import papermill
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import KernelManager
    from nbclient.exceptions import DeadKernelError

    for logger in ("papermill", "traitlets"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    with reading(path):  # given a path, papermill would read braces in it as a template
        notebook = nbformat.read(path, as_version=4)
    # A user's own "python3" kernel may be another interpreter, so no installed kernel is looked at.
    kernel = KernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        client_class="jupyter_client.asynchronous.AsyncKernelClient",
    )
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")  # or importing ipykernel 6 prints advice
    environment["JPY_SESSION_NAME"] = path.name  # as JupyterLab tells a kernel its notebook
    quiet = ["--HistoryManager.enabled=False", "--log-level=CRITICAL"]
    kernel.start_kernel(cwd=folder, env=os.environ | environment, extra_arguments=quiet)
    failures = []

    def after_cell(cell: Any, cell_index: int, execute_reply: Any) -> None:
        """papermill passes over `sys.exit()`, and does not say what is wrong with a magic."""
        reply = execute_reply["content"]
        leaves = any(item.get("source") == "ask_exit" for item in reply.get("payload", ()))
        if leaves or (reply["status"] == "error" and "raises-exception" not in cell.metadata.tags):
            failures.append((cell_index, cell.source, reply.get("ename", "SystemExit"), reply.get("evalue", "")))

    try:
        options = {"kernel_name": "python3", "language": "python", "progress_bar": False}
        notebook = papermill.execute_notebook(
            notebook, None, dict(parameters), km=kernel, on_cell_executed=after_cell, **options
        )
    except papermill.PapermillExecutionError as error:
        failures.append((error.cell_index, error.source, error.ename, error.evalue))
    except DeadKernelError:
        if not failures:
            raise InputError(f"{path.name}: the kernel died, most often for lack of memory") from None
    finally:
        kernel.shutdown_kernel(now=True)
    if failures:
        # papermill's injected cell makes up for counting from 0.
        number, source, kind, problem = failures[0]
        if kind == "KeyboardInterrupt":
            raise KeyboardInterrupt
        problem = "it stopped before its last cell" if kind == "SystemExit" else shorten(problem, LONGEST_PROBLEM)
        raise InputError(f"{path.name}, cell {number} ({shorten(source, LONGEST_OPENING)}): {kind}: {problem}")
    del notebook.metadata["papermill"]  # which has the builder's paths
    return notebook


def store(notebook: Any, path: Path, parameters: Mapping[str, object]) -> None:
    """The run's scratch folder will be gone, so the stored notebook gets `parameters` with which it can run again."""
    import nbformat

    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.tags:
            cell.source = "\n".join(f"{name} = {value!r}" for name, value in parameters.items())
    path.parent.mkdir(exist_ok=True)
    nbformat.write(notebook, path)
