"""Variables of a MATLAB file, in MATLAB's own orientation."""

from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
from h5py import is_hdf5
from scipy.io.matlab import loadmat, matfile_version, varmats_from_mat, whosmat

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError
from reidlib.checks.limits import MAX_BYTES, check_file_size
from reidlib.data.readers import Container, Stored, cells_as_text, in_memory
from reidlib.data.readers.hdf5 import read_hdf5


def read_mat(path: Path) -> Container:
    if is_hdf5(path):
        return read_hdf5(path, matlab=True)
    check_file_size(path.stat().st_size, MAX_BYTES)
    with path.open("rb") as stream:
        # A variable at a time, since SciPy cannot list a file that holds an object, such as a table or a string.
        parts = varmats_from_mat(stream) if matfile_version(stream)[0] else [("", BytesIO(path.read_bytes()))]
    found = {
        name: Stored(shape, 8 if kind == "double" else 4, partial(_read, part, name, kind))
        for name, part in parts
        if name != "None"
        for name, shape, kind in whosmat(part)
    }
    if "None" in dict(parts):
        found |= in_memory(**{"a MATLAB object (save labels with cellstr or double)": np.array(0)})
    return found


def _read(part: BytesIO, name: str, kind: str) -> Array:
    if kind in ("struct", "object", "sparse", "function"):
        raise InputError(f"{name} is a {kind}, not a plain array")
    array = loadmat(part, variable_names=[name])[name]
    if kind not in ("cell", "char"):
        return array
    return cells_as_text(map(np.ravel, array.ravel()), name)
