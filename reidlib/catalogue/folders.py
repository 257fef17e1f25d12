"""A folder of photographs as a table: the user's own, or a public data set as it is distributed."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pandas import DataFrame

from reidlib.catalogue.enrolment import TABLE, with_enrolled
from reidlib.catalogue.photos import PhotoFolder, files_under, hidden_kind, is_photo, photos_under
from reidlib.checks.arrays import Array, Arrays, as_text
from reidlib.checks.errors import InputError, about, reading, warn
from reidlib.checks.labels import JUNK
from reidlib.checks.names import FILE_NAMES, SPLIT_OF, letters, native_split, read_names
from reidlib.formats.benchmarks import read_listed_splits
from reidlib.formats.containers import contents
from reidlib.formats.cuhk03 import PROTOCOL_FILES, read_split_file

SPLIT_WORD = re.compile("(?i:train|test|query|gallery|probe)|val")  # Val is somebody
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


class Row(NamedTuple):
    """A photograph. Its fields are the table's columns."""

    split: str
    path: Path
    ids: str | int = JUNK
    cameras: str | int | None = None
    clothes: str | int | None = None
    tracks: int | None = None


class Wanted(NamedTuple):
    """The choices that a data set leaves open."""

    protocol: Path | None  # CUHK03's split file, or one of VehicleID's test lists
    no_validation: bool  # leaves MSMT17's validation list out of the training set
    training: bool  # whether to list the training sets of SYSU-MM01, VehicleID and MARS, which are very large
    name_pattern: str | None  # reads labels from the file names, in place of those that the folders give


def list_photos(
    folder: Path,
    protocol: Path | None = None,
    no_validation: bool = False,
    benchmark: str | None = None,
    training: bool = False,
    name_pattern: str | None = None,
) -> DataFrame:
    """A row for each photograph: its split, path, box, ids and files, and whatever else is known of it.

    `files` are the paths from the folder, or from the named benchmark's own folder. For the rest, see `Wanted`.
    The table's `attrs` say whether the data `has_own_split` into individuals to train on and to test.
    """
    wanted = Wanted(protocol, no_validation, training, name_pattern)
    root = folder
    if is_photo(folder):
        root, photos = folder.parent, _table([Row("pool", folder)])
    elif not folder.is_dir():
        raise InputError(f"{folder}: no such folder of photographs")
    elif benchmark:
        root, photos = _benchmark(folder, benchmark, wanted)
    else:
        photos = _table(_cuhk03_under_protocol(folder, protocol)) if protocol else _recognised(folder, wanted)
        photos = with_enrolled(folder, photos, by_folders=photos.attrs.get("by_folders", False))
    photos["files"] = [Path(os.path.relpath(path, root)).as_posix() for path in photos.path]
    if name_pattern:
        for field, column in read_names(as_text(photos.files), name_pattern).items():
            photos[field] = [native_split(name, "a file name") for name in column] if field == "split" else column
    for split in ("query", "gallery"):
        if {split, "pool"}.isdisjoint(photos.split):
            raise InputError(f"{folder}: found no {split} photographs")
    photos.attrs["has_own_split"] = bool(benchmark) or "train" in set(photos.split)
    return photos


def census(folder: Path, read: Collection[Path]) -> str:
    """How many photographs were read, and how many files of each kind were skipped."""
    unread = set(files_under(folder)) - {*read, folder / "images.csv", folder / TABLE}
    kinds = Counter(hidden_kind(path, folder) or path.suffix.lower() or "other" for path in unread)
    skipped = ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items()))
    return f"{folder}: photographs read: {len(read):,}; files skipped: {skipped or 'none'}"


def _table(rows: Iterable[Row]) -> DataFrame:
    """Without the labels that the photographs lack."""
    photos = DataFrame(list(rows), columns=Row._fields, dtype=object).assign(box=None)
    return photos.drop(columns=[label for label in ("cameras", "clothes", "tracks") if photos[label].isna().any()])


def _root(folder: Path, is_root: Callable[[Path], bool], depth: int) -> Path | None:
    """Archives unpack into a folder of their own, so the data may lie a little deeper than the user says."""
    level = [folder]
    for _ in range(depth + 1):
        roots = [path for path in level if is_root(path)]
        if len(roots) > 1:
            first, second = (root.relative_to(folder).as_posix() for root in roots[:2])
            raise InputError(f"{folder} holds both {first}/ and {second}/; name one of them")
        if roots:
            return roots[0]
        level = [inner for path in level for inner in _subfolders(path)]
    return None


def _subfolders(folder: Path) -> list[Path]:
    inside = [path for path in sorted(folder.glob("*")) if path.is_dir() and os.access(path, os.R_OK | os.X_OK)]
    return [path for path in inside if not hidden_kind(path, folder)]


def _photos_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if is_photo(path))


# The user's own folders


def _recognised(folder: Path, wanted: Wanted) -> DataFrame:
    """Without a benchmark's name: images.csv, a layout that several data sets share, or a folder of individuals."""
    signs = ("images.csv", "list_query.txt", "bounding_box_test", "image_test")
    root = _root(folder, lambda path: any((path / name).exists() for name in signs), depth=1)
    if not root:
        splits = _split_folders(folder)
        photos = _table(_in_splits(splits) if splits else _one_pool(folder, wanted))
        photos.attrs["by_folders"] = not splits
        return photos
    if (root / "images.csv").is_file():
        return _from_csv(root / "images.csv")
    return _msmt17(root, wanted) if (root / "list_query.txt").is_file() else _market(root, wanted)


def _one_pool(folder: Path, wanted: Wanted) -> list[Row]:
    rows = list(_by_individual(folder, "pool"))
    if all(re.search(FILE_NAMES["cuhk03"], row.path.name) for row in rows) and not (rows and wanted.name_pattern):
        raise InputError(
            f"{folder}: expected photographs, loose or in a folder for each individual; images.csv; or a public "
            "data set, with --benchmark NAME; CUHK03's own needs --protocol FILE"
        )
    names = {name for parent in {row.path.parent for row in rows} for name in parent.relative_to(folder).parts}
    words = sorted(name for name in names if SPLIT_WORD.fullmatch(name))
    if words and "(?P<split>" not in (wanted.name_pattern or ""):
        raise InputError(
            f"{folder}: folders called {' and '.join(words)} look like splits, and not individuals; name one of them, "
            "have both query/ and gallery/, or list the photographs in images.csv; a public data set needs "
            "--benchmark NAME or --protocol FILE"
        )
    return rows


def _by_individual(folder: Path, split: str) -> Iterator[Row]:
    """A photograph's identity is the name of its subfolder, and a loose one has none."""
    for path in photos_under(folder):
        *subfolders, _ = path.relative_to(folder).parts
        yield Row(split, path, subfolders[0] if subfolders else JUNK)


def _split_folders(folder: Path) -> dict[str, Path]:
    """By split, if there are both queries and a gallery. Beside query/, test/ may be the gallery."""
    found: dict[str, Path] = {}
    for inner in _subfolders(folder):
        split = SPLIT_OF.get(letters(inner.name))
        if split and len(inner.name) > 3 and found.setdefault(split, inner) != inner:  # Gal and Q are somebody
            raise InputError(f"{folder} holds both {found[split].name}/ and {inner.name}/; keep one of them")
    if (folder / "test").is_dir():
        found.setdefault("gallery", folder / "test")
    return found if {"query", "gallery"} <= found.keys() else {}


def _in_splits(folders: dict[str, Path]) -> list[Row]:
    """Such as query/ID/ and gallery/ID/. If no photograph has a subfolder, their names may say who they are."""
    rows = [row for split, folder in folders.items() for row in _by_individual(folder, split)]
    if all(row.path.parent in folders.values() and re.search(FILE_NAMES["market"], row.path.name) for row in rows):
        return [row for split, folder in folders.items() for row in _named(folder, split, "market")]
    return rows


def _from_csv(table: Path) -> DataFrame:
    columns = {field: stored.read() for field, stored in contents(table).items()}
    # A column `row` is about some file of features. Those made here are in the order of the lines.
    columns = {field: column for field, column in columns.items() if field.casefold() != "column row"}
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
        return DataFrame(
            {"split": "pool", "ids": JUNK, **columns, "path": paths, "box": boxes_in(columns)}, dtype=object
        )


def boxes_in(columns: Arrays) -> list[list[int]] | None:
    """Left, top, right and bottom for each row; nothing for a row whose box is blank."""
    named = {re.sub("^column(b?box(?=.))?", "", letters(name)): columns[name] for name in columns}
    for spelling in BOX_COLUMNS:
        headings = spelling.split()
        if named.keys() >= set(headings):
            has_corners = headings[-1] in ("bottom", "y2", "ymax")
            rows = zip(*(named[heading] for heading in headings), strict=True)
            return [_box(cells, has_corners) for cells in rows]
    return None


def _box(cells: tuple[str, ...], has_corners: bool) -> list[int]:
    text = " ".join(cells)
    box = np.array(NUMBER.findall(text.replace(",", ".") if len(cells) > 1 else text), float)
    if len(box) not in (0, 4):
        raise InputError(f"the box {text!r} is not four numbers; if it is no box, rename the column")
    if not has_corners:
        box[2:] += box[:2]
    return [round(side) for side in box]


# Public data sets

MARKET_FOLDERS = {
    "bounding_box_train": "train",  # Market-1501 and CUHK03-NP
    "query": "query",
    "bounding_box_test": "gallery",
    "image_train": "train",  # VeRi-776
    "image_query": "query",
    "image_test": "gallery",
}
MSMT17_LINE = re.compile(r"(?P<path>(?:.*/)?\d+_\d+_(?P<camera>\d+)[_.]\S*)\s+(?P<id>-?\d+)")
LIST_LINE = re.compile(r"(?P<path>.+?)\s+(?P<id>-?\d+)")
PRCC_CLOTHES = {"A": 1, "B": 1, "C": 2}  # by camera
NUMBERED = "[0-9][0-9][0-9][0-9]_[0-9][0-9].*"


def _benchmark(folder: Path, name: str, wanted: Wanted) -> tuple[Path, DataFrame]:
    """Its own folder, and its photographs."""
    if name not in LAYOUTS:
        raise InputError(f"the benchmark must be one of {', '.join(LAYOUTS)}, not {name!r}")
    if name == "cuhk03":
        beside = sorted(folder.glob(PROTOCOL_FILES))
        protocol = wanted.protocol or (beside[0] if len(beside) == 1 else None)
        if protocol:
            return folder, _table(_cuhk03_under_protocol(folder, protocol, whole=True))
    elif wanted.protocol and name != "vehicleid":
        raise InputError(f"{name} has its own split, so --protocol does not apply")
    signs, read = LAYOUTS[name]
    root = _root(folder, lambda path: all((path / sign).exists() for sign in signs), depth=2)
    if root:
        return root, read(root, wanted)
    if (folder / "images.csv").is_file():
        return folder, _from_csv(folder / "images.csv")
    otherwise = ", or give --protocol FILE" if name == "cuhk03" else ""
    raise InputError(
        f"{folder} is not {name} as it is distributed; name the folder with {' and '.join(signs)}{otherwise}"
    )


def _named(folder: Path, split: str, style: str) -> Iterator[Row]:
    """The photographs that are named in that data set's style."""
    for path in _photos_in(folder):
        found = re.search(FILE_NAMES[style], path.as_posix())
        if found:
            labels = found.groupdict()
            yield Row(split, path, labels["id"], labels.get("camera"), labels.get("clothes"))


def _text(file: Path) -> str:
    with reading(file):
        return file.read_text("utf-8-sig")


def _lines(file: Path, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    for line in _text(file).replace("\\", "/").splitlines():
        fields = pattern.fullmatch(line.strip())
        if fields:
            yield fields
        elif line.strip():
            raise InputError(f"{file}: the line {line!r:.80} is not a path and an identity")


def _market(root: Path, _: Wanted) -> DataFrame:
    return _table(row for name, split in MARKET_FOLDERS.items() for row in _named(root / name, split, "market"))


def _ltcc(root: Path, _: Wanted) -> DataFrame:
    splits = {"train": "train", "query": "query", "test": "gallery"}
    return _table(row for name, split in splits.items() for row in _named(root / name, split, "ltcc"))


def _viper(root: Path, _: Wanted) -> DataFrame:
    return _table(row for name in ("cam_a", "cam_b") for row in _named(root / name, "pool", "viper"))


def _msmt17(root: Path, wanted: Wanted) -> DataFrame:
    rows = []
    for name in ("train", "val", "query", "gallery"):
        listing = root / f"list_{name}.txt"
        if not listing.exists() or (wanted.no_validation and name == "val"):
            continue
        split, side = ("train", "train") if name in ("train", "val") else (name, "test")
        images = next(path for path in (root / side, root / f"mask_{side}_v2", root) if path.is_dir())
        rows += [Row(split, images / line["path"], line["id"], line["camera"]) for line in _lines(listing, MSMT17_LINE)]
    return _table(rows)


def _prcc(root: Path, _: Wanted) -> DataFrame:
    """rgb/test/CAMERA/ID/, of which camera A is the gallery; and rgb/train/ID/, whose names start with the camera."""
    rows = [row._replace(cameras=row.path.name[0]) for row in _by_individual(root / "rgb/train", "train")]
    for camera, split in {"B": "query", "C": "query", "A": "gallery"}.items():
        rows += [row._replace(cameras=camera) for row in _by_individual(root / "rgb/test" / camera, split)]
    return _table(row._replace(clothes=PRCC_CLOTHES[row.cameras]) for row in rows if row.cameras in PRCC_CLOTHES)


def _vehicleid(root: Path, wanted: Wanted) -> DataFrame:
    lists = {"pool": wanted.protocol or root / "train_test_split/test_list_800.txt"}
    if wanted.training:
        lists["train"] = root / "train_test_split/train_list.txt"
    return _table(
        Row(split, root / "image" / f"{line['path']}.jpg", line["id"])
        for split, listing in lists.items()
        for line in _lines(listing, LIST_LINE)
    )


def _sysu(root: Path, wanted: Wanted) -> DataFrame:
    """camN/ID/. As in the usual script, the validation people train too."""
    lists = {"test": "pool", "train": "train", "val": "train"} if wanted.training else {"test": "pool"}
    rows = []
    for name, split in lists.items():
        for person in sorted({int(number) for number in re.findall(r"\d+", _text(root / f"exp/{name}_id.txt"))}):
            found = [
                Row(split, path, person, camera)
                for camera in range(1, 7)
                for path in _photos_in(root / f"cam{camera}/{person:04}")
            ]
            if not found and split == "pool":
                raise InputError(f"{root} has no photograph of the test person {person}; unpack the data set again")
            rows += found
    return _table(rows)


def _regdb(root: Path, _: Wanted) -> DataFrame:
    """Visible/ID/ and Thermal/ID/. The column tested_N marks the test images of the Nth split."""
    cameras = {"visible": "Visible", "thermal": "Thermal"}
    photos = _table(
        row._replace(cameras=camera) for camera, name in cameras.items() for row in _by_individual(root / name, "pool")
    )
    listed = {root / line["path"] for file in root.glob("idx/test_*.txt") for line in _lines(file, LIST_LINE)}
    missing = listed.difference(photos.path)
    if missing:
        raise InputError(f"{min(missing)} is missing, and idx/ lists it; unpack the data set again")
    return photos.assign(**read_listed_splits(root / "idx", as_text(photos.path)))


def _mars(root: Path, wanted: Wanted) -> DataFrame:
    """As in the authors' script, the gallery is every test track, and the queries are some of those."""

    def table(name: str, key: str) -> Array:
        stored = contents(root / "info" / name)
        if key not in stored:
            raise InputError(f"{root / 'info' / name}: {key} is missing")
        return stored[key].read().astype(int)

    def tracks(side: str, split: str) -> list[Row]:
        """A line of the table has a track's first and last name, counting from 1, its person and its camera."""
        names = _text(root / f"info/{side}_name.txt").split()
        lines = table(f"tracks_{side}_info.mat", f"track_{side}_info").tolist()
        return [
            Row(split, root / f"bbox_{side}" / name[:4] / name, person, camera, tracks=track)
            for track, (first, last, person, camera) in enumerate(lines, 1)
            for name in names[first - 1 : last]
        ]

    gallery = tracks("test", "gallery")
    asked = set(table("query_IDX.mat", "query_IDX").ravel().tolist())
    queries = [row._replace(split="query") for row in gallery if row.tracks in asked]
    return _table(queries + gallery + (tracks("train", "train") if wanted.training else []))


def _cuhk03_under_protocol(folder: Path, protocol: Path, whole: bool = False) -> Iterator[Row]:
    columns, splits = read_split_file(protocol)
    if "files" not in columns:
        raise InputError(f"{protocol}: filelist is missing")
    kind = "detected" if "detected" in protocol.name else "labeled"  # the two have the same file names
    root = next(path for path in (folder / f"images_{kind}", folder / kind, folder) if path.is_dir())
    available = PhotoFolder(root)
    ids = columns["ids"]
    found = {row: available.find(name) for row, name in enumerate(columns["files"])}
    paths = {row: path for row, path in found.items() if path} or _numbered_by_person(root, ids)
    if 0 < len(paths) < len(ids):
        share = f"{folder} holds {len(paths):,} of the protocol's {len(ids):,} photographs"
        if whole:
            raise InputError(f"{share}, so its score is not the benchmark's; leave out --benchmark to use those")
        warn(f"{share}; using those")
    for split, rows in splits.items():
        yield from (Row(split, paths[row], ids[row], columns["cameras"][row]) for row in rows if row in paths)


def _numbered_by_person(root: Path, ids: Array) -> dict[int, Path]:
    """By row. A public copy of the first camera pair has train/0000_00.jpg … val/0099_09.jpg, in protocol order."""
    paths = sorted(path for side in ("train", "val") for path in (root / side).glob(NUMBERED) if is_photo(path))
    people = np.array([str(path).rpartition("_")[0] for path in paths])
    if not np.array_equal(people[1:] != people[:-1], np.diff(ids[: len(paths)]) != 0):
        raise InputError(f"{root}: train/ and val/ do not line up with the protocol; is a photograph missing?")
    return dict(enumerate(paths))


class Layout(NamedTuple):
    signs: list[str]  # what the data set's own folder holds
    read: Callable[[Path, Wanted], DataFrame]


LAYOUTS = {
    "market1501": Layout(["query", "bounding_box_test"], _market),
    "cuhk03": Layout(["query", "bounding_box_test"], _market),
    "msmt17": Layout(["list_query.txt", "list_gallery.txt"], _msmt17),
    "veri": Layout(["image_query", "image_test"], _market),
    "vehicleid": Layout(["image", "train_test_split"], _vehicleid),
    "mars": Layout(["bbox_test", "info"], _mars),
    "ltcc": Layout(["query", "test"], _ltcc),
    "prcc": Layout(["rgb/test/A", "rgb/test/B", "rgb/test/C"], _prcc),
    "viper": Layout(["cam_a", "cam_b"], _viper),
    "regdb": Layout(["Visible", "Thermal", "idx"], _regdb),
    "sysu": Layout(["exp", *(f"cam{camera}" for camera in range(1, 7))], _sysu),
}
LAYOUTS["sysu-indoor"] = LAYOUTS["sysu"]
