"""How much the stored tissue has suffered since it was last seen."""

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask, Size
from stitch_inferencer_ros.core.geometry import Rect
from stitch_inferencer_ros.core.imaging import sampled
from stitch_inferencer_ros.mapping.layers.field import Field
from stitch_inferencer_ros.rendering.mesh import REDUCTION

# Beyond either, the tissue would be a smear.
_MAX_STRAIN = 1.0
_MAX_REDRAWS = 40


class Wear(Field):
    """At each node, the strain (xx, yy, xy) that redraws have worked into its pixels, and the number of those."""

    def __init__(self, size: Size) -> None:
        super().__init__(size, 4)

    def renew(self, rect: Rect, seen: Mask) -> None:
        """`seen` has a value for each block of `rect`."""
        window = self.window(rect)
        in_blocks = (self.positions(window) - np.array(rect[:2], np.float32)) / REDUCTION
        self.values[window.slices][sampled(seen, in_blocks) > 127] = 0


def worn(values: Array, shift_by_x: Array, shift_by_y: Array) -> tuple[Array, Array]:
    """A `Wear`'s values after one more redraw with these gradients, and their share of what tissue can bear."""
    strain = np.dstack([shift_by_x[..., 0], shift_by_y[..., 1], (shift_by_x[..., 1] + shift_by_y[..., 0]) / 2])
    values = values + np.dstack([strain, strain.any(axis=-1)])  # where nothing has moved, a redraw is a copy
    xx, yy, xy, redraws = np.moveaxis(values, -1, 0)
    largest_strain = np.abs(xx + yy) / 2 + np.hypot((xx - yy) / 2, xy)
    return values, np.maximum(largest_strain / _MAX_STRAIN, redraws / _MAX_REDRAWS)
