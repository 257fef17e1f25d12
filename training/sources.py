"""Labelled images to train on and to judge by: feature files, scikit-learn's digits, and synthetic sets."""

import re
import string
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from sklearn.datasets import load_digits

import reidlib
from reidlib import Dataset, Split
from reidlib.checks.labels import JUNK, is_junk, shared_codes

LETTERS = string.ascii_letters + "23456789&?%#@" + "βγδεζηθλμξπςφψωΓΔΘΛΞΠΣΦΨΩжзлфцчшъэюяБДЖЯ"
SHARES = {"files": 0.72, "digits": 0.03, "letters": 0.07, "gaussian": 0.18}  # of the tasks
DISTRACTOR = -2  # shows none of the known individuals, where junk may show any
MANY_TIMES_THE_USUAL = 20  # images, for an identity that can only be a label for distractors


def pick(files: list[Split], digits: Split, letters: Split, rng: np.random.Generator) -> Split:
    """The source of one task. A Gaussian set is drawn afresh each time."""
    kind = rng.choice(list(SHARES), p=list(SHARES.values()))
    if kind == "gaussian":
        return gaussian(rng)
    return {"files": files[rng.integers(len(files))], "digits": digits, "letters": letters}[kind]


def read(path: Path) -> Split:
    """A file's training set if it has one, and otherwise all its images."""
    data = reidlib.load(path, scoring=False)
    return numbered([data.train]) if data.train else all_images(data)


def all_images(data: Dataset) -> Split:
    return numbered([data.gallery] if data.one_pool else [data.query, data.gallery])


def numbered(splits: list[Split]) -> Split:
    """Joined, with identities and cameras numbered from 0. Dates stand in for missing cameras."""
    ids = np.concatenate(shared_codes(*(split.ids for split in splits)))
    sizes = np.bincount(ids)
    ids[sizes[ids] > MANY_TIMES_THE_USUAL * np.median(sizes)] = DISTRACTOR
    ids[np.concatenate([is_junk(split.ids) for split in splits])] = JUNK
    columns = [split.dates if split.cameras is None else split.cameras for split in splits]
    known = [column for column in columns if column is not None]
    cameras = np.concatenate(shared_codes(*known)) if len(known) == len(splits) else None
    return Split(np.concatenate([split.features for split in splits]), ids, cameras)


def digits() -> Split:
    features, ids = load_digits(return_X_y=True)
    return Split(features.astype(np.float32), ids)


def letters(rng: np.random.Generator, each: int = 30) -> Split:
    """Weak synthetic features: blurred pixels of letters, each in a random font, slant and size."""
    fonts = sorted(Path(matplotlib.get_data_path(), "fonts/ttf").glob("*.ttf"))
    fonts = [font for font in fonts if re.match(r"DejaVu(?!.*Display)|STIXGeneral", font.name)]
    rows = []
    for letter in np.repeat(rng.choice(list(LETTERS), len(LETTERS), replace=False), each):
        font = ImageFont.truetype(fonts[rng.integers(len(fonts))], int(rng.integers(26, 33)))
        image = Image.new("L", (48, 48))
        ImageDraw.Draw(image).text((24, 24), letter, 255, font, anchor="mm")
        image = image.rotate(rng.normal(0, 8), Image.Resampling.BILINEAR, translate=tuple(rng.normal(0, 1, 2)))
        rows.append(np.asarray(image.filter(ImageFilter.GaussianBlur(1.5)).reduce(3)).ravel())
    return Split(np.array(rows, np.float32), np.repeat(np.arange(len(LETTERS)), each))


def gaussian(rng: np.random.Generator, individuals: int = 250, each: int = 16) -> Split:
    """A vector is an individual, plus one encounter with a camera, plus the shot, plus the camera's own offset.

    The width, the spectrum, the number of cameras and the strength of each part are drawn at random.
    """
    width = int(rng.choice([2, 4, 8, 16, 32, 64, 128, 256], p=[0.04, 0.04, 0.07, 0.17, 0.25, 0.25, 0.13, 0.05]))
    spectrum = np.arange(1, width + 1) ** -rng.choice([0, 0, 0.25, 0.5, 0.75])
    noise = spectrum * rng.uniform(0.1, 1) * min(width / 64, 1.5) ** 0.5 * 1.3
    if width <= 4:
        noise *= rng.uniform(0.05, 0.4)
    noise *= rng.lognormal(0, rng.choice([0, 0.5]), width)
    cameras, encounters = rng.choice([2, 2, 3, 6, 15]), rng.integers(2, 7)
    ids = np.repeat(np.arange(individuals), each)
    encounter = ids * encounters + rng.integers(encounters, size=len(ids))
    camera = (rng.integers(cameras, size=individuals)[ids] + encounter) % cameras
    shared = rng.choice([0, rng.uniform(0.3, 0.8)])
    change = shared * rng.standard_normal((individuals * encounters, width))[encounter]
    change += np.sqrt(1 - shared**2) * rng.standard_normal(change.shape, np.float32)
    change *= noise * rng.lognormal(0, rng.choice([0, 0.2]), (len(ids), 1))
    offsets = rng.choice([0, 0.3, 0.8]) * rng.normal(size=(cameras, width))
    features = (rng.normal(size=(individuals, width))[ids] + offsets[camera]) * spectrum + change
    return Split(features.astype(np.float32), ids, camera)
