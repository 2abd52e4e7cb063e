"""Tracks targets and segments. Each has a thread of its own, so a slow segmenter does not slow the targets."""

import math
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial

from stitch_inferencer_ros.core.arrays import Mask
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Box, Target
from stitch_inferencer_ros.io.map_file import packed
from stitch_inferencer_ros.io.messages import Message, stamp_ns_of
from stitch_inferencer_ros.nodes import interface
from stitch_inferencer_ros.nodes.base.health import WARN
from stitch_inferencer_ros.nodes.base.node import COMMON_SECTIONS, BaseNode
from stitch_inferencer_ros.nodes.base.requests import result_of
from stitch_inferencer_ros.nodes.external import ExternalModel, labels_of
from stitch_inferencer_ros.nodes.interface import LABELS, OVERLAY, ROI_LABELS, TARGETS, VIEW
from stitch_inferencer_ros.nodes.items import Picture, Stitched
from stitch_inferencer_ros.nodes.overlay import LiveOverlay
from stitch_inferencer_ros.nodes.sync import Recent, stamped
from stitch_inferencer_ros.nodes.target_ids import TargetIds
from stitch_inferencer_ros.nodes.targets import LiveTracking
from stitch_inferencer_ros.segmentation.legend import Legend, make_legend
from stitch_inferencer_ros.segmentation.segmenter import UNLABELLED, Segmenter, labels_to_frame

_CLICKS = (interface.OVERLAY_CLICK, interface.TOOL_FREE_CLICK)
_FLUSH_S = 2.0
_TOO_OLD = "no recent frame has that {}: it is too old (see node.history_mb), or was dropped or never sent"


@dataclass
class _RecentFrame:
    stitched: Stitched
    targets: tuple[Target, ...] = ()

    @property
    def header(self) -> Message:
        return self.stitched.header


class InferenceNode(BaseNode):
    SECTIONS = (
        *("preset", "stitch", "segmentation", "tracking", "runtime"),
        *(*COMMON_SECTIONS, "node.history_mb", "node.clicks", "node.map"),
    )
    SUBSCRIBES = (
        VIEW,
        interface.JOINS,
        ROI_LABELS,
        interface.MASKED_FRAME._replace(description="Only while the overlay is watched."),
        *_CLICKS,
    )
    PUBLISHES = (LABELS, TARGETS, OVERLAY)
    SERVICES = (interface.ADD_TARGET, interface.REMOVE_TARGET, interface.CLEAR_TARGETS, interface.EXPORT_TARGETS)

    def load(self) -> None:
        self._segmenter = Segmenter(self.config) if self.config.segmentation.model else None
        ids = TargetIds(self.get_fully_qualified_name())
        self._tracking = LiveTracking(self.config, self.health, ids, lambda sent: self.outlets[TARGETS].send(sent))
        self._history: Recent[_RecentFrame] = Recent(self.config.node.history_mb)
        self._segmentation = self.extra_worker("segmentation")
        self._external = ExternalModel(self)
        self._overlay = LiveOverlay(self, self._legend())
        self.health.note_backends(self._segmenter.backends if self._segmenter else {})

    def connect(self) -> None:
        self._views = self.subscribe(VIEW, self._receive, meter=self.meter)
        self.subscribe(interface.JOINS, lambda join: self.worker.submit(partial(self._tracking.join, join)), depth=10)
        if not self._segmenter:
            self.subscribe(ROI_LABELS, self._receive_labels, ours=False, depth=5)
        for topic in _CLICKS if self.config.node.clicks else ():
            self.subscribe(topic, self._click, ours=False, depth=10)

    def tick(self) -> None:
        self.expect_frames(self._views.name)
        self._overlay.refresh()
        self._external.tick()
        if not self.lock_step:
            self._tracking.watchdog.check(self.config.node.stale_after_s)

    def disconnect(self) -> None:
        self._overlay.refresh()
        wait([self.worker.submit(self._tracking.flush)], _FLUSH_S)
        if not self.lock_step:
            self._tracking.watchdog.check(stale_after_s=0)

    async def serve_add_target(self, request: Message, response: Message) -> None:
        box = Box(request.x, request.y, request.width, request.height)
        response.id = await result_of(self, self._add(box, self._requested_frame(request), request.id))

    async def serve_remove_target(self, request: Message, response: Message) -> None:
        await result_of(self, self.worker.submit(partial(self._tracking.remove, request.id)))

    async def serve_clear_targets(self, request: Message, response: Message) -> None:
        await result_of(self, self.worker.submit(self._tracking.clear))

    async def serve_export_targets(self, request: Message, response: Message) -> None:
        response.arrays.frombytes(packed(await result_of(self, self.worker.submit(self._tracking.export))))

    def _legend(self) -> Legend:
        if self._segmenter:
            return Legend(self._segmenter.class_names, self._segmenter.class_colours)
        settings = self.config.segmentation
        return make_legend(settings, len(settings.class_names or settings.class_colours) or UNLABELLED)

    def _receive(self, stitched: Stitched) -> None:
        recent, view, latest = _RecentFrame(stitched), stitched.view, self._history.find()
        if latest and latest.stitched.homography.session != stitched.homography.session:
            self._history.clear()
        self._history.add(recent, view.roi.nbytes + view.mask.nbytes + view.age_s.nbytes)
        if not self._segmenter:
            self._external.expect(stamp_ns_of(stitched.header))
        self.worker.offer(self._track, recent)

    def _track(self, recent: _RecentFrame) -> None:
        stale_after_s = math.inf if self.lock_step else self.config.node.stale_after_s
        try:
            recent.targets = self._tracking.update(recent.stitched, stale_after_s)
        finally:  # segment even if the tracker failed
            if self._segmenter and (self.outlets[LABELS].watched or self.outlets[OVERLAY].watched):
                self._segmentation.offer(self._segment, self._segmenter, recent)
            elif not self._external.answering:
                self._overlay.show(recent.stitched, recent.targets, None)

    def _segment(self, segmenter: Segmenter, recent: _RecentFrame) -> None:
        frame = self._overlay.frame_of(recent.stitched)  # take it now: a slow model may outlast the history
        labels = None
        try:
            labels = segmenter(recent.stitched.view)
            self.outlets[LABELS].send(Picture(recent.header, labels))
        finally:
            self._overlay.show(recent.stitched, recent.targets, labels, frame)

    def _receive_labels(self, message: Message) -> None:
        stamp_ns = stamp_ns_of(message.header)
        try:
            recent = self._history.find(stamped(stamp_ns))
            if recent is None:
                raise InputError(_TOO_OLD.format("stamp"))
            self._segmentation.offer(self._map_labels, labels_of(message), recent)
        finally:
            self._external.answered(stamp_ns)

    def _map_labels(self, roi_labels: Mask, recent: _RecentFrame) -> None:
        labels = labels_to_frame(roi_labels, recent.stitched.view)
        self.outlets[LABELS].send(Picture(recent.header, labels))
        self._overlay.show(recent.stitched, recent.targets, labels)

    def _requested_frame(self, request: Message) -> _RecentFrame | None:
        stamp_ns = request.stamp.sec * 10**9 + request.stamp.nanosec
        if request.sequence >= 0:
            recent, named_by = (
                self._history.find(lambda s: s.stitched.homography.sequence == request.sequence),
                "sequence",
            )
        elif stamp_ns:
            recent, named_by = self._history.find(stamped(stamp_ns)), "stamp"
        else:
            return self._history.find()
        if recent is None:
            raise InputError(_TOO_OLD.format(named_by))
        return recent

    def _add(self, box: Box, frame: _RecentFrame | None, target_id: int = 0) -> Future[int]:
        return self.worker.submit(partial(self._tracking.add, box, frame.stitched if frame else None, target_id))

    def _click(self, point: Message) -> None:
        self._add(Box(point.x, point.y), self._history.find()).add_done_callback(self._report_click)

    def _report_click(self, added: Future[int]) -> None:
        if error := added.exception():
            self.health.event("click", WARN, f"a click added no target: {error}")
