"""The audit at the door: every rule about input that would give a plausible, but wrong, result.

A rule ends in one of three ways.

- The right reading is clear. The rule applies it, and leaves a `note`, which summaries print.
- It is not clear. The rule calls `stop`, with the cause and the way out. `as_given` turns that into a warning.
- The result is right in any case, but may surprise. Only then does the rule `warn`.
"""

import ntpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import TINIEST, Array, Arrays, first_copies, same_images
from reidlib.checks.errors import InputError, warn
from reidlib.checks.labels import (
    JUNK,
    as_column,
    as_labels,
    as_text,
    by_name,
    is_junk,
    joint_codes,
    names_nobody,
    shared_codes,
)
from reidlib.checks.names import CAMERA_NAME, CAMERA_WORD, FIELDS, FILE_NAMES, KEY_NAMING, read_known_names

Columns = dict[str, Array]  # one split's arrays, by field
Splits = dict[str, Columns]  # by name: "query" and "gallery", or "pool"; and perhaps "train" and "multi_query"

AS_GIVEN = "if it is meant, pass --as-given (as_given=True)"
ONE_POOL = "to match a set against itself, give it once, as one pool"
STANDS_IN = "stands for the camera"  # a note with these words tells a `Dataset` that its cameras are not real ones
FEWEST = 8  # rows, dimensions or queries; fewer could look like anything by chance
SAMPLE = 256  # rows, from which the columns are judged


@dataclass
class Audit:
    """What the rules found."""

    as_given: bool = False
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def stop(self, cause: str, way_out: str) -> None:
        if not self.as_given:
            raise InputError(f"{cause}; {way_out}; or, {AS_GIVEN}")
        self.warn(f"taken as given: {cause}")

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            warn(message)


class Use(NamedTuple):
    """What the data is for, which decides the rules that apply."""

    scoring: bool = True  # a search keeps every row, and may learn from its own gallery
    cameras: str = "any"  # or "none"; or "chosen", if the user named the label that stands for them
    by_angle: bool = False  # under the cosine metric, lengths play no part


def audit_data(splits: Splits, typed: Splits, use: Use, audit: Audit, distances: Array | None = None) -> Splits:
    """All the rules for a data set. `typed` has its labels as they were spelt. Returns the corrected splits."""
    splits = {name: dict(columns) for name, columns in splits.items()}
    _audit_labels(typed, splits, audit, use.scoring)
    _lengths_and_columns({name: columns["features"] for name, columns in splits.items()}, audit, use.by_angle)
    if not use.scoring:
        return splits
    named = [read_known_names(columns.get("files")) for columns in _tested(splits)]
    if all(named) and _identities_agree_with_file_names(_tested(splits), named, audit) and use.cameras == "any":
        _cameras_agree_with_file_names(_tested(splits), named, audit)
    if _tested(splits)[0]["features"].size:
        _leave_out_whom_the_network_saw(splits, audit)
        _find_copies(splits, audit)
    elif distances is not None:
        _no_query_is_repeated(_tested(splits)[0], distances, audit)
    if use.cameras == "any" and not any("cameras" in columns for columns in _tested(splits)):
        _find_cameras(splits, audit)
    return splits


def _tested(splits: Splits) -> list[Columns]:
    return [splits[name] for name in ("query", "gallery", "pool") if name in splits]


def _joined(parts: list[Columns], label: str) -> Array:
    """A label of several splits, as one column of codes."""
    return np.concatenate(shared_codes(*(columns[label] for columns in parts)))


def _rows(columns: Columns, rows: Array) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


# A file's arrays


def rows_in_order(arrays: Arrays, audit: Audit) -> Arrays:
    """A table's column `row` says which row of the features each line is about, so sorting the table does no harm."""
    labels = arrays.get("labels", {})
    heading = next((name for name in labels if name.casefold() == "row"), None)
    if heading is None:
        return arrays
    rows = as_labels(labels[heading], "the column row")
    images = len(arrays["features"]) if "features" in arrays else len(rows)
    if rows.dtype.kind == "i" and np.array_equal(np.sort(rows), np.arange(1, images + 1)):
        rows = rows - 1  # as MATLAB and R count
    if rows.dtype.kind != "i" or len(np.unique(rows)) < len(rows) or rows.min() < 0 or rows.max() >= images:
        audit.stop(
            f"the column {heading!r} does not give each line its own row of the {images:,} features",
            "number them from 0, or rename the column if it means something else",
        )
        return arrays
    if np.array_equal(rows, np.arange(images)):
        return arrays
    audit.note(f"The {len(rows):,} lines of the table were matched to the features by their column row.")
    order = np.argsort(rows)
    ordered = {
        key: as_column(arrays[key], key)[order] for key in arrays.keys() & {*FIELDS, "split"} - {"features", "boxes"}
    }
    if "features" in arrays and len(rows) < images:
        ordered["features"] = arrays["features"][rows[order]]
    return arrays | ordered | {"labels": {name: column[order] for name, column in labels.items()}}


def audit_rivals(key: str, arrays: dict[str, Array], audit: Audit) -> None:
    """Two arrays whose names could mean the same thing, the one that is used first. They may well say the same."""
    (name, used), (other_name, other) = arrays.items()
    if key.endswith(("ids", "cameras", "clothes", "tracks", "split")):
        codes = [shared_codes(as_text(np.ravel(column)))[0] for column in (used, other)]
        agree = not _disagreeing(*codes).any()
    else:
        agree = key.endswith(("files", "dates")) or np.array_equal(used, other)
    is_native = "_" in key and name == key
    if not agree and not is_native and not re.search("(?i)seq", other_name):
        audit.stop(
            f"both {other_name.removeprefix('column ')!r} and a more usual name could be the {key}, and they differ",
            "rename or remove one",
        )


def audit_unread(shapes: dict[str, tuple[int, ...]], arrays: Arrays, use: Use, audit: Audit) -> None:
    """Under a name that is not known, a split would silently become one pool, and cameras would not count."""
    names = [*(name for name in shapes if shapes[name]), *arrays.get("labels", ())]
    is_pool = "ids" in arrays and "split" not in arrays
    splits = [name for name in names if re.search("(?i)query|gallery|probe", name)]
    if use.scoring and is_pool and splits:
        audit.stop(
            f"the data would be scored as one pool, but {splits[0]!r} seems to tell queries from the gallery",
            "give a column or array called split, or num_query",
        )
    cameras = [name for name in shapes if shapes[name] and CAMERA_WORD.search(name)]
    has_cameras = any(key.endswith("cameras") for key in arrays)
    if use.scoring and use.cameras == "any" and cameras and not has_cameras:
        audit.stop(
            f"there are no cameras, but {cameras[0]!r} seems to hold them, and has no value for each image",
            "save them as query_cameras and gallery_cameras, or pass --ignore-cameras",
        )
    training = sorted(name for name in shapes if shapes[name] and name.startswith("train"))
    if training and "train_ids" not in arrays:
        audit.warn(f"{', '.join(training[:6])} not used, so there is no training set; the keys are {KEY_NAMING}")


# Features

STRAY_LENGTH = 20  # times the median
FEW_COLUMNS = 10  # as many as a tracker writes before the features
FAR_WIDER = 100  # times the variance of the next widest column
ALIKE_BITS = 0.25  # the most by which packed bits' places differ in their share of ones, or are correlated


def audit_features(
    features: dict[str, Array], as_given: bool = False, *, by_angle: bool = False, reranking: bool = False
) -> None:
    """The rules for features that come without identities, by the name of their split."""
    audit = Audit(as_given)
    _lengths_and_columns(features, audit, by_angle)
    if reranking and len(features) == 2:
        query, gallery = features.values()
        if len(query) == len(gallery) > 1:
            of_queries, of_gallery = np.split(first_copies(query, gallery), 2)
            if of_gallery.any() and np.array_equal(np.sort(of_queries), np.sort(of_gallery)):
                pool_given_twice(audit)


def pool_given_twice(audit: Audit) -> None:
    audit.stop(
        "the queries and the gallery are the same images, so each is in the pool twice and crowds its own neighbours",
        f"{ONE_POOL}, or use reidlib.jaccard",
    )


def _lengths_and_columns(features: dict[str, Array], audit: Audit, by_angle: bool) -> None:
    largest = max(features.values(), key=len)
    if not largest.size:
        return
    sample = _sample_of(largest)
    if len(sample) >= FEWEST and sample.shape[1] >= FEWEST:
        _columns_are_features(sample, audit)
    gallery = features.get("gallery", largest)
    if len(gallery) > 1 and _has_no_spread(gallery[:SAMPLE]) and _has_no_spread(gallery):
        audit.warn(
            "the gallery's features are all the same, or too small for float32 to tell apart, so every distance ties"
        )
    if largest.shape[1] >= FEWEST and not by_angle:
        lengths = {split: np.sqrt(np.einsum("ij,ij->i", matrix, matrix)) for split, matrix in features.items()}
        _no_stray_row(lengths, audit)
        _equal_scales(features, lengths, audit)


def _sample_of(matrix: Array) -> Array:
    return matrix[:: len(matrix) // SAMPLE + 1]


def _has_no_spread(matrix: Array) -> bool:
    return bool(np.square(np.ptp(matrix, axis=0), dtype=np.float64).sum() < TINIEST)


def _columns_are_features(sample: Array, audit: Audit) -> None:
    variances = sample.var(axis=0, dtype=np.float64)
    order = np.argsort(-variances)[: np.count_nonzero(variances)]
    is_whole = (sample == sample.round()).all(axis=0)
    for count in range(1, min(FEW_COLUMNS, len(order) // 2) + 1):
        widest, rest = order[:count], order[count:]
        stands_apart = variances[widest[-1]] > FAR_WIDER * variances[rest[0]]
        are_counts = is_whole[widest].all() and not is_whole[rest].all()
        if (stands_apart or are_counts) and variances[widest].sum() > variances[rest].sum() and len(rest) >= FEWEST:
            audit.stop(
                f"a few columns of the features, such as {widest[0]} (counting from 0), carry most of the variance",
                "if they are a tracker's frame numbers and boxes, or labels, remove them",
            )
            return
    if is_whole.all() and _are_packed_bits(sample):
        audit.stop("the features look like bits packed into bytes", "unpack them with numpy.unpackbits(axis=1)")


def _are_packed_bits(whole: Array) -> bool:
    """In packed bytes, the eight places are alike and unrelated. In a quantised number, the high ones differ."""
    if not 127 < np.ptp(whole) <= 255 or whole.min() < -128 or whole.max() > 255:
        return False
    bits = np.unpackbits(whole[:, :SAMPLE].astype(np.int64).astype(np.uint8)[..., None], axis=2).astype(np.float32)
    shares = bits.mean(axis=(0, 1))
    places = (bits - bits.mean(axis=0)).reshape(-1, 8)
    return bool(np.ptp(shares) < ALIKE_BITS and places.any(axis=0).all() and _most_related(places) < ALIKE_BITS)


def _most_related(columns: Array) -> float:
    return float(abs(np.corrcoef(columns, rowvar=False) - np.eye(columns.shape[1])).max())


def _no_stray_row(lengths: dict[str, Array], audit: Audit) -> None:
    for split, found in lengths.items():
        median = np.median(found)
        if len(found) >= FEWEST and found.max() > STRAY_LENGTH * median > 0:
            audit.stop(
                f"{split} row {found.argmax()} (counting from 0) is {found.max() / median:,.0f} times as long as the "
                "median row, which spoils means and covariances",
                "check it, or scale every row to unit length",
            )


def _equal_scales(features: dict[str, Array], lengths: dict[str, Array], audit: Audit) -> None:
    """One query is enough. Where every split is tiny, only unit length beside another length says anything."""
    by_length = sorted(lengths, key=lambda split: np.median(lengths[split]))
    short, long = lengths[by_length[0]], lengths[by_length[-1]]
    short_is_unit, long_is_unit = np.allclose(short, 1, atol=0.01), np.allclose(long, 1, atol=0.01)
    most = 1.1 if short_is_unit else 2  # a mean of unit vectors, as of a track, is rightly shorter than they are
    if (
        (short_is_unit != long_is_unit or max(map(len, lengths.values())) >= FEWEST)
        and np.median(long) > most * np.median(short) > 0
        and np.quantile(short, 0.9) < np.quantile(long, 0.1)
        and not _is_an_offset(features[by_length[0]], features[by_length[-1]], np.median(long) / np.median(short))
    ):
        audit.stop(
            f"the {by_length[0]} features have a typical length of {np.median(short):.3g} and the {by_length[-1]} "
            f"features of {np.median(long):.3g}, so the scales are unequal",
            "scale all alike, or use --metric cosine",
        )


def _is_an_offset(short: Array, long: Array, ratio_of_lengths: float) -> bool:
    """As between two kinds of sensor. A scale stretches the spread about the mean too, and an offset does not."""
    if min(len(short), len(long)) < FEWEST:
        return False
    spreads = [np.sqrt(_sample_of(matrix).var(axis=0, dtype=float).sum()) for matrix in (short, long)]
    return bool(max(spreads) < ratio_of_lengths**0.25 * min(spreads))


# Labels

FEW_WORDS = 0.1  # as a share of the labels
FEW_SLIPS = 0.02  # of the images, whose identity may have been corrected since their files were named


def _audit_labels(typed: Splits, splits: Splits, audit: Audit, scoring: bool = True) -> None:
    """The rules for identities and cameras. Cameras that are all unknown are taken out of `splits`."""
    spellings = Counter[str]()
    for columns in typed.values():
        if columns["ids"].dtype.kind in "UOS":
            spellings.update(text.strip() for text in as_text(columns["ids"].ravel()).tolist())
    _spellings_of_identities(spellings, audit)
    tested = _tested(splits)
    for parts in tested, [splits["train"]] if "train" in splits else []:
        names = {str(name) for columns in parts for name in np.unique(columns["ids"])}
        _identities_are_individuals(sorted(names - {str(JUNK)}), audit, scoring)
    if all("cameras" in columns and _is_missing(columns["cameras"]).all() for columns in tested):
        audit.note("No camera is known.")
        for columns in splits.values():
            columns.pop("cameras", None)
    if scoring and all("cameras" in columns for columns in tested):
        _every_camera_is_known(tested, audit)
        _cameras_are_named_alike([columns["cameras"] for columns in tested], audit)


def _spellings_of_identities(images: Counter[str], audit: Audit) -> None:
    spellings = as_text(sorted(images))
    nobody = spellings[names_nobody(spellings)].tolist()
    if nobody:
        audit.note(f"Images with a label like {nobody[0]!r} have no identity: {sum(images[n] for n in nobody):,}.")
    numbers: dict[int, str] = {}
    for spelling in filter(re.compile("[0-9]{1,18}").fullmatch, images):
        other = numbers.setdefault(int(spelling), spelling)
        if other != spelling:
            audit.warn(f"ids: {other!r} and {spelling!r} are both read as the number {int(spelling)}")
            return


def _identities_are_individuals(names: list[str], audit: Audit, scoring: bool) -> None:
    alike: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".,;")
        other = alike.setdefault(re.sub(r"[\s_]+", " ", plain), name)
        if other != name:
            audit.stop(
                f"the identities {other!r} and {name!r} differ only in letter case, spacing or a mark",
                "spell them alike",
            )
            break
    if names and all(CAMERA_NAME.fullmatch(name) for name in names):
        audit.stop(
            f"the identities, such as {names[0]!r}, look like cameras and not individuals",
            "name the --benchmark, or read the identities from the file names with --name-pattern",
        )
    words = [name for name in names if not re.search(r"\d", name)]
    numbers = sum(name.lstrip("-").isdigit() for name in names)
    if scoring and words and numbers >= (1 - FEW_WORDS) * len(names):
        audit.stop(f"the identity {words[0]!r} stands among numbers", "correct it, or write -1 if it is not known")


def _is_missing(cameras: Array) -> Array:
    return names_nobody(cameras) | is_junk(cameras)


def _every_camera_is_known(tested: list[Columns], audit: Audit) -> None:
    """That of junk and distractors does not matter."""
    people = shared_codes(*(columns["ids"] for columns in tested))
    for columns, own, others in zip(tested, people, people[::-1], strict=True):
        missing = _is_missing(columns["cameras"])
        if columns["cameras"].dtype.kind in "UO":
            is_word = np.array([not re.search(r"\d", camera) for camera in columns["cameras"].tolist()])
            is_number = np.char.isdigit(columns["cameras"].astype(str))
            missing |= is_word & (is_number.mean() >= 1 - FEW_WORDS)
        missing &= np.isin(own, others) & ~is_junk(columns["ids"])
        if missing.any():
            audit.stop(
                f"{missing.sum():,} images have the camera {str(columns['cameras'][missing][0])!r}, which looks like a "
                "missing value, so matches from a query's own camera would count",
                "fill those in, or pass --ignore-cameras",
            )
            return


def _cameras_are_named_alike(of_splits: list[Array], audit: Audit) -> None:
    """The splits may rightly share no camera. But "c1" and 1 are probably one, as are 0, 1, 2 and 1, 2, 3."""
    names = [[str(name) for name in np.unique(cameras)] for cameras in of_splits]
    numbered = [{_bare_name(name) for name in each} for each in names]
    first_name: dict[str, str] = {}
    for name in sorted({*names[0], *names[-1]}):
        other = first_name.setdefault(_bare_name(name), name)
        if other != name and _could_be_one_camera(name, other):
            audit.stop(f"the cameras {other!r} and {name!r} would count as two", "if they are one, name them alike")
            return
    if all(name.isdigit() for each in numbered for name in each):
        low, high = sorted(({int(name) for name in each} for each in (numbered[0], numbered[-1])), key=min)
        shifted = {number + 1 for number in low}
        is_offset = min(low) + 1 == min(high) and max(low) < max(high) and (shifted <= high or high <= shifted)
        if is_offset and low & high and min(map(len, of_splits)) >= FEWEST:
            audit.stop(
                f"the cameras of one split run from {min(low)} to {max(low)} and those of the other from {min(high)} "
                f"to {max(high)}",
                "if they are the same cameras shifted by one, number them alike",
            )


def _bare_name(camera: str) -> str:
    """Such as "1" for "Cam01", and "door" for "Door"."""
    return re.sub(r"^(?!-)\D*0*(?=\d+$)", "", camera).casefold()


def _could_be_one_camera(first: str, second: str) -> bool:
    """Not so "north1" and "south1"."""
    prefixes = [re.sub(r"[\W_\d]", "", name.casefold()) for name in (first, second)]
    return prefixes[0] == prefixes[1] or all(prefix in ("", "c", "cam", "camera", "view") for prefix in prefixes)


def _identities_agree_with_file_names(tested: list[Columns], named: list[Columns], audit: Audit) -> bool:
    """They may be numbered afresh, as long as that was done once, for all the splits."""
    labelled = ~np.concatenate([is_junk(columns["ids"]) for columns in tested])
    disagree = labelled & np.concatenate([is_junk(labels["ids"]) for labels in named])
    if labelled.any():
        disagree[labelled] |= _disagreeing(_joined(tested, "ids")[labelled], _joined(named, "ids")[labelled])
    if disagree.mean() > FEW_SLIPS:
        audit.stop(
            f"the identities of {disagree.sum():,} images disagree with their file names, such as "
            f"{_file_in(tested, disagree)!r}, as when each GPU or each split numbers them by itself",
            "use the identities in the names, as --name-pattern does",
        )
    return bool(disagree.mean() <= FEW_SLIPS)


def _cameras_agree_with_file_names(tested: list[Columns], named: list[Columns], audit: Audit) -> None:
    """Not so if the queries were all given one camera and the gallery another, which makes every match count."""
    if len(tested) > 1 and all("cameras" in columns for columns in tested):
        given, in_names = _joined(tested, "cameras"), _joined(named, "cameras")
        split_up = _in_minority(joint_codes(_joined(tested, "ids"), in_names), given)
        if split_up.mean() > FEW_SLIPS and _in_minority(given, in_names).mean() > FEW_SLIPS:
            audit.stop(
                f"the cameras of {split_up.sum():,} images disagree with their file names, such as "
                f"{_file_in(tested, split_up)!r}",
                "give no cameras, and they are read from the names",
            )


def _file_in(tested: list[Columns], marked: Array) -> str:
    return str(np.concatenate([columns["files"] for columns in tested])[marked][0])


def _disagreeing(first: Array, second: Array) -> Array:
    """Marks the rows that keep two numberings from being one and the same grouping."""
    return _in_minority(first, second) | _in_minority(second, first)


def _in_minority(groups: Array, labels: Array) -> Array:
    """Marks the rows whose label is not the commonest of their group."""
    pairs = joint_codes(groups, labels)
    strength = np.bincount(pairs)[pairs] * len(pairs) + pairs  # the code breaks ties
    strongest = np.zeros(groups.max() + 1, np.int64)
    np.maximum.at(strongest, groups, strength)
    return strength < strongest[groups]


# Images that must not be scored, or must not be learnt from


def _leave_out_whom_the_network_saw(splits: Splits, audit: Audit) -> None:
    seen = {name: columns["seen"] for name, columns in splits.items() if name != "train" and "seen" in columns}
    count = sum(marks.sum() for marks in seen.values())
    if any(marks.all() for marks in seen.values()):
        audit.stop("the network was trained on every one of these individuals", "score it on others")
    elif count:
        audit.note(f"Left out, as the network was trained on their individuals: {count:,} images.")
        for name, marks in seen.items():
            splits[name] = _rows(splits[name], ~marks)


def _find_copies(splits: Splits, audit: Audit) -> None:
    """A repeated row counts once, a test image is not learnt from, and an image is no match for its own copy."""
    parts = [columns for name, columns in splits.items() if name != "multi_query"]
    has_files = all("files" in columns for columns in parts)
    images = same_images([columns["features"] for columns in parts], _names_of(parts))
    ends = np.cumsum([len(columns["ids"]) for columns in parts])
    for columns, codes in zip(parts, np.split(images, ends[:-1]), strict=True):
        columns["originals"] = codes

    tested = [name for name in ("query", "gallery", "pool") if name in splits]
    for name in tested:
        repeated = _repeated_rows(splits[name])
        if repeated.any():
            audit.note(f"Rows of the {name} that repeat an identical image count once: {repeated.sum():,}.")
            if "files" not in splits[name] and repeated[: np.sum(~repeated)].any():
                splits[name]["files"] = np.arange(len(repeated)).astype(str)  # so that outputs still name the given row
            splits[name] = _rows(splits[name], ~repeated)
    of_tests = np.concatenate([splits[name]["originals"] for name in tested])
    if "train" in splits:
        leaked = np.isin(splits["train"].pop("originals"), of_tests)
        every = [*_tested(splits), splits["train"]]
        if has_files:  # under a training transform, the features differ
            named = joint_codes(_joined(every, "files"), _joined(every, "ids"))
            leaked |= np.isin(named[len(of_tests) :], named[: len(of_tests)]) & (splits["train"]["files"] != "")
        if leaked.any():
            audit.note(f"Training images that are also test images are not learnt from: {leaked.sum():,}.")
            splits["train"] = _rows(splits["train"], ~leaked)
        if leaked.all():
            del splits["train"]
    has_copies = len(np.unique(of_tests)) < len(of_tests)
    if has_copies and _only_copies_match(_tested(splits)):
        audit.stop("every match is an identical image, and such a one is never a match", ONE_POOL)
        has_copies = False
    if not has_copies:
        for name in tested:
            del splits[name]["originals"]


def _names_of(parts: list[Columns]) -> Array:
    """Alike for the images that have one file name, in whatever folder; −1 for those without."""
    files = [columns["files"].tolist() if "files" in columns else [""] * len(columns["ids"]) for columns in parts]
    names: dict[str, int] = {"": -1}
    bare = (name.rpartition("/")[2].rpartition("\\")[2] for part in files for name in part)
    return np.array([names.setdefault(name, len(names)) for name in bare])


def _repeated_rows(columns: Columns) -> Array:
    """Such as those that several GPUs add as padding.

    Beside cameras, a copy under another name stays: it is ignored as a match, and some benchmarks have such frames.
    """
    codes = columns["originals"]
    if len(np.unique(codes)) == len(codes):
        return np.zeros(len(codes), bool)
    for label in columns.keys() & ({"ids", "cameras", "files"} if "cameras" in columns else {"ids"}):
        codes = joint_codes(codes, shared_codes(columns[label])[0])
    return _is_repeat(codes)


def _is_repeat(codes: Array) -> Array:
    repeated = np.ones(len(codes), bool)
    repeated[np.unique(codes, return_index=True)[1]] = False
    return repeated


def _no_query_is_repeated(query: Columns, distances: Array, audit: Audit) -> None:
    """Given distances may have been re-ranked with the repeats, so leaving those out now would not mend them."""
    if "files" not in query or len(query["files"]) != len(distances):  # the scorer refuses another length
        return
    codes = joint_codes(*shared_codes(query["files"]), *shared_codes(query["ids"]))
    for row in np.flatnonzero(_is_repeat(codes) & (query["files"] != ""))[:SAMPLE]:
        if np.allclose(distances[row], distances[np.argmax(codes == codes[row])], rtol=1e-3):
            name = ntpath.basename(query["files"][row])
            audit.stop(f"the query {name!r} is listed twice, as several GPUs pad a list", "remove the repeated rows")
            return


def _only_copies_match(tested: list[Columns]) -> bool:
    return _has_match(tested, None) and not _has_match(tested, "originals")


def _has_match(tested: list[Columns], apart_in: str | None) -> bool:
    """Whether some query has another image of its individual in the gallery, with another value of that label."""
    queries, gallery = len(tested[0]["ids"]), len(tested[-1]["ids"])
    people = _joined(tested, "ids")

    def alike(codes: Array) -> Array:
        return np.bincount(codes[-gallery:], minlength=len(codes))[codes[:queries]]

    ignored = alike(joint_codes(people, _joined(tested, apart_in))) if apart_in else int(len(tested) == 1)
    return bool(((alike(people) > ignored) & ~is_junk(tested[0]["ids"])).any())


# Data without cameras

MOST_CAMERAS = 200
LESS_VARIANCE = 0.9  # within an individual, once a label that acts like a camera is allowed for


def _find_cameras(splits: Splits, audit: Audit) -> None:
    """Matches from a query's own camera, track or day are far too easy, so whatever tells of those is used."""
    stand_ins = {
        "files": "The cameras are those in the file names",
        "tracks": f"The track {STANDS_IN}",
        "dates": f"The day {STANDS_IN}",
    }
    if "pool" in splits and re.search(FILE_NAMES["cuhk03"], str(splits["pool"].get("files", [""])[0])):
        del stand_ins["files"]  # metric learning scores CUHK03 as one pool without its cameras
        audit.note("CUHK03's file names hold its cameras, which --name-pattern would read.")
    for label, sentence in stand_ins.items():
        tried: Splits = {}
        for name, columns in splits.items():
            if label in columns:
                found = read_known_names(columns[label]).get("cameras") if label == "files" else columns[label]
                tried |= {} if found is None else {name: columns | {"cameras": as_cameras(found, name)}}
        if len(_tested(tried)) == len(_tested(splits)) and _tells_matches_apart(_tested(tried)):
            audit.note(f"{sentence}; --ignore-cameras counts the matches that this leaves out.")
            splits |= tried
            return
    _no_label_is_a_camera(_tested(splits), audit)


def as_cameras(labels: Array, split: str) -> Array:
    """Tracks or days, to stand for the cameras. An image whose own is not known shares it with no other."""
    unknown = _is_missing(labels)
    if not unknown.any():
        return labels
    own = [f"{split} row {row}" for row in range(len(labels))]
    return as_labels(np.where(unknown, own, as_text(labels)), "cameras")


def _tells_matches_apart(tested: list[Columns]) -> bool:
    """Not so if all was taken on one day, which would leave no query; or if each image is a track of its own."""
    cameras = _joined(tested, "cameras")
    return len(np.unique(cameras)) < len(cameras) and _has_match(tested, "cameras")


def _no_label_is_a_camera(tested: list[Columns], audit: Audit) -> None:
    labels = [by_name(columns.get("labels")) for columns in tested]
    for name in labels[0]:
        if name in labels[-1]:
            tried = [columns | {"cameras": each[name]} for columns, each in zip(tested, labels, strict=True)]
            if _tells_matches_apart(tried) and (CAMERA_WORD.search(name) or _acts_like_a_camera(tried)):
                audit.stop(
                    f"there are no cameras, but {name!r} seems to hold them, so matches from a query's own would count",
                    f"pass --camera-from {name!r}, or --ignore-cameras to count those",
                )
                return


def _acts_like_a_camera(tested: list[Columns]) -> bool:
    """Whether an individual's images are clearly more alike where they share the label. By analysis of variance."""
    labelled = ~np.concatenate([is_junk(columns["ids"]) for columns in tested])
    people, cameras = _joined(tested, "ids")[labelled], _joined(tested, "cameras")[labelled]
    features = np.concatenate([columns["features"][:, :: columns["features"].shape[1] // 64 + 1] for columns in tested])
    if cameras.max() >= MOST_CAMERAS or not features.size:
        return False

    def variance_within(groups: Array) -> float:
        order = np.argsort(groups, kind="stable")
        is_pair = np.diff(groups[order]) == 0
        steps = np.diff(features[labelled][order].astype(np.float64), axis=0)[is_pair]
        return float(np.square(steps).sum(axis=1).mean()) if len(steps) >= 2 * FEWEST else np.nan

    shuffle = np.random.default_rng(0).permutation(len(people))  # so that the order of the rows plays no part
    labelled, people, cameras = np.flatnonzero(labelled)[shuffle], people[shuffle], cameras[shuffle]
    return variance_within(joint_codes(people, cameras)) < LESS_VARIANCE * variance_within(people)


# What only scoring shows

SAME_DISTANCE = 2e-5  # as a share of the way to the next image
OWN_IMAGES = 0.05  # of the queries
# An identity that dwarfs the rest has this many times the images of the next, and of the median one; and this share.
TIMES_NEXT, TIMES_MEDIAN, SHARE_OF_GALLERY = 4, 10, 0.1
FEWEST_IDENTITIES = 5
NEAR_CHANCE, CHANCE, WORSE_THAN_CHANCE = 0.4, 0.5, 0.6  # the true matches' mean place in the list, from 0 to 1
SMALLEST_GALLERY = 20


def audit_identities(asked_for: Iterable[str | int], gallery_identities: int, queries: int, audit: Audit) -> None:
    """A label that stands for many individuals makes them matches. Given that of each gallery image of a query's."""
    images = Counter(map(str, asked_for))
    labels, sizes = zip(*images.most_common(), strict=True)
    if gallery_identities == 1 and min(queries, sizes[0]) >= FEWEST:
        audit.stop(
            f"the gallery has one identity, {labels[0]!r}, which makes any ranking perfect", "give the true labels"
        )
    suspects = [label for label in labels if re.fullmatch("(?i:distractors?|strangers?|new([ _-][a-z]+)?)", label)]
    if len(sizes) >= FEWEST_IDENTITIES:
        plausible = TIMES_NEXT * sizes[1], TIMES_MEDIAN * np.median(sizes), SHARE_OF_GALLERY * sum(sizes)
        if sizes[0] >= max(plausible):
            suspects.append(labels[0])
    if suspects:
        audit.stop(
            f"the identity {suspects[0]!r} has {images[suspects[0]]:,} gallery images, all counted as one individual",
            "if it stands for many, label them -1, which marks junk",
        )


def audit_nearest(nearest_match: Array, next_image: Array, audit: Audit) -> None:
    """For distances without features. Whatever the distance, an image has the same one from itself."""
    finite = np.maximum(nearest_match, next_image) < np.finfo(np.float32).max
    own, others = nearest_match[finite], next_image[finite]
    if len(own) < FEWEST or len(np.unique(others)) < len(others) / 3:  # as between hashes, which often tie
        return
    lowest = np.median(np.sort(own)[:FEWEST])
    found = (abs(own - lowest) < SAME_DISTANCE * np.minimum(others - lowest, 3 * others.std())).sum()
    if found >= max(FEWEST // 2 + 1, OWN_IMAGES * len(own)):
        audit.stop(
            "queries seem to find their own image in the gallery, where it would count as a match",
            f"{ONE_POOL}; or score the features, as Pipeline.evaluate does, which leaves such pairs out",
        )


def audit_ranks(mean_place: float, top1: float, queries: int, gallery: int, audit: Audit) -> None:
    """By chance, a match's place in the list is uniform from 0 to 1: mean 1/2, variance 1/12."""
    if queries < FEWEST or gallery < SMALLEST_GALLERY:
        return
    if mean_place > max(WORSE_THAN_CHANCE, CHANCE + 4 / np.sqrt(12 * queries)):
        audit.stop(
            "true matches rank far worse than chance, as when similarities are passed as distances",
            "pass their negative, or 2 - 2 * similarity for cosines",
        )
    elif mean_place > NEAR_CHANCE and top1 < 0.5:
        audit.warn(
            "the score is near chance. Unless the network is untrained, the usual causes are labels that are not in "
            "the order of the features, row numbers as identities, or identities numbered differently in the two splits"
        )
