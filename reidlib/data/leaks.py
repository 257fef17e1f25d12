"""Warnings about data that can be scored, but whose score would probably mislead."""

import numpy as np

from reidlib.checks.arrays import Array, first_copies
from reidlib.checks.errors import warn
from reidlib.checks.labels import is_junk, joint_codes, shared_codes
from reidlib.data.split import Split, person_camera_codes

ONE_POOL = "to score a set against itself, give it once, as one pool (leave-one-out)"


def warn_of_copies(query: Split, gallery: Split, train: Split | None) -> None:
    tested = [gallery] if query is gallery else [query, gallery]
    tests = sum(map(len, tested))
    codes = _image_codes([*tested, train] if train else tested)
    leaked = np.any([np.isin(code[:tests], code[tests:]) for code in codes], axis=0).sum()
    if leaked:
        warn(f"{leaked:,} query or gallery images are also in the training set, which inflates the scores")
    if query is not gallery:
        found = np.any([_finds_itself(code[:tests], query, gallery) for code in codes], axis=0).sum()
        if found:
            warn(f"{found:,} queries have their own image in the gallery, where it counts as a match; {ONE_POOL}")
    widest = np.square(np.ptp(gallery.features, axis=0), dtype=np.float64).sum()  # no distance exceeds this
    if len(gallery) > 1 and widest < np.finfo(np.float32).tiny:
        warn("the gallery's features are all the same, or too small for float32 to tell apart; check or scale them")


def _image_codes(splits: list[Split]) -> list[Array]:
    """Two ways to number the images, copies alike: by their features, and by their file name and identity."""
    by_features = first_copies(*(split.features for split in splits))
    files = [split.files for split in splits if split.files is not None]
    if len(files) < len(splits):
        return [by_features]
    ids = np.concatenate(shared_codes(*(split.ids for split in splits)))
    by_name = joint_codes(np.concatenate(shared_codes(*files)), ids)
    unnamed = np.concatenate([names == "" for names in files])
    return [by_features, np.where(unnamed, len(ids) + np.arange(len(ids)), by_name)]


def _finds_itself(images: Array, query: Split, gallery: Split) -> Array:
    """Whether each query has a copy in the gallery that scoring counts: of its identity, and not from its camera."""

    def copies(labels: list[Array]) -> Array:
        codes = joint_codes(images, np.concatenate(labels))
        return np.bincount(codes[len(query) :], minlength=len(codes))[codes[: len(query)]]

    ignored = 0 if query.cameras is None else copies(person_camera_codes(query, gallery))
    return (copies(shared_codes(query.ids, gallery.ids)) > ignored) & ~is_junk(query.ids)
