"""What people call each array, column and split, and what the public data sets write in their file names."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from reidlib.checks.arrays import Array, Arrays, as_array, as_count, as_text, unbatched
from reidlib.checks.errors import InputError
from reidlib.checks.labels import Column, as_column, as_labels

Spellings = dict[str, str]  # for each native key, the name that a file gives it

# Only a name's letters count, in any case.
SPLIT_NAMES = {
    "query": "query q probe prob queries probes qry",
    "gallery": "gallery g database gal db",
    "train": "train training",
    "multi_query": "multiquery mquery",
}
# Each of these may also end in s.
FIELD_NAMES = {
    "features": "feature f feat fea embedding emb embed vector descriptor",
    "ids": "id pid personid identity identitie label vehicleid vid individual individualid subject subjectid target",
    "cameras": "camera camid cam cameraid cid camlabel cameralabel",
    "files": "file filename path filepath filelist fname image imagename imagepath img imgname imgpath",
    "clothes": "clothe clothesid clothid clothing clothingid outfit",
    "tracks": "track trackid tracklet trackletid sequence sequenceid seq",
    "dates": "date day datetime timestamp datetaken capturedate datetimeoriginal",
    "split": "split subset partition",
    "distances": "distance dist distmat distancematrix",
}
# Where several names could be meant, the most usual one is taken.
FIRST_CHOICES = re.compile(
    r"(query|gallery|train)(features|ids|cameras|files|f|label|cam)|features|feat|split"
    r"|id|pid|personid|identity|camera|camid|cam|cameraid|file|filename|path"
)
LAST_CHOICES = re.compile("seq|day|time|taken|capture")  # these give way without a word
QUERY_COUNTS = ("numquery", "numqueries", "nquery", "numq")
SPLITS = ("query", "gallery", "train")
FIELDS = ("features", "ids", "cameras", "files", "clothes", "tracks", "dates", "seen", "boxes")
PREFIXES = {"pool": "", "query": "query_", "gallery": "gallery_", "train": "train_", "multi_query": "multi_query_"}
KEYS = {prefix + field for prefix in PREFIXES.values() for field in FIELDS} | {"distances"}
KEY_NAMING = "{query,gallery,train}_{features,ids,cameras,files,clothes,tracks,dates}"

SPLIT_OF = {name: split for split, names in SPLIT_NAMES.items() for name in names.split()}
_FIELD_OF = {name + end: field for field, names in FIELD_NAMES.items() for name in names.split() for end in ("", "s")}
_FIELD_OF |= {"seen": "seen", "boxes": "boxes"}
_KEY_OF = _FIELD_OF | {
    spelling: f"{split}_{field}"
    for start, split in SPLIT_OF.items()
    for end, field in _FIELD_OF.items()
    for spelling in (start + end, end + start)
    if field in FIELDS
}

# A label of this name probably holds cameras; and a value like this names a camera, and no individual.
CAMERA_WORD = re.compile(r"(?i)[ck][aâá]m(?!p)|view|sensor|device|相机|摄像|カメラ|камер")
CAMERA_NAME = re.compile(r"(?i)([ck]am(era)?|view)([ _-]?\d+|[ _-][a-z]|(?-i:[A-Z]))|visible|thermal|infrared|rgb|ir")

# What a file's path says of its image. Each is searched for at the end of the path.
FILE_NAMES = {
    "market": r"(?<![^/])(?P<id>-1|\d+)_[cC](?P<camera>\d+)[^/]*$",  # also CUHK03-NP, DukeMTMC-reID and VeRi-776
    "msmt17": r"(?<![^/])(?P<id>\d{4})_\d{3}_(?P<camera>\d\d)_\d{4}[a-z]+_[^/]*$",
    "cuhk03": r"(?<![^/])(?P<id>\d_\d{3})_(?P<camera>\d)_\d\d\.[^/]*$",
    "ltcc": r"(?<![^/])(?P<id>\d{3})_(?P<clothes>\d+)_c(?P<camera>\d+)_[^/]*$",
    "mars": r"(?<![^/])(?P<id>\d{4}|00-1)C(?P<camera>\d)T\d{4}F\d+[^/]*$",
    "sysu": r"(?<![^/])cam(?P<camera>[1-6])/(?P<id>\d{4})/[^/]*$",
    "viper": r"(?<![^/])cam_(?P<camera>[ab])/(?P<id>\d{3})_[^/]*$",
    "regdb": r"(?i)(?<![^/])(?P<camera>visible|thermal)/(?P<id>\d+)/[^/]*$",
    "prcc": r"(?<![^/])(?P<camera>[ABC])/(?P<id>\d{3})/cropped_[^/]*$",
}
GROUPS = {"id": "ids", "camera": "cameras", "clothes": "clothes", "track": "tracks", "date": "dates", "split": "split"}


def read_names(files: Array, pattern: str) -> dict[str, Array]:
    """By field, what the named groups of a regular expression find in each file's path."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"the name pattern is no regular expression: {error}") from None
    if not compiled.groupindex or not compiled.groupindex.keys() <= GROUPS.keys():
        raise InputError(
            f"the name pattern needs groups called {', '.join(GROUPS)}, as in (?P<id>\\d+)_c(?P<camera>\\d+)"
        )
    matches = []
    for file in files.tolist():
        match = compiled.search(str(file).replace("\\", "/"))
        if not match:
            raise InputError(f"the file name {file!r} does not fit the name pattern")
        matches.append(match)
    return {GROUPS[group]: as_text([match[group] or "" for match in matches]) for group in compiled.groupindex}


def read_known_names(files: Column) -> dict[str, Array]:
    """The labels in the file names, if they are all named as in one of the public data sets."""
    if files is None:
        return {}
    for pattern in FILE_NAMES.values():
        with suppress(InputError):
            found = read_names(files, pattern)
            found["ids"] = np.where(found["ids"] == "00-1", "-1", found["ids"])  # as MARS pads its junk
            return {field: as_labels(column, field) for field, column in found.items()}
    return {}


def letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def native_key(name: str) -> str:
    """Such as "query_cameras" for "q_camids", or "ids" for "vehicleID"; empty for an unknown name."""
    return _KEY_OF.get(letters(name), "")


def native_split(name: str, where: str) -> str:
    """Such as "query" for "Probe"."""
    if letters(name) not in SPLIT_OF:
        raise InputError(
            f"{where} has split {name!r}; rename each row's split to query, gallery or train (columns such as "
            "is_query and is_gallery are not read), or remove the column to make one pool"
        )
    return SPLIT_OF[letters(name)]


def recognised(names: Iterable[str], among: Collection[str], what: str) -> Spellings:
    """For each native key `among` those given, the name that stands for it."""
    candidates = defaultdict(list)
    for name in names:
        key = native_key(name)
        if key in among:
            candidates[key].append(name)
    found = {}
    for key, every in candidates.items():
        rivals = [name for name in every if not LAST_CHOICES.search(letters(name))] or every[:1]
        usual = [name for name in rivals if FIRST_CHOICES.fullmatch(letters(name))]
        best = [key] if key in rivals and "_" in key else usual or rivals
        if len(best) > 1:
            role = FIELD_NAMES.get(key, key).split()[0]
            raise InputError(
                f"the {what} {' and '.join(map(repr, best))} could each be the {role}; rename or remove one"
            )
        found[key] = best[0]
    return found


def named_arrays(given: Any) -> Arrays:
    """Flat, from a dictionary that may nest, or from a list of batches. Batches of one array are joined."""
    if isinstance(given, list | tuple) and given and all(isinstance(batch, list | tuple) for batch in given):
        given = [dict(zip(("features", "ids", "cameras", "files"), batch, strict=False)) for batch in given]
    if isinstance(given, list | tuple) and given and all(isinstance(batch, Mapping) for batch in given):
        given = {key: [batch.get(key) for batch in given] for key in given[0]}
    if not isinstance(given, Mapping):
        raise InputError("give the arrays as a dictionary, or as a list of batches of (features, ids, cameras)")
    arrays: Arrays = {}
    for name, value in given.items():
        if isinstance(value, Mapping):
            arrays |= named_arrays({f"{name}/{key}": inner for key, inner in value.items()})
        elif value is not None:
            key = native_key(str(name))
            axes = 2 if key.endswith(("features", "distances", "boxes")) else 1
            arrays[str(name)] = unbatched(value, axes) if key else value
    return arrays


def under_native_keys(given: Arrays) -> Arrays:
    """Arrays that a caller names in any of the usual ways, perhaps with `num_query`."""
    counts = [name for name in given if letters(name) in QUERY_COUNTS]
    keys = recognised(given, {*KEYS, "split"}, "arrays")
    unknown = given.keys() - {*keys.values(), *counts}
    if unknown:
        raise InputError(f"{min(unknown)} is not one of {KEY_NAMING}, or is given twice")
    arrays = {key: given[name] for key, name in keys.items()}
    return cut_at(given[counts[0]], arrays) if counts else arrays


def cut_at(num_query: Any, arrays: Arrays) -> Arrays:
    """One pool's arrays, as the first so many queries and then the gallery."""
    count = as_array(num_query, "num_query")
    queries = as_count(count.item() if count.size == 1 else num_query, "num_query")
    cut: Arrays = {}
    for key, given in arrays.items():
        if key in (*FIELDS, "labels"):
            array = as_array(given, key) if key in ("features", "boxes") else as_column(given, key)
            if queries >= len(array):
                raise InputError(
                    f"num_query is {queries:,}, which leaves none of the {len(array):,} {key} for a gallery"
                )
            cut |= {f"query_{key}": array[:queries], f"gallery_{key}": array[queries:]}
        else:
            cut[key] = given
    return cut
