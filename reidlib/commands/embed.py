"""`reidlib embed`."""

from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext

from reidlib.checks.arrays import as_count
from reidlib.checks.errors import InputError
from reidlib.checks.labels import as_labels
from reidlib.commands.flags import OUTPUT_FLAGS, Add, add_network_flags, given, path
from reidlib.commands.photographs import embedded, listed, networks_for
from reidlib.core.data import native_arrays, write_npz
from reidlib.core.validation import HELD_OUT, training_half
from reidlib.engine.threads import say
from reidlib.formats.containers import in_memory
from reidlib.formats.load import read

SUMMARY = "turn photographs into features (needs the embed extra)"
EXAMPLES = [
    "Market-1501 --fine-tune --out features.npz",
    "new-photos --weights features.safetensors --out new.npz",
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
    add("--protocol", type=path, metavar="FILE", help="CUHK03's split file")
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
    steps = as_count(STEPS if options.steps is None else options.steps, "--steps")
    options.new_weights = options.fine_tune and options.out.with_suffix(".safetensors")
    photos = listed(options.photos, options)
    networks = networks_for(options)
    ready: AbstractContextManager = nullcontext(networks)
    if options.fine_tune:
        from reidlib.catalogue.run import fine_tuned

        if len(networks) > 1 or not networks[0].embedder:
            raise InputError("--fine-tune takes one convolutional timm model; on others, learn a metric such as xqda")
        if "train" not in photos.split.values:
            photos.loc[training_half(as_labels(photos.ids, "ids")), "split"] = "train"
            say(HELD_OUT)
        ready = fine_tuned(networks[0], photos, steps, options.seed, options.new_weights, options.skip_unreadable)
    with ready as networks:
        arrays = embedded(options.photos, options, photos, networks)
        data = read(options.photos, embedded=in_memory(**arrays)).data  # refuses, or warns, now and not on first use
        write_npz(options.out, arrays | native_arrays(data))
    say("Wrote", *given(options, OUTPUT_FLAGS).values())
