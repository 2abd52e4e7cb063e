"""The messages of one eye: images, places on the map, targets and regions."""

import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import is_dataclass
from enum import StrEnum
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Points, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Region, Target, Target3D, TargetState
from stitch_inferencer_ros.core.views import Join, Placement, Status, View, is_drawn, undrawn
from stitch_inferencer_ros.io.messages.encodings import pixels_of

Message: TypeAlias = Any
Member = TypeVar("Member", bound=StrEnum)

PACKAGE = "stitch_inferencer_ros"
ENCODING_OF = {("uint8", 3): "rgb8", ("uint8", 2): "mono8", ("float32", 2): "32FC1"}


class Messages:
    """Makes messages of the classes that `lookup` gives for names such as "sensor_msgs/msg/Image".

    Every number is cast, because rclpy sends an int or a NumPy scalar in a float field as garbage.
    """

    def __init__(self, lookup: Callable[[str], Any]) -> None:
        self._lookup = lookup

    def header(self, stamp_ns: int, frame_id: str) -> Message:
        sec, nanosec = divmod(int(stamp_ns), 10**9)
        stamp = self._lookup("builtin_interfaces/msg/Time")(sec=sec, nanosec=nanosec)
        return self._lookup("std_msgs/msg/Header")(stamp=stamp, frame_id=frame_id)

    def image(self, header: Message, pixels: Array) -> Message:
        """RGB, 8-bit grey or float32."""
        data = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8)
        width, height = size_of(pixels)
        message = self._lookup("sensor_msgs/msg/Image")(
            header=header,
            height=height,
            width=width,
            encoding=ENCODING_OF[pixels.dtype.name, pixels.ndim],
            is_bigendian=0,
            step=len(data) // max(height, 1),
            data=array.array("B"),
        )
        return self._filled(message, data)

    def masked_frame(self, header: Message, session: int, sequence: int, image: Image, mask: Mask) -> Message:
        return self._ours("MaskedFrame")(
            header=header,
            session=session,
            sequence=sequence,
            image=self.image(header, image),
            mask=self.image(header, mask),
        )

    def homography(self, header: Message, session: int, frame_sequence: int, view: View) -> Message:
        kind, placement = self._ours("Homography"), view.placement
        return kind(
            header=header,
            session=session,
            epoch=int(placement.epoch),
            sequence=int(placement.sequence),
            frame_sequence=int(frame_sequence),
            time_s=float(placement.time_s),
            status=getattr(kind, placement.status.name),
            frame_width=int(placement.frame_size[0]),
            frame_height=int(placement.frame_size[1]),
            canvas_width=int(placement.canvas_size[0]),
            canvas_height=int(placement.canvas_size[1]),
            roi_width=view.roi.shape[1],
            roi_height=view.roi.shape[0],
            frame_to_map=flat(placement.frame_to_map),
            frame_to_canvas=flat(placement.frame_to_canvas),
            frame_to_roi=flat(view.frame_to_roi),
            frame_to_panorama=flat(placement.frame_to_panorama),
            matches=int(placement.matches),
            inliers=int(placement.inliers),
            residual_px=float(placement.residual_px),
            sharpness=float(placement.sharpness),
        )

    def join(self, homography: Message, join: Join) -> Message:
        return self._ours("Join")(
            header=homography.header,
            session=homography.session,
            epoch=int(join.epoch),
            into_epoch=int(join.into_epoch),
            map_to_map=flat(join.map_to_map),
        )

    def view(self, homography: Message, view: View) -> Message:
        header = homography.header
        return self._ours("View")(
            header=header,
            homography=homography,
            roi=self.image(header, view.roi if is_drawn(view.roi) else view.roi[:0]),
            age=self.image(header, view.age_s),
            mask=self.image(header, view.mask),
        )

    def targets(self, homography: Message, targets: Iterable[Target], stale: bool = False) -> Message:
        """The targets of the frame that this Homography message places."""
        return self._ours("Targets")(
            header=homography.header,
            session=homography.session,
            epoch=homography.epoch,
            sequence=homography.sequence,
            frame_sequence=homography.frame_sequence,
            time_s=homography.time_s,
            frame_width=homography.frame_width,
            frame_height=homography.frame_height,
            stale=stale,
            targets=[self._target(target) for target in targets],
        )

    def target_sigmas(self, targets: Message, sigmas_px: Sequence[float]) -> Message:
        """One sigma for each target of this Targets message."""
        kind = self._ours("TargetSigmas")
        ids, sigmas = np.array([target.id for target in targets.targets], np.uint32), np.array(sigmas_px, np.float64)
        return kind(
            header=targets.header,
            session=targets.session,
            sequence=targets.sequence,
            stale=targets.stale,
            ids=self._sequence(ids),
            sigma_px=self._sequence(sigmas),
        )

    def regions(self, homography: Message, regions: Iterable[Region], stale: bool = False) -> Message:
        return self._ours("Regions")(
            header=homography.header,
            session=homography.session,
            epoch=homography.epoch,
            sequence=homography.sequence,
            stale=stale,
            regions=[self._region(region) for region in regions],
        )

    def polygon(self, corners: Points) -> list[Message]:
        point = self._lookup("geometry_msgs/msg/Point")
        return [point(x=x, y=y, z=0.0) for x, y in np.asarray(corners, float).tolist()]

    def targets_3d(self, left: Message, frame_id: str, targets: Iterable[Target3D], stale: bool = False) -> Message:
        """The targets of the left frame that this Homography or Targets message is about."""
        return self._ours("Targets3D")(
            header=self.header(stamp_ns_of(left.header), frame_id),
            session=left.session,
            epoch=left.epoch,
            sequence=left.sequence,
            stale=stale,
            targets=[self._target_3d(target) for target in targets],
        )

    def _target(self, target: Target) -> Message:
        kind = self._ours("Target")
        return kind(
            id=int(target.id),
            x=float(target.x),
            y=float(target.y),
            width=float(target.width),
            height=float(target.height),
            state=getattr(kind, target.state.name),
            unseen_s=float(target.unseen_s),
        )

    def _region(self, region: Region) -> Message:
        kind = self._ours("Region")
        return kind(
            id=int(region.id),
            polygon=[] if region.polygon is None else self.polygon(region.polygon),
            state=getattr(kind, region.state.name),
            unseen_s=float(region.unseen_s),
            hidden_share=float(region.hidden_share),
        )

    def _target_3d(self, target: Target3D) -> Message:
        kind = self._ours("Target3D")
        x, y, z = map(float, target.position_m)
        return kind(
            id=int(target.id),
            position=self._lookup("geometry_msgs/msg/Point")(x=x, y=y, z=z),
            sigma_m=float(target.sigma_m),
            state=getattr(kind, target.state.name),
            unseen_s=float(target.unseen_s),
            reprojection_error_px=float(target.reprojection_error_px),
        )

    def _sequence(self, values: Array) -> Array | list[float]:
        """A bag's message holds a NumPy array, and rclpy's takes a list."""
        return values if is_dataclass(self._ours("Targets")) else values.tolist()

    def _filled(self, message: Message, data: Array) -> Message:
        if is_dataclass(type(message)):  # a bag's message holds a NumPy array
            message.data = data
        else:  # rclpy would copy one byte by byte
            message.data.frombytes(data.data)
        return message

    def _ours(self, name: str) -> Any:
        return self._lookup(f"{PACKAGE}/msg/{name}")


def stamp_ns_of(header: Message) -> int:
    return header.stamp.sec * 10**9 + header.stamp.nanosec


def placement_of(homography: Message) -> Placement:
    return Placement(
        sequence=homography.sequence,
        epoch=homography.epoch,
        status=member_of(Status, homography, homography.status),
        time_s=homography.time_s,
        frame_size=(homography.frame_width, homography.frame_height),
        canvas_size=(homography.canvas_width, homography.canvas_height),
        frame_to_map=_matrix(homography.frame_to_map),
        frame_to_canvas=_matrix(homography.frame_to_canvas),
        frame_to_panorama=_matrix(homography.frame_to_panorama),
        matches=homography.matches,
        inliers=homography.inliers,
        residual_px=homography.residual_px,
        sharpness=homography.sharpness,
    )


def join_of(join: Message) -> Join:
    return Join(join.epoch, join.into_epoch, _matrix(join.map_to_map))


def view_of(view: Message) -> View:
    roi_size = view.homography.roi_width, view.homography.roi_height
    return View(
        placement=placement_of(view.homography),
        roi=pixels_of(view.roi) if view.roi.height else undrawn(roi_size),
        frame_to_roi=_matrix(view.homography.frame_to_roi),
        age_s=pixels_of(view.age),
        mask=pixels_of(view.mask),
    )


def targets_of(targets: Message) -> tuple[Target, ...]:
    return tuple(
        Target(one.id, one.x, one.y, one.width, one.height, member_of(TargetState, one, one.state), one.unseen_s)
        for one in targets.targets
    )


def regions_of(regions: Message) -> tuple[Region, ...]:
    return tuple(
        Region(
            one.id,
            polygon_of(one.polygon) if len(one.polygon) else None,
            member_of(TargetState, one, one.state),
            one.unseen_s,
            one.hidden_share,
        )
        for one in regions.regions
    )


def polygon_of(corners: Iterable[Message]) -> Points:
    return np.array([(corner.x, corner.y) for corner in corners], float).reshape(-1, 2)


def member_of(kind: type[Member], message: Message, value: int) -> Member:
    """The members have the names of the message's constants."""
    for member in kind:
        if getattr(message, member.name) == value:
            return member
    raise InputError(f"{value} is not a known {kind.__name__}")


def flat(matrices: ArrayLike) -> Array:
    return np.array(matrices, np.float64).ravel()


def _matrix(values: Array) -> Matrix:
    return np.array(values, np.float64).reshape(3, 3)
