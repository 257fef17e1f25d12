"""What `search` and `cluster` share: features or photographs in, with or without identities, and a CSV out."""

import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from reidlib.checks.arrays import Array
from reidlib.commands.embed import require_extra
from reidlib.commands.flags import Add, add_page_flags, file_path, path
from reidlib.data.dataset import Dataset
from reidlib.data.files import require_free
from reidlib.data.load import read
from reidlib.data.photos import PhotoFolder, is_photo, photos_under
from reidlib.data.readers import ARRAY_SUFFIXES
from reidlib.data.spreadsheet import save_csv, write_csv

SOURCE_HELP = "a bare .npy, any layout that evaluate reads, or photographs (which need the embed extra)"


def add_shared_flags(add: Add) -> None:
    add("--out", type=file_path, metavar="FILE", help="write the CSV here, and not to standard output")
    add("--json", action="store_true", help="print one JSON object instead of the CSV")
    add_page_flags(add)
    add("--force", action="store_true", help="overwrite the output files")
    add("--model", metavar="NAME", help="for photographs: a timm backbone (default resnet18)")
    add("--weights", type=path, metavar="FILE", help="for photographs: the .safetensors of reidlib embed --fine-tune")


def images_at(source: Path, options: Namespace, outputs: Sequence[Path | None], like: Any = None) -> Dataset:
    """Missing identities are −1. The outputs are refused if they are taken, or are among what is read."""
    has_features = any(file.suffix.lower() in ARRAY_SUFFIXES for file in source.glob("*"))
    photos = [source] if is_photo(source) else list(photos_under(source))
    loaded = read(source, labelled=False) if has_features or not photos else None
    inputs = loaded.files if loaded else [*photos, source / "images.csv", options.weights]
    for output in filter(None, outputs):
        require_free(output, options.force, inputs)
    if loaded:
        return loaded.data
    require_extra()
    from reidlib.embed.folders import list_photos
    from reidlib.embed.run import embed

    with tempfile.TemporaryDirectory() as scratch:
        return embed(source, list_photos(source), Path(scratch), options.model, options.weights)[0]


def photos_of(source: Path, given: PhotoFolder | None) -> PhotoFolder | None:
    """Where the page finds a source's photographs: in the source; else under --images, in a folder named like it."""
    folder = source.parent if is_photo(source) else source
    if folder.is_dir() and any(photos_under(folder)):
        return PhotoFolder(folder)
    if given and (given.folder / source.stem).is_dir():
        return PhotoFolder(given.folder / source.stem)
    return given


def names_of(files: Array | None, images: int) -> list[str | int]:
    """By file where that is known, and otherwise by row."""
    return list(range(images)) if files is None else [name or row for row, name in enumerate(files.tolist())]


def deliver(options: Namespace, rows: Iterable[Sequence[object]]) -> None:
    if options.out:
        save_csv(options.out, rows)
    elif not options.json:
        write_csv(sys.stdout, rows)


def tell(options: Namespace, message: str) -> None:
    """Beside the results, where those take up standard output."""
    print(message, file=sys.stdout if options.out and not options.json else sys.stderr)
