"""Opening a photograph gives what a person would see in it."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import reidlib
from reidlib.catalogue.photos import open_photo

pytestmark = pytest.mark.filterwarnings("error")


def write_png(path, width, height, bits, colour_type, rows):
    """Pillow writes no 16-bit colour."""
    header = struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows), 1), b"IEND"]
    framed = [struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def write_tiff(path, values, order, deflate):
    height, width, _ = values.shape
    strip = values.astype(f"{order}u2").tobytes()
    strip = zlib.compress(strip) if deflate else strip
    tags = {
        256: width,
        257: height,
        258: 16,
        259: 8 if deflate else 1,
        262: 2,
        273: 122,
        277: 3,
        278: height,
        279: len(strip),
    }
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    path.write_bytes(start + entries + bytes(4) + strip)


@pytest.mark.parametrize(("mode", "colour"), [("L", 128), ("RGBA", (128, 128, 128, 255)), ("I;16", 128 * 257)])
def test_other_kinds_of_image_become_rgb(tmp_path, mode, colour):
    Image.new(mode, (4, 8), colour).save(tmp_path / "a.png")
    assert open_photo(tmp_path / "a.png").getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize(
    "values", [np.array([0, 128 * 257], ">u2"), np.array([0, 0.5], "f4"), np.array([0, 128], "f4")]
)
def test_deep_tiffs_give_the_picture(tmp_path, values):
    Image.fromarray(values[None]).save(tmp_path / "a.tif")
    assert np.asarray(open_photo(tmp_path / "a.tif"))[0, :, 0].tolist() == [0, 128]


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4)).save(tmp_path / "a.JPG", exif=exif)
    assert open_photo(tmp_path / "a.JPG").size == (4, 8)


@pytest.mark.parametrize(("kind", "low", "high"), [("u2", 7500, 8010), ("f4", 21.5, 37), ("f4", -20, -5)])
def test_a_thermal_picture_keeps_its_range_despite_a_dead_pixel(tmp_path, kind, low, high):
    values = np.linspace(low, high, 4096).reshape(64, 64).astype(kind)
    values[0, 0] = 0
    Image.fromarray(values).save(tmp_path / "a.tif")
    assert len(np.unique(open_photo(tmp_path / "a.tif"))) == 256


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("kind", ["png", "png with alpha", "<tif", ">tif", "<tif deflated", ">tif deflated"])
def test_colour_that_fills_only_some_of_16_bits(tmp_path, bits, kind):
    picture = np.random.default_rng(0).integers(256, size=(6, 4, 3))
    values = (picture / 255 * (2**bits - 1)).round()
    if "tif" in kind:
        write_tiff(tmp_path / "a", values, kind[0], "deflated" in kind)
    else:
        values = np.dstack([values, np.full((6, 4), 65535)]) if "alpha" in kind else values
        write_png(
            tmp_path / "a", 4, 6, 16, 6 if "alpha" in kind else 2, [row.astype(">u2").tobytes() for row in values]
        )
    np.testing.assert_array_equal(open_photo(tmp_path / "a"), picture)


@pytest.mark.parametrize("name", ["RGBA.png", "LA.png", "P.png", "P.gif", "RGB.png", "RGBA.webp", "RGBA.tif"])
def test_a_cut_out_is_laid_on_white(tmp_path, name):
    mode = name.split(".")[0]
    photo = Image.new("RGB", (4, 8), "black")
    photo.paste("red", (0, 0, 2, 8))
    hidden = {}
    if "A" in mode:
        photo = photo.convert(mode)
        photo.putalpha(Image.fromarray(np.uint8([[0, 0, 255, 255]] * 8)))
    else:
        photo = photo.quantize() if mode == "P" else photo
        hidden["transparency"] = photo.getpixel((0, 0))
    photo.save(tmp_path / name, lossless=True, exact=True, **hidden)
    assert np.asarray(open_photo(tmp_path / name))[0].tolist() == [[255] * 3] * 2 + [[0] * 3] * 2
    assert np.asarray(open_photo(tmp_path / name, [1, 0, 3, 2]))[0].tolist() == [[255] * 3, [0] * 3]


def test_a_half_transparent_and_an_invisible_picture(tmp_path):
    Image.new("RGB", (8, 8), "red").quantize().save(tmp_path / "a.png", transparency=b"\x80")
    assert open_photo(tmp_path / "a.png").getpixel((0, 0)) == (255, 127, 127)
    Image.new("RGBA", (8, 8)).save(tmp_path / "a.png")
    with pytest.raises(reidlib.InputError, match="wholly transparent"):
        open_photo(tmp_path / "a.png")


@pytest.mark.parametrize("size", [(9248, 6936), (16320, 12240)])
def test_a_phones_largest_photographs(tmp_path, size):
    limit = Image.MAX_IMAGE_PIXELS
    write_png(tmp_path / "a.png", *size, 1, 0, [b"\xff" * (size[0] // 8)] * size[1])
    assert open_photo(tmp_path / "a.png", [9000, 6000, 9010, 6010]).getpixel((0, 0)) == (255, 255, 255)
    write_png(tmp_path / "a.png", 20000, 20000, 1, 0, [])
    with pytest.raises(reidlib.InputError, match="20000×20000 pixels is past the limit"):
        open_photo(tmp_path / "a.png")
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("suffix", [".avif", ".gif", ".jfif"])
def test_further_formats(tmp_path, suffix):
    Image.new("RGB", (64, 64), (200, 100, 50)).save(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(open_photo(tmp_path / f"a{suffix}").getpixel((9, 9)), [200, 100, 50], atol=4)


@pytest.mark.parametrize("name", ["a.heic", "a.jpg"])
def test_heic_under_any_name(tmp_path, monkeypatch, name):
    heif = pytest.importorskip("pillow_heif", reason="the extras are not installed")
    heif.from_pillow(Image.new("RGB", (64, 64), (200, 100, 50))).save(tmp_path / name)
    Image.init()
    monkeypatch.setattr(Image, "ID", [kind for kind in Image.ID if kind != "HEIF"])  # as in a new process
    np.testing.assert_allclose(open_photo(tmp_path / name).getpixel((9, 9)), [200, 100, 50], atol=4)
