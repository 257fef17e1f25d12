"""Matching up the queries of two results, so that they can be compared one by one."""

import ntpath

import numpy as np

from reidlib.checks.arrays import Array, as_text
from reidlib.checks.errors import InputError
from reidlib.scoring.scores import Scores


def paired_scores(first: Scores, second: Scores, measure: str, names: str) -> Array:
    """The second result's score for each of the first one's queries. `names` says which they are, in a refusal."""
    try:
        order = _order_like(first, second)
    except InputError as error:
        raise InputError(f"{names} do not pair: {error}") from None
    return second.per_query(measure)[order]


def _order_like(first: Scores, second: Scores) -> Array:
    """For each of the first result's queries, its row in the second: by file name if possible, else by place."""
    ours, theirs = as_text(first.query_ids), as_text(second.query_ids)
    if len(ours) != len(theirs):
        raise InputError(f"one has {len(ours):,} queries and the other {len(theirs):,}")
    if not np.array_equal(first.trials.row if first.trials else [], second.trials.row if second.trials else []):
        raise InputError(
            "their random galleries differ; give both the same trials and seed, and images in the same order"
        )
    order = np.arange(len(ours))
    in_one_order = np.array_equal(ours, theirs) and np.array_equal(first.query_files, second.query_files)  # type: ignore[arg-type]
    files = [] if in_one_order else _distinct_names(first.query_files, second.query_files)  # which is slow
    if files:
        absent = set(files[0]).difference(files[1])
        if absent:
            raise InputError(f"the query {str(min(absent))!r} is in only one of them")
        order[files[0].argsort()] = files[1].argsort()
        # Two exports may number the same people differently, but must group the queries alike.
        if not len(set(zip(ours, theirs[order], strict=True))) == len(set(ours)) == len(set(theirs)):
            raise InputError("their queries' identities differ")
    elif not np.array_equal(ours, theirs):
        raise InputError("their queries' identities differ, and no file names say which is which")
    if not np.array_equal(first.match_counts, second.match_counts[order]):
        raise InputError("their queries have different numbers of true matches, so the galleries or cameras differ")
    if first.gallery_size != second.gallery_size:
        raise InputError(
            f"one gallery has {first.gallery_size:,} images and the other {second.gallery_size:,}, junk aside"
        )
    return order


def _distinct_names(first: Array | None, second: Array | None) -> list[Array]:
    """Bare file names, as two exports rarely share a root; whole paths if the bare names repeat."""
    if first is None or second is None:
        return []
    for shortened in (ntpath.basename, ntpath.normpath):  # these take either kind of slash
        names = [as_text(list(map(shortened, files))) for files in (first, second)]
        if all(len(set(column)) == len(column) for column in names):
            return names
    return []
