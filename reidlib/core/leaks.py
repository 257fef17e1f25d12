"""Warnings about data that can be scored, but whose score would probably mislead."""

import numpy as np

from reidlib.checks.arrays import TINIEST, Array, first_copies
from reidlib.checks.errors import warn
from reidlib.checks.labels import UNKNOWN_DAY, is_junk, joint_codes, shared_codes
from reidlib.core.data import Split, person_camera_codes

ONE_POOL = "to score a set against itself, give it once, as one pool (leave-one-out)"


def warn_of_copies(query: Split, gallery: Split, train: Split | None) -> None:
    tested = [gallery] if query is gallery else [query, gallery]
    tests = sum(map(len, tested))
    codes = _image_codes([*tested, train] if train else tested)
    leaked = np.any([np.isin(code[:tests], code[tests:]) for code in codes], axis=0).sum()
    if leaked:
        warn(f"{leaked:,} query or gallery images are also in the training set, which inflates the scores")
    if query is not gallery:
        found = np.any([_has_match_alike(code[:tests], query, gallery) for code in codes], axis=0).sum()
        if found:
            warn(f"{found:,} queries have their own image in the gallery, where it counts as a match; {ONE_POOL}")
    widest = np.square(np.ptp(gallery.features, axis=0), dtype=np.float64).sum()  # no distance exceeds this
    if len(gallery) > 1 and widest < TINIEST:
        warn("the gallery's features are all the same, or too small for float32 to tell apart; check or scale them")


def same_day_note(query: Split, gallery: Split) -> str:
    """What to say if matches from a query's own day count; otherwise empty."""
    if query.dates is None or gallery.dates is None:
        return ""
    days = np.concatenate(shared_codes(query.dates, gallery.dates))
    count = np.sum(_has_match_alike(days, query, gallery) & (query.dates != UNKNOWN_DAY))
    if not count:
        return ""
    return (
        f"{count:,} of {len(query):,} queries have a match from the same day, which flatters the score; "
        "--camera-from date leaves those matches out"
    )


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


def _has_match_alike(alike: Array, query: Split, gallery: Split) -> Array:
    """Whether a match that scoring counts shares each query's code. `alike` has the queries', then the gallery's."""

    def copies(labels: list[Array]) -> Array:
        codes = joint_codes(alike, np.concatenate(labels))
        return np.bincount(codes[len(query) :], minlength=len(codes))[codes[: len(query)]]

    itself = int(query is gallery)
    ignored = itself if query.cameras is None else copies(person_camera_codes(query, gallery))
    return (copies(shared_codes(query.ids, gallery.ids)) > ignored) & ~is_junk(query.ids)
