"""Draws the inference node's overlay, while somebody watches it."""

from typing import TypeAlias

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Image, Mask, size_of
from stitch_inferencer_ros.core.frames import TISSUE
from stitch_inferencer_ros.core.records import Result
from stitch_inferencer_ros.core.targets import FrameTargets
from stitch_inferencer_ros.core.views import View, is_drawn
from stitch_inferencer_ros.drawing.overlay import overlay
from stitch_inferencer_ros.nodes.base.interface import MASKED_FRAME, OVERLAY
from stitch_inferencer_ros.nodes.base.items import Mapped, Masked, Picture
from stitch_inferencer_ros.nodes.base.node import BaseNode
from stitch_inferencer_ros.nodes.base.sync import Recent
from stitch_inferencer_ros.segmentation.legend import Legend

Tracked: TypeAlias = Result | FrameTargets


class LiveOverlay:
    def __init__(self, node: BaseNode, legend: Legend) -> None:
        self._node, self._legend = node, legend
        self._worker = node.extra_worker("overlay")
        self._frames: Recent[Masked] = Recent(node.config.node.history_mb)

    def connect(self) -> None:
        outlet = self._node.outlets[OVERLAY]
        self._inlet = self._node.subscribe(
            MASKED_FRAME, lambda frame: self._frames.add(frame, frame.image.nbytes), wanted=lambda: outlet.watched
        )

    def frame_of(self, mapped: Mapped) -> Masked | None:
        """Removes this view's camera frame, and all older ones, from the history, and returns it."""
        wanted_frame = (mapped.homography.frame_sequence, mapped.header)
        return self._frames.take(lambda frame: (frame.sequence, frame.header) == wanted_frame)

    def show(self, mapped: Mapped, tracked: Tracked | None, labels: Mask | None, frame: Masked | None = None) -> None:
        if self._inlet.open and is_drawn(mapped.view.roi):
            self._worker.offer(self._draw, mapped, tracked, labels, frame)

    def _draw(self, mapped: Mapped, tracked: Tracked | None, labels: Mask | None, frame: Masked | None) -> None:
        if frame := frame or self.frame_of(mapped):
            tool_free = _tool_free(frame.image, mapped.view)
            targets, regions = (tracked.targets, tracked.regions) if tracked else ((), ())
            picture = overlay(frame.image, mapped.view, tool_free, labels, targets, *self._legend, regions)
            self._node.outlets[OVERLAY].send(Picture(mapped.header, picture))


def _tool_free(image: Image, view: View) -> Image:
    """Warps the tool-free frame out of the ROI, which saves subscribing to a third image."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    remembered = cv2.warpPerspective(view.roi, view.frame_to_roi, size_of(image), flags=flags)
    return cv2.copyTo(remembered, (view.mask != TISSUE).astype(np.uint8), image.copy())
