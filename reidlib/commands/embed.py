"""`reidlib embed`."""

from __future__ import annotations

import json
from argparse import Namespace
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING

import numpy as np

from reidlib.catalogue.networks import Network
from reidlib.checks.arrays import Arrays, as_count
from reidlib.checks.errors import InputError
from reidlib.checks.files import paths_relative
from reidlib.checks.labels import as_ids, as_labels
from reidlib.checks.names import KEYS, PREFIXES
from reidlib.commands.flags import OUTPUT_FLAGS, Add, add_network_flags, given, path
from reidlib.commands.photographs import check_labels, embedded, listed, networks_for
from reidlib.core.data import write_npz
from reidlib.core.validation import HELD_OUT, training_half
from reidlib.engine.threads import say
from reidlib.formats.benchmarks import BENCHMARKS
from reidlib.formats.containers import in_memory
from reidlib.formats.load import read

if TYPE_CHECKING:
    from pandas import DataFrame

SUMMARY = "turn photographs into features (needs the embed extra)"
EXAMPLES = [
    "Market-1501 --fine-tune --out features.npz",
    "new-photos --weights features.safetensors --out new.npz",
    "SYSU-MM01 --benchmark sysu --model mine.onnx --mirror",
    "dogs --model vit_small_patch14_dinov2.lvd142m --size 154",
]
STEPS = 2000


def add_flags(add: Add) -> None:
    add(
        "photos",
        type=path,
        metavar="PHOTOS",
        help="photographs, loose or in a folder for each individual; a folder with images.csv; or a public data set's",
    )
    add("--out", type=path, default="features.npz", metavar="FILE", help="default features.npz")
    add(
        "--benchmark",
        choices=BENCHMARKS,
        metavar="NAME",
        help=f"read its folder as distributed: {', '.join(BENCHMARKS)}",
    )
    add("--name-pattern", metavar="REGEX", help="read labels from the file names, as for reidlib evaluate")
    add("--protocol", type=path, metavar="FILE", help="CUHK03's split file, or another of VehicleID's test lists")
    add("--with-training", action="store_true", help="embed the large training set of sysu, vehicleid or mars too")
    add("--fine-tune", action="store_true", help="first train, and save the weights beside --out")
    add_network_flags(add)
    add("--steps", type=int, metavar="N", help="training steps (default 2000)")
    add("--seed", type=int, default=0, metavar="N", help="default 0")
    add("--device", metavar="NAME", help="such as cpu, cuda:1 or mps (default: an accelerator, if there is one)")
    add("--no-validation", action="store_true", help="leave MSMT17's validation list out of training")
    add("--force", action="store_true", help="overwrite the feature and weights files")


def run(options: Namespace) -> None:
    if options.steps is not None and not options.fine_tune:
        raise InputError("--steps needs --fine-tune")
    if options.seed not in range(2**32):
        raise InputError("--seed must be from 0 to 4294967295")
    if options.out.suffix != ".npz":
        raise InputError(f"{options.out}: the name of the feature file must end in .npz")
    if options.fine_tune and options.benchmark in ("viper", "regdb"):
        raise InputError(
            f"each of {options.benchmark}'s ten splits trains on other people, so one fine-tuning would see test "
            "people; fine-tune on another data set, and give its --weights here"
        )
    steps = as_count(STEPS if options.steps is None else options.steps, "--steps")
    options.new_weights = options.fine_tune and options.out.with_suffix(".safetensors")
    photos = listed(options.photos, options)
    check_labels(options.photos, photos, options, labelled=bool(options.fine_tune or options.benchmark))
    networks = networks_for(options)
    with ExitStack() as stack:
        if options.fine_tune:
            networks = [stack.enter_context(_fine_tuned(networks, photos, steps, options))]
        arrays = embedded(options.photos, options, photos, networks, for_scores=False)
        # This refuses, or warns, now and not on first use.
        read(options.photos, embedded=in_memory(**arrays), labelled=False, as_given=options.as_given)
        write_npz(options.out, _as_stored(arrays, len(photos), options))
    say("Wrote", *given(options, OUTPUT_FLAGS).values())


def _fine_tuned(
    networks: list[Network], photos: DataFrame, steps: int, options: Namespace
) -> AbstractContextManager[Network]:
    if len(networks) > 1 or not networks[0].embedder:
        raise InputError("--fine-tune takes one convolutional timm model; on others, learn a metric such as xqda")
    from reidlib.catalogue.training import fine_tuned

    if "train" not in set(photos.split):
        photos.loc[training_half(as_ids(photos.ids, "ids")), "split"] = "train"
        say(HELD_OUT)
    return fine_tuned(networks[0], photos, steps, options.seed, options.new_weights, options.skip_unreadable)


def _as_stored(arrays: Arrays, photographs: int, options: Namespace) -> Arrays:
    """Every row is kept: what a score must leave out is decided when the file is read."""
    labels = {key: as_labels(arrays[key], key) for key in arrays if key in KEYS and key.endswith(("ids", "cameras"))}
    made_by = paths_relative(json.loads(arrays["made_by"].item()), options.out)
    stored = arrays | labels | {"made_by": np.array(json.dumps(made_by))}

    reading = given(options, ["benchmark"])
    skipped = photographs - sum(len(arrays.get(prefix + "features", [])) for prefix in PREFIXES.values())
    if skipped:
        reading["notes"] = [f"Photographs that could not be read, and have no features: {skipped:,}."]
    return stored | {"reading": np.array(json.dumps(reading))} if reading else stored
