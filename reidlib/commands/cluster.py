"""`reidlib cluster`."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from reidlib.catalogue.decisions import Decisions, read_decisions
from reidlib.catalogue.enrolment import Addition, enrol, is_in_use, remove_leftovers
from reidlib.catalogue.groups import Grouping, agreement
from reidlib.catalogue.pages import Groups, Page, write_groups
from reidlib.catalogue.pictures import located
from reidlib.checks.arrays import Array, as_share, as_text
from reidlib.checks.errors import InputError
from reidlib.checks.labels import JUNK, is_junk
from reidlib.commands.flags import Add, add_device_flag, path, photo_folder_for, require_outputs_free
from reidlib.commands.output import deliver, names_of, print_json, tell
from reidlib.commands.unlabelled import (
    SOURCE_HELP,
    add_shared_flags,
    images_at,
    next_command,
    photos_of,
    pool_of,
    require_apart,
    require_files,
)
from reidlib.core.data import Split, track_starts
from reidlib.engine.devices import named
from reidlib.methods.method import Pool

SUMMARY = "group images by individual; no identities or settings needed"
EXAMPLES = [
    "features.npy --out groups.csv",
    "photos --out groups.csv --html groups.html",
    "photos --known decisions.csv --folders sorted",
]


def add_flags(add: Add) -> None:
    add("features", type=path, metavar="FEATURES", help=f"{SOURCE_HELP}; of two splits, queries and then gallery")
    add("--known", type=path, metavar="FILE", help="a CSV with columns image and id, for some images, to be obeyed")
    add("--tracks", action="store_true", help="keep each track's images together")
    add("--threshold", type=float, default=0.5, metavar="P", help="the probability at which groups merge (default 0.5)")
    add(
        "--folders",
        type=path,
        metavar="DIR",
        help="copy the photographs into a new folder: those of --known by name, the others by group in unsorted/",
    )
    add_shared_flags(add)
    add_device_flag(add)


def run(options: Namespace) -> None:
    threshold = as_share(options.threshold, "--threshold")
    photos = photos_of(options.features, photo_folder_for(options))
    if options.folders:
        if is_in_use(options.folders):
            raise InputError(
                f"{options.folders} is in use, and --folders replaces nothing; name a new folder, "
                "or add to this one with reidlib enrol"
            )
        require_apart(options.folders, photos)
    require_outputs_free(options, [options.known])
    data = images_at(options.features, options)
    pool = pool_of(data, photos)
    splits = [images.split for images in pool]
    names = [name for split in splits for name in names_of(split)]
    photographs = [photograph for images in pool if options.known or options.folders for photograph in located(images)]
    known = (
        read_decisions(options.known, photographs, options.as_given) if options.known else Decisions.none(len(names))
    )
    if options.folders:
        require_files(photographs)
        remove_leftovers(options.folders)

    tracks = _tracks(splits) if options.tracks else None
    # Where a person placed an image binds the grouping as a name does, but gives the image no name.
    binding = [name or placed or JUNK for name, placed in zip(known.ids, known.placed, strict=True)]
    grouping = Grouping(Pool.of(data.query, data.gallery, data.train, named(options.searching_on)), binding, tracks)
    labels = grouping.labels(threshold)
    group_names = {label: name for label, name in zip(labels, known.ids, strict=True) if name}
    suggested = ["" if name else group_names.get(label, "") for label, name in zip(labels, known.ids, strict=True)]

    columns: dict[str, Sequence[object]] = {"image": names, "cluster": labels.tolist()}
    if not data.one_pool:
        columns["split"] = ["query"] * len(data.query) + ["gallery"] * len(data.gallery)
    if options.known:
        columns |= {"id": known.ids, "suggested": suggested}
    columns["row"] = range(len(names))
    deliver(options, [list(columns), *zip(*columns.values(), strict=True)])

    found, said = _summary(grouping, labels, threshold, splits, "synthetic images" if data.synthetic else "images")
    said = " ".join([said, *known.remarks, *data.notes])
    if options.html:
        title, step = f"Groups in {options.features.name}", next_command(options.folders, options.features, options)
        groups = Groups(labels, grouping.items, grouping.probabilities, tracks)
        write_groups(Page(options.html, title, said, options.warnings, *step), pool, groups, known)
    if options.folders:
        places = [
            f"maybe {name}" if name else f"group-{label:04}" for label, name in zip(labels, suggested, strict=True)
        ]
        additions = [Addition(*parts) for parts in zip(photographs, known.ids, places, strict=True)]
        said += " " + enrol(options.folders, None, additions, options.as_given)
    if options.json:
        print_json(options, {"images": names, "labels": labels.tolist(), **found, "synthetic": data.synthetic})
    tell(options, said)


def _tracks(splits: list[Split]) -> Array:
    """Numbered through all the splits."""
    if all(split.tracks is None for split in splits):
        raise InputError("--tracks needs a track column, or an array called tracks")
    return np.concatenate([len(splits[0]) * place + track_starts(split) for place, split in enumerate(splits)])


def _summary(
    grouping: Grouping, labels: Array, threshold: float, splits: list[Split], images: str
) -> tuple[dict[str, object], str]:
    """The numbers, and the same in words."""
    sizes = np.bincount(labels)
    fewest, most = grouping.individuals(threshold)
    found = {"clusters": len(sizes), "individuals": [fewest, most], "threshold": threshold, "basis": grouping.basis}
    said = (
        f"Groups: {len(sizes):,}, among {len(labels):,} {images}; with a single image: {np.sum(sizes == 1):,}. "
        f"Individuals: perhaps {fewest:,} to {most:,}. {grouping.basis}"
    )
    ids = np.concatenate([as_text(split.ids) for split in splits])
    labelled = ~is_junk(ids)
    if labelled.sum() > 1:
        scores = agreement(ids[labelled], labels[labelled])
        found |= scores
        said += (
            f" Against the data's own identities of {labelled.sum():,}, which played no part: adjusted Rand index "
            f"{scores['adjusted_rand_index']:.3f}, pairwise precision {scores['precision']:.1%} "
            f"and recall {scores['recall']:.1%}."
        )
    return found, said
