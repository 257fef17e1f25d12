"""Files from `torch.save`. Only PyTorch's `weights_only` loader opens them, so no code in a file can run.

What evaluation scripts save becomes flat, named arrays:

    {"qf": tensor, "num_query": 3368}     qf and num_query
    {"query": {"ids": [7, 8]}}            query/ids
    {"feats": [batch, batch]}             feats, with the batches joined
    [{"feats": batch}, {"feats": batch}]  the same
    [(batch, ids, cameras), ...]          features, ids and cameras
"""

import pickle
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from reidlib.checks.arrays import Array, as_array, unbatched
from reidlib.checks.errors import InputError
from reidlib.checks.limits import MAX_BYTES, check_file_size
from reidlib.checks.names import named_arrays
from reidlib.formats.containers import CONVERT, Container, Stored

OLDEST_PYTORCH = "2.10"  # before it, a crafted file could get past `weights_only`
INSTALL = f'pip install "torch>={OLDEST_PYTORCH}"'
PLAIN_TYPE_CODES = "?bBhHiIlLqQefdSUM"  # NumPy's truth values, numbers, text and dates


def read_pytorch(path: Path) -> Container:
    _require_archive(path)
    saved = _loaded(path)
    if isinstance(saved, tuple):
        raise InputError('it holds a tuple, whose parts have no names; save a dictionary, such as {"qf": ..., ...}')
    first = saved[0] if isinstance(saved, list) and saved else saved
    is_one_array = hasattr(first, "shape")
    arrays = named_arrays({path.stem: saved} if is_one_array else saved)
    return {name: _stored(value, name) for name, value in arrays.items()}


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
    allowed: list[Any] = [entry for entry in _numpy_types() if entry not in torch.serialization.get_safe_globals()]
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
    types: list[type] = [np.ndarray, np.dtype, *(type(np.dtype(code)) for code in PLAIN_TYPE_CODES)]
    named: list[tuple[object, str]] = [(kind, f"{kind.__module__}.{kind.__name__}") for kind in types]
    for module in ("numpy.core.multiarray", "numpy._core.multiarray"):
        named += [(rebuild_array, f"{module}._reconstruct"), (rebuild_scalar, f"{module}.scalar")]
    return [*named, (bytes, "builtins.bytes")]  # the contents of an empty array


def _stored(value: object, name: str) -> Stored:
    """Nothing is converted yet, so an entry that no score needs, such as a run's settings, can hold anything."""
    if isinstance(value, list) and value and getattr(value[0], "ndim", 0) >= 2:  # batches, under an unusual name
        shape = (sum(len(batch) for batch in value), *value[0].shape[1:])
        return Stored(shape, 4, lambda: _as_array(unbatched(value, 2), name))
    return Stored(_shape(value), 4, partial(_as_array, value, name))


def _shape(value: object) -> tuple[int, ...]:
    if isinstance(value, list | tuple):
        return (len(value), *_shape(value[0])) if value else (0,)
    return tuple(getattr(value, "shape", ()))


def _as_array(value: object, name: str) -> Array:
    if isinstance(value, list | tuple) and value and hasattr(value[0], "detach"):
        value = [as_array(tensor, name) for tensor in value]
    array = as_array(value, name)
    if array.dtype.hasobject and not all(isinstance(item, str) for item in array.ravel()):
        raise InputError(f"{name} is not an array of numbers or of names")
    return array
