"""`reidlib report`: data to notebooks to site and PDF, redoing only what has changed."""

import json
import os
import shutil
from functools import cache
from pathlib import Path
from typing import Any

from reidlib.checks.errors import InputError, collected_warnings, warn
from reidlib.data.cuhk03 import PROTOCOL_FILES
from reidlib.data.dataset import digest
from reidlib.data.load import load
from reidlib.data.photos import PhotoFolder, photos_under
from reidlib.data.sources import files_of
from reidlib.methods.pool import Pool
from reidlib.report.latex.pdf import WITHOUT_TEX, build_pdf, has_tex
from reidlib.report.output import file_hash, staged
from reidlib.report.schedule import Inputs, run_notebooks, tell
from reidlib.report.sources import notebooks_in, packaged
from reidlib.report.steps import Steps, key_of, signature
from reidlib.scoring.relevance import Relevance

TEX_MEMORY = ".reidlib-tex"


def run_report(
    data: Path | None, loading: dict[str, Any], out: Path, images: Path | None, source: Path | None, fresh: bool = False
) -> None:
    source = (source or packaged()).absolute()
    notebooks = notebooks_in(source)
    if out.resolve() in (source.resolve(), (source / "report").resolve()):
        raise InputError(f"{out} holds the study's source; choose another --out")
    if images is not None:
        PhotoFolder(images)  # refuses a missing folder before the work
    elif data is not None and (data / "images_cuhk03").is_dir():
        images = data / "images_cuhk03"
    with staged(out) as stage:
        steps = Steps(out, stage, fresh)
        inputs = _inputs(data, loading, images and images.absolute(), steps)
        run_notebooks(notebooks, inputs, steps)
        if not (stage / "results.json").exists():
            raise InputError(f"no notebook of {source} wrote results.json; is the summary missing?")
        results = json.loads((stage / "results.json").read_text("utf-8"))
        _site(notebooks, inputs, steps)
        _pdf(source / "report", steps, fresh)
        steps.save()
    for warning in results["warnings"]:
        warn(warning)
    if not has_tex():
        tell(WITHOUT_TEX)
    written = f"{out / 'report.pdf'} and {out / 'index.html'}" if has_tex() else out / "index.html"
    print(f"Wrote {written}" + ", from synthetic data" * results["data"]["synthetic"])


def _inputs(data: Path | None, loading: dict[str, Any], images: Path | None, steps: Steps) -> Inputs:
    lasting = {"data": None, "out": str(steps.out.absolute() / "lab"), "images": images and str(images)}
    if data is None:
        tell("No data was given, so this run uses synthetic pedestrians.")
        return Inputs("", lambda: None, None, lasting)
    files = files_of(data)
    beside = [
        *sorted(files[0].parent.glob(PROTOCOL_FILES)),
        files[0].with_name("multi_query.mat"),
        Path(loading["protocol"] or ""),
    ]
    key = key_of(data.resolve().name, loading, [file_hash(file) for file in [*files, *beside] if file.is_file()])
    folder = steps.stage.parent / "reading"
    converted = cache(lambda: _convert(data, loading, folder))
    if not steps.reused("reading", key):
        converted()
        steps.adopt("reading", key, folder)
    photos = images and [(str(photo), signature(photo)) for photo in sorted(photos_under(images))]
    original = {"path": str(data.absolute()), **loading} if any(loading.values()) else str(data.absolute())
    return Inputs(key_of(key, photos), converted, images, lasting | {"data": original})


def _convert(path: Path, loading: dict[str, Any], folder: Path) -> Path:
    """Read the data once, and refuse it now if it cannot be scored. The notebooks load this copy."""
    with collected_warnings() as doubts:
        data = load(path, **loading)
    for doubt in doubts:
        warn(doubt)
    Relevance(data.query, data.gallery).scorable()
    Pool.of(data.query, data.gallery)  # refuses data without features
    from reidlib.report.study.record import Record  # whose package is slow to import

    Record(digest(data), warnings=doubts).write(folder / "records/00_reading.json")
    name = os.fsencode(path.resolve().name)[:250].decode(errors="ignore").removesuffix(".npz")
    data.save(converted := folder.parent / "data" / f"{name}.npz")
    return converted


def _site(notebooks: list[Path], inputs: Inputs, steps: Steps) -> None:
    if not steps.reused("site", key := key_of(steps.outputs(), has_tex())):
        from reidlib.report.site.front import write_site

        (folder := steps.stage.parent / "site").mkdir()
        write_site(
            steps.stage,
            folder,
            steps.out,
            notebooks,
            inputs.converted(),
            inputs.images,
            has_tex(),
        )
        steps.adopt("site", key, folder)


def _pdf(prose: Path, steps: Steps, fresh: bool) -> None:
    files = {file.relative_to(prose): file for file in sorted(prose.rglob("[!.]*")) if file.is_file()}
    for name, file in files.items():
        if not (target := steps.stage / name).exists():  # an old figure or table must not replace this run's
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)  # not copy2: an installed package's files may be read-only
    key = key_of(steps.outputs(), {str(name): file_hash(file) for name, file in files.items()})
    if has_tex() and not steps.reused("pdf", key):
        (folder := steps.stage.parent / "pdf").mkdir()
        build_pdf(steps.stage, folder, None if fresh else steps.out / TEX_MEMORY, folder / TEX_MEMORY)
        steps.adopt("pdf", key, folder)
