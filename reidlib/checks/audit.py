"""Warnings about features whose lengths or columns betray a slip."""

import numpy as np

from reidlib.checks.arrays import Array, Arrays
from reidlib.checks.errors import warn

FEWEST_ROWS = FEWEST_DIMENSIONS = 8  # with fewer, lengths differ widely by chance
STRAY_LENGTH = 20  # times the median
SAMPLE = 256  # rows, of which the columns are judged
FEW_COLUMNS = 10  # as many as a tracker writes before the features
NEARLY_ALL = 0.99
EVEN_BYTES = (127.5, 74)  # the mean and deviation of bytes whose bits are random


def _warn_of_columns(matrix: Array) -> None:
    """Of columns that are no features, and of hash bits that are packed."""
    sample = matrix[:: len(matrix) // SAMPLE + 1]
    if len(sample) < FEWEST_ROWS or not sample.size:
        return
    variances = sample.var(axis=0, dtype=np.float64)
    widest = np.argsort(-variances)[:FEW_COLUMNS]
    if len(variances) > 2 * FEW_COLUMNS and variances[widest].sum() > NEARLY_ALL * variances.sum():
        warn(
            f"a few columns of the features, such as {widest[0]} (counting from 0), carry nearly all the "
            "variance; if they are a tracker's frame numbers and boxes, remove them"
        )
    if np.allclose([sample.mean(), sample.std()], EVEN_BYTES, rtol=0.1) and np.isin(sample, range(256)).all():
        warn("the features look like bits packed into bytes; unpack them with numpy.unpackbits(axis=1)")


def warn_of_scales(**features: Array) -> None:
    _warn_of_columns(max(features.values(), key=len))
    for split, lengths in _lengths(features).items():
        median = np.median(lengths)
        if len(lengths) >= FEWEST_ROWS and lengths.max() > STRAY_LENGTH * median > 0:
            warn(
                f"{split} row {lengths.argmax()} (counting from 0) is {lengths.max() / median:,.0f} times as long "
                "as the median row, and can spoil means and covariances; check it, or scale every row to unit length"
            )
    warn_of_unequal_scales(**features)


def warn_of_unequal_scales(**features: Array) -> None:
    """One query is enough. Where every split is tiny, only unit length beside another length says anything."""
    lengths = _lengths(features)
    if len(lengths) < 2:
        return
    medians = {split: np.median(found) for split, found in lengths.items()}
    short = min(medians, key=medians.__getitem__)
    long = max(medians, key=medians.__getitem__)
    one_is_unit = sum(np.allclose(lengths[split], 1, atol=0.01) for split in (short, long)) == 1
    if (
        (one_is_unit or max(map(len, lengths.values())) >= FEWEST_ROWS)
        and medians[long] > (1.1 if one_is_unit else 2) * medians[short] > 0
        and np.quantile(lengths[short], 0.9) < np.quantile(lengths[long], 0.1)
    ):
        warn(
            f"the {short} features have a typical length of {medians[short]:.3g} and the {long} features of "
            f"{medians[long]:.3g}: the scales are unequal; if one was scaled, as to unit length, scale all alike"
        )


def _lengths(features: Arrays) -> Arrays:
    return {
        split: np.sqrt(np.einsum("ij,ij->i", x, x)) for split, x in features.items() if x.shape[1] >= FEWEST_DIMENSIONS
    }


def audit_features(features: dict[str, Array], as_given: bool = False) -> None:
    """The audit of features that come without identities, by the name of their split."""
    warn_of_scales(**features)
