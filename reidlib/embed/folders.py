"""The image folders of the public data sets, read as a table of photographs."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pandas import DataFrame

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, reading, warn
from reidlib.checks.labels import JUNK, as_labels
from reidlib.data.cuhk03 import read_split_file
from reidlib.data.photos import PhotoFolder, is_photo, photos_under
from reidlib.data.readers import contents

SPLIT_FOLDERS = {
    "bounding_box_train": "train",  # Market-1501 and CUHK03-NP
    "query": "query",
    "bounding_box_test": "gallery",
    "image_train": "train",  # VeRi-776
    "image_query": "query",
    "image_test": "gallery",
}
BENCHMARK_FOLDER = re.compile("train|val|test|query|gallery|probe", re.IGNORECASE)  # not the name of an individual
CUHK03_NAME = re.compile(r"\d_\d{3}_\d_\d\d")
IDENTITY_AND_CAMERA = re.compile(r"(-1|\d+)_c(\d+)", re.IGNORECASE)
MSMT17_LINE = re.compile(r"(?P<path>(?:.*/)?\d+_\d+_(?P<camera>\d+)[_.]\S*)\s+(?P<id>-?\d+)")
NUMBERED = "[0-9][0-9][0-9][0-9]_[0-9][0-9].*"

Row = tuple[Any, ...]  # split, identity, camera and path


def list_photos(folder: Path, protocol: Path | None = None, validation: bool = True) -> DataFrame:
    """A row for each photograph, with its split, ids and path, and its cameras if they are known.

    With `validation`, MSMT17's validation list joins the training set.
    """
    if folder.is_file() and is_photo(folder):
        return DataFrame({"split": "pool", "ids": JUNK, "path": [folder]})
    available = PhotoFolder(folder)
    photos = _table(_from_protocol(available, protocol)) if protocol else _from_layout(folder, validation)
    for split in ("query", "gallery"):
        if {split, "pool"}.isdisjoint(photos["split"]):
            raise InputError(f"{folder}: found no {split} photographs")
    return photos


def _table(rows: Iterator[Row]) -> DataFrame:
    return DataFrame(rows, columns=["split", "ids", "cameras", "path"])


def _from_layout(folder: Path, validation: bool) -> DataFrame:
    # Archives unpack into a folder of their own, and CUHK03-NP into two.
    roots = [folder] if _has_layout(folder) else sorted(filter(_has_layout, folder.iterdir()))
    if not roots:
        return _from_plain(folder)
    if len(roots) > 1:
        raise InputError(f"{folder} holds both {roots[0].name}/ and {roots[1].name}/; name one of them")
    root = roots[0]
    if (root / "images.csv").is_file():
        return _from_table(root / "images.csv")
    return _table(_from_msmt17(root, validation) if (root / "list_query.txt").is_file() else _from_names(root))


def _has_layout(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("images.csv", "list_query.txt", "bounding_box_test", "image_test"))


def _from_plain(folder: Path) -> DataFrame:
    """One pool. A photograph's identity is the name of its subfolder, and a loose one has none."""
    subfolders = {path: path.parent.relative_to(folder).parts for path in sorted(photos_under(folder))}
    ids = {path: parts[0] if parts else str(JUNK) for path, parts in subfolders.items()}
    paths = [path for path in ids if not ids[path].startswith(".")]
    is_split = any(BENCHMARK_FOLDER.fullmatch(part) for path in paths for part in subfolders[path])
    if is_split or all(CUHK03_NAME.fullmatch(path.stem) for path in paths):
        raise InputError(
            f"{folder}: expected photographs, loose or in a folder for each individual; images.csv; or the folders of "
            "Market-1501, CUHK03-NP, MSMT17 or VeRi-776; CUHK03's own needs --protocol FILE"
        )
    return DataFrame({"split": "pool", "ids": map(ids.get, paths), "path": paths}, dtype=object)


def _from_names(folder: Path) -> Iterator[Row]:
    for name, split in SPLIT_FOLDERS.items():
        strays = []
        for path in sorted(filter(is_photo, (folder / name).glob("*"))):
            fields = IDENTITY_AND_CAMERA.match(path.name)
            if fields:
                yield split, int(fields[1]), int(fields[2]), path
            else:
                strays.append(path)
        if strays:
            warn(f"ignored {len(strays):,} images that are not named like 0001_c1…, such as {strays[0]}")


def _from_table(table: Path) -> DataFrame:
    columns = {field: stored.read() for field, stored in contents(table).items() if " " not in field}
    if "files" not in columns:
        raise InputError(f"{table}: there is no file column")
    columns |= {field: as_labels(columns[field], field) for field in columns.keys() & {"ids", "cameras"}}
    available = PhotoFolder(table.parent)
    paths = []
    for name in columns.pop("files").tolist():
        paths.append(table.parent / name if (table.parent / name).is_file() else available.find(name))
        if paths[-1] is None:
            raise InputError(f"{table}: the photograph {name!r} is missing, or several have that name")
    return DataFrame({"split": "pool", "ids": JUNK, **columns, "path": paths})


def _from_msmt17(folder: Path, validation: bool) -> Iterator[Row]:
    for name in ("train", "val", "query", "gallery") if validation else ("train", "query", "gallery"):
        listing = folder / f"list_{name}.txt"
        split = "train" if name == "val" else name
        side = "train" if split == "train" else "test"
        images = next(filter(Path.is_dir, [folder / side, folder / f"mask_{side}_v2", folder]))
        with reading(listing):
            lines = listing.read_text("utf-8-sig").splitlines() if listing.exists() else []
        for number, line in enumerate(lines, 1):
            fields = MSMT17_LINE.fullmatch(line.strip())
            if fields:
                yield split, int(fields["id"]), int(fields["camera"]), images / fields["path"]
            elif line.strip():
                raise InputError(f"{listing}: line {number} is not a path and an identity")


def _from_protocol(available: PhotoFolder, protocol: Path) -> Iterator[Row]:
    columns, splits = read_split_file(protocol)
    if "files" not in columns:
        raise InputError(f"{protocol}: filelist is missing")
    paths = list(map(available.find, columns["files"]))
    if not any(paths):
        variant = available.folder / ("detected" if "detected" in protocol.name else "labeled")
        paths = _numbered_by_person(variant if variant.is_dir() else available.folder, columns["ids"])
    found = sum(map(bool, paths))
    if 0 < found < len(paths):
        warn(f"{available.folder} holds {found:,} of the protocol's {len(paths):,} photographs; using those")
    for split, rows in splits.items():
        for row in rows:
            if paths[row]:
                yield split, columns["ids"][row], columns["cameras"][row], paths[row]


def _numbered_by_person(root: Path, all_ids: Array) -> list[Path | None]:
    """A public copy of the first camera pair has train/0000_00.jpg … val/0099_09.jpg, in protocol order."""
    paths: list[Any] = sorted(filter(is_photo, [*root.glob(f"train/{NUMBERED}"), *root.glob(f"val/{NUMBERED}")]))
    people = np.array([f"{path.parent.name}/{path.name[:4]}" for path in paths])
    ids = all_ids[: len(paths)]
    if not np.array_equal(people[1:] != people[:-1], ids[1:] != ids[:-1]):
        raise InputError(f"{root}: train/ and val/ do not line up with the protocol; is a photograph missing?")
    return paths + [None] * (len(all_ids) - len(paths))
