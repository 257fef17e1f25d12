"""The one table of what people call each array, column and split. Only a name's letters count, in any case."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from reidlib.checks.errors import InputError, warn

Spellings = dict[str, str]  # for each native key, the name that a file gives it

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
    "dates": "date day datetime",
    "seen": "seenintraining",
    "split": "split subset partition",
    "distances": "distance dist distmat distancematrix",
}
# Where several names could be meant, those that the first release read come first, so that its files read the same.
FIRST_CHOICES = re.compile(
    r"(query|gallery|train)(features|ids|cameras|files|f|label|cam)|features|feat|split"
    r"|id|pid|personid|identity|camera|camid|cam|cameraid|file|filename|path"
)
LAST_CHOICES = re.compile("seq|day|datetime")  # these give way without a word
SPLITS = ("query", "gallery", "train")
FIELDS = ("features", "ids", "cameras", "files", "clothes", "tracks", "dates", "seen")
PREFIXES = {"pool": "", "query": "query_", "gallery": "gallery_", "train": "train_", "multi_query": "multi_query_"}
KEYS = {prefix + field for prefix in PREFIXES.values() for field in FIELDS} | {"distances"}
KEY_NAMING = "{query,gallery,train}_{features,ids,cameras,files,clothes,tracks,dates}"

SPLIT_OF = {name: split for split, names in SPLIT_NAMES.items() for name in names.split()}
_FIELD_OF = {name + end: field for field, names in FIELD_NAMES.items() for name in names.split() for end in ("", "s")}
_KEY_OF = _FIELD_OF | {
    spelling: f"{split}_{field}"
    for start, split in SPLIT_OF.items()
    for end, field in _FIELD_OF.items()
    for spelling in (start + end, end + start)
    if field in FIELDS
}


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
        role = FIELD_NAMES.get(key, key).split()[0]
        clash = f"the {what} {' and '.join(map(repr, best if len(best) > 1 else rivals))} could each be the {role}"
        if len(best) > 1:
            raise InputError(f"{clash}; rename or remove one")
        if len(rivals) > 1 and not key.endswith("files"):
            warn(f"{clash}; {best[0]!r} is used")
        found[key] = best[0]
    return found
