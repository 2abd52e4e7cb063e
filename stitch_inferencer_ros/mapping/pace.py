"""Chooses the frames to learn from, by stream time and by the scope's motion."""

import math

import numpy as np

from stitch_inferencer_ros.core.arrays import Matrix, Size
from stitch_inferencer_ros.core.geometry import Rect, landed

_EARLY = 0.9  # of an interval, or the jitter of the stamps would decide


class Pace:
    def __init__(self, frame_size: Size, step: float, eager: int = 0) -> None:
        """After a `step` of the frame's longer side, a frame is due at once. So are the first `eager` frames."""
        self._corners, self._step_px = Rect.of(frame_size).vertices, step * max(frame_size)
        self._time_s, self._from_map = -math.inf, np.eye(3)
        self._eager = eager

    def is_due(self, now_s: float, frame_to_map: Matrix, interval_s: float) -> bool:
        if self._eager > 0 or now_s - self._time_s >= _EARLY * interval_s:
            return True
        moved = zip(landed(self._from_map @ frame_to_map, self._corners), self._corners, strict=True)
        return not all(max(abs(x - left), abs(y - top)) < self._step_px for (x, y), (left, top) in moved)

    def take(self, now_s: float, frame_to_map: Matrix) -> None:
        self._time_s, self._from_map = now_s, np.linalg.inv(frame_to_map)
        self._eager -= 1
