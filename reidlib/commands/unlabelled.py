"""What `search` and `cluster` share: features or photographs in, with or without identities, and a CSV out."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from reidlib.commands.flags import Add, add_network_flags, add_page_flags, file_path
from reidlib.commands.photographs import is_photographs, read_source
from reidlib.data.dataset import Dataset, Split
from reidlib.data.photos import PhotoFolder
from reidlib.data.spreadsheet import save_csv, write_csv
from reidlib.embed.networks import MadeBy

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


def names_of(split: Split) -> list:
    """By file where that is known, and otherwise by row."""
    if split.files is None:
        return list(range(len(split)))
    return [name or row for row, name in enumerate(split.files.tolist())]


def deliver(options: Namespace, rows: Iterable) -> None:
    if options.out:
        save_csv(options.out, rows)
    elif not options.json:
        write_csv(sys.stdout, rows)


def tell(options: Namespace, message: str) -> None:
    """Beside the results, where those take up standard output."""
    print(message, file=sys.stdout if options.out and not options.json else sys.stderr)
