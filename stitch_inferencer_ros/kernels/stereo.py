"""The kernels of stereo.c."""

import ctypes

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Points
from stitch_inferencer_ros.kernels.library import given, library, output


def compare(left: Array, right: Array, shift: Array, off_line: Array, outlier: float) -> Array:
    """Two textures with an unknown rim, and for each cell of 2 x 2 how far left and down the right one has it.

    Gives 7 x rows x columns sums.
    """
    rows, columns = shift.shape
    sums = np.zeros((7 * rows, columns), np.float32)
    library.compare(
        *(given(texture, np.uint8, (2 * rows, 2 * columns)) for texture in (left, right)),
        *(given(plane, np.float32, shift.shape) for plane in (shift, off_line)),
        ctypes.c_float(outlier),
        output(sums, np.float32, sums.shape),
    )
    return sums.reshape(7, rows, columns)


def blur_alike(values: Array, weights: Array, sigma: float, value_range: float) -> Array:
    """A weighted Gaussian blur of h x w float32 that keeps steps of over `value_range`, and fills small holes."""
    for along_x in (True, False):
        blurred = np.empty((2, *values.shape), np.float32)
        library.blur_alike(
            *(given(plane, np.float32, values.shape) for plane in (values, weights)),
            *map(ctypes.c_float, (sigma, value_range)),
            along_x,
            *(output(plane, np.float32, values.shape) for plane in blurred),
        )
        values, weights = blurred
    return values


def sample_known(source: Array, positions: Points) -> Array:
    """H x W x C float32 at h x w x 2 positions. NaN is unknown, as is all outside, and does not spread."""
    target = np.empty((*positions.shape[:2], source.shape[2]), np.float32)
    library.sample_known(
        given(source, np.float32, (*source.shape[:2], target.shape[2])),
        target.shape[2],
        given(positions, np.float32, (*target.shape[:2], 2)),
        output(target, np.float32, target.shape),
    )
    return target


def match_profiles(own: Array, other: Array, noise: float) -> tuple[Array, Array]:
    """N short and N long strips of colour give N x places scores, and the N scores of perfect matches."""
    count, places = len(own), other.shape[1] - own.shape[1] + 1
    if places < 1 or own.shape[1] < 3:
        raise ValueError(f"strips in {own.shape} have no place along those in {other.shape}")
    scores, perfect = np.empty((count, places), np.float32), np.empty((count, 1), np.float32)
    library.match_profiles(
        *(given(strips, np.uint8, (count, strips.shape[1], 3)) for strips in (own, other)),
        ctypes.c_float(noise),
        *(output(values, np.float32, values.shape) for values in (scores, perfect)),
    )
    return scores, perfect[:, 0]
