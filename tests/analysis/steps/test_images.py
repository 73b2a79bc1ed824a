import io
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from tread.analysis.steps.images import decode_image
from tread.formats.errors import TreadError

pillow_heif.register_heif_opener()

ROWS, COLUMNS = np.indices((64, 96))
GREY = (ROWS * 1.2 + COLUMNS * 1.89).astype(np.uint8)  # smooth, and like none of its turns
IMAGE = Image.fromarray(GREY)
DEEP = GREY.astype(np.uint16)


def saved(image, form, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, form, **options)
    return file.getvalue()


def exif(tags):
    block = Image.Exif()
    block.update(tags)
    return block.tobytes()


LOSSLESS = {
    **{f"png {m}": (IMAGE.convert(m), "PNG", {}) for m in ("L", "LA", "P", "RGB", "RGBA")},
    **{f"tiff {m}": (IMAGE.convert(m), "TIFF", {}) for m in ("L", "RGB", "CMYK", "I", "F")},
    "lzw": (IMAGE, "TIFF", {"compression": "tiff_lzw"}),
    "16-bit png": (DEEP * 257, "PNG", {}),
    "16-bit tiff": (DEEP * 256, "TIFF", {}),
    "16-bit big-endian": ((DEEP * 257).astype(">u2"), "TIFF", {}),
    "16-bit, zero white": (65535 - DEEP * 257, "TIFF", {"tiffinfo": {262: 0}}),
    "12 bits in 16": (DEEP * 16, "TIFF", {}),
    "float": (GREY.astype("f4") / 255, "TIFF", {}),
    "webp": (IMAGE, "WEBP", {"lossless": True}),
    "bmp": (IMAGE, "BMP", {}),
    "gif": (IMAGE, "GIF", {}),
    "pgm": (DEEP * 257, "PPM", {}),
}
LOSSY = {
    "progressive": (IMAGE, "JPEG", {"progressive": True}),
    "cmyk": (IMAGE.convert("CMYK"), "JPEG", {}),
    "mpo": (IMAGE, "MPO", {"save_all": True, "append_images": [ImageOps.invert(IMAGE)]}),
    "jpeg in tiff": (IMAGE.convert("RGB"), "TIFF", {"compression": "jpeg"}),
    "heic": (IMAGE.convert("RGB"), "HEIF", {"quality": 90}),
    "10-bit heic": (DEEP * 257, "HEIF", {"quality": 90}),
    "avif": (IMAGE, "AVIF", {}),
}
FILES = {name: saved(i, form, **options) for name, (i, form, options) in (LOSSLESS | LOSSY).items()}


@pytest.mark.parametrize("name", LOSSLESS)
def test_every_lossless_form_gives_the_same_pixels(name):
    assert_array_equal(decode_image(FILES[name]).pixels, GREY)


@pytest.mark.parametrize("name", LOSSY)
def test_lossy_forms_come_close(name):
    assert np.abs(decode_image(FILES[name]).pixels - GREY.astype(int)).mean() < 2


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_16_bit_colour_equals_8_bit_colour(suffix):
    rgb = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])
    data = cv2.imencode(suffix, rgb[..., ::-1].astype(np.uint16) * 257)[1].tobytes()
    assert_array_equal(decode_image(data, colour=True).pixels, rgb)
    assert_array_equal(decode_image(data).pixels, decode_image(saved(rgb, "BMP")).pixels)


STORED = [GREY, GREY[:, ::-1], GREY[::-1, ::-1], GREY[::-1]]
STORED += [GREY.T, np.rot90(GREY), GREY[::-1, ::-1].T, np.rot90(GREY, -1)]


@pytest.mark.parametrize(
    ("form", "options"),
    [(form, {}) for form in ("PNG", "JPEG", "TIFF", "WEBP", "HEIF", "AVIF")]
    + [("TIFF", {"compression": "tiff_lzw"})],
)
def test_all_orientations_come_out_upright(form, options):
    for orientation, stored in enumerate(STORED, 1):
        data = saved(stored, form, exif=exif({274: orientation}), **options)
        assert np.abs(decode_image(data).pixels - GREY.astype(int)).mean() < 3, orientation


def test_transparency_is_white_paper():
    ink = np.dstack([np.zeros_like(GREY), 255 - GREY])
    assert_array_equal(decode_image(saved(ink, "PNG")).pixels, GREY)
    for image in (GREY, DEEP * 257, IMAGE.convert("P")):
        pixels = decode_image(saved(image, "PNG", transparency=0)).pixels
        assert_array_equal(pixels, np.where(GREY == 0, 255, GREY))


@pytest.mark.parametrize(
    ("form", "options", "ppi"),
    [
        *[(form, {"dpi": (300, 300)}, 300) for form in ("PNG", "JPEG", "TIFF", "BMP")],
        *[(form, {"dpi": (300, 150)}, None) for form in ("PNG", "JPEG", "TIFF")],
        *[(form, {}, None) for form in ("PNG", "JPEG", "TIFF", "WEBP")],
        ("TIFF", {"resolution": 100, "resolution_unit": 3}, 254),
        ("TIFF", {"resolution": 300, "resolution_unit": 1}, None),
        ("JPEG", {"exif": exif({274: 1})}, None),
        ("JPEG", {"exif": exif({282: 600, 283: 600, 296: 2})}, 600),
        ("JPEG", {"exif": exif({282: 600, 283: 600, 296: 2}), "dpi": (300, 300)}, None),
        ("JPEG", {"exif": b"Exif\0\0garbled!", "dpi": (300, 300)}, 300),
    ],
)
def test_the_tagged_resolution_is_never_made_up(form, options, ppi):
    assert decode_image(saved(IMAGE, form, **options)).tagged_ppi == ppi


@pytest.mark.parametrize("side", [13_300, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    png = FILES["png L"]
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(TreadError, match="over 175 million"):
        decode_image(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


@pytest.mark.parametrize("name", [name for name in FILES if name != "mpo"])
def test_a_file_cut_short_is_refused(name):
    with pytest.raises(TreadError, match="damaged"):
        decode_image(FILES[name][: len(FILES[name]) * 4 // 5])


@pytest.mark.parametrize("data", [b"", b"%!PS-Adobe-3.0 EPSF-3.0\n", b"file,ppi\n"])
def test_other_files_are_refused(data):
    with pytest.raises(TreadError, match="Use PNG"):
        decode_image(data)


@given(st.sampled_from(sorted(FILES)), st.integers(0, 200), st.binary(min_size=1, max_size=4))
def test_a_corrupt_file_gives_pixels_or_a_message(name, at, noise):
    data = FILES[name][:at] + noise + FILES[name][at + len(noise) :]
    try:
        assert decode_image(data, max_pixels=10**6).pixels.dtype == np.uint8
    except TreadError as error:
        assert str(error).startswith("The ")


def test_a_real_lzw_scan_equals_its_png_copy(data):
    folder = data("shoe-scans")
    tiff = decode_image((folder / "originals/037R_v1_r2.tiff").read_bytes())
    png = decode_image((folder / "037R_v1_r2.png").read_bytes())
    assert tiff.tagged_ppi == png.tagged_ppi == 300
    assert cv2.absdiff(tiff.pixels, png.pixels).max() <= 3  # the copy is rounded to fives


def test_a_cameras_resolution_tag_is_not_believed():
    def tagged(camera):
        exif, file = Image.Exif(), io.BytesIO()
        exif.get_ifd(0x8769).update(camera)
        Image.new("L", (8, 8)).save(file, "JPEG", dpi=(300, 300), exif=exif)
        return decode_image(file.getvalue()).tagged_ppi

    assert tagged({0xA001: 1}) == 300  # a colour space, which scanners write too
    assert tagged({0x920A: 4.2}) is None  # a focal length


@pytest.mark.parametrize(
    ("form", "ppi", "believed"),
    [("JPEG", 350, False), ("TIFF", 350, True), ("PNG", 96, False), ("JPEG", 200, True)],
)
def test_a_stock_resolution_is_not_believed_even_without_the_cameras_tags(form, ppi, believed):
    Image.new("L", (8, 8)).save(file := io.BytesIO(), form, dpi=(ppi, ppi))
    assert decode_image(file.getvalue()).tagged_ppi == (ppi if believed else None)
