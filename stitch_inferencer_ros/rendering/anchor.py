"""Where a canvas lies on the map."""

from collections.abc import Sequence

import numpy as np

from stitch_inferencer_ros.core.arrays import Matrix, Size
from stitch_inferencer_ros.core.geometry import (
    Rect,
    is_distorted,
    landed,
    normalised,
    resizing,
    translation,
)
from stitch_inferencer_ros.rendering.mesh import CELL_PX

# A scrolling canvas moves once the frame comes this close to its edge, in heights or widths of the canvas.
_SCROLL_MARGIN = 0.04


class Anchor:
    """A canvas of three by three frames, with the frame that it was last anchored to upright in the middle."""

    def __init__(self, frame_size: Size, scale: float, scroll: bool, max_rotation_deg: float = 15) -> None:
        width, height = self._frame_size = frame_size
        self.size: Size = (max(1, round(3 * width * scale)), max(1, round(3 * height * scale)))
        self._centred = resizing((3 * width, 3 * height), self.size) @ translation(width, height)
        self._scroll = scroll
        self._max_rotation_deg = max_rotation_deg
        self.map_to_canvas: Matrix = self._centred

    @property
    def centre_to_map(self) -> Matrix:
        """The `frame_to_map` of a frame in the middle. It says where the canvas lies, whatever its scale."""
        return normalised(np.linalg.inv(self.map_to_canvas) @ self._centred)

    def centre_on(self, frame_to_map: Matrix) -> None:
        self.map_to_canvas = normalised(self._centred @ np.linalg.inv(frame_to_map))

    def reanchor(self, frame_to_map: Matrix) -> Matrix | None:
        """If the frame has become distorted, anchor to it. Returns `old_canvas_to_new_canvas`."""
        frame_to_canvas = self.map_to_canvas @ frame_to_map
        if not is_distorted(np.linalg.inv(self._centred) @ frame_to_canvas, self._frame_size, self._max_rotation_deg):
            return None
        self.centre_on(frame_to_map)
        return self._centred @ np.linalg.inv(frame_to_canvas)

    def scroll(self, frame_to_map: Matrix) -> tuple[int, int] | None:
        """If the frame nears the edge, move it towards the middle. Returns the (x, y) shift, a multiple of a cell."""
        if not self._scroll:
            return None
        corners = landed(self.map_to_canvas @ frame_to_map, Rect.of(self._frame_size).vertices)
        x, y = map(_scrolling_px, zip(*corners, strict=True), self.size)
        if not (x or y):
            return None
        self.map_to_canvas = translation(x, y) @ self.map_to_canvas
        return x, y


def _scrolling_px(corners: Sequence[float], side_px: int) -> int:
    """Along one axis. Half way only: most of the map lies behind the frame."""
    if min(min(corners), side_px - max(corners)) >= _SCROLL_MARGIN * side_px:
        return 0
    return CELL_PX * int(((side_px - 1) / 2 - sum(corners) / 4) / 2 / CELL_PX)
