"""The kernel of lighting.c."""

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Points
from stitch_inferencer_ros.kernels.library import given, library, output


def relight(image: Image, tissue: Mask, points: Points, stored: bool, log_gain: Array, expected: Array) -> None:
    """Changes h x w x 3 `log_gain` and h x w x 4 `expected`, whose nodes lie at h x w x 2 `points` of the image."""
    nodes = points.shape[:2]
    scratch = np.empty((1, 25 * nodes[0] * nodes[1]), np.float32)
    library.relight(
        given(image, np.uint8, (*tissue.shape, 3)),
        given(tissue, np.uint8, tissue.shape[:2]),
        given(points, np.float32, (*nodes, 2)),
        stored,
        output(scratch, np.float32, scratch.shape),
        output(log_gain, np.float32, (*nodes, 3)),
        output(expected, np.float32, (*nodes, 4)),
    )
