"""Selecting each row's nearest columns, against a full sort."""

import numpy as np
import pytest

from reidlib.engine.neighbours import nearest_columns


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [1, 7, 1000])
@pytest.mark.parametrize("count", [0, 1, 5, 2000])
def test_nearest_columns_are_those_of_a_stable_sort(dtype, columns, count):
    rng = np.random.default_rng(columns)
    distances = rng.integers(-20, 20, (9, columns)).astype(dtype)
    distances[rng.random(distances.shape) < np.linspace(0, 1, 9)[:, None]] = np.inf
    order = distances.argsort(kind="stable")[:, :count]
    expected = np.take_along_axis(distances, order, axis=1)
    for given in distances, np.asfortranarray(distances):
        found = nearest_columns(given, count)
        assert found.indices.tolist() == np.where(np.isinf(expected), -1, order).tolist()
        assert found.distances.tolist() == expected.tolist()
