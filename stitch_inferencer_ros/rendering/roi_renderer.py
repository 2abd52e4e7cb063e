"""Renders the ROI from the memory, with the live tissue on top."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from stitch_inferencer_ros.config.stitching import RoiConfig
from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Size, capped
from stitch_inferencer_ros.core.geometry import Rect, resizing, translation
from stitch_inferencer_ros.core.imaging import at_most, where_equal
from stitch_inferencer_ros.core.views import Framing, undrawn
from stitch_inferencer_ros.rendering.anchor import Anchor
from stitch_inferencer_ros.rendering.mesh import REDUCTION, Mesh, nodes, projected, reduced_size
from stitch_inferencer_ros.rendering.pixels import Buffer, Pixels
from stitch_inferencer_ros.rendering.roi import external_roi, frame_roi, internal_roi
from stitch_inferencer_ros.rendering.seam import blend
from stitch_inferencer_ros.sensing.live_frame import LiveFrame

_JUST_SEEN_S = 1e-3  # remembered pixels are never 0 s old, which means live
_MAX_AGE_S = 1e20


class Remembered(Protocol):
    """A map's memory, as an image would show it."""

    def render(self, image_to_map: Matrix, size: Size) -> Buffer: ...
    def show(self, image_to_map: Matrix, picture: Image, where: Mask) -> None: ...
    def age_s(self, image_to_map: Matrix, size: Size, now_s: float) -> Array: ...
    def is_known(self, image_to_map: Matrix, size: Size) -> Array: ...


class Rendering(NamedTuple):
    roi: Image
    frame_to_roi: Matrix
    age_s: Array
    tool_free: Image
    medium: Image  # the same, at the frame's medium size
    wide: Framing | None = None


def raw_rendering(live: LiveFrame) -> Rendering:
    """The frame as it is, for when there is no memory to use."""
    all_live = np.zeros(reduced_size(live.size)[::-1], np.float32)
    tool_free, medium = cv2.copyTo(live.image, live.whole_tissue), cv2.copyTo(live.medium, live.medium_tissue)
    return Rendering(live.image.copy(), np.eye(3), all_live, tool_free, medium)


@dataclass(frozen=True, eq=False)
class RoiRenderer:
    """For one placed frame."""

    memory: Remembered
    pixels: Pixels
    live: LiveFrame
    frame_to_map: Matrix
    now_s: float

    def from_frame(self, config: RoiConfig, drawn: bool = True) -> Rendering:
        """Our ROI, in the frame's own pixels: the frame in a margin of memory."""
        frame, step_px = Rect.of(self.live.size), self._step_px
        margin_px = min(config.max_margin * min(frame.size), (config.max_side_px - max(frame.size)) / 2)
        margin_px = step_px * max(0, int(margin_px / step_px))
        inset = frame.moved(margin_px, margin_px)
        widest = inset.grown(margin_px)
        age_s = self._age_s(translation(margin_px, margin_px), widest.size)
        rect = frame_roi(age_s[::2, ::2] < np.inf, step_px, inset, self._scope().moved(margin_px, margin_px)) & widest
        age_s = age_s[Rect(*(-(-2 * edge // step_px) for edge in rect)).slices]

        rect = rect.moved(-margin_px, -margin_px)
        roi, tool_free = undrawn(rect.size), undrawn(frame.size)
        if drawn:
            roi = self._picture(rect)
            tool_free = roi[frame.moved(-rect.left, -rect.top).slices].copy()
        return Rendering(
            roi, translation(-rect.left, -rect.top), np.ascontiguousarray(age_s), tool_free, self._medium()
        )

    def from_canvas(self, canvas: Anchor, config: RoiConfig, seam_px: int) -> Rendering:
        """The paper's ROIs: crops of the canvas, with the frame laid on top just as it would be stored."""
        frame = Rect.of(self.live.size)
        frame_to_canvas = canvas.map_to_canvas @ self.frame_to_map
        rect = Rect.of(canvas.size)
        if config.kind != "entire":
            choose = internal_roi if config.kind == "internal" else external_roi
            footprint = frame.through(frame_to_canvas)
            rect = choose(self._known(frame_to_canvas, canvas.size), self._step_px, footprint)

        size = capped(rect.size, config.max_side_px)
        frame_to_roi = resizing(rect.size, size) @ translation(-rect.left, -rect.top) @ frame_to_canvas
        roi_to_frame = np.linalg.inv(frame_to_roi)
        roi = self.memory.render(self.frame_to_map @ roi_to_frame, size)
        in_frame = Mesh(size, projected(roi_to_frame, nodes(size)))
        blend(self.pixels, roi, self.live.image, self.live.whole_tissue, in_frame, seam_px)
        age_s = self._age_s(frame_to_roi, size)
        return Rendering(self.pixels.download(roi), frame_to_roi, age_s, self._picture(frame), self._medium())

    def _scope(self) -> Rect:
        scope = Rect.bounding(self.live.small_scope)
        return Rect.of(self.live.size) if scope.empty else scope.through(self.live.small_to_frame)

    def _picture(self, rect: Rect) -> Image:
        """A rectangle around the frame, in its plane: live tissue where there is any, and memory elsewhere."""
        frame = Rect.of(self.live.size).moved(-rect.left, -rect.top).slices
        picture, hidden = np.empty((*rect.size[::-1], 3), np.uint8), np.full(rect.size[::-1], 255, np.uint8)
        picture[frame], hidden[frame] = self.live.image, self.live.hidden
        self.memory.show(self.frame_to_map @ translation(rect.left, rect.top), picture, hidden)
        return picture

    def _medium(self) -> Image:
        picture = self.live.medium.copy()
        self.memory.show(self.frame_to_map @ self.live.medium_to_frame, picture, self.live.medium_hidden)
        return picture

    def _known(self, frame_to_image: Matrix, size: Size) -> Array:
        """For each block of `_step_px` pixels of an image, whether it is live or remembered."""
        cells = (-(-size[0] // self._step_px), -(-size[1] // self._step_px))
        frame_to_cells = resizing((self._step_px, self._step_px), (1, 1)) @ frame_to_image
        remembered = self.memory.is_known(self.frame_to_map @ np.linalg.inv(frame_to_cells), cells)
        return remembered | (_warped(self.live.hidden, frame_to_cells, cells) < 255)

    def _age_s(self, frame_to_roi: Matrix, size: Size) -> Array:
        small = reduced_size((-(-size[0] // self._reduction), -(-size[1] // self._reduction)))
        frame_to_small = resizing(size, small) @ frame_to_roi
        age_s = self.memory.age_s(self.frame_to_map @ np.linalg.inv(frame_to_small), small, self.now_s)
        to_frame = self.live.medium_to_frame
        # A block is live only if all of it is, and enlarging carries the fade a little further.
        side = math.ceil(REDUCTION * self._reduction / to_frame[0, 0]) + int(to_frame[0, 0] > 1)
        hidden = cv2.dilate(self.live.medium_hidden, np.ones((side, side), np.uint8))
        hidden = _warped(hidden, frame_to_small @ to_frame, small)
        live: Mask = where_equal(hidden, 0) | ~where_equal(hidden, 255) & ~at_most(age_s, _MAX_AGE_S)
        return cv2.copyTo(np.maximum(age_s, np.float32(_JUST_SEEN_S)), ~live)

    @property
    def _reduction(self) -> int:
        """The coarse layers need be no finer than the memory."""
        return max(self.live.size) // max(self.live.working_size)

    @property
    def _step_px(self) -> int:
        """An ROI grows in these steps."""
        return 2 * REDUCTION * self._reduction


def _warped(hidden: Mask, frame_to_image: Matrix, size: Size) -> Mask:
    return cv2.warpPerspective(hidden, frame_to_image, size, flags=cv2.INTER_NEAREST, borderValue=(255,))
