"""CUHK03's protocol file, and the two feature files that rely on it: the study's JSON and Zhong's `.mat`."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reidlib.arrays import Array, as_matrix
from reidlib.data.dataset import SPLITS, Dataset, from_rows
from reidlib.data.limits import MAX_BYTES, check_declared, check_file_size
from reidlib.data.matlab import read_variables
from reidlib.errors import InputError, reading
from reidlib.labels import as_column, as_labels

PROTOCOL_FILES = "cuhk03_new_protocol_config_*.mat"


@dataclass(frozen=True)
class Protocol:
    ids: Array
    cameras: Array
    files: Array | None
    rows: dict[str, Array]  # of each split, counted from 0


def read_protocol(path: Path) -> Protocol:
    found = read_variables(path, ["labels", "camId", "query_idx", "gallery_idx"], ["train_idx", "filelist"])
    with reading(path):
        ids = as_labels(found["labels"], "labels")
        return Protocol(
            ids,
            as_labels(found["camId"], "camId", len(ids)),
            as_column(found["filelist"], "filelist", len(ids)).astype(str) if "filelist" in found else None,
            {split: _rows(found.get(f"{split}_idx", np.empty(0)), f"{split}_idx", len(ids)) for split in SPLITS},
        )


def read_features(path: Path, protocol_path: Path | None) -> Dataset:
    """Without `protocol_path`, the protocol file is the one beside the features that has as many rows."""
    candidates = [protocol_path] if protocol_path else sorted(path.parent.glob(PROTOCOL_FILES))
    if not candidates:
        raise InputError(f"{path}: no {PROTOCOL_FILES} lies beside it; name the protocol file with --protocol")
    protocols = {candidate: read_protocol(candidate) for candidate in candidates}
    features = _read_json(path) if path.suffix.lower() == ".json" else read_variables(path, ["feat"])["feat"].T
    with reading(path):
        features = as_matrix(features, "the features")
        sizes = [len(protocol.ids) for protocol in protocols.values()]
        if len(features) not in sizes and features.shape[1] in sizes:
            features = features.T
        fitting = [protocol for protocol in protocols.values() if len(protocol.ids) == len(features)]
        if len(fitting) != 1:
            listed = " and ".join(f"{c.name} lists {size:,}" for c, size in zip(candidates, sizes, strict=True))
            raise InputError(f"it holds {len(features):,} images and {listed}; name the right one with --protocol")
        (protocol,) = fitting
        columns = {
            "features": features,
            "ids": protocol.ids,
            "cameras": protocol.cameras,
            "files": protocol.files,
        }
        return from_rows(columns, protocol.rows)


def _rows(indices: Array, name: str, images: int) -> Array:
    indices = indices.ravel()
    if (indices == 0).any():
        raise InputError(f"{name} holds 0, so it looks 0-based; MATLAB indices start at 1")
    if (bad := ~np.isin(indices, np.arange(1, images + 1))).any():
        raise InputError(f"{name} holds {indices[bad][0]}, which is out of the range 1 to {images:,}")
    if len(np.unique(indices)) < len(indices):
        raise InputError(f"{name} lists an image more than once")
    return indices.astype(np.int64) - 1


def _read_json(path: Path) -> Array:
    """Decode a row at a time: the whole file as Python floats would take eight times the array's memory."""
    with reading(path):
        check_file_size(path.stat().st_size, MAX_BYTES)
        text = path.read_text("utf-8-sig")
        if not (opening := re.match(r"\s*\[\s*(?=\[\s*[^\[\s])", text)):
            raise InputError("expected a list of lists of numbers, nested no deeper than that")
        decoder, separator = json.JSONDecoder(), re.compile(r"\s*(,|\]\s*\Z)\s*")
        rows: list[Array] = []
        position = opening.end()
        while True:
            values, position = decoder.raw_decode(text, position)
            rows.append(_json_row(values, len(rows), len(rows[0]) if rows else None))
            check_declared("the list", (len(rows), len(rows[0])), 4)
            if not (after := separator.match(text, position)):
                raise InputError(f"the list breaks off after {len(rows):,} rows; is the file truncated?")
            if after[1] != ",":
                return np.stack(rows)
            position = after.end()


def _json_row(values: object, number: int, width: int | None) -> Array:
    where = f"row {number} (counting from 0)"
    if not isinstance(values, list) or not set(map(type, values)) <= {float, int}:
        raise InputError(f"{where} is not a flat list of numbers")
    if width not in (None, len(values)):
        raise InputError(f"{where} has {len(values):,} numbers, but the first has {width:,}")
    return np.array(values, np.float32)
