"""What every command does with its data: read the features, or make them from photographs."""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from reidlib.catalogue.cache import Cache
from reidlib.catalogue.features import Embedded, features_of, open_networks, sources_of
from reidlib.catalogue.networks import (
    DEFAULT_MODEL,
    Network,
    Record,
    Request,
    are_alike,
    as_size,
    described,
    is_from_first_release,
)
from reidlib.catalogue.photos import is_photo, photos_under
from reidlib.checks.arrays import Array, Arrays, as_text
from reidlib.checks.errors import InputError
from reidlib.checks.labels import as_ids, is_junk
from reidlib.commands.flags import given, require_outputs_free
from reidlib.core.data import MadeBy, cut_into_splits, rows_by_split
from reidlib.engine.threads import say
from reidlib.formats.containers import in_memory
from reidlib.formats.cuhk03 import PROTOCOL_FILES
from reidlib.formats.load import Loaded, files_of, read

if TYPE_CHECKING:
    from pandas import DataFrame

STAND_IN_WIDTH = 16


def read_source(source: Path, options: Namespace, like: MadeBy = None, labelled: bool = True, **reading: Any) -> Loaded:
    """`read`, for photographs too. `like` is the `made_by` of the features that these will be compared with."""
    reading |= {"labelled": labelled, "as_given": options.as_given}
    if is_photographs(source):
        reading.pop("protocol", None)  # the listing obeys it
        photos = listed(source, options)
        check_labels(source, photos, options, labelled)
        arrays = embedded(source, options, photos, networks_for(options, like), for_scores=labelled)
        reading["embedded"] = in_memory(**arrays)
    elif any(photos_under(source)):
        _mention_both(source, labelled)
    elif options.model or given(options, ["weights", "size", "mirror", "pixels"]):
        say(f"{source} has features already, so the network is not run on it.")
    loaded = read(source, **reading)
    require_outputs_free(options, loaded.files)
    _require_same_networks(loaded.data.made_by, like)
    return loaded


def is_photographs(source: Path) -> bool:
    """Not so a folder that has features too."""
    try:
        files = files_of(source)
    except InputError:
        return any(photos_under(source))
    return is_photo(files[0]) or (all(file.match(PROTOCOL_FILES) for file in files) and any(photos_under(source)))


def _mention_both(source: Path, labelled: bool) -> None:
    """A lone file of features, without labels to vouch for it, may be stale."""
    main, *others = files_of(source)
    if main.suffix != ".json":  # the study's PR_data has both
        both = f"{source} holds both photographs and {main.name}"
        if not labelled and not others:
            raise InputError(f"{both}; name that file to use its features, or move it out to use the photographs")
        say(f"{both}; reading the features. For the photographs, use reidlib embed")


def listed(source: Path, options: Namespace) -> DataFrame:
    from reidlib.catalogue.folders import list_photos

    is_learnt = vars(options).get("metric") not in (None, "euclidean", "cosine")
    is_report = "fresh" in options
    training = is_learnt or is_report or bool(given(options, ["fine_tune", "with_training", "auto"]))
    choices = given(options, ["protocol", "no_validation", "benchmark", "name_pattern"])
    photos = list_photos(source, training=training, **choices)
    models = [Path(model) for model in options.model]
    require_outputs_free(options, [*photos.path, source / "images.csv", options.weights, *models])
    return photos


def check_labels(source: Path, photos: DataFrame, options: Namespace, labelled: bool) -> None:
    """Read the labels with random features, so that what is wrong with them stops the command before its long work."""
    features = np.random.default_rng(0).standard_normal((len(photos), STAND_IN_WIDTH), np.float32)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    further = [name for name in photos if name.startswith("column ")]  # only the real features can judge these
    read(
        source,
        embedded=in_memory(**_arrays(photos.drop(columns=further), [], features=features)),
        labelled=labelled,
        ignore_cameras=bool(given(options, ["ignore_cameras", "camera_from"])),
        **given(options, ["benchmark", "as_given"]),
    )


def networks_for(options: Namespace, like: MadeBy = None) -> list[Network]:
    """Those that the flags name, or else those that `like` records, or else the default."""
    models = [str(options.weights)] if options.weights else options.model
    if like and len(models) in (0, len(like)):
        models = models or [_model_in(record) for record in like]
        requests = [_as_recorded(model, record) for model, record in zip(models, like, strict=True)]
    else:
        requests = [Request(model) for model in models or [DEFAULT_MODEL]]
    sizes, ranges = (_for_each(vars(options).get(flag), flag, len(requests)) for flag in ("size", "pixels"))
    mirror = vars(options).get("mirror")
    requests = [
        request._replace(
            size=as_size(size) or request.size,
            pixels=pixels or request.pixels,
            mirror=request.mirror if mirror is None else mirror,
        )
        for request, size, pixels in zip(requests, sizes, ranges, strict=True)
    ]
    say("Loading", *(request.model for request in requests))
    networks = open_networks(requests, vars(options).get("device"))
    _require_same_networks([network.record for network in networks], like)
    if options.weights and options.model not in ([], [networks[0].record["model"]]):
        raise InputError(f"{options.weights} holds another model; leave out --model, or give both as a --model")
    return networks


def _for_each(values: list[str] | None, flag: str, models: int) -> list[str] | list[None]:
    if not values:
        return [None] * models
    if len(values) not in (1, models):
        raise InputError(f"give one --{flag} for all the models, or one for each")
    return values * (models // len(values))


def _model_in(record: Record) -> str:
    if not record["file"]:
        return record["model"]
    if not Path(record["file"]).exists():
        raise InputError(f"{record['file']}: no such file, and it is the gallery's network; name it with --model")
    return f"local-dir:{record['file']}" if record["model"].startswith("local-dir:") else record["file"]


def _as_recorded(model: str, record: Record) -> Request:
    size = as_size(record["size"])
    return Request(model, size, record.get("pixels"), record.get("mirror"), is_from_first_release(record))


def _require_same_networks(made_by: MadeBy, wanted: MadeBy) -> None:
    """Features of different networks cannot be compared, even where they are equally wide."""
    if not made_by or not wanted:
        return
    if len(made_by) != len(wanted) or not all(are_alike(*pair) for pair in zip(made_by, wanted, strict=True)):
        raise InputError(
            f"the queries' network is {_described(made_by)}, but the gallery's is {_described(wanted)}; "
            "embed both with one network, or give the queries as photographs and name no network"
        )


def _described(made_by: list[Record]) -> str:
    return " and ".join(described(record) for record in made_by)


def embedded(source: Path, options: Namespace, photos: DataFrame, networks: list[Network], for_scores: bool) -> Arrays:
    """The arrays of a native feature file."""
    from reidlib.catalogue.folders import census

    could_have_seen_all = _could_have_seen_all(networks, photos, options, for_scores)
    say(f"Embedding {source} with", _described([network.record for network in networks]))
    cache = vars(options).setdefault("cache", Cache())  # one for all the folders of a command
    folder = source if source.is_dir() else None
    found = features_of(sources_of(photos), networks, cache, folder, options.skip_unreadable)
    photos = photos.take(found.rows)
    say(census(source, list(photos.path)))
    if found.repaired:
        say(f"Cut-outs that were laid on white, or 16-bit colour that was stretched: {found.repaired:,}")

    columns = {"features": found.features}
    if any(found.days):
        typed = photos.get("dates", [""] * len(photos))
        columns["dates"] = as_text([date or day for date, day in zip(typed, found.days, strict=True)])
    if could_have_seen_all:
        columns["seen"] = ~is_junk(as_ids(photos.ids, "ids"))
    elif any(network.trained_on != () for network in networks):
        columns["seen"] = _seen(networks, photos, found)
    records = [network.record for network in networks]
    counted = [record if is_from_first_release(record) else record | {"repaired": found.repaired} for record in records]
    return _arrays(photos, counted, **columns)


def _could_have_seen_all(networks: list[Network], photos: DataFrame, options: Namespace, for_scores: bool) -> bool:
    """Whether old fine-tuned weights leave no way to tell which of these individuals they were trained on."""
    old = [network for network in networks if network.trained_on is None]
    # A data set with a split of its own was always fine-tuned on its training set alone.
    if not old or options.as_given or photos.attrs["has_own_split"] or is_junk(as_ids(photos.ids, "ids")).all():
        return False
    from reidlib.catalogue.training import old_training_set

    if len(networks) == 1 and old_training_set(old[0]):
        return False
    doubt = f"{old[0].record['file']} does not record whom it was trained on, as it began in an earlier reidlib"
    way_out = "put back the .npz that was saved beside it, fine-tune again, or pass --as-given if it saw none of these"
    if for_scores:
        raise InputError(f"{doubt}, so a score could be flattered; {way_out}")
    say(f"{doubt}, so every individual here counts as seen; {way_out}.")
    return True


def _seen(networks: list[Network], photos: DataFrame, found: Embedded) -> Array:
    from reidlib.catalogue.training import individuals_of, old_training_set, seen_by

    individuals = [individual for network in networks for individual in network.trained_on or ()]
    old = len(networks) == 1 and networks[0].trained_on is None and old_training_set(networks[0])
    if old:
        individuals = individuals_of(old, found.features, found.keys)
    return seen_by(individuals, photos, found.keys)


def _arrays(photos: DataFrame, made_by: list[Record], **made: Array) -> Arrays:
    """The table's columns and those that were `made`, by split."""
    labels = photos.drop(columns=["path", "box"])
    columns = {name: column.to_numpy() if column.dtype == bool else as_text(column) for name, column in labels.items()}
    if any(photos.box):
        columns["boxes"] = np.array([box or [0, 0, 0, 0] for box in photos.box]).clip(min=0)
    splits = rows_by_split(columns.pop("split"))
    return cut_into_splits(columns | made, splits) | {"made_by": np.array(json.dumps(made_by))}
