"""One unbroken panorama: steps 3 and 4 of the method, for frames that have been placed on its map."""

import numpy as np

from stitch_inferencer_ros.arrays import Image, Mask, Matrix, Size, capped, size_of
from stitch_inferencer_ros.config.stitching import PanoramaConfig
from stitch_inferencer_ros.geometry import Rect, resizing, translation
from stitch_inferencer_ros.imaging import eroded, reduced, reduced_mask
from stitch_inferencer_ros.panorama.anchor import Anchor
from stitch_inferencer_ros.panorama.memory import Memory
from stitch_inferencer_ros.panorama.pixels import Pixels

_LIVING_SIDE_PX = 216  # motion and light are measured on frames reduced to this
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
        self.memory = Memory(sheet, pixels, config.match_light)

    def follow(self, frame_to_map: Matrix) -> bool:
        """Keep the frame upright on the canvas, and inside it. Returns whether that took re-anchoring."""
        reanchored = self.canvas.reanchor(frame_to_map) is not None
        self.canvas.scroll(frame_to_map)
        self.memory.make_room(frame_to_map)
        return reanchored

    def take(
        self, image: Image, tissue: Mask, frame_to_map: Matrix, now_s: float, config: PanoramaConfig, store: bool
    ) -> None:
        """Bring the memory up to date with a frame."""
        self.memory.expire(now_s, config.max_age_s)
        margin_px = int(np.ceil(config.margin_px * min(size_of(image)) / _MARGIN_ROWS))
        safe = eroded(tissue, margin_px) if margin_px else tissue
        if config.follow_tissue or config.match_light:
            small, small_safe = reduced(image, _LIVING_SIDE_PX), reduced_mask(safe, _LIVING_SIDE_PX)
            small_to_map = frame_to_map @ resizing(size_of(small), size_of(image))
            if config.follow_tissue:
                self.memory.move_with(small, small_safe, small_to_map)
            self.memory.relight(small, small_safe, small_to_map, store)
        if store:
            self.memory.store(image, safe, frame_to_map, config.seam_px, now_s)

    def map_to_picture(self, max_side_px: int) -> Matrix:
        """Into the stitched region, reduced to this longer side; into the whole sheet while that is blank."""
        extent = self.memory.extent or Rect.of(self.canvas.size)
        crop = resizing(extent.size, capped(extent.size, max_side_px)) @ translation(-extent.left, -extent.top)
        return crop @ self.memory.map_to_sheet

    def picture(self, max_side_px: int) -> Image | None:
        if self.memory.extent is None:
            return None
        picture_to_map = np.linalg.inv(self.map_to_picture(max_side_px))
        size = capped(self.memory.extent.size, max_side_px)
        return self._pixels.download(self.memory.recall(picture_to_map, size, relit=False))  # the most evenly lit
