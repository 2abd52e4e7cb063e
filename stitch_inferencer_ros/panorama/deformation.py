"""How the remembered tissue has moved since it was stored."""

import cv2
import numpy as np

from stitch_inferencer_ros.arrays import Array, Mask, Matrix, Points, Size, size_of
from stitch_inferencer_ros.geometry import Rect
from stitch_inferencer_ros.imaging import eroded, texture
from stitch_inferencer_ros.panorama.field import Field, fade, spread
from stitch_inferencer_ros.panorama.mesh import CELL_PX, projected

_MAX_STRAIN = 0.3  # beyond it, the stored pixels would be stretched noticeably
_SMOOTHING = 0.3


class Deformation:
    """The tissue that is now at `p` is stored at `p + shift(p)`.

    Frames are stored through the inverse, so hidden tissue moves with its surroundings without being resampled, and
    blurred, frame after frame.
    """

    def __init__(self, size: Size) -> None:
        self.shift = Field(size, 2)
        self.region: Rect | None = None  # in pixels; outside it there is no shift
        self.largest_shift_px = 0  # around the latest frame
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._dis.setFinestScale(0)

    def stored_at(self, positions: Points) -> Points:
        return positions + self.shift.at(positions) if self.region else positions

    def tissue_at(self, stored_at: Points) -> Points:
        positions = stored_at
        for _ in range(4 if self.region else 0):
            positions = stored_at - self.shift.at(positions)
        return positions

    def update(self, window: Rect, live: Array, remembered: Array, shared: Mask, image_to_sheet: Matrix) -> bool:
        """Takes grey images of a reduced frame, and where both show tissue. Returns whether the strain is too high."""
        if min(size_of(live)) < 32:
            return False
        positions = self.shift.positions(window)
        in_image = projected(np.linalg.inv(image_to_sheet), positions)
        flow, weight = self._flow(live, remembered, shared, in_image)
        steps = projected(image_to_sheet, in_image + flow) - positions
        steps = spread(steps.clip(-4 * CELL_PX, 4 * CELL_PX) * weight[..., None], weight, _SMOOTHING) * fade(
            window.size, 6
        )
        shift = self.shift.values[window.slices] = steps + self.shift.at(positions + steps)

        touched = Rect(*(CELL_PX * (edge - 1) for edge in window.grown(1)))
        self.region = touched | (self.region or touched)
        self.largest_shift_px = int(np.abs(shift).max()) + 1
        return max(np.abs(np.diff(shift, axis=axis)).max() for axis in (0, 1)) > _MAX_STRAIN * CELL_PX

    def clear(self) -> None:
        self.shift.values[:], self.region, self.largest_shift_px = 0, None, 0

    def _flow(self, live: Array, remembered: Array, shared: Mask, points: Points) -> tuple[Array, Array]:
        """From each point to where the memory shows its tissue, and how far that can be trusted."""
        flow = self._dis.calc(texture(live, shared, 9), texture(remembered, shared, 9), None)  # type: ignore[call-overload]
        trust = cv2.boxFilter(eroded(shared, 2), cv2.CV_32F, (3, 3)) / 255
        x, y = cv2.split(points)
        return cv2.remap(flow, x, y, cv2.INTER_LINEAR), cv2.remap(trust, x, y, cv2.INTER_LINEAR)
