"""Recognise a feature file from its path and keys, and hand it to its reader."""

from os import PathLike
from pathlib import Path

from reidlib.arrays import as_matrix
from reidlib.data.dataset import SPLITS, Dataset, from_rows, warn_of_stray_keys
from reidlib.data.numpy_files import read_npy, read_npz
from reidlib.data.table import read_table
from reidlib.errors import InputError, reading

FOLDER_FILES = ("feature_data.json", "features.npy", "pytorch_result.mat")


def load(path: str | PathLike[str], *, protocol: str | PathLike[str] | None = None) -> Dataset:
    """Read features in any supported layout.

    `path` is a native `.npz`; the study's `PR_data` folder; a folder with `features.npy` and `images.csv`;
    layumi's `pytorch_result.mat`; or a `.mat` with CUHK03's `feat`, whose split file `protocol` names.
    """
    file = _main_file(Path(path).expanduser())
    suffix = file.suffix.lower()
    if needs_protocol(file):
        from reidlib.data.cuhk03 import read_features  # SciPy's and HDF5's readers are slow to import

        return read_features(file, None if protocol is None else Path(protocol).expanduser())
    if protocol is not None:
        raise InputError(f"{file} has its own split, so --protocol does not apply")
    if suffix == ".npz":
        return read_npz(file)
    if suffix == ".mat":
        return _read_layumi(file)
    if suffix == ".npy":
        return _read_npy_and_table(file, file.with_name("images.csv"))
    if suffix == ".csv":
        return _read_npy_and_table(file.with_name("features.npy"), file)
    raise InputError(f"{file}: not a known layout; expected a folder, .npz, .mat, .json, .npy or .csv")


def needs_protocol(path: Path) -> bool:
    """Whether the features come without their split, as CUHK03's do."""
    suffix = _main_file(path).suffix.lower()
    return suffix == ".json" or (suffix == ".mat" and not is_layumi(path))


def is_layumi(path: Path) -> bool:
    """Whether `path` is, or leads to, the result file of layumi's baseline."""
    file = _main_file(path)
    if file.suffix.lower() != ".mat":
        return False
    from reidlib.data.matlab import variable_names

    names = variable_names(file)
    if not {"query_f", "gallery_f", "feat"}.intersection(names):
        raise InputError(f"{file}: holds neither query_f nor feat, but {', '.join(names[:12]) or 'nothing'}")
    return "feat" not in names


def _main_file(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        return path
    found = [name for name in FOLDER_FILES if (path / name).exists()]
    if not found:
        raise InputError(f"{path}: the folder holds none of {', '.join(FOLDER_FILES)}")
    if len(found) > 1:
        raise InputError(f"{path}: the folder holds both {found[0]} and {found[1]}; name the file to read")
    return path / found[0]


def _read_layumi(path: Path) -> Dataset:
    from reidlib.data.matlab import read_variables, variable_names

    fields = {"f": "features", "label": "ids", "cam": "cameras"}
    required = ["query_f", "gallery_f", "query_label", "gallery_label"]
    arrays = {}
    variables = read_variables(path, required, ["query_cam", "gallery_cam"])
    warn_of_stray_keys(path, variable_names(path), variables, "{query,gallery}_{f,label,cam}")
    for name, array in variables.items():
        split, field = name.split("_")
        arrays[f"{split}_{fields[field]}"] = array
    with reading(path):
        return Dataset.from_arrays(save_to=None, synthetic=False, **arrays)


def _read_npy_and_table(features_path: Path, table_path: Path) -> Dataset:
    columns, rows = read_table(table_path)
    for split in SPLITS[:2]:
        if not len(rows[split]):
            raise InputError(f"{table_path}: no row has the split {split!r}")
    features = read_npy(features_path)
    with reading(features_path):
        features = as_matrix(features, "the features")
        if len(features) != len(columns["ids"]):
            raise InputError(f"it has {len(features):,} rows, but {table_path.name} has {len(columns['ids']):,}")
        return from_rows({"features": features, **columns}, rows)
