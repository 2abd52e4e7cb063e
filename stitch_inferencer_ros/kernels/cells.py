"""The kernels of cells.c."""

from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask, size_of
from stitch_inferencer_ros.core.imaging import pixel_grid, sampled
from stitch_inferencer_ros.kernels.library import given, library, output
from stitch_inferencer_ros.kernels.texture import NEUTRAL

CELL_PX = 4


class Cells(NamedTuple):
    flow: Array  # rows x columns x 2, float32
    confidence: Array  # from 0 to 1
    valid: Array  # bool: whether most of the cell is


def cells_of(dense: Array, valid: Mask, live: Array, earlier: Array) -> Cells:
    """From H x W x 2 flow that leads from one texture to another. Their sides are two whole cells or more."""
    shape, size = valid.shape[:2], size_of(valid)
    grid = shape[0] // CELL_PX, shape[1] // CELL_PX
    if min(grid) < 2 or any(side % CELL_PX for side in shape):
        raise ValueError(f"a flow in {shape} has no whole cells")
    flow, smooth, scratch, weight = (np.empty(grid + depth, np.float32) for depth in ((2,), (2,), (8,), ()))
    flows, smooths, sums, weights = (
        output(cells, np.float32, cells.shape) for cells in (flow, smooth, scratch, weight)
    )
    library.cell_flow(
        given(dense, np.float32, (*shape, 2)), given(valid, np.uint8, shape), sums, flows, smooths, weights
    )
    mostly = weight > 0.5

    # Judged after smoothing: flow that is free to bend makes any two textures look alike.
    moved = sampled(earlier, pixel_grid(size) + cv2.resize(smooth, size), borderValue=(NEUTRAL,))
    library.cell_confidence(given(live, np.uint8, shape), given(moved, np.uint8, shape), flows, smooths, sums, weights)
    return Cells(flow, weight, mostly)
