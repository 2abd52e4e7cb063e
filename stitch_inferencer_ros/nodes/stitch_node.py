"""Keeps the panorama."""

import math
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.views import Placement, Status
from stitch_inferencer_ros.io.messages import Message, stamp_ns_of
from stitch_inferencer_ros.nodes.base.health import ERROR, WARN
from stitch_inferencer_ros.nodes.base.node import COMMON_SECTIONS, BaseNode
from stitch_inferencer_ros.nodes.base.requests import result_of
from stitch_inferencer_ros.nodes.interface import (
    HOMOGRAPHY,
    MASKED_FRAME,
    PANORAMA,
    RESET,
    ROI,
    SAVE_PANORAMA,
    TARGETS,
    TOOL_FREE,
    VIEW,
)
from stitch_inferencer_ros.nodes.items import Masked, Picture, Stitched, messages
from stitch_inferencer_ros.nodes.panorama_files import panorama_file, save_panorama
from stitch_inferencer_ros.panorama.stitcher import Stitcher


class StitchNode(BaseNode):
    SECTIONS = (
        *("preset", "stitch", "input.frame_rate_hz", "align", "panorama", "roi", "runtime"),
        *(*COMMON_SECTIONS, "node.panorama_period_s", "node.panorama_folder"),
    )
    SUBSCRIBES = (MASKED_FRAME, TARGETS._replace(description="Only to learn when `align.flow_filter` should begin."))
    PUBLISHES = (HOMOGRAPHY, VIEW, ROI, TOOL_FREE, PANORAMA)
    SERVICES = (RESET, SAVE_PANORAMA)

    def load(self) -> None:
        self._stitcher = Stitcher(self.config)
        self._session = secrets.randbelow(2**32 - 1) + 1
        self._panorama_time_s = -math.inf
        self._saver = ThreadPoolExecutor(max_workers=1)  # a large PNG takes longer than many frames
        self._tracking_began = bool(self.config.node.replay.points)
        if self._tracking_began:
            self._stitcher.prepare_for_tracking()
        self.health.note_backends(self._stitcher.backends)

    def connect(self) -> None:
        self._frames = self.subscribe(MASKED_FRAME, partial(self.worker.offer, self._stitch), meter=self.meter)
        if self.config.align.flow_filter == "when_tracking":
            self.subscribe(TARGETS, self._notice_targets)

    def tick(self) -> None:
        self.expect_frames(self._frames.name)

    async def serve_reset(self, request: Message, response: Message) -> None:
        await result_of(self, self.worker.submit(self._stitcher.reset))

    async def serve_save_panorama(self, request: Message, response: Message) -> None:
        file = panorama_file(self.config.node.panorama_folder, request.name)
        panorama = await result_of(self, self.worker.submit(self._stitcher.panorama))
        if panorama is None:
            raise InputError("nothing has been stitched yet")
        await result_of(self, self._saver.submit(save_panorama, panorama, file))
        response.path = str(file)

    def _stitch(self, frame: Masked) -> None:
        self._stitcher.config = self.config
        view, tool_free = self._stitcher.add(frame.image, frame.mask, stamp_ns_of(frame.header))
        homography = messages.homography(frame.header, self._session, frame.sequence, view)
        # The view goes first, so that the inference node knows a frame before anybody can refer to it.
        start = time.monotonic()
        self.outlets[VIEW].send(Stitched(homography, view))
        self.meter.time("send", time.monotonic() - start)
        self.outlets[HOMOGRAPHY].send(homography)
        self.outlets[ROI].send(Picture(frame.header, view.roi))
        self.outlets[TOOL_FREE].send(Picture(frame.header, tool_free))
        self._send_panorama(frame.header, view.placement)
        self._report(view.placement)

    def _send_panorama(self, header: Message, placement: Placement) -> None:
        too_soon = 0 <= placement.time_s - self._panorama_time_s < self.config.node.panorama_period_s
        if (too_soon and placement.status != Status.STARTED) or not self.outlets[PANORAMA].watched:
            return
        panorama = self._stitcher.panorama(reduced=True)
        if panorama is not None:
            self._panorama_time_s = placement.time_s
            self.outlets[PANORAMA].send(Picture(header, panorama))

    def _report(self, placement: Placement) -> None:
        self.health.facts |= {"status": placement.status, "session": str(self._session), "epoch": str(placement.epoch)}
        if placement.status == Status.LOST:
            self.health.condition("map", WARN, "lost: the frame cannot be placed on the map")
        else:
            self.health.clear("map")

    def _notice_targets(self, targets: Message) -> None:
        if targets.targets and not self._tracking_began:
            self._tracking_began = True
            self.worker.submit(self._prepare_for_tracking)

    def _prepare_for_tracking(self) -> None:
        try:
            self._stitcher.prepare_for_tracking()
        except InputError as error:
            self.health.condition("flow filter", ERROR, f"stitching goes on without the flow filter: {error}")
        self.health.note_backends(self._stitcher.backends)
