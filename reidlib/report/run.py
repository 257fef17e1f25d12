"""`reidlib report`: data to notebooks to site and PDF."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from reidlib.checks.errors import InputError, collected_warnings, warn
from reidlib.data.dataset import digest
from reidlib.data.load import load
from reidlib.data.photos import PhotoFolder
from reidlib.methods.pool import Pool
from reidlib.report.latex.pdf import WITHOUT_TEX, build_pdf, has_tex
from reidlib.report.output import staged
from reidlib.report.results.record import Record
from reidlib.report.schedule import Inputs, run_notebooks, tell
from reidlib.report.sources import notebooks_in, packaged
from reidlib.report.steps import Steps, key_of, signatures
from reidlib.scoring.evaluate import Scorer

LONGEST_NAME = 250  # bytes, which with ".npz" is what file systems allow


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
        _copy_prose(source / "report", stage)
        if has_tex():
            build_pdf(stage)
        steps.save()
    for warning in results["warnings"]:
        warn(warning)
    written = str(out / "index.html")
    if has_tex():
        written = f"{out / 'report.pdf'} and {written}"
    else:
        tell(WITHOUT_TEX)
    print(f"Wrote {written}, from synthetic data" if results["data"]["synthetic"] else f"Wrote {written}")


def _inputs(path: Path | None, loading: dict[str, Any], images: Path | None, steps: Steps) -> Inputs:
    """Read the data once, and refuse it now if it cannot be scored. The notebooks load a native copy."""
    lasting: dict[str, Any] = {"data": None, "out": str(steps.out.absolute() / "lab"), "images": images and str(images)}
    if path is None:
        tell("No data was given, so this run uses synthetic pedestrians.")
        return Inputs("", None, None, lasting)
    with collected_warnings() as messages:
        data = load(path, **loading)
    for message in messages:
        warn(message)
    Scorer(data.query, data.gallery)
    Pool.of(data.query, data.gallery)  # refuses data without features
    record = Record(digest(data), warnings=messages)
    record.write(steps.stage / "records/00_reading.json")
    name = os.fsencode(path.resolve().name)[:LONGEST_NAME].decode(errors="ignore").removesuffix(".npz")
    native = steps.stage.parent / "data" / f"{name}.npz"
    data.save(native)
    lasting["data"] = {"path": str(path.absolute()), **loading} if any(loading.values()) else str(path.absolute())
    return Inputs(key_of(name, record, images and signatures(images)), native, images, lasting)


def _site(notebooks: list[Path], inputs: Inputs, steps: Steps) -> None:
    key = key_of(inputs.key, steps.done, has_tex())
    if not steps.reused("site", key):
        from reidlib.report.site.front import write_site  # slow to import

        folder = steps.stage.parent / "site"
        folder.mkdir()
        write_site(steps.stage, folder, steps.out, notebooks, inputs.data, inputs.images, has_tex())
        steps.adopt("site", key, folder)


def _copy_prose(prose: Path, stage: Path) -> None:
    for file in prose.rglob("[!.]*"):
        target = stage / file.relative_to(prose)
        if file.is_file() and not target.exists():  # an old figure or table must not replace this run's
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)  # not copy2: an installed package's files may be read-only
