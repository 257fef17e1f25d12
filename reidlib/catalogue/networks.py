"""What a network is to reidlib, how it is recorded beside its features, and the networks in ONNX files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, in_brief, reading, require_module, warn
from reidlib.checks.files import hash_of
from reidlib.core import data
from reidlib.engine.threads import cores

if TYPE_CHECKING:
    from google.protobuf.message import Message
    from onnx import ModelProto
    from onnxruntime import InferenceSession
    from PIL.Image import Image as Picture
    from torch.nn import Module

DEFAULT_MODEL = "resnet18"
SIDES = range(8, 2049)  # in pixels
USUAL_PIXELS = "imagenet,rgb"
BILINEAR = 2  # as Pillow numbers it

Size = tuple[int, int]  # height and width
Function = Callable[[list["Picture"]], ArrayLike]  # from photographs to a row of features for each

# A record has `model`, `file`, `sha256` (of the weights) and `size`. The first release wrote no more than that.
Record = dict[str, Any]
MadeBy = data.MadeBy

# The further keys that change a network's features, each with the value that holds where it is absent.
PREPROCESSING = {
    "pixels": USUAL_PIXELS,  # what an ONNX file is given
    "mirror": None,  # whether mirror images are averaged in, if that is not as usual for the kind of network
    "uncropped": False,  # whether a timm model that would crop the centre sees the whole photograph
    "channels_last": False,  # whether a backbone's feature map is read with its channels on the last axis
}
# One more key, `repaired`, counts the photographs that `photos.repaired` changed. The first release changed none.


class Request(NamedTuple):
    """A network as somebody asks for it. None stands for its own size, or its usual treatment."""

    model: str | Path | Function
    size: Size | None = None
    pixels: str | None = None
    mirror: bool | None = None
    as_first_release: bool = False  # to treat new photographs as those of an old gallery were


class Individual(NamedTuple):
    """One that a network was trained on. The name, if it is a telling one, and the photographs are hashed."""

    name: str
    photos: list[str]


class Network(NamedTuple):
    resize: Callable[[Picture], Picture]  # runs on several threads
    run: Function
    record: Record  # empty for a function
    mirror: bool = False
    embedder: Module | None = None  # of a striped backbone, which is the kind that can be fine-tuned
    trained_on: tuple[Individual, ...] | None = ()  # by fine-tuning; None if the weights do not say


def as_size(size: object) -> Size | None:
    """Height and width, from 154, "256x128" or a pair."""
    if size is None:
        return None
    sides = [int(side) for side in re.findall(r"-?\d+", str(size))]
    if len(sides) not in (1, 2) or not set(sides).issubset(SIDES):
        raise InputError(f"the size must be like 154 or 256x128 (height by width), from 8 to 2048 pixels, not {size!r}")
    return sides[0], sides[-1]


def resized(photo: Picture, size: Size | None) -> Picture:
    return photo.resize((size[1], size[0]), BILINEAR) if size else photo


def record_of(model: str, size: Size, sha256: str, file: Path | None = None) -> Record:
    """`file` is the user's own file or folder, from which the network can be opened again."""
    return {"model": model, "file": file and str(file.absolute()), "sha256": sha256, "size": list(size)}


def preprocessing_of(record: Record) -> Record:
    """What differs from the first release's treatment of photographs."""
    return {key: record[key] for key, absent in PREPROCESSING.items() if record.get(key, absent) != absent}


def is_from_first_release(record: Record) -> bool:
    return "repaired" not in record


def are_alike(first: Record, second: Record) -> bool:
    """Whether their features can be compared, whatever the networks' files are called."""
    hashes = first["sha256"], second["sha256"]
    if is_from_first_release(first) != is_from_first_release(second):
        if first.get("repaired") or second.get("repaired"):
            return False
        if len(hashes[0]) != len(hashes[1]):  # that release could miss an ONNX graph's side files
            hashes = hashes[0][:64], hashes[1][:64]
    is_same_input = first["size"] == second["size"] and preprocessing_of(first) == preprocessing_of(second)
    return hashes[0] == hashes[1] and is_same_input


def described(record: Record) -> str:
    details = ["{}x{}".format(*record["size"]), f"weights {record['sha256'][-64:][:8]}"]
    if "pixels" in record:
        details.append(f"pixels {record['pixels']}")
    if "mirror" in record:
        details.append("mirrored" if record["mirror"] else "not mirrored")
    details += [key.replace("_", " ") for key in ("uncropped", "channels_last") if record.get(key)]
    if record.get("repaired"):
        details.append("with cut-outs or 16-bit colour repaired")
    return f"{record['model']} ({', '.join(details)})"


def warn_of_old_gallery(fault: str) -> None:
    warn(
        f"the gallery is from an earlier reidlib, which {fault}. The new photographs are treated alike, so that they "
        "can be compared; embed the gallery again for better features"
    )


# ONNX files

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
# By name, what is taken from red, green and blue between 0 and 1, and what the rest is divided by.
PIXEL_RANGES: dict[str, tuple[ArrayLike, ArrayLike]] = {
    "imagenet": (IMAGENET_MEAN, IMAGENET_DEVIATION),
    "0-1": (0, 1),
    "0-255": (0, 1 / 255),
    "signed": (0.5, 0.5),
    "clip": ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
    "caffe": ((123.68 / 255, 116.779 / 255, 103.939 / 255), 1 / 255),
}
INPUT_TYPES = {"tensor(float)": "f4", "tensor(float16)": "f2", "tensor(double)": "f8", "tensor(uint8)": "u1"}
LEARNT_LAYERS = ("Conv", "FusedConv", "MatMul", "Gemm")
QUANTISERS = ("QuantizeLinear", "DynamicQuantizeLinear")  # which stand before those in a graph of 8-bit weights
MID_GREY = 115  # of ImageNet, from 0 to 255
ONLY_FATAL_ERRORS = 4  # the others are raised, and need no logging


class OnnxInput(NamedTuple):
    name: str
    dtype: np.dtype
    copies: int  # of each image, for a file that fixes the size of its batch
    size: Size
    channels_last: bool

    def feed(self, image: Array) -> dict[str, Array]:
        """From (height, width, 3). A larger batch would be no faster on a CPU."""
        laid_out = image if self.channels_last else image.transpose(2, 0, 1)
        return {self.name: np.stack([laid_out.astype(self.dtype)] * self.copies)}


def open_onnx(path: Path, request: Request) -> Network:
    """Run by ONNX Runtime on the CPU. Its first output is the features."""
    require_module("onnxruntime", "an ONNX file", "onnx")
    onnx = require_module("onnx", "an ONNX file", "onnx")
    with reading(path):
        model = onnx.load(path, load_external_data=False)
        session = _session(path)
        sha256 = "".join(hash_of(path.parent / name) for name in [path.name, *sorted(set(_side_files(model)))])
        given = _input_of(session, request.size)
        try:
            session.run(None, given.feed(np.zeros((*given.size, 3))))
        except Exception as error:
            raise InputError("it failed on an image of {}x{}: ".format(*given.size) + in_brief(error)) from error
        pixels = as_pixels(request.pixels) if request.pixels else _pixels_in_graph(model, path.parent, given)
        if request.as_first_release and not request.pixels:
            if pixels not in (USUAL_PIXELS, None):
                warn_of_old_gallery(f"normalised the pixels for {path.name}, though its graph does that too")
            pixels = USUAL_PIXELS
        if not pixels:
            raise InputError(
                "it seems to scale the pixels itself, but its graph does not say from which range; "
                f"state that with --pixels: {', '.join(PIXEL_RANGES)}"
            )
        scale, order = pixels.split(",")
        if given.dtype == np.uint8 and scale != "0-255":
            raise InputError("it takes bytes, so --pixels must be 0-255")
    mean, deviation = (np.array(values, np.float32) for values in PIXEL_RANGES[scale])

    def features_of(photo: Picture) -> Array:
        image = np.asarray(photo) if scale == "0-255" else (np.asarray(photo, np.float32) / 255 - mean) / deviation
        return session.run(None, given.feed(image[..., ::-1] if order == "bgr" else image))[0][0]

    return Network(
        resize=lambda photo: resized(photo, given.size),
        run=lambda photos: np.stack([features_of(photo) for photo in photos]),
        record=record_of(path.name, given.size, sha256, path) | {"pixels": pixels},
    )


def as_pixels(text: str) -> str:
    """A range and an order of channels, such as "0-255,bgr". Either may be left out."""
    words = re.findall(r"[^\s,]+", text.lower().replace("–", "-"))
    ranges = [word for word in words if word in PIXEL_RANGES]
    orders = [word for word in words if word in ("rgb", "bgr")]
    if len(ranges) > 1 or len(orders) > 1 or len(ranges + orders) != len(words):
        raise InputError(f"the pixels must be one of {', '.join(PIXEL_RANGES)}, perhaps with ,bgr; not {text!r}")
    scale = ranges[0] if ranges else "imagenet"
    usual_order = "bgr" if scale == "caffe" else "rgb"
    return f"{scale},{orders[0] if orders else usual_order}"


def _session(model: Path | bytes) -> InferenceSession:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores()
    options.log_severity_level = ONLY_FATAL_ERRORS
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _side_files(part: Message) -> Iterator[str]:
    """The files in which a graph, or any part of it, keeps weights."""
    for field, value in part.ListFields():
        if field.name == "external_data":
            yield from (entry.value for entry in value if entry.key == "location")
        elif field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _side_files(inner)


def _input_of(session: InferenceSession, size: Size | None) -> OnnxInput:
    """`size` is for a file that does not fix its own."""
    given = session.get_inputs()[0]
    shape = [side if isinstance(side, int) and side > 0 else 0 for side in given.shape]  # 0 if any will do
    if len(shape) != 4 or not (shape[1] in (0, 3) or shape[3] == 3) or given.type not in INPUT_TYPES:
        raise InputError(
            "it must take colour images as (batch, 3, height, width) or (batch, height, width, 3), "
            f"of floats or bytes, and takes {given.type} of shape {given.shape}"
        )
    channels_last = shape[3] == 3
    height, width = shape[1:3] if channels_last else shape[2:]
    if height and width:
        size = height, width
    if not size:
        raise InputError("it takes images of any size; choose one with --size")
    return OnnxInput(given.name, np.dtype(INPUT_TYPES[given.type]), shape[0] or 1, size, channels_last)


def _pixels_in_graph(model: ModelProto, folder: Path, given: OnnxInput) -> str | None:
    """What the graph must be given, judged by what it does to plain colours. None if that is unclear.

    Before its first learnt layer, a graph can only turn each pixel x into slope × (x − centre).
    fast-reid's have a centre of about 115, so they take 0 to 255. One that changes nothing needs ImageNet's scaling.
    """
    try:
        start, layer = _start_of(model, folder, given)
    except Exception:  # a graph that cannot be cut, as where it branches on its input
        return None

    def entering(colour: ArrayLike) -> Array:
        return start.run(None, given.feed(np.full((*given.size, 3), colour)))[0].astype(float)

    def leaving(grey: int) -> Array:
        return start.run(None, given.feed(np.full((*given.size, 3), grey)))[-1].astype(float)

    step = 1 if given.dtype.itemsize >= 4 else 100  # a small one would be lost in float16's rounding
    black = entering(0)
    slopes, centres = [], []
    for primary in np.eye(3):
        change = (entering(step * primary) - black) / step
        moved = np.abs(change) > np.abs(change).max() / 2
        slopes.append(np.median(change[moved]) if moved.any() else 0)
        centres.append(np.median(-black[moved] / change[moved]) if moved.any() else 0)
    slope, centre = np.median(slopes), np.median(centres)
    is_centred = abs(centre) > 0.25
    order = "bgr" if is_centred and centres[2] > 1.1 * centres[0] > 0 else "rgb"  # ImageNet is redder than it is blue

    if given.dtype == np.uint8 or 64 < centre < 192 or (not is_centred and 1 / 300 < slope < 1 / 50):
        return f"0-255,{order}"
    if 0.25 < centre < 0.75 or (not is_centred and 200 < slope < 300):
        return f"0-1,{order}"
    if abs(slope) < 1e-4 or not layer:  # it normalises each image by itself, or has learnt nothing: any range will do
        return USUAL_PIXELS
    # The scaling may also be folded into the first layer. Pixels from 0 to 255 overwhelm any other.
    if layer in QUANTISERS:
        is_folded = not np.array_equal(leaving(MID_GREY), leaving(255))
    else:
        is_folded = bool(np.linalg.norm(leaving(MID_GREY)) < 3 * np.linalg.norm(leaving(0)))
    return None if is_folded or is_centred or not 0.2 < slope < 5 else USUAL_PIXELS


def _start_of(model: ModelProto, folder: Path, given: OnnxInput) -> tuple[InferenceSession, str]:
    """The graph up to its first learnt layer, which gives that layer's input and output; and the layer's kind."""
    import onnx

    graph = model.graph
    # A convolution with one weight for each colour only scales the pixels.
    scalings = {
        tensor.name
        for tensor in graph.initializer
        if list(tensor.dims) in ([3, 3, 1, 1], [3, 1, 1, 1])
        and np.count_nonzero(onnx.numpy_helper.to_array(tensor, str(folder))) == 3
    }
    nodes, outputs, layer = [], [graph.output[0].name], ""
    from_pixels = {given.name}
    for node in graph.node:  # each comes after those that feed it
        nodes.append(node)
        inputs = [name for name in node.input if name in from_pixels]
        if inputs and node.op_type in LEARNT_LAYERS + QUANTISERS and scalings.isdisjoint(node.input):
            outputs, layer = [inputs[0], node.output[0]], node.op_type
            break
        if inputs:
            from_pixels.update(node.output)
    used = {name for node in nodes for name in node.input}
    start = onnx.helper.make_graph(
        nodes,
        "start",
        inputs=[value for value in graph.input if value.name in used],
        outputs=[onnx.ValueInfoProto(name=name) for name in outputs],
        initializer=[tensor for tensor in graph.initializer if tensor.name in used],
    )
    versions = {"ir_version": model.ir_version, "opset_imports": model.opset_import}
    small = onnx.helper.make_model(start, functions=model.functions, **versions)
    onnx.load_external_data_for_model(small, str(folder))
    return _session(small.SerializeToString()), layer
