"""`reidlib report`."""

from argparse import Namespace

from reidlib.checks.errors import InputError
from reidlib.commands.flags import DATA_HELP, Add, add_data_flags, path

SUMMARY = "run the whole study, and write its PDF, web page and results.json"
EXAMPLES = ["PR_data --out build", "features.npz --images Market-1501"]
LOADING = ("ignore_cameras", "camera_from", "tracks", "multi_query")


def add_flags(add: Add) -> None:
    add("data", type=path, nargs="?", metavar="DATA", help=f"{DATA_HELP} (default: synthetic pedestrians)")
    add("--out", type=path, default="build", metavar="DIR", help="the output folder (default build)")
    add("--images", type=path, metavar="DIR", help="the photographs, for the rank lists")
    add("--source", type=path, metavar="DIR", help="run your own copy of the notebooks and prose")
    add("--fresh", action="store_true", help="run every notebook, even if nothing that it depends on has changed")
    add_data_flags(add)


def run(options: Namespace) -> None:
    from reidlib.report.run import run_report

    switches = {name: getattr(options, name) for name in LOADING if getattr(options, name)}
    if options.data is None and (options.protocol or options.images or any(switches.values())):
        raise InputError("--images and the flags about the data need DATA")
    loading = {"protocol": options.protocol and str(options.protocol.absolute()), **switches}
    run_report(options.data, loading, options.out, options.images, options.source, options.fresh)
