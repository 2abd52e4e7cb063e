"""Reduces, crops and deinterlaces a camera's or file's picture into the frame that the pipeline works on."""

import math
from collections import deque

import cv2
import numpy as np

from stitch_inferencer_ros.config.input import InputConfig
from stitch_inferencer_ros.core.arrays import Array, Image, Size, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import MAX_PIXELS
from stitch_inferencer_ros.core.geometry import Rect

MAX_SIDE_PX = 10240  # the canvas is three frames wide, and OpenCV warps nothing over 32767 pixels
SENSOR_DEPTHS = (10, 12, 14, 16)
REMEMBERED_FRAMES = 300


class BitDepth:
    """Reduces one camera's pictures to 8-bit RGB.

    Sensors fill only the low bits of 16, and no header says how many. It is estimated over recent frames, because
    one dark frame looks like a bright one with fewer bits.
    """

    def __init__(self, significant_bits: int = 0) -> None:
        self._stated_bits = significant_bits
        self._recent_bits: deque[int] = deque(maxlen=REMEMBERED_FRAMES)
        self._shape: tuple[int, ...] = ()

    def to_image(self, pixels: Array) -> Image:
        """`pixels` is grey or RGB, of 8 or 16 bits."""
        if pixels.dtype != np.uint8:
            bits = self._stated_bits or self._bits_in_use(pixels)
            pixels = np.minimum(pixels >> (bits - 8), 255).astype(np.uint8)
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels

    def _bits_in_use(self, pixels: Array) -> int:
        if pixels.shape != self._shape:  # the camera changed its mode
            self._shape = pixels.shape
            self._recent_bits.clear()
        needed = int(pixels.max()).bit_length()
        self._recent_bits.append(min(depth for depth in SENSOR_DEPTHS if depth >= needed))
        return max(self._recent_bits)


def check_size(size: Size) -> None:
    """Call this with the size that a header states, before any pixel is allocated."""
    width, height = size
    if width < 1 or height < 1:
        raise InputError(f"the picture is empty ({width} x {height})")
    if width * height > MAX_PIXELS:
        raise InputError(f"the picture is {width} x {height}, which is over the 8K limit of {MAX_PIXELS} pixels")
    if max(size) > MAX_SIDE_PX:
        raise InputError(f"the picture is {width} x {height}, and no side may be over {MAX_SIDE_PX} pixels")


def to_frame(picture: Image, config: InputConfig) -> Image:
    image = cut(picture, config)
    return _deinterlaced(image) if config.deinterlace else image


def cut(pixels: Array, config: InputConfig) -> Array:
    """The configured part and crop of a picture, or of a mask of it."""
    return np.ascontiguousarray(pixels[frame_rect(size_of(pixels), config).slices])


def frame_rect(picture_size: Size, config: InputConfig) -> Rect:
    part = _part_of(picture_size, config.part)
    left, top, width, height = config.crop
    right = left + width if width else part.size[0]
    bottom = top + height if height else part.size[1]
    crop = Rect(left, top, right, bottom).moved(part.left, part.top)
    if crop.empty or crop & part != crop:
        raise InputError(f"input.crop: {list(config.crop)} does not fit in {part.size[0]} x {part.size[1]} pixels")
    return crop


def _part_of(size: Size, part: str) -> Rect:
    """Both halves of an odd size are equal: the middle line belongs to neither."""
    width, height = size
    return {
        "whole": Rect.of(size),
        "left": Rect(0, 0, width // 2, height),
        "right": Rect(math.ceil(width / 2), 0, width, height),
        "top": Rect(0, 0, width, height // 2),
        "bottom": Rect(0, math.ceil(height / 2), width, height),
    }[part]


def _deinterlaced(image: Image) -> Image:
    field = image[::2]
    next_rows = np.concatenate([field[1:], field[-1:]])
    progressive = image.copy()
    progressive[1::2] = cv2.addWeighted(field, 0.5, next_rows, 0.5, 0)[: len(image) // 2]
    return progressive
