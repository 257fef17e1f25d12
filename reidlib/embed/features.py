"""Photographs through networks. Threads decode each photograph once, ahead of the networks."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from reidlib.checks.arrays import Array, as_features
from reidlib.checks.errors import InputError, in_brief, warn
from reidlib.data.photos import open_photo
from reidlib.embed.cache import folder_for, keep, key_of, recall
from reidlib.embed.networks import DEFAULT_MODEL, Network, hash_of, open_networks
from reidlib.work.progress import progress
from reidlib.work.threads import cores

BATCH = 16


def embed_photos(
    paths: Any, model: Any = DEFAULT_MODEL, *, size: Any = None, device: str | None = None, cache: bool = True
) -> Array:
    """Turn photographs into features, with any network.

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
    cache : bool, default True
        Keep the features in the user's cache folder, and reuse those that are there. A function's are never kept.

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
    networks = open_networks(list(model) if isinstance(model, list | tuple) else [model], [size], device)
    return features_of(photos, networks, cache, skip=False)[1]


def features_of(photos: Sequence, networks: list[Network], cache: bool, skip: bool) -> tuple[list[int], Array]:
    """The rows that could be read, and their features. Each photograph is a path and a box."""
    folders = [folder_for(network.record) if cache else None for network in networks]

    def load(path: Path, box: Any) -> tuple:
        key = key_of(hash_of(path), box or None)
        vectors = [recall(folder, key) for folder in folders]
        lacking = [place for place, vector in enumerate(vectors) if vector is None]
        image = open_photo(path, box) if lacking else None
        return key, vectors, {place: networks[place].prepare(image) for place in lacking}

    rows = []
    features = []
    loaded = read_ahead(load, photos, "Embedding", skip)
    for batch in iter(lambda: dict(islice(loaded, BATCH)), {}):
        for place, network in enumerate(networks):
            waiting = [(key, vectors, inputs[place]) for key, vectors, inputs in batch.values() if place in inputs]
            found = _run(network, [image for _, _, image in waiting]) if waiting else []
            for (key, vectors, _), vector in zip(waiting, found, strict=True):
                vectors[place] = vector
                keep(folders[place], key, vector)
        rows += batch
        features += [_side_by_side(vectors) for _, vectors, _ in batch.values()]
    if not rows:
        raise InputError("there is no photograph that can be read")
    return rows, as_features(features, "the network's")


def read_ahead(load: Callable, photos: Sequence, description: str, skip: bool) -> Iterator[tuple[int, Any]]:
    """Each row with what `load` makes of its path and box. Those that cannot be read are all named at the end."""
    faults = []
    with ThreadPoolExecutor(cores()) as pool:
        submitted = (pool.submit(load, *photo) for photo in photos)
        ahead = deque(islice(submitted, BATCH + cores()))
        for row in progress(range(len(photos)), description):
            ahead.extend(islice(submitted, 1))
            try:
                result = ahead.popleft().result()
            except InputError as error:
                faults.append(str(error))
                continue
            if skip or not faults:
                yield row, result
    named = f"{len(faults):,} of {len(photos):,} photographs: {' | '.join(faults)}"
    if faults and not skip:
        raise InputError(f"cannot read {named} | --skip-unreadable leaves them out")
    if faults:
        warn(f"skipped {named}")


def _run(network: Network, images: list) -> Array:
    try:
        output = network.run(images)
    except Exception as error:
        if not network.record:  # the caller's own function, whose traceback they need
            raise
        raise InputError(f"{network.record['model']} failed: {in_brief(error)}") from error
    features = as_features(output, "the network's").astype(np.float32)
    if len(features) != len(images):
        raise InputError(f"the network returned {len(features):,} rows for {len(images):,} photographs")
    return features


def _side_by_side(vectors: list[Array]) -> Array:
    """Each at unit length, so that no network outweighs another by its scale."""
    if len(vectors) == 1:
        return vectors[0]
    return np.concatenate([vector / (np.linalg.norm(vector) or 1) for vector in vectors])
