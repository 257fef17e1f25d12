"""Each query's AP and top matches, as the rows of a CSV."""

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from reidlib.commands.unlabelled import names_of
from reidlib.data.dataset import Dataset, Split
from reidlib.scoring.scores import Scores


def match_rows(data: Dataset, scores: Scores) -> Iterator:
    tops = [f"top{rank + 1}_{part}" for rank in range(scores.top.shape[1]) for part in ("image", "id", "camera")]
    yield ["query", "id", "camera", f"ap_{scores.ap}", "first_match_rank", *tops]
    gallery = [*_described(data.gallery), ("", "", "")]  # a short list is padded with the row −1
    columns = _described(data.query), scores.per_query(), scores.per_query("first"), scores.top
    for query, ap, first, rows in zip(*columns, strict=True):
        scored = ["", ""] if np.isnan(ap) else [f"{ap:.6f}", int(first)]
        yield [*query, *scored, *(cell for row in rows for cell in gallery[row])]


def _described(split: Split) -> Iterator:
    """Each image's name, identity and camera."""
    return zip_longest(names_of(split), split.ids, [] if split.cameras is None else split.cameras)
