"""Reduced, rectified pictures of both eyes, and the way back to the left frame."""

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Points, Size
from stitch_inferencer_ros.core.geometry import centre_of, resizing, transform, translation
from stitch_inferencer_ros.core.imaging import pixel_grid, size_reduced
from stitch_inferencer_ros.core.rig import RectifiedEye, Rig

CELL_PX = 2  # of the working size
_MAX_GROWTH = 1.3  # a wide lens stretches its corners without bound
_GRID = (33, 33)


class Window:
    """The part of one eye's rectified plane that is matched."""

    def __init__(self, eye: RectifiedEye, frame_size: Size, side_px: int, corner: Points, size: Size, step: float):
        """`corner` is its first pixel's centre, and `step` its pixels' size, in rectified coordinates."""
        self.eye, self.corner, self._step = eye, corner, step
        camera, lens_model = eye.camera, cv2.fisheye if eye.camera.fisheye else cv2
        working = resizing(frame_size, size_reduced(frame_size, side_px)) @ camera.matrix
        window = translation(*-corner / step) @ np.diag([eye.focal_px / step, eye.focal_px / step, 1])
        self._maps = lens_model.initUndistortRectifyMap(
            working, camera.distortion, eye.eye_to_rectified, window, size, cv2.CV_16SC2
        )

    def __call__(self, image: Array) -> Array:
        """From the frame at the working size. Zero outside it."""
        return cv2.remap(image, self._maps[0], self._maps[1], cv2.INTER_LINEAR)

    def in_frame(self, points: Points) -> Points:
        """From ... x 2 of its pixels to the frame's."""
        return self.eye.unrectify(self.corner + self._step * points)


class Rectification:
    """Each eye's window covers its own frame. A point of the left one lies `shift` pixels further left in the right."""

    def __init__(self, rig: Rig, left_size: Size, right_size: Size, side_px: int) -> None:
        working_size = size_reduced(left_size, side_px)
        step = left_size[0] / working_size[0]  # frame pixels per working pixel
        (low, high), (right_low, right_high) = _extent(rig.left, left_size), _extent(rig.right, right_size)
        width, height = (2 * CELL_PX * np.ceil((high - low) / step / (2 * CELL_PX)).astype(int)).tolist()
        corner = (low + high) / 2 - step * centre_of((width, height))
        right_corner = corner + np.array([(right_low + right_high - low - high)[0] / 2, 0])
        self.left = Window(rig.left, left_size, side_px, corner, (width, height), step)
        self.right = Window(rig.right, right_size, side_px, right_corner, (width, height), step)
        self.shift_at_infinity = float(right_corner[0] - corner[0]) / step
        self.shift_at_1_m = rig.disparity_px(1.0) / step  # beyond that at infinity

        # For each cell of a grid over the left frame: the window's cell, and its z per metre of rectified depth.
        grid = max(1, round(working_size[0] / CELL_PX)), max(1, round(working_size[1] / CELL_PX))
        pixels = transform(resizing(grid, left_size), pixel_grid(grid))
        self.cells = (((rig.left.rectify(pixels) - corner) / step + 0.5) / CELL_PX - 0.5).astype(np.float32)
        self.z_per_depth = (1 / (rig.left_camera.rays(pixels) @ rig.left.eye_to_rectified[2])).astype(np.float32)


def _extent(eye: RectifiedEye, size: Size) -> tuple[Points, Points]:
    """The least and the greatest rectified (x, y) of a frame."""
    points = eye.rectify(pixel_grid(_GRID) / (np.array(_GRID) - 1) * size - 0.5).reshape(-1, 2)
    middle, reach = points[len(points) // 2], _MAX_GROWTH * np.array(size) / 2
    return np.maximum(points.min(axis=0), middle - reach), np.minimum(points.max(axis=0), middle + reach)
