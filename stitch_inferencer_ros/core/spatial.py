"""What stereo gives: depth, the surface, and targets and regions in metres.

A *pose* is a 4 x 4 float64 matrix named `a_to_b`: (x, y, z, 1) in b = a_to_b @ (x, y, z, 1) in a.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from stitch_inferencer_ros.core.arrays import Array, Size, size_of
from stitch_inferencer_ros.core.camera import Camera
from stitch_inferencer_ros.core.imaging import sampled
from stitch_inferencer_ros.core.targets import Target, Target3D, TargetState, Vector

_EDGE = 0.06  # neighbouring cells whose depths differ by this share lie on different organs


def moved(a_to_b: Array, points: Array) -> Array:
    """From ... x 3 points in a to ... x 3 in b."""
    if points.ndim == 3:  # on a grid, OpenCV is several times faster
        return cv2.transform(points, a_to_b[:3])
    return points @ a_to_b[:3, :3].T + a_to_b[:3, 3]


def vector_of(values: ArrayLike | None) -> Vector | None:
    """None unless all three are known."""
    x, y, z = (math.nan,) * 3 if values is None else np.asarray(values, float).tolist()
    return (x, y, z) if math.isfinite(x + y + z) else None


def unknown_pose() -> Array:
    return np.full((4, 4), np.nan)


@dataclass(frozen=True, eq=False)
class PoseEstimate:
    """A pose with its error: a small turn about b's origin and a shift, in radians and metres along b's axes."""

    a_to_b: Array
    covariance: Array = field(default_factory=lambda: np.zeros((6, 6)))

    def __matmul__(self, first: "PoseEstimate") -> "PoseEstimate":
        """Their errors are taken to be independent."""
        return PoseEstimate(self.a_to_b @ first.a_to_b, self.covariance + _carried(first.covariance, self.a_to_b))

    def inverse(self) -> "PoseEstimate":
        b_to_a = np.linalg.inv(self.a_to_b)
        return PoseEstimate(b_to_a, _carried(self.covariance, b_to_a))

    def sigma_m(self, in_b: Array) -> Array:
        """How far off it may have put each of ... x 3 points."""
        turn, both, shift = self.covariance[:3, :3], self.covariance[3:, :3], self.covariance[3:, 3:]
        lever = both[[1, 2, 0], [2, 0, 1]] - both[[2, 0, 1], [1, 2, 0]]
        variance = ((in_b @ (np.trace(turn) * np.eye(3) - turn) + 2 * lever) * in_b).sum(axis=-1) + np.trace(shift)
        return np.sqrt(np.maximum(variance, 0))


def _carried(covariance: Array, a_to_b: Array) -> Array:
    """A pose's covariance, from a's axes into b's."""
    rotation, (x, y, z), adjoint = a_to_b[:3, :3], a_to_b[:3, 3].tolist(), np.zeros((6, 6))
    adjoint[:3, :3] = adjoint[3:, 3:] = rotation
    adjoint[3:, :3] = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ rotation
    return adjoint @ covariance @ adjoint.T


@dataclass(frozen=True, eq=False)
class Depth:
    """The tissue's depth in one left frame, on a grid of cells that covers the frame."""

    camera: Camera  # the left one, with the frame's size
    z_m: Array  # rows x columns, float32: along the camera's z axis; NaN where unknown
    sigma_m: Array  # rows x columns, float32: the confidence, as the standard error of `z_m`; NaN where unknown
    off_line_px: float = math.nan  # how far the right eye's matches lie from their epipolar lines
    fault: str = ""  # what is wrong with the rig or an eye, if anything; no depth is known then

    @property
    def frame_size(self) -> Size:
        assert self.camera.size
        return self.camera.size

    @cached_property
    def points_m(self) -> Array:
        """rows x columns x 3, float32, in the camera's axes; NaN where unknown."""
        return self.camera.grid_rays(size_of(self.z_m)) * cv2.merge([self.z_m] * 3)

    def image(self) -> Array:
        """H x W, float32: `z_m` on the frame's own pixels. No pixel floats between an organ and the one behind it."""
        smooth = cv2.resize(self.z_m, self.frame_size)
        nearest = cv2.resize(self.z_m, self.frame_size, interpolation=cv2.INTER_NEAREST_EXACT)
        on_one_organ = cv2.inRange(np.divide(smooth, nearest), (1 - _EDGE / 2,), (1 + _EDGE / 2,))
        return cv2.copyTo(smooth, on_one_organ, nearest)

    def undistorted_image(self) -> Array:
        """The same, as `camera.pinhole()` sees it."""
        return sampled(self.image(), self.camera.pinhole_sources(), cv2.INTER_NEAREST, borderValue=(math.nan,))


@dataclass(frozen=True, eq=False)
class Surface:
    """The live and the remembered tissue, as one left frame sees it."""

    depth: Depth
    age_s: Array  # rows x columns, float32: the seconds since each depth was measured; 0 is live, infinity unknown
    camera_to_map: Array  # a pose, into the left camera's axes at the start of the epoch; NaN while unknown
    pose_covariance: Array = field(default_factory=lambda: np.zeros((6, 6)))  # as in a `PoseEstimate`
    joined: Mapping[int, PoseEstimate] = field(default_factory=dict)  # by epoch: from the maps that this has taken in

    @property
    def pose(self) -> Array | None:
        """`camera_to_map`, if it is known."""
        return self.camera_to_map if np.isfinite(self.camera_to_map).all() else None

    @property
    def estimate(self) -> PoseEstimate | None:
        return None if self.pose is None else PoseEstimate(self.camera_to_map, self.pose_covariance)


@dataclass(frozen=True, eq=False)
class Cloud:
    """A surface as points."""

    points_m: Array  # N x 3, float32
    normals: Array  # N x 3, float32, of length 1: out of the tissue
    colours: Array  # N x 3, uint8, RGB
    age_s: Array  # N, float32: the seconds since each point was measured
    labels: Array | None = None  # N, uint8: the remembered classes; None without any
    on_map: Array | None = None  # N x 2, float32: where the map has each point
    cells: Array | None = None  # N: where it was made on a grid, each point's column + row * 2**16

    def transformed(self, a_to_b: Array) -> "Cloud":
        pose = a_to_b.astype(np.float32)
        return replace(self, points_m=moved(pose, self.points_m), normals=self.normals @ pose[:3, :3].T)


@dataclass(frozen=True, eq=False)
class Region3D:
    """A region's corners on the tissue. It is lost unless every corner has a place."""

    id: int
    polygon_m: Array | None  # N x 3, the corners in the order given; None when it is lost
    sigma_m: float  # of its least certain corner; NaN when it is lost
    state: TargetState
    unseen_s: float
    hidden_share: float
    area_m2: float = math.nan  # along the surface; NaN while much of it is unknown
    perimeter_m: float = math.nan


@dataclass(frozen=True)
class Instrument3D:
    """Whatever is unknown is None or NaN."""

    id: int
    tip_m: Vector | None = None
    axis: Vector | None = None  # of length 1: along the shaft, towards the tip
    sigma_m: float = math.nan  # of the tip
    clearance_m: float = math.nan  # from the tip to the nearest tissue; 0 if it presses in
    clearance_sigma_m: float = math.nan
    region_clearance_m: Mapping[int, float] = field(default_factory=dict)  # by id: to the nearest of a region's tissue


@dataclass(frozen=True, eq=False)
class Located:
    """Every target, region and instrument of one frame, in the left camera's axes."""

    targets: tuple[Target3D, ...] = ()
    regions: tuple[Region3D, ...] = ()
    camera_to_fixed: Array | None = None  # a pose; None while it is unknown
    camera_frame: str = ""  # the names of the two
    fixed_frame: str = ""
    in_right: tuple[Target, ...] = ()  # the targets in the right frame's pixels
    pose_covariance: Array = field(default_factory=lambda: np.zeros((6, 6)))  # of `camera_to_fixed`
    instruments: tuple[Instrument3D, ...] = ()

    @property
    def targets_fixed(self) -> tuple[Target3D, ...]:
        """The targets in the fixed frame, with the pose's error in their sigmas. They are lost while it is unknown."""
        if self.camera_to_fixed is None:
            return tuple(lost_target(target.id, target.unseen_s) for target in self.targets)
        positions, sigmas = self._fixed(np.reshape([target.position_m for target in self.targets], (-1, 3)))
        return tuple(
            replace(one, position_m=tuple(at), sigma_m=math.hypot(one.sigma_m, sigma), normal=self._turned(one.normal))
            for one, at, sigma in zip(self.targets, positions.tolist(), sigmas, strict=True)
        )

    @property
    def regions_fixed(self) -> tuple[Region3D, ...]:
        """The same for the regions."""
        return tuple(map(self._region_fixed, self.regions))

    @property
    def instruments_fixed(self) -> tuple[Instrument3D, ...]:
        """The same for the instruments. Their clearances need no pose."""
        return tuple(map(self._instrument_fixed, self.instruments))

    def _instrument_fixed(self, one: Instrument3D) -> Instrument3D:
        if self.camera_to_fixed is None or one.tip_m is None:
            return replace(one, tip_m=None, axis=None, sigma_m=math.nan)
        tip_m, sigma_m = self._fixed(np.array(one.tip_m))
        return replace(
            one, tip_m=vector_of(tip_m), axis=self._turned(one.axis), sigma_m=math.hypot(one.sigma_m, sigma_m)
        )

    def _turned(self, direction: Vector | None) -> Vector | None:
        assert self.camera_to_fixed is not None
        return direction and vector_of(self.camera_to_fixed[:3, :3] @ direction)

    def _region_fixed(self, region: Region3D) -> Region3D:
        if self.camera_to_fixed is None or region.polygon_m is None:
            return lost_region(region.id, region.unseen_s)
        polygon_m, sigmas = self._fixed(region.polygon_m)
        return replace(region, polygon_m=polygon_m, sigma_m=math.hypot(region.sigma_m, sigmas.max()))

    def _fixed(self, points_m: Array) -> tuple[Array, Array]:
        assert self.camera_to_fixed is not None
        points_m = moved(self.camera_to_fixed, points_m)
        return points_m, PoseEstimate(self.camera_to_fixed, self.pose_covariance).sigma_m(points_m)


class RobotCheck(StrEnum):
    """How the robot's motion fits the motion that the pictures show."""

    NOT_COMPARED = "not_compared"  # the scope has hardly moved
    PARTLY_COMPARED = "partly_compared"  # it has not turned enough to show a wrong hand-eye transform
    AGREES = "agrees"
    DISAGREES = "disagrees"


class RobotPose(NamedTuple):
    camera_to_base: Array | None  # 4 x 4, in metres
    frame_id: str  # the base's name; empty while it is not known
    problem: str = ""  # why there is no pose
    sigma_m: float = 0.0  # how far off it may put the tissue
    check: RobotCheck = RobotCheck.NOT_COMPARED

    @property
    def estimate(self) -> PoseEstimate | None:
        if self.camera_to_base is None:
            return None
        return PoseEstimate(self.camera_to_base, np.diag([0, 0, 0, 1, 1, 1]) * self.sigma_m**2 / 3)


def lost_target(target_id: int, unseen_s: float) -> Target3D:
    return Target3D(target_id, (math.nan, math.nan, math.nan), math.nan, TargetState.LOST, unseen_s, math.nan)


def lost_region(region_id: int, unseen_s: float) -> Region3D:
    return Region3D(region_id, None, math.nan, TargetState.LOST, unseen_s, 1.0)
