"""Small image operations that several stages share."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Points, Size, capped, size_of

COLOUR_LEVELS = 16
COLOUR_BINS = COLOUR_LEVELS**3


def reduced(image: Array, max_side_px: int) -> Array:
    """The image with its longer side at most this. Halving is as clean as area averaging, and far faster."""
    while _is_halved(size_of(image), max_side_px):
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    size = capped(size_of(image), max_side_px)
    return image if size == size_of(image) else cv2.resize(image, size)


def size_reduced(size: Size, max_side_px: int) -> Size:
    """What `reduced` makes of an image of this size."""
    return capped(size_halved(size, max_side_px), max_side_px)


def size_halved(size: Size, max_side_px: int) -> Size:
    """The same, before its last step."""
    while _is_halved(size, max_side_px):
        size = size[0] // 2, size[1] // 2
    return size


def _is_halved(size: Size, max_side_px: int) -> bool:
    return max(size) >= 1.8 * max_side_px and min(size) >= 2


def reduced_mask(mask: Mask, max_side_px: int) -> Mask:
    """255 where the mask was 255 throughout, at the size that `reduced` gives."""
    return cv2.threshold(reduced(mask, max_side_px), 254, 255, cv2.THRESH_BINARY)[1]


def mask_at(mask: Mask, size: Size) -> Mask:
    """The same, at any size."""
    mask = reduced(mask, max(size))
    return cv2.threshold(mask if size_of(mask) == size else cv2.resize(mask, size), 254, 255, cv2.THRESH_BINARY)[1]


def where_equal(image: Array, value: int) -> Mask:
    return cv2.inRange(image, (value,), (value,))


def where_black(image: Image) -> Mask:
    black = np.zeros(3, np.uint8)
    return cv2.inRange(image, black, black)


def where_nonzero(image: Array) -> Mask:
    return cv2.threshold(image, 0, 255, cv2.THRESH_BINARY)[1]


@lru_cache(maxsize=16)
def pixel_grid(size: Size) -> Points:
    """H x W x 2, float32: each pixel's own (x, y). Cached: read only."""
    return np.stack(np.meshgrid(*map(np.arange, size)), axis=-1).astype(np.float32)


def sampled(image: Array, points: Points, interpolation: int = cv2.INTER_LINEAR, **border: Any) -> Array:
    """H x W (x C) at h x w x 2 float32 points gives h x w (x C). Zero outside, unless `border` says otherwise."""
    return cv2.remap(image, points, None, interpolation, **border)  # type: ignore[call-overload]


@lru_cache(maxsize=32)
def _square(radius_px: int) -> Mask:
    return np.ones((2 * radius_px + 1,) * 2, np.uint8)


def eroded(mask: Mask, radius_px: int) -> Mask:
    """Erosion by a square. Everything outside the image counts as unset."""
    return cv2.erode(mask, _square(radius_px), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))


def dilated(mask: Mask, radius_px: int) -> Mask:
    return cv2.dilate(mask, _square(radius_px))


def opened(image: Array, radius_px: int) -> Array:
    """Without the bright spots and lines into which a square of this radius does not fit."""
    return cv2.morphologyEx(image, cv2.MORPH_OPEN, _square(radius_px))


def touching(regions: Mask, seeds: Mask) -> Mask:
    """The connected regions that hold a seed."""
    count, found = cv2.connectedComponents(regions)
    labels = np.asarray(found, np.int32)
    values = np.zeros(count, np.uint8)
    values[labels[(seeds & regions) > 0]] = 255
    return values.take(labels)


def at_most(values: Array, limit: float) -> Mask:
    """For H x W values that are not negative."""
    return cv2.inRange(values, (0,), (limit,))


def difference(one: Image, other: Image) -> Array:
    """H x W, uint8: in the channel that differs most."""
    red, green, blue = cv2.split(cv2.absdiff(one, other))
    return cv2.max(cv2.max(red, green), blue)


def detail_share(grey: Array, valid: Mask) -> float:
    """The mean absolute Laplacian of the valid pixels, as a share of their brightness."""
    inside = eroded(valid, 2)
    detail = cv2.norm(cv2.Laplacian(grey, cv2.CV_16S), cv2.NORM_L1, inside)
    return detail / max(cv2.norm(grey, cv2.NORM_L1, inside), 1)


def colour_bins(image: Image) -> Array:
    """H x W: each pixel's index into a flat histogram with `COLOUR_LEVELS` in each channel."""
    red, green, blue = cv2.split(image // (256 // COLOUR_LEVELS))
    return (red * COLOUR_LEVELS + green).astype(np.uint16) * COLOUR_LEVELS + blue
