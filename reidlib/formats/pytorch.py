"""Files from `torch.save`. Only PyTorch's `weights_only` loader opens them, so no code in a file can run.

What evaluation scripts save becomes flat, named arrays:

    {"qf": tensor, "num_query": 3368}     qf and num_query
    {"query": {"ids": [7, 8]}}            query/ids
    {"feats": [batch, batch]}             feats, with the batches joined
    [{"feats": batch}, {"feats": batch}]  the same
"""

import pickle
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from reidlib.checks.arrays import Array, as_array
from reidlib.checks.errors import InputError
from reidlib.checks.limits import MAX_BYTES, MAX_IMAGES, check_declared, check_file_size
from reidlib.checks.names import native_key
from reidlib.formats.containers import CONVERT, Container, Stored

OLDEST_PYTORCH = "2.10"  # before it, a crafted file could get past `weights_only`
INSTALL = f'pip install "torch>={OLDEST_PYTORCH}"'
PLAIN_TYPE_CODES = "?bBhHiIlLqQefdSUM"  # NumPy's truth values, numbers, text and dates


def read_pytorch(path: Path) -> Container:
    _require_archive(path)
    saved = _loaded(path)
    if isinstance(saved, tuple):
        raise InputError('it holds a tuple, whose parts have no names; save a dictionary, such as {"qf": ..., ...}')
    entries = dict(islice(_entries(saved), MAX_IMAGES))
    return {name or path.stem: _stored(value, name or path.stem) for name, value in entries.items()}


def _require_archive(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise InputError(
                f"not a known layout: a pickle is unsafe to load, unless torch.save wrote it as a zip; {CONVERT}"
            )
    with zipfile.ZipFile(path) as archive:
        if any(name.endswith("/constants.pkl") for name in archive.namelist()):
            raise InputError("it holds a TorchScript network, and not features")
        check_file_size(sum(member.file_size for member in archive.infolist()), MAX_BYTES)


def _loaded(path: Path) -> object:
    try:
        import torch
    except ImportError:
        raise InputError(f"a file from torch.save needs PyTorch: run {INSTALL}") from None
    if torch.__version__ < OLDEST_PYTORCH:  # which compares as a version, not as text
        raise InputError(f"PyTorch {torch.__version__} cannot load such a file safely: run {INSTALL}")
    # The block ends by removing all that it was given, so leave out what the caller's script has allowed itself.
    allowed = [entry for entry in _numpy_types() if entry not in torch.serialization.get_safe_globals()]
    with torch.serialization.safe_globals(allowed):
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            unsafe = ", ".join(torch.serialization.get_unsafe_globals_in_checkpoint(path)) or "Python objects"
    raise InputError(
        f"it holds {unsafe}, which cannot be loaded safely; save only tensors, arrays of numbers or text, "
        "lists and plain dictionaries, with the default pickle_protocol"
    )


def _numpy_types() -> list[tuple[object, str]]:
    """What rebuilds NumPy's arrays and scalars, each with the name that a file gives it under NumPy 1 or 2."""
    rebuild_array, rebuild_scalar = np.zeros(1).__reduce__()[0], np.float32().__reduce__()[0]
    types = [np.ndarray, np.dtype, *(type(np.dtype(code)) for code in PLAIN_TYPE_CODES)]
    named: list[tuple[object, str]] = [(kind, f"{kind.__module__}.{kind.__name__}") for kind in types]
    for module in ("numpy.core.multiarray", "numpy._core.multiarray"):
        named += [(rebuild_array, f"{module}._reconstruct"), (rebuild_scalar, f"{module}.scalar")]
    return [*named, (bytes, "builtins.bytes")]  # the contents of an empty array


def _entries(saved: object, name: str = "") -> Iterator[tuple[str, object]]:
    """Each value that is no dictionary, under the keys that lead to it."""
    if isinstance(saved, list) and saved and all(isinstance(batch, dict) for batch in saved):
        saved = {key: [batch.get(key) for batch in saved] for key in saved[0]}
    if isinstance(saved, dict) and saved:
        for key, value in saved.items():
            yield from _entries(value, f"{name}/{key}" if name else str(key))
    else:
        yield name, saved


def _stored(value: object, name: str) -> Stored:
    """Nothing is converted yet, so an entry that no score needs, such as a run's settings, can hold anything."""
    if not isinstance(value, list | tuple):
        return Stored(_shape(value), 4, partial(_as_array, value, name))
    shapes = [_shape(piece) for piece in value]
    if not value or not all(shapes):  # a number or a name for each image
        return Stored((len(value),), 4, partial(_as_array, value, name))
    key = native_key(name)
    # A flat piece is one image's vector, or a batch of labels. Under an unknown name, vectors are of one length.
    are_vectors = key.endswith(("features", "distances")) if key else len(set(shapes)) == 1
    if are_vectors and len(shapes[0]) == 1:
        return Stored((len(value), *shapes[0]), 4, partial(_joined, value, name, as_rows=True))
    images = sum(shape[0] for shape in shapes)
    return Stored((images, *shapes[0][1:]), 4, partial(_joined, value, name, as_rows=False))


def _shape(value: object) -> tuple[int, ...]:
    if isinstance(value, list | tuple):
        return (len(value), *_shape(value[0])) if value else (0,)
    return tuple(getattr(value, "shape", ()))


def _joined(pieces: Sequence[object], name: str, as_rows: bool) -> Array:
    batches = [_as_array(piece, name) for piece in pieces]
    if as_rows:
        batches = [vector[None] for vector in batches]
    if len({batch.shape[1:] for batch in batches}) > 1:
        raise InputError(f"the rows of {name} differ in length, so they cannot be joined")
    return np.concatenate(batches)


def _as_array(value: object, name: str) -> Array:
    check_declared(name, _shape(value), 4)
    if isinstance(value, list | tuple) and value and hasattr(value[0], "detach"):
        value = [as_array(tensor, name) for tensor in value]
    array = as_array(value, name)
    if array.dtype.hasobject and not all(isinstance(item, str) for item in array.ravel()):
        raise InputError(f"{name} is not an array of numbers or of names")
    return array
