"""`reidlib report`."""

from argparse import Namespace

from reidlib.checks.errors import InputError, warn
from reidlib.commands.flags import DATA_HELP, Add, add_data_flags, loading_of, path
from reidlib.commands.photographs import is_photographs, read_source
from reidlib.core.data import Dataset
from reidlib.core.validation import HELD_OUT, held_out
from reidlib.report.sources import PACKAGED

SUMMARY = "run the whole study, and write its PDF, web page and results.json"
EXAMPLES = ["PR_data --out build", "features.npz --images Market-1501"]


def add_flags(add: Add) -> None:
    add("data", type=path, nargs="?", metavar="DATA", help=f"{DATA_HELP} (default: synthetic pedestrians)")
    add("--out", type=path, default="build", metavar="DIR", help="the output folder (default build)")
    add("--images", type=path, metavar="DIR", help="the photographs, for the rank lists")
    add("--source", type=path, metavar="DIR", help="run your own copy of the notebooks and prose")
    add("--fresh", action="store_true", help="run every notebook, even if nothing that it depends on has changed")
    add_data_flags(add)


def run(options: Namespace) -> None:
    from reidlib.report.run import run_report

    loading = loading_of(options)
    if options.data is None and (loading or options.images):
        raise InputError("--images and the flags about the data need DATA")

    def embed() -> Dataset:
        data = read_source(options.data, options, **loading).data
        if data.train:
            return data
        warn(HELD_OUT)  # so that the report says it too
        return held_out(data)[0]

    images, is_embedded = options.images, options.data and is_photographs(options.data)
    if options.data and not images:
        beside = options.data if is_embedded else options.data / "images_cuhk03"
        images = beside if beside.is_dir() else None
    source = options.source or PACKAGED
    run_report({"path": options.data, **loading}, images, source, options.out, options.fresh, is_embedded and embed)
