"""A network in an ONNX file, run by ONNX Runtime on the CPU."""

from pathlib import Path
from typing import Any

import numpy as np

from reidlib.checks.arrays import Array, spans
from reidlib.checks.errors import InputError, reading, require_module
from reidlib.embed.networks import BILINEAR, Network, hash_of, record_of
from reidlib.work.threads import cores

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
TYPES = {"tensor(float)": "float32", "tensor(float16)": "float16", "tensor(uint8)": "uint8"}
ONLY_FATAL_ERRORS = 4  # the others are raised, and need no logging


def open_onnx(path: Path, size: Any) -> Network:
    """Its first output is the features. A network that takes bytes gets them as they are."""
    runtime = require_module("onnxruntime", "an ONNX file", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = cores()
    options.log_severity_level = ONLY_FATAL_ERRORS
    with reading(path):
        # PyTorch's exporter puts the weights in a file of their own.
        beside = filter(Path.exists, [Path(f"{path}.data"), Path(f"{path}_data")])
        sha256 = "".join(map(hash_of, [path, *beside]))
        session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
        given, *others = session.get_inputs()
        shape = [side if isinstance(side, int) else 0 for side in given.shape]  # 0 where any will do
        if others or len(shape) != 4 or given.type not in TYPES:
            raise InputError(f"it must take one batch of RGB images, and takes {given.type} of shape {given.shape}")
        channels_last = shape[3] == 3
        own_size = shape[1:3] if channels_last else shape[2:]
        size = size or own_size
        if not all(size):
            raise InputError("it takes images of any size; choose one with --size")
        if all(own_size) and size != own_size:
            raise InputError("it takes only --size {}x{}".format(*own_size))

    def prepare(photo: Any) -> Array:
        pixels = np.asarray(photo.resize(size[::-1], BILINEAR))
        if TYPES[given.type] != "uint8":
            pixels = ((pixels / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION).astype(TYPES[given.type])
        return pixels if channels_last else pixels.transpose(2, 0, 1)

    def run(images: list[Array]) -> Array:
        batch = shape[0] or len(images)  # a fixed batch is filled up with repeats
        parts = [np.resize(images[rows], (batch, *images[0].shape)) for rows in spans(len(images), batch)]
        return np.concatenate([session.run(None, {given.name: part})[0] for part in parts])[: len(images)]

    return Network(prepare, run, record_of(path.name, path, sha256, size))
