"""The messages that carry a `SensedFrame` and a `MappedFrame` from one node's process to the next."""

from collections.abc import Mapping
from dataclasses import replace

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array
from stitch_inferencer_ros.core.camera import Camera
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.core.motion import Motion
from stitch_inferencer_ros.core.records import MappedFrame, Pairing
from stitch_inferencer_ros.core.rig import Rig
from stitch_inferencer_ros.core.spatial import Depth, PoseEstimate, RobotCheck, RobotPose, Surface
from stitch_inferencer_ros.core.views import Framing
from stitch_inferencer_ros.io.messages.codec import Message, flat, join_of, stamp_ns_of, view_of
from stitch_inferencer_ros.io.messages.encodings import pixels_of
from stitch_inferencer_ros.io.messages.measures import MeasureMessages
from stitch_inferencer_ros.io.messages.spatial import cloud_of

NO_PICTURE = np.zeros((0, 0, 3), np.uint8)  # the third stage reads only the view, so no other picture is sent to it


class StageMessages(MeasureMessages):
    def sensed_frame(self, masked_frame: Message, pairing: Pairing, depth: Depth | None) -> Message:
        depths = [self._depth(masked_frame.header, depth)] if depth else []
        return self._ours("SensedFrame")(frame=masked_frame, pairing=self._pairing(pairing), depth=depths)

    def mapped_frame(self, homography: Message, mapped: MappedFrame) -> Message:
        header, view = homography.header, mapped.view
        message = self._ours("MappedFrame")(
            view=self.view(homography, view),
            sigma_px=float(view.placement.sigma_px),
            join=[self.join(homography, view.placement.join)] if view.placement.join else [],
            pairing=[self._pairing(mapped.pairing)] if mapped.pairing else [],
            surface=[self._surface(header, view.surface)] if view.surface else [],
            robot_pose=[self._robot_pose(mapped.robot_pose)] if mapped.robot_pose else [],
            cloud=[self.cloud(header, mapped.cloud)] if mapped.cloud else [],
            **_joined(view.placement.joined),
        )
        if view.medium is not None:
            message.medium = [self.image(header, view.medium)]
        if view.wide:
            message.wide, message.frame_to_wide = [self.image(header, view.wide.image)], flat(view.wide.frame_to_image)
        if mapped.cloud and mapped.cloud.on_map is not None and len(mapped.cloud.on_map):
            message.cloud_on_map = [self.image(header, mapped.cloud.on_map)]
        if motion := view.motion:
            message.motion = [self.image(header, plane) for plane in (*cv2.split(motion.flow), motion.confidence)]
            message.previous_sequence, message.previous_to_map = motion.previous_sequence, flat(motion.previous_to_map)
        return message

    def _pairing(self, pairing: Pairing) -> Message:
        message = self._ours("Pairing")(problem=pairing.problem)
        if pairing.right_stamp_ns is not None:
            message.right_header = [self.header(pairing.right_stamp_ns, pairing.right_frame_id)]
            message.pictures = [self.image(message.right_header[0], picture) for picture in pairing.pictures or ()]
        if rig := pairing.rig:
            message.cameras = [self._camera(rig.left_camera), self._camera(rig.right_camera)]
            message.rotation, message.translation_m = flat(rig.rotation), flat(rig.translation_m)
        return message

    def _robot_pose(self, robot: RobotPose) -> Message:
        pose = [] if robot.camera_to_base is None else flat(robot.camera_to_base).tolist()
        fields = {"camera_to_base": pose, "sigma_m": float(robot.sigma_m), "check": robot.check.value}
        return self._ours("RobotPose")(**robot._asdict() | fields)

    def _camera(self, camera: Camera) -> Message:
        width, height = map(int, camera.size or (0, 0))
        lens = {"matrix": flat(camera.matrix), "distortion": flat(camera.distortion).tolist()}
        return self._ours("Camera")(width=width, height=height, fisheye=bool(camera.fisheye), **lens)

    def _depth(self, header: Message, depth: Depth) -> Message:
        return self._ours("Depth")(
            camera=self._camera(depth.camera),
            z_m=self.image(header, depth.z_m),
            sigma_m=self.image(header, depth.sigma_m),
            off_line_px=float(depth.off_line_px),
            fault=depth.fault,
        )

    def _surface(self, header: Message, surface: Surface) -> Message:
        return self._ours("Surface")(
            depth=self._depth(header, surface.depth),
            age_s=self.image(header, surface.age_s),
            camera_to_map=flat(surface.camera_to_map),
            pose_covariance=flat(surface.pose_covariance),
            joined_covariances=flat([pose.covariance for pose in surface.joined.values()]).tolist(),
            **_joined({epoch: pose.a_to_b for epoch, pose in surface.joined.items()}),
        )


def mapped_frame_of(message: Message) -> MappedFrame:
    view, header = view_of(message.view), message.view.header
    join, surface = next(map(join_of, message.join), None), next(map(_surface_of, message.surface), None)
    placement, motion = (
        replace(view.placement, sigma_px=message.sigma_px, join=join, joined=_joined_of(message, 3)),
        None,
    )
    if message.motion:
        x, y, confidence = map(pixels_of, message.motion)
        frames = placement.sequence, placement.frame_to_map, message.previous_sequence
        motion = Motion(
            cv2.merge([x, y]), confidence, placement.frame_size, *frames, message.previous_to_map.reshape(3, 3)
        )
    medium = next(map(pixels_of, message.medium), None)
    wide = next((Framing(pixels_of(image), message.frame_to_wide.reshape(3, 3)) for image in message.wide), None)
    # A cloud has more points than a picture may have rows, so this is not read as one.
    on_map = next((np.frombuffer(rows.data, np.float32).reshape(-1, 2) for rows in message.cloud_on_map), None)
    return MappedFrame(
        Frame(NO_PICTURE, stamp_ns_of(header), frame_id=header.frame_id),
        replace(view, placement=placement, motion=motion, surface=surface, wide=wide, medium=medium),
        NO_PICTURE,
        next(map(pairing_of, message.pairing), None),
        robot_pose=next(map(_robot_pose_of, message.robot_pose), None),
        cloud=next((replace(cloud_of(points), on_map=on_map) for points in message.cloud), None),
    )


def pairing_of(message: Message) -> Pairing:
    rig = None
    if message.cameras:
        left, right = map(_camera_of, message.cameras)
        rig = Rig(left, right, message.rotation.reshape(3, 3), message.translation_m, "the rig")
    for header in message.right_header:
        pictures = (pixels_of(message.pictures[0]), pixels_of(message.pictures[-1])) if message.pictures else None
        return Pairing(rig, stamp_ns_of(header), header.frame_id, message.problem, pictures)
    return Pairing(rig, problem=message.problem)


def depth_of(message: Message) -> Depth:
    z_m, sigma_m = pixels_of(message.z_m), pixels_of(message.sigma_m)
    if z_m.shape != sigma_m.shape:
        raise InputError("expected one sigma for each depth")
    return Depth(_camera_of(message.camera), z_m, sigma_m, message.off_line_px, message.fault)


def _robot_pose_of(message: Message) -> RobotPose:
    pose = np.reshape(message.camera_to_base, (4, 4)) if len(message.camera_to_base) else None
    return RobotPose(pose, message.frame_id, message.problem, message.sigma_m, RobotCheck(message.check))


def _camera_of(message: Message) -> Camera:
    size = (message.width, message.height) if message.width else None
    return Camera(message.matrix.reshape(3, 3), np.array(message.distortion), size, message.fisheye)


def _surface_of(message: Message) -> Surface:
    joins = zip(_joined_of(message, 4).items(), np.reshape(message.joined_covariances, (-1, 6, 6)), strict=False)
    return Surface(
        depth_of(message.depth),
        pixels_of(message.age_s),
        message.camera_to_map.reshape(4, 4),
        message.pose_covariance.reshape(6, 6),
        {epoch: PoseEstimate(pose, covariance) for (epoch, pose), covariance in joins},
    )


def _joined(by_epoch: Mapping[int, Array]) -> dict[str, list[int] | list[float]]:
    return {"joined_epochs": list(by_epoch), "joined_to_map": flat(list(by_epoch.values())).tolist()}


def _joined_of(message: Message, side: int) -> dict[int, Array]:
    return dict(zip(message.joined_epochs, np.reshape(message.joined_to_map, (-1, side, side)), strict=False))
