"""The memory's layer of shape: where in space each part of the remembered tissue is."""

from copy import copy
from typing import Final, NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask, Matrix, Points, Size, size_of
from stitch_inferencer_ros.core.geometry import Rect, resizing, translation
from stitch_inferencer_ros.core.imaging import pixel_grid, sampled
from stitch_inferencer_ros.kernels.stereo import sample_known
from stitch_inferencer_ros.rendering.mesh import CELL_PX, Mesh, projected

# A cell holds x, y and z in the map's axes, the variance of its depth, and the stream time of its last measurement.
CHANNELS: Final = 5
XYZ, VARIANCE, SEEN_S = np.s_[..., :3], np.s_[..., 3], np.s_[..., 4]

_MAX_SIDE = 720  # cells


class Measured(NamedTuple):
    """What one frame adds, on grids that cover it."""

    cells: Array  # rows x columns x CHANNELS; NaN where it measured nothing
    change: Array  # coarser, x CHANNELS: what to add to all that was remembered


class ShapeSnapshot(NamedTuple):
    """The layer as it lies now."""

    cells: Array  # rows x columns x CHANNELS, float32; NaN where unknown
    cells_to_map: Matrix

    def at(self, grid_to_map: Matrix, grid: Size) -> Array:
        """As a grid of this size would show it."""
        return sample_known(self.cells, projected(np.linalg.inv(self.cells_to_map) @ grid_to_map, pixel_grid(grid)))


def expired(cells: Array, now_s: float, max_age_s: float) -> Array:
    """Makes the cells that are too old unknown, in place. A `max_age_s` of 0 is no limit."""
    if max_age_s:
        cells[cells[SEEN_S] < now_s - max_age_s] = np.nan
    return cells


class Shape:
    """It lies where the colours are stored, so it shares their anchor and deformation. Rectangles are the sheet's."""

    def __init__(self, size: Size) -> None:
        self.step_px = next((step for step in (2, 4, 8) if max(size) <= step * _MAX_SIDE), CELL_PX)
        columns, rows = (-(-side // self.step_px) for side in size)
        self.cells = np.full((rows, columns, CHANNELS), np.nan, np.float32)

    def at(self, positions: Points) -> Array:
        """h x w x CHANNELS, at h x w x 2 float32 positions in sheet pixels."""
        return sample_known(self.cells, (positions + 0.5) / self.step_px - 0.5)

    def store(self, rect: Rect, mesh: Mesh, measured: Measured, trusted: Mask) -> None:
        """`mesh` leads from `rect` into the image that `trusted` is a mask of."""
        window, in_image = self._through(rect, mesh)
        cells, change = (cv2.transform(in_image, resizing(size_of(trusted), size_of(grid))[:2]) for grid in measured)
        new, stored = sample_known(measured.cells, cells), self.cells[window.slices]
        kept = stored + sampled(measured.change, change, borderMode=cv2.BORDER_REPLICATE)
        where = sampled(trusted, in_image, cv2.INTER_NEAREST) * np.isfinite(new[..., 0])
        stored[:] = cv2.copyTo(new, where, kept)

    def forget(self, rect: Rect, mesh: Mesh, where: Mask) -> None:
        window, in_image = self._through(rect, mesh)
        self.cells[window.slices][sampled(where, in_image, cv2.INTER_NEAREST) > 0] = np.nan

    def paste(self, rect: Rect, mesh: Mesh, cells: Array) -> None:
        """Take in the cells that `mesh` leads into, wherever they are newer."""
        window, positions = self._through(rect, mesh)
        new, stored = sample_known(cells, positions), self.cells[window.slices]
        np.copyto(stored, new, where=(np.isnan(stored[SEEN_S]) | (new[SEEN_S] > stored[SEEN_S]))[..., None])

    def redrawn(self, rect: Rect, mesh: Mesh) -> Array:
        """New cells for the rectangle's `window`, for a `mesh` that leads from it into the sheet."""
        return self.at(self._through(rect, mesh)[1])

    def window(self, rect: Rect) -> Rect:
        """The cells that a rectangle touches."""
        step = self.step_px
        return Rect(rect.left // step, rect.top // step, -(-rect.right // step), -(-rect.bottom // step))

    def scrolled(self, x: int, y: int) -> "Shape":
        """A copy, moved by whole cells of a mesh."""
        shape, whole = copy(self), Rect.of(size_of(self.cells))
        shape.cells, x, y = np.full_like(self.cells, np.nan), x // self.step_px, y // self.step_px
        if not (kept := whole.moved(x, y) & whole).empty:
            shape.cells[kept.slices] = self.cells[kept.moved(-x, -y).slices]
        return shape

    def _through(self, rect: Rect, mesh: Mesh) -> tuple[Rect, Points]:
        """A rectangle's `window`, and where its mesh takes the centres of those cells."""
        step, window = self.step_px, self.window(rect)
        to_rect = translation(-rect.left, -rect.top) @ resizing((1, 1), (step, step)) @ translation(*window[:2])
        to_nodes = translation(1, 1) @ resizing((CELL_PX, CELL_PX), (1, 1)) @ to_rect
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        return window, cv2.warpAffine(mesh.positions, to_nodes[:2], window.size, None, flags, cv2.BORDER_REPLICATE)
