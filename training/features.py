"""Embed the matcher's training people: `python -m training.features PHOTOS NETWORKS OUT`.

A network treats people whom it never saw as it treats a test set. So the benchmarks' *training* people can stand in
for their test people, who are never read here. docs/matcher.md says what the two folders hold.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.io import loadmat

import reidlib

JUNK, DISTRACTOR = -1, -2
BAD_CROPS = 0.3  # for each of Market-1501's photographs; half are junk, and half distractors
DINO = "vit_small_patch14_dinov2.lvd142m"
SHOTS = 7  # of one of SYSU-MM01's people in one camera
FITTED = {"market": ["osnet", "0288"], "cuhk03": ["osnet", "imagenet"], "sysu": ["osnet", "0288"]}
MEAN, DEVIATION = (
    255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
)  # ImageNet's


class Photo(NamedTuple):
    path: Path
    person: int
    camera: int
    box: tuple[float, float, float, float] = (0, 0, 1, 1)  # left, top, right and bottom, as shares


def market(folder: Path) -> list[Photo]:
    """The training set has none of a detector's mistakes, which crowd the test set. Bad crops stand in for them."""
    paths = sorted((folder / "Market-1501-v15.09.15/bounding_box_train").glob("*.jpg"))
    photos = [Photo(path, int(path.name[:4]), int(path.name[6])) for path in paths]
    rng = np.random.default_rng(0)
    for row in rng.choice(len(paths), round(BAD_CROPS * len(paths)), replace=False):
        label, side = (JUNK, rng.uniform(0.5, 0.75)) if row % 2 else (DISTRACTOR, rng.uniform(0.25, 0.45))
        left, top = rng.uniform(0, 1 - side, 2)
        photos.append(photos[row]._replace(person=label, box=(left, top, left + side, top + side)))
    return photos


def cuhk03(folder: Path) -> list[Photo]:
    """The public copy of the first camera pair is in the order of the protocol's rows."""
    protocol = loadmat(folder / "cuhk03_new_protocol_config_labeled.mat", squeeze_me=True)
    paths = sorted((folder / "labeled/train").glob("*.jpg")) + sorted((folder / "labeled/val").glob("*.jpg"))
    rows = [row for row in protocol["train_idx"] - 1 if row < len(paths)]
    return [Photo(paths[row], int(protocol["labels"][row]), int(protocol["camId"][row])) for row in rows]


def cuhk01(folder: Path) -> list[Photo]:
    paths = sorted((folder / "CUHK01/campus").glob("*.png"))
    return [Photo(path, int(path.stem[:4]), (int(path.stem[4:]) + 1) // 2) for path in paths]


def sysu(folder: Path, listing: str) -> list[Photo]:
    """Evenly spaced shots from the four visible-light cameras."""
    photos = []
    for person in (folder / "SYSU-MM01/exp" / listing).read_text().split(","):
        for camera in (1, 2, 4, 5):
            paths = sorted((folder / f"SYSU-MM01/cam{camera}/{int(person):04}").glob("*.jpg"))
            photos += [Photo(path, int(person), camera) for path in paths[:: max(round(len(paths) / SHOTS), 1)]]
    return photos


def cows(folder: Path) -> list[Photo]:
    """The documentation scores every other cow, from the first; these are the rest. Bursts are thinned."""
    herd = sorted((folder / "Cattle-ID/datasets_v2").iterdir())[1::2]
    return [Photo(path, cow, 0) for cow, own in enumerate(herd) for path in sorted(own.glob("*.jpg"))[::2]]


def published(file: Path) -> Callable[[Photo], np.ndarray]:
    """OSNet's ONNX file takes normalised RGB, and Intel's networks BGR from 0 to 255."""
    import openvino

    network = openvino.Core().compile_model(file, "CPU", {"INFERENCE_NUM_THREADS": 1})

    def embed(photo: Photo) -> np.ndarray:
        with Image.open(photo.path) as image:
            box = tuple(np.multiply(photo.box, image.size * 2))
            pixels = np.asarray(image.convert("RGB").resize((128, 256), Image.Resampling.BILINEAR, box))
        planes = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
        planes = (planes - MEAN) / DEVIATION if file.suffix == ".onnx" else planes[::-1].copy()
        return network(planes[None])[0].ravel()

    return embed


def features_of(photos: list[Photo], network: str, networks: Path) -> np.ndarray:
    if network == "imagenet":
        return reidlib.embed_photos([photo.path for photo in photos])
    if network == "dino":
        return reidlib.embed_photos([photo.path for photo in photos], DINO, size=126)
    if network == "osnet":
        embed = published(networks / "osnet_x0_25_msmt17.onnx")
        return np.array([embed(photo) for photo in photos])
    embed = published(networks / f"person-reidentification-retail-{network}.xml")
    features = np.array([embed(photo) for photo in photos])
    return features / np.linalg.norm(features, axis=1, keepdims=True)


def fitted(files: list[Path]) -> dict[str, np.ndarray]:
    """As from a network that was fine-tuned in the domain: the files' features side by side, under a metric that was
    learnt from a third of the people. Only the others are kept."""
    loaded = [np.load(file) for file in files]
    features = np.hstack([file["features"] / np.linalg.norm(file["features"].std(axis=0)) for file in loaded])
    ids, cameras = loaded[0]["ids"], loaded[0]["cameras"]
    teaches = np.isin(ids, np.unique(ids[ids >= 0])[::3])
    metric = reidlib.XQDA().fit(features[teaches], ids[teaches], cameras[teaches])
    return {"features": metric.transform(features[~teaches]), "ids": ids[~teaches], "cameras": cameras[~teaches]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("photos", "networks", "out"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    options = parser.parse_args()
    folder = options.photos
    training_people, validation_people = sysu(folder, "train_id.txt"), sysu(folder, "val_id.txt")
    jobs = [
        ("train/market", market(folder), ["osnet", "0288"]),
        ("train/cuhk03", cuhk03(folder), ["osnet", "0286", "imagenet"]),
        ("train/sysu", training_people, ["osnet", "0288"]),
        ("train/sysu", training_people[:3000], ["imagenet"]),
        ("train/cows", cows(folder), ["imagenet", "dino"]),
        ("validation/cuhk01", cuhk01(folder)[:2400], ["0287"]),
        ("validation/sysu", validation_people, ["0287", "imagenet"]),
    ]
    for name, photos, networks in jobs:
        ids, cameras = [photo.person for photo in photos], [photo.camera for photo in photos]
        for network in networks:
            file = options.out / f"{name}-{network}.npz"
            if not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                np.savez(file, features=features_of(photos, network, options.networks), ids=ids, cameras=cameras)
                print(f"Wrote {file}: {len(photos):,} images", flush=True)
    for name, networks in FITTED.items():
        files = [options.out / f"train/{name}-{network}.npz" for network in networks]
        np.savez(options.out / f"train/{name}-fitted.npz", **fitted(files))  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
