"""Identities and cameras: numbers or text, however they were spelt."""

import re
import unicodedata
import warnings
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_array, as_text
from reidlib.checks.errors import InputError, warn

Labels = ArrayLike | None  # one for each image, as the caller gives them, if at all
Column = Array | None  # one value for each image, checked, if the data has them

JUNK = -1
UNKNOWN_DAY = "unknown"

# Exactly three zeros are left alone: 1.000 is a thousand in much of Europe.
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,40})(?:[.,](?:0{0,2}|0{4,}))?|(-1)[.,]000")
_NUMBER = re.compile(r"-?[0-9]{1,18}")
_TYPESET_MINUS = re.compile(r"^[\u2010-\u2014\u2212](?=\d)")  # what word processors make of a hyphen
_NOBODY = re.compile(
    r"[?_.–—-]+|NaN|NAN|nan|NA|na|NaT|#[A-Z/0]+[!?]?"  # Nan and Na are somebody
    r"|(?i:[\W_]*(unk|unknowns?|un(identified|labell?ed|assigned|sorted|named|sure)|no[ _-]?(id|name)|not[ _-]?known"
    r"|n/a|n\.a|<na>|null|none|missing|junk|others?|misc|tbd)([ _-](id|individual|person|animal)s?)?[\W_]*)"
)
_TIME_OF_DAY = re.compile(r"[ T_,]+\d\d?[:.]\d\d\b(?![./]\d{4}).*")
_SHORT_DATES = {"%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%d-%b", "%d %B"}  # which pandas does not guess
_YEAR_FIRST = re.compile(  # as in 2025-04-01_09-32-14, EXIF's 2025:04:01 09:32:14, and 20250401_093214
    r"((?:19|20)\d\d)(?:[-:/._](\d\d?)[-:/._](\d\d?)|(\d\d)(\d\d)(?:\d{4}|\d{6}|\d{9})?)(?:\D.*)?"
)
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


def as_days(values: ArrayLike, name: str, rows: int | None = None, as_given: bool = False) -> Array:
    """Dates as text, like 2025-04-01, without the time of day. With `as_given`, what is no date stays as it is."""
    texts = [text.strip() for text in as_text(as_column(values, name, rows)).tolist()]
    distinct = as_text(sorted(set(texts)))
    dated = [text for text in distinct[~names_nobody(distinct)].tolist() if text.strip("0:- ")]
    try:
        days = _days_of(dated)
    except InputError as error:
        if not as_given:
            raise InputError(f"{name}: {error}; write dates like 2025-04-01, or pass --as-given") from None
        warn(f"{name}: {error}, so each is kept as it was written")
        days = {text: _TIME_OF_DAY.sub("", text) for text in dated}
    return as_text([days.get(text, UNKNOWN_DAY) for text in texts])


def _days_of(texts: list[str]) -> dict[str, str]:
    days, spelt = {}, {}
    for text in texts:
        year_first = _YEAR_FIRST.fullmatch(text)
        try:
            if year_first:
                days[text] = date(*map(int, filter(None, year_first.groups()))).isoformat()
            elif re.fullmatch(r"\d+([.,]\d+)?([eE]\+\d+)?", text):
                days[text] = _day_of_number(float(text.replace(",", ".")))
            else:
                spelt[text] = _TIME_OF_DAY.sub("", text)
        except ValueError:
            raise InputError(f"{text!r} is no date") from None
    return days | dict(zip(spelt, _spelt_days(list(spelt.values())), strict=True)) if spelt else days


def _day_of_number(number: float) -> str:
    """Its size tells a day's own number from a spreadsheet's serial, and from Unix time, which is in UTC."""
    if number < 1000 and number.is_integer():
        return str(int(number))
    if 20_000 < number < 80_000:
        return (date(1899, 12, 30) + timedelta(number)).isoformat()
    for per_second in (1, 1e3, 1e6, 1e9):
        if 3e8 < number / per_second < 4e9:
            return (date(1970, 1, 1) + timedelta(seconds=number / per_second)).isoformat()
    raise ValueError(number)


def _spelt_days(texts: list[str]) -> list[str]:
    """Such as 14/04/2025 or 1 April 2025. Dots, or the one format that fits all, tell the day from the month."""
    import pandas as pd  # which a training environment may lack

    with warnings.catch_warnings(action="ignore"):  # that the day cannot come first
        guesses = {pd.tseries.api.guess_datetime_format(texts[0], dayfirst=first) for first in (False, True)}
    formats = sorted(form for form in guesses | _SHORT_DATES if form and "%d" in form and "%m.%d" not in form)
    parsed = [pd.to_datetime(texts, format=form, errors="coerce") for form in formats]
    readings = {tuple(days.strftime("%Y-%m-%d")) for days in parsed if not days.hasnans}
    if len(readings) > 1:
        raise InputError(f"in {texts[0]!r}, either the day or the month could come first")
    if not readings:
        best = min(parsed, key=lambda days: days.isna().sum())
        raise InputError(f"{texts[best.isna().argmax()]!r} is no date, or is written unlike the others")
    return list(readings.pop())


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


def is_junk(ids: Array) -> Array:
    return ids == (str(JUNK) if ids.dtype.kind in "UO" else JUNK)


def by_name(labels: Column) -> dict[str, Array]:
    """The columns of `Split.labels`, which is one structured array so that selecting rows selects them all."""
    return {} if labels is None else {name: labels[name] for name in labels.dtype.names or ()}
