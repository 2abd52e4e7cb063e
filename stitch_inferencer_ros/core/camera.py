"""A calibrated camera, and the rays of its pixels."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Matrix, Points, Size
from stitch_inferencer_ros.core.geometry import resizing
from stitch_inferencer_ros.core.imaging import pixel_grid

_UNDISTORTION = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-6)  # OpenCV's default stops pixels short


@dataclass(frozen=True, eq=False)
class Camera:
    """Its axes are x right, y down and z ahead. A *ray* is the (x, y, 1) that a pixel sees."""

    matrix: Matrix  # 3 x 3: from the camera's axes to pixels
    distortion: Array  # in OpenCV's order
    size: Size | None = None  # where the calibration states it
    fisheye: bool = False

    def rays(self, pixels: Points) -> Array:
        """From ... x 2 pixels to ... x 3 rays, as float64."""
        listed = np.asarray(pixels, float).reshape(-1, 1, 2)
        if not listed.size:
            slopes = listed
        elif self.fisheye:
            slopes = cv2.fisheye.undistortPoints(listed, self.matrix, self.distortion)
        else:
            slopes = cv2.undistortPointsIter(listed, self.matrix, self.distortion, np.eye(3), np.eye(3), _UNDISTORTION)
        return np.dstack([slopes, np.ones((len(listed), 1))]).reshape(*np.shape(pixels)[:-1], 3)

    def pixels(self, points: Array) -> Points:
        """From ... x 3 points in front of the camera to ... x 2 pixels, as float64."""
        listed, zero = np.asarray(points, float).reshape(-1, 1, 3), np.zeros(3)
        if not listed.size:
            return np.zeros((*np.shape(points)[:-1], 2))
        project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        return project(listed, zero, zero, self.matrix, self.distortion)[0].reshape(*np.shape(points)[:-1], 2)

    def grid_rays(self, grid: Size) -> Array:
        """rows x columns x 3, float32: the rays of a grid of cells that covers the frame. Cached: read only."""
        return _grid_rays(tuple(self.matrix.flat), tuple(self.distortion.flat), self.size, self.fisheye, grid)


@lru_cache(maxsize=8)  # by value, since each message brings a camera of its own
def _grid_rays(
    matrix: tuple[float, ...], distortion: tuple[float, ...], size: Size, fisheye: bool, grid: Size
) -> Array:
    camera = Camera(np.reshape(matrix, (3, 3)), np.array(distortion), size, fisheye)
    return camera.rays(cv2.transform(pixel_grid(grid), resizing(grid, size)[:2])).astype(np.float32)
