"""Renders the ROI from the memory, with the live tissue on top."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.config.stitching import RoiConfig
from stitch_inferencer_ros.core.arrays import Array, Image, Matrix, Size, capped
from stitch_inferencer_ros.core.frames import BORDER
from stitch_inferencer_ros.core.geometry import Rect, resizing, transform, translation
from stitch_inferencer_ros.panorama.ages import REDUCTION, reduced_size
from stitch_inferencer_ros.panorama.anchor import Anchor
from stitch_inferencer_ros.panorama.background import BackgroundWorker
from stitch_inferencer_ros.panorama.live import LiveFrame
from stitch_inferencer_ros.panorama.memory import Memory
from stitch_inferencer_ros.panorama.mesh import CELL_PX, Mesh, nodes, projected
from stitch_inferencer_ros.panorama.pixels import Pixels
from stitch_inferencer_ros.panorama.roi import external_roi, frame_roi, internal_roi
from stitch_inferencer_ros.panorama.seam import blend

_STEP_PX = 2 * REDUCTION  # an ROI grows in these steps
_UPPER_SHARE = 0.4  # of an ROI's rows. This thread renders them and the ages, while the second renders the rest.
_JUST_SEEN_S = 1e-3  # remembered pixels are never 0 s old, which means live


class Rendering(NamedTuple):
    roi: Image
    frame_to_roi: Matrix
    age_s: Array
    tool_free: Image


def raw_rendering(live: LiveFrame) -> Rendering:
    """The frame as it is, for when there is no memory to use."""
    all_live = np.zeros(reduced_size(live.size)[::-1], np.float32)
    return Rendering(live.image.copy(), np.eye(3), all_live, cv2.copyTo(live.image, live.tissue))


@dataclass(frozen=True, eq=False)
class RoiRenderer:
    """For one placed frame."""

    memory: Memory
    pixels: Pixels
    live: LiveFrame
    frame_to_map: Matrix
    now_s: float

    def frame_with_margin(self, config: RoiConfig) -> Rect:
        """Our ROI, in the frame's own pixels: the frame in a margin of memory."""
        frame = Rect.of(self.live.size)
        margin_px = min(config.max_margin * min(frame.size), (config.max_side_px - max(frame.size)) / 2)
        margin_px = _STEP_PX * max(0, int(margin_px / _STEP_PX))
        inset = frame.moved(margin_px, margin_px)
        widest = inset.grown(margin_px)
        known = self._known(translation(margin_px, margin_px), widest.size)
        rect = frame_roi(known, _STEP_PX, inset, self._scope().moved(margin_px, margin_px)) & widest
        return rect.moved(-margin_px, -margin_px)

    def from_frame(self, rect: Rect, background: BackgroundWorker) -> Rendering:
        """For a rectangle of the frame's plane that holds the frame."""
        roi = np.empty((*rect.size[::-1], 3), np.uint8)
        upper_rows = CELL_PX * int(_UPPER_SHARE * len(roi) / CELL_PX)
        split = rect.top + upper_rows
        finish_lower = background.start(lambda: self._fill(roi[upper_rows:], rect._replace(top=split)))
        if upper_rows:
            self._fill(roi[:upper_rows], rect._replace(bottom=split))
        frame_to_roi = translation(-rect.left, -rect.top)
        age_s = self._age_s(frame_to_roi, rect.size)
        finish_lower()
        return Rendering(
            roi, frame_to_roi, age_s, roi[Rect.of(self.live.size).moved(-rect.left, -rect.top).slices].copy()
        )

    def from_canvas(self, canvas: Anchor, config: RoiConfig, seam_px: int) -> Rendering:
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
        roi = self.memory.render(self.frame_to_map @ roi_to_frame, size)
        in_frame = Mesh(size, projected(roi_to_frame, nodes(size)))
        blend(self.pixels, roi, self.live.image, self.live.tissue, in_frame, seam_px)
        age_s = self._age_s(frame_to_roi, size)
        tool_free = np.empty_like(self.live.image)
        self._fill(tool_free, frame)
        return Rendering(self.pixels.download(roi), frame_to_roi, age_s, tool_free)

    def _scope(self) -> Rect:
        x, y, width, height = cv2.boundingRect((self.live.mask != BORDER).view(np.uint8))
        return Rect(x, y, x + width, y + height) if width else Rect.of(self.live.size)

    def _fill(self, picture: Image, rect: Rect) -> None:
        """Draw a rectangle of the frame's plane: live tissue where there is any, and memory elsewhere."""
        in_frame = rect & Rect.of(self.live.size)
        picture_to_map = self.frame_to_map @ translation(rect.left, rect.top)
        if in_frame.empty:
            picture[:] = self.pixels.download(self.memory.render(picture_to_map, rect.size))
            return
        in_picture = in_frame.moved(-rect.left, -rect.top)
        hidden = np.ones(picture.shape[:2], np.uint8)
        hidden[in_picture.slices] = self.live.mask[in_frame.slices]
        picture[:] = self.pixels.download(self.memory.render(picture_to_map, rect.size, where=hidden))
        cv2.copyTo(self.live.image[in_frame.slices], self.live.tissue[in_frame.slices], picture[in_picture.slices])

    def _known(self, frame_to_image: Matrix, size: Size) -> Array:
        """For each block of `_STEP_PX` pixels of an image, whether it is live or remembered."""
        cells = (-(-size[0] // _STEP_PX), -(-size[1] // _STEP_PX))
        frame_to_cells = resizing((_STEP_PX, _STEP_PX), (1, 1)) @ frame_to_image
        remembered = self.memory.is_known(self.frame_to_map @ np.linalg.inv(frame_to_cells), cells)
        return remembered | self._live(frame_to_cells, cells)

    def _age_s(self, frame_to_roi: Matrix, size: Size) -> Array:
        small = reduced_size(size)
        frame_to_small = resizing(size, small) @ frame_to_roi
        age_s = self.memory.age_s(self.frame_to_map @ np.linalg.inv(frame_to_small), small, self.now_s)
        return np.where(self._live(frame_to_small, small), np.float32(0), np.maximum(age_s, _JUST_SEEN_S))

    def _live(self, frame_to_image: Matrix, size: Size) -> Array:
        return cv2.warpPerspective(self.live.tissue, frame_to_image, size, flags=cv2.INTER_NEAREST) > 0
