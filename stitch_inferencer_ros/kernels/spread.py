"""The kernel of spread.c."""

import ctypes

import numpy as np

from stitch_inferencer_ros.core.arrays import Array
from stitch_inferencer_ros.kernels.library import given, library, output


def spread(values: Array, weight: Array, smoothing: float) -> Array:
    """Interpolates h x w (x up to 3) float32 values, premultiplied by their h x w weights, into where those are low."""
    channels = values.size // weight.size
    if channels > 3 or values.shape[:2] != weight.shape:
        raise ValueError(f"cannot spread values in {values.shape} by weights in {weight.shape}")
    filled, scratch = np.empty(values.shape, np.float32), np.empty((1, 16 * weight.size), np.float32)
    library.spread(
        given(values, np.float32, values.shape),
        channels,
        given(weight, np.float32, weight.shape),
        ctypes.c_double(smoothing),
        output(scratch, np.float32, scratch.shape),
        output(filled, np.float32, values.shape),
    )
    return filled
