"""The kernel of perspective.c."""

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask, Matrix, Size
from stitch_inferencer_ros.kernels.library import given, library, output


def seen_through(grey: Array, mask: Mask, image_to_source: Matrix, size: Size) -> tuple[Array, Mask]:
    """Both in the pixels of an image of this size. Outside, the mask is unset."""
    shape = size[::-1]
    new_grey, new_mask = np.zeros((2, *shape), np.uint8)
    if min(grey.shape) >= 2:
        library.seen_through(
            *(given(plane, np.uint8, grey.shape[:2]) for plane in (grey, mask)),
            given(image_to_source.astype(np.float32).reshape(1, 9), np.float32, (1, 9)),
            *(output(plane, np.uint8, shape) for plane in (new_grey, new_mask)),
        )
    return new_grey, new_mask
