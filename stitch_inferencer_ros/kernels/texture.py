"""The kernel of texture.c."""

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask
from stitch_inferencer_ros.kernels.library import given, library, output

NEUTRAL = 128  # the value of a texture where there is none


def texture(grey: Array, valid: Mask, window_px: int, contrast_px: int = 0) -> Array:
    """A high-pass of H x W grey, normalised for local brightness: uint8 around `NEUTRAL`, and never 0.

    The light travels with an endoscope, so brightness says nothing of where tissue is. Invalid pixels are neutral,
    so the edge of a tool or of the scope is no feature. The contrast is normalised over windows of `contrast_px`, or
    else over the whole image. Windows are odd, and at most 31 px.
    """
    shape = grey.shape[:2]
    out = np.empty(shape, np.uint8)
    library.texture(
        given(grey, np.uint8, shape),
        given(valid, np.uint8, shape),
        window_px // 2,
        contrast_px // 2,
        *(output(np.empty(shape, dtype), dtype, shape) for dtype in (np.uint32, np.float32)),
        output(out, np.uint8, shape),
    )
    return out
