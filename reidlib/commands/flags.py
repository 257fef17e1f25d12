"""Flags that several commands share."""

from argparse import ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Collection, Container
from pathlib import Path
from typing import Any

from reidlib.catalogue.photos import PhotoFolder, photos_under
from reidlib.checks.errors import InputError
from reidlib.checks.files import require_free
from reidlib.core.scores import AP_KINDS
from reidlib.core.scoring import CLOTHES
from reidlib.formats.benchmarks import BENCHMARKS
from reidlib.formats.containers import READERS
from reidlib.methods.metrics import METRICS
from reidlib.methods.pipeline import STEPS
from reidlib.methods.protocols import CMC_KINDS
from reidlib.methods.rerankers import RERANKERS
from reidlib.methods.trials import DRAWS

Add = Callable[..., object]  # a parser's `add_argument`
OUTPUT_FLAGS = ("out", "save_index", "matches", "latex", "plot", "html", "new_weights")
LOADING_FLAGS = (
    *("protocol", "benchmark", "name_pattern", "from_cameras", "to_cameras"),
    *("ignore_cameras", "camera_from", "tracks", "multi_query", "as_given"),
)
DATA_HELP = "labelled photographs, a folder of features, or a file: " + ", ".join(READERS)


def path(text: str) -> Path:
    return Path(text).expanduser()  # make passes DATA=~/x on as it is


def file_path(text: str) -> Path:
    """Of an output. A `Path` forgets a final slash."""
    if text.endswith(("/", "\\")) or path(text).is_dir():
        raise ArgumentTypeError(
            f"{text} is a folder; name a file. It is `reidlib cluster --folders` that makes folders"
        )
    return path(text)


def add_network_flags(add: Add) -> None:
    add("--as-given", action="store_true", help="odd input is meant: warn of it, and do not stop")
    add(
        "--model",
        action="append",
        default=[],
        metavar="NAME",
        help="for photographs: a timm model, hf-hub:OWNER/NAME or an .onnx file (default resnet18); repeat for several",
    )
    add("--size", action="append", metavar="N", help="the network's input, as 154 or 256x128; once, or for each model")
    add("--weights", type=path, metavar="FILE", help="for photographs: the .safetensors of reidlib embed --fine-tune")
    add(
        "--mirror",
        action=BooleanOptionalAction,
        help="average each photograph's features with its mirror image's (default: only for convolutional timm models)",
    )
    add(
        "--pixels",
        action="append",
        metavar="RANGE",
        help="what an .onnx file takes: imagenet, 0-1, 0-255, signed, clip or caffe, with ,bgr for that order "
        "(default: read from its graph)",
    )
    add("--skip-unreadable", action="store_true", help="leave out corrupt photographs, and name them")


def listed(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def camera_pair(text: str) -> list[str]:
    if text.count(":") != 1:
        raise ArgumentTypeError(f"write a pair of cameras like 3:2, not {text!r}")
    return text.split(":")


def add_data_flags(add: Add) -> None:
    add("--benchmark", choices=BENCHMARKS, metavar="NAME", help=f"follow its whole protocol: {', '.join(BENCHMARKS)}")
    add(
        "--name-pattern",
        metavar="REGEX",
        help="read labels from the file names, by groups called id, camera, clothes, track, date and split",
    )
    add("--from-cameras", type=listed, metavar="A,B", help="take the queries from these cameras")
    add("--to-cameras", type=listed, metavar="C,D", help="take the gallery from these cameras")
    add("--protocol", type=path, metavar="FILE", help="CUHK03's split file, if it is not beside the features")
    add("--ignore-cameras", action="store_true", help="count matches from a query's own camera, track or day")
    add("--camera-from", metavar="LABEL", help="let any label, such as date or track, stand for the camera")
    add("--tracks", action="store_true", help="replace each track's images by their mean")
    add(
        "--multi-query",
        action="store_true",
        help="replace each query by the mean of its identity's images from its camera",
    )
    add_network_flags(add)


def given(options: Namespace, names: Container[str]) -> dict[str, Any]:
    """Those of these flags that were given."""
    flags = vars(options).items()
    return {name: value for name, value in flags if name in names and value is not None and value is not False}


def loading_of(options: Namespace) -> dict[str, Any]:
    """The arguments of `load` that the data flags set."""
    return given(options, LOADING_FLAGS)


def add_protocol_flags(add: Add) -> None:
    add("--ap", choices=AP_KINDS, default="standard", metavar="KIND", help=f"{', '.join(AP_KINDS)} (default standard)")
    add("--clothes", choices=[*CLOTHES, "any"], help="count only matches in other clothes, or only in the same")
    add("--open-set", action="store_true", help="add TPR at false-positive rates and DIR at false-alarm rates")
    add("--trials", type=int, metavar="N", help="score N random galleries, and give the mean")
    add(
        "--draw",
        choices=DRAWS,
        help="a trial has one image of each identity (default), or of each in each camera; half of the identities; "
        "or the images that a label tested_N marks",
    )
    add("--seed", type=int, metavar="S", help="of those draws (default 0)")
    add(
        "--ignore-pair",
        dest="ignore_pairs",
        type=camera_pair,
        action="append",
        metavar="A:B",
        help="queries from camera A ignore camera B",
    )
    add("--cmc", choices=CMC_KINDS, help="what a rank counts in top-k (default images)")
    add(
        "--by",
        default="",
        metavar="LABEL",
        help="also score by camera-pair, camera, id, clothes, or any other label of the queries",
    )


def add_method_flags(add: Add) -> None:
    add("--merge-copies", action="store_true", help="let identical images take part once")
    add("--metric", choices=METRICS, metavar="NAME", help=f"{', '.join(METRICS)} (default euclidean)")
    add("--centre-cameras", action="store_true", help="subtract each camera's mean")
    add("--adapt", type=int, metavar="N", help="learn a metric from test images that are mutual N nearest")
    add("--adapt-averaged", action="store_true", help="look for those pairs among the averaged vectors")
    add("--average", type=int, metavar="N", help="move each vector towards its N nearest")
    add("--rerank", choices=RERANKERS, metavar="NAME", help=", ".join(RERANKERS))
    add("--k1", type=int, metavar="N", help="the re-ranker's neighbourhood; each has its own default")
    add("--k2", type=int, metavar="N", help="neighbours that it averages")
    add(
        "--lambda",
        dest="lambda_value",
        type=float,
        metavar="X",
        help="weight of the original distance; for cheb-gr, deviations",
    )
    add("--auto", action="store_true", help="choose all of the above, without test identities")
    add_device_flag(add)


def add_device_flag(add: Add) -> None:
    add(
        "--device",
        dest="searching_on",
        metavar="NAME",
        help="search for neighbours in PyTorch, on a device such as cuda",
    )


def method_settings(options: Namespace) -> dict[str, Any]:
    """The fields of a `Pipeline` that the flags set."""
    settings = given(options, STEPS)
    if options.auto and settings:
        raise InputError("--auto chooses the whole method, so it takes no --metric, --rerank or their settings")
    return settings


def add_result_flags(add: Add) -> None:
    add("--json", action="store_true", help="print one JSON object instead of a table")
    add(
        "--latex",
        type=file_path,
        metavar="FILE",
        help="also write the table as LaTeX, with the protocol in its caption",
    )
    add("--plot", type=file_path, metavar="FILE", help="also draw the CMC curves, as .pdf, .png or .svg")
    add("--max-rank", type=int, default=20, metavar="K", help="of those curves (default 20)")
    add("--force", action="store_true", help="overwrite the output files")


def add_page_flags(add: Add) -> None:
    add("--html", type=file_path, metavar="FILE", help="also write a page in which to browse the results")
    add("--images", type=path, metavar="DIR", help="the photographs, if only their features are given")


def photo_folder_for(options: Namespace) -> PhotoFolder | None:
    """That of --images. Also refuses, before the work, one name for two outputs."""
    outputs = given(options, [*OUTPUT_FLAGS, "folders"])
    if len(set(map(Path.resolve, outputs.values()))) < len(outputs):
        raise InputError("two outputs are given the same file")
    if not options.images:
        return None
    if outputs.keys().isdisjoint(["html", "folders"]):
        raise InputError("--images needs --html FILE")
    require_outputs_free(options, list(photos_under(options.images)))
    return PhotoFolder(options.images)


def require_outputs_free(options: Namespace, inputs: Collection[Path | None]) -> None:
    """Refuse, before the work, an output that is taken or is among these inputs."""
    if "force" in options:  # `report` has none, and guards its own folder
        for output in given(options, OUTPUT_FLAGS).values():
            require_free(output, options.force, inputs)
