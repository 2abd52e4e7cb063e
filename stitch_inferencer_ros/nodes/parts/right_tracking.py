"""Tracks each target in the right eye too, for `stereo.track_both_eyes`."""

import math
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from stitch_inferencer_ros.config.loading import load_config, parse_assignments
from stitch_inferencer_ros.core.records import Result
from stitch_inferencer_ros.core.views import is_drawn
from stitch_inferencer_ros.inference.inferrer import Inferrer
from stitch_inferencer_ros.inference.right_eye import RightTracks
from stitch_inferencer_ros.io.messages.codec import Message
from stitch_inferencer_ros.nodes.base.items import Mapped
from stitch_inferencer_ros.nodes.base.node import BaseNode
from stitch_inferencer_ros.nodes.parts.targets import LiveTracking
from stitch_inferencer_ros.segmentation.labeller import Labeller
from stitch_inferencer_ros.tracking.marks import Marks

_MAX_WAITING = 24  # frames; some trackers answer many at once


class _Eye(NamedTuple):
    homography: Message
    result: Result
    right_stamp_ns: int | None  # None for a left frame that does not wait for the right eye


class RightTracking:
    """It has a thread of its own, and gives `receive` each left result with what both eyes say."""

    def __init__(self, node: BaseNode, receive: Callable[[Message, Result], None]) -> None:
        given = node.config.node.right_tracker
        config = load_config(settings=parse_assignments(given)) if given else node.config
        self._marks, self._stitched, self._receive = Marks(config), config.stitch, receive
        self._tracking = LiveTracking(node, Inferrer(config, self._marks, Labeller(config, None), ""), self._add_right)
        self._lefts: deque[_Eye] = deque(maxlen=_MAX_WAITING)
        self._rights: deque[_Eye] = deque(maxlen=_MAX_WAITING)
        self._twins: dict[tuple[int, int], RightTracks] = {}  # for the eyes' latest sessions
        self._worker = node.extra_worker("right")

    def offer_right(self, right: Mapped) -> None:
        if is_drawn(right.view.roi):
            self._worker.offer(self._tracking.update, right, math.inf)

    def add_left(self, homography: Message, left: Result) -> None:
        right_stamp_ns = left.pairing.right_stamp_ns if left.pairing and left.located else None
        self._worker.submit(partial(self._add, self._lefts, _Eye(homography, left, right_stamp_ns)))

    def _add_right(self, homography: Message, right: Result) -> None:
        self._add(self._rights, _Eye(homography, right, right.frame.stamp_ns))

    def _add(self, waiting: deque[_Eye], eye: _Eye) -> None:
        """The left results go out in order. One whose right frame has been overtaken by a later pair is dropped."""
        waiting.append(eye)
        while self._lefts:
            stamps_ns = [right.right_stamp_ns for right in self._rights]
            if self._lefts[0].right_stamp_ns is None:
                self._receive(*self._lefts.popleft()[:2])
            elif not any(left.right_stamp_ns in stamps_ns for left in self._lefts):
                return
            elif (left := self._lefts.popleft()).right_stamp_ns in stamps_ns:
                *_, right = (self._rights.popleft() for _ in range(stamps_ns.index(left.right_stamp_ns) + 1))
                self._triangulate(left, right)

    def _triangulate(self, left: _Eye, right: _Eye) -> None:
        if (sessions := (left.homography.session, right.homography.session)) not in self._twins:
            self._marks.clear()
            self._twins = {sessions: RightTracks(self._marks, self._stitched)}
        self._receive(left.homography, self._twins[sessions].triangulated(left.result, right.result))
