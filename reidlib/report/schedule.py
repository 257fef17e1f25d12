"""Running the notebooks that are out of date, side by side where they allow it."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import psutil

from reidlib.checks.limits import free_memory
from reidlib.engine.threads import cores, say
from reidlib.report.sources import Notebook
from reidlib.report.steps import Steps

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
KERNEL_BYTES, BYTES_PER_DATA_BYTE = 10**9, 6


class Inputs(NamedTuple):
    lasting: dict[str, Any]  # parameters with which the stored notebook can run again
    key: str = ""  # of the data and the photographs
    data: Path | None = None  # a native file
    images: Any = None  # their folder


def run_notebooks(notebooks: list[Notebook], inputs: Inputs, steps: Steps) -> None:
    """One tagged "independent" uses nothing that another writes, and runs beside its like.

    Any other runs alone, after and upon all that come before it.
    """
    warm: list = []  # kernels that have run only sealed notebooks, and spare the next such one its imports
    try:
        for _, batch in groupby(notebooks, lambda notebook: notebook.is_independent or notebook):
            stale = {}
            for notebook in batch:
                key = notebook.key(inputs.key, inputs.lasting, notebook.is_independent or steps.done)
                if steps.reused(notebook.name, key):
                    say(f"{notebook.name}: unchanged")
                else:
                    stale[notebook] = key
            if stale:
                _run_together(stale, inputs, steps, warm)
    finally:
        for kernel in warm:
            kernel.shutdown_kernel(now=True)


def _run_together(stale: dict, inputs: Inputs, steps: Steps, warm: list) -> None:
    from reidlib.report.execute import Kernel, store  # Jupyter is slow to import

    data_bytes = inputs.data.stat().st_size if inputs.data else 0
    workers = max(min(cores(), len(stale), free_memory() // (KERNEL_BYTES + BYTES_PER_DATA_BYTE * data_bytes)), 1)
    environment = dict.fromkeys(THREAD_VARIABLES, str(cores() // workers))
    environment["REIDLIB_OUT"] = str(steps.scratch / "lab")  # so that they follow no choice made in JupyterLab
    lock = Lock()

    def run(notebook: Notebook) -> Notebook:
        started = time.perf_counter()
        folder = steps.scratch / notebook.name
        folder.mkdir()
        if not notebook.is_independent:
            shutil.copytree(steps.stage, folder, dirs_exist_ok=True)
        paths = {"data": inputs.data, "out": folder, "images": inputs.images}
        with lock:
            kernel = warm.pop() if warm and notebook.is_sealed else Kernel(notebook.path.parent, **environment)
        try:
            executed = kernel.execute(notebook.path, {name: path and str(path) for name, path in paths.items()})
        finally:
            if notebook.is_sealed:
                warm.append(kernel)
            else:
                kernel.shutdown_kernel(now=True)
        store(executed, folder / "notebooks" / notebook.path.name, inputs.lasting)
        say(f"{notebook.name}: {time.perf_counter() - started:.0f} s")
        return notebook

    others = set(psutil.Process().children())
    with ThreadPoolExecutor(workers) as executor:
        # The later notebooks are the longer ones, and should not be left to run alone at the end.
        running = [executor.submit(run, notebook) for notebook in reversed(stale)]
        try:
            for future in as_completed(running):
                notebook = future.result()
                steps.adopt(notebook.name, stale[notebook])
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
            while wait([future for future in running if not future.cancelled()], timeout=0.1).not_done:
                for kernel in set(psutil.Process().children()) - others:
                    with suppress(psutil.Error):
                        kernel.kill()
