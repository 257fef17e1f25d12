"""What every command does with its data: read the features, or make them from photographs."""

from argparse import Namespace
from collections.abc import Iterable
from operator import itemgetter
from pathlib import Path
from typing import Any

from reidlib.catalogue.networks import DEFAULT_MODEL, MadeBy, open_networks
from reidlib.catalogue.photos import is_photo, photos_under
from reidlib.checks.errors import InputError
from reidlib.commands.flags import given, require_outputs_free
from reidlib.engine.threads import say
from reidlib.formats.containers import in_memory
from reidlib.formats.load import Loaded, files_of, read

IDENTITY = itemgetter("sha256", "size")  # of a network, whatever its file is called


def read_source(source: Path, options: Namespace, like: MadeBy = None, labelled: bool = True, **reading: Any) -> Loaded:
    """`read`, for photographs too. `like` is the `made_by` of the features that these will be compared with."""
    if is_photographs(source):
        arrays = embedded(source, options, listed(source, options), networks_for(options, like))
        reading["embedded"] = in_memory(**arrays)
    elif any(photos_under(source)):
        _mention_both(source, labelled)
    elif options.model or options.weights:
        say(f"{source} has features already, so the network is not run on it.")
    loaded = read(source, labelled=labelled, **reading)
    require_outputs_free(options, loaded.files)
    _require_same_networks(loaded.data.made_by, like)
    return loaded


def is_photographs(source: Path) -> bool:
    """Not so a folder that has features too."""
    try:
        return is_photo(files_of(source)[0])
    except InputError:
        return any(photos_under(source))


def _mention_both(source: Path, labelled: bool) -> None:
    """A lone file of features, without labels to vouch for it, may be stale."""
    main, *others = files_of(source)
    if main.suffix != ".json":  # the study's PR_data has both
        both = f"{source} holds both photographs and {main.name}"
        if not labelled and not others:
            raise InputError(f"{both}; name that file to use its features, or move it out to use the photographs")
        say(f"{both}; reading the features. For the photographs, use reidlib embed")


def listed(source: Path, options: Namespace) -> Any:
    from reidlib.catalogue.folders import list_photos

    photos = list_photos(source, **given(options, ["protocol", "no_validation"]))
    require_outputs_free(options, [*photos.path, source / "images.csv", options.weights, *map(Path, options.model)])
    return photos


def networks_for(options: Namespace, like: MadeBy = None) -> list:
    """Those that the flags name; without such flags, those that `like` records, or else the default."""
    models = [options.weights] if options.weights else options.model
    sizes = [None]
    if like and len(models) in (0, len(like)):
        models = models or [Path(record["file"]) if record["file"] else record["model"] for record in like]
        sizes = [record["size"] for record in like]
    models = models or [DEFAULT_MODEL]
    say("Loading", *models)
    networks = open_networks(models, options.size or sizes, vars(options).get("device"))
    records = [network.record for network in networks]
    _require_same_networks(records, like)
    if options.weights:
        if options.model not in ([], [records[0]["model"]]):
            raise InputError(f"{options.weights} holds another model; leave out --model, or give both as a --model")
        say("These weights flatter any score, or share of right names, on the individuals that trained them.")
    return networks


def embedded(source: Path, options: Namespace, photos: Any, networks: list) -> dict:
    from reidlib.catalogue.folders import census
    from reidlib.catalogue.run import embed

    say(f"Embedding {source} with", _described(network.record for network in networks))
    arrays, paths = embed(source, photos, networks, options.skip_unreadable)
    say(census(source, paths))
    return arrays


def _require_same_networks(made_by: MadeBy, wanted: MadeBy) -> None:
    """Features of different networks cannot be compared, even where they are equally wide."""
    if made_by and wanted and list(map(IDENTITY, made_by)) != list(map(IDENTITY, wanted)):
        raise InputError(
            f"the queries' network is {_described(made_by)}, but the gallery's is {_described(wanted)}; "
            "embed both with one network"
        )


def _described(made_by: Iterable) -> str:
    return " and ".join("{model} ({size[0]}x{size[1]}, weights {sha256:.8})".format(**record) for record in made_by)
