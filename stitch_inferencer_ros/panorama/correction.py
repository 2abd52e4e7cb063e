"""How the memory differs from the tissue as it is now."""

import cv2
import numpy as np

from stitch_inferencer_ros.arrays import Array, Matrix, Points, Size
from stitch_inferencer_ros.geometry import Rect, transform
from stitch_inferencer_ros.panorama.mesh import CELL_PX, Mesh, nodes, projected
from stitch_inferencer_ros.panorama.residual import Residual

MAX_LOG_GAIN = 0.68  # just under a factor of two
# Beyond these the stored pixels would be stretched or clipped noticeably.
_MAX_STRAIN = 0.3
_SETTLE_LOG_GAIN = 0.45


class Correction:
    """A smooth shift and gain between the stored pixels and the tissue.

    The tissue at `p` is stored at `p + shift(p)`, and looks `gain(p)` times as bright. Frames are stored through the
    inverse, so hidden tissue moves and changes light with its surroundings without being resampled frame after frame.
    """

    def __init__(self, size: Size) -> None:
        self._nodes = nodes(size)
        self.field = np.zeros((*self._nodes.shape[:2], 5), np.float32)  # the shift, then the log of the gain
        self.region: Rect | None = None  # outside it, the field is zero
        self.strained = False
        self.largest_shift_px = 0  # around the latest frame

    def reading(self, positions: Points, size: Size, relit: bool = True) -> Mesh:
        """The mesh that shows the tissue at these positions."""
        if self.region is None:
            return Mesh(size, positions)
        here = self._at(positions)
        return Mesh(size, positions + here[..., :2], np.exp(here[..., 2:]) if relit else None)

    def writing(self, stored_at: Points, tissue_to_frame: Matrix, size: Size) -> Mesh:
        """The mesh that fetches from a frame what belongs at these stored positions."""
        if self.region is None:
            return Mesh(size, projected(tissue_to_frame, stored_at))
        here = self._at(stored_at)
        for _ in range(3):
            here = self._at(stored_at - here[..., :2])
        return Mesh(size, projected(tissue_to_frame, stored_at - here[..., :2]), np.exp(-here[..., 2:]))

    def absorb(self, residual: Residual, frame_to_tissue: Matrix) -> None:
        reach = Rect.around(transform(frame_to_tissue, residual.reach.corners))
        window = Rect(*(edge // CELL_PX + 1 for edge in reach)).grown(1) & Rect.of(self.field.shape[1::-1])
        if min(window.size) < 2:
            return
        positions, field = np.ascontiguousarray(self._nodes[window.slices]), self.field[window.slices]
        in_frame = projected(np.linalg.inv(frame_to_tissue), positions)
        flow, log_gain, weight = residual.at(in_frame)

        step = (projected(frame_to_tissue, in_frame + flow) - positions).clip(-4 * CELL_PX, 4 * CELL_PX) * weight
        field[..., :2] = step + self._at(positions + step)[..., :2]
        field[..., 2:] += weight * (log_gain.clip(-MAX_LOG_GAIN, MAX_LOG_GAIN) - field[..., 2:])

        touched = Rect(*(CELL_PX * (edge - 1) for edge in window.grown(1)))
        self.region = touched | (self.region or touched)
        self.largest_shift_px = int(np.abs(field[..., :2]).max()) + 1
        strain = max(np.abs(np.diff(field[..., :2], axis=axis)).max() for axis in (0, 1)) / CELL_PX
        self.strained = strain > _MAX_STRAIN or residual.largest_log_gain > _SETTLE_LOG_GAIN

    def clear(self) -> None:
        self.field[:], self.region, self.strained, self.largest_shift_px = 0, None, False, 0

    def _at(self, positions: Points) -> Array:
        cells = (positions + 0.5) / CELL_PX + 0.5
        return cv2.remap(self.field, cells, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
