"""The image folders of the public data sets, read as a list of photographs."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, reading, warn
from reidlib.checks.labels import JUNK, as_labels
from reidlib.data.cuhk03 import read_split_file
from reidlib.data.dataset import PREFIXES
from reidlib.data.photos import PhotoFolder, is_photo, photos_under
from reidlib.data.readers import contents

SPLIT_FOLDERS = (
    {"train": "bounding_box_train", "query": "query", "gallery": "bounding_box_test"},  # Market, CUHK03-NP
    {"train": "image_train", "query": "image_query", "gallery": "image_test"},  # VeRi-776
)
BENCHMARK_FOLDER = re.compile("train|val|test|query|gallery|probe", re.IGNORECASE)  # not the name of an individual
CUHK03_NAME = re.compile(r"\d_\d{3}_\d_\d\d")
IDENTITY_AND_CAMERA = re.compile(r"(-1|\d+)_c(\d+)", re.IGNORECASE)


class Photo(NamedTuple):
    split: str
    identity: int | str
    camera: int | str | None
    path: Path


def list_photos(folder: Path, protocol: Path | None = None, validation: bool = True) -> list[Photo]:
    """With `validation`, MSMT17's validation list joins the training set."""
    if folder.is_file() and is_photo(folder):
        return [Photo("pool", JUNK, None, folder)]
    available = PhotoFolder(folder)
    photos = list(_from_protocol(available, protocol) if protocol else _from_layout(folder))
    photos = [p._replace(split="train") if p.split == "val" else p for p in photos if validation or p.split != "val"]
    for split in ("query", "gallery"):
        if not any(photo.split in (split, "pool") for photo in photos):
            raise InputError(f"{folder}: found no {split} photographs")
    return photos


def _from_layout(folder: Path) -> Iterator[Photo]:
    # Archives unpack into a folder of their own, and CUHK03-NP into two.
    roots = [folder] if _reader(folder) else [sub for sub in sorted(folder.iterdir()) if _reader(sub)]
    if len(roots) > 1:
        raise InputError(f"{folder} holds both {roots[0].name}/ and {roots[1].name}/; name one of them")
    if not (photos := _reader(roots[0]) if roots else _from_plain(folder)):
        raise InputError(
            f"{folder}: expected photographs, loose or in a folder for each individual; images.csv; or the folders of "
            "Market-1501, CUHK03-NP, MSMT17 or VeRi-776; "
            "CUHK03's own needs --protocol FILE"
        )
    return photos


def _from_plain(folder: Path) -> Iterator[Photo] | None:
    """One pool. A photograph's identity is the name of its subfolder, and a loose one has none."""
    paths = sorted(path for path in photos_under(folder) if not path.relative_to(folder).parts[0].startswith("."))
    names = [path.relative_to(folder).parts[0] if path.parent != folder else str(JUNK) for path in paths]
    is_split = any(BENCHMARK_FOLDER.fullmatch(part) for path in paths for part in path.relative_to(folder).parts[:-1])
    if is_split or not paths or all(CUHK03_NAME.fullmatch(path.stem) for path in paths):
        return None
    return (Photo("pool", name, None, path) for name, path in zip(names, paths, strict=True))


def _reader(folder: Path) -> Iterator[Photo] | None:
    if (folder / "images.csv").is_file():
        return _from_table(folder / "images.csv")
    if (folder / "list_query.txt").is_file():
        return _from_msmt17(folder)
    layouts = [names for names in SPLIT_FOLDERS if (folder / names["gallery"]).is_dir()]
    return _from_names(folder, layouts[0]) if layouts else None


def _from_names(folder: Path, names: dict[str, str]) -> Iterator[Photo]:
    for split, name in names.items():
        paths = sorted(filter(is_photo, (folder / name).glob("*")))
        if strays := [path for path in paths if not IDENTITY_AND_CAMERA.match(path.name)]:
            warn(f"ignored {len(strays):,} images that are not named like 0001_c1…, such as {strays[0]}")
        for path in paths:
            if fields := IDENTITY_AND_CAMERA.match(path.name):
                yield Photo(split, int(fields[1]), int(fields[2]), path)


def _from_table(table: Path) -> Iterator[Photo]:
    columns = {field: stored.read().tolist() for field, stored in contents(table).items() if " " not in field}
    columns |= {field: as_labels(columns[field], field).tolist() for field in columns.keys() & {"ids", "cameras"}}
    if "files" not in columns:
        raise InputError(f"{table}: there is no file column")
    available, rows = PhotoFolder(table.parent), range(len(columns["files"]))
    splits, ids, cameras = (
        columns.get(f, [none] * len(rows)) for f, none in {"split": "pool", "ids": JUNK, "cameras": None}.items()
    )
    for row in sorted(rows, key=lambda row: list(PREFIXES).index(splits[row])):
        name = columns["files"][row]
        path = table.parent / name if (table.parent / name).is_file() else available.find(name)
        if path is None:
            raise InputError(f"{table}: the photograph {name!r} is missing, or several have that name")
        yield Photo(splits[row], ids[row], cameras[row], path)


def _from_msmt17(folder: Path) -> Iterator[Photo]:
    for split in ("train", "val", "query", "gallery"):
        listing = folder / f"list_{split}.txt"
        side = "train" if split in ("train", "val") else "test"
        images = next((sub for sub in (folder / side, folder / f"mask_{side}_v2") if sub.is_dir()), folder)
        with reading(listing):
            lines = listing.read_text("utf-8-sig").splitlines() if listing.exists() else []
        for number, line in enumerate(lines, 1):
            if fields := re.fullmatch(r"((?:.*/)?\d+_\d+_(\d+)[_.]\S*)\s+(-?\d+)", line.strip()):
                yield Photo(split, int(fields[3]), int(fields[2]), images / fields[1])
            elif line.strip():
                raise InputError(f"{listing}: line {number} is not a path and an identity")


def _from_protocol(available: PhotoFolder, path: Path) -> Iterator[Photo]:
    columns, splits = read_split_file(path)
    if "files" not in columns:
        raise InputError(f"{path}: filelist is missing")
    paths = [available.find(name) for name in columns["files"]]
    if not any(paths):
        paths = _numbered_by_person(
            available.folder, columns["ids"], "detected" if "detected" in path.name else "labeled"
        )
    if 0 < (found := sum(map(bool, paths))) < len(paths):
        warn(f"{available.folder} holds {found:,} of the protocol's {len(paths):,} photographs; using those")
    for split, rows in splits.items():
        for row in rows:
            if photo := paths[row]:
                yield Photo(split, columns["ids"][row].item(), columns["cameras"][row].item(), photo)


def _numbered_by_person(folder: Path, all_ids: Array, variant: str) -> list[Path | None]:
    """A public copy of the first camera pair has train/0000_00.jpg … val/0099_09.jpg, in protocol order."""
    root = folder / variant if (folder / variant).is_dir() else folder
    paths = [
        path
        for part in ("train", "val")
        for path in sorted(filter(is_photo, (root / part).glob("[0-9][0-9][0-9][0-9]_[0-9][0-9].*")))
    ]
    people = np.array([f"{path.parent.name}/{path.name[:4]}" for path in paths])
    ids = all_ids[: len(paths)]
    if not np.array_equal(people[1:] != people[:-1], ids[1:] != ids[:-1]):
        raise InputError(f"{root}: train/ and val/ do not line up with the protocol; is a photograph missing?")
    return [*paths, *[None] * (len(all_ids) - len(paths))]
