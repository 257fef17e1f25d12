"""Which files a path leads to, opened as one container of named arrays."""

from pathlib import Path

from reidlib.checks.errors import InputError
from reidlib.data.names import FIELD_NAMES, SPLIT_OF, letters, native_key
from reidlib.data.readers import ARRAY_SUFFIXES, CONVERT, Container, contents

MAIN_FILES = ("feature_data.json", "features.npy", "pytorch_result.mat")
COMPANIONS = {".npy": "images.csv", ".csv": "features.npy"}  # the file beside it has the rest of the data
MOST_FILES = 40  # any more, and they are not one for each array


def files_of(path: Path) -> list[Path]:
    """The file and the one that completes it; or for a folder, its main file, or else all that it holds."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        companion = path.with_name(COMPANIONS.get(path.suffix.lower(), path.name))
        return [path, companion] if companion != path and companion.is_file() else [path]
    main = [path / name for name in MAIN_FILES if (path / name).exists()]
    if len(main) > 1:
        raise InputError(f"{path}: the folder holds both {main[0].name} and {main[1].name}; name the file to read")
    if main and (main[0].suffix != ".npy" or len(files_of(main[0])) > 1):
        return files_of(main[0])
    folders = [path, *(sub for sub in sorted(path.iterdir()) if letters(sub.name) in SPLIT_OF)]
    files = [file for folder in folders for file in sorted(folder.glob("[!.]*")) if file.is_file()]
    tables = [file for file in files if file.suffix.lower() == ".csv"]
    arrays = [file for file in files if file.suffix.lower() in ARRAY_SUFFIXES]
    if not 0 < len(arrays) <= MOST_FILES:
        found = f"{len(arrays):,} files of arrays, as if one for each image" if arrays else "no file of arrays"
        raise InputError(f"{path}: the folder holds none of {', '.join(MAIN_FILES)}, and {found}; {CONVERT}")
    return arrays + (tables if len(tables) == len(arrays) == 1 else [])


def opened(files: list[Path]) -> Container:
    """Among several files, a lone array takes its file's name, and a file or folder named for a split lends that."""
    if len(files) == 1:
        return contents(files[0])
    stored: Container = {}
    owners: dict[str, Path] = {}
    is_with_table = len(files) == 2 and any(file.suffix.lower() == ".csv" for file in files)
    for file in files:
        inside = contents(file)
        splits = [part for part in (file.stem, file.parent.name) if letters(part) in SPLIT_OF and not is_with_table]
        for name, array in inside.items():
            if len(inside) == 1 and file.suffix.lower() != ".csv":
                if is_with_table and native_key(file.stem) != "distances":
                    name = "features"
                elif native_key(file.stem) or not native_key(name):
                    name = file.stem
            if splits and native_key(name) in FIELD_NAMES:
                name = f"{splits[0]}_{name}"
            if letters(name) in SPLIT_OF:
                name += "_features"
            if owners.setdefault(name, file) != file and native_key(name):
                raise InputError(f"{file} and {owners[name].name} both hold {name}; name the file to read")
            stored[name] = array
    return stored
