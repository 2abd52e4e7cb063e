"""Cuts a model's picture out of the memory, with the live tissue on top."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.arrays import Array, Image, Matrix, Size, capped
from stitch_inferencer_ros.config.stitching import RoiConfig
from stitch_inferencer_ros.frames import BORDER
from stitch_inferencer_ros.geometry import Rect, resizing, transform, translation
from stitch_inferencer_ros.panorama.ages import REDUCTION, reduced_size
from stitch_inferencer_ros.panorama.anchor import Anchor
from stitch_inferencer_ros.panorama.live import LiveFrame
from stitch_inferencer_ros.panorama.memory import Memory
from stitch_inferencer_ros.panorama.mesh import Mesh, nodes, projected
from stitch_inferencer_ros.panorama.pixels import Pixels
from stitch_inferencer_ros.panorama.roi import external_roi, frame_roi, internal_roi
from stitch_inferencer_ros.panorama.seam import lay_on

_STEP_PX = 2 * REDUCTION  # an ROI grows in these steps
_JUST_SEEN_S = 1e-3  # remembered pixels are never 0 s old, which means live


class Cutout(NamedTuple):
    roi: Image
    frame_to_roi: Matrix
    age_s: Array
    tool_free: Image


def raw_cutout(live: LiveFrame) -> Cutout:
    """The frame as it is, for when there is no memory to use."""
    all_live = np.zeros(reduced_size(live.size)[::-1], np.float32)
    return Cutout(live.image.copy(), np.eye(3), all_live, cv2.copyTo(live.image, live.tissue))


@dataclass(frozen=True, eq=False)
class Cutter:
    """For one placed frame."""

    memory: Memory
    pixels: Pixels
    live: LiveFrame
    frame_to_map: Matrix
    now_s: float

    def around_frame(self, config: RoiConfig) -> Cutout:
        """Our ROI: the frame's own pixels at a whole-pixel offset, in a margin of memory."""
        frame = Rect.of(self.live.size)
        margin_px = min(config.max_margin * min(frame.size), (config.max_side_px - max(frame.size)) / 2)
        margin_px = _STEP_PX * max(0, int(margin_px / _STEP_PX))
        inset = frame.moved(margin_px, margin_px)

        # Decided on the ages of the widest ROI there could be.
        age_s = self._age_s(translation(margin_px, margin_px), inset.grown(margin_px).size)
        rect = frame_roi(np.isfinite(age_s[::2, ::2]), _STEP_PX, inset, self._scope().moved(margin_px, margin_px))
        rect &= inset.grown(margin_px)
        age_s = age_s[Rect(*(-(-edge // REDUCTION) for edge in rect)).slices]

        roi = self._filled_frame(rect.moved(-margin_px, -margin_px))
        frame_in_roi = inset.moved(-rect.left, -rect.top)
        return Cutout(roi, translation(*frame_in_roi[:2]), age_s.copy(), roi[frame_in_roi.slices].copy())

    def from_canvas(self, canvas: Anchor, config: RoiConfig, seam_px: int) -> Cutout:
        """The paper's ROIs: crops of the canvas, with the frame laid on top just as it would be stored."""
        frame = Rect.of(self.live.size)
        frame_to_canvas = canvas.map_to_canvas @ self.frame_to_map
        rect = Rect.of(canvas.size)
        if config.kind != "entire":
            choose = internal_roi if config.kind == "internal" else external_roi
            footprint = Rect.around(transform(frame_to_canvas, frame.corners))
            rect = choose(self._known(frame_to_canvas, canvas.size), _STEP_PX, footprint)

        size = capped(rect.size, config.max_side_px)
        frame_to_roi = resizing(rect.size, size) @ translation(-rect.left, -rect.top) @ frame_to_canvas
        roi_to_frame = np.linalg.inv(frame_to_roi)
        roi = self.memory.recall(self.frame_to_map @ roi_to_frame, size)
        in_frame = Mesh(size, projected(roi_to_frame, nodes(size)))
        lay_on(self.pixels, roi, self.live.image, self.live.tissue, in_frame, seam_px)
        age_s = self._age_s(frame_to_roi, size)
        return Cutout(self.pixels.download(roi), frame_to_roi, age_s, self._filled_frame(frame))

    def _scope(self) -> Rect:
        x, y, width, height = cv2.boundingRect((self.live.mask != BORDER).view(np.uint8))
        return Rect(x, y, x + width, y + height) if width else Rect.of(self.live.size)

    def _filled_frame(self, rect: Rect) -> Image:
        """A rectangle of the frame's plane that holds the frame."""
        frame = Rect.of(self.live.size).moved(-rect.left, -rect.top)
        hidden = np.ones(rect.size[::-1], np.uint8)
        hidden[frame.slices] = self.live.mask
        recalled = self.memory.recall(self.frame_to_map @ translation(rect.left, rect.top), rect.size, where=hidden)
        filled = self.pixels.download(recalled)
        cv2.copyTo(self.live.image, self.live.tissue, filled[frame.slices])
        return filled

    def _known(self, frame_to_image: Matrix, size: Size) -> Array:
        """One value per `_STEP_PX` pixels of an image."""
        cells = (-(-size[0] // _STEP_PX), -(-size[1] // _STEP_PX))
        frame_to_cells = resizing((_STEP_PX, _STEP_PX), (1, 1)) @ frame_to_image
        remembered = self.memory.knows(self.frame_to_map @ np.linalg.inv(frame_to_cells), cells)
        return remembered | self._live(frame_to_cells, cells)

    def _age_s(self, frame_to_roi: Matrix, size: Size) -> Array:
        small = reduced_size(size)
        frame_to_small = resizing(size, small) @ frame_to_roi
        age_s = self.memory.age_s(self.frame_to_map @ np.linalg.inv(frame_to_small), small, self.now_s)
        return np.where(self._live(frame_to_small, small), np.float32(0), np.maximum(age_s, _JUST_SEEN_S))

    def _live(self, frame_to_image: Matrix, size: Size) -> Array:
        return cv2.warpPerspective(self.live.tissue, frame_to_image, size, flags=cv2.INTER_NEAREST) > 0
