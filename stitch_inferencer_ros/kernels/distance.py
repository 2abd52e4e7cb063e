"""The kernel of distance.c."""

import math

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask
from stitch_inferencer_ros.kernels.library import given, library, output

MAX_REACH_PX = 127


def distance_inside(mask: Mask, reach_px: float) -> Array:
    """H x W, float32: from each pixel to the nearest unset one, or the next whole `reach_px` if that is less."""
    shape = mask.shape[:2]
    distance = np.empty(shape, np.float32)
    library.distance_inside(
        given(mask, np.uint8, shape),
        min(max(math.ceil(reach_px), 1), MAX_REACH_PX),
        output(np.empty(shape, np.uint8), np.uint8, shape),
        output(distance, np.float32, shape),
    )
    return distance
