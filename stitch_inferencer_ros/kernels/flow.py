"""The kernel of flow.c."""

import math

import numpy as np

from stitch_inferencer_ros.core.arrays import Array
from stitch_inferencer_ros.kernels.library import given, library, output

PATCH_PX = 8

_PLANES, _MARGIN_PX, _PATCH_FLOATS = 7, PATCH_PX + 1, 14
_COARSEST_PATCHES = 4  # along the longer side


def dense_flow(one: Array, other: Array, spacing_px: int) -> Array:
    """h x w x 2, float32: from each pixel of one grey picture to its place in the other.

    Patches lie `spacing_px` apart, which is at most their side.
    """
    height, width = shape = one.shape
    if min(shape) < PATCH_PX or not 0 < spacing_px <= PATCH_PX:
        raise ValueError(f"patches that lie {spacing_px} px apart do not cover a picture in {shape}")
    halvings = min(round(math.log2(max(shape) / PATCH_PX / _COARSEST_PATCHES)), int(math.log2(min(shape) / PATCH_PX)))
    levels = max(halvings, 0) + 1
    floats = _PLANES * sum(((width >> k) + 2 * _MARGIN_PX) * ((height >> k) + 2 * _MARGIN_PX) for k in range(levels))
    floats += _PATCH_FLOATS * (width // spacing_px + 1) * (height // spacing_px + 1)
    flow = np.empty((*shape, 2), np.float32)
    library.dense_flow(
        given(one, np.uint8, shape),
        given(other, np.uint8, shape),
        levels,
        spacing_px,
        output(np.empty((1, floats), np.float32), np.float32, (1, floats)),
        output(flow, np.float32, flow.shape),
    )
    return flow
