"""A training set for data that has none: half of the individuals, so that the score is on the others."""

from dataclasses import replace

import numpy as np

from reidlib.checks.arrays import Array, shuffled
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk
from reidlib.data.dataset import Dataset
from reidlib.data.split import Split, columns_of

FEWEST_INDIVIDUALS = 4
HELD_OUT = "There is no training set, so half of the individuals train, and any score is on the other half."


def training_half(ids: Array) -> Array:
    """Whether each image is of a training individual. The draw is always the same, and never takes junk."""
    individuals = np.unique(ids[~is_junk(ids)])
    if len(individuals) < FEWEST_INDIVIDUALS:
        raise InputError(f"learning needs a training set, or at least {FEWEST_INDIVIDUALS} labelled individuals")
    return np.isin(ids, shuffled(individuals)[: len(individuals) // 2])


def held_out(data: Dataset) -> tuple[Dataset, Array]:
    """The data with its training half set apart, and whether each query is still one."""
    both = data.query
    if not data.one_pool:
        gallery = columns_of(data.gallery)
        both = Split(**{field: np.concatenate([column, gallery[field]]) for field, column in columns_of(both).items()})
    tested = ~training_half(both.ids)
    is_query = tested[: len(data.query)]
    queries = data.query[is_query]
    rest = queries if data.one_pool else data.gallery[tested[len(data.query) :]]
    return replace(data, query=queries, gallery=rest, train=both[~tested]), is_query
