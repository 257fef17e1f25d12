"""NumPy's `.npy`, and the native `.npz`. Nothing is ever unpickled."""

import math
import zipfile
from pathlib import Path
from typing import IO

from numpy.lib import format as npy

from reidlib.arrays import Array
from reidlib.data.dataset import FIELDS, KEY_NAMING, KEYS, SPLITS, Dataset, warn_of_stray_keys
from reidlib.data.limits import check_declared
from reidlib.errors import InputError, reading


def read_npy(path: Path) -> Array:
    with reading(path), path.open("rb") as file:
        return _read_array(file, "the array", path.stat().st_size)


def read_npz(path: Path) -> Dataset:
    with reading(path), zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        if missing := [f"{s}_{f}" for s in SPLITS[:2] for f in FIELDS[:2] if f"{s}_{f}" not in members]:
            raise InputError(f"{', '.join(missing)} missing; it holds {', '.join(list(members)[:12]) or 'nothing'}")
        warn_of_stray_keys(path, members, KEYS, KEY_NAMING)
        arrays = {}
        for key in sorted(members.keys() & (KEYS | {"synthetic"})):
            with archive.open(members[key]) as file:
                arrays[key] = _read_array(file, key, members[key].file_size)
        return Dataset.from_arrays(save_to=None, synthetic=bool(arrays.pop("synthetic", False)), **arrays)


def _read_array(file: IO[bytes], name: str, size: int) -> Array:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(f"{name} is pickled, which is unsafe to load; save it with .astype(str) or a number type")
    check_declared(name, shape, dtype.itemsize)
    if math.prod(shape) * dtype.itemsize > size:
        raise InputError(f"{name} is truncated: shape {shape} does not fit in its {size:,} bytes")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
