"""Photographs through networks. Threads open each photograph once, and decode it ahead of the networks."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from reidlib.catalogue.cache import Cache, Entries
from reidlib.catalogue.networks import (
    DEFAULT_MODEL,
    Function,
    Network,
    Request,
    as_size,
    is_from_first_release,
    open_onnx,
    resized,
)
from reidlib.catalogue.photos import Box, day_taken, decoded, opened, repaired
from reidlib.checks.arrays import Array, as_features, spans
from reidlib.checks.errors import InputError, in_brief, require_module, warn
from reidlib.checks.files import FilePath, hash_of, key_of
from reidlib.engine.threads import cores, progress

if TYPE_CHECKING:
    from pandas import DataFrame
    from PIL.Image import Image as Picture

BATCH = 16
READ_AHEAD = 256  # photographs, once they are resized; a function may want them at their own sizes, so it gets fewer
TASKS_PER_THREAD = 16
MOST_NAMED = 20  # of the photographs that cannot be read
CHECKPOINTS = (".pth", ".pt", ".pkl", ".pickle", ".joblib", ".tar", ".ckpt", ".bin")

Model = FilePath | Function
Loaded = TypeVar("Loaded")


class Source(NamedTuple):
    path: Path
    box: Box = None

    def key(self) -> str:
        """The same wherever the file lies, and whatever it is called."""
        return key_of(hash_of(self.path), self.box or None)


class Embedded(NamedTuple):
    """The photographs that could be read."""

    rows: list[int]
    features: Array
    keys: list[str]
    days: list[str]
    repaired: int  # how many


class Job(NamedTuple):
    """One photograph and one network: the features that the cache has under `entry`, or else the network's input."""

    entry: str
    kept: Array | None
    picture: Picture | None


class Photo(NamedTuple):
    key: str
    day: str
    is_repaired: bool
    jobs: list[Job]  # one for each network


def embed_photos(
    paths: FilePath | Iterable[FilePath],
    model: Model | Sequence[Model] = DEFAULT_MODEL,
    *,
    size: int | str | tuple[int, int] | None = None,
    device: str | None = None,
    mirror: bool | None = None,
    pixels: str | None = None,
) -> Array:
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
    mirror : bool, optional
        Average each photograph's features with its mirror image's. By default only for a convolutional timm model.
    pixels : str, optional
        What an ONNX file takes: "imagenet", "0-1", "0-255", "signed", "clip" or "caffe", with ",bgr" for that order
        of channels. By default it is read from the graph.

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
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    sources = [Source(Path(path).expanduser()) for path in listed]
    models = [model] if isinstance(model, str | os.PathLike) or callable(model) else model
    requests = [Request(one if callable(one) else os.fspath(one), as_size(size), pixels, mirror) for one in models]
    return features_of(sources, open_networks(requests, device), Cache()).features


def open_networks(requests: list[Request], device: str | None = None) -> list[Network]:
    networks = [_open_network(request, device) for request in requests]
    if any(request.pixels for request in requests) and not any("pixels" in network.record for network in networks):
        raise InputError("--pixels is for an .onnx file; other networks scale the pixels themselves")
    return networks


def _open_network(request: Request, device: str | None) -> Network:
    if callable(request.model):
        return Network(partial(resized, size=request.size), request.model, {}, bool(request.mirror))
    path = Path(request.model).expanduser()
    suffix = "" if str(request.model).startswith(("local-dir:", "hf-hub:", "hf_hub:")) else path.suffix.lower()
    if suffix in CHECKPOINTS:
        raise InputError(
            f"{path} is a pickle of weights, which does not say what network they are for; "
            "export the model to ONNX, or name its folder in timm's format as local-dir:FOLDER"
        )
    if suffix == ".onnx":
        network = open_onnx(path, request)
    else:
        require_module("timm", "this network", "embed")
        from reidlib.catalogue.timm_models import open_timm

        network = open_timm(path if suffix == ".safetensors" else str(request.model), request, device)
    record = network.record if request.as_first_release else network.record | {"repaired": 0}
    if request.mirror in (None, network.mirror):
        return network._replace(record=record)
    return network._replace(record=record | {"mirror": bool(request.mirror)}, mirror=bool(request.mirror))


def features_of(
    sources: list[Source], networks: list[Network], cache: Cache, folder: Path | None = None, skip: bool = False
) -> Embedded:
    """The cache then drops what `folder` has lost; by default, that is the folder that has all these photographs."""
    records = [network.record for network in networks if network.record]
    root = cache.root if records else None
    entries = [Entries(root, network.record, partial(_width, network)) for network in networks]
    repairs = not any(is_from_first_release(record) for record in records)

    def load(source: Source) -> Photo:
        key = source.key()
        with opened(source.path) as file:
            day = day_taken(file)
            better = repaired(file) if repairs else None
            entry = f"{key}-repaired" if better else key
            picture = functools.cache(lambda: decoded(better or file, source.box))  # once, and only if it is needed
            jobs = [_job(network, own, entry, picture) for network, own in zip(networks, entries, strict=True)]
        return Photo(key, day, is_repaired=bool(better), jobs=jobs)

    photos: dict[int, Photo] = {}
    blocks = []
    loaded = read_ahead(load, sources, "Embedding", skip, READ_AHEAD if len(records) == len(networks) else BATCH)
    try:
        while batch := dict(islice(loaded, BATCH)):
            photos |= {row: photo._replace(jobs=[]) for row, photo in batch.items()}  # the pictures are let go
            blocks.append(_side_by_side(list(batch.values()), networks, entries))
    finally:
        loaded.close()
        if root and photos:
            cache.tidy([(sources[row].path, photo.key) for row, photo in photos.items()], folder)
    if not photos:
        raise InputError("there is no photograph that can be read")
    return Embedded(
        rows=list(photos),
        features=np.vstack(blocks),
        keys=[photo.key for photo in photos.values()],
        days=[photo.day for photo in photos.values()],
        repaired=sum(photo.is_repaired for photo in photos.values()),
    )


def sources_of(photos: DataFrame) -> list[Source]:
    return [Source(path, box) for path, box in zip(photos.path, photos.box, strict=True)]


def read_ahead(
    load: Callable[[Source], Loaded], sources: list[Source], description: str, skip: bool, ahead: int = READ_AHEAD
) -> Generator[tuple[int, Loaded], None, None]:
    """Each row, with what `load` makes of its photograph. Those that cannot be read are named at the end."""
    from joblib import Parallel, delayed

    def attempt(source: Source) -> Loaded | InputError:
        try:
            return load(source)
        except InputError as error:
            return InputError(str(error))  # without the traceback, which holds the picture

    def results() -> Generator[Loaded | InputError, None, None]:
        threads = cores()
        at_once = max(min(len(sources), ahead) // (TASKS_PER_THREAD * threads), 1)  # a small crop is too short a task
        with Parallel(threads, "threading", return_as="generator", pre_dispatch="all", batch_size=at_once) as parallel:
            for rows in spans(len(sources), ahead):  # joblib would run ahead without a limit
                yield from parallel(delayed(attempt)(source) for source in sources[rows])

    faults = []
    stream = results()
    try:
        for row, result in zip(progress(range(len(sources)), description), stream, strict=True):
            if isinstance(result, InputError):
                faults.append(str(result))
            else:
                yield row, result
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib would count the work that an interruption wastes
            stream.close()
    if len(faults) > MOST_NAMED:
        faults[MOST_NAMED:] = [f"{len(faults) - MOST_NAMED:,} more"]
    if faults and not skip:
        raise InputError(" | ".join(faults) + " | --skip-unreadable leaves out what cannot be read")
    for fault in faults:
        warn(f"skipped {fault}")


def _job(network: Network, entries: Entries, entry: str, picture: Callable[[], Picture]) -> Job:
    kept = entries.recall(entry)
    return Job(entry, kept, network.resize(picture()) if kept is None else None)


def _side_by_side(photos: list[Photo], networks: list[Network], entries: list[Entries]) -> Array:
    """Each network's features of a batch. Several are scaled to unit length, so that none outweighs another."""
    parts = [
        _done([photo.jobs[place] for photo in photos], network, entries[place])
        for place, network in enumerate(networks)
    ]
    if len(parts) == 1:
        return parts[0]
    from sklearn.preprocessing import normalize

    return np.hstack([normalize(part) for part in parts])


def _done(jobs: list[Job], network: Network, entries: Entries) -> Array:
    vectors = {row: job.kept for row, job in enumerate(jobs) if job.kept is not None}
    waiting = {row: job.picture for row, job in enumerate(jobs) if job.picture is not None}
    if waiting:
        for row, vector in zip(waiting, _run(network, list(waiting.values())), strict=True):
            entries.keep(jobs[row].entry, vector)
            vectors[row] = vector
    return np.stack([vectors[row] for row in range(len(jobs))])


def _run(network: Network, pictures: list[Picture]) -> Array:
    from PIL import ImageOps

    def features(pictures: list[Picture]) -> Array:
        try:
            output = network.run(pictures)
        except Exception as error:
            if not network.record:  # the caller's own function, whose traceback they need
                raise
            raise InputError(f"{network.record['model']} failed: {in_brief(error)}") from error
        vectors = as_features(output, "the network's").astype(np.float32)
        if len(vectors) != len(pictures):
            raise InputError(f"the network returned {len(vectors)} rows for {len(pictures)} photographs")
        return vectors

    if not network.mirror:
        return features(pictures)
    mirrored = [ImageOps.mirror(picture) for picture in pictures]
    return (features(pictures) + features(mirrored)) / 2


def _width(network: Network) -> int:
    from PIL import Image

    return _run(network, [network.resize(Image.new("RGB", (64, 64)))]).shape[1]
