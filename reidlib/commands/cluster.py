"""`reidlib cluster`."""

from argparse import Namespace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array
from reidlib.checks.labels import is_junk, shared_codes
from reidlib.commands.flags import Add, add_device_flag, path, photo_folder_for
from reidlib.commands.scoring import print_json
from reidlib.commands.unlabelled import SOURCE_HELP, add_shared_flags, deliver, images_at, names_of, photos_of, tell
from reidlib.methods.pool import Pool
from reidlib.scoring.agreement import agreement
from reidlib.selection.clustering import groups_in
from reidlib.work.devices import named

SUMMARY = "group images by individual; no identities or settings needed"
EXAMPLES = ["features.npy --out groups.csv", "photos --json"]


def add_flags(add: Add) -> None:
    add(
        "features",
        type=path,
        metavar="FEATURES",
        help=f"{SOURCE_HELP}; of two splits, the queries and then the gallery",
    )
    add_shared_flags(add)
    add_device_flag(add)


def run(options: Namespace) -> None:
    photo_folder = photo_folder_for(options, options.out)
    data = images_at(options.features, options, [options.out, options.html])
    splits = {"": data.gallery} if data.one_pool else {"query": data.query, "gallery": data.gallery}
    labels = groups_in(Pool.of(data.query, data.gallery, data.train, named(options.searching_on)))
    names = [name for split in splits.values() for name in names_of(split.files, len(split))]
    columns: dict[str, list[Any]] = {"image": names, "cluster": labels.tolist()}
    if not data.one_pool:
        columns["split"] = [name for name, split in splits.items() for _ in range(len(split))]
    deliver(options, [list(columns), *zip(*columns.values(), strict=True)])

    sizes, known = np.bincount(labels), ~np.concatenate([is_junk(split.ids) for split in splits.values()])
    people: Array = np.concatenate(shared_codes(*(split.ids for split in splits.values())))
    scores = agreement(people[known], labels[known]) if known.sum() > 1 else {}
    if options.json:
        print_json(
            {"images": names, "labels": labels.tolist(), "clusters": len(sizes), **scores, "synthetic": data.synthetic}
        )
    images = f"{len(labels):,} {'synthetic ' * data.synthetic}images"
    said = f"{images} in {len(sizes):,} groups, of which {np.sum(sizes == 1):,} have one image."
    if scores:
        said += (
            f" Against the identities of {known.sum():,}, which played no part: adjusted Rand index "
            f"{scores['adjusted_rand_index']:.3f}, pairwise precision {scores['precision']:.1%} "
            f"and recall {scores['recall']:.1%}."
        )
    if options.html:
        from reidlib.explorer.pages import Images, write_groups

        photos = photos_of(options.features, photo_folder)
        pool = [Images(split, photos) for split in splits.values()]
        write_groups(
            options.html, f"Groups in {options.features.name}", said, pool, labels, csr_array((len(labels),) * 2)
        )
    tell(options, said)
