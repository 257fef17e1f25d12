"""From a folder of photographs to a native feature file."""

import hashlib
import os
import sys
from pathlib import Path

import numpy as np
import torch
from pandas import DataFrame

from reidlib.checks.arrays import Array, spans
from reidlib.checks.errors import InputError, require_memory
from reidlib.checks.labels import is_junk, shared_codes
from reidlib.data.dataset import Dataset, cut_into_splits, rows_by_split
from reidlib.data.files import replacing
from reidlib.data.photos import open_photo
from reidlib.embed.network import DEFAULT_MODEL, Embedder, load_network, place
from reidlib.embed.training import fine_tune
from reidlib.work.progress import progress

BATCH = 64
IMAGES_PER_PART = 512


def embed(
    folder: Path,
    photos: DataFrame,
    scratch: Path,
    model: str | None,
    weights: Path | None,
    steps: int = 0,
    seed: int = 0,
    device: str | None = None,
) -> tuple[Dataset, Embedder]:
    """The features, and the network after `steps` of fine-tuning. The same job resumes from what is in `scratch`."""
    paths = list(photos.pop("path"))
    columns = {name: np.array(list(photos[name])) for name in photos}
    splits = columns.pop("split")
    training = np.flatnonzero((splits == "train") & ~is_junk(columns["ids"]))
    people = shared_codes(columns["ids"][training])[0]
    if steps and not people.any():
        raise InputError(f"{folder}: fine-tuning needs training photographs of at least two people")
    for path in progress(paths, "Checking photographs"):
        open_photo(path)

    torch.manual_seed(seed)
    torch.backends.cudnn.deterministic = True
    network = load_network(model, weights)
    files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in filter(None, [*paths, weights])]
    job = scratch / hashlib.sha256(repr((network.model, steps, seed, photos.to_csv(), files)).encode()).hexdigest()
    print(f"{'Resuming' if job.exists() else 'Running'} {network.model} on {place(network, device)}", file=sys.stderr)
    if steps:
        size = 3 * network.height * network.width * len(training)
        require_memory(2 * size, "holding the training photographs", f"use --model {DEFAULT_MODEL}")
        images = network.read([paths[row] for row in training])
        cameras = columns.get("cameras", splits)[training]
        fine_tune(network, images, people, cameras, steps, seed, job / "checkpoint.safetensors")
    columns["features"] = _features(network, paths, job)
    root = folder if folder.is_dir() else folder.parent
    columns["files"] = np.array([Path(os.path.relpath(path, root)).as_posix() for path in paths])
    return Dataset.from_arrays(**cut_into_splits(columns, rows_by_split(splits))), network


@torch.inference_mode()
def _features(network: Embedder, paths: list[Path], unfinished: Path) -> Array:
    """The mean of each photograph's vector and its mirror image's. Finished parts are kept on disk."""
    network.eval()
    parts = []
    for rows in progress(list(spans(len(paths), IMAGES_PER_PART)), "Embedding"):
        part = unfinished / f"{rows.start}.npy"
        if not part.exists():
            batches = network.read(paths[rows]).split(BATCH)
            vectors = torch.cat([(network(batch) + network(batch.flip(2))) / 2 for batch in batches])
            with replacing(part) as scratch, scratch.open("wb") as file:
                np.save(file, vectors.cpu().numpy())
        parts.append(np.load(part))
    return np.concatenate(parts)
