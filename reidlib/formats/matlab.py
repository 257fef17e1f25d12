"""MATLAB and HDF5 files. SciPy reads MATLAB's older formats; version 7.3 is HDF5, with every array transposed.

Arrays come out in MATLAB's own orientation, and a cell array of names or numbers as a column of text.
"""

from functools import partial
from io import BytesIO
from pathlib import Path

import h5py
import numpy as np
from h5py import is_hdf5
from scipy.io.matlab import loadmat, matfile_version, varmats_from_mat, whosmat

from reidlib.checks.arrays import Array, as_text
from reidlib.checks.errors import InputError
from reidlib.checks.limits import MAX_BYTES, check_file_size
from reidlib.formats.containers import Container, Stored, cells_as_text, in_memory

LONGEST_CELL = 4096  # characters


def read_mat(path: Path) -> Container:
    if is_hdf5(path):
        return read_hdf5(path, matlab=True)
    check_file_size(path.stat().st_size, MAX_BYTES)
    with path.open("rb") as stream:
        # A variable at a time, since SciPy cannot list a file that holds an object, such as a table or a string.
        parts = varmats_from_mat(stream) if matfile_version(stream)[0] else [("", BytesIO(path.read_bytes()))]
    found = {
        name: Stored(shape, 8 if kind == "double" else 4, partial(_read_variable, part, name, kind))
        for name, part in parts
        if name != "None"
        for name, shape, kind in whosmat(part)
    }
    if "None" in dict(parts):  # SciPy's name for any object. It is listed, so that a refusal says what to do
        found |= in_memory(**{"a MATLAB object (save labels with cellstr or double)": np.array(0)})
    return found


def _read_variable(part: BytesIO, name: str, kind: str) -> Array:
    if kind in ("struct", "object", "sparse", "function"):
        raise InputError(f"{name} is a {kind}, not a plain array")
    array = loadmat(part, variable_names=[name])[name]
    if kind not in ("cell", "char"):
        return array
    return cells_as_text((np.ravel(cell) for cell in array.ravel()), name)


def read_hdf5(path: Path, matlab: bool = False) -> Container:
    found = {}
    links: dict[str, object] = {}
    with h5py.File(path) as file:
        file.visititems_links(links.__setitem__)
        for name, link in links.items():
            if isinstance(link, h5py.ExternalLink):
                raise InputError(f"{name} is a link to another file, {link.filename}; copy the array into this one")
        names = [name for name in links if not name.startswith("#")]
        # A group is entered once, by one of the links to it.
        groups = [name for name in names if isinstance(file.get(name), h5py.Group)]
        names += [f"{group}/{member}" for group in groups for member in file[group]]
        for name in names:
            node = file.get(name)
            if isinstance(node, h5py.Dataset) and node.shape is not None:
                found[name] = Stored(_shape(node, matlab), node.dtype.itemsize, partial(_read, path, name, matlab))
    return found


def _shape(node: h5py.Dataset, matlab: bool) -> tuple[int, ...]:
    if _is_matlab_text(node):
        return node.shape[1:]  # the first axis runs along each name's characters
    return node.shape[::-1] if matlab else node.shape


def _read(path: Path, name: str, matlab: bool) -> Array:
    def contents_of(cell: h5py.HLObject) -> Array:
        if getattr(cell, "size", np.inf) > LONGEST_CELL:
            return np.array(None)  # refused, without being read
        return _values(cell, matlab)

    with h5py.File(path) as file:
        array = _values(file[name], matlab)
        if h5py.check_ref_dtype(array.dtype):
            return cells_as_text((contents_of(file[reference]) for reference in array.ravel()), name)
        return array


def _values(node: h5py.Dataset, matlab: bool) -> Array:
    if "MATLAB_object_decode" in node.attrs:
        raise InputError(f"{node.name[1:]} is a MATLAB object; save it with cellstr or double")
    if node.attrs.get("MATLAB_empty"):  # stored as its dimensions
        return np.empty((0, 0))
    if h5py.check_string_dtype(node.dtype):
        return np.asarray(node.asstr("utf-8", "surrogateescape")[()])
    array = np.asarray(node[()]).T if matlab else np.asarray(node[()])
    is_bare_cell = matlab and node.dtype == np.uint16 and node.name.startswith("/#refs#") and not node.attrs
    if _is_matlab_text(node) or is_bare_cell:
        return as_text([row.astype("<u2").tobytes().decode("utf-16-le").strip() for row in np.atleast_2d(array)])
    return array


def _is_matlab_text(node: h5py.Dataset) -> bool:
    return node.attrs.get("MATLAB_class") in (b"char", "char")
