"""`reidlib embed`."""

import shutil
import sys
from argparse import Namespace
from importlib.util import find_spec

from reidlib.checks.arrays import as_count
from reidlib.checks.errors import InputError
from reidlib.commands.flags import Add, path
from reidlib.data.files import require_free

SUMMARY = "turn photographs into features (needs the embed extra)"
EXAMPLES = ["Market-1501 --fine-tune --out features.npz", "new-photos --weights features.safetensors --out new.npz"]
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
    add("--fine-tune", action="store_true", help="first train on the training identities, and save the weights")
    add("--model", metavar="NAME", help="a timm backbone (default resnet18; the original study used resnet50)")
    add("--weights", type=path, metavar="FILE", help="start from the .safetensors of an earlier fine-tuning")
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
    require_extra()
    if options.steps is not None and not options.fine_tune:
        raise InputError("--steps needs --fine-tune")
    if not 0 <= options.seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}")
    out = options.out
    if out.suffix != ".npz":
        raise InputError(f"{out}: the name of the feature file must end in .npz")
    from reidlib.embed.folders import list_photos
    from reidlib.embed.run import embed

    steps = as_count(STEPS if options.steps is None else options.steps, "--steps") if options.fine_tune else 0
    photos = list_photos(options.photos, options.protocol, options.validation)
    outputs = [out, out.with_suffix(".safetensors")] if steps else [out]
    for output in outputs:
        require_free(output, options.force, [options.weights, options.protocol, *photos["path"]])
    scratch = out.with_name(f"{out.name[:50]}.unfinished")
    data, network = embed(
        options.photos, photos, scratch, options.model, options.weights, steps, options.seed, options.device
    )
    if steps:
        network.save(outputs[1])
    data.save(out)
    shutil.rmtree(scratch)
    print("Wrote", " and ".join(map(str, outputs)), file=sys.stderr)


def require_extra() -> None:
    if not all(map(find_spec, ("torch", "timm"))):
        raise InputError('photographs need PyTorch and timm: run pip install ".[embed]" in a clone of reidlib')
