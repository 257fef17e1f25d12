"""The image folders of the public data sets, read as a table of photographs."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from pandas import DataFrame

from reidlib.catalogue.photos import PhotoFolder, files_under, hidden_kind, is_photo, photos_under
from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, about, reading, warn
from reidlib.checks.labels import JUNK
from reidlib.checks.names import letters
from reidlib.formats.containers import contents
from reidlib.formats.cuhk03 import read_split_file

SPLIT_FOLDERS = {
    "bounding_box_train": "train",  # Market-1501 and CUHK03-NP
    "query": "query",
    "bounding_box_test": "gallery",
    "image_train": "train",  # VeRi-776
    "image_query": "query",
    "image_test": "gallery",
}
SPLIT_WORD = re.compile("(?i:train|test|query|gallery|probe)|val")  # Val is somebody
CUHK03_NAME = re.compile(r"\d_\d{3}_\d_\d\d")
IDENTITY_AND_CAMERA = re.compile(r"(-1|\d+)_[cC](\d+)")
MSMT17_LINE = re.compile(r"(?P<path>(?:.*/)?\d+_\d+_(?P<camera>\d+)[_.]\S*)\s+(?P<id>-?\d+)")
NUMBER = re.compile(r"(?<![^\s,;(\[])-?\d*\.?\d+(?:[eE][+-]?\d+)?")  # after a separator, unlike the 0 of #DIV/0!
BOX_COLUMNS = (
    "left top right bottom",
    "x1 y1 x2 y2",
    "xmin ymin xmax ymax",
    "x y w h",
    "x y width height",
    "left top width height",
    "bbox",  # x, y, width and height in one cell
    "box",
)
NUMBERED = "[0-9][0-9][0-9][0-9]_[0-9][0-9].*"

COLUMNS = ["split", "ids", "cameras", "path"]


def list_photos(folder: Path, protocol: Path | None = None, no_validation: bool = False) -> DataFrame:
    """A row for each photograph, with its split, ids, path and box, and whatever else is known of it.

    Unless `no_validation`, MSMT17's validation list joins the training set.
    """
    if is_photo(folder):
        return _table(path=[folder])
    available = PhotoFolder(folder)
    # Archives unpack into a folder of their own, and CUHK03-NP into two.
    roots = [folder] if _has_layout(folder) else sorted(filter(_has_layout, folder.iterdir()))
    if protocol:
        rows = _from_protocol(available, protocol)
    elif not roots:
        return _from_plain(folder)
    else:
        root, *others = roots
        if others:
            raise InputError(f"{folder} holds both {root.name}/ and {others[0].name}/; name one of them")
        if (root / "images.csv").is_file():
            return _from_table(root / "images.csv")
        rows = _from_msmt17(root, no_validation) if (root / "list_query.txt").is_file() else _from_names(root)
    return _table(**DataFrame(rows, columns=COLUMNS))


def census(folder: Path, read: Any) -> str:
    """How many photographs were read, and how many files of each kind were skipped."""
    unread = set(files_under(folder)) - {*read, folder / "images.csv"}
    kinds = Counter(hidden_kind(path, folder) or path.suffix.lower() or "other" for path in unread)
    skipped = ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items()))
    return f"{folder}: photographs read: {len(read):,}; files skipped: {skipped or 'none'}"


def _table(**columns: Any) -> DataFrame:
    photos = DataFrame({"split": "pool", "ids": JUNK, "box": None, **columns}, dtype=object)
    for split in ("query", "gallery"):
        if {split, "pool"}.isdisjoint(photos.split):
            raise InputError(f"found no {split} photographs")
    return photos


def _has_layout(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("images.csv", "list_query.txt", "bounding_box_test", "image_test"))


def _from_plain(folder: Path) -> DataFrame:
    """One pool. A photograph's identity is the name of its subfolder, and a loose one has none."""
    paths = list(photos_under(folder))
    if all(CUHK03_NAME.fullmatch(path.stem) for path in paths):
        raise InputError(
            f"{folder}: expected photographs, loose or in a folder for each individual; images.csv; or the folders of "
            "Market-1501, CUHK03-NP, MSMT17 or VeRi-776; CUHK03's own needs --protocol FILE"
        )
    subfolders = [path.relative_to(folder).parts[:-1] for path in paths]
    words = sorted(set(filter(SPLIT_WORD.fullmatch, chain(*subfolders))))
    if words:
        raise InputError(
            f"{folder}: folders called {' and '.join(words)} look like splits, and not individuals; name one of "
            "them, list the photographs in images.csv (a benchmark's split may need --protocol FILE), or rename them"
        )
    return _table(ids=[names[0] if names else JUNK for names in subfolders], path=paths)


def _from_names(folder: Path) -> Iterator:
    for name, split in SPLIT_FOLDERS.items():
        for path in sorted(filter(is_photo, (folder / name).glob("*"))):
            fields = IDENTITY_AND_CAMERA.match(path.name)
            if fields:
                yield split, *fields.groups(), path


def _from_table(table: Path) -> DataFrame:
    columns = {field: stored.read() for field, stored in contents(table).items()}
    available = PhotoFolder(table.parent)
    with about(table):
        if "files" not in columns:
            raise InputError("there is no file column")
        paths = []
        for name in columns["files"].tolist():
            path = table.parent / name
            found = path if path.is_file() else available.find(name)
            if not found:
                raise InputError(f"the photograph {name!r} is missing, or several have that name")
            paths.append(found)
        return _table(**columns, path=paths, box=_boxes(columns))


def _boxes(columns: dict) -> list | None:
    """Left, top, right and bottom for each row; nothing for a row whose box is blank."""
    named = {re.sub("^column(b?box(?=.))?", "", letters(name)): columns[name] for name in columns}
    for headings in map(str.split, BOX_COLUMNS):
        if named.keys() >= set(headings):
            has_corners = headings[-1] in ("bottom", "y2", "ymax")
            return [_box(cells, has_corners) for cells in zip(*map(named.get, headings), strict=True)]
    return None


def _box(cells: tuple, has_corners: bool) -> list:
    text = " ".join(cells)
    box = np.array(NUMBER.findall(text.replace(",", ".") if len(cells) > 1 else text), float)
    if len(box) not in (0, 4):
        raise InputError(f"the box {text!r} is not four numbers; if it is no box, rename the column")
    if not has_corners:
        box[2:] += box[:2]
    return list(map(round, box))


def _from_msmt17(folder: Path, no_validation: bool) -> Iterator:
    for name in ("train", "val", "query", "gallery"):
        listing = folder / f"list_{name}.txt"
        if not listing.exists() or (no_validation and name == "val"):
            continue
        split, side = ("train", "train") if name in ("train", "val") else (name, "test")
        images = next(filter(Path.is_dir, [folder / side, folder / f"mask_{side}_v2", folder]))
        with reading(listing):
            for line in filter(str.strip, listing.read_text("utf-8-sig").splitlines()):
                fields = MSMT17_LINE.fullmatch(line.strip())
                if not fields:
                    raise InputError(f"the line {line!r:.80} is not a path and an identity")
                yield split, fields["id"], fields["camera"], images / fields["path"]


def _from_protocol(available: PhotoFolder, protocol: Path) -> Iterator:
    columns, splits = read_split_file(protocol)
    if "files" not in columns:
        raise InputError(f"{protocol}: filelist is missing")
    paths = {row: path for row, path in enumerate(map(available.find, columns["files"])) if path}
    ids = columns["ids"]
    if not paths:
        variant = available.folder / ("detected" if "detected" in protocol.name else "labeled")
        paths = _numbered_by_person(variant if variant.is_dir() else available.folder, ids)
    if 0 < len(paths) < len(ids):
        warn(f"{available.folder} holds {len(paths):,} of the protocol's {len(ids):,} photographs; using those")
    for split, rows in splits.items():
        for row in filter(paths.get, rows):
            yield split, ids[row], columns["cameras"][row], paths[row]


def _numbered_by_person(root: Path, ids: Array) -> dict:
    """By row. A public copy of the first camera pair has train/0000_00.jpg … val/0099_09.jpg, in protocol order."""
    paths = sorted(filter(is_photo, [*root.glob("train/" + NUMBERED), *root.glob("val/" + NUMBERED)]))
    people = np.array([str(path).rpartition("_")[0] for path in paths])
    if not np.array_equal(people[1:] != people[:-1], np.diff(ids[: len(paths)]) != 0):
        raise InputError(f"{root}: train/ and val/ do not line up with the protocol; is a photograph missing?")
    return dict(enumerate(paths))
