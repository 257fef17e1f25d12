"""Removing what a camera adds to all its images. Needs no identities."""

from collections.abc import Iterator

import numpy as np

from reidlib.checks.arrays import Array

# The mean of fewer images says more about the people in them than about the camera.
FEWEST_IMAGES = 20


def centre_cameras(features: Array, cameras: Array) -> Array:
    """Subtract each camera's mean, in place. Cameras with very few images take the mean of the whole pool."""
    centre(features)
    for rows in rows_by_camera(cameras):
        features[rows] = centre(features[rows])
    return features


def centre(images: Array) -> Array:
    """Subtract the mean, in place."""
    images -= images.mean(axis=0, dtype=np.float64)  # a float32 sum of many rows drifts
    return images


def rows_by_camera(cameras: Array) -> Iterator[Array]:
    """The rows of each camera that has enough images to be described."""
    for camera in np.flatnonzero(np.bincount(cameras) >= FEWEST_IMAGES):
        yield np.flatnonzero(cameras == camera)
