"""Several views of a pool. The later ones bring an individual's images closer, if it has many; else they mislead."""

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array, Arrays
from reidlib.engine.devices import Device
from reidlib.engine.neighbours import Graph
from reidlib.methods.steps import adapt, centre, centre_cameras, lists_of, mix, mixing, to_unit_length

LIFT = 2  # the squared height of the added axis, in variances of a typical axis
FEWEST_AXES, MOST_AXES, IMAGES_PER_AXIS = 32, 512, 3  # with more axes, adaptation learns its pairs by heart
POWER_ITERATIONS = 2
NEAREST, ELSEWHERE = 32, 12  # the lengths of an image's lists: of all images, and of those in other cameras
SHORT = 8  # enough for the lists that only serve to average


def views_of(features: Array, cameras: Array, device: Device) -> tuple[Arrays, csr_array]:
    """The views by name, and a mark for each pair that is near in the first or the last. It takes five searches.

    Each step leans on more neighbours than the one before, as more of them are right by then.
    """

    def searched(view: Array, count: int = SHORT, elsewhere: int = SHORT) -> Graph:
        return lists_of(view, count, cameras if cameras.any() else None, elsewhere, device)

    plain = centre(features).astype(np.float32)
    plain /= plain.std(dtype=np.float64) * np.sqrt(plain.shape[1]) or 1
    leading = _leading_axes(_on_sphere(plain))
    first = searched(leading, NEAREST // 2, ELSEWHERE)
    centred = _on_sphere(centre_cameras(leading, cameras))
    paired = mix(adapt(centred.copy(), first, 3), mixing(first, 3, 3))
    lists = searched(mix(paired.copy(), mixing(searched(paired), 4, 6)))
    adapted = adapt(centred.copy(), lists, 5)
    grouped = mix(adapted.copy(), mixing(lists, 4, 7))
    last = searched(mix(grouped, mixing(searched(grouped), 5, 9)), NEAREST, ELSEWHERE)
    mix(grouped, mixing(last, 6, ELSEWHERE))
    views = {"plain": plain, "centred": centred, "paired": paired, "adapted": adapted, "grouped": grouped}
    return views, sum(each.nearest.first(NEAREST + 1) + each.other_cameras.first(ELSEWHERE) for each in (first, last))


def _on_sphere(features: Array) -> Array:
    """Centred features at unit length. One more axis keeps the lengths, which matter where there are few others."""
    return to_unit_length(np.pad(features, [(0, 0), (0, 1)], constant_values=np.sqrt(LIFT * features.var())))


def _leading_axes(features: Array) -> Array:
    """Nearly the principal components, by subspace iteration, whose cost is linear in the width."""
    count = np.clip(len(features) // IMAGES_PER_AXIS, FEWEST_AXES, MOST_AXES)
    if features.shape[1] <= count + 1:
        return features
    axes = np.random.default_rng(0).standard_normal((features.shape[1], count), np.float32)
    for _ in range(POWER_ITERATIONS):
        axes = np.linalg.qr(features.T @ (features @ axes)).Q
    return to_unit_length(features @ axes)
