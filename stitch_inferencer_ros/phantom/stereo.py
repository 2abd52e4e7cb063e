"""A stereo scope over hilly tissue.

The world's axes are the left camera's in the first frame: x right, y down, z forward, in metres.
Pixels are (x, y) in the distorted, unrectified images.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Final, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Points, Size
from stitch_inferencer_ros.core.camera import Camera
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.phantom.instruments import draw_instruments
from stitch_inferencer_ros.phantom.rods import Rod, draw_rod
from stitch_inferencer_ros.phantom.scope import FRAME_RATE_HZ, Exposure, Scope
from stitch_inferencer_ros.phantom.tissue import shared_tissue

LEFT: Final = 0
RIGHT: Final = 1
_DELAY_FRAMES: Final = (0.0, 0.010 * FRAME_RATE_HZ)  # the right eye is exposed 10 ms late
_BASELINE_M: Final = 0.005
_MEAN_DEPTH_M: Final = 0.075
_RELIEF_M: Final = 0.020  # from the lowest valley to the highest hill
_TOOL_DEPTH_M: Final = 0.045


class Eye(NamedTuple):
    """In OpenCV's conventions; the pose takes a point from the left camera's axes to this one's."""

    camera_matrix: Matrix
    distortion: Array
    rotation: Matrix
    translation_m: Array

    def project(self, in_left_m: Array) -> Points:
        """From N x 3 points in the left camera's axes to N x 2 pixels of this eye."""
        turn = cv2.Rodrigues(self.rotation)[0]
        return cv2.projectPoints(in_left_m, turn, self.translation_m, self.camera_matrix, self.distortion)[0][:, 0]


class StereoPhantom:
    """Eyes 5 mm apart, distorted and unrectified, that move 50-100 mm above tissue with 20 mm of relief."""

    def __init__(
        self,
        size: Size = (640, 480),
        seed: int = 0,
        *,
        tools: bool = True,
        scope_radius: float = 0.56,
        rods: Callable[[float], Sequence[Rod]] | None = None,
        relief: Callable[[Array, Array], Array] | None = None,
    ) -> None:
        """Both are in the world's axes. `rods` gives the instruments at a time in frames, in place of the graspers,
        which are flat. `relief` gives the tissue's z for its x and y, in place of the hills.
        """
        self.size = size
        self.eyes = (
            Eye(
                _camera_matrix(size, 0.85, (0.495, 0.505)),
                np.array([-0.12, 0.03, 4e-4, -3e-4, 0]),
                np.eye(3),
                np.zeros(3),
            ),
            Eye(
                _camera_matrix(size, 0.856, (0.52, 0.492)),
                np.array([-0.10, 0.02, -5e-4, 2e-4, 0]),
                cv2.Rodrigues(np.radians([0.4, 1.0, -0.5]))[0],
                np.array([-_BASELINE_M, 5e-5, 8e-5]),
            ),
        )
        self._tissue = shared_tissue(seed, size)
        self._scope = Scope(size, seed, scope_radius)
        self._tools, self._rods, self._relief = tools, rods, relief or self._hills_m
        self._seed = seed
        self._rays: dict[int, Array] = {}
        random = np.random.default_rng(seed)
        self._hill_phases = random.uniform(0, math.tau, 2)
        self._directions = random.choice([-1, 1], 6)

    def frame(self, index: float) -> tuple[Exposure, Exposure]:
        return self._expose(index, LEFT), self._expose(index, RIGHT)

    def frames(self, count: int, *, with_masks: bool = True) -> Iterator[tuple[Frame, Frame]]:
        """The first pairs, as a pipeline takes them."""
        for index in range(count):
            left, right = self.frame(index)
            yield left.as_frame(with_mask=with_masks), right.as_frame(with_mask=with_masks)

    def positions_m(self, points: ArrayLike, index: int, start: int = 0) -> Array:
        """From N x 2 pixels of the left frame `start` to N x 3 points in the left camera's axes at frame `index`."""
        return self._in_left_axes(self._surface_at(np.asarray(points, float), start, LEFT), index)

    def track(self, points: ArrayLike, index: int, start: int = 0, eye: int = LEFT) -> Points:
        """Maps N x 2 pixels of the left frame `start` to one eye's frame `index`, even if they are hidden."""
        in_world_m = self._surface_at(np.asarray(points, float), start, LEFT)
        return self.eyes[eye].project(self._in_left_axes(in_world_m, index + _DELAY_FRAMES[eye]))

    def camera_to_world(self, index: int) -> Array:
        """4 x 4: the left camera's pose."""
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = self._pose(index)
        return pose

    def write_calibration(self, file: Path) -> Path:
        """In SurgT's format: OpenCV's YAML, in millimetres."""
        storage = cv2.FileStorage(".yaml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
        storage.write("R", self.eyes[RIGHT].rotation)
        storage.write("T", 1000 * self.eyes[RIGHT].translation_m[None])
        for number, eye in enumerate(self.eyes, start=1):
            storage.write(f"M{number}", eye.camera_matrix)
            storage.write(f"D{number}", eye.distortion[None])
        file.write_text(storage.releaseAndGetString(), encoding="utf-8")
        return file

    def _expose(self, index: float, eye: int) -> Exposure:
        moment = index + _DELAY_FRAMES[eye]
        px_per_m = self.eyes[LEFT].camera_matrix[0, 0] / _MEAN_DEPTH_M
        tool_m = np.array([[0, 0, _TOOL_DEPTH_M]])
        tool_offset_px = (self.eyes[eye].project(tool_m) - self.eyes[LEFT].project(tool_m))[0]

        def pixel_to_tissue(pixels: Points) -> Points:
            return px_per_m * self._surface_at(pixels.reshape(-1, 2), moment, eye)[:, :2].reshape(pixels.shape)

        draw = partial(draw_instruments, index=moment, seed=self._seed, offset_px=tool_offset_px)
        if self._rods:
            draw = partial(self._draw_rods, self._rods(moment), moment, eye)
        return self._scope.expose(self._tissue, pixel_to_tissue, moment, draw if self._tools else None)

    def _draw_rods(self, rods: Sequence[Rod], moment: float, eye: int, image: Image) -> Mask:
        camera_matrix, distortion, rotation, translation_m = self.eyes[eye]
        if eye not in self._rays:
            rays = Camera(camera_matrix, distortion, self.size).grid_rays(self.size)
            self._rays[eye] = rays / np.linalg.norm(rays, axis=2, keepdims=True)
        mask = np.zeros(image.shape[:2], np.uint8)
        for rod in rods:
            tip_m = rotation @ self._in_left_axes(rod.tip_m, moment) + translation_m
            draw_rod(
                image, mask, self._rays[eye], Rod(tip_m, rotation @ (rod.axis @ self._pose(moment)[0]), rod.radius_m)
            )
        return mask

    def _surface_at(self, pixels: Points, moment: float, eye: int) -> Array:
        """Intersects the rays of N x 2 pixels with the surface, and returns N x 3 world points."""
        camera_matrix, distortion, rotation, translation_m = self.eyes[eye]
        left_to_world, left_centre_m = self._pose(moment)
        eye_to_world = left_to_world @ rotation.T
        centre_m = left_centre_m - eye_to_world @ translation_m
        normalised = cv2.undistortPoints(pixels[:, None], camera_matrix, distortion)[:, 0]
        rays = np.column_stack([normalised, np.ones(len(pixels))]) @ eye_to_world.T
        # Single precision is good to 10 nm here, and its sines are several times faster.
        slope_x, slope_y = (rays[:, :2] / rays[:, 2:]).T.astype(np.float32)
        x_m, y_m, z_m = centre_m.tolist()
        depth_m = np.full_like(slope_x, _MEAN_DEPTH_M)
        for _ in range(12):
            depth_m = self._relief(x_m + slope_x * depth_m, y_m + slope_y * depth_m) - z_m
        return centre_m + rays * (depth_m / rays[:, 2])[:, None]

    def _hills_m(self, x_m: Array, y_m: Array) -> Array:
        first, second = self._hill_phases.tolist()
        hills = np.sin(72 * x_m + 25 * y_m + first) + np.sin(85 * y_m - 30 * x_m + second)
        return _MEAN_DEPTH_M + _RELIEF_M / 4 * hills

    def _pose(self, moment: float) -> tuple[Matrix, Array]:
        """The left camera's 3 x 3 rotation to the world, and its centre (x, y, z) in the world."""
        swing = self._directions * np.sin(math.tau * moment / np.array([230, 160, 280, 190, 250, 210]))
        return cv2.Rodrigues(np.radians([2, 3, 5]) * swing[3:])[0], np.array([0.012, 0.007, 0.011]) * swing[:3]

    def _in_left_axes(self, in_world_m: Array, moment: float) -> Array:
        left_to_world, centre_m = self._pose(moment)
        return (in_world_m - centre_m) @ left_to_world


def _camera_matrix(size: Size, focal: float, centre: tuple[float, float]) -> Matrix:
    """The 3 x 3 K. `focal` is a fraction of the width, and `centre` of the width and the height."""
    return np.array([[focal * size[0], 0, centre[0] * size[0]], [0, focal * size[0], centre[1] * size[1]], [0, 0, 1]])
