"""`reidlib report`: data to notebooks to site and PDF."""

import json
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from reidlib.catalogue.photos import PhotoFolder
from reidlib.checks.errors import InputError, collected_warnings, warn
from reidlib.checks.files import key_of, path_from
from reidlib.core.data import Dataset, digest
from reidlib.core.synthetic import drawn_pedestrians
from reidlib.core.table import Json
from reidlib.engine.threads import say
from reidlib.formats.load import load
from reidlib.report.analysis import require_baseline
from reidlib.report.latex import WITHOUT_TEX, MissingPackageError, build_pdf, has_tex, title_macros
from reidlib.report.notebooks import Notebook, completed, execute, store
from reidlib.report.output import Steps, copy_file, file_hashes, staged
from reidlib.report.records import Record

EMBEDDED, SYNTHETIC = "embedded.npz", "synthetic.npz"
LONGEST_NAME = 250  # bytes, which with ".npz" is what file systems allow


@dataclass(frozen=True)
class Request:
    """What the command was asked for."""

    loading: Json  # the arguments of `load`; without a path, the data is synthetic
    source: Path
    out: Path
    images: Path | None = None
    embed: Callable[[], Dataset] | None = None  # gives the data, if the path is a folder of photographs
    metric: str = "euclidean"
    title: str | None = None
    authors: Sequence[str] = ()
    fresh: bool = False


class Inputs(NamedTuple):
    data: Dataset
    for_notebooks: str | None  # a native copy of it
    afterwards: Json  # the arguments with which `load` can read it once the run is over
    key: str  # which changes with the data and the photographs


def run_report(request: Request) -> None:
    out = request.out
    notebooks, prose = completed(request.source.absolute())
    if out.resolve() in (request.source.resolve(), prose.resolve()):
        raise InputError(f"{out} holds the study's source; choose another --out")
    if not has_tex():
        say(WITHOUT_TEX)
    with staged(out) as stage:
        steps = Steps(out, stage, request.fresh)
        inputs = _read(request, stage)
        for notebook in notebooks:
            _run(notebook, request, inputs, steps)
        results = json.loads((stage / "results.json").read_bytes())
        site_key = key_of(
            file_hashes(stage), inputs.key, inputs.afterwards, request.title, request.authors, Path.cwd(), out
        )
        failure = _typeset(request, prose, stage)
        has_pdf = (stage / "report.pdf").exists()
        if not steps.reused(key_of(site_key, has_pdf)):
            from reidlib.report.site import write_site  # slow to import

            with steps.doing(key_of(site_key, has_pdf)):
                write_site(stage, request, inputs, results)
        steps.save()
    for warning in results["warnings"]:
        warn(warning)
    if failure:
        raise InputError(f"{failure}; all but the PDF is in {out}")
    written = f"{out / 'report.pdf'} and {out / 'index.html'}" if has_pdf else out / "index.html"
    print(f"Wrote {written}, from synthetic data" if results["data"]["synthetic"] else f"Wrote {written}")


def _read(request: Request, stage: Path) -> Inputs:
    """Read the data once, and refuse it now if it cannot be scored."""
    loading = request.loading
    if not loading["path"]:
        say("No data was given, so this run uses synthetic pedestrians.")
        data = drawn_pedestrians()[0]
        data.save(stage / SYNTHETIC)
        return Inputs(data, None, {"path": request.out / SYNTHETIC}, "")
    photographs = _sizes_and_times(PhotoFolder(request.images).folder) if request.images else None
    with collected_warnings() as messages:
        data = request.embed() if request.embed else load(**loading)
    messages = list(dict.fromkeys([*messages, *data.warnings]))
    for message in messages:
        warn(message)
    require_baseline(data, request.metric)
    Record(digest(data), warnings=messages, metric=request.metric, study="00_reading").write(stage, "00_reading")
    name = os.fsencode(loading["path"].resolve().name)[:LONGEST_NAME].decode(errors="ignore").removesuffix(".npz")
    native = stage.parent / f"{name}.npz"
    data.save(native)
    if request.embed:
        data.save(stage / EMBEDDED)
        loading = {"path": request.out / EMBEDDED}
    return Inputs(data, str(native), loading, key_of(name, digest(data), photographs))


def _sizes_and_times(folder: Path) -> list[tuple[Path, int, int]]:
    return [
        (file, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(folder.rglob("*")) if file.is_file()
    ]


def _run(notebook: Notebook, request: Request, inputs: Inputs, steps: Steps) -> None:
    """One of ours is skipped if it is unchanged. A user's may read anything, and so always runs."""

    def from_notebooks(value: object) -> object:
        """A stored notebook's paths start from its own folder, and so tell nothing of the builder's machine."""
        return path_from(request.out / "notebooks", value) if isinstance(value, Path) else value

    data = inputs.for_notebooks and {name: from_notebooks(value) for name, value in inputs.afterwards.items()}
    lasting = {"data": data, "out": "../lab", "images": from_notebooks(request.images), "metric": request.metric}
    key = key_of(notebook.name, notebook.text, inputs.key, lasting, notebook.is_summary and file_hashes(steps.stage))
    if notebook.is_ours() and steps.reused(key):
        say(f"{notebook.name}: unchanged")
        return
    started = time.perf_counter()
    images = request.images and str(request.images.absolute())
    parameters = {"data": inputs.for_notebooks, "out": str(steps.stage), "images": images, "metric": request.metric}
    # A notebook that passes on no metric gets it from here. And none follows a choice that was made in JupyterLab.
    environment = {"REIDLIB_METRIC": request.metric, "REIDLIB_OUT": str(steps.stage.parent / "lab")}
    with steps.doing(key):
        executed = execute(notebook.path, request.source.absolute() / "notebooks", parameters, **environment)
        store(executed, steps.stage / "notebooks" / notebook.path.name, lasting)
    say(f"{notebook.name}: {time.perf_counter() - started:.0f} s")


def _typeset(request: Request, prose: Path, stage: Path) -> InputError | None:
    """Add the LaTeX source and the PDF. A failure discards the run only if there is an earlier PDF to keep."""
    for file in prose.rglob("[!.]*"):
        name = file.relative_to(prose)
        is_made = (stage / name).exists() or name == Path("report.pdf")  # an old one must not pass for this run's
        if file.is_file() and not is_made:
            copy_file(file, stage / name)
    (stage / "tables/title.tex").write_text(title_macros(request.title, request.authors), "utf-8")
    try:
        if has_tex():
            build_pdf(stage)
    except InputError as error:
        if (request.out / "report.pdf").exists():
            raise
        if not isinstance(error, MissingPackageError):
            return error
        say(error)
    return None
