"""Adding photographs to a catalogue: a folder with a subfolder for each individual.

The subfolders alone say who is who, so that people can rename, move and delete by hand. What a file cannot hold (its
box, date, camera and track) is kept in enrolled.csv, where it is found again by the file's content.
"""

from __future__ import annotations

import csv
import os
import re
import shutil
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from reidlib.catalogue.decisions import FORMULA_GUARD, Box, Photograph, as_box, spelt_alike
from reidlib.catalogue.photos import photos_under
from reidlib.checks.errors import InputError, reading
from reidlib.checks.files import all_or_nothing, hash_of, replacing
from reidlib.checks.labels import JUNK, as_ids
from reidlib.formats.spreadsheet import save_csv

if TYPE_CHECKING:
    from pandas import DataFrame

TABLE = "enrolled.csv"
UNSORTED = "unsorted"  # the subfolder of photographs that nobody has checked, which are never an individual
LEFTOVERS = ".reidlib-*"  # scratch files, which only a killed run leaves behind
LONGEST_NAME = 60  # characters, which stay within 255 bytes
# What some system forbids in a name, or takes for a hidden folder or a device; and what reidlib takes for a split.
UNSAFE = re.compile(
    r'[\x00-\x1f<>:"/\\|?*]|^[.@#$]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))'
    r"|^(?=(train|test|query|gallery|probe|(?-i:val)|unsorted)$)",
    re.IGNORECASE,
)


class Enrolled(NamedTuple):
    """A line of enrolled.csv. `file` and `id` are those that the copy was given, wherever it has been moved since."""

    file: str
    id: str
    corners: str  # of its box: left, top, right and bottom
    date: str
    camera: str
    track: str
    sha256: str

    @property
    def box(self) -> Box | None:
        return as_box([int(corner) for corner in self.corners.split()])


class Addition(NamedTuple):
    """A photograph to copy in. Without an `id` it goes under unsorted/, into a folder named by the `suggestion`."""

    photograph: Photograph
    id: str
    suggestion: str = ""


def enrol(folder: Path, listed: DataFrame | None, additions: Sequence[Addition], as_given: bool = False) -> str:
    """Copy in those that are not there yet, and say what was done. `listed` is `list_photos` of a folder in use.

    No photograph is replaced. The table is written before the copies, so that none is ever without its box.
    """
    catalogue = _Catalogue(folder, listed)
    names, remarks = [addition.id for addition in additions], list[str]()
    if not as_given:
        names, remarks = spelt_alike(names, catalogue.individuals)
    additions = [addition._replace(id=name) for addition, name in zip(additions, names, strict=True)]
    additions = catalogue.not_yet_in(additions)
    lines = [catalogue.line_for(addition) for addition in additions]
    if lines:
        with all_or_nothing():
            save_csv(folder / TABLE, [Enrolled._fields, *catalogue.lines.values(), *lines])
            for addition, line in zip(additions, lines, strict=True):
                with replacing(folder / line.file) as scratch:
                    original = Path(str(addition.photograph.path))
                    shutil.copyfile(original, scratch)
                    os.utime(scratch, (original.stat().st_atime, original.stat().st_mtime))

    named = [line.id for line in lines if line.id]
    said = [f"Photographs enrolled in {folder}: {len(named):,}, of {len(set(named)):,} individuals"]
    said[0] += f", of whom {len(set(named) - catalogue.individuals):,} are new."
    if len(named) < len(lines):
        said.append(f"Not checked by a person, and so put under {folder / UNSORTED}: {len(lines) - len(named):,}.")
    if len(additions) < len(names):
        said.append(f"There already: {len(names) - len(additions):,}.")
    cameras = [*catalogue.cameras, *(line.camera for line in lines)]
    if lines and any(cameras) and not all(cameras):
        said.append(f"The cameras are kept in {TABLE}, but are not used while some photographs have none.")
    return " ".join([*said, *remarks])


class _Catalogue:
    """What a folder holds before the additions, and the names that are still free in it."""

    def __init__(self, folder: Path, listed: DataFrame | None) -> None:
        self.folder = folder
        paths = list(photos_under(folder)) if folder.is_dir() else []
        hashes = {path: hash_of(path) for path in paths}
        self.lines = _lines_by_path(folder, hashes, read_enrolled(folder))
        self.file_names = {_key(path.name) for path in paths}
        self.tracks = {(line.camera, line.track) for line in self.lines.values()}
        self.track_names: dict[tuple[str, str, str], str] = {}
        self.folder_names = {_key(inside.name) for inside in folder.glob("*") if inside.is_file()}
        self.folders: dict[str, str] = {}  # of each individual
        self.found: dict[tuple[str, Box | None], tuple[Path, str]] = {}  # by content: the file, and whom it shows
        self.cameras: list[str] = []
        self.individuals = set[str]()
        if listed is None:
            return
        ids = [str(label) for label in as_ids(listed["ids"].tolist(), "ids")]
        for name, photo in zip(ids, listed.to_dict("records"), strict=True):
            path = photo["path"]
            camera = self.lines[path].camera if path in self.lines else str(photo.get("cameras", ""))
            self.cameras.append(camera)
            self.tracks.add((camera, str(photo.get("tracks", ""))))
            if name == str(JUNK):
                continue
            self.individuals.add(name)
            self.found[hashes.get(path) or hash_of(path), as_box(photo["box"])] = path, name
            subfolder = _subfolder(path, folder)
            if subfolder and (path in self.lines or _label(subfolder) == name):
                self.folders.setdefault(name, subfolder)
                self.folder_names.add(_key(subfolder))

    def not_yet_in(self, additions: Sequence[Addition]) -> list[Addition]:
        """Each once. If a person has renamed an individual since an earlier run, the rest of it follows."""
        missing: dict[tuple[str, Box | None], Addition] = {}
        renamed = {}
        for addition in additions:
            content = addition.photograph.sha256, addition.photograph.box
            if content not in self.found:
                earlier = missing.setdefault(content, addition)
                if addition.id and earlier.id not in ("", addition.id):
                    raise InputError(
                        f"{earlier.photograph.name} and {addition.photograph.name} are one photograph, but the "
                        f"decisions say {earlier.id!r} and {addition.id!r}; keep one of those lines"
                    )
                missing[content] = earlier if earlier.id else addition
                continue
            path, name = self.found[content]
            if name != addition.id and (path not in self.lines or self.lines[path].id != addition.id):
                raise InputError(
                    f"{addition.photograph.name} is decided as {addition.id!r}, but is enrolled as {name!r}; "
                    f"delete {path}, or change the decision"
                )
            if addition.id not in self.individuals:
                renamed[addition.id] = name
        return [addition._replace(id=renamed.get(addition.id, addition.id)) for addition in missing.values()]

    def line_for(self, addition: Addition) -> Enrolled:
        """The copy's name is the only one of its kind in the catalogue, which tells apart two boxes of one frame."""
        photograph, name, suggestion = addition
        if name and name not in self.folders:
            self.folders[name] = _unused(_safe(name), "", self.folder_names)
        subfolder = self.folders[name] if name else f"{UNSORTED}/{_safe(suggestion)}"
        original = Path(str(photograph.path))
        file = _unused(UNSAFE.sub("_", original.stem), original.suffix, self.file_names)
        corners = " ".join(str(corner) for corner in photograph.box or ())
        track = self._track(photograph, name)
        return Enrolled(
            f"{subfolder}/{file}", name, corners, photograph.date, photograph.camera, track, photograph.sha256
        )

    def _track(self, photograph: Photograph, name: str) -> str:
        """Trackers count afresh each week, and a person may find two individuals in a track. Each gets its own name."""
        if not photograph.track:
            return ""
        which = photograph.camera, photograph.track, name
        if which not in self.track_names:
            track, number = photograph.track, 1
            while (photograph.camera, track) in self.tracks:
                number += 1
                track = f"{photograph.track} ({number})"
            self.tracks.add((photograph.camera, track))
            self.track_names[which] = track
        return self.track_names[which]


def with_enrolled(folder: Path, photos: DataFrame, by_folders: bool) -> DataFrame:
    """The table of `list_photos`, with what enrolled.csv knows.

    Unless it was listed `by_folders`, it came from the user's own images.csv, and the enrolled photographs join it.
    """
    from pandas import DataFrame

    table = read_enrolled(folder)
    if not table:
        return photos
    rows = photos.to_dict("records")
    theirs = set() if by_folders else set(photos["path"])
    hashes = {path: hash_of(path) for path in photos_under(folder) if path not in theirs}
    lines = _lines_by_path(folder, hashes, table)
    if not by_folders:
        split = "pool" if rows[0]["split"] == "pool" else "gallery"
        rows += [{"split": split, "path": path, "box": None} for path in lines]

    # A folder's name cannot hold every character, so the table has the name as it was typed.
    names = {PurePosixPath(line.file).parts[0]: line.id or JUNK for line in table} | {"": JUNK}
    for row in rows:
        path = row["path"]
        if path not in theirs:
            row["ids"] = names.get(_subfolder(path, folder), _subfolder(path, folder))
        if path in lines:
            line = lines[path]
            row.update(box=line.box, dates=line.date, cameras=line.camera, tracks=line.track)
    if any(row.get("tracks") for row in rows):
        for row in rows:
            row["tracks"] = row.get("tracks") or row["path"].relative_to(folder).as_posix()  # alone in its track

    headings = dict.fromkeys(heading for row in rows for heading in row)
    columns = {heading: [row.get(heading, "") for row in rows] for heading in headings}
    for heading, enough in ("cameras", all), ("tracks", any), ("dates", any):
        if not enough(cell != "" for cell in columns.get(heading, ())):
            columns.pop(heading, None)
    return DataFrame(columns, dtype=object)


def read_enrolled(folder: Path) -> list[Enrolled]:
    """Nothing, if the folder has no such table."""
    if not (folder / TABLE).is_file():
        return []
    with reading(folder / TABLE), (folder / TABLE).open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
        if header != list(Enrolled._fields):
            raise InputError(f"its header must stay as `reidlib enrol` wrote it: {','.join(Enrolled._fields)}")
        lines = [Enrolled(*(FORMULA_GUARD.sub("", cell) for cell in row)) for row in rows if any(row)]
        for line in lines:
            if not re.fullmatch(r"(-?\d+( -?\d+){3})?", line.corners):
                raise InputError(f"the corners of {line.file} are not four whole numbers")
        return lines


def _lines_by_path(folder: Path, hashes: dict[Path, str], table: Sequence[Enrolled]) -> dict[Path, Enrolled]:
    """A file's line has its content, and its name; or else its content, and a name that no file bears any longer."""
    present = {(sha256, path.name) for path, sha256 in hashes.items()}
    by_name = {(line.sha256, PurePosixPath(line.file).name): line for line in table}
    renamed = defaultdict(list)
    for (sha256, name), line in by_name.items():
        if (sha256, name) not in present:
            renamed[sha256].append(line)
    boxed = {folder / line.file for lines in renamed.values() for line in lines if line.corners}

    found = {}
    for path, sha256 in hashes.items():
        lines = [by_name[sha256, path.name]] if (sha256, path.name) in by_name else renamed.get(sha256, [])
        if len({line.corners for line in lines}) > 1:
            raise InputError(f"{path} has several boxes in {TABLE}; give it back its name, such as {lines[0].file}")
        if lines:
            found[path] = lines[0]
        elif path in boxed:
            raise InputError(
                f"{path} has changed since it was enrolled, so its box may be wrong; restore the photograph, "
                f"or delete its line in {folder / TABLE}"
            )
    return found


def is_in_use(folder: Path) -> bool:
    """Not so if it has only hidden files and empty folders, as a run that was killed leaves it."""
    inside = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file() or path.is_symlink())
    return folder.is_file() or any(path != Path(TABLE) and "/." not in f"/{path.as_posix()}" for path in inside)


def remove_leftovers(folder: Path) -> None:
    """They hold copies of photographs. Call this before the run has scratch files of its own there."""
    for leftover in [*folder.glob(LEFTOVERS), *folder.glob(f"[!.]*/**/{LEFTOVERS}")]:
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()


def _subfolder(path: Path, folder: Path) -> str:
    """Empty for a loose file, and for one that images.csv lists outside the folder."""
    parts = path.relative_to(folder).parts if path.is_relative_to(folder) else ()
    return parts[0] if len(parts) > 1 else ""


def _label(name: str) -> str:
    """As the library reads it: 007 is 7."""
    return str(as_ids([name], "ids")[0])


def _safe(name: str) -> str:
    return UNSAFE.sub("_", name[:LONGEST_NAME])


def _key(name: str) -> str:
    """Some systems ignore letter case, and how accents are encoded."""
    return unicodedata.normalize("NFC", name).casefold()


def _unused(stem: str, suffix: str, taken: set[str]) -> str:
    """Numbered if it would clash. It is then taken too."""
    name, number = stem + suffix, 1
    while _key(name) in taken:
        number += 1
        name = f"{stem} ({number}){suffix}"
    taken.add(_key(name))
    return name
