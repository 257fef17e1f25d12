"""Finding each image's photograph, and making its picture for a page. Of one with a box, a page gets only the crop."""

from __future__ import annotations

import base64
import io
import math
import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple, TypedDict
from urllib.parse import quote

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from reidlib.catalogue.decisions import Box, Photograph, as_box
from reidlib.catalogue.enrolment import Enrolled, read_enrolled
from reidlib.catalogue.photos import PhotoFolder, open_photo
from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, about, warn
from reidlib.checks.files import hash_of, path_from
from reidlib.checks.labels import JUNK, UNKNOWN_DAY, Column, by_name
from reidlib.core.data import Split
from reidlib.engine.threads import progress
from reidlib.formats.containers import contents

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_EMBEDDED = 2500  # photographs of one split; any more would slow the page's opening, so they are only linked
EMBEDDED_PIXELS = 50_000_000  # shared among a split's photographs, so that fewer are sharper
LONGEST_SIDE = 800
ROUNDING = 0.01  # the share by which the features of one photograph may differ, if it was embedded twice
NOT_IN_BROWSERS = (".tif", ".tiff", ".heic", ".heif")

Photos = PhotoFolder | Mapping[str, Array] | None  # a folder, or pictures by name


class SourceFolder(PhotoFolder):
    """The folder that this run has embedded. So its images' names are exact paths, and their boxes are known."""

    def find(self, name: str) -> Path | None:
        return self.folder / name


class Images(NamedTuple):
    """Some images, and where their photographs are."""

    split: Split
    photos: Photos
    withheld: Container[str] = ()  # names whose file may be another image's


class Description(TypedDict, total=False):
    """What a page knows of an image. What is unknown is empty."""

    file: str
    id: str
    camera: str
    picture: str  # a reduced copy, as a data URL
    link: str  # to the original
    photoHash: str
    featureHash: str


def located(images: Images, rows: Sequence[int] | None = None) -> list[Photograph]:
    """Those rows, or all. A photograph that cannot be found, or whose box is in doubt, has no path."""
    split, photos, withheld = images
    tables = None
    if isinstance(photos, PhotoFolder) and not isinstance(photos, SourceFolder):
        tables = _BoxTables(photos.folder, split)
    boxes = _own_boxes(split)
    found = []
    for row in range(len(split.ids)) if rows is None else rows:
        file = _cell(split.files, row)
        photograph = Photograph(
            name=file or str(row),
            path=photos.find(file) if isinstance(photos, PhotoFolder) and file and file not in withheld else None,
            box=boxes[row],
            date=_cell(split.dates, row, blank=UNKNOWN_DAY),
            camera=_cell(split.cameras, row),
            track=_cell(split.tracks, row, blank=str(JUNK)),
            features=split.features[row] if split.features.size else None,
        )
        found.append(tables.boxed(photograph, row) if tables and not photograph.box else photograph)
    return found


def _own_boxes(split: Split) -> list[Box | None]:
    """Those that were embedded, or else those in the images.csv that came with the features."""
    if split.boxes is not None:
        return [as_box(corners) for corners in split.boxes]
    return _boxes_in(by_name(split.labels)) or [None] * len(split.ids)


def _boxes_in(columns: Mapping[str, Array]) -> list[Box | None]:
    """Empty if the columns have no boxes."""
    if not columns:
        return []
    from reidlib.catalogue.folders import boxes_in  # which needs pandas

    return [as_box(corners) for corners in boxes_in(dict(columns)) or ()]


def _cell(column: Column, row: int, blank: str = "") -> str:
    return "" if column is None or str(column[row]) == blank else str(column[row])


class _BoxTables:
    """The boxes that a feature file or an index lacks, from the tables among the photographs or just above them."""

    def __init__(self, folder: Path, split: Split) -> None:
        self.top = folder.resolve().parent
        self.listed = cache(_listed_boxes)  # each folder's table is read once
        self.enrolled = cache(_enrolled_by_content)
        self.with_tables = cache(self._with_tables)
        self.rows = defaultdict(list)  # of each file name
        for row, file in enumerate([] if split.files is None else split.files.tolist()):
            self.rows[file].append(row)

    def boxed(self, photograph: Photograph, row: int) -> Photograph:
        """A frame's several boxes go to its rows in order. If their numbers differ, no row gets the frame at all."""
        boxes = self._boxes_of(photograph.path) if photograph.path else []
        rows = self.rows[photograph.name]
        if len(boxes) == len(rows) > 0:
            return replace(photograph, box=boxes[rows.index(row)])
        if len(set(boxes)) > 1:
            return replace(photograph, path=None)
        return replace(photograph, box=boxes[0]) if boxes else photograph

    def _boxes_of(self, file: Path) -> list[Box | None]:
        """By the nearest table that has the file."""
        for folder in self.with_tables(file.parent):
            real = file.parent.resolve() / file.name
            boxes = self._in_images_csv(folder, real) or self._in_enrolled_csv(folder, real)
            if boxes:
                return boxes
        return []

    def _with_tables(self, folder: Path) -> list[Path]:
        """That folder and those above it, as far as they have a table."""
        folder = folder.resolve()
        near = [above for above in (folder, *folder.parents) if above not in self.top.parents]
        return [above for above in near if self.listed(above) or self.enrolled(above)]

    def _in_images_csv(self, folder: Path, file: Path) -> list[Box | None]:
        namesakes = self.listed(folder).get(file.name.casefold(), [])
        inside = file.relative_to(folder)
        exact = [box for name, box in namesakes if str(name) == inside.as_posix()]
        return exact or [box for name, box in namesakes if _folders_agree(name, inside)]

    def _in_enrolled_csv(self, folder: Path, file: Path) -> list[Box | None]:
        alike = self.enrolled(folder).get(hash_of(file), []) if self.enrolled(folder) else []
        named = [line for line in alike if PurePosixPath(line.file).name == file.name]
        return [line.box for line in named or alike]


def _listed_boxes(folder: Path) -> dict[str, list[tuple[PurePosixPath, Box | None]]]:
    """By file name without its folders, the whole name and the box of each line of images.csv."""
    table, found = folder / "images.csv", defaultdict(list)
    if table.is_file():
        columns = {heading: column.read() for heading, column in contents(table).items()}
        with about(table):
            boxes = _boxes_in(columns)
        if boxes and "files" in columns:
            for file, box in zip(columns["files"].tolist(), boxes, strict=True):
                name = PurePosixPath(file.replace("\\", "/"))
                found[name.name.casefold()].append((name, box))
    return found


def _enrolled_by_content(folder: Path) -> dict[str, list[Enrolled]]:
    found = defaultdict(list)
    for line in read_enrolled(folder):
        found[line.sha256].append(line)
    return found


def _folders_agree(name: PurePosixPath, file: Path) -> bool:
    """As far up as both go."""
    pairs = zip(reversed(name.parent.parts), reversed(file.parent.parts), strict=False)
    return all(ours == theirs for ours, theirs in pairs)


def kept_apart(queries: Images, gallery: Images) -> tuple[Images, Images]:
    """Where a query and a different gallery image bear one name, one folder cannot have both, so neither gets it."""
    ours, theirs = queries.split, gallery.split
    if ours is theirs or ours.files is None or theirs.files is None or not ours.features.size:
        return queries, gallery
    if not queries.photos or queries.photos != gallery.photos:
        return queries, gallery
    names, our_rows, their_rows = np.intersect1d(ours.files, theirs.files, return_indices=True)
    asked = ours.features[our_rows]
    differ = norm(asked - theirs.features[their_rows], axis=1) > ROUNDING * norm(asked, axis=1)
    withheld = set(names[differ].tolist()) - {""}
    if withheld:
        warn(
            f"a query and another image are both called {min(withheld)}, so neither is given that photograph; give "
            "their folders in their names, or let --images hold a folder for each feature file, under the same name"
        )
    return queries._replace(withheld=withheld), gallery._replace(withheld=withheld)


def described(
    images: Images, page: Path, rows: ArrayLike | None = None, *, hashes: bool = False
) -> dict[int, Description]:
    """By row, for those rows or for all. A page that takes decisions on these images needs their `hashes`."""
    split, photos, _ = images
    shown = np.arange(len(split.ids))
    if rows is not None:
        shown = np.intersect1d(shown, rows)  # which drops the padding
    photographs = dict(zip(shown.tolist(), located(images, shown.tolist()), strict=True))
    link_to = cache(lambda folder: _link_to(folder, page))
    shared = _shared_by_different_images(photographs.values()) if hashes else set()
    found, missing = {}, []
    for row in progress(shown.tolist(), "Making the page's pictures"):
        photograph = photographs[row]
        picture, link = _picture_and_link(photograph, photos, link_to, len(shown))
        found[row] = Description(
            file=_cell(split.files, row),
            id=_cell(split.ids, row, blank=str(JUNK)),
            camera=photograph.camera,
            picture=picture,
            link=link,
        )
        if hashes:
            is_told_apart = (picture or link) and photograph.photo_hash not in shared
            found[row]["photoHash"] = photograph.photo_hash if is_told_apart else ""
            found[row]["featureHash"] = photograph.feature_hash
        if not picture + link:
            missing.append(found[row]["file"] or f"row {row}")
    if missing and photos:
        warn(
            "photographs that are missing or unreadable, or whose box is in doubt, are drawn as tiles: "
            f"{len(missing):,}, such as {missing[0]}"
        )
    return found


def _shared_by_different_images(photographs: Iterable[Photograph]) -> set[str]:
    """Photo hashes that stand for several images, as a frame's does for detections whose boxes were not kept."""
    firsts: dict[str, Array] = {}
    shared = set()
    for photograph in photographs:
        if photograph.path and photograph.features is not None:
            first = firsts.setdefault(photograph.photo_hash, photograph.features)
            if norm(first - photograph.features) > ROUNDING * norm(first):
                shared.add(photograph.photo_hash)
    return shared


def _picture_and_link(
    photograph: Photograph, photos: Photos, link_to: Callable[[Path], str], count: int
) -> tuple[str, str]:
    from PIL import Image  # which a training environment may lack

    if isinstance(photos, Mapping):
        return _embedded(Image.fromarray(photos[photograph.name]), count), ""
    file = photograph.path
    if not file:
        return "", ""
    # A link to a photograph with a box would show the whole frame, and whoever else is in it.
    has_link = not photograph.box and file.suffix.lower() not in NOT_IN_BROWSERS
    link = f"{link_to(file.parent)}/{quote(os.fsencode(file.name))}" if has_link else ""
    if link and count > MOST_EMBEDDED:
        return "", link
    try:
        return _embedded(open_photo(file, photograph.box), count), link
    except InputError:
        return "", ""


def _link_to(folder: Path, page: Path) -> str:
    way = path_from(page.resolve().parent, folder.resolve())
    return folder.resolve().as_uri() if Path(way).is_absolute() else quote(os.fsencode(way))


def _embedded(picture: Image, count: int) -> str:
    side = min(math.isqrt(EMBEDDED_PIXELS // count), LONGEST_SIDE)
    picture.thumbnail((side, side))
    picture.info.clear()  # Pillow would copy the original's comment, and its like
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
