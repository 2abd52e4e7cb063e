"""The second stage."""

import math
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.records import Pairing
from stitch_inferencer_ros.core.saved import Arrays
from stitch_inferencer_ros.core.spatial import Cloud, Depth
from stitch_inferencer_ros.core.views import Placement, Status, View
from stitch_inferencer_ros.io.images.files import encode_png
from stitch_inferencer_ros.io.map_file import encode_map, read_map
from stitch_inferencer_ros.io.messages.codec import Message
from stitch_inferencer_ros.io.messages.stages import NO_PICTURE
from stitch_inferencer_ros.mapping.mapper import Mapper
from stitch_inferencer_ros.nodes.base.health import ERROR, WARN
from stitch_inferencer_ros.nodes.base.interface import (
    EXPORT_TARGETS,
    HOMOGRAPHY,
    JOINS,
    MAPPED_FRAME,
    MASKED_FRAME,
    PANORAMA,
    REGIONS,
    RESET,
    ROBOT_POSES,
    ROBOT_TF,
    ROI,
    ROI_WANTED,
    SAVE_MAP,
    SAVE_PANORAMA,
    SENSED_FRAME,
    SURFACE_POINTS,
    TARGETS,
    TOOL_FREE,
    VIEW,
    Topic,
    of_pair,
)
from stitch_inferencer_ros.nodes.base.items import Mapped, Masked, Picture, Viewed, messages
from stitch_inferencer_ros.nodes.base.node import COMMON_SECTIONS, BaseNode
from stitch_inferencer_ros.nodes.base.requests import result_of
from stitch_inferencer_ros.nodes.base.target_client import TargetClient
from stitch_inferencer_ros.nodes.parts.robot import LiveRobot
from stitch_inferencer_ros.nodes.parts.saved_files import file_in, save_new


class StitchNode(BaseNode):
    SECTIONS = (
        *("preset", "stitch", "input.frame_rate_hz", "align", "panorama", "roi", "stereo.frame_id", "poses", "runtime"),
        *(*COMMON_SECTIONS, "node.eye", "node.panorama_period_s", "node.surface_period_s"),
        *("segmentation.model", "segmentation.remember", "node.panorama_folder", "node.map"),
    )
    SUBSCRIBES = (
        MASKED_FRAME,
        SENSED_FRAME._replace(description="In the left eye, in place of `masked_frame`."),
        TARGETS._replace(description="Only to learn when `align.flow_filter` should begin."),
        REGIONS._replace(description="Likewise."),
        ROBOT_TF,
        ROBOT_POSES,
    )
    PUBLISHES = (HOMOGRAPHY, JOINS, MAPPED_FRAME, ROI_WANTED, VIEW, ROI, TOOL_FREE, PANORAMA)
    SERVICES = (RESET, SAVE_PANORAMA, SAVE_MAP)

    def load(self) -> None:
        self._mapper = Mapper(self.config, live=True)
        if self.config.node.map:
            self._mapper.restore(read_map(Path(self.config.node.map).expanduser()))
        # Here a pose has had the longest time to arrive.
        self._robot = LiveRobot(self) if self.config.node.eye == "left" and self.config.poses.source else None
        self._targets = TargetClient(self, "", [EXPORT_TARGETS])
        self._session = secrets.randbelow(2**32 - 1) + 1
        self._sent_s = {PANORAMA: -math.inf, SURFACE_POINTS: -math.inf}  # in stream time
        self._sent_sequence = -1
        self._saver = ThreadPoolExecutor(max_workers=1)  # a large PNG takes longer than many frames
        self._tracking_began = bool(self.config.node.replay.points or self.config.node.replay.regions)
        if self._tracking_began:
            self._mapper.prepare_for_tracking()
        self.health.note_backends(self._mapper.backends)

    def connect(self) -> None:
        stitch = partial(self.worker.offer, self._stitch)
        if self.config.node.eye == "left":
            self._frames = self.subscribe(SENSED_FRAME, lambda paired: stitch(*paired), meter=self.meter)
        else:
            self._frames = self.subscribe(MASKED_FRAME, stitch, meter=self.meter)
        if self._robot:
            self._robot.connect()
        if self.config.align.flow_filter == "when_tracking":
            self.subscribe(TARGETS, lambda message: self._notice_tracking(message.targets))
            self.subscribe(REGIONS, lambda message: self._notice_tracking(message.regions))

    def tick(self) -> None:
        self.expect_frames(self._frames)

    async def serve_reset(self, request: Message, response: Message) -> None:
        await result_of(self, self.worker.submit(self._mapper.reset))

    async def serve_save_panorama(self, request: Message, response: Message) -> None:
        file = file_in(self.config.node.panorama_folder, request.name, "panorama", ".png")
        panorama = await result_of(self, self.worker.submit(self._mapper.panorama))
        if panorama is None:
            raise InputError("nothing has been stitched yet")
        await result_of(self, self._saver.submit(lambda: save_new(file, encode_png(panorama))))
        response.path = str(file)

    async def serve_save_map(self, request: Message, response: Message) -> None:
        file = file_in(self.config.node.panorama_folder, request.name, "map", ".npz")
        with_targets = await result_of(self, self._saver.submit(self._targets.can_export))
        arrays, response.message = await result_of(self, self.worker.submit(partial(self._export, with_targets)))
        await result_of(self, self._saver.submit(lambda: save_new(file, encode_map(arrays))))
        response.path = str(file)

    def _export(self, with_targets: bool) -> tuple[Arrays, str]:
        """No frame is stitched meanwhile, so the maps and the targets are those of one moment. With a remark."""
        maps = self._mapper.export()
        if not with_targets:
            return maps, "no inference node is running, so the map has no targets"
        targets, in_step = self._targets.export(self._session, self._sent_sequence)
        return maps | targets, "" if in_step else "the inference node is behind, so the targets are of an earlier frame"

    def _stitch(self, frame: Masked, pairing: Pairing | None = None, depth: Depth | None = None) -> None:
        self._mapper.config = self.config
        sensed = frame.sensed(pairing, depth)
        if self._robot:
            camera_frame = self.config.stereo.camera_frame(sensed.frame.frame_id)
            sensed = replace(sensed, robot_pose=self._robot.at(sensed.frame.stamp_ns, camera_frame))
        drawn = any(self.outlets[topic].watched for topic in (ROI_WANTED, VIEW, ROI, TOOL_FREE))
        mapped = self._mapper.add(sensed, drawn)
        view, placement = mapped.view, mapped.view.placement
        homography = messages.homography(frame.header, self._session, frame.sequence, view)
        if placement.join:
            self.outlets[JOINS].send(messages.join(homography, placement.join))
        # The inference node goes first, so that it knows a frame before anybody can refer to it.
        bare = replace(mapped.frame, image=NO_PICTURE)
        onward = Mapped(homography, replace(mapped, frame=bare, tool_free=NO_PICTURE, cloud=self._cloud_if_due(view)))
        start, self._sent_sequence = time.monotonic(), placement.sequence
        self.outlets[MAPPED_FRAME].send(onward)
        self.meter.time("send", time.monotonic() - start)
        self.outlets[HOMOGRAPHY].send(homography)
        if drawn:
            self.outlets[VIEW].send(Viewed(*onward))
            self.outlets[ROI].send(Picture(frame.header, view.roi))
            self.outlets[TOOL_FREE].send(Picture(frame.header, mapped.tool_free))
        if self._is_due(PANORAMA, placement, self.config.node.panorama_period_s) and self.outlets[PANORAMA].watched:
            self._send_panorama(frame.header, placement)
        self._report(placement)
        self._mapper.store()

    def _is_due(self, topic: Topic, placement: Placement, period_s: float) -> bool:
        too_soon = 0 <= placement.time_s - self._sent_s[topic] < period_s
        return placement.status in (Status.STARTED, Status.RELOCALISED) or not too_soon

    def _send_panorama(self, header: Message, placement: Placement) -> None:
        if (panorama := self._mapper.panorama(reduced=True)) is not None:
            self._sent_s[PANORAMA] = placement.time_s
            self.outlets[PANORAMA].send(Picture(header, panorama))

    def _cloud_if_due(self, view: View) -> Cloud | None:
        due = view.surface and self._is_due(SURFACE_POINTS, view.placement, self.config.node.surface_period_s)
        watched = due and self.count_subscribers(of_pair(SURFACE_POINTS.name, self.get_namespace()))
        if cloud := self._mapper.cloud() if watched else None:
            self._sent_s[SURFACE_POINTS] = view.placement.time_s
        return cloud

    def _report(self, placement: Placement) -> None:
        self.health.facts |= {"status": placement.status, "session": str(self._session), "epoch": str(placement.epoch)}
        if placement.status == Status.LOST:
            self.health.condition("map", WARN, "lost: the frame cannot be placed on the map")
        else:
            self.health.clear("map")

    def _notice_tracking(self, tracked: list[Message]) -> None:
        if tracked and not self._tracking_began:
            self._tracking_began = True
            self.worker.submit(self._prepare_for_tracking)

    def _prepare_for_tracking(self) -> None:
        try:
            self._mapper.prepare_for_tracking()
        except InputError as error:
            self.health.condition("flow filter", ERROR, f"stitching goes on without the flow filter: {error}")
        self.health.note_backends(self._mapper.backends)
