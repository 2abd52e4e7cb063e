"""How the remembered tissue has moved since it was stored."""

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Matrix, Points, Size
from stitch_inferencer_ros.core.geometry import Rect
from stitch_inferencer_ros.core.motion import Motion
from stitch_inferencer_ros.mapping.layers.field import Field, fade
from stitch_inferencer_ros.rendering.mesh import CELL_PX, projected

_MAX_STRAIN = 0.45  # beyond it, the stored pixels would be stretched noticeably
_PULL_BACK, _NOISE_PX = 0.15, 1.0


class Deformation:
    """The tissue that is now at `p` is stored at `p + shift(p)`.

    Frames are stored through the inverse, so hidden tissue moves with its surroundings without being resampled, and
    blurred, frame after frame.
    """

    def __init__(self, size: Size) -> None:
        self.shift = Field(size, 2)
        self.region: Rect | None = None  # in pixels; outside it there is no shift
        self.largest_shift_px = 0  # around the latest frame

    def stored_at(self, positions: Points) -> Points:
        """From where tissue is now to where it is stored. Both are h x w x 2, float32, in sheet pixels."""
        return positions + self.shift.at(positions) if self.region else positions

    def tissue_at(self, stored_at: Points) -> Points:
        """The inverse of `stored_at`, by fixed-point iteration."""
        positions = stored_at
        for _ in range(4 if self.region else 0):
            positions = stored_at - self.shift.at(positions)
        return positions

    def update(self, window: Rect, motion: Motion, map_to_sheet: Matrix) -> bool:
        """Add one frame's motion inside a window of nodes. Returns whether the strain has become too high."""
        positions = self.shift.positions(window)
        in_frame = projected(np.linalg.inv(map_to_sheet @ motion.frame_to_map), positions)
        steps = motion.at(motion.steps_back(map_to_sheet), in_frame).clip(-4 * CELL_PX, 4 * CELL_PX)
        steps = cv2.medianBlur(steps, 5) * fade(window.size, 6)  # the field would tear around a few nodes that stray
        shift: Points = steps + self.shift.at(positions + steps)
        # On rigid tissue the steps are noise, which must not add up. A real motion soon outgrows this pull.
        pull = 1 - _PULL_BACK * np.exp(-(shift[..., 0] ** 2 + shift[..., 1] ** 2) / _NOISE_PX**2)
        shift *= cv2.merge([pull, pull])
        self.shift.values[window.slices] = shift

        touched = Rect(*(CELL_PX * (edge - 1) for edge in window.grown(1)))
        self.region = touched | (self.region or touched)
        self.largest_shift_px = int(cv2.norm(shift, cv2.NORM_INF)) + 1
        strains = (shift[1:] - shift[:-1], shift[:, 1:] - shift[:, :-1])
        return max(cv2.norm(strain, cv2.NORM_INF) for strain in strains) > _MAX_STRAIN * CELL_PX

    def gradients(self, positions: Points) -> list[Array]:
        """The shift's derivatives by x and by y, at h x w x 2 positions. Each is h x w x 2."""
        steps = np.eye(2, dtype=np.float32) * CELL_PX / 2
        return [(self.shift.at(positions + step) - self.shift.at(positions - step)) / CELL_PX for step in steps]

    def clear(self) -> None:
        self.shift.values[:], self.region, self.largest_shift_px = 0, None, 0
