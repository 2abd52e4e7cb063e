"""Camera paths. Each maps a frame's index to `frame_to_scene`, a 3 x 3 homography on columns (x, y, 1)."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from stitch_inferencer_ros.core.arrays import Matrix, Size
from stitch_inferencer_ros.core.geometry import centre_of, translation

CameraPath: TypeAlias = Callable[[float], Matrix]


def still(index: float) -> Matrix:
    return np.eye(3)


def straight_pan(step_x_px: float, step_y_px: float = 0.0) -> CameraPath:
    """The same step with every frame, for ever."""
    return lambda index: translation(step_x_px * index, step_y_px * index)


def wandering(size: Size, seed: int) -> CameraPath:
    """Pans, rolls and zooms around the first view, and passes near it every few seconds."""
    random = np.random.default_rng(seed)
    periods_frames = np.array([240, 150, 200, 290]) * random.uniform(0.9, 1.1, 4)
    reach = np.array([0.3 * size[0], 0.2 * size[1], math.radians(8), 0.1]) * random.choice([-1, 1], 4)
    centre = centre_of(size)

    def frame_to_scene(index: float) -> Matrix:
        x, y, roll, log_zoom = reach * np.sin(math.tau * index / periods_frames)
        cos, sin = math.exp(log_zoom) * math.cos(roll), math.exp(log_zoom) * math.sin(roll)
        turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        return translation(centre[0] + x, centre[1] + y) @ turn @ translation(*-centre)

    return frame_to_scene
