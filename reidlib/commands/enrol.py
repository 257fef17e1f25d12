"""`reidlib enrol`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from posixpath import dirname

from reidlib.catalogue.decisions import Photograph, as_box, read_decisions
from reidlib.catalogue.enrolment import Addition, enrol, remove_leftovers
from reidlib.catalogue.photos import PhotoFolder, photos_under
from reidlib.catalogue.pictures import located
from reidlib.checks.errors import InputError, about
from reidlib.checks.labels import JUNK, UNKNOWN_DAY, as_days
from reidlib.commands.flags import Add, path
from reidlib.commands.photographs import is_photographs
from reidlib.commands.unlabelled import images_at, photos_of, pool_of, require_apart, require_files

SUMMARY = "copy the photographs that a person has decided on into the folders of the known individuals"
EXAMPLES = ["known new --decisions decisions.csv", "known new.npz --images photos --decisions decisions.csv"]


def add_flags(add: Add) -> None:
    add(
        "known", type=path, metavar="KNOWN", help="a folder with a subfolder for each individual; it is made if need be"
    )
    add("new", type=path, metavar="NEW", help="the photographs that were decided on, or their feature file")
    add("--decisions", type=path, required=True, metavar="FILE", help="a page's download, or any CSV of image and id")
    add("--images", type=path, metavar="DIR", help="the photographs, if only their features are given")
    add("--tracks", action="store_true", help="without a track column, take each subfolder of NEW for a track")
    add("--as-given", action="store_true", help="odd input is meant: go by file names, and correct no name")


def run(options: Namespace) -> None:
    from reidlib.catalogue.folders import list_photos

    known = options.known
    has_photographs = known.is_dir() and any(photos_under(known))
    if known.is_file() or (has_photographs and not is_photographs(known)):
        raise InputError(f"{known} holds features; name the folder of the known photographs, and then embed it again")
    photos = photos_of(options.new, options.images and PhotoFolder(options.images))
    require_apart(known, photos)
    if photos and photos.folder.resolve().is_relative_to(known.resolve()):
        raise InputError(f"{photos.folder} is inside {known}, where it passes for an individual; move it out")

    notes: list[str] = []
    if is_photographs(options.new):
        photographs = _listed(options.new, options.tracks)
    else:
        options.model, options.weights = [], None  # no network runs
        data = images_at(options.new, options)
        photographs = [photograph for images in pool_of(data, photos) for photograph in located(images)]
        notes += data.notes
    decisions = read_decisions(options.decisions, photographs, options.as_given)
    additions = [Addition(*decided) for decided in zip(photographs, decisions.ids, strict=True) if decided[1]]
    if not additions:
        raise InputError(f"{options.decisions} gives no photograph a name; accept or name some, and download it again")
    require_files(addition.photograph for addition in additions)

    remove_leftovers(known)
    said = enrol(known, list_photos(known) if has_photographs else None, additions, options.as_given)
    print(said, f"Undecided, and not copied: {len(photographs) - len(additions):,}.", *decisions.remarks, *notes)


def _listed(source: Path, folders_are_tracks: bool) -> list[Photograph]:
    """As `search` and `cluster` name and number them. No network is needed."""
    from reidlib.catalogue.folders import list_photos

    table = list_photos(source)
    if "dates" in table:
        with about(source):
            table["dates"] = ["" if day == UNKNOWN_DAY else day for day in as_days(table["dates"].tolist(), "dates")]
    rows = [row for split in ("pool", "query", "gallery") for row in table[table["split"] == split].to_dict("records")]
    photographs = [
        Photograph(
            name=row["files"],
            path=row["path"],
            box=as_box(row["box"]),
            date=str(row.get("dates", "")),
            camera=str(row.get("cameras", "")),
            track="" if str(row.get("tracks")) == str(JUNK) else str(row.get("tracks", "")),
        )
        for row in rows
    ]
    if folders_are_tracks and "tracks" not in table:
        return [replace(photograph, track=dirname(photograph.name)) for photograph in photographs]
    return photographs
