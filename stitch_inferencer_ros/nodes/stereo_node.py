"""Joins both eyes' targets into 3D ones. Targets are given in the left eye; this node finds their right matches."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from stitch_inferencer_ros.core.arrays import size_of
from stitch_inferencer_ros.io.messages import Message, stamp_ns_of, targets_of
from stitch_inferencer_ros.nodes.base.health import ERROR, WARN
from stitch_inferencer_ros.nodes.base.node import COMMON_SECTIONS, BaseNode
from stitch_inferencer_ros.nodes.base.requests import result_of
from stitch_inferencer_ros.nodes.bringup.graph import EYES
from stitch_inferencer_ros.nodes.calibration import LiveCalibration, camera_topic
from stitch_inferencer_ros.nodes.eye_pairs import Eye, EyePairs
from stitch_inferencer_ros.nodes.interface import (
    ADD_TARGET,
    CAMERA_INFO,
    CLEAR_TARGETS,
    IMAGE,
    MARKERS,
    MASKED_FRAME,
    REMOVE_TARGET,
    TARGETS,
    TARGETS_3D,
    TOOL_FREE,
    Service,
)
from stitch_inferencer_ros.nodes.items import Picture, messages
from stitch_inferencer_ros.nodes.markers import markers_of
from stitch_inferencer_ros.nodes.recording import recorded_topics
from stitch_inferencer_ros.nodes.right_matches import RightMatches
from stitch_inferencer_ros.nodes.target_client import TargetClient
from stitch_inferencer_ros.nodes.targets import Watchdog
from stitch_inferencer_ros.stereo.triangulation import EyeFrame, Triangulator


class StereoNode(BaseNode):
    SECTIONS = ("stereo", *COMMON_SECTIONS, "node.history_mb")
    SUBSCRIBES = tuple(topic.under(eye) for eye in EYES for topic in (TARGETS, TOOL_FREE, CAMERA_INFO))
    PUBLISHES = (TARGETS_3D, MARKERS)
    SERVICES = (ADD_TARGET, REMOVE_TARGET, CLEAR_TARGETS)

    def load(self) -> None:
        settings = self.config.stereo
        topics = [self.resolve_topic_name(CAMERA_INFO.under(eye).name) for eye in EYES]
        self._given_topics = self._given_image_topics()
        self._calibration = LiveCalibration(settings, topics, self._given_topics or self._discovered_image_topics())
        self._triangulator: Triangulator | None = None
        self._pairs = EyePairs(self.config, self.meter, self.lock_step)
        self._left, self._right = (TargetClient(self, eye) for eye in EYES)
        self._caller = ThreadPoolExecutor(max_workers=1)
        self._right_matches = RightMatches(self._right, self.health, settings.min_depth_m)
        self._watchdog = Watchdog(self._send)

    def connect(self) -> None:
        replayed = bool(self.config.node.replay.input)
        for side, eye in enumerate(EYES):
            self.subscribe(TOOL_FREE.under(eye), partial(self._receive_image, side))
            self.subscribe(TARGETS.under(eye), partial(self._receive_targets, side), depth=20)
            if not self.config.stereo.calibration:
                self.subscribe(CAMERA_INFO.under(eye), partial(self._calibration.note_info, side), ours=replayed)

    def tick(self) -> None:
        self.expect_frames("both eyes with stamps within stereo.max_offset_s of each other")
        if self._pairs.by_arrival:
            self.health.event("stamps", WARN, "the stamps stand still, so the eyes are paired by their arrival")
        if not self._given_topics and all(topics := self._discovered_image_topics()):
            self._calibration.note_image_topics(topics)
        if self._calibration.failed:
            self.health.condition("calibration", ERROR, f"no 3D without a calibration: {self._calibration.problem}")
        else:
            self.health.clear("calibration")
        if not self.lock_step:
            self._watchdog.check(self.config.node.stale_after_s)

    def disconnect(self) -> None:
        if not self.lock_step:
            self._watchdog.check(stale_after_s=0)

    async def serve_add_target(self, request: Message, response: Message) -> None:
        matched = self._right_matches.left_ids
        response.id = (await self._ask_left(ADD_TARGET, request)).id
        if response.id in matched:  # the left eye has restarted and counts from 1 again
            self.worker.submit(partial(self._right_matches.forget, response.id))
        if not self._calibration.rig:
            response.message = f"only in 2D for now: {self._calibration.problem}"

    async def serve_remove_target(self, request: Message, response: Message) -> None:
        await self._ask_left(REMOVE_TARGET, request)
        self._watchdog.forget(lambda listed: listed == request.id)
        await result_of(self, self.worker.submit(partial(self._right_matches.forget, request.id)))

    async def serve_clear_targets(self, request: Message, response: Message) -> None:
        await self._ask_left(CLEAR_TARGETS, request)
        self._watchdog.forget(lambda _: True)
        await result_of(self, self.worker.submit(self._right.clear))

    async def _ask_left(self, service: Service, request: Message) -> Message:
        return await result_of(self, self._caller.submit(self._left.call, service, request))

    def _given_image_topics(self) -> list[str]:
        """The cameras' topics, whose names say whether they are rectified. Our launch files remap `EYE/image`."""
        if self.config.node.replay.input:
            return recorded_topics(self.config)
        names = [IMAGE.under(eye).name for eye in EYES]
        remapped = [self.resolve_topic_name(name) for name in names]
        return remapped if remapped != [self.resolve_topic_name(name, only_expand=True) for name in names] else []

    def _discovered_image_topics(self) -> list[str]:
        """For nodes that were started by hand: what each eye's mask node subscribes to, once it is discovered."""
        return [camera_topic(self, MASKED_FRAME.under(eye).name) for eye in EYES]

    def _receive_image(self, side: int, picture: Picture) -> None:
        for pair in self._pairs.add_picture(side, picture):
            self.worker.offer(self._triangulate, *pair)

    def _receive_targets(self, side: int, targets: Message) -> None:
        for pair in () if targets.stale else self._pairs.add_targets(side, targets):
            self.worker.offer(self._triangulate, *pair)

    def _triangulate(self, left: Eye, right: Eye) -> None:
        self._calibration.note_sizes(size_of(left.tool_free), size_of(right.tool_free))
        rig = self._calibration.rig
        if rig is None:
            return
        if self._triangulator is None or self._triangulator.rig is not rig:
            self._triangulator = Triangulator(rig, self.config.stereo)
        right_matches = self._right_matches.right_targets(rig, left, right)
        if right_matches is None:
            return
        targets = self._triangulator(
            EyeFrame(stamp_ns_of(left.targets.header), left.tool_free, targets_of(left.targets)),
            EyeFrame(stamp_ns_of(right.targets.header), right.tool_free, right_matches),
        )
        frame_id = (self.config.stereo.frame_id or left.targets.header.frame_id).lstrip("/")
        self._watchdog.send(messages.targets_3d(left.targets, frame_id, targets))

    def _send(self, targets: Message) -> None:
        self.outlets[TARGETS_3D].send(targets)
        if self.outlets[MARKERS].watched:
            self.outlets[MARKERS].send(markers_of(targets))
