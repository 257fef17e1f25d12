"""The synthetic demonstration: drawn pedestrians seen by two cameras, and features computed from the drawings.

No matrix product is used, so every machine gets the same numbers.
"""

from copy import deepcopy
from functools import cache

import numpy as np

from reidlib.checks.arrays import Array, Arrays
from reidlib.core.data import Dataset, cut_into_splits, rows_by_split

HEIGHT = 64
WIDTH = 24
PEOPLE = 200
CAMERAS = 2
SHOTS = 4
STRIPES = 6
SKIN = np.array([[0.95, 0.8, 0.68], [0.8, 0.6, 0.45], [0.5, 0.35, 0.25]])
CAMERA_TINTS = np.array([[1.03, 1.0, 0.95], [0.94, 0.97, 1.03]])


def demo() -> Dataset:
    """The synthetic pedestrians on which the study runs when it is given no data.

    Returns
    -------
    Dataset
        200 drawn people, seen four times by each of two cameras. Half of them are for training.

    Examples
    --------
    >>> reidlib.demo().train
    <800 images × 162 features>
    """
    return deepcopy(drawn_pedestrians()[0])


@cache
def drawn_pedestrians() -> tuple[Dataset, Arrays]:
    """The data set, and each file name's picture."""
    person, camera, shot = np.indices((PEOPLE, CAMERAS, SHOTS)).reshape(3, -1)
    pictures = _draw(person, camera, np.random.default_rng(2017))
    files = np.array([f"{p + 1:04}_c{c + 1}_{s + 1}.png" for p, c, s in zip(person, camera, shot, strict=True)])
    split = np.where(person < PEOPLE // 2, "train", np.where(shot == 0, "query", "gallery"))
    columns = {"features": _describe(pictures), "ids": person + 1, "cameras": camera + 1, "files": files}
    data = Dataset.from_arrays(**cut_into_splits(columns, rows_by_split(split)), synthetic=True)
    return data, dict(zip(files, pictures, strict=True))


def _draw(person: Array, camera: Array, rng: np.random.Generator) -> Array:
    """Clothes belong to the person; light and backdrop to one pass before one camera; pose to the shot."""
    passing = person * CAMERAS + camera
    shot = np.arange(len(person))

    def vary(owner: Array, low: float, high: float, channels: int = 1) -> Array:
        return rng.uniform(low, high, (owner.max() + 1, 1, 1, channels)).astype(np.float32)[owner]

    def colour(brightest: float) -> Array:
        own = vary(person, 0.1, brightest) * 0.45 + vary(person, 0, brightest, 3) * 0.55
        return own + vary(passing, -0.075, 0.075, 3)

    y = np.linspace(0, 1, HEIGHT, dtype=np.float32)[:, None, None] * vary(shot, 0.97, 1.08) + vary(shot, -0.04, 0.02)
    x = np.linspace(-1, 1, WIDTH, dtype=np.float32)[:, None] + vary(shot, -0.2, 0.2)
    build = vary(person, 0.42, 0.58)
    stride = vary(shot, 0, 0.5)
    skin = SKIN[person % 3, None, None]
    torso = (abs(x) < build) & (y > 0.19) & (y < 0.54)
    arms = (abs(x) < build + 0.18) & (y > 0.22) & (y < 0.53)
    legs = (abs(abs(x) - 0.21 - stride * (y - 0.54)) < 0.2) & (y >= 0.54) & (y < 0.97)
    head = (x / 0.3) ** 2 + ((y - 0.11) / 0.085) ** 2 < 1
    style = vary(person, 0, 1)
    shirt = colour(1.0)
    pattern = ((style < 0.25) & (y % 0.1 < 0.045)) | ((style > 0.7) & (abs(x) < 0.16))
    bag = (abs(x - np.sign(vary(passing, -1, 1)) * 0.62) < 0.24) & (abs(y - 0.5) < 0.08) & (vary(person, 0, 1) < 0.4)
    layers = [
        (arms, skin),
        (torso | (arms & (y < vary(person, 0.3, 0.55))), shirt),
        (torso & pattern, colour(1.0)),
        (legs, skin),
        (legs & (y < vary(person, 0.7, 1.4)), colour(0.7)),
        (legs & (y > 0.93), colour(0.5)),
        (head, skin),
        (head & (y < 0.09), vary(person, 0.05, 0.4) * np.array([1, 0.8, 0.6], np.float32)),
        (bag, colour(0.9)),
    ]
    canvas = vary(passing, 0.6, 0.76) + vary(passing, -0.04, 0.04, 3) + vary(shot, -0.04, 0.04) - 0.12 * y + 0 * x
    for region, paint in layers:
        np.copyto(canvas, paint, where=region, casting="same_kind")
    canvas *= (
        CAMERA_TINTS[camera, None, None] * vary(passing, 0.92, 1.08) * vary(shot, 0.9, 1.1) * vary(shot, 0.95, 1.05, 3)
    )
    return (255 * canvas.clip(0, 1)).astype(np.uint8)


def _describe(pictures: Array) -> Array:
    """For each horizontal stripe, a soft histogram of 3×3×3 colours that favours the middle of the picture."""
    pixels = pictures[:, 2:-2:2, ::2].reshape(len(pictures), STRIPES, -1, 3) / 255
    middle = np.resize(1 - np.linspace(-1, 1, WIDTH // 2) ** 2, pixels.shape[2])
    red, green, blue = (np.maximum(1 - abs(pixels[..., [c]] - [0.15, 0.5, 0.85]) / 0.35, 0) for c in range(3))
    yellows = (red[..., None] * green[..., None, :]).reshape(*pixels.shape[:3], 9) * middle[:, None]
    histograms = np.einsum("nspa,nspb->nsab", yellows, blue)
    return np.sqrt(histograms).reshape(len(pictures), -1).round(3).astype(np.float32)
