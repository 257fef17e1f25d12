"""`reidlib report`."""

from argparse import Namespace

from reidlib.checks.errors import InputError, warn
from reidlib.commands.flags import DATA_HELP, Add, add_data_flags, loading_of, path
from reidlib.commands.photographs import is_photographs, read_source
from reidlib.core.data import Dataset
from reidlib.core.validation import HELD_OUT, held_out
from reidlib.methods.metrics import METRICS
from reidlib.report.notebooks import PACKAGED

SUMMARY = "run the whole study, and write its PDF, web page and results.json"
EXAMPLES = [
    "PR_data --out build",
    "features.npz --images Market-1501",
    'features.npz --metric cosine --title "Our features"',
]


def add_flags(add: Add) -> None:
    add("data", type=path, nargs="?", metavar="DATA", help=f"{DATA_HELP} (default: synthetic pedestrians)")
    add("--out", type=path, default="build", metavar="DIR", help="the output folder (default build)")
    add("--images", type=path, metavar="DIR", help="show these photographs in the PDF and pages (default: tiles)")
    add(
        "--metric",
        choices=METRICS,
        default="euclidean",
        metavar="NAME",
        help="the baseline, from which re-rankers and tuning start, such as cosine (default euclidean)",
    )
    add("--title", metavar="TEXT", help="the paper's title")
    add("--author", action="append", default=[], metavar="NAME", help="an author of the paper; repeat for several")
    add("--source", type=path, metavar="DIR", help="run your own copy of the notebooks and prose")
    add("--fresh", action="store_true", help="run every notebook, even if nothing that it depends on has changed")
    add_data_flags(add)


def run(options: Namespace) -> None:
    from reidlib.report.run import Request, run_report

    loading = loading_of(options)
    if options.data is None and (loading or options.images):
        raise InputError("--images and the flags about the data need DATA")

    def embed() -> Dataset:
        data = read_source(options.data, options, **loading).data
        if data.train:
            return data
        warn(HELD_OUT)  # so that the report says it too
        return held_out(data)[0]

    request = Request(
        loading={"path": options.data, **loading},
        source=options.source or PACKAGED,
        out=options.out,
        images=options.images,
        embed=embed if options.data and is_photographs(options.data) else None,
        metric=options.metric,
        title=options.title,
        authors=options.author,
        fresh=options.fresh,
    )
    run_report(request)
