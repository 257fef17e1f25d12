"""Running the notebooks that are out of date, side by side where they allow it."""

import json
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from reidlib.checks.errors import reading
from reidlib.checks.memory import free_memory
from reidlib.report.steps import Steps, key_of, logging_opens, users_files
from reidlib.work.threads import cores

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
KERNEL_BYTES, BYTES_PER_DATA_BYTE = 10**9, 6


class Notebook(NamedTuple):
    path: Path
    cells: list[Any]

    @classmethod
    def read(cls, path: Path) -> "Notebook":
        with reading(path):
            cells = json.loads(path.read_text("utf-8"))["cells"]
            return cls(path, [(c["cell_type"], "".join(c["source"]), c["metadata"].get("tags", [])) for c in cells])

    def is_independent(self) -> bool:
        """Its tag promises that it uses nothing which another notebook writes."""
        return any("independent" in tags for _, _, tags in self.cells)


class Inputs(NamedTuple):
    key: str  # of the data and the photographs
    converted: Callable[[], Path | None]  # the data as a native file, made when first needed
    images: Path | None
    lasting: dict[str, Any]  # parameters with which the stored notebook can run again


def run_notebooks(paths: list[Path], inputs: Inputs, steps: Steps) -> None:
    """An independent notebook runs beside its like. Any other runs alone, after and upon all that come before it."""
    notebooks = list(map(Notebook.read, paths))
    for is_independent, group in groupby(notebooks, Notebook.is_independent):
        for batch in [list(group)] if is_independent else [[notebook] for notebook in group]:
            upon = None if is_independent else steps.outputs()
            keys = {n.path: key_of(n.cells, n.path.parent, inputs.key, inputs.lasting, upon) for n in batch}
            stale = {path: key for path, key in keys.items() if not steps.reused(path.stem, key)}
            for path in keys:
                if path not in stale:
                    tell(f"[{paths.index(path) + 1}/{len(paths)}] {path.stem}: unchanged")
            if stale:
                _run_together(stale, paths, inputs, steps, [] if is_independent else list(steps.done))


def _run_together(stale: dict[Path, str], paths: list[Path], inputs: Inputs, steps: Steps, given: list[str]) -> None:
    from reidlib.report.execute import execute  # Jupyter is slow to import
    from reidlib.report.site.notebooks import store

    data, scratch = inputs.converted(), steps.stage.parent
    fitting = free_memory() // (KERNEL_BYTES + BYTES_PER_DATA_BYTE * (data.stat().st_size if data else 0))
    workers = max(min(cores(), len(stale), fitting), 1)
    environment = {"REIDLIB_SHARED": str(scratch / "shared")} | dict.fromkeys(THREAD_VARIABLES, str(cores() // workers))

    def run(path: Path) -> float:
        started, folder = time.perf_counter(), scratch / "notebooks" / path.stem
        shutil.copytree(steps.stage, folder) if given else folder.mkdir(parents=True)
        parameters = {"data": data and str(data), "out": str(folder), "images": inputs.images and str(inputs.images)}
        store(
            execute(path, parameters, environment, logging_opens(Path(f"{folder}.log"))), path, folder, inputs.lasting
        )
        return time.perf_counter() - started

    others = set(psutil.Process().children())
    with ThreadPoolExecutor(workers) as executor:
        # The later notebooks are the longer ones, and should not be left to run alone at the end.
        running = {executor.submit(run, path): path for path in (reversed(stale) if workers > 1 else stale)}
        try:
            for future in as_completed(running):
                path, seconds = running[future], future.result()
                folder = scratch / "notebooks" / path.stem
                read = users_files(Path(f"{folder}.log"), scratch, *filter(None, [inputs.images]))
                steps.adopt(path.stem, stale[path], folder, read, given)
                tell(f"[{paths.index(path) + 1}/{len(paths)}] {path.stem}: {seconds:.0f} s")
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
            while wait([future for future in running if not future.cancelled()], timeout=0.1).not_done:
                for kernel in set(psutil.Process().children()) - others:
                    with suppress(psutil.Error):
                        kernel.kill()


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
