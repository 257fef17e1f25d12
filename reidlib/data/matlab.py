"""Variables of a MATLAB file, in MATLAB's own orientation whether it is version 5 or 7.3 (HDF5)."""

from collections.abc import Collection
from pathlib import Path

import h5py
import numpy as np
from scipy.io import loadmat, whosmat

from reidlib.arrays import Array
from reidlib.data.limits import check_declared
from reidlib.errors import InputError, reading


def variable_names(path: Path) -> list[str]:
    with reading(path):
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                return [name for name in file if not name.startswith("#")]
        with path.open("rb") as stream:
            return [name for name, _, _ in whosmat(stream)]


def read_variables(path: Path, required: Collection[str], optional: Collection[str] = ()) -> dict[str, Array]:
    """The named numeric arrays. `filelist`, a cell array of names, comes back as a vector of text."""
    present = variable_names(path)
    with reading(path):
        if missing := [name for name in required if name not in present]:
            raise InputError(f"{', '.join(missing)} missing; it holds {', '.join(present[:12]) or 'nothing'}")
        names = [name for name in (*required, *optional) if name in present]
        return _read_hdf5(path, names) if h5py.is_hdf5(path) else _read_version_5(path, names)


def _read_version_5(path: Path, names: list[str]) -> dict[str, Array]:
    with path.open("rb") as stream:
        for name, shape, kind in whosmat(stream):
            if name in names:
                if kind in ("struct", "object", "sparse", "function") or (kind == "cell" and name != "filelist"):
                    raise InputError(f"{name} is a {kind}, not a plain array")
                check_declared(name, shape, 8 if kind == "double" else 4)
        variables = loadmat(stream, variable_names=names)
    arrays = {name: variables[name] for name in names}
    if "filelist" in arrays:
        cells = [np.ravel(cell) for cell in arrays["filelist"].ravel()]
        if any(cell.dtype.kind != "U" for cell in cells):
            raise InputError("filelist must be a flat cell array of file names")
        arrays["filelist"] = np.array(["".join(cell).strip() for cell in cells])
    return arrays


def _read_hdf5(path: Path, names: list[str]) -> dict[str, Array]:
    def read(node: h5py.HLObject, name: str) -> Array:
        if not isinstance(node, h5py.Dataset):
            raise InputError(f"{name} is a struct, not a plain array")
        check_declared(name, node.shape, node.dtype.itemsize)
        # MATLAB stores an empty array as its dimensions.
        return np.empty((0, 0)) if node.attrs.get("MATLAB_empty") else np.asarray(node[()]).T

    def text(node: h5py.Dataset) -> str:
        if getattr(node, "dtype", None) != np.uint16 or node.size > 4096:
            raise InputError("filelist must be a flat cell array of file names")
        return node[()].astype("<u2").tobytes().decode("utf-16-le")

    with h5py.File(path) as file:
        arrays = {name: read(file[name], name) for name in names}
        if "filelist" in arrays and h5py.check_ref_dtype(file["filelist"].dtype):
            arrays["filelist"] = np.array([text(file[cell]) for cell in arrays["filelist"].ravel()])
    return arrays
