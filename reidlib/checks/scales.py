"""Warnings about features whose lengths betray a slip."""

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import warn

FEWEST_ROWS = FEWEST_DIMENSIONS = 8  # with fewer, lengths differ widely by chance
STRAY_LENGTH = 20  # times the median


def warn_of_scales(**features: Array) -> None:
    lengths = {
        split: np.sqrt(np.vecdot(matrix, matrix))
        for split, matrix in features.items()
        if len(matrix) >= FEWEST_ROWS and matrix.shape[1] >= FEWEST_DIMENSIONS
    }
    medians = {split: float(np.median(found)) for split, found in lengths.items()}
    for split, found in lengths.items():
        if found.max() > STRAY_LENGTH * medians[split] > 0:
            warn(
                f"{split} row {found.argmax()} (counting from 0) is {found.max() / medians[split]:,.0f} times as long "
                "as the median row, and can spoil means and covariances; check it, or scale every row to unit length"
            )
    if len(lengths) > 1:
        short = min(medians, key=medians.__getitem__)
        long = max(medians, key=medians.__getitem__)
        one_is_unit = sum(np.allclose(lengths[split], 1, atol=0.01) for split in (short, long)) == 1
        apart = np.quantile(lengths[short], 0.9) < np.quantile(lengths[long], 0.1)
        if apart and medians[long] > (1.1 if one_is_unit else 2) * medians[short] > 0:
            warn(
                f"the {short} features have a typical length of {medians[short]:.3g} and the {long} features of "
                f"{medians[long]:.3g}: the scales are unequal; if one was scaled, as to unit length, scale all alike"
            )
