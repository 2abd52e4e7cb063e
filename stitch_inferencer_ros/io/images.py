"""Image and mask files, on disk or in memory."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import PIL.Image
import PIL.ImageFile
from natsort import natsorted, ns

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Size
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.framing import BitDepth, check_size
from stitch_inferencer_ros.io.naming import naming

FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM")
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")

# Our own size limit is lower, and its error says more.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


def list_images(folder: Path) -> list[Path]:
    """In natural order, so that 2 comes before 10. Hidden files and other kinds of file are left out."""
    with naming(folder):
        visible = (path for path in folder.iterdir() if not path.name.startswith("."))
        images = sorted(path for path in visible if path.suffix.lower() in SUFFIXES and not path.is_dir())
    return natsorted(images, key=lambda path: path.stem, alg=ns.IGNORECASE)


def read_image(path: Path, depth: BitDepth | None = None) -> Image:
    """Give all the files of one recording the same `depth`, so that its 16-bit files are scaled alike."""
    with naming(path):
        return (depth or BitDepth()).to_image(decode_picture(path.read_bytes()))


def read_size(path: Path) -> Size:
    """From the header alone."""
    with naming(path), path.open("rb") as file, _opened(file) as picture:
        return picture.size


def read_mask(path: Path) -> Mask:
    """255 where the file is not zero: 0/1, 0/255, colour or palette, or painted on a transparent layer."""
    with naming(path), path.open("rb") as file, _opened(file) as picture:
        return _marked(picture).astype(np.uint8) * 255


def read_labels(path: Path) -> Mask:
    """Class indices: the values of a grey file, or the indices of a palette file."""
    with naming(path), path.open("rb") as file, _opened(file) as picture:
        values = np.asarray(picture if len(picture.getbands()) == 1 else picture.convert("RGB"))
        if values.ndim == 3:
            if (values != values[..., :1]).any():
                raise InputError("labels must be class indices in a grey or palette image, not colours")
            values = values[..., 0]
        values = _as_painted(picture, values)
        if values.max() > 255:
            raise InputError(f"class indices must be below 256, and one is {values.max()}")
        return values.astype(np.uint8)


def write_image(path: Path, pixels: Image | Mask) -> None:
    """Always as PNG."""
    with naming(path):
        path.write_bytes(encode_png(pixels))


def encode_png(pixels: Image | Mask) -> bytes:
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(".png", stored)[1].tobytes()


def decode_picture(data: bytes) -> Array:
    """Grey or RGB, of 8 or 16 bits, as the file has it."""
    with _opened(io.BytesIO(data)) as picture:
        has_16_bits = ";16" in str(picture.tile) or picture.mode.startswith("I")
        picture.load()  # Pillow notices a file that is cut off, where OpenCV would paint the rest grey
        if has_16_bits:
            return _decoded_in_16_bits(data)
        return np.array(picture if picture.mode in ("L", "RGB") else picture.convert("RGBA").convert("RGB"))


def _decoded_in_16_bits(data: bytes) -> Array:
    """Pillow keeps only the high byte of a colour."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise InputError("only pictures of 8 or 16 unsigned bits can be read")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels


def _as_painted(picture: PIL.Image.Image, values: Array) -> Array:
    """An empty part of a layer is background, and so is black in a palette that an optimiser began with white."""
    grey, alpha = (np.asarray(band) for band in picture.convert("RGBA").convert("LA").split())
    if picture.mode == "P":
        white_first = np.array_equal(grey, np.where(values, 0, 255)) and _varies(grey)
        return grey if white_first else values
    return values * (alpha != 0) if "A" in picture.getbands() and (_varies(alpha) or grey.all()) else values


def _marked(picture: PIL.Image.Image) -> Array:
    if len(picture.getbands()) == 1 and picture.mode != "P":
        return np.asarray(picture) != 0
    red, green, blue, alpha = (np.asarray(band) for band in picture.convert("RGBA").split())
    coloured, opaque = (red | green | blue) != 0, alpha != 0
    if picture.mode == "P":
        # Optimisers reorder palettes, so black is the background wherever black and a colour are both in use.
        return coloured if _varies(coloured) else np.asarray(picture) != 0
    return opaque if _varies(opaque) or coloured.all() else coloured


def _varies(flags: Array) -> bool:
    return bool(flags.any() and not flags.all())


@contextmanager
def _opened(file: BinaryIO) -> Iterator[PIL.ImageFile.ImageFile]:
    """Only the header has been read when the size is checked."""
    try:
        with PIL.Image.open(file, formats=FORMATS) as picture:
            check_size(picture.size)
            yield picture
    except InputError:
        raise
    except PIL.UnidentifiedImageError:
        is_empty = file.seek(0, io.SEEK_END) == 0
        raise InputError("it is empty" if is_empty else "corrupt, or not a PNG, JPEG or other known image") from None
    except PIL.Image.DecompressionBombError:
        raise InputError("the picture is far over the 8K limit") from None
    except Exception as error:  # a decoder that is given damaged bytes may raise anything
        raise InputError(f"the picture is truncated or corrupt ({error})") from None
