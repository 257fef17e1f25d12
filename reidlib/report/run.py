"""`reidlib report`: data to notebooks to site and PDF."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from reidlib.catalogue.photos import PhotoFolder
from reidlib.checks.errors import InputError, collected_warnings, warn
from reidlib.checks.files import key_of, path_from
from reidlib.core.data import digest
from reidlib.engine.threads import say
from reidlib.formats.load import load
from reidlib.methods.method import Pool
from reidlib.methods.protocols import Scorer
from reidlib.report.latex.pdf import WITHOUT_TEX, build_pdf, has_tex
from reidlib.report.output import copy_file, staged
from reidlib.report.results.record import Record
from reidlib.report.schedule import Inputs, run_notebooks
from reidlib.report.sources import completed
from reidlib.report.steps import Steps, signatures

EMBEDDED = "embedded.npz"
LONGEST_NAME = 250  # bytes, which with ".npz" is what file systems allow

Loading = dict[str, Any]  # the arguments of `load`


def run_report(loading: Loading, images: Any, source: Path, out: Path, fresh: bool, embed: Any) -> None:
    """If the path in `loading` is a folder of photographs, `embed()` gives the data."""
    notebooks, prose = completed(source.absolute())
    if out.resolve() in (source.resolve(), prose.resolve()):
        raise InputError(f"{out} holds the study's source; choose another --out")
    if not has_tex():
        say(WITHOUT_TEX)
    with staged(out) as stage, ThreadPoolExecutor() as beside:
        steps = Steps(out, stage, fresh)
        inputs = Inputs({"data": None, "out": "../lab", "images": None})
        if loading["path"]:
            inputs, loading = _read(loading, images, steps, embed)
        else:
            say("No data was given, so this run uses synthetic pedestrians.")
        run_notebooks(notebooks, inputs, steps)
        results = json.loads((stage / "results.json").read_bytes())
        for file in filter(Path.is_file, prose.rglob("[!.]*")):
            if not (stage / file.relative_to(prose)).exists():  # an old figure or table must not replace this run's
                copy_file(file, stage / file.relative_to(prose))
        typesetting = beside.submit(build_pdf, stage)
        key = key_of(inputs.key, steps.done, has_tex(), loading, out)
        if not steps.reused("site", key):
            from reidlib.report.site.front import write_site  # slow to import

            write_site(steps, results, inputs, loading)
            steps.adopt("site", key)
        typesetting.result()
        steps.save()
    for warning in results["warnings"]:
        warn(warning)
    written = f"{out / 'report.pdf'} and {out / 'index.html'}" if has_tex() else out / "index.html"
    print(f"Wrote {written}, from synthetic data" if results["data"]["synthetic"] else f"Wrote {written}")


def _read(loading: Loading, images: Any, steps: Steps, embed: Any) -> tuple[Inputs, Loading]:
    """Read the data once, and refuse it now if it cannot be scored. The notebooks load a native copy.

    It also gives the arguments with which `load` can read the data after the run.
    """
    photographs = images and signatures(PhotoFolder(images).folder)
    with collected_warnings() as messages:
        data = embed() if embed else load(**loading)
    for message in messages:
        warn(message)
    Scorer(data.query, data.gallery)
    Pool.of(data.query, data.gallery)  # refuses data without features
    record = Record(digest(data), warnings=messages)
    record.write(steps.stage, "00_reading")
    name = os.fsencode(loading["path"].resolve().name)[:LONGEST_NAME].decode(errors="ignore").removesuffix(".npz")
    native = steps.scratch / f"{name}.npz"
    data.save(native)
    if embed:
        data.save(steps.stage / EMBEDDED)
        loading = {"path": steps.out / EMBEDDED}

    def stored(value: Any) -> Any:
        """A stored notebook's paths start from its own folder, and so tell nothing of the builder's machine."""
        return path_from(steps.out / "notebooks", value) if isinstance(value, Path) else value

    lasting = {"data": {key: stored(loading[key]) for key in loading}, "out": "../lab", "images": stored(images)}
    return Inputs(lasting, key_of(name, record, photographs), native, images and images.absolute()), loading
