"""`reidlib cluster`."""

from argparse import Namespace

import numpy as np

from reidlib.catalogue.decisions import copy_into, original, read_known, require_empty
from reidlib.catalogue.groups import Grouping, agreement
from reidlib.checks.arrays import Array, as_share, as_text
from reidlib.checks.errors import InputError
from reidlib.checks.labels import JUNK, is_junk
from reidlib.commands.flags import Add, add_device_flag, path, photo_folder_for, require_outputs_free
from reidlib.commands.output import deliver, names_of, print_json, tell
from reidlib.commands.unlabelled import SOURCE_HELP, add_shared_flags, images_at, photos_of
from reidlib.core.data import Split, track_starts
from reidlib.engine.devices import named
from reidlib.methods.method import Pool

SUMMARY = "group images by individual; no identities or settings needed"
EXAMPLES = ["features.npy --out groups.csv", "photos --known decisions.csv --folders sorted"]


def add_flags(add: Add) -> None:
    add("features", type=path, metavar="FEATURES", help=f"{SOURCE_HELP}; of two splits, queries and then gallery")
    add("--known", type=path, metavar="FILE", help="a CSV with columns image and id, for some images, to be obeyed")
    add("--tracks", action="store_true", help="keep each track's images together")
    add("--threshold", type=float, default=0.5, metavar="P", help="the probability at which groups merge (default 0.5)")
    add("--folders", type=path, metavar="DIR", help="copy the photographs into a new folder for each group")
    add_shared_flags(add)
    add_device_flag(add)


def run(options: Namespace) -> None:
    threshold = as_share(options.threshold, "--threshold")
    photos = photos_of(options.features, photo_folder_for(options))
    if options.folders:
        require_empty(options.folders, photos)
    require_outputs_free(options, [options.known])
    data = images_at(options.features, options)
    splits = [data.gallery] if data.one_pool else [data.query, data.gallery]
    names = [name for split in splits for name in names_of(split)]
    known = read_known(options.known, names) if options.known else [""] * len(names)
    files = [original(photos, name) for name in names if options.folders]
    pool = Pool.of(data.query, data.gallery, data.train, named(options.searching_on))
    grouping = Grouping(pool, [identity or JUNK for identity in known], _tracks(splits) if options.tracks else None)
    labels = grouping.labels(threshold)
    ids = {label: identity for label, identity in zip(labels, known, strict=True) if identity}

    columns = {"image": names, "cluster": labels.tolist()}
    if not data.one_pool:
        columns["split"] = ["query"] * len(data.query) + ["gallery"] * len(data.gallery)
    if options.known:
        columns["id"] = [ids.get(label, "") for label in labels]
    deliver(options, [list(columns), *zip(*columns.values(), strict=True)])
    found, said = _summary(grouping, labels, threshold, splits, "synthetic images" if data.synthetic else "images")
    if options.html:
        from reidlib.catalogue.pages import write_groups
        from reidlib.catalogue.pictures import Images

        title, shown = f"Groups in {options.features.name}", [Images(split, photos) for split in splits]
        write_groups(options.html, title, said, shown, labels, grouping.by_image(), np.array(known))
    if options.folders:
        copy_into(options.folders, files, labels, ids)
    if options.json:
        print_json(options, {"images": names, "labels": labels.tolist(), **found, "synthetic": data.synthetic})
    tell(options, said)


def _tracks(splits: list[Split]) -> Array:
    """Numbered through all the splits."""
    if all(split.tracks is None for split in splits):
        raise InputError("--tracks needs a track column, or an array called tracks")
    return np.concatenate([len(splits[0]) * place + track_starts(split) for place, split in enumerate(splits)])


def _summary(grouping: Grouping, labels: Array, threshold: float, splits: list[Split], images: str) -> tuple[dict, str]:
    """The numbers, and the same in words."""
    sizes, (fewest, most) = np.bincount(labels), grouping.individuals(threshold)
    found = {"clusters": len(sizes), "individuals": [fewest, most], "threshold": threshold, "basis": grouping.basis}
    said = (
        f"Groups: {len(sizes):,}, among {len(labels):,} {images}; with a single image: {np.sum(sizes == 1):,}. "
        f"Individuals: perhaps {fewest:,} to {most:,}. {grouping.basis}"
    )
    ids = np.concatenate([as_text(split.ids) for split in splits])
    labelled = ~is_junk(ids)
    if labelled.sum() > 1:
        found |= agreement(ids[labelled], labels[labelled])
        said += (
            f" Against the data's own identities of {labelled.sum():,}, which played no part: adjusted Rand index "
            f"{found['adjusted_rand_index']:.3f}, pairwise precision {found['precision']:.1%} "
            f"and recall {found['recall']:.1%}."
        )
    return found, said
