"""The kernel of semi_global.c."""

import numpy as np

from stitch_inferencer_ros.core.arrays import Array
from stitch_inferencer_ros.kernels.library import given, library, output

_LANES = 32
_PATHS = 3


def semi_global(left: Array, right: Array, first: int, count: int) -> Array:
    """For two h x w textures that are 0 where unknown: how far left each pixel lies in the right one.

    As int16, in sixteenths beyond `first`, for `count` shifts. It is -1 where the eyes disagree, or at either end.
    """
    height, columns = left.shape
    width, start = -(-columns // _LANES) * _LANES, first + count - 1
    own, other = np.zeros((height, width), np.uint8), np.zeros((height, width + count - 1), np.uint8)
    own[:, :columns] = left
    shown = right[:, max(-start, 0) : max(width - first, 0)]
    other[:, max(start, 0) : max(start, 0) + shown.shape[1]] = shown
    sums, paths = (
        np.zeros(shape, np.uint8) for shape in ((height + 2, count * width), (2 * _PATHS, (count + 3) * (width + 2)))
    )
    target = np.empty((height, width), np.int16)
    library.semi_global(
        *(given(texture, np.uint8, texture.shape) for texture in (own, other)),
        *(output(array, array.dtype, array.shape) for array in (sums, paths, target)),
    )
    return np.ascontiguousarray(target[:, :columns])
