"""Fine-tuning on the training identities, and knowing them again so that no score is flattered by them."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from pandas import DataFrame
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from torchvision.transforms import v2

from reidlib.catalogue.features import Source, read_ahead, sources_of
from reidlib.catalogue.networks import Individual, Network, is_from_first_release
from reidlib.catalogue.photos import open_photo
from reidlib.catalogue.timm_models import Embedder, as_batch
from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, reading
from reidlib.checks.files import hash_of, key_of, replacing
from reidlib.checks.labels import JUNK, as_ids, is_junk, shared_codes
from reidlib.checks.limits import require_memory
from reidlib.engine.threads import progress, say
from reidlib.formats.containers import contents

PEOPLE_PER_BATCH = 32
PEAK_RATE = 3e-3
TORCHVISION_RATE = 1e-3  # its ImageNet weights, tagged tv_in1k, are smaller than timm's own
WARM_UP = 0.15
WEIGHT_DECAY = 0.05
SMOOTHING = 0.1
TEMPERATURE = 0.07
ERASED_SHARE = (0.02, 0.26)  # of an image's area
SECONDS_BETWEEN_CHECKPOINTS = 30
SAME_FEATURES = 1e-3  # as a share of their length
HASH_LENGTH = 16  # of a name or a photograph, as the weights record it
SMALL_NUMBER = re.compile(r"\d{1,5}")  # a longer one is a tag, which no other individual has


@contextmanager
def fine_tuned(network: Network, photos: DataFrame, steps: int, seed: int, file: Path, skip: bool) -> Iterator[Network]:
    """The network, trained on the rows of the training split. Its `file` is written if the block succeeds."""
    embedder = network.embedder
    assert isinstance(embedder, Embedder)
    ids = as_ids(photos.ids, "ids")
    is_training = (photos.split == "train").to_numpy() & ~is_junk(ids)
    require_memory(6 * np.prod(embedder.size) * is_training.sum(), "holding the training photographs", "lower --size")

    def load(source: Source) -> tuple[str, Array]:
        return source.key(), np.asarray(network.resize(open_photo(source.path, source.box)))

    # Every photograph is opened, so that a corrupt one is named before the training and not after it.
    loaded = {row: photo for row, photo in read_ahead(load, sources_of(photos), "Reading", skip) if is_training[row]}
    rows = list(loaded)
    if len(set(ids[rows])) < 2:
        raise InputError("fine-tuning needs training photographs of at least two individuals")
    keys = [key for key, _ in loaded.values()]
    images = as_batch([image for _, image in loaded.values()])
    loaded.clear()
    people = shared_codes(ids[rows])[0]
    cameras = photos.get("cameras", photos.get("dates", photos.split)).to_numpy()[rows]

    run = key_of(network.record | {"file": None}, steps, seed, keys, people.tolist(), cameras.tolist())
    checkpoint = file.with_name(f"unfinished-{run}")
    train(embedder, images, people, cameras, steps, seed, checkpoint)
    trained_on = None if network.trained_on is None else (*network.trained_on, *_individuals(photos.take(rows), keys))
    with replacing(file) as scratch:
        scratch.write_bytes(embedder.as_file(trained_on))
        record = network.record | {"file": str(file.absolute()), "sha256": hash_of(scratch)}
        yield network._replace(record=record, trained_on=trained_on)
    checkpoint.unlink()


def train(
    network: Embedder, images: Tensor, ids: Array, cameras: Array, steps: int, seed: int, checkpoint: Path
) -> None:
    """In place. `ids` count from 0. Each step has its own seed, so a run resumed from `checkpoint` is the same run."""
    torch.manual_seed(seed)
    torch.backends.cudnn.deterministic = True
    device = network.mean.device
    shots = [np.flatnonzero(ids == person) for person in np.unique(ids)]
    classifiers = nn.ModuleList(nn.Linear(network.channels, len(shots), bias=False) for _ in range(network.stripes))
    model = nn.ModuleList([network, classifiers]).to(device).train()
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    peak_rate = TORCHVISION_RATE if network.backbone.pretrained_cfg.get("tag") == "tv_in1k" else PEAK_RATE
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, peak_rate, steps, pct_start=WARM_UP, cycle_momentum=False)

    parts = {"model": model, "optimiser": optimiser, "schedule": schedule}
    if checkpoint.exists():
        with reading(checkpoint):
            saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
            for name, part in parts.items():
                part.load_state_dict(saved[name])
    start = schedule.last_epoch
    say("Resuming" if start else "Starting", "the training on", device)
    saved_at = time.monotonic()
    for step in progress(range(start, steps), "Training", done=start):
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(rng.integers(2**63))
        rows = _pairs(shots, cameras, rng)
        features = network(_augmented(images[rows], rng))
        people = torch.from_numpy(ids[rows]).to(device)
        optimiser.zero_grad()
        (_identity_loss(features, classifiers, people) + _partner_loss(features)).backward()
        optimiser.step()
        schedule.step()
        if step + 1 == steps or time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS:
            with replacing(checkpoint) as scratch, scratch.open("wb") as file:
                torch.save({name: part.state_dict() for name, part in parts.items()}, file)
            saved_at = time.monotonic()


def _pairs(shots: list[Array], cameras: Array, rng: np.random.Generator) -> Array:
    """One image each of several people, then a partner for each: from another camera if there is one."""
    pairs = []
    for person in rng.permutation(len(shots))[:PEOPLE_PER_BATCH]:
        first, *others = rng.permutation(shots[person])
        elsewhere = [row for row in others if cameras[row] != cameras[first]]
        pairs.append((first, (elsewhere or others or [first])[0]))
    return np.array(pairs).T.ravel()


def _augmented(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Shift each image, flip half of them, and cover a part of half of them in some colour."""
    height, width = images.shape[2:]
    move = v2.Compose([v2.RandomCrop((height, width)), v2.RandomHorizontalFlip()])
    batch = []
    for padded in v2.functional.pad(images, [height // 24], padding_mode="edge"):
        cover = v2.RandomErasing(scale=ERASED_SHARE, value=rng.integers(256, size=3).tolist())
        batch.append(cover(move(padded)))
    return torch.stack(batch)


def _identity_loss(features: Tensor, classifiers: nn.ModuleList, people: Tensor) -> Tensor:
    """Each stripe must name the person by itself."""
    stripes = features.chunk(len(classifiers), dim=1)
    logits = [classify(stripe) for classify, stripe in zip(classifiers, stripes, strict=True)]
    return torch.stack([cross_entropy(scores, people, label_smoothing=SMOOTHING) for scores in logits]).mean()


def _partner_loss(features: Tensor) -> Tensor:
    """Each image must pick its partner out of the other half of the batch."""
    firsts, partners = normalize(features).chunk(2)
    logits = firsts @ partners.T / TEMPERATURE
    answers = torch.arange(len(logits), device=logits.device)
    return (cross_entropy(logits, answers) + cross_entropy(logits.T, answers)) / 2


# Whom the weights have seen


def seen_by(trained_on: list[Individual], photos: DataFrame, keys: list[str]) -> Array:
    """Marks every photograph of a trained individual, who is known again by any one photograph, or else by name."""
    ids = as_ids(photos.ids, "ids")
    names = _hashed_names(photos)
    owners = {photo: place for place, individual in enumerate(trained_on) for photo in individual.photos}
    trained_as = [owners.get(key[:HASH_LENGTH]) for key in keys]
    is_trained = np.array([owner is not None for owner in trained_as])

    # The name of somebody who was found under a label says no more: after a renaming, it may be another's.
    found = {owner for owner, is_labelled in zip(trained_as, ~is_junk(ids), strict=True) if is_labelled}
    not_found = {individual.name for place, individual in enumerate(trained_on) if place not in found}
    is_named = np.array([bool(name) and name in not_found for name in names])

    # Without a telling name, number 7 of the training set is not number 7 of the others.
    is_apart = (photos.split == "train").to_numpy() & np.array([not name for name in names])
    people = 2 * shared_codes(ids)[0] + is_apart
    return is_trained | is_named | (np.isin(people, people[is_trained]) & ~is_junk(ids))


class OldTraining(NamedTuple):
    features: Array
    ids: Array
    has_own_split: bool


def old_training_set(network: Network) -> OldTraining | None:
    """The first release's weights record nobody, but it saved their training set in a feature file beside them."""
    with suppress(InputError, KeyError, ValueError):
        stored = contents(Path(network.record["file"]).with_suffix(".npz"))
        (record,) = json.loads(stored["made_by"].read().item())
        is_alike = all(record.get(key) == network.record.get(key) for key in ("sha256", "size", "mirror"))
        if is_alike and is_from_first_release(record):
            ids = as_ids(stored["train_ids"].read(), "ids")
            features = stored["train_features"].read()
            return OldTraining(features[~is_junk(ids)], ids[~is_junk(ids)], has_own_split="query_cameras" in stored)
    return None


def individuals_of(training: OldTraining, features: Array, keys: list[str]) -> list[Individual]:
    """Those of an `old_training_set`. A photograph with these `keys` was in it if it has the same features."""
    from sklearn.metrics import pairwise_distances_argmin_min

    nearest, distances = pairwise_distances_argmin_min(features.astype(float), training.features.astype(float))
    is_same = distances < SAME_FEATURES * np.linalg.norm(features, axis=1)
    return [
        Individual(
            _hashed(label, training.has_own_split),
            [keys[row][:HASH_LENGTH] for row in np.flatnonzero(is_same & (training.ids[nearest] == label))],
        )
        for label in np.unique(training.ids).tolist()
    ]


def _individuals(photos: DataFrame, keys: list[str]) -> list[Individual]:
    rows = defaultdict(list)
    for row, label in enumerate(as_ids(photos.ids, "ids").tolist()):
        rows[label].append(row)
    names = _hashed_names(photos)
    return [Individual(names[own[0]], sorted(keys[row][:HASH_LENGTH] for row in own)) for own in rows.values()]


def _hashed_names(photos: DataFrame) -> list[str]:
    ids = as_ids(photos.ids, "ids").tolist()
    hashed = {label: _hashed(label, photos.attrs["has_own_split"]) for label in set(ids)}
    return [hashed[label] for label in ids]


def _hashed(label: str | int, has_own_split: bool) -> str:
    """Empty for a label that tells nothing: junk, or a mere number in a data set that numbers its own individuals."""
    if str(label) == str(JUNK) or (has_own_split and SMALL_NUMBER.fullmatch(str(label))):
        return ""
    return key_of("individual", str(label).casefold())[:HASH_LENGTH]
