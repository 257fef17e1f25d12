"""The table of file formats. Each file is a container of named arrays; `data/names.py` says what they mean."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from reidlib.checks.arrays import Array, as_text
from reidlib.checks.errors import InputError, reading, require_memory
from reidlib.checks.limits import check_declared

MOST_LISTED = 12
PICKLES = (".pth", ".pt", ".pkl", ".pickle", ".joblib")
CONVERT = (
    "in your own script, convert it with reidlib.Dataset.from_arrays(query_features=..., query_ids=..., "
    'query_cameras=..., gallery_features=..., gallery_ids=..., gallery_cameras=..., save_to="features.npz")'
)


class Stored(NamedTuple):
    """An array as its header describes it, and how to read it."""

    shape: tuple[int, ...]
    item_bytes: int
    read: Callable[[], Array]
    gap: str = ""  # where a value that a score needs was left blank

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Container = dict[str, Stored]


# For each suffix, the function here that opens such a file. It is imported only for use.
READERS = {
    ".npz": "numpy_files:read_npz",
    ".npy": "numpy_files:read_npy",
    ".mat": "matlab:read_mat",
    ".h5": "hdf5:read_hdf5",
    ".hdf5": "hdf5:read_hdf5",
    ".safetensors": "tensors:read_safetensors",
    ".csv": "table:read_csv",
    ".json": "json_rows:read_json",
}
ARRAY_SUFFIXES = READERS.keys() - {".csv", ".json"}


def contents(path: Path, suffix: str | None = None, limited: bool = True) -> Container:
    """An array's size is checked before it is read, if not `limited` only against memory. Faults name the file."""

    def read(name: str, array: Stored) -> Array:
        with reading(path):
            if limited:
                check_declared(name, array.shape, array.item_bytes)
            require_memory(array.size * array.item_bytes, name, "use fewer images")
            return array.read()

    suffix = suffix or path.suffix.lower()
    with reading(path):
        if suffix not in READERS:
            known = f"not a folder or one of {', '.join(READERS)}"
            cause = "a pickle, which is unsafe to load" if suffix in PICKLES else known
            raise InputError(f"not a known layout, as it is {cause}; {CONVERT}")
        stored = resolve_name(f"{__name__}.{READERS[suffix]}")(path)
    return {name: array._replace(read=partial(read, name, array)) for name, array in stored.items()}


def in_memory(**arrays: Array) -> Container:
    return {name: Stored(array.shape, array.itemsize, array.view) for name, array in arrays.items()}


def listing(container: Container) -> str:
    names = ", ".join(list(container)[:MOST_LISTED]) or "nothing"
    return f"{names} and more" if len(container) > MOST_LISTED else names


def cells_as_text(cells: Iterable[Array], name: str) -> Array:
    """The contents of a MATLAB cell array."""
    texts = []
    for cell in cells:
        if cell.size > 1 or cell.dtype.kind not in "Ufiu":
            raise InputError(f"{name} must be a flat cell array of names or numbers")
        texts.append(str(cell.item()).strip() if cell.size else "")
    return as_text(texts)
