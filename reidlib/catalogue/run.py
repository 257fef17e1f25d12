"""From a table of photographs to the arrays of a native feature file, perhaps after fine-tuning."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pandas import DataFrame

from reidlib.catalogue.features import features_of, read_ahead
from reidlib.catalogue.networks import Network
from reidlib.catalogue.photos import open_photo
from reidlib.checks.arrays import as_text
from reidlib.checks.errors import InputError
from reidlib.checks.files import hash_of, key_of, replacing
from reidlib.checks.labels import as_labels, is_junk, shared_codes
from reidlib.checks.limits import require_memory
from reidlib.core.data import cut_into_splits, rows_by_split

SOURCES = ["path", "box"]


def embed(folder: Path, photos: DataFrame, networks: list, skip: bool) -> tuple:
    """The arrays, and the photographs that are in them."""
    features, rows, dates = features_of(photos[SOURCES].values, networks, skip)
    photos = photos.take(rows)
    columns = {name: as_text(column) for name, column in photos.drop(columns=SOURCES).items()}
    root = folder if folder.is_dir() else folder.parent
    columns["files"] = as_text(Path(os.path.relpath(path, root)).as_posix() for path in photos.path)
    columns["features"] = features
    if any(dates):
        columns.setdefault("dates", as_text(dates))
    made_by = np.array(json.dumps([network.record for network in networks]))
    splits = rows_by_split(columns.pop("split"))
    return cut_into_splits(columns, splits) | {"made_by": made_by}, photos.path


@contextmanager
def fine_tuned(network: Network, photos: DataFrame, steps: int, seed: int, weights: Path, skip: bool) -> Iterator:
    """The trained network, in a list. Its `weights` are written if the block succeeds; until then, it can resume."""
    from reidlib.catalogue.striped import WEIGHTS_FORMAT
    from reidlib.catalogue.training import as_bytes, fine_tune

    embedder = network.embedder
    ids = as_labels(photos.ids, "ids")
    is_training = (photos.split.values == "train") & ~is_junk(ids)
    require_memory(6 * np.prod(embedder.size) * is_training.sum(), "holding the training photographs", "lower --size")
    # Every photograph is opened, so that a corrupt one is named before the training and not after it.
    loaded = read_ahead(lambda *source: network.prepare(open_photo(*source)), photos[SOURCES].values, "Reading", skip)
    images = {row: image for row, image in loaded if is_training[row]}
    rows = list(images)
    if len(set(ids[rows])) < 2:
        raise InputError("fine-tuning needs training photographs of at least two individuals")
    training = photos.take(rows)
    cameras = training.get("cameras", training.get("dates", training.split)).values
    hashes = list(map(hash_of, training.pop("path")))
    checkpoint = weights.with_name("unfinished-" + key_of(network.record, steps, seed, hashes, training.to_csv()))
    fine_tune(embedder, np.stack(list(images.values())), shared_codes(ids[rows])[0], cameras, steps, seed, checkpoint)
    with replacing(weights) as scratch:
        scratch.write_bytes(
            as_bytes(embedder.state_dict(), format=WEIGHTS_FORMAT, model=embedder.model, size=str(embedder.size))
        )
        yield [embedder.network(embedder.mean.device, hash_of(scratch), weights)]
    checkpoint.unlink()
