"""Photographs through networks. Threads open each photograph once, and decode it ahead of the networks."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import islice, repeat
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from reidlib.catalogue.cache import folder_for, keep, recall
from reidlib.catalogue.networks import DEFAULT_MODEL, Network, open_networks
from reidlib.catalogue.photos import date_taken, decoded, opened
from reidlib.checks.arrays import Array, as_features
from reidlib.checks.errors import InputError, in_brief, warn
from reidlib.checks.files import hash_of, key_of
from reidlib.engine.threads import cores, progress

BATCH = 16


def embed_photos(paths: Any, model: Any = DEFAULT_MODEL, *, size: Any = None, device: str | None = None) -> Array:
    """Turn photographs into features, with any network.

    Features are kept in the user's cache folder, or in the one that `REIDLIB_CACHE` names, unless that is "off".
    A function's are never kept.

    Parameters
    ----------
    paths : iterable of paths
    model : str, path or function, or a list of those, default "resnet18"
        A timm model's name, `hf-hub:OWNER/NAME`, an `.onnx` file, or the `.safetensors` of `reidlib embed --fine-tune`.
        A function gets a list of upright RGB Pillow images, and returns a row of features for each.
        Several stand side by side, each scaled to unit length.
    size : int or (height, width), optional
        In pixels. By default the network's own; a function then gets the photographs at their own sizes.
    device : str, optional
        For a timm model. By default an accelerator, if there is one.

    Returns
    -------
    array of shape (photographs, dimensions)

    Examples
    --------
    >>> from PIL import Image
    >>> Image.new("RGB", (48, 128), "red").save("red.png")
    >>> reidlib.embed_photos(["red.png"], model=lambda photos: [photo.getpixel((0, 0)) for photo in photos])
    array([[255.,   0.,   0.]], dtype=float32)
    """
    photos = [(Path(path).expanduser(), None) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
    networks = open_networks(model if isinstance(model, list | tuple) else [model], [size], device)
    return features_of(photos, networks, skip=False)[0]


class _Job:
    """One photograph and one network: the features that were kept in `file`, or else the network's input."""

    def __init__(self, network: Network, folder: Path, name: str, decode: Callable) -> None:
        self.file = folder / name
        self.vector = recall(self.file)
        if self.vector is None:
            self.input = network.prepare(decode())


def features_of(photos: Any, networks: list, skip: bool) -> tuple:
    """Each photograph is a path and a box. Of those that could be read: the features, the rows and the dates."""
    folders = [folder_for(network.record) for network in networks]

    def load(path: Path, box: Any) -> list:
        name = key_of(hash_of(path), box or None) + ".npy"
        with opened(path) as file:
            decode = cache(partial(decoded, file, box))
            return [date_taken(file), *map(_Job, networks, folders, repeat(name), repeat(decode))]

    found: list = []
    loaded = read_ahead(load, photos, "Embedding", skip)
    for batch in iter(lambda: dict(islice(loaded, BATCH)), {}):
        dates, *jobs = zip(*batch.values(), strict=True)
        parts = list(map(_features, networks, jobs))
        if len(parts) > 1:  # each at unit length, so that no network outweighs another by its scale
            from sklearn.preprocessing import normalize

            parts = list(map(normalize, parts))
        found += zip(np.hstack(parts), batch, dates, strict=True)
    if not found:
        raise InputError("there is no photograph that can be read")
    features, rows, dates = zip(*found, strict=True)
    return np.stack(features), rows, dates


def read_ahead(load: Callable, photos: Any, description: str, skip: bool) -> Iterator:
    """Each row with what `load` makes of its path and box. Those that cannot be read are all named at the end."""
    faults = []
    with ThreadPoolExecutor(cores()) as pool:
        submitted = (pool.submit(load, *photo) for photo in photos)
        ahead = deque(islice(submitted, BATCH + cores()))
        for row in progress(range(len(photos)), description):
            ahead.extend(islice(submitted, 1))
            try:
                yield row, ahead.popleft().result()
            except InputError as error:
                faults.append(str(error))
    if faults and not skip:
        raise InputError(" | ".join(faults) + " | --skip-unreadable leaves out what cannot be read")
    for fault in faults:
        warn(f"skipped {fault}")


def _features(network: Network, jobs: tuple) -> Array:
    waiting = [job for job in jobs if job.vector is None]
    if waiting:
        try:
            output = network.run([job.input for job in waiting])
        except Exception as error:
            if not network.record:  # the caller's own function, whose traceback they need
                raise
            raise InputError(f"{network.record['model']} failed: {in_brief(error)}") from error
        vectors = as_features(output, "the network's").astype(np.float32)
        if len(vectors) != len(waiting):
            raise InputError(f"the network returned {len(vectors)} rows for {len(waiting)} photographs")
        for job, vector in zip(waiting, vectors, strict=True):
            job.vector = vector
            keep(job.file, vector)
    return np.stack([job.vector for job in jobs])
