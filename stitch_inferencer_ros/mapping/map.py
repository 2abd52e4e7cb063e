"""One map, with all that is true of it: its keyframes, its memory, its space and its histories."""

import sys
from concurrent.futures import Future
from typing import Any

import cv2
import numpy as np

from stitch_inferencer_ros.alignment.cell_matches import match_cells
from stitch_inferencer_ros.alignment.locator import Fix, Locator
from stitch_inferencer_ros.alignment.odometer import StereoFrame
from stitch_inferencer_ros.alignment.textured_frame import TexturedFrame
from stitch_inferencer_ros.config.stitching import PanoramaConfig
from stitch_inferencer_ros.core.arrays import Image, Mask, Matrix, Size, size_of
from stitch_inferencer_ros.core.geometry import Rect, normalised, resizing
from stitch_inferencer_ros.core.imaging import at_most, where_nonzero
from stitch_inferencer_ros.core.motion import Motion
from stitch_inferencer_ros.core.spatial import Cloud, RobotPose, Surface
from stitch_inferencer_ros.core.views import MEDIUM_SIDE_PX, Join
from stitch_inferencer_ros.mapping.layers.memory import Memory
from stitch_inferencer_ros.mapping.layers.shape import SEEN_S, XYZ, Measured, expired
from stitch_inferencer_ros.mapping.layers.snapshot import Snapshot
from stitch_inferencer_ros.mapping.pace import Pace
from stitch_inferencer_ros.mapping.panorama.mosaic import Mosaic, Plan
from stitch_inferencer_ros.mapping.sighting import Sighting
from stitch_inferencer_ros.mapping.space import Odometry, Space, latest_joins
from stitch_inferencer_ros.mapping.trust import TissueJudge
from stitch_inferencer_ros.mapping.worth import Worth, usable
from stitch_inferencer_ros.rendering.anchor import Anchor
from stitch_inferencer_ros.rendering.cloud import cloud_of
from stitch_inferencer_ros.rendering.pixels import Pixels
from stitch_inferencer_ros.rendering.roi_renderer import Rendering, RoiRenderer, raw_rendering
from stitch_inferencer_ros.rendering.wide_view import wide_view
from stitch_inferencer_ros.runtime.background import Worker

_GHOST_S = 1.0
_JUST_NOW_S = 1e-6
_STORING_STEP = 0.06  # of the frame's longer side
_FIRST_FRAMES = 4  # are all stored: a first mask and a first depth are the least sure
_DRAWING_STEP, _DRAWING_INTERVAL_S = 0.12, 0.3
_LIT_INSIDE, _WELL_INSIDE = 0.45, 1.5  # margins


class Map:
    """The canvas is only a coordinate system; the memory holds the pixels.

    They move together, except that the memory need not turn when the scope rolls: that would only blur it.
    """

    def __init__(
        self,
        epoch: int,
        locator: Locator,
        config: PanoramaConfig,
        pixels: Pixels,
        background: Worker,
    ) -> None:
        self.epoch, self.locator = epoch, locator
        self.frame_size = size = locator.frame_size
        self.canvas = Anchor(size, config.canvas_scale, config.scroll)
        self.space = Space(size)
        self.joined: dict[int, Matrix] = {}  # by epoch: from the maps that it has taken in
        self.untold_join: Join | None = None  # until a frame carries it out
        stored_scale = config.max_stored_side_px / max(size)
        scale = min(config.canvas_scale, stored_scale) if stored_scale < 1 else config.canvas_scale
        sheet = Anchor(size, scale, config.scroll, max_rotation_deg=15 if config.resample_on_roll else 180)
        self._memory = Memory(sheet, pixels, config.match_light)
        self._mosaic = Mosaic(scale, 1e6 * config.max_megapixels) if config.keep_best_view else None
        self._follows_tissue = config.follow_tissue
        self._judge = TissueJudge()
        self._pixels, self._background = pixels, background
        self._storing: Future[None] | None = None
        self._sequence = -1  # of the frame that was placed last
        self._stored = Pace(size, _STORING_STEP, _FIRST_FRAMES)  # into the memory
        self._drawn = Pace(size, _DRAWING_STEP)  # into the mosaic

    def __getstate__(self) -> dict[str, Any]:
        self.wait()
        return vars(self)

    @property
    def memory(self) -> Memory:
        self.wait()
        return self._memory

    @property
    def mosaic(self) -> Mosaic | None:
        self.wait()
        return self._mosaic

    def wait(self) -> None:
        """Until the latest frame has been stored. If that failed, the error is raised once."""
        storing, self._storing = self._storing, None
        if storing:
            storing.result()

    def make_room(self, frame_to_map: Matrix) -> bool:
        """Keep the frame upright on the canvas, and inside it. Returns whether that took re-anchoring."""
        self.memory.make_room(frame_to_map)
        reanchored = self.canvas.reanchor(frame_to_map) is not None
        self.canvas.scroll(frame_to_map)
        return reanchored

    def motion_of(self, seen: Sighting, fix: Fix) -> Motion | None:
        """Since the frame that was placed before, if dense flow has followed this one from there."""
        previous, self._sequence, cells = self._sequence, seen.sequence, fix.alignment.cells
        if cells is None or fix.previous_to_map is None:
            return None
        flow = cells.cleaned_flow(np.linalg.inv(fix.previous_to_map) @ fix.frame_to_map)
        frames = seen.sequence, fix.frame_to_map, previous, fix.previous_to_map
        return Motion(flow, cells.confidence, cells.frame_size, *frames)

    def deform(self, seen: Sighting, frame_to_map: Matrix, motion: Motion | None) -> None:
        """Move and light the remembered tissue like the live tissue."""
        live, memory = seen.live, self.memory
        small_to_map = frame_to_map @ live.small_to_frame
        self._judge.follow(motion and motion.prevailing)
        due = self.has_to_learn_from(seen, frame_to_map)
        if self._follows_tissue and (motion := motion or self._motion_from_memory(seen, frame_to_map)):
            memory.move_with(motion, may_redraw=due)
        memory.relight(live.small, seen.beyond(_LIT_INSIDE), small_to_map, stored=seen.sharp and due)

    def has_to_learn_from(self, seen: Sighting, frame_to_map: Matrix) -> bool:
        return self._stored.is_due(seen.now_s, frame_to_map, seen.config.panorama.store_interval_s)

    def locate(self, seen: Sighting, frame_to_map: Matrix) -> Odometry | None:
        """The scope's pose by the pictures, for a frame with depth."""
        depth, rig = seen.sensed.depth, seen.sensed.pairing.rig if seen.sensed.pairing else None
        if depth is None or rig is None:
            return None
        max_age_s = _JUST_NOW_S if seen.time_may_lag else seen.config.panorama.max_age_s
        frame = StereoFrame(seen.live.medium, seen.medium_tissue, depth)
        return self.space.locate(frame, rig, frame_to_map, self.memory, seen.now_s, max_age_s)

    def measure(self, odometry: Odometry | None, robot: RobotPose | None) -> tuple[Surface | None, Measured | None]:
        """That frame's surface, and what the memory should take of it."""
        if odometry is None:
            return None, None
        return self.space.measure(odometry, robot.estimate if robot else None, self.memory)

    def render(self, seen: Sighting, frame_to_map: Matrix, drawn: bool = True) -> Rendering:
        """The ROI and the tool-free frame, which the next frame is aligned to."""
        renderer, config = RoiRenderer(self.memory, self._pixels, seen.live, frame_to_map, seen.now_s), seen.config
        is_finer = config.align.working_side_px > MEDIUM_SIDE_PX
        if config.roi.kind == "frame":
            rendering = renderer.from_frame(config.roi, drawn or is_finer)
            if drawn and config.has_wide_view:
                rendering = rendering._replace(wide=wide_view(renderer, config.roi.max_context))
        else:
            rendering = renderer.from_canvas(self.canvas, config.roi, config.panorama.seam_px)
        if self._follows_tissue and isinstance(seen.features, TexturedFrame):
            grey = cv2.cvtColor(rendering.tool_free if is_finer else rendering.medium, cv2.COLOR_RGB2GRAY)
            self.locator.reference = seen.features.filled_in(grey, seen.live.medium_tissue)
        return raw_rendering(seen.live) if seen.time_may_lag else rendering

    def remember(self, seen: Sighting, frame_to_map: Matrix, measured: Measured | None, blurred: bool) -> None:
        """It goes on in the background, while the next frame is masked and aligned.

        A `blurred` frame stays out of the memory, but may be the panorama's only view of some tissue.
        """
        seen.live.detach()
        live, memory, mosaic, tissue = seen.live, self.memory, self._mosaic, usable(seen)
        to_map = frame_to_map @ live.working_to_frame
        if footprint := None if blurred else memory.footprint(tissue, to_map):
            memory.expect(footprint)
            self._stored.take(seen.now_s, frame_to_map)
        if plan := mosaic and self._plan_drawing(mosaic, seen, frame_to_map):
            self._drawn.take(seen.now_s, frame_to_map)

        def store() -> None:
            worth = Worth(seen, tissue, self._doubtful(seen, frame_to_map) if seen.suspects else None)
            if footprint:
                memory.store(live.working, worth.share, to_map, footprint, seen.config.panorama.seam_px, seen.now_s)
            if footprint and measured:
                memory.store_shape(measured, worth.trusted, to_map)
            if mosaic and plan:
                mosaic.add(worth.view(frame_to_map), plan, seen.now_s)

        if footprint or plan:
            self._storing = self._background.submit(store)

    def absorb(self, other: "Map", other_to_map: Matrix, sigma_px: float) -> None:
        """Take in a younger map. Its memory counts wherever it is newer, and its panorama wherever it is better."""
        if snapshot := other.memory.snapshot():
            self.memory.paste(snapshot, other_to_map @ np.linalg.inv(snapshot.map_to_image))
        if self.mosaic and other.mosaic and (picture := other.mosaic.snapshot()):
            self.mosaic.paste(picture, other_to_map @ np.linalg.inv(picture.snapshot.map_to_image))
        self.locator.absorb(other.locator, other_to_map, sigma_px)
        self.space.annex(other.epoch, other.space, other.memory.shape_snapshot(), other_to_map)
        theirs = {epoch: normalised(other_to_map @ to_other) for epoch, to_other in other.joined.items()}
        self.joined = latest_joins(self.joined | theirs | {other.epoch: other_to_map})
        self.untold_join = Join(other.epoch, self.epoch, other_to_map)

    def snapshot(self, max_side_px: int = sys.maxsize) -> Snapshot | None:
        """The panorama."""
        if self.mosaic is None:
            return self.memory.snapshot(max_side_px)
        picture = self.mosaic.snapshot(max_side_px)
        return picture.snapshot if picture else None

    def map_to_picture(self, max_side_px: int) -> Matrix:
        """Into the snapshot as it will be once the latest frame is stored, without waiting for that."""
        matrix = self._mosaic.map_to_picture(max_side_px) if self._mosaic else None
        return self._memory.map_to_picture(max_side_px) if matrix is None else matrix

    def cloud(self, now_s: float, max_age_s: float) -> Cloud | None:
        if (shape := self.memory.shape_snapshot()) is None:
            return None
        cells, grid = expired(shape.cells, now_s, max_age_s), size_of(shape.cells)
        size = 2 * grid[0], 2 * grid[1]
        colours = self._picture(shape.cells_to_map @ resizing(size, grid), size)
        age_s = np.maximum(np.float32(now_s) - cells[SEEN_S], 0)
        return cloud_of(np.ascontiguousarray(cells[XYZ]), age_s, colours, shape.cells_to_map)

    def _plan_drawing(self, mosaic: Mosaic, seen: Sighting, frame_to_map: Matrix) -> Plan | None:
        """None unless the panorama has to learn from this frame."""
        small_to_frame = seen.live.small_to_frame
        due = seen.sharp and self._drawn.is_due(seen.now_s, frame_to_map, _DRAWING_INTERVAL_S)
        if not (due or mosaic.lacks(seen.beyond(_WELL_INSIDE), frame_to_map @ small_to_frame)):
            return None
        shown = Rect.bounding(seen.beyond(0))
        return None if shown.empty else mosaic.expect(shown.through(small_to_frame), frame_to_map)

    def _picture(self, image_to_map: Matrix, size: Size) -> Image:
        return self._pixels.download(self._memory.render(image_to_map, size))

    def _doubtful(self, seen: Sighting, frame_to_map: Matrix) -> Mask:
        """What must not be stored. Tools that are found in the memory on the way are forgotten."""
        assert seen.suspects
        small_to_map, size = frame_to_map @ seen.live.small_to_frame, size_of(seen.live.small)
        remembered, age_s = self._picture(small_to_map, size), self._memory.age_s(small_to_map, size, seen.now_s)
        doubtful, ghosts = self._judge.judge(seen.live, seen.suspects, remembered, age_s, seen.sequence, seen.now_s)
        if cv2.countNonZero(ghosts):
            # A tool that got in did so lately. Older memory of its colour is tissue that it has been hiding.
            self._memory.forget(ghosts & at_most(age_s, _GHOST_S), small_to_map)
        return doubtful

    def _motion_from_memory(self, seen: Sighting, frame_to_map: Matrix) -> Motion | None:
        """After a gap, or with an aligner that has no dense flow: back to the frame as the memory would show it."""
        live, size, side_px = seen.live, size_of(seen.live.grey), MEDIUM_SIDE_PX
        grey = cv2.cvtColor(self._picture(frame_to_map @ resizing(size, live.size), size), cv2.COLOR_RGB2GRAY)
        remembered = TexturedFrame.of(grey, where_nonzero(grey), live.size, side_px)
        cells = match_cells(TexturedFrame.of(live.grey, live.medium_tissue, live.size, side_px), remembered, np.eye(3))
        frames = (seen.sequence, frame_to_map) * 2
        return Motion(cells.cleaned_flow(np.eye(3)), cells.confidence, live.size, *frames) if cells else None


class BareMap(Map):
    """With `stitch` off, frames are placed, but shown as they are and never remembered."""

    def deform(self, seen: Sighting, frame_to_map: Matrix, motion: Motion | None) -> None:
        pass

    def render(self, seen: Sighting, frame_to_map: Matrix, drawn: bool = True) -> Rendering:
        return raw_rendering(seen.live)

    def remember(self, seen: Sighting, frame_to_map: Matrix, measured: Measured | None, blurred: bool) -> None:
        pass
