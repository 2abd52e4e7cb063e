"""Dense matches between two frames, and how far each can be trusted."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from stitch_inferencer_ros.alignment.textured_frame import TexturedFrame
from stitch_inferencer_ros.core.arrays import Array, Mask, Matrix, Points, Size, capped, size_of
from stitch_inferencer_ros.core.geometry import length, resizing
from stitch_inferencer_ros.core.imaging import eroded, pixel_grid
from stitch_inferencer_ros.kernels.cells import CELL_PX, cells_of
from stitch_inferencer_ros.kernels.flow import dense_flow
from stitch_inferencer_ros.kernels.spread import spread
from stitch_inferencer_ros.kernels.texture import texture

_MIN_SIDE_PX = 32
_SPACING_PX = 6
_TEXTURE_PX = 9
_SMOOTHING = 0.05
_MAX_PAIRS = 200


@dataclass(frozen=True, eq=False)
class CellMatches:
    """Where the tissue of the current frame was in a reference frame, on a grid of cells that covers the frame."""

    points: Points  # rows x columns x 2, float32: the cells' centres, in the current frame's pixels
    origins: Points  # the same, in the reference's pixels
    confidence: Array  # rows x columns, float32, from 0 to 1; 0 wherever either frame shows no tissue
    shared: Array  # rows x columns, bool: where both frames were expected to show tissue
    frame_size: Size

    @cached_property
    def matched(self) -> Array:
        return self.confidence > 0.5

    @cached_property
    def pairs(self) -> tuple[Points, Points]:
        """An even sample of the matched cells, and their origins."""
        cells = np.flatnonzero(self.matched)
        if len(cells) > _MAX_PAIRS:
            cells = cells[np.arange(_MAX_PAIRS) * (len(cells) - 1) // (_MAX_PAIRS - 1)]
        return self.points.reshape(-1, 2).take(cells, 0), self.origins.reshape(-1, 2).take(cells, 0)

    @cached_property
    def coverage(self) -> float:
        """The share of the frame that is matched."""
        return np.count_nonzero(self.matched) / self.matched.size

    @cached_property
    def agreement(self) -> float:
        """The share of the common tissue that is matched."""
        return int(np.count_nonzero(self.matched)) / max(int(np.count_nonzero(self.shared | self.matched)), 1)

    @property
    def cell_px(self) -> float:
        return self.frame_size[0] / self.confidence.shape[1]

    def misfit_px(self, current_to_reference: Matrix) -> float:
        """How far the matches lie from where a homography puts them, on average."""
        off = cv2.perspectiveTransform(self.points, current_to_reference) - self.origins
        return cv2.mean(length(off), self.matched.view(np.uint8))[0]

    def cleaned_flow(self, current_to_reference: Matrix) -> Array:
        """For each cell, the flow of the tissue around it. Where none matched, the nearest that did says what it is."""
        rigid = cv2.perspectiveTransform(self.points, current_to_reference)
        own = spread((self.origins - rigid) * self.confidence[..., None], self.confidence, _SMOOTHING)
        # A glint or a sliver of tool gives outliers in a few cells.
        return rigid - self.points + cv2.medianBlur(own, 3)


def match_cells(current: TexturedFrame, reference: TexturedFrame, guess: Matrix) -> CellMatches | None:
    """By dense flow on the tissue's texture.

    The reference is first warped by `guess`, a `current_to_reference`, which undoes roll and zoom.
    """
    width, height = capped(size_of(current.grey), current.flow_side_px)
    grid = round(width / CELL_PX), round(height / CELL_PX)
    size = CELL_PX * grid[0], CELL_PX * grid[1]
    if min(size) < _MIN_SIDE_PX:
        return None
    flow_to_frame = resizing(size, current.frame_size)
    flow_to_reference = guess @ flow_to_frame
    live, earlier, shared = textures(current, reference, flow_to_reference, size)

    flow, confidence, valid = cells_of(dense_flow(live, earlier, _SPACING_PX), eroded(shared, 1), live, earlier)

    centres = CELL_PX * pixel_grid(grid) + np.float32((CELL_PX - 1) / 2)
    points = cv2.perspectiveTransform(centres, flow_to_frame)
    origins = cv2.perspectiveTransform(centres + flow, flow_to_reference)
    return CellMatches(points, origins, confidence, valid, current.frame_size)


def textures(one: TexturedFrame, other: TexturedFrame, image_to_other: Matrix, size: Size) -> tuple[Array, Array, Mask]:
    """Two frames in the pixels of the first, resized, and where both show tissue. Alike tissue is alike up to there."""
    (grey, tissue), (other_grey, other_tissue) = one.at(size), other.seen_from(image_to_other, size)
    shared = tissue & other_tissue
    return texture(grey, shared, _TEXTURE_PX), texture(other_grey, shared, _TEXTURE_PX), shared
