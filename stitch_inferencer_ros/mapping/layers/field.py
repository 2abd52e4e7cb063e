"""Smooth values over the memory's sheet."""

from functools import lru_cache

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Points, Size, size_of
from stitch_inferencer_ros.core.geometry import Rect
from stitch_inferencer_ros.core.imaging import sampled
from stitch_inferencer_ros.rendering.mesh import CELL_PX, nodes


class Field:
    """A few values at each of the sheet's mesh nodes, zero to begin with. A window is a rectangle of nodes."""

    def __init__(self, size: Size, channels: int) -> None:
        self.nodes = nodes(size)
        self.values = np.zeros((*self.nodes.shape[:2], channels), np.float32)

    def at(self, positions: Points) -> Array:
        """h x w x channels, bilinear, at h x w x 2 float32 positions in sheet pixels."""
        cells = positions * np.float32(1 / CELL_PX) + np.float32(0.5 + 0.5 / CELL_PX)
        return sampled(self.values, cells, borderMode=cv2.BORDER_REPLICATE)

    def window(self, rect: Rect) -> Rect:
        """The nodes that cover a rectangle of sheet pixels."""
        return Rect(*(edge // CELL_PX + 1 for edge in rect)).grown(1) & Rect.of(size_of(self.nodes))

    def positions(self, window: Rect) -> Points:
        return np.ascontiguousarray(self.nodes[window.slices])


@lru_cache(maxsize=16)
def fade(size: Size, steps: int) -> Array:
    """Weights for a window that fall to zero towards its edge: rows x columns x 2. Cached: read only."""
    x, y = (np.minimum(np.arange(n), np.arange(n)[::-1]).clip(max=steps).astype(np.float32) / steps for n in size)
    return cv2.merge([np.outer(y, x)] * 2)
