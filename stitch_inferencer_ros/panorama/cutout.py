"""Cuts a model's picture out of the memory, with the live tissue on top."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.arrays import Array, Image, Mask, Matrix, Size, capped, size_of
from stitch_inferencer_ros.config.stitching import RoiConfig
from stitch_inferencer_ros.frames import BORDER
from stitch_inferencer_ros.geometry import Rect, resizing, transform, translation
from stitch_inferencer_ros.panorama.ages import REDUCTION, reduced_size
from stitch_inferencer_ros.panorama.anchor import Anchor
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


def raw_cutout(image: Image, tissue: Mask) -> Cutout:
    """The frame as it is, for when there is no memory to use."""
    all_live = np.zeros(reduced_size(size_of(image))[::-1], np.float32)
    return Cutout(image, np.eye(3), all_live, cv2.copyTo(image, tissue))


@dataclass(frozen=True, eq=False)
class Cutter:
    """For one placed frame."""

    memory: Memory
    pixels: Pixels
    image: Image
    tissue: Mask
    frame_to_map: Matrix
    now_s: float

    def around_frame(self, mask: Mask, config: RoiConfig) -> Cutout:
        """Our ROI: the frame's own pixels at a whole-pixel offset, in a margin of memory."""
        frame = Rect.of(size_of(self.image))
        margin_px = min(config.max_margin * min(frame.size), (config.max_side_px - max(frame.size)) / 2)
        margin_px = _STEP_PX * max(0, int(margin_px / _STEP_PX))
        widest = frame.grown(margin_px)

        known = self._known(translation(margin_px, margin_px), widest.size)
        x, y, width, height = cv2.boundingRect((mask != BORDER).view(np.uint8))
        scope = Rect(x, y, x + width, y + height) if width else frame
        chosen = frame_roi(known, _STEP_PX, *(rect.moved(margin_px, margin_px) for rect in (frame, scope)))
        rect = chosen.moved(-margin_px, -margin_px) & widest

        frame_to_roi = translation(-rect.left, -rect.top)
        roi = self._filled_frame(rect)
        tool_free = np.ascontiguousarray(roi[frame.moved(-rect.left, -rect.top).slices])
        return Cutout(roi, frame_to_roi, self._age_s(frame_to_roi, rect.size), tool_free)

    def from_canvas(self, canvas: Anchor, config: RoiConfig, seam_px: int | None) -> Cutout:
        """The paper's ROIs. `seam_px` is for laying the frame on top; None if the canvas shows it already."""
        frame = Rect.of(size_of(self.image))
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
        if seam_px is not None:
            lay_on(self.pixels, roi, self.image, self.tissue, Mesh(size, projected(roi_to_frame, nodes(size))), seam_px)
        return Cutout(
            self.pixels.download(roi), frame_to_roi, self._age_s(frame_to_roi, size), self._filled_frame(frame)
        )

    def _filled_frame(self, rect: Rect) -> Image:
        """A rectangle of the frame's plane that holds the frame."""
        recalled = self.memory.recall(self.frame_to_map @ translation(rect.left, rect.top), rect.size)
        filled = self.pixels.download(recalled)
        cv2.copyTo(self.image, self.tissue, filled[Rect.of(size_of(self.image)).moved(-rect.left, -rect.top).slices])
        return filled

    def _known(self, frame_to_image: Matrix, size: Size) -> Array:
        """One value per `_STEP_PX` pixels of an image."""
        cells = (-(-size[0] // _STEP_PX), -(-size[1] // _STEP_PX))
        frame_to_cells = resizing((_STEP_PX, _STEP_PX), (1, 1)) @ frame_to_image
        return self.memory.knows(self.frame_to_map @ np.linalg.inv(frame_to_cells), cells) | self._live(
            frame_to_cells, cells
        )

    def _age_s(self, frame_to_roi: Matrix, size: Size) -> Array:
        small = reduced_size(size)
        frame_to_small = resizing(size, small) @ frame_to_roi
        age_s = self.memory.age_s(self.frame_to_map @ np.linalg.inv(frame_to_small), small, self.now_s)
        return np.where(self._live(frame_to_small, small), np.float32(0), np.maximum(age_s, _JUST_SEEN_S))

    def _live(self, frame_to_image: Matrix, size: Size) -> Array:
        return cv2.warpPerspective(self.tissue, frame_to_image, size, flags=cv2.INTER_NEAREST) > 0
