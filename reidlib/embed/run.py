"""From a table of photographs to the arrays of a native feature file, perhaps after fine-tuning."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from pandas import DataFrame

from reidlib.checks.arrays import Array, as_text
from reidlib.checks.errors import InputError, require_memory, warn
from reidlib.checks.labels import as_days, as_labels, is_junk, shared_codes
from reidlib.data.dataset import cut_into_splits, rows_by_split
from reidlib.data.photos import date_taken, open_photo
from reidlib.embed.cache import key_of
from reidlib.embed.features import features_of, read_ahead
from reidlib.embed.networks import Network, hash_of, record_of
from reidlib.work.threads import in_parallel


def embed(folder: Path, photos: DataFrame, networks: list[Network], cache: bool, skip: bool) -> tuple[dict, list[Path]]:
    """The arrays, and the photographs that are in them."""
    rows, features = features_of(_sources(photos), networks, cache, skip)
    columns: dict[str, Any] = {name: list(photos[name].iloc[rows]) for name in photos if name != "box"}
    paths = columns.pop("path")
    splits = np.array(columns.pop("split"))
    root = folder if folder.is_dir() else folder.parent
    columns["files"] = [Path(os.path.relpath(path, root)).as_posix() for path in paths]
    dates = columns.get("dates") or in_parallel(date_taken, paths, "Reading dates")
    columns = {name: as_text(column) for name, column in columns.items()} | {"features": features}
    if any(dates):
        columns["dates"] = as_days(dates, "dates")
    for field in columns.keys() & {"ids", "cameras"}:
        columns[field] = as_labels(columns[field], field)
    for network in networks:
        tested = np.extract(splits != "train", paths) if network.trained_on else []
        seen = sum(hash_of(path) in network.trained_on for path in tested)
        if seen:
            warn(f"the network was fine-tuned on {seen:,} of these photographs, which flatters any score on them")
    made_by = np.array(json.dumps([network.record for network in networks]))
    return cut_into_splits(columns, rows_by_split(splits)) | {"made_by": made_by}, paths


def fine_tuned(
    network: Network, photos: DataFrame, steps: int, seed: int, weights: Path, skip: bool
) -> tuple[Network, bytes, Path]:
    """The trained network, the contents of its `weights` file, and the checkpoint from which the same job resumes."""
    from reidlib.embed.striped import WEIGHTS_FORMAT
    from reidlib.embed.training import as_bytes, fine_tune

    is_training = (photos["split"] == "train").to_numpy() & ~is_junk(as_labels(photos["ids"], "ids"))
    size = network.record["size"]
    require_memory(6 * np.prod(size) * is_training.sum(), "holding the training photographs", "lower --size")
    # Every photograph is opened, so that a corrupt one is named before the training and not after it.
    loaded = read_ahead(lambda path, box: network.prepare(open_photo(path, box)), _sources(photos), "Reading", skip)
    images = {row: image for row, image in loaded if is_training[row]}
    training = photos.iloc[list(images)]
    if training["ids"].nunique() < 2:
        raise InputError("fine-tuning needs training photographs of at least two individuals")
    people = shared_codes(as_labels(training["ids"], "ids"))[0]
    cameras: Array = training.get("cameras", training.get("dates", training["split"])).to_numpy()
    hashes = list(map(hash_of, training["path"]))
    job = key_of(network.record, steps, seed, hashes, training.drop(columns="path").to_csv())
    checkpoint = weights.with_name(f"{weights.stem[:50]}.unfinished-{job[:10]}")
    fine_tune(network.embedder, np.stack(list(images.values())), people, cameras, steps, seed, checkpoint)
    model = network.record["model"]
    trained_on = " ".join([*network.trained_on, *hashes])
    content = as_bytes(
        network.embedder.state_dict(), format=WEIGHTS_FORMAT, model=model, size=str(size), trained_on=trained_on
    )
    record = record_of(model, weights, hashlib.sha256(content).hexdigest(), size)
    return network._replace(record=record), content, checkpoint


def _sources(photos: DataFrame) -> list[tuple]:
    return list(zip(photos["path"], photos.get("box", [None] * len(photos)), strict=True))
