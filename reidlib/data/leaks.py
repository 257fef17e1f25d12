"""Warnings about data that can be scored, but whose score would probably mislead."""

import numpy as np

from reidlib.checks.arrays import Array, first_copies
from reidlib.checks.errors import warn
from reidlib.checks.labels import is_junk, joint_codes, shared_codes
from reidlib.data.dataset import Dataset, distinct_splits, person_camera_codes

ONE_POOL = "to score a set against itself, give it once, as one pool (leave-one-out)"


def warn_of_doubts(data: Dataset) -> None:
    _warn_of_leaks(data)
    widest = np.square(np.ptp(data.gallery.features, axis=0), dtype=np.float64).sum()  # no distance exceeds this
    if len(data.gallery) > 1 and widest < np.finfo(np.float32).tiny:
        warn("the gallery's features are all the same, or too small for float32 to tell apart; check or scale them")


def _warn_of_leaks(data: Dataset) -> None:
    """Two rows are the same image if they share their features, or their file name and identity."""
    splits = [split for name, split in distinct_splits(data).items() if name != "multi_query"]
    queries = 0 if data.one_pool else len(data.query)
    tests = queries + len(data.gallery)
    ids = np.concatenate(shared_codes(*(split.ids for split in splits)))
    keys = [first_copies(*(split.features for split in splits))]
    if len(files := [split.files for split in splits if split.files is not None]) == len(splits):
        named, blank = joint_codes(np.concatenate(shared_codes(*files)), ids), np.concatenate([f == "" for f in files])
        keys.append(np.where(blank, len(ids) + np.arange(len(ids)), named))

    if leaked := np.any([np.isin(key[:tests], key[tests:]) for key in keys], axis=0).sum():
        warn(f"{leaked:,} query or gallery images are also in the training set, which inflates the scores")
    if data.one_pool:
        return

    def copies_in_gallery(key: Array, alike: Array) -> Array:
        codes = joint_codes(key[:tests], alike[:tests])
        return np.bincount(codes[queries:], minlength=tests)[codes[:queries]]

    seen = None if data.query.cameras is None else np.concatenate(person_camera_codes(data.query, data.gallery))
    counted = [copies_in_gallery(key, ids) > (0 if seen is None else copies_in_gallery(key, seen)) for key in keys]
    if count := (np.any(counted, axis=0) & ~is_junk(data.query.ids)).sum():
        warn(f"{count:,} queries have their own image in the gallery, where it counts as a match; {ONE_POOL}")
