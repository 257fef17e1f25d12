"""What `search`, `cluster` and `enrol` share: features or photographs in, with or without identities."""

import os
import shlex
import subprocess
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from reidlib.catalogue.decisions import Photograph
from reidlib.catalogue.networks import MadeBy
from reidlib.catalogue.photos import PhotoFolder
from reidlib.catalogue.pictures import Images, SourceFolder, kept_apart
from reidlib.checks.errors import InputError
from reidlib.commands.flags import Add, add_network_flags, add_page_flags, file_path
from reidlib.commands.photographs import is_photographs, read_source
from reidlib.core.data import Dataset

SOURCE_HELP = "a bare .npy, any layout that evaluate reads, or photographs (which need the embed extra)"
DECISIONS = "decisions.csv"  # as a page names its download


def add_shared_flags(add: Add) -> None:
    add("--out", type=file_path, metavar="FILE", help="write the CSV here, and not to standard output")
    add("--json", action="store_true", help="print one JSON object instead of the CSV")
    add_page_flags(add)
    add("--force", action="store_true", help="overwrite the output files")
    add_network_flags(add)


def images_at(source: Path, options: Namespace, like: MadeBy = None) -> Dataset:
    """Missing identities are −1. See `read_source`."""
    return read_source(source, options, like, labelled=False).data


def photos_of(source: Path, photos: PhotoFolder | None) -> PhotoFolder | None:
    """Where a source's photographs are: in the source; else under --images, in any folder there of its name."""
    if is_photographs(source):
        return SourceFolder(source if source.is_dir() else source.parent)
    named = photos and photos.folder / source.stem
    return PhotoFolder(named) if named and named.is_dir() else photos


def pool_of(data: Dataset, photos: PhotoFolder | None) -> list[Images]:
    """Of two splits, the queries and then the gallery."""
    if data.one_pool:
        return [Images(data.gallery, photos)]
    return list(kept_apart(Images(data.query, photos), Images(data.gallery, photos)))


def require_files(photographs: Iterable[Photograph]) -> None:
    for photograph in photographs:
        if not photograph.path:
            raise InputError(f"cannot find the photograph {photograph.name!r}, to copy it; pass --images DIR")


def require_apart(catalogue: Path, photos: PhotoFolder | None) -> None:
    if photos and catalogue.resolve().is_relative_to(photos.folder.resolve()):
        raise InputError(f"{catalogue} is inside {photos.folder}, where the copies would pass for originals")


def next_command(catalogue: Path | None, source: Path, options: Namespace) -> tuple[str, str]:
    """What to do with a page's decisions about `source`: in words, and as a line for the shell.

    Without a `catalogue`, the photographs start a new one.
    """
    has_photographs = is_photographs(source)
    if not has_photographs and not options.images:
        words = (
            "groups the images again, and obeys your decisions. To enrol them, it takes their photographs (--images)"
        )
        return words, _line("cluster", source, "--known", DECISIONS, "--out", "decided.csv", "--force")
    flags: list[str | Path] = ["--decisions", DECISIONS]
    if not has_photographs:
        flags += ["--images", options.images]
    elif options.tracks:
        flags.append("--tracks")
    if catalogue:
        return f"copies the photographs that you decided on into {catalogue}{os.sep}", _line(
            "enrol", catalogue, source, *flags
        )
    catalogue = _new_catalogue(photos_of(source, options.images and PhotoFolder(options.images)))
    words = f"starts the catalogue {catalogue}{os.sep} with the photographs that you decided on, and no others"
    return words, _line("enrol", catalogue, source, *flags)


def _new_catalogue(photos: PhotoFolder | None) -> Path:
    """A name that is free, and not among the photographs."""
    above = Path()
    if photos and above.resolve().is_relative_to(photos.folder.resolve()):
        above = Path(os.path.relpath(photos.folder.resolve().parent))
    catalogue, number = above / "known", 1
    while catalogue.exists():
        number += 1
        catalogue = above / f"known-{number}"
    return catalogue


def _line(*arguments: str | Path) -> str:
    words = ["reidlib"]
    for argument in arguments:
        looks_like_flag = isinstance(argument, Path) and str(argument).startswith("-")
        words.append(f".{os.sep}{argument}" if looks_like_flag else str(argument))
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
