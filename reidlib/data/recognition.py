"""Which of a container's arrays make up a data set, and what to say of those that are missing or left over."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from reidlib.checks.errors import InputError, warn
from reidlib.checks.labels import JUNK
from reidlib.data.cuhk03 import PROTOCOL_FILES
from reidlib.data.names import FIELDS, KEY_NAMING, KEYS, PREFIXES, SPLIT_OF, Spellings, letters, native_key, recognised
from reidlib.data.readers import CONVERT, Container, Stored, in_memory, listing

NETWORK_KEYS = ("model", "file", "sha256", "size")


def names_in(stored: Container) -> Spellings:
    """For each native key, the name of its array."""
    usable = [name for name, array in stored.items() if not _is_no_column(name, array)]
    keys = set(map(native_key, usable))
    among = KEYS - {*FIELDS} if any(key.startswith(("query", "gallery")) for key in keys) else KEYS | {"split"}
    if keys & among & {"features", "query_features"}:
        among -= {"distances"}
    for split in ("train", "multi_query"):  # stray labels of a split that is not there
        if f"{split}_features" not in keys and f"{split}_ids" not in stored:
            among -= {f"{split}_{field}" for field in FIELDS}
    return recognised(usable, among, "arrays")


def with_unknown_identities(stored: Container, file: Path) -> Container:
    """Completed so as to read as a data set. A lone array, or a lone split, becomes one pool."""
    if len(stored) == 1:
        if file.suffix.lower() != ".npy" and any(file.parent.glob(PROTOCOL_FILES)):
            return stored  # CUHK03's features, whose protocol file has the labels
        stored = in_memory(features=np.atleast_2d(stored[min(stored)].read()))
    native = {key: stored[name] for key, name in names_in(stored).items()}
    tested = [prefix for prefix in ("query_", "gallery_") if prefix + "features" in native]
    if len(tested) == 1:
        native = {key.removeprefix(tested[0]): native[key] for key in native if key.startswith((tested[0], "train"))}
        stored = native
    for prefix in ("", "query_", "gallery_"):
        if prefix + "features" in native and prefix + "ids" not in native:
            stored |= in_memory(**{prefix + "ids": np.full(native[prefix + "features"].shape[:1], JUNK)})
    return stored


def names_of_label(label: str, stored: Container, names: Spellings, field: str) -> Spellings:
    """The name of each split's array of any label, under the key that `field` has in that split."""
    known = native_key(label)
    found = {key.removesuffix(known) + field: name for key, name in names.items() if known and key.endswith(known)}
    spelt = {letters(name).replace("column", "", 1): name for name in stored}
    for start, split in (SPLIT_OF | {"": "pool"}).items():
        if start + letters(label) in spelt:
            found[PREFIXES[split] + field] = spelt[start + letters(label)]
    return found


def made_by_of(stored: Container) -> Any:
    """None for the files of earlier releases and of other tools."""
    try:
        return [{key: network[key] for key in NETWORK_KEYS} for network in json.loads(stored["made_by"].read().item())]
    except (KeyError, TypeError, ValueError):
        return None


def require_complete(names: Spellings, stored: Container, files: list[Path], with_features: bool) -> None:
    fields = ["features", "ids"] if with_features and "distances" not in names else ["ids"]
    prefixes = [""] if names.keys() & FIELDS else ["query_", "gallery_"]
    missing = [prefix + field for prefix in prefixes for field in fields if prefix + field not in names]
    if not missing:
        return
    suffix = files[0].suffix.lower()
    shape = stored[min(stored)].shape if len(stored) == 1 else ()
    if len(files) == 1 and suffix == ".csv":
        raise InputError("the features are missing: no features.npy lies beside it")
    if len(shape) > 1:
        if "features" in names and suffix != ".npy":
            raise InputError(
                f"no {PROTOCOL_FILES} lies beside it; name the protocol file with --protocol, or {CONVERT}"
            )
        raise InputError(
            f"it holds one array, of shape {shape}, and the identities are missing. For features, put images.csv "
            f"beside it or name the folder that has every array; for distances, name a data set that has the labels, "
            f"with --distances {files[0].name}; or, {CONVERT}"
        )
    unlabelled = (
        " (reidlib search and reidlib cluster need none)" if all(key.endswith("ids") for key in missing) else ""
    )
    raise InputError(
        f"{', '.join(missing)} missing{unlabelled}; it holds {listing(stored)}; rename its arrays or, {CONVERT}"
    )


def warn_of_unread(path: Path, stored: Container, names: Spellings, ignore_cameras: bool) -> None:
    """Under an unknown name, cameras would silently not count, and a split would make one pool."""
    tested = {"ids", "query_ids", "gallery_ids"} & names.keys()
    lacking = [key for key in tested if key.replace("ids", "cameras") not in names and not ignore_cameras]
    sizes = [stored[names[key]].size for key in lacking]
    is_pool = "ids" in names and "split" not in names

    def could_matter(name: str, array: Stored) -> bool:
        could_be_split = is_pool and re.search("query|gallery|probe", name, re.IGNORECASE)
        could_be_training = name.startswith("train") and ("train_ids" not in names or "cam" in name)
        could_be_cameras = sizes and array.size in [*sizes, sum(sizes)]
        return bool(could_be_split or (array.shape and (could_be_training or could_be_cameras)))

    strays = sorted(name for name, array in stored.items() if name not in names.values() and could_matter(name, array))
    unread = f"{', '.join(strays[:6])} not used"
    if sizes and "split" in names:
        aside = f" ({unread})" if strays else ""
        warn(f"{path}: no camera column{aside}, so matches from a query's own camera count")
    elif strays:
        warn(f"{path}: {unread}; the keys are {KEY_NAMING}, or for one pool the same without the split")


def _is_no_column(name: str, array: Stored) -> bool:
    """An array called "query_images" may hold pixels and not file names, and "date" may be the file's own."""
    return native_key(name).endswith(("files", "dates")) and array.size != max(array.shape, default=0)
