"""HDF5, and MATLAB's version 7.3, which is HDF5 with its arrays transposed. An array in a group is "group/array"."""

from functools import partial
from pathlib import Path

import h5py
import numpy as np

from reidlib.checks.arrays import Array, as_text
from reidlib.checks.errors import InputError
from reidlib.data.readers import Container, Stored, cells_as_text

LONGEST_CELL = 4096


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
                shape = node.shape[1:] if _is_matlab_text(node) else node.shape[:: -1 if matlab else 1]
                found[name] = Stored(shape, node.dtype.itemsize, partial(_read, path, name, matlab))
    return found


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
