"""The one image decoder: any usual format, known by content, to upright 8-bit pixels."""

import io
import math
import warnings
from dataclasses import dataclass

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from tread.formats.errors import TreadError

SUFFIXES = frozenset(
    ".png .jpg .jpeg .jfif .mpo .tif .tiff .webp .heic .heif .avif .bmp .gif .pgm .ppm".split()  # noqa: SIM905
)
MAX_PIXELS = 175_000_000  # a Legal sheet at 1,200 ppi has 171 million
# What programs and cameras write without knowing a scale. It often outlasts the camera's own tags.
SCREEN_PPI, CAMERA_PPI = (72, 96), (180, 350)
NO_RESOLUTION = (
    "The resolution is missing: the file has no tag, or only a screen's or a camera's (such as 72 "
    "or 350 ppi). Give the pixels per inch in the manifest's ppi column, or with --ppi."
)

# Pillow knows more formats, but some of those run other programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# These warn of a size that is checked here, and of flaws in tags that are not used.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # uint8, (rows, columns) or RGB (rows, columns, 3); read-only
    tagged_ppi: float | None  # what the file claims, which may well be false


def decode_image(
    data: bytes, *, colour: bool = False, max_pixels: int = MAX_PIXELS, restored: bool = False
) -> Picture:
    """Decode the first frame as a viewer shows it: upright, and on white where it is transparent.

    Every lossless form of an image gives the same pixels, so colour profiles are not applied.
    `tagged_ppi` is None where the tag is absent, has no unit, differs between the axes, is
    contradicted by another or is a screen's or a camera's. The size is checked before decoding.
    An image that `tread outsole restore` made is refused, unless `restored` allows it.
    """
    try:
        image = _open(data)
        if image.width * image.height > max_pixels:
            raise Image.DecompressionBombError
        if image.format == "PNG":
            _open(data).verify()  # decoding alone skips the checksums
        image.load()
        tags = _tags(image)
        pixels = _flat(image, tags, "RGB" if colour else "L")
    except Image.DecompressionBombError as error:
        raise TreadError(
            f"The image has over {max_pixels / 1e6:g} million pixels. Crop it, or save it at a "
            "lower resolution."
        ) from error
    except Image.UnidentifiedImageError as error:
        cause = "The file is not an image, or its start is damaged" if data else "The file is empty"
        raise TreadError(f"{cause}. Use PNG, JPEG, TIFF, WebP or HEIC.") from error
    except MemoryError:
        raise
    except Exception as error:  # the decoders raise a dozen types for damaged files
        raise TreadError(
            f"The image is damaged or cut short ({str(error).strip()[:120]}). Copy it again."
        ) from error
    if not restored and '"restored": true' in str(image.info.get("tread")):
        raise TreadError(
            "The image was restored by a network, which may invent detail, so it serves only a "
            "search for designs. Use the original."
        )
    if tags.get(Tag.Orientation) in _UPRIGHT:  # TIFF and HEIC were turned as they were loaded
        pixels = pixels.transpose(_UPRIGHT[tags[Tag.Orientation]])
    return Picture(np.asarray(pixels), _tagged_ppi(image, tags))


def _open(data: bytes) -> Image.Image:
    if data[4:8] == b"ftyp" and not data[8:].startswith(b"avi"):
        import pillow_heif

        pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
        return Image.open(io.BytesIO(data), formats=("HEIF", "AVIF"))
    return Image.open(io.BytesIO(data), formats=_FORMATS)


def _tags(image: Image.Image) -> dict:
    try:
        return {**image.getexif().get_ifd(IFD.Exif), **image.getexif()}
    except SyntaxError:  # viewers, too, show the pixels of a file whose EXIF block is garbled
        return {}


def _flat(image: Image.Image, tags: dict, mode: str) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(image, tags)
    if image.has_transparency_data:
        white = Image.new("RGB", image.size, "white")
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        white.paste(layer, mask=layer)
        image = white
    elif image.mode not in ("L", "RGB", "1"):
        image = image.convert("RGB")
    return image if image.mode == mode else image.convert(mode)


def _eight_bits(image: Image.Image, tags: dict) -> Image.Image:
    """Pillow's own conversion clips deep grey values at 255."""
    values = np.asarray(image)
    top = values.max().item()
    if not (values.min() >= 0 and top < 2**16):
        raise ValueError("its values do not lie between 0 and 65,535")
    if image.mode == "F" and top <= 1:
        grey = np.rint(values * 255).astype(np.uint8)
    else:
        whole = values.astype(np.uint16, copy=False)
        # Cameras put 8 or 12 bits into 16 unscaled, which must not come out black.
        scaled = top >= 2**12 or not (whole % 257).any()
        grey = (whole >> (8 if scaled else 4 if top >= 2**8 else 0)).astype(np.uint8)
    if image.format == "TIFF" and tags.get(Tag.PhotometricInterpretation) == 0:  # zero is white
        grey = 255 - grey
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _tagged_ppi(image: Image.Image, tags: dict) -> float | None:
    """Read from the tags themselves, because Pillow makes up 72 or 1 ppi where there is none."""
    if {Tag.FocalLength, Tag.ExposureTime} & tags.keys():  # a camera cannot know its subject's size
        return None
    claims = []
    if image.format in ("PNG", "BMP") or image.info.get("jfif_unit") in (1, 2):
        claims += image.info.get("dpi", ())
    per_inch = {2: 1.0, 3: 2.54}.get(tags.get(Tag.ResolutionUnit, 2))
    across = tags.get(Tag.XResolution)
    if per_inch and across is not None:
        try:
            claims += [
                float(across) * per_inch,
                float(tags.get(Tag.YResolution, across)) * per_inch,
            ]
        except (TypeError, ValueError, ZeroDivisionError):
            return None
    if not claims or not all(1 < c < math.inf and abs(c / claims[0] - 1) < 0.005 for c in claims):
        return None
    ppi = float(claims[0])
    # PNG counts whole pixels a metre, and so stores 300 ppi as 299.9994.
    ppi = float(round(ppi)) if abs(ppi - round(ppi)) < 0.026 else round(ppi, 2)
    stock = round(ppi) in SCREEN_PPI + CAMERA_PPI * (image.format in ("JPEG", "MPO"))
    return None if stock and "tread" not in image.info else ppi
