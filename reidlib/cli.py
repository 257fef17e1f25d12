"""The `reidlib` command: its flags, and turning every refusal into one line."""

import argparse
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

from reidlib import __version__
from reidlib.arrays import as_count
from reidlib.commands.scoring import compare_command, evaluate_command, load_data
from reidlib.errors import InputError, InputWarning
from reidlib.matching.metrics import METRICS
from reidlib.matching.pipeline import RERANKERS
from reidlib.scoring.scores import AP_KINDS

EXAMPLES = {
    "evaluate": [
        "features.npz",
        "PR_data --rerank k-reciprocal --k1 9 --k2 3 --json",
        "pytorch_result.mat --auto --matches matches.csv",
    ],
    "compare": ["epoch60.npz epoch120.npz --latex table.tex"],
    "report": ["PR_data --out build", "features.npz --images Market-1501"],
    "copy": ["my-study && reidlib report features.npz --source my-study"],
    "embed": [
        "Market-1501 --fine-tune --out features.npz",
        "new-photos --weights features.safetensors --out new.npz",
    ],
}
DATA_HELP = "a .npz or .mat file, a PR_data folder, or a folder with features.npy and images.csv"
STEPS = 2000


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that clean-up runs
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", InputWarning)
            warnings.showwarning = _warning_printer()
            options.run(options)
    except InputError as error:
        return _fail(str(error))
    except MemoryError as error:
        return _fail(f"out of memory. {error}")
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return _fail("interrupted; earlier results are untouched", 130)
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0


def _fail(message: str, status: int = 1) -> int:
    print("reidlib:", *message.splitlines(), file=sys.stderr)
    return status


def _warning_printer() -> Callable[..., None]:
    shown = set()

    def show(message: object, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            _fail(f"warning: {message}")

    return show


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would stop working when a later flag shares its start.
        super().__init__(**options, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _parser() -> argparse.ArgumentParser:
    def examples(names: Sequence[str], most: int | None = None) -> str:
        return "examples:" + "".join(f"\n  reidlib {name} {line}" for name in names for line in EXAMPLES[name][:most])

    parser = _Parser(
        prog="reidlib",
        description="Score, re-rank and report on person re-identification features.",
        epilog=examples(list(EXAMPLES), 1),
    )
    parser.add_argument("--version", action="version", version=f"reidlib {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, run: Callable[[argparse.Namespace], None]) -> Callable[..., Any]:
        sub = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        sub.epilog = examples([name])
        sub.set_defaults(run=run)
        return sub.add_argument

    add = command("evaluate", "score a feature file under one method", evaluate_command)
    add("data", type=_path, metavar="DATA", help=DATA_HELP)
    _method_flags(add)
    add("--json", action="store_true", help="print one JSON object instead of a table")
    add("--matches", type=_path, metavar="FILE", help="write each query's AP and top matches to this CSV")
    add("--top", type=int, metavar="N", help="matches per query in that file (default 10)")
    add("--force", action="store_true", help="overwrite that file")

    add = command("compare", "test whether feature files of the same images differ in accuracy", compare_command)
    add("baseline", type=_path, metavar="A", help=f"the baseline: {DATA_HELP}")
    add("others", type=_path, nargs="+", metavar="B", help="what to compare with it")
    _method_flags(add)
    add("--latex", type=_path, metavar="FILE", help="also write the table as booktabs LaTeX")
    add("--force", action="store_true", help="overwrite that file")

    add = command("report", "run the whole study, and write its PDF, web page and results.json", _report)
    add("data", type=_path, nargs="?", metavar="DATA", help=f"{DATA_HELP} (default: synthetic pedestrians)")
    add("--out", type=_path, default=Path("build"), metavar="DIR", help="the output folder (default build)")
    add("--images", type=_path, metavar="DIR", help="the photographs, for the rank lists")
    add("--source", type=_path, metavar="DIR", help="run your own copy of the notebooks and prose")
    _data_flags(add)

    add = command("copy", "copy out the notebooks and LaTeX source, to edit them", _copy)
    add("folder", type=_path, metavar="DIR")

    add = command("embed", "turn photographs into features (needs the embed extra)", _embed)
    add("photos", type=_path, metavar="PHOTOS", help="a public data set's folder, or a folder with images.csv")
    add("--out", type=_path, default=Path("features.npz"), metavar="FILE", help="default features.npz")
    add("--protocol", type=_path, metavar="FILE", help="CUHK03's split file")
    add(
        "--fine-tune",
        action="store_true",
        help="first train on the training identities, and save the weights",
    )
    add("--model", metavar="NAME", help="a timm backbone (default resnet18; the original study used resnet50)")
    add("--weights", type=_path, metavar="FILE", help="start from the .safetensors of an earlier fine-tuning")
    add("--steps", type=int, metavar="N", help=f"training steps (default {STEPS})")
    add("--seed", type=int, default=0, metavar="N", help="default 0")
    add("--force", action="store_true", help="overwrite the feature and weights files")
    return parser


def _method_flags(add: Callable[..., Any]) -> None:
    add("--metric", choices=METRICS, metavar="NAME", help=f"{', '.join(METRICS)} (default euclidean)")
    add("--centre-cameras", action="store_const", const=True, help="subtract each camera's mean")
    add("--adapt", type=int, metavar="N", help="learn a metric from test images that are mutual N nearest")
    add("--average", type=int, metavar="N", help="move each vector towards its N nearest")
    add("--rerank", choices=RERANKERS, metavar="NAME", help=", ".join(RERANKERS))
    add("--k1", type=int, metavar="N", help="the re-ranker's neighbourhood (default 20; gcr 15)")
    add("--k2", type=int, metavar="N", help="neighbours that it averages (default 6; ca-jaccard and gcr 3)")
    add(
        "--lambda",
        type=float,
        dest="lambda_value",
        metavar="X",
        help="weight of the original distance (default 0.3)",
    )
    add("--auto", action="store_true", help="choose all of the above, without test identities")
    add(
        "--ap",
        choices=AP_KINDS,
        default="standard",
        metavar="KIND",
        help=f"{', '.join(AP_KINDS)} (default standard)",
    )
    _data_flags(add)


def _data_flags(add: Callable[..., Any]) -> None:
    add("--protocol", type=_path, metavar="FILE", help="CUHK03's split file, if it is not beside the features")
    add(
        "--ignore-cameras",
        action="store_true",
        help="act as if there were no cameras, so same-camera matches count",
    )


def _path(text: str) -> Path:
    return Path(text).expanduser()  # make passes DATA=~/x on as it is


def _report(options: argparse.Namespace) -> None:
    from reidlib.report.run import run_report

    if options.data is None and (options.protocol or options.images or options.ignore_cameras):
        raise InputError("--protocol, --images and --ignore-cameras need DATA")
    read = partial(load_data, protocol=options.protocol, ignore_cameras=options.ignore_cameras)
    run_report(options.data, read, options.out, options.images, options.source)


def _copy(options: argparse.Namespace) -> None:
    from reidlib.report.sources import copy_sources

    copy_sources(options.folder)
    print(f"Copied notebooks/ and report/ to {options.folder}; run them with reidlib report --source")


def _embed(options: argparse.Namespace) -> None:
    if not all(map(find_spec, ("torch", "timm", "safetensors"))):
        raise InputError('embed needs PyTorch and timm: run pip install ".[embed]" in a clone of reidlib')
    if options.steps is not None and not options.fine_tune:
        raise InputError("--steps needs --fine-tune")
    if not 0 <= options.seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}")
    from reidlib.embed.run import embed

    steps = as_count(STEPS if options.steps is None else options.steps, "--steps") if options.fine_tune else 0
    passed = {name: getattr(options, name) for name in ("protocol", "model", "weights", "seed", "force")}
    embed(options.photos, options.out, steps=steps, **passed)
