"""Decodes ROS image messages, whether rclpy or a bag reader made them."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.config.input import InputConfig
from stitch_inferencer_ros.core.arrays import Array, Image
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.framing import BitDepth, check_size, to_frame
from stitch_inferencer_ros.io.images import decode_picture


class Encoding(NamedTuple):
    dtype: str
    channels: int
    to_rgb: int | None = None  # OpenCV's conversion, unless it is grey or RGB already


def _in_8_and_16_bits(name: str, channels: int, to_rgb: int | None = None) -> dict[str, Encoding]:
    return {name.format(bits): Encoding(f"uint{bits}", channels, to_rgb) for bits in (8, 16)}


CAMERA_ENCODINGS = {
    **_in_8_and_16_bits("mono{}", 1),
    **_in_8_and_16_bits("rgb{}", 3),
    **_in_8_and_16_bits("bgr{}", 3, cv2.COLOR_BGR2RGB),
    **_in_8_and_16_bits("rgba{}", 4, cv2.COLOR_RGBA2RGB),
    **_in_8_and_16_bits("bgra{}", 4, cv2.COLOR_BGRA2RGB),
    # OpenCV's own types state no channel order; what comes from OpenCV is BGR.
    **_in_8_and_16_bits("{}uc1", 1),
    **_in_8_and_16_bits("{}uc3", 3, cv2.COLOR_BGR2RGB),
    **_in_8_and_16_bits("{}uc4", 4, cv2.COLOR_BGRA2RGB),
    **_in_8_and_16_bits("bayer_rggb{}", 1, cv2.COLOR_BayerRGGB2RGB),
    **_in_8_and_16_bits("bayer_bggr{}", 1, cv2.COLOR_BayerBGGR2RGB),
    **_in_8_and_16_bits("bayer_gbrg{}", 1, cv2.COLOR_BayerGBRG2RGB),
    **_in_8_and_16_bits("bayer_grbg{}", 1, cv2.COLOR_BayerGRBG2RGB),
    **dict.fromkeys(("uyvy", "yuv422"), Encoding("uint8", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), Encoding("uint8", 2, cv2.COLOR_YUV2RGB_YUY2)),
}
ENCODINGS = CAMERA_ENCODINGS | {"32sc1": Encoding("int32", 1), "32fc1": Encoding("float32", 1)}


class Decoder:
    """Turns one topic's `Image` or `CompressedImage` messages into frames. A malformed one is an `InputError`."""

    def __init__(self, config: InputConfig) -> None:
        self._config = config
        self._depth = BitDepth(config.significant_bits)

    def __call__(self, message: Any) -> Image:
        return to_frame(self.picture(message), self._config)

    def picture(self, message: Any) -> Image:
        """The whole picture, neither cropped nor deinterlaced."""
        return self._depth.to_image(_decompressed(message) if hasattr(message, "format") else _converted(message))


def pixels_of(message: Any) -> Array:
    """An `Image` message's values, H x W or H x W x C, unconverted. Where it can, it shares the message's memory."""
    encoding = _encoding_of(message, ENCODINGS)
    width, height, step = message.width, message.height, message.step
    check_size((width, height))
    dtype = np.dtype(encoding.dtype)
    row_bytes = width * encoding.channels * dtype.itemsize
    if step < row_bytes:
        raise InputError(f"step is {step}, but a {message.encoding} row of {width} pixels takes {row_bytes} bytes")
    if len(message.data) < step * (height - 1) + row_bytes:
        raise InputError(f"the data is too short: {len(message.data)} bytes for {height} rows of {step}")
    rows = np.ndarray((height, row_bytes), np.uint8, buffer=message.data, strides=(step, 1))
    stored = np.ascontiguousarray(rows).view(dtype.newbyteorder(">" if message.is_bigendian else "<"))
    pixels = stored.astype(dtype, copy=False)
    return pixels if encoding.channels == 1 else pixels.reshape(height, width, encoding.channels)


def _encoding_of(message: Any, known: dict[str, Encoding]) -> Encoding:
    if message.encoding.lower() not in known:
        raise InputError(f"unknown encoding {message.encoding[:40]!r}")
    return known[message.encoding.lower()]


def _converted(message: Any) -> Array:
    encoding = _encoding_of(message, CAMERA_ENCODINGS)
    pixels = pixels_of(message)
    if encoding.to_rgb is None:
        return pixels
    if encoding.channels == 2 and message.width % 2:
        # Two pixels share their colour, so the last of an odd row borrows the missing half from the pair before.
        return cv2.cvtColor(np.pad(pixels, ((0, 0), (0, 1), (0, 0)), "reflect"), encoding.to_rgb)[:, :-1]
    return cv2.cvtColor(pixels, encoding.to_rgb)


def _decompressed(message: Any) -> Array:
    """image_transport's formats read "rgb8; jpeg compressed bgr8": the camera's encoding, then what was compressed."""
    camera_encoding, _, compression = message.format.lower().partition(";")
    if "compresseddepth" in compression:
        raise InputError("it is a depth image")
    pixels = decode_picture(bytes(message.data))
    original = CAMERA_ENCODINGS.get(camera_encoding.strip())
    if pixels.ndim == 2 and original and original.channels == 1 and original.to_rgb is not None:
        return cv2.cvtColor(pixels, original.to_rgb)  # a Bayer mosaic, compressed as if it were grey
    return pixels
