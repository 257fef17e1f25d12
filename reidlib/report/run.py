"""`reidlib report`: data to notebooks to site and PDF."""

import json
import os
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from reidlib.checks.errors import InputError, collected_warnings, warn
from reidlib.data.dataset import digest
from reidlib.data.files import path_from
from reidlib.data.leaks import same_day_note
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

EMBEDDED = "embedded.npz"
LONGEST_NAME = 250  # bytes, which with ".npz" is what file systems allow


def run_report(
    data: Path | None,
    loading: dict[str, Any],
    out: Path,
    images: Path | None,
    source: Path | None,
    fresh: bool = False,
    embed: Any = None,
) -> None:
    """If `data` is a folder of photographs, `embed()` gives its `Dataset`."""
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
        inputs = _inputs(data, loading, images and images.absolute(), steps, embed)
        run_notebooks(notebooks, inputs, steps)
        if not (stage / "results.json").exists():
            raise InputError(f"no notebook of {source} wrote results.json; is the summary missing?")
        results = json.loads((stage / "results.json").read_text("utf-8"))
        _site(notebooks, inputs, steps, data, loading)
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


def _inputs(path: Path | None, loading: dict[str, Any], images: Path | None, steps: Steps, embed: Any) -> Inputs:
    """Read the data once, and refuse it now if it cannot be scored. The notebooks load a native copy."""
    # A stored notebook's paths start from its own folder, and so tell nothing of the builder's machine.
    stored = partial(path_from, steps.out / "notebooks")
    lasting: dict[str, Any] = {"data": None, "out": "../lab", "images": images and stored(images)}
    if path is None:
        tell("No data was given, so this run uses synthetic pedestrians.")
        return Inputs("", None, None, lasting)
    with collected_warnings() as messages:
        data = embed() if embed else load(path, **loading)
        same_day = same_day_note(data.query, data.gallery)
        if same_day:
            warn(same_day)
    for message in messages:
        warn(message)
    Scorer(data.query, data.gallery)
    Pool.of(data.query, data.gallery)  # refuses data without features
    record = Record(digest(data), warnings=messages)
    record.write(steps.stage / "records/00_reading.json")
    name = os.fsencode(path.resolve().name)[:LONGEST_NAME].decode(errors="ignore").removesuffix(".npz")
    native = steps.stage.parent / "data" / f"{name}.npz"
    data.save(native)
    if embed:  # the stored notebooks, and the commands on the pages, need a file to read
        data.save(steps.stage / EMBEDDED)
        path = steps.out / EMBEDDED
    lasting["data"] = stored(path)
    if any(loading.values()):
        lasting["data"] = loading | {
            "path": stored(path),
            "protocol": loading["protocol"] and stored(loading["protocol"]),
        }
    return Inputs(key_of(name, record, images and signatures(images)), native, images, lasting)


def _site(notebooks: list[Path], inputs: Inputs, steps: Steps, data: Path | None, loading: dict[str, Any]) -> None:
    key = key_of(inputs.key, steps.done, has_tex(), data, loading, steps.out)
    if not steps.reused("site", key):
        from reidlib.report.site.front import write_site  # slow to import

        folder = steps.stage.parent / "site"
        write_site(steps.stage, folder, steps.out, notebooks, inputs, data, loading)
        steps.adopt("site", key, folder)


def _copy_prose(prose: Path, stage: Path) -> None:
    for file in prose.rglob("[!.]*"):
        target = stage / file.relative_to(prose)
        if file.is_file() and not target.exists():  # an old figure or table must not replace this run's
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)  # not copy2: an installed package's files may be read-only
