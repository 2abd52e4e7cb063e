"""One unbroken panorama: steps 3 and 4 of the method, for frames that have been placed on its map."""

import math

import numpy as np

from stitch_inferencer_ros.arrays import Image, Matrix, Size, capped, size_of
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.config.stitching import PanoramaConfig
from stitch_inferencer_ros.geometry import Rect, resizing, translation
from stitch_inferencer_ros.imaging import eroded, reduced_mask
from stitch_inferencer_ros.panorama.anchor import Anchor
from stitch_inferencer_ros.panorama.cutout import Cutout, Cutter
from stitch_inferencer_ros.panorama.live import SMALL_SIDE_PX, LiveFrame
from stitch_inferencer_ros.panorama.memory import Memory
from stitch_inferencer_ros.panorama.pixels import Pixels
from stitch_inferencer_ros.panorama.tissue_flow import FlowMeter

_MARGIN_ROWS = 480  # the frame height for which `margin_px` is given


class Panorama:
    """The canvas says where things are; the memory holds the pixels.

    They move together, except that the memory need not turn when the scope rolls: that would only blur it.
    """

    def __init__(self, frame_size: Size, config: PanoramaConfig, pixels: Pixels) -> None:
        self._pixels = pixels
        self.canvas = Anchor(frame_size, config.canvas_scale, config.scroll)
        max_rotation_deg = 15 if config.resample_on_roll else 180
        sheet = Anchor(frame_size, config.canvas_scale, config.scroll, max_rotation_deg)
        self._memory = Memory(sheet, pixels, config.match_light)
        self._flow_meter = FlowMeter()

    def follow(self, frame_to_map: Matrix) -> bool:
        """Keep the frame upright on the canvas, and inside it. Returns whether that took re-anchoring."""
        reanchored = self.canvas.reanchor(frame_to_map) is not None
        self.canvas.scroll(frame_to_map)
        self._memory.make_room(frame_to_map)
        return reanchored

    def take(self, live: LiveFrame, frame_to_map: Matrix, now_s: float, config: Config, store: bool) -> Cutout:
        """Bring the memory up to date with a frame, and cut out what a model gets to see."""
        settings = config.panorama
        margin_px = math.ceil(settings.margin_px * min(live.size) / _MARGIN_ROWS)
        safe = eroded(live.tissue, margin_px) if margin_px else live.tissue

        self.expire(now_s, settings.max_age_s)
        if settings.follow_tissue:
            self._follow_tissue(live, frame_to_map @ live.small_to_frame)
        if settings.match_light:
            small_safe = reduced_mask(safe, SMALL_SIDE_PX)
            self._memory.relight(live.small, small_safe, frame_to_map @ live.small_to_frame, store)

        cutter = Cutter(self._memory, self._pixels, live, frame_to_map, now_s)
        if config.roi.kind == "frame":
            cutout = cutter.around_frame(config.roi)
        else:
            cutout = cutter.from_canvas(self.canvas, config.roi, settings.seam_px)
        if store:
            self._memory.store(live.image, safe, frame_to_map, settings.seam_px, now_s)
        return cutout

    def expire(self, now_s: float, max_age_s: float) -> None:
        self._memory.expire(now_s, max_age_s)

    def map_to_picture(self, max_side_px: int) -> Matrix:
        """Into the stitched region, reduced to this longer side; into the whole sheet while that is blank."""
        extent = self._memory.extent or Rect.of(self.canvas.size)
        crop = resizing(extent.size, capped(extent.size, max_side_px)) @ translation(-extent.left, -extent.top)
        return crop @ self._memory.map_to_sheet

    def picture(self, max_side_px: int) -> Image | None:
        if self._memory.extent is None:
            return None
        picture_to_map = np.linalg.inv(self.map_to_picture(max_side_px))
        size = capped(self._memory.extent.size, max_side_px)
        return self._pixels.download(self._memory.recall(picture_to_map, size))

    def _follow_tissue(self, live: LiveFrame, small_to_map: Matrix) -> None:
        width, height = size_of(live.small)
        double = 2 * width, 2 * height
        recalled = self._memory.recall(small_to_map @ resizing(double, (width, height)), double, relit=False)
        if flow := self._flow_meter.measure(live.small, live.small_tissue, self._pixels.download(recalled)):
            self._memory.move_with(flow, small_to_map)
