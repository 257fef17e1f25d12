"""NumPy's `.npy`, and the native `.npz`. Nothing is ever unpickled."""

import zipfile
from pathlib import Path

from numpy.lib import format as npy

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError
from reidlib.data.readers import CONVERT, Container, Stored


def read_npy(path: Path) -> Container:
    return {path.stem: _stored(path)}


def read_npz(path: Path) -> Container:
    archive = zipfile.ZipFile(path)  # closed once nothing refers to its arrays
    members = [zipfile.Path(archive, name) for name in archive.namelist() if name.endswith(".npy")]
    return {member.at.removesuffix(".npy"): _stored(member) for member in members}


def _stored(source: Path | zipfile.Path) -> Stored:
    with source.open("rb") as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)

    def read() -> Array:
        if dtype.hasobject:
            raise InputError(
                f"{source.stem} is pickled, which is unsafe to load; save it with .astype(str) or a number type, or "
                + CONVERT
            )
        with source.open("rb") as file:
            return npy.read_array(file, allow_pickle=False)

    return Stored(shape, dtype.itemsize, read)
