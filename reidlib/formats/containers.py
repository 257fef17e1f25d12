"""Opening a file of any format as a container of named arrays. `checks/names.py` says what the names mean.

A reader first gives only each array's shape, so that its size can be checked before any memory is spent on it.
`READERS`, at the end, has the reader for each suffix.
"""

import json
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy

from reidlib.checks.arrays import Array, as_text
from reidlib.checks.errors import InputError, reading
from reidlib.checks.limits import MAX_BYTES, check_declared, check_file_size, require_memory

MOST_LISTED = 12
ARRAY_SUFFIXES = (".npz", ".npy", ".mat", ".h5", ".hdf5", ".safetensors")
PYTORCH_SUFFIXES = (".pth", ".pt", ".pkl")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
PICKLES = (*PYTORCH_SUFFIXES, ".pickle", ".joblib")
CONVERT = (
    "in your own script, convert it with reidlib.Dataset.from_arrays(query_features=..., query_ids=..., "
    'query_cameras=..., gallery_features=..., gallery_ids=..., gallery_cameras=..., save_to="features.npz")'
)

NUMBERS_ONLY = re.compile(r'(?=.*\d)(?:[-+.,;"\s\de]|inf(?:inity)?|nan)++', re.IGNORECASE)
FEWEST_HEADINGS = 8  # a shorter row may be 0, 1, 2 … by chance
OPENING = re.compile(r"\s*\[\s*(?=\[\s*[^\[\s])")  # of a JSON list of flat lists
COMMA = re.compile(r"\s*,\s*")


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


def contents(path: Path, suffix: str | None = None, limited: bool = True) -> Container:
    """The file's arrays, by the reader of its own suffix or of the one given. Any refusal names the file.

    Each array is checked before it is read: against the free memory and, if `limited`, the package's limits.
    """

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
        stored = READERS[suffix](path)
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


def read_safetensors(path: Path) -> Container:
    from safetensors import safe_open

    with safe_open(path, "np") as file:
        headers = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)
        return {
            name: Stored(
                tuple(header.get_shape()), 8 if "64" in header.get_dtype() else 4, partial(_read_tensor, path, name)
            )
            for name, header in headers.items()
        }


def _read_tensor(path: Path, name: str) -> Array:
    from safetensors import deserialize, safe_open

    with safe_open(path, "np") as file:
        if file.get_slice(name).get_dtype() != "BF16":
            return file.get_tensor(name)
    tensor = dict(deserialize(path.read_bytes()))[name]  # NumPy lacks bfloat16, which is the upper half of a float32
    return (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])


def read_json(path: Path) -> Container:
    """Decode a row at a time: the whole file as Python floats would take eight times the array's memory."""
    check_file_size(path.stat().st_size, MAX_BYTES)
    text = path.read_text("utf-8-sig")
    separator = OPENING.match(text)
    if not separator:
        raise InputError("expected a list of lists of numbers, nested no deeper than that")
    rows: list[Array] = []
    while separator:
        values, position = json.JSONDecoder().raw_decode(text, separator.end())
        if not isinstance(values, list) or not set(map(type, values)) <= {float, int}:
            raise InputError(f"row {len(rows)} (counting from 0) is not a flat list of numbers")
        if rows and len(values) != len(rows[0]):
            raise InputError(
                f"row {len(rows)} (counting from 0) has {len(values):,} numbers, but the first has {len(rows[0]):,}"
            )
        rows.append(np.array(values, np.float32))
        check_declared("the list", (len(rows), len(values)), 4)
        separator = COMMA.match(text, position)
    if text[position:].strip() != "]":
        raise InputError(f"the list breaks off after {len(rows):,} rows; is the file truncated?")
    return in_memory(features=np.stack(rows))


def read_text(path: Path) -> Container:
    """A matrix, if the first line has only numbers; otherwise a table of the images."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first = next(_lines_of_values(file), "")
    if NUMBERS_ONLY.fullmatch(first):
        return in_memory(**{path.stem: _read_matrix(path, first)})
    from reidlib.formats.spreadsheet import read_csv

    return read_csv(path)


def _read_matrix(path: Path, first_line: str) -> Array:
    check_file_size(path.stat().st_size, MAX_BYTES)
    delimiter = next((sign for sign in "\t;," if sign in first_line), None)  # None is any white space
    advice = "a matrix as text has only numbers, with decimal points, and no headings for its rows or columns"
    with path.open(encoding="utf-8-sig") as file:
        try:
            matrix = np.loadtxt(_lines_of_values(file), delimiter=delimiter, quotechar='"', comments=None, ndmin=2)
        except ValueError as error:
            raise InputError(f"{str(error).partition(';')[0].rstrip('.')}; {advice}") from None
    columns = matrix.shape[1]
    if columns >= FEWEST_HEADINGS and np.array_equal(matrix[0], np.arange(columns)):  # as pandas writes by default
        raise InputError(f"its first row counts the columns from 0; {advice}")
    return matrix


def _lines_of_values(lines: Iterable[str]) -> Iterator[str]:
    """Without comments, empty rows, or the delimiter that a loop prints after each row's last number."""
    for line in lines:
        values = line.rstrip(",; \t\r\n")
        if values and not values.startswith("# "):  # as numpy.savetxt starts one; "#N/A" is no comment
            yield values


# These readers' libraries are slow to import, or optional.


def read_mat(path: Path) -> Container:
    from reidlib.formats import matlab

    return matlab.read_mat(path)


def read_hdf5(path: Path) -> Container:
    from reidlib.formats import matlab

    return matlab.read_hdf5(path)


def read_pytorch(path: Path) -> Container:
    from reidlib.formats import pytorch

    return pytorch.read_pytorch(path)


READERS: dict[str, Callable[[Path], Container]] = {
    ".npz": read_npz,
    ".npy": read_npy,
    ".mat": read_mat,
    ".h5": read_hdf5,
    ".hdf5": read_hdf5,
    ".safetensors": read_safetensors,
    **dict.fromkeys(PYTORCH_SUFFIXES, read_pytorch),
    **dict.fromkeys(TEXT_SUFFIXES, read_text),
    ".json": read_json,
}
