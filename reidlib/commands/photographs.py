"""What every command does with its data: read the features, or make them from photographs."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reidlib.checks.errors import InputError, about
from reidlib.data.files import require_free
from reidlib.data.load import Loaded, read
from reidlib.data.photos import is_photo, photos_under
from reidlib.data.readers import in_memory
from reidlib.data.sources import files_of
from reidlib.embed.networks import DEFAULT_MODEL, Network, describe, open_networks, require_same_networks


def read_source(source: Path, options: Namespace, outputs: Sequence, like: Any = None, **reading: Any) -> Loaded:
    """`read`, for photographs too. `like` is the `made_by` of the features that these will be compared with.

    The outputs are refused, before the work, if they are taken or are among what is read.
    """
    if is_photographs(source, reading.get("labelled", True)):
        photos = listed(source, options, outputs)
        networks = networks_for(source, options, like)
        return read(source, embedded=in_memory(**embedded(source, options, photos, networks)), **reading)
    loaded = read(source, **reading)
    if source.is_dir() and loaded.files[0].suffix != ".json" and any(photos_under(source)):
        say(f"{source}: read the features in {loaded.files[0].name}; for the photographs, use reidlib embed")
    for output in filter(None, outputs):
        require_free(output, options.force, loaded.files)
    with about(source):
        require_same_networks(loaded.data.made_by, like)
    return loaded


def is_photographs(source: Path, labelled: bool = True) -> bool:
    if not source.is_dir():
        return is_photo(source)
    if not any(photos_under(source)):
        return False
    try:
        files = files_of(source)
    except InputError:
        return True
    if len(files) == 1 and files[0].suffix != ".json" and not labelled:
        raise InputError(
            f"{source} holds both photographs and {files[0].name}; name that file to use its features, "
            "or move it out to use the photographs"
        )
    return False


def listed(source: Path, options: Namespace, outputs: Sequence) -> Any:
    from reidlib.embed.folders import list_photos  # which imports pandas

    photos = list_photos(source, getattr(options, "protocol", None), getattr(options, "validation", True))
    inputs = [*photos["path"], source / "images.csv", options.weights, *map(Path, options.model)]
    for output in filter(None, outputs):
        require_free(output, options.force, inputs)
    return photos


def networks_for(source: Path, options: Namespace, like: Any = None) -> list[Network]:
    """Those that the flags name; without such flags, those that `like` records, or else the default."""
    models = [options.weights] if options.weights else options.model
    sizes = options.size or [None]
    if like and not models:
        models = [Path(record["file"]) if record["file"] else record["model"] for record in like]
        sizes = options.size or [record["size"] for record in like]
        if not all(model.exists() for model in models if isinstance(model, Path)):
            raise InputError(f"the gallery was made by {describe(like)}, which has moved; name it with --model")
    say(f"Loading {' and '.join(map(str, models)) or DEFAULT_MODEL} for {source}")
    networks = open_networks(models or [DEFAULT_MODEL], sizes, getattr(options, "device", None))
    records = [network.record for network in networks]
    if options.weights and options.model not in ([], [records[0]["model"]]):
        raise InputError(f"{options.weights} holds a {records[0]['model']}; leave out --model, or pass it as a --model")
    with about(source):
        require_same_networks(records, like)
    return networks


def embedded(source: Path, options: Namespace, photos: Any, networks: list[Network]) -> dict:
    from reidlib.embed.folders import census
    from reidlib.embed.run import embed

    say(f"Embedding {len(photos):,} photographs with {describe([network.record for network in networks])}")
    arrays, paths = embed(source, photos, networks, not options.no_cache, options.skip_unreadable)
    say(census(source, paths))
    return arrays


def say(message: str) -> None:
    print(message, file=sys.stderr)
