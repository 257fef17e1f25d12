"""A network in an ONNX file, run by ONNX Runtime on the CPU."""

from glob import escape
from pathlib import Path
from typing import Any

import numpy as np

from reidlib.catalogue.networks import Network, record_of, resized
from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, reading, require_module
from reidlib.checks.files import hash_of
from reidlib.engine.threads import cores

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
ONLY_FATAL_ERRORS = 4  # the others are raised, and need no logging


def open_onnx(path: Path, size: Any) -> Network:
    """Its first output is the features. `size` is for a file that does not fix its own."""
    runtime = require_module("onnxruntime", "an ONNX file", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = cores()
    options.log_severity_level = ONLY_FATAL_ERRORS
    with reading(path):
        weights = path.parent.glob(escape(path.name) + "[._]data")  # PyTorch's exporter gives them a file of their own
        sha256 = "".join(map(hash_of, [path, *weights]))
        session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
        given = session.get_inputs()[0]
        if len(given.shape) != 4 or given.shape[3] == 3:
            raise InputError(f"it must take RGB images as (batch, 3, height, width), and takes {given.shape}")
        fixed_batch, _, *own_size = (side if isinstance(side, int) else 0 for side in given.shape)  # 0 if any will do
        size = own_size if all(own_size) else size
        if not size:
            raise InputError("it takes images of any size; choose one with --size")

    def prepare(photo: Any) -> Array:
        return ((np.float32(resized(photo, size)) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION).transpose(2, 0, 1)

    def run(images: list) -> Array:
        batches = (np.stack([image] * (fixed_batch or 1)) for image in images)  # a larger one is no faster on a CPU
        return np.stack([session.run(None, {given.name: batch})[0][0] for batch in batches])

    return Network(prepare, run, record_of(path.name, size, sha256, path))
