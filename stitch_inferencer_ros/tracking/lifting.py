"""Gives targets and regions their depth: from the left frame's pixels to metres, on the surface."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Points, Size, size_of
from stitch_inferencer_ros.core.geometry import centre_of, resizing, transform
from stitch_inferencer_ros.core.imaging import pixel_grid
from stitch_inferencer_ros.core.rig import Rig, same_rig
from stitch_inferencer_ros.core.saved import Arrays, Saved, under
from stitch_inferencer_ros.core.spatial import PoseEstimate, Region3D, Surface, lost_region, lost_target, moved
from stitch_inferencer_ros.core.targets import FrameTargets, Region, Target, Target3D, TargetState

_Key: TypeAlias = tuple[int, int]  # a region's id and its corner's number, or a target's id and `_TARGET`
_TARGET = -1

_REACH = 5  # cells: how far from a point the surface may be known
_NEAR = 0.8  # cells: the width of the weights
_EDGE = 0.04  # of the depth: a cell that is further from the point's own lies on another organ
_SLOPE = 0.7  # what is assumed of tissue whose depth is not known
_UNSTATED_SIGMA = 0.002  # of the frame's width, where a tracker gives no sigma
_REMEMBERED_SIGMA = 0.01  # of the distance, after a second: tissue moves while it is not seen
_ANYWHERE = 1 / 3  # of the distance: three such sigmas reach back to the camera


class _Place(NamedTuple):
    position_m: Array
    sigma_m: float
    age_s: float  # of its depth

    def moved(self, pose: PoseEstimate) -> "_Place":
        position_m = moved(pose.a_to_b, self.position_m)
        return _Place(position_m, math.hypot(self.sigma_m, pose.sigma_m(position_m)), self.age_s)


class _Held(NamedTuple):
    epoch: int
    in_map: _Place
    time_s: float


class Lifter:
    """Give it the frames in order. A point that leaves the surface keeps its last place in its map's axes."""

    def __init__(self) -> None:
        self._held: dict[_Key, _Held] = {}
        self._rig: Array | None = None  # the `numbers` of the rig whose metres those are
        self._latest = 0.0, 0  # frame's stream time and stamp

    def lift(
        self, marks: FrameTargets, surface: Surface | None, rig: Rig, time_s: float, stamp_ns: int = 0
    ) -> tuple[tuple[Target3D, ...], tuple[Region3D, ...]]:
        """In the left camera's axes. Without a surface, or with a broken rig, all are lost."""
        points = {(target.id, _TARGET): (target.x, target.y, target.sigma_px) for target in marks.targets}
        points |= {
            (region.id, corner): (x, y, region.sigma_px)
            for region in marks.regions
            for corner, (x, y) in enumerate(() if region.polygon is None else region.polygon)
        }
        points = {key: point for key, point in points.items() if math.isfinite(point[0])}
        places, latest_s = {}, self._latest_time_s(time_s, stamp_ns)
        if surface and not surface.depth.fault:
            given = np.reshape(list(points.values()), (-1, 3))
            found = zip(points, *_on_surface(surface, given[:, :2], given[:, 2]), strict=True)
            places = {key: _Place(position, sigma, age) for key, position, sigma, age in found if math.isfinite(sigma)}
            if surface.pose is not None:
                self._hold(marks, places, surface, rig, time_s)
                hidden = (key for key in points if key not in places and key in self._held)
                places |= {
                    key: _recalled(self._held[key], points[key], surface, latest_s)
                    for key in hidden
                    if self._held[key].epoch == marks.epoch
                }
        places = {key: at for key, at in places.items() if at.sigma_m < _ANYWHERE * math.hypot(*at.position_m)}
        off_line_px = surface.depth.off_line_px if surface else math.nan
        targets = tuple(_target_3d(target, places.get((target.id, _TARGET)), off_line_px) for target in marks.targets)
        return targets, tuple(_region_3d(region, places) for region in marks.regions)

    def export(self) -> Arrays:
        """The held points as plain arrays, for a saved map."""
        if self._rig is None or not self._held:
            return {}
        names = [(*key, held.epoch) for key, held in self._held.items()]
        values = [(*place.position_m, place.sigma_m, place.age_s, time_s) for _, place, time_s in self._held.values()]
        return under("held", {"names": np.array(names, np.int64), "values": np.array(values, float), "rig": self._rig})

    @classmethod
    def restored(cls, saved: Saved) -> "Lifter":
        lifter, part = cls(), saved.part("held")
        if "names" in part:
            names = part.array("names", np.int64, None, 3).tolist()
            for (mark_id, corner, epoch), row in zip(names, part.array("values", float, len(names), 6), strict=True):
                lifter._held[mark_id, corner] = _Held(epoch, _Place(row[:3], row[3], row[4]), row[5])
            lifter._rig = part.rig()
        return lifter

    def _latest_time_s(self, time_s: float, stamp_ns: int) -> float:
        """Stream time believes a long pause only on the second frame after it. A sigma cannot wait for that."""
        (before_s, before_ns), self._latest = self._latest, (time_s, stamp_ns)
        return max(time_s, before_s + (stamp_ns - before_ns) / 1e9) if before_ns else time_s

    def _hold(self, marks: FrameTargets, places: dict[_Key, _Place], surface: Surface, rig: Rig, time_s: float) -> None:
        """Keep these places, bring those of joined maps into this one's axes, and drop those of removed marks."""
        listed = {(target.id, True) for target in marks.targets} | {(region.id, False) for region in marks.regions}
        earlier = self._held if same_rig(self._rig, rig.numbers) else {}
        self._held, self._rig = (
            {k: held for k, held in earlier.items() if (k[0], k[1] == _TARGET) in listed},
            rig.numbers,
        )
        for key, (epoch, place, since_s) in self._held.items():
            if epoch in surface.joined:
                self._held[key] = _Held(marks.epoch, place.moved(surface.joined[epoch]), since_s)
        pose = PoseEstimate(surface.camera_to_map, surface.pose_covariance)
        in_map = moved(pose.a_to_b, np.reshape([at.position_m for at in places.values()], (-1, 3)))
        for (key, at), position_m, sigma_m in zip(places.items(), in_map, pose.sigma_m(in_map), strict=True):
            self._held[key] = _Held(marks.epoch, _Place(position_m, math.hypot(at.sigma_m, sigma_m), at.age_s), time_s)


def _recalled(held: _Held, point: tuple[float, float, float], surface: Surface, time_s: float) -> _Place:
    """`point` is its pixel and that pixel's sigma."""
    position_m, sigma_m, age_s = held.in_map.moved(
        PoseEstimate(surface.camera_to_map, surface.pose_covariance).inverse()
    )
    since_s, pixel = time_s - held.time_s, np.array(point[:2])
    doubt_m = _REMEMBERED_SIGMA * math.hypot(*position_m) * math.sqrt(abs(since_s))
    if _inside(pixel, surface.depth.frame_size):  # only its depth is missing
        on_ray = surface.depth.camera.rays(pixel) * position_m[2]
        tracker_m = np.nan_to_num(point[2]) * position_m[2] / surface.depth.camera.matrix[0, 0]
        position_m, doubt_m = on_ray, math.hypot(doubt_m, math.dist(on_ray, position_m), tracker_m)
    return _Place(position_m, math.hypot(sigma_m, doubt_m), age_s + since_s)


def _on_surface(surface: Surface, pixels: Points, sigma_px: Array) -> tuple[Array, Array, Array]:
    """For N pixels: N x 3 positions, their sigmas, and their depths' ages. NaN where the surface is unknown."""
    depth, grid = surface.depth, size_of(surface.depth.z_m)
    cell_px, focal_px = depth.frame_size[0] / grid[0], depth.camera.matrix[0, 0]
    at = transform(resizing(depth.frame_size, grid), pixels).clip(-2 * _REACH, np.add(grid, 2 * _REACH))[:, None]
    cells = np.rint(at) + pixel_grid((2 * _REACH + 1,) * 2).reshape(-1, 2) - _REACH
    index = tuple(np.moveaxis(cells.clip(0, np.subtract(grid, 1)).astype(int), 2, 0)[::-1])
    known = np.isfinite(depth.z_m[index]) & ((cells >= 0) & (cells < grid)).all(axis=2)
    z_m, sigma_m, age_s = (np.where(known, plane[index], 0) for plane in (depth.z_m, depth.sigma_m, surface.age_s))

    # The nearest known cells give the depth. All that the tracker may have meant give its doubt.
    squares = np.where(known, ((cells - at) ** 2).sum(axis=2), 1e6)
    nearest = np.arange(len(pixels)), squares.argmin(axis=1)
    gap, own_m = np.sqrt(squares[nearest]), z_m[nearest][:, None]
    z, sigma = (_mean(plane, squares, _NEAR, np.abs(z_m - own_m) <= _EDGE * own_m) for plane in (z_m, sigma_m))
    sigma_px = np.where(np.isfinite(sigma_px), sigma_px, _UNSTATED_SIGMA * depth.frame_size[0])
    relief = _mean((z_m - z[:, None]) ** 2, squares, np.maximum(sigma_px / cell_px / 1.4, 0.4)[:, None], known)
    unknown_px = np.hypot(cell_px * np.maximum(gap - 1, 0), np.maximum(sigma_px - cell_px * _REACH / 2, 0))
    across = (z / focal_px) ** 2 * (sigma_px**2 + (_SLOPE * unknown_px) ** 2)

    rays = depth.camera.rays(pixels)
    sigma = np.sqrt((sigma**2 + relief) * (rays**2).sum(axis=1) + across)
    youngest_s = np.where(known & (squares <= np.maximum(gap, 2)[:, None] ** 2 + 1e-6), age_s, np.inf).min(axis=1)
    return rays * z[:, None], np.where(known.any(axis=1) & _inside(pixels, depth.frame_size), sigma, np.nan), youngest_s


def _inside(pixels: Points, size: Size) -> Array:
    return np.asarray((np.abs(pixels - centre_of(size)) <= np.divide(size, 2)).all(axis=-1))


def _mean(values: Array, squares: Array, width: float | Array, counted: Array) -> Array:
    """Of each row, with Gaussian weights for the squared distances. The nearest value must be counted."""
    weights = np.exp((squares.min(axis=1, keepdims=True) - squares) / (2 * width**2)) * counted
    return (values * weights).sum(axis=1) / (weights.sum(axis=1) + 1e-30)


def _target_3d(target: Target, place: _Place | None, off_line_px: float) -> Target3D:
    if place is None:
        return lost_target(target.id, target.unseen_s)
    x, y, z = place.position_m.tolist()
    state, unseen_s = _state(target.state, place.age_s), float(max(target.unseen_s, place.age_s))
    return Target3D(target.id, (x, y, z), float(place.sigma_m), state, unseen_s, off_line_px)


def _region_3d(region: Region, places: dict[_Key, _Place]) -> Region3D:
    keys = [] if region.polygon is None else [(region.id, corner) for corner in range(len(region.polygon))]
    if not keys or not all(key in places for key in keys):
        return lost_region(region.id, region.unseen_s)
    positions_m, sigmas_m, ages_s = zip(*(places[key] for key in keys), strict=True)
    state = _state(region.state, min(ages_s)) if region.hidden_share == 0 else region.state
    return Region3D(region.id, np.array(positions_m), float(max(sigmas_m)), state, region.unseen_s, region.hidden_share)


def _state(in_left: TargetState, depth_age_s: float) -> TargetState:
    """It takes both eyes to see a point in 3D."""
    return TargetState.OCCLUDED if in_left is TargetState.VISIBLE and depth_age_s > 0 else in_left
