"""The third stage. The tracker and the segmenter have a thread each, so a slow segmenter does not slow the targets."""

import json
import math
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.records import Result
from stitch_inferencer_ros.core.targets import Box, FrameTargets
from stitch_inferencer_ros.core.views import is_drawn
from stitch_inferencer_ros.inference.inferrer import Inferrer
from stitch_inferencer_ros.io.map_file import packed
from stitch_inferencer_ros.io.messages.codec import Message, polygon_of, stamp_ns_of, targets_of
from stitch_inferencer_ros.io.messages.listing import Listing
from stitch_inferencer_ros.nodes.base import interface
from stitch_inferencer_ros.nodes.base.health import WARN
from stitch_inferencer_ros.nodes.base.interface import (
    EDITING,
    LABELS,
    MAPPED_FRAME,
    OVERLAY,
    ROI_LABELS,
    ROI_WANTED,
    TARGETS,
    Service,
    Topic,
    of_pair,
)
from stitch_inferencer_ros.nodes.base.items import Mapped, messages
from stitch_inferencer_ros.nodes.base.node import COMMON_SECTIONS, BaseNode
from stitch_inferencer_ros.nodes.base.requests import result_of
from stitch_inferencer_ros.nodes.base.sync import Recent, Synchroniser, stamped
from stitch_inferencer_ros.nodes.base.watchdog import Watchdog
from stitch_inferencer_ros.nodes.parts import spatial
from stitch_inferencer_ros.nodes.parts.external import labels_of
from stitch_inferencer_ros.nodes.parts.labels import LiveLabels, RecentFrame
from stitch_inferencer_ros.nodes.parts.right_tracking import RightTracking
from stitch_inferencer_ros.nodes.parts.targets import LiveTracking
from stitch_inferencer_ros.segmentation.labeller import Labeller
from stitch_inferencer_ros.segmentation.memory import LabelMemory
from stitch_inferencer_ros.segmentation.segmenter import Segmenter
from stitch_inferencer_ros.tracking.marks import Marks

_LISTS = {topic.name: topic for topic in (TARGETS, interface.TARGET_SIGMAS, interface.REGIONS, interface.INSTRUMENTS)}
_RIGHT_FRAME = MAPPED_FRAME.under("right")._replace(description="In the left eye, with `stereo.track_both_eyes`.")
_RIGHT_WANTED = ROI_WANTED.under("right")._replace(description="Likewise.")
_CLICKS = (interface.OVERLAY_CLICK, interface.TOOL_FREE_CLICK)
_FLUSH_S = 2.0
_TOO_OLD = "no recent frame has that {}: it is too old (see node.history_mb), or was dropped or never sent"


class InferenceNode(BaseNode):
    SECTIONS = (
        *("preset", "stitch", "segmentation", "tracking", "stereo", "poses.source", "runtime"),
        *(*COMMON_SECTIONS, "node.eye", "node.right_tracker", "node.history_mb", "node.clicks", "node.map"),
        "node.stale_3d_after_s",
    )
    SUBSCRIBES = (
        MAPPED_FRAME,
        ROI_WANTED._replace(description="While a model, an outside tracker or the overlay needs the ROI."),
        ROI_LABELS,
        interface.PANORAMA._replace(description="Only while `panorama/labels` is watched."),
        interface.MASKED_FRAME._replace(description="Only while the overlay is watched."),
        TARGETS._replace(description="In the right eye, which draws them and tracks nothing."),
        *(*_CLICKS, _RIGHT_FRAME, _RIGHT_WANTED),
    )
    PUBLISHES = (LABELS, interface.PANORAMA_LABELS, *_LISTS.values(), OVERLAY)
    PUBLISHES_FOR_PAIR = spatial.TOPICS
    SERVICES = (*EDITING, interface.EXPORT_TARGETS)

    def load(self) -> None:
        config, is_left = self.config, self.config.node.eye == "left"
        self._marks = Marks(config, warn=partial(self.health.event, "marks", WARN))
        map_frame = f"{self.get_namespace().rpartition('/')[0].strip('/') or 'stitch'}/map"
        self._segmenter = Segmenter(config) if config.segmentation.model else None
        self._needs_roi = bool(self._segmenter) or config.tracking.tracker != "tissue" or self.lock_step
        self._labeller = Labeller(config, self._segmenter)
        self._inferrer = inferrer = Inferrer(config, self._marks, self._labeller, map_frame, labels_apart=True)
        self._tracking = LiveTracking(self, inferrer, self._send)
        self._tracking.take_over()
        self._watchdog = Watchdog(self._publish)
        self._spatial = spatial.SpatialOutputs(self, inferrer) if is_left else None
        self._right = (
            RightTracking(self, self._spatial.send) if self._spatial and config.stereo.track_both_eyes else None
        )
        self._given_session = 0
        self._history: Recent[RecentFrame] = Recent(config.node.history_mb)
        self._labels = LiveLabels(self, self._labeller, self._history)
        self.health.note_backends(self._segmenter.backends if self._segmenter else {})
        if self._segmenter:  # for the viewer, which has no model
            self.health.facts["classes"] = json.dumps([self._segmenter.class_names, self._segmenter.class_colours])

    def published(self) -> tuple[Topic, ...]:
        return (*super().published(), *(self._spatial.topics.values() if self._spatial else ()))

    def served(self) -> tuple[Service, ...]:
        for_pair = (service._replace(name=of_pair(service.name, self.get_namespace())) for service in EDITING)
        return (*self.SERVICES, *(for_pair if self._spatial else ()))

    def connect(self) -> None:
        self.subscribe(ROI_WANTED, lambda _: None, wanted=self._wants_roi)
        self._views = self.subscribe(MAPPED_FRAME, self._receive, meter=self.meter)
        self._labels.connect()
        self._given = Synchroniser(self.config.node.history_mb) if self.config.node.eye == "right" else None
        if self._given:
            self.subscribe(TARGETS, self._receive_given, depth=10)
        if self._right:
            for topic, receive in ((_RIGHT_WANTED, lambda _: None), (_RIGHT_FRAME, self._right.offer_right)):
                self.subscribe(topic._replace(name=of_pair(topic.name, self.get_namespace())), receive)
        if not self._segmenter:
            self.subscribe(ROI_LABELS, self._receive_labels, ours=False, depth=5)
        for topic in _CLICKS if self.config.node.clicks else ():
            self.subscribe(topic, self._click, ours=False, depth=10)

    def tick(self) -> None:
        self.expect_frames(self._views)
        self._labels.external.tick()
        node = self.config.node
        self._check_staleness(node.stale_after_s, node.stale_3d_after_s or node.stale_after_s)

    def disconnect(self) -> None:
        wait([self.worker.submit(self._tracking.flush)], _FLUSH_S)
        self._check_staleness(0, 0)

    async def serve_add_target(self, request: Message, response: Message) -> None:
        box = Box(request.x, request.y, request.width, request.height)
        await self._answer_added(self._add(box, self._requested_frame(request), request.id), response)

    async def serve_remove_target(self, request: Message, response: Message) -> None:
        await result_of(self, self.worker.submit(partial(self._marks.remove, request.id)))

    async def serve_clear_targets(self, request: Message, response: Message) -> None:
        await result_of(self, self.worker.submit(self._marks.clear))

    async def serve_add_region(self, request: Message, response: Message) -> None:
        region = polygon_of(request.polygon), self._requested_frame(request), request.id
        await self._answer_added(self.worker.submit(partial(self._tracking.add_region, *region)), response)

    async def serve_remove_region(self, request: Message, response: Message) -> None:
        await result_of(self, self.worker.submit(partial(self._marks.remove_region, request.id)))

    async def serve_export_targets(self, request: Message, response: Message) -> None:
        response.arrays.frombytes(packed(await result_of(self, self.worker.submit(self._tracking.export))))

    async def _answer_added(self, added: Future[int], response: Message) -> None:
        response.id = await result_of(self, added)
        latest = self._latest_frame()
        if latest and latest.frame.pairing and latest.frame.pairing.problem:
            response.message = f"only in 2D for now: {latest.frame.pairing.problem}"

    def _wants_roi(self) -> bool:
        outside_labels = self.count_publishers(ROI_LABELS.name) > 0
        return self.has_work() and (self._needs_roi or outside_labels or self.outlets[OVERLAY].watched)

    def _receive(self, mapped: Mapped) -> None:
        if self._needs_roi and not is_drawn(mapped.view.roi):  # it was made before the stitcher knew of this node
            return
        if self._spatial:
            self._spatial.show_surface(mapped)
            self._labels.label_cloud(mapped, partial(self._spatial.show_cloud, mapped))
        mapped = mapped._replace(frame=replace(mapped.frame, cloud=None))  # too large to keep
        recent, latest = RecentFrame(mapped), self._history.find()
        if latest and latest.mapped.homography.session != mapped.homography.session:
            self._history.clear()
        self._history.add(recent, mapped.size_bytes)
        if not self._segmenter:
            self._labels.external.expect(stamp_ns_of(mapped.header))
        if self._given:
            self._pair_given(0, recent, mapped.size_bytes)
        else:
            self.worker.offer(self._track, recent)

    def _receive_given(self, targets: Message) -> None:
        if not targets.stale:
            self._pair_given(1, targets)

    def _pair_given(self, side: int, item: RecentFrame | Message, size_bytes: int = 0) -> None:
        if self._given and (pair := self._given.add(side, item, size_bytes)):
            recent, targets = pair
            recent.tracked = FrameTargets(targets.sequence, targets.epoch, targets_of(targets))
            self.worker.offer(self._show_given, recent)

    def _show_given(self, recent: RecentFrame) -> None:
        """No tracker runs in this eye, so nothing else keeps the labels with the frames."""
        self._labels.release()
        if self._given_session != (session := recent.mapped.homography.session):
            self._given_session, self._labeller.memory = session, LabelMemory()
        self._labeller.memory.follow(recent.mapped.view)
        self._show(recent)

    def _track(self, recent: RecentFrame) -> None:
        self._labels.release()
        stale_after_s = math.inf if self.lock_step else self.config.node.stale_after_s
        pair = self._spatial
        in_3d = pair is not None and pair.watched(interface.TIP_TOPICS)
        self._inferrer.finds_instruments = in_3d or self.outlets[interface.INSTRUMENTS].watched
        self._inferrer.measures = pair is not None and pair.watched(interface.MEASURE_TOPICS)
        try:
            recent.tracked = self._tracking.update(recent.mapped, stale_after_s)
        finally:  # segment even if the tracker failed
            self._show(recent)

    def _send(self, homography: Message, result: Result) -> None:
        self._watchdog.send(Listing.of(homography, result))
        if self._right:
            self._right.add_left(homography, result)
        elif self._spatial:
            self._spatial.send(homography, result)

    def _publish(self, listing: Listing) -> None:
        for name, make in listing.eye_topics(messages).items():
            self.outlets[_LISTS[name]].make(make)

    def _check_staleness(self, stale_after_s: float, stale_3d_after_s: float) -> None:
        if not self.lock_step:
            listed = self._marks.targets, self._marks.regions
            self._watchdog.check(stale_after_s, *listed)
            for watchdog in self._spatial.watchdogs if self._spatial else ():
                watchdog.check(stale_3d_after_s, *listed)

    def _show(self, recent: RecentFrame) -> None:
        self._labels.offer(recent, wanted=bool(self._spatial and self._spatial.watched((interface.SURFACE_POINTS,))))

    def _receive_labels(self, message: Message) -> None:
        stamp_ns = stamp_ns_of(message.header)
        try:
            recent = self._history.find(stamped(stamp_ns))
            if recent is None:
                raise InputError(_TOO_OLD.format("stamp"))
            self._labels.ask(recent, labels_of(message))
        finally:
            self._labels.external.answered(stamp_ns)

    def _requested_frame(self, request: Message) -> Mapped | None:
        stamp_ns = request.stamp.sec * 10**9 + request.stamp.nanosec
        if request.sequence >= 0:
            recent, named_by = (
                self._history.find(lambda s: s.mapped.homography.sequence == request.sequence),
                "sequence",
            )
        elif stamp_ns:
            recent, named_by = self._history.find(stamped(stamp_ns)), "stamp"
        else:
            return self._latest_frame()
        if recent is None:
            raise InputError(_TOO_OLD.format(named_by))
        return recent.mapped

    def _latest_frame(self) -> Mapped | None:
        recent = self._history.find()
        return recent.mapped if recent else None

    def _add(self, box: Box, frame: Mapped | None, target_id: int = 0) -> Future[int]:
        return self.worker.submit(partial(self._tracking.add, box, frame, target_id))

    def _click(self, point: Message) -> None:
        self._add(Box(point.x, point.y), self._latest_frame()).add_done_callback(self._report_click)

    def _report_click(self, added: Future[int]) -> None:
        if error := added.exception():
            self.health.event("click", WARN, f"a click added no target: {error}")
