"""Each query's AP and top matches, as the rows of a CSV."""

from collections.abc import Iterator

import numpy as np

from reidlib.data.dataset import Dataset, Split
from reidlib.scoring.scores import Scores


def match_rows(data: Dataset, scores: Scores) -> Iterator[list]:
    tops = [f"top{rank + 1}_{part}" for rank in range(scores.top.shape[1]) for part in ("image", "id", "camera")]
    yield ["query", "id", "camera", f"ap_{scores.ap}", "first_match_rank", *tops]
    for query, (ap, first) in enumerate(zip(scores.per_query("mAP"), scores.per_query("first"), strict=True)):
        cells = _describe(data.query, query) + (["", ""] if np.isnan(ap) else [f"{ap:.6f}", int(first)])
        for row in scores.top[query]:
            cells += _describe(data.gallery, row) if row >= 0 else ["", "", ""]
        yield cells


def _describe(split: Split, row: int) -> list:
    """The file name, or without one the row number; the identity; the camera."""
    name = row if split.files is None else split.files[row]
    return [name, split.ids[row], "" if split.cameras is None else split.cameras[row]]
