"""Running the notebooks that are out of date, side by side where they allow it."""

import json
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from reidlib.checks.errors import reading
from reidlib.checks.memory import free_memory
from reidlib.report.steps import Steps, key_of, signatures
from reidlib.work.threads import cores

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
KERNEL_BYTES, BYTES_PER_DATA_BYTE = 10**9, 6
READS = "reads:"  # a tag that declares an input: a pattern of files, or $VARIABLE
SEAL = "reidlib_code"  # in the metadata of our own notebooks: a key of the code that is known to read only the data


class Notebook:
    def __init__(self, path: Path, number: str) -> None:
        self.path = path
        self.title = f"[{number}] {path.stem}"
        with reading(path):
            content = json.loads(path.read_text("utf-8"))
            self.cells = ["".join(cell["source"]) for cell in content["cells"]]
            self.tags = [tag for cell in content["cells"] for tag in cell["metadata"].get("tags", [])]
            self.is_sealed = content["metadata"].get(SEAL) == code_key(content)

    def key(self, *upon: Any) -> str | None:
        """It changes with everything that the notebook depends on. None if nobody has said what that is."""
        declared = [tag.removeprefix(READS) for tag in self.tags if tag.startswith(READS)]
        if not declared and not self.is_sealed:
            return None
        patterns = [os.path.expandvars(pattern) for pattern in declared]
        files = [signatures(self.path.parent, os.path.expanduser(pattern)) for pattern in patterns]  # noqa: PTH111
        return key_of(self.cells, self.tags, self.path, patterns, files, upon)


def code_key(notebook: Any) -> str:
    return key_of(["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"])


class Inputs(NamedTuple):
    key: str  # of the data and the photographs
    data: Path | None  # a native file
    images: Path | None
    lasting: dict[str, Any]  # parameters with which the stored notebook can run again


def run_notebooks(paths: list[Path], inputs: Inputs, steps: Steps) -> None:
    """One tagged "independent" uses nothing that another writes, and runs beside its like.

    Any other runs alone, after and upon all that come before it.
    """
    notebooks = [Notebook(path, f"{number}/{len(paths)}") for number, path in enumerate(paths, 1)]
    for is_independent, group in groupby(notebooks, lambda notebook: "independent" in notebook.tags):
        for batch in [list(group)] if is_independent else [[notebook] for notebook in group]:
            stale = {}
            for notebook in batch:
                key = notebook.key(inputs.key, inputs.lasting, None if is_independent else steps.done)
                if steps.reused(notebook.path.stem, key):
                    tell(f"{notebook.title}: unchanged")
                else:
                    stale[notebook] = key
            if stale:
                _run_together(stale, inputs, steps, is_independent)


def _run_together(stale: dict[Notebook, str | None], inputs: Inputs, steps: Steps, is_independent: bool) -> None:
    from reidlib.report.execute import execute  # Jupyter is slow to import
    from reidlib.report.site.notebooks import store

    data_bytes = inputs.data.stat().st_size if inputs.data else 0
    workers = max(min(cores(), len(stale), free_memory() // (KERNEL_BYTES + BYTES_PER_DATA_BYTE * data_bytes)), 1)
    threads = dict.fromkeys(THREAD_VARIABLES, str(cores() // workers))

    def run(notebook: Notebook) -> tuple[Path, float]:
        started = time.perf_counter()
        folder = steps.stage.parent / "notebooks" / notebook.path.stem
        folder.mkdir(parents=True)
        if not is_independent:
            shutil.copytree(steps.stage, folder, dirs_exist_ok=True)
        paths = {"data": inputs.data, "out": folder, "images": inputs.images}
        parameters = {name: path and str(path) for name, path in paths.items()}
        environment = {**threads, "REIDLIB_OUT": f"{folder}.lab"}  # so that it follows no choice made in JupyterLab
        store(execute(notebook.path, parameters, environment), notebook.path, folder, inputs.lasting)
        return folder, time.perf_counter() - started

    others = set(psutil.Process().children())
    with ThreadPoolExecutor(workers) as executor:
        # The later notebooks are the longer ones, and should not be left to run alone at the end.
        running = {executor.submit(run, notebook): notebook for notebook in (reversed(stale) if workers > 1 else stale)}
        try:
            for future in as_completed(running):
                notebook = running[future]
                folder, seconds = future.result()
                steps.adopt(notebook.path.stem, stale[notebook], folder)
                tell(f"{notebook.title}: {seconds:.0f} s")
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
            while wait([future for future in running if not future.cancelled()], timeout=0.1).not_done:
                for kernel in set(psutil.Process().children()) - others:
                    with suppress(psutil.Error):
                        kernel.kill()


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
