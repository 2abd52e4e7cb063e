"""One unbroken panorama: steps 3 and 4 of the method, for frames that have been placed on its map."""

import math
from collections.abc import Callable

import numpy as np

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.config.stitching import PanoramaConfig
from stitch_inferencer_ros.core.allocation import retried
from stitch_inferencer_ros.core.arrays import Image, Matrix, Size, capped, size_of
from stitch_inferencer_ros.core.geometry import Rect, resizing, translation
from stitch_inferencer_ros.core.imaging import eroded, reduced_mask
from stitch_inferencer_ros.panorama.anchor import Anchor
from stitch_inferencer_ros.panorama.background import BackgroundWorker
from stitch_inferencer_ros.panorama.lighting import LocalColours
from stitch_inferencer_ros.panorama.live import SMALL_SIDE_PX, LiveFrame
from stitch_inferencer_ros.panorama.memory import Memory
from stitch_inferencer_ros.panorama.pixels import Pixels
from stitch_inferencer_ros.panorama.roi_renderer import Rendering, RoiRenderer
from stitch_inferencer_ros.panorama.tissue_flow import FlowMeter, TissueFlow

_MARGIN_ROWS = 480  # the frame height for which `margin_px` is given


class Panorama:
    """The canvas is only a coordinate system; the memory holds the pixels.

    They move together, except that the memory need not turn when the scope rolls: that would only blur it.
    """

    def __init__(self, frame_size: Size, config: PanoramaConfig, pixels: Pixels, background: BackgroundWorker) -> None:
        self._pixels = pixels
        self._background = background
        self.canvas = Anchor(frame_size, config.canvas_scale, config.scroll)
        max_rotation_deg = 15 if config.resample_on_roll else 180
        sheet = Anchor(frame_size, config.canvas_scale, config.scroll, max_rotation_deg)
        self._memory = Memory(sheet, pixels, config.match_light)
        self._flow_meter = FlowMeter()
        self._storing: Callable[[], None] | None = None  # waits for the latest frame to be stored

    def follow(self, frame_to_map: Matrix) -> bool:
        """Keep the frame upright on the canvas, and inside it. Returns whether that took re-anchoring."""
        self._finish_storing()
        self._memory.make_room(frame_to_map)
        reanchored = self.canvas.reanchor(frame_to_map) is not None
        self.canvas.scroll(frame_to_map)
        return reanchored

    def update(self, live: LiveFrame, frame_to_map: Matrix, now_s: float, config: Config, store: bool) -> Rendering:
        """Bring the memory up to date with a frame, and render the ROI and the tool-free frame."""
        settings, memory, small_to_map = config.panorama, self._memory, frame_to_map @ live.small_to_frame
        self.expire(now_s, settings.max_age_s)
        tissue_flow = self._background.start(lambda: self._flow(live, small_to_map) if settings.follow_tissue else None)

        # Until the flow is known, the memory must stay as it is.
        margin_px = math.ceil(settings.margin_px * min(live.size) / _MARGIN_ROWS)
        safe = eroded(live.tissue, margin_px) if margin_px else live.tissue
        colours = LocalColours(live.small, reduced_mask(safe, SMALL_SIDE_PX)) if settings.match_light else None
        renderer = RoiRenderer(memory, self._pixels, live, frame_to_map, now_s)
        around_frame = renderer.frame_with_margin(config.roi) if config.roi.kind == "frame" else None
        footprint = memory.footprint(safe, frame_to_map) if store else None
        kept_image = live.image.copy()  # the caller may reuse its buffer before the frame is stored

        if flow := tissue_flow():
            memory.move_with(flow, small_to_map)
        if colours:
            memory.relight(colours, small_to_map, store)
        if around_frame:
            rendering = renderer.from_frame(around_frame, self._background)
        else:
            rendering = renderer.from_canvas(self.canvas, config.roi, settings.seam_px)
        if footprint:
            memory.expect(footprint)
            self._storing = self._background.start(
                lambda: retried(memory.store, kept_image, safe, frame_to_map, footprint, settings.seam_px, now_s)
            )
        return rendering

    def expire(self, now_s: float, max_age_s: float) -> None:
        self._finish_storing()
        self._memory.expire(now_s, max_age_s)

    def map_to_picture(self, max_side_px: int) -> Matrix:
        """Into the stitched region, reduced to this longer side; into the whole sheet while that is blank."""
        extent = self._memory.extent or Rect.of(self.canvas.size)
        crop = resizing(extent.size, capped(extent.size, max_side_px)) @ translation(-extent.left, -extent.top)
        return crop @ self._memory.map_to_sheet

    def picture(self, max_side_px: int) -> Image | None:
        if self._memory.extent is None:
            return None
        self._finish_storing()
        picture_to_map = np.linalg.inv(self.map_to_picture(max_side_px))
        size = capped(self._memory.extent.size, max_side_px)
        return self._pixels.download(self._memory.render(picture_to_map, size))

    def _finish_storing(self) -> None:
        """A store that failed is reported once."""
        wait, self._storing = self._storing, None
        if wait:
            wait()

    def _flow(self, live: LiveFrame, small_to_map: Matrix) -> TissueFlow | None:
        width, height = size_of(live.small)
        double = 2 * width, 2 * height
        rendered = self._memory.render(small_to_map @ resizing(double, (width, height)), double, relit=False)
        return self._flow_meter.measure(live.small, live.small_tissue, self._pixels.download(rendered))
