"""What `search` and `cluster` share: features or photographs in, with or without identities, and a CSV out."""

from argparse import Namespace
from pathlib import Path

from reidlib.catalogue.networks import MadeBy
from reidlib.catalogue.photos import PhotoFolder
from reidlib.commands.flags import Add, add_network_flags, add_page_flags, file_path
from reidlib.commands.photographs import is_photographs, read_source
from reidlib.core.data import Dataset

TOP = 10  # matches that are listed for each query, unless --top says otherwise
SOURCE_HELP = "a bare .npy, any layout that evaluate reads, or photographs (which need the embed extra)"


def add_shared_flags(add: Add) -> None:
    add("--out", type=file_path, metavar="FILE", help="write the CSV here, and not to standard output")
    add("--json", action="store_true", help="print one JSON object instead of the CSV")
    add_page_flags(add)
    add("--force", action="store_true", help="overwrite the output files")
    add_network_flags(add)


def images_at(source: Path, options: Namespace, like: MadeBy = None) -> Dataset:
    """Missing identities are −1. See `read_source`."""
    return read_source(source, options, like, labelled=False).data


def photos_of(source: Path, given: PhotoFolder | None) -> PhotoFolder | None:
    """Where a page finds a source's photographs: in the source; else under --images, in a folder named like it."""
    if is_photographs(source):
        return PhotoFolder(source if source.is_dir() else source.parent)
    named = given and given.folder / source.stem
    return PhotoFolder(named) if named and named.is_dir() else given
