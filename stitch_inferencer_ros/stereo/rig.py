"""The geometry of a calibrated pair of eyes.

Rectified coordinates are those of two ideal cameras that look the same way, with the right one exactly beside the
left: a point has the same y in both, and its x differs by the disparity. They are in pixels of the left camera's
focal length, from the optical axis. Only points and small patches are ever rectified, never whole frames.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Matrix, Points, Size
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.geometry import centre_of, translation

MAX_CENTRE_OFFSET = 0.15  # of the frame; an optical axis further from its middle was calibrated at another size
UNDISTORTION = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-6)  # OpenCV's default stops pixels short


@dataclass(frozen=True, eq=False)
class Camera:
    matrix: Matrix  # 3 x 3: from the camera's axes (x right, y down, z ahead) to pixels
    distortion: Array  # in OpenCV's order
    size: Size | None = None  # where the calibration states it
    fisheye: bool = False


@dataclass(frozen=True, eq=False)
class RectifiedEye:
    camera: Camera
    eye_to_rectified: Matrix  # a rotation
    focal_px: float

    def rectify(self, pixel: Points) -> Points:
        """One (x, y) pixel of the frame, in rectified coordinates."""
        camera, pixels = self.camera, np.array([[pixel]], float)
        lens = (camera.matrix, camera.distortion, self.eye_to_rectified, np.eye(3))
        if camera.fisheye:
            return self.focal_px * cv2.fisheye.undistortPoints(pixels, *lens[:2], R=lens[2])[0, 0]
        return self.focal_px * cv2.undistortPointsIter(pixels, *lens, UNDISTORTION)[0, 0]

    def unrectify(self, point: Points) -> Points:
        """One rectified (x, y), as a pixel of the frame."""
        ray = self.eye_to_rectified.T @ np.append(point, self.focal_px)
        zero = np.zeros(3)
        pixels, _ = self._lens_model.projectPoints(
            ray[None, None], zero, zero, self.camera.matrix, self.camera.distortion
        )
        return pixels[0, 0]

    def patch(self, image: Image, centre: Points, size: Size, step_px: float, shear: float) -> Image:
        """The rectified image around a rectified point, black outside the frame."""
        shaping = np.array([[1, shear, 0], [0, 1, 0], [0, 0, step_px]])
        rectified_to_patch = translation(*centre_of(size)) @ shaping @ translation(*-centre)
        patch_camera = rectified_to_patch @ np.diag([self.focal_px, self.focal_px, 1]) / step_px
        maps = self._lens_model.initUndistortRectifyMap(
            self.camera.matrix, self.camera.distortion, self.eye_to_rectified, patch_camera, size, cv2.CV_32FC1
        )
        return cv2.remap(image, maps[0], maps[1], cv2.INTER_LINEAR)

    @property
    def _lens_model(self) -> Any:
        return cv2.fisheye if self.camera.fisheye else cv2


@dataclass(frozen=True, eq=False)
class Rig:
    """A point p in the left camera's axes is `rotation @ p + translation_m` in the right one's."""

    left_camera: Camera
    right_camera: Camera
    rotation: Matrix
    translation_m: Array
    source: str  # the file or topics that it came from

    @cached_property
    def baseline_m(self) -> float:
        return float(np.linalg.norm(self.translation_m))

    @cached_property
    def left(self) -> RectifiedEye:
        across = -self.rotation.T @ self.translation_m / self.baseline_m
        down = np.cross([0, 0, 1], across)
        down /= np.linalg.norm(down)
        left_to_rectified = np.stack([across, down, np.cross(across, down)])
        return RectifiedEye(self.left_camera, left_to_rectified, float(self.left_camera.matrix[0, 0]))

    @cached_property
    def right(self) -> RectifiedEye:
        return RectifiedEye(self.right_camera, self.left.eye_to_rectified @ self.rotation.T, self.left.focal_px)

    def position_m(self, left_point: Points, disparity_px: float) -> Array:
        """The (x, y, z), in `left_camera`'s axes, of a rectified left (x, y) with this disparity."""
        return self.left.eye_to_rectified.T @ np.append(left_point, self.left.focal_px) * self.baseline_m / disparity_px

    def disparity_px(self, depth_m: float) -> float:
        return self.left.focal_px * self.baseline_m / depth_m

    def check_sizes(self, left: Size, right: Size) -> None:
        """Refuse a calibration that was made for frames of another size."""
        for eye, camera, size in (("left", self.left_camera, left), ("right", self.right_camera, right)):
            if camera.size not in (None, size):
                made_for = "{} x {}".format(*camera.size or ())
                raise InputError(f"{self.source}: made for {made_for}, but the {eye} frames are {size[0]} x {size[1]}")
        if None in (self.left_camera.size, self.right_camera.size):
            axis = (self.left_camera.matrix[:2, 2] + self.right_camera.matrix[:2, 2]) / 2
            if np.abs(axis / left - 0.5).max() > MAX_CENTRE_OFFSET:
                raise InputError(
                    f"{self.source}: made for frames of another size: its optical axis at ({axis[0]:.0f}, "
                    f"{axis[1]:.0f}) is far from the middle of {left[0]} x {left[1]}"
                )
