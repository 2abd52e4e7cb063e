"""The kernel of homography.c."""

import ctypes

import numpy as np

from stitch_inferencer_ros.core.arrays import Matrix, Points
from stitch_inferencer_ros.kernels.library import given, library, output


def refined(homography: Matrix, source: Points, target: Points, tolerance: float) -> Matrix:
    """From a start whose last entry is 1, for two N x 2 sets of points."""
    if not (count := len(source)):
        raise ValueError("a fit needs points")
    entries = np.array(homography, float).reshape(1, 9)
    library.refine_homography(
        given(np.concatenate([source, target], axis=1, dtype=float)[None], float, (1, count, 4)),
        ctypes.c_double(tolerance),
        output(np.empty((1, count)), float, (1, count)),
        output(entries, float, (1, 9)),
    )
    return entries.reshape(3, 3)
