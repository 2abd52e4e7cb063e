"""The geometry of a calibrated pair of eyes.

Rectified coordinates are those of two ideal cameras that look the same way, with the right one exactly beside the
left: a point has the same y in both, and its x differs by the disparity. They are in pixels of the left camera's
focal length, from the optical axis.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Matrix, Points, Size
from stitch_inferencer_ros.core.camera import Camera
from stitch_inferencer_ros.core.errors import InputError

RIG_SIGMA = 0.009  # of the depth: what real rigs miss against labels and structured light, however well the eyes match
MAX_CENTRE_OFFSET = 0.15  # of the frame; an optical axis further from its middle was calibrated at another size


@dataclass(frozen=True, eq=False)
class RectifiedEye:
    camera: Camera
    eye_to_rectified: Matrix  # a rotation
    focal_px: float

    def rectify(self, pixels: Points) -> Points:
        """From ... x 2 pixels of the frame to rectified coordinates."""
        rays = self.camera.rays(pixels) @ self.eye_to_rectified.T
        return self.focal_px * rays[..., :2] / rays[..., 2:]

    def unrectify(self, points: Points) -> Points:
        """From ... x 2 rectified coordinates to pixels of the frame."""
        rays = np.concatenate([points, np.full_like(points[..., :1], self.focal_px)], axis=-1)
        return self.camera.pixels(rays @ self.eye_to_rectified)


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
    def numbers(self) -> Array:
        """All that its metres depend on, with the baseline first. See `same_rig`."""
        lenses = (part for eye in (self.left_camera, self.right_camera) for part in (eye.matrix, eye.distortion))
        return np.concatenate(
            [np.ravel(part) for part in (np.array(self.baseline_m), self.translation_m, self.rotation, *lenses)]
        )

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


def same_rig(one: Array | None, other: Array) -> bool:
    """Whether two rigs' `numbers` differ by no more than a file rounds them. An unknown rig may be any."""
    return one is None or (one.shape == other.shape and bool((abs(one - other) <= 1e-7 + 1e-5 * abs(other)).all()))
