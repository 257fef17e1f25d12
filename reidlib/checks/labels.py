"""Identities and cameras: numbers or text, however they were spelt."""

import re
import unicodedata
from collections import Counter
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_array, as_text
from reidlib.checks.errors import InputError, warn

Labels = ArrayLike | None  # one for each image, as the caller gives them, if at all
Column = Array | None  # one value for each image, checked, if the data has them

JUNK = -1
UNKNOWN_DAY = "unknown"
FEW_WORDS = 0.1  # as a share of the labels, or of the images

# Exactly three zeros are left alone: 1.000 is a thousand in much of Europe.
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,40})(?:[.,](?:0{0,2}|0{4,}))?|(-1)[.,]000")
_NUMBER = re.compile(r"-?[0-9]{1,18}")
_TYPESET_MINUS = re.compile(r"^[\u2010-\u2014\u2212](?=\d)")  # what word processors make of a hyphen
_MISSING_MARKERS = {"#N/A", "#REF!", "#VALUE!", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
_NO_DATE = _MISSING_MARKERS | {"", "NaT", "0000:00:00"}
_NOBODY = re.compile(
    r"[?_.–—-]+|NaN|NAN|nan|NA|na|NaT|#[A-Z/0]+[!?]?"  # Nan and Na are somebody
    r"|(?i:[\W_]*(unk|unknowns?|un(identified|labell?ed|assigned|sorted|named|sure)|no[ _-]?(id|name)|not[ _-]?known"
    r"|n/a|n\.a|<na>|null|none|missing|junk|others?|misc|tbd)([ _-](id|individual|person|animal)s?)?[\W_]*)"
)
_TIME_OF_DAY = re.compile(r"[ T_,]+\d\d?[:.]\d\d\b.*")
_SCIENTIFIC = re.compile(r"-?[0-9][.,]([0-9]+)[eE]\+([0-9]{2})")


def as_column(values: ArrayLike, name: str, rows: int | None = None) -> Array:
    """One value per image; MATLAB's 1×N and N×1 will do."""
    column = as_array(values, name)
    if column.ndim and column.size != max(column.shape):
        raise InputError(f"{name} must hold one value per image, not have shape {column.shape}")
    if rows is not None and column.size != rows:
        raise InputError(f"{name}: {column.size:,} values for {rows:,} images")
    column = column.ravel()
    return np.char.decode(column, "utf-8", "surrogateescape") if column.dtype.kind == "S" else column


def as_labels(values: ArrayLike, name: str, rows: int | None = None) -> Array:
    """Integers if every label is a whole number (7, 7.0 and "007" all are), else trimmed text."""
    column = as_column(values, name, rows)
    if _is_whole(column):
        return column.astype(np.int64)
    spellings = as_text(column).tolist()
    labels = {spelling: _canonical(spelling, name) for spelling in dict.fromkeys(spellings)}
    for spelling, label in labels.items():
        if label in ("", "nan", "None", "<NA>"):
            row = spellings.index(spelling)
            if not label or not isinstance(column[row], str):  # somebody may be called "None"
                raise InputError(f"{name}: row {row} (counting from 0) has no value")
    canonical = [labels[spelling] for spelling in spellings]
    return np.array(canonical).astype(np.int64) if all(map(_NUMBER.fullmatch, labels.values())) else as_text(canonical)


def as_ids(values: ArrayLike, name: str, rows: int | None = None) -> Array:
    """`as_labels`, with −1 for words such as "unknown" and "#N/A", which name nobody."""
    ids = as_labels(values, name, rows)
    nobody = names_nobody(ids)
    return as_labels(np.where(nobody, str(JUNK), ids), name) if nobody.any() else ids


def names_nobody(labels: Array) -> Array:
    """Marks the labels that only say that the label is not known."""
    if labels.dtype.kind not in "UO":
        return np.zeros(len(labels), bool)
    words = {label for label in set(labels.tolist()) if _NOBODY.fullmatch(label)}
    return np.array([label in words for label in labels.tolist()], bool)


def as_days(values: ArrayLike, name: str, rows: int | None = None) -> Array:
    """Dates as text, without the time of day. EXIF's 2025:04:01 becomes 2025-04-01."""
    days = [_TIME_OF_DAY.sub("", date.strip()) for date in as_text(as_column(values, name, rows)).tolist()]
    return as_text([UNKNOWN_DAY if day in _NO_DATE else day.replace(":", "-") for day in days])


def warn_of_spellings(field: str, *given: Labels) -> None:
    """One warning at most, about the labels of all splits as they were typed."""
    columns = [as_column(column, field) for column in given if column is not None]
    counts = Counter(text.strip() for column in columns if not _is_whole(column) for text in as_text(column).tolist())
    labels = {spelling: _canonical(spelling, field) for spelling in sorted(counts)}
    words = [spelling for spelling, label in labels.items() if not _NUMBER.fullmatch(label)]
    markers = _MISSING_MARKERS.intersection(words)
    if markers:
        advice = "identity; junk is written -1" if field == "ids" else "camera; fill it in, or pass no cameras"
        return warn(f"{field}: {min(markers)!r} looks like a missing value, but is read as one {advice}")
    if words and min(len(words) / len(labels), sum(counts[word] for word in words) / counts.total()) <= FEW_WORDS:
        return warn(f"{field}: {words[0]!r} stands among numbers, and is read as a name of its own")
    seen: dict[str, str] = {}
    for spelling, label in labels.items():
        other = seen.setdefault(label.casefold(), spelling)
        if labels[other] != label:
            return warn(f"{field}: {labels[other]!r} and {label!r} differ only in letter case, and are kept apart")
        if other != spelling and any(re.match("0[0-9]", typed) for typed in (spelling, other)):
            return warn(f"{field}: {other!r} and {spelling!r} are both read as the number {label}")
    return None


def _is_whole(column: Array) -> bool:
    return np.can_cast(column.dtype, np.int64) or bool(
        column.dtype.kind == "f" and (np.abs(column, dtype=float) < 2**63).all() and (column == column.round()).all()
    )


def _canonical(spelling: str, name: str) -> str:
    text = _TYPESET_MINUS.sub("-", unicodedata.normalize("NFC", spelling).strip())
    whole = _WHOLE_NUMBER.fullmatch(text)
    if whole:
        return str(int(whole[1] or whole[2]))
    scientific = _SCIENTIFIC.fullmatch(text)
    if scientific:
        if len(scientific[1]) < int(scientific[2]):
            raise InputError(f"{name}: {text} has lost digits, as in a spreadsheet; save the labels as text")
        number = Decimal(text.replace(",", "."))
        if number == int(number):
            return str(int(number))
    return text


def shared_codes(*columns: Array) -> list[Array]:
    """Number the labels of several columns from 0, equal labels alike."""
    is_text = any(column.dtype.kind in "UO" for column in columns)
    labels = as_text([label for column in columns for label in column.tolist()]) if is_text else np.concatenate(columns)
    return np.split(np.unique(labels, return_inverse=True)[1], np.cumsum(list(map(len, columns))))[:-1]


def joint_codes(first: Array, second: Array) -> Array:
    """Number the different pairs of two columns of codes from 0."""
    return shared_codes(first * (second.max() + 1) + second)[0]


def require_comparable_cameras(query_cameras: Column, gallery_cameras: Column) -> None:
    if (query_cameras is None) != (gallery_cameras is None):
        raise InputError("give both query_cameras and gallery_cameras: cameras for both splits, or for neither")
    if query_cameras is not None and gallery_cameras is not None:
        _warn_of_two_namings(query_cameras, gallery_cameras)


def _warn_of_two_namings(query_cameras: Array, gallery_cameras: Array) -> None:
    """The splits may rightly share no camera. But "c1" and 1 are probably one, as are 0, 1, 2 and 1, 2, 3."""
    first, second = _by_bare_name(query_cameras), _by_bare_name(gallery_cameras)
    alike = min(first.keys() & second.keys(), default=None)
    if alike is None:
        return
    if set(map(str, np.unique(query_cameras))).isdisjoint(map(str, np.unique(gallery_cameras))):
        warn(
            f"camera {first[alike]!r} of the queries and {second[alike]!r} of the gallery count as two; "
            "if they are one, name them alike"
        )
    elif all(map(_NUMBER.fullmatch, first | second)):
        low, high = sorted(sorted(map(int, side)) for side in (first, second))
        if [number + 1 for number in low] == high:
            warn(
                f"the cameras of one split run from {low[0]} to {low[-1]} and those of the other from {high[0]} to "
                f"{high[-1]}; if they are the same cameras shifted by one, number them alike"
            )


def _by_bare_name(cameras: Array) -> dict[str, str]:
    """Such as {"1": "Cam01"}."""
    return {re.sub(r"^(?!-)\D*0*(?=\d+$)", "", name).casefold(): name for name in map(str, np.unique(cameras))}


def is_junk(ids: Array) -> Array:
    return ids == (str(JUNK) if ids.dtype.kind in "UO" else JUNK)
