"""How far the tissue moves between the left exposure and the right one."""

from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask, size_of
from stitch_inferencer_ros.core.imaging import eroded, pixel_grid, sampled
from stitch_inferencer_ros.kernels.flow import PATCH_PX, dense_flow
from stitch_inferencer_ros.kernels.texture import NEUTRAL, texture
from stitch_inferencer_ros.stereo.disparity import Picture
from stitch_inferencer_ros.stereo.rectification import CELL_PX

_MIN_OFFSET_S = 0.0005
_MAX_INTERVAL_S = 0.4  # frames further apart say nothing about the present speed
_USUAL_SPEED = 0.1  # widths of the picture in a second
_CORRECTION_SIGMA = 0.25  # of the correction: the speed changes, and stamps are not exact
_MIN_CORRELATION = 0.4
_MIN_SIDE = 32  # cells
_WINDOW = (15, 15)
_MARGIN = 2


class Displacement(NamedTuple):
    """For each cell of the left picture, in its pixels."""

    x: Array
    y: Array
    sigma: Array  # of x


class _Earlier(NamedTuple):
    stamp_ns: int
    texture: Array
    inside: Mask


class ExposureOffset:
    """A pixel of that motion is millimetres of depth. It is measured in the left eye, where the tools are masked."""

    def __init__(self) -> None:
        self._earlier: _Earlier | None = None

    def __call__(self, left: Picture, left_ns: int, right_ns: int) -> Displacement:
        """Without a recent picture of the same tissue to tell the speed, it is zero, with a large sigma."""
        offset_s, (height, width) = (right_ns - left_ns) / 1e9, left.grey.shape
        zero = np.zeros((height // CELL_PX, width // CELL_PX), np.float32)
        speeds = None
        if abs(offset_s) >= _MIN_OFFSET_S and min(zero.shape) >= _MIN_SIDE:
            speeds = self._speeds(left.halved(), left_ns, abs(offset_s))
        if speeds is None:
            return Displacement(zero, zero, zero + _USUAL_SPEED * width * abs(offset_s))
        x, y = cv2.split(speeds * np.float32(CELL_PX * offset_s))
        return Displacement(x, y, _CORRECTION_SIGMA * np.abs(x))

    def _speeds(self, cells: Picture, stamp_ns: int, offset_s: float) -> Array | None:
        """rows x columns x 2, in cells a second."""
        now, earlier = _Earlier(stamp_ns, texture(*cells, 9), eroded(cells.valid, _MARGIN)), self._earlier
        if not (earlier and np.array_equal(now.texture, earlier.texture)):  # a repeat is no news
            self._earlier = now
        # An interval shorter than the offset comes from a jittered stamp, and would inflate the speed.
        if earlier is None or not offset_s < (interval_s := (stamp_ns - earlier.stamp_ns) / 1e9) < _MAX_INTERVAL_S:
            return None
        flow = dense_flow(now.texture, earlier.texture, PATCH_PX)
        shared: Mask = now.inside & earlier.inside
        # Where there is no tissue around, the mean flow takes over.
        weight, mean = cv2.blur(shared.astype(np.float32), _WINDOW) / 255 + 0.02, cv2.mean(flow, shared)
        own = cv2.blur(cv2.copyTo(cv2.subtract(flow, mean), shared), _WINDOW)  # type: ignore[call-overload]
        flow = cv2.add(own / cv2.merge([weight, weight]), mean)  # type: ignore[call-overload]

        moved = sampled(earlier.texture, pixel_grid(size_of(flow)) + flow, borderValue=(NEUTRAL,))
        energy = sum(cv2.norm(one, np.full_like(one, NEUTRAL), cv2.NORM_L2SQR, shared) for one in (now.texture, moved))
        alike = cv2.norm(now.texture, moved, cv2.NORM_L2SQR, shared) < (1 - _MIN_CORRELATION) * energy
        return flow * np.float32(-1 / interval_s) if alike else None
