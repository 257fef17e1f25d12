"""`reidlib embed`."""

from argparse import Namespace

from reidlib.checks.arrays import as_count
from reidlib.checks.errors import InputError
from reidlib.checks.labels import as_labels
from reidlib.commands.flags import Add, add_network_flags, path
from reidlib.commands.photographs import embedded, listed, networks_for, say
from reidlib.data.dataset import write_npz
from reidlib.data.files import all_or_nothing, replacing
from reidlib.data.holding_out import HELD_OUT, training_half
from reidlib.data.load import read
from reidlib.data.readers import in_memory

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
    add(
        "--fine-tune",
        action="store_true",
        help="first train, and save the weights beside --out",
    )
    add_network_flags(add)
    add("--steps", type=int, metavar="N", help=f"training steps (default {STEPS})")
    add("--seed", type=int, default=0, metavar="N", help="default 0")
    add("--device", metavar="NAME", help="such as cpu, cuda:1 or mps (default: an accelerator, if there is one)")
    add(
        "--no-validation",
        dest="validation",
        action="store_false",
        help="leave MSMT17's validation list out of training",
    )
    add("--force", action="store_true", help="overwrite the feature and weights files")


def run(options: Namespace) -> None:
    if options.steps is not None and not options.fine_tune:
        raise InputError("--steps needs --fine-tune")
    if not 0 <= options.seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}")
    out = options.out
    if out.suffix != ".npz":
        raise InputError(f"{out}: the name of the feature file must end in .npz")
    steps = as_count(STEPS if options.steps is None else options.steps, "--steps")
    weights = out.with_suffix(".safetensors")
    outputs = [out, weights] if options.fine_tune else [out]
    photos = listed(options.photos, options, outputs)
    if options.fine_tune and "train" not in set(photos["split"]):
        photos.loc[training_half(as_labels(photos["ids"], "ids")), "split"] = "train"
        say(HELD_OUT)
    networks = networks_for(options.photos, options)
    if options.fine_tune:
        from reidlib.embed.run import fine_tuned

        if len(networks) > 1 or not networks[0].embedder:
            raise InputError("--fine-tune takes one convolutional timm model; on others, learn a metric such as xqda")
        networks[0], content, checkpoint = fine_tuned(
            networks[0], photos, steps, options.seed, weights, options.skip_unreadable
        )
    arrays = embedded(options.photos, options, photos, networks)
    read(options.photos, embedded=in_memory(**arrays))  # refuses, or warns, now and not on first use
    with all_or_nothing():
        write_npz(out, arrays)
        if options.fine_tune:
            with replacing(weights) as scratch:
                scratch.write_bytes(content)
    if options.fine_tune:
        checkpoint.unlink()
    say(f"Wrote {' and '.join(map(str, outputs))}")
