"""The tissue seen so far in one epoch.

It is stored on a *sheet*: an image as wide as the canvas, whose anchor need not turn with the scope.
"""

import sys
from copy import copy

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Size, capped, size_of
from stitch_inferencer_ros.core.geometry import Rect, resizing, transform, translation
from stitch_inferencer_ros.core.imaging import pixel_grid, sampled, where_nonzero
from stitch_inferencer_ros.core.motion import Motion
from stitch_inferencer_ros.mapping.layers.ages import BLOCKS_TO_PIXELS, NEVER, Ages, blocks, unknown
from stitch_inferencer_ros.mapping.layers.deformation import Deformation
from stitch_inferencer_ros.mapping.layers.field import Field
from stitch_inferencer_ros.mapping.layers.lighting import Lighting
from stitch_inferencer_ros.mapping.layers.shape import CHANNELS, Measured, Shape, ShapeSnapshot
from stitch_inferencer_ros.mapping.layers.snapshot import Snapshot
from stitch_inferencer_ros.mapping.layers.wear import Wear, worn
from stitch_inferencer_ros.rendering.anchor import Anchor
from stitch_inferencer_ros.rendering.mesh import CELL_PX, REDUCTION, Mesh, nodes, projected, reduced_size
from stitch_inferencer_ros.rendering.pixels import Buffer, Pixels
from stitch_inferencer_ros.rendering.seam import blend

_REACH = 0.25  # how far beyond the frame its changes are carried, in shorter sides of the frame


class Memory:
    """A sheet of pixels with their ages, addressed by map coordinates. Each frame touches only its own footprint.

    Each change computes its new arrays before it assigns any, so a failed allocation leaves the layers in step.
    """

    def __init__(self, anchor: Anchor, pixels: Pixels, match_light: bool) -> None:
        self.anchor = anchor
        self._pixels = pixels
        self._bounds = Rect.of(anchor.size)
        self._sheet = pixels.blank(anchor.size)
        self._ages = Ages(anchor.size)
        self._deformation = Deformation(anchor.size)
        self._wear = Wear(anchor.size)
        self._lighting = Lighting(anchor.size) if match_light else None
        self._shape: Shape | None = None  # from the first depth on

    @property
    def map_to_sheet(self) -> Matrix:
        return self.anchor.map_to_canvas

    @property
    def extent(self) -> Rect | None:
        """The part of the sheet that holds anything, or is about to. It can be read while a frame is being stored."""
        return self._ages.expected_extent

    def make_room(self, frame_to_map: Matrix) -> None:
        """Move the sheet, if need be, so that this frame fits on it."""
        anchor = copy(self.anchor)
        if (old_to_new := anchor.reanchor(frame_to_map)) is not None:
            self._redraw(self._bounds, np.linalg.inv(old_to_new))
            self.anchor = copy(anchor)
        if move := anchor.scroll(frame_to_map):
            self._scroll(*move)
            self.anchor = anchor

    def move_with(self, motion: Motion, may_redraw: bool = True) -> None:
        """Move the remembered tissue with the live tissue."""
        window = self._window(self.map_to_sheet @ motion.frame_to_map, motion.frame_size)
        strained = window and self._deformation.update(window, motion, self.map_to_sheet)
        if strained and may_redraw and self._deformation.region and self._ages.extent:
            moved = self._ages.extent.grown(int(np.abs(self._deformation.shift.values).max()) + REDUCTION)
            self._redraw(_starting_on(CELL_PX, moved & self._deformation.region & self._bounds), np.eye(3))

    def relight(self, image: Image, tissue: Mask, image_to_map: Matrix, stored: bool) -> None:
        """Light the remembered tissue like the live tissue of a reduced frame."""
        image_to_sheet = self.map_to_sheet @ image_to_map
        if self._lighting and (window := self._window(image_to_sheet, size_of(image))):
            positions = self._deformation.tissue_at(self._lighting.log_gain.positions(window))
            self._lighting.update(window, image, tissue, projected(np.linalg.inv(image_to_sheet), positions), stored)

    def footprint(self, tissue: Mask, frame_to_map: Matrix) -> Rect | None:
        """The tissue's bounding box on the sheet. Under a roll, that is much smaller than the frame's."""
        step = CELL_PX // 2
        outlines, _ = cv2.findContours(tissue[::step, ::step].copy(), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if not outlines:
            return None
        points = step * (np.concatenate(outlines) + np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]))
        footprint = Rect.around(transform(self.map_to_sheet @ frame_to_map, points.reshape(-1, 2))) & self._bounds
        return None if footprint.empty else footprint

    def expect(self, footprint: Rect) -> None:
        self._ages.expect(footprint)

    def store(
        self, image: Image, share: Mask, frame_to_map: Matrix, footprint: Rect, seam_px: int, now_s: float
    ) -> None:
        """Each pixel counts by its `share` of 255. With any share at all, it beats the unknown."""
        rect, mesh = self._storing_mesh(frame_to_map, footprint)
        in_blocks, never = (
            sampled(share, mesh.every(REDUCTION), cv2.INTER_NEAREST),
            blocks(self._ages.seen_s, rect) == NEVER,
        )
        seen = (in_blocks > np.where(never, 0, 127)) * np.uint8(255)
        if seam_px:
            blend(self._pixels, self._sheet[rect.slices], image, where_nonzero(share), mesh, seam_px)
        else:
            self._pixels.lay(self._sheet[rect.slices], self._pixels.upload(image, share), mesh)
        self._ages.mark(rect, seen, now_s)
        self._wear.renew(rect, seen)

    def store_shape(self, measured: Measured, trusted: Mask, frame_to_map: Matrix) -> None:
        if footprint := self._place_of(Rect.of(size_of(trusted)), frame_to_map):
            self._shape = self._shape or Shape(self.anchor.size)
            self._shape.store(*self._storing_mesh(frame_to_map, footprint), measured, trusted)

    def shape_at(self, cells_to_map: Matrix, grid: Size) -> Array:
        """The shape as a grid of this size would show it."""
        if self._shape is None:
            return np.full((*grid[::-1], CHANNELS), np.nan, np.float32)
        return self._shape.at(
            self._deformation.stored_at(projected(self.map_to_sheet @ cells_to_map, pixel_grid(grid)))
        )

    def shape_snapshot(self) -> ShapeSnapshot | None:
        if self._shape is None or self.extent is None:
            return None
        step, cells = self._shape.step_px, self._shape.window(self.extent)
        cells_to_map = np.linalg.inv(self.map_to_sheet) @ resizing((1, 1), (step, step)) @ translation(*cells[:2])
        return ShapeSnapshot(self.shape_at(cells_to_map, cells.size), cells_to_map)

    def paste_shape(self, shape: ShapeSnapshot) -> None:
        """Take in the shape of another memory, wherever it is newer."""
        if footprint := self._place_of(Rect.of(size_of(shape.cells)), shape.cells_to_map):
            self._shape = self._shape or Shape(self.anchor.size)
            self._shape.paste(*self._storing_mesh(shape.cells_to_map, footprint), shape.cells)

    def forget_shape(self) -> None:
        self._shape = None

    def forget(self, where: Mask, image_to_map: Matrix) -> None:
        """Make unknown what an image shows at the set pixels of `where`."""
        shown = Rect.bounding(where)
        if not shown.empty and (around := self._place_of(shown.grown(1), image_to_map)):
            rect, mesh = self._storing_mesh(image_to_map, around)
            seen_s = blocks(self._ages.seen_s, rect)
            seen_s[sampled(where, mesh.every(REDUCTION), cv2.INTER_NEAREST) > 0] = NEVER
            self._pixels.erase(self._sheet[rect.slices], unknown(self._ages.seen_s, rect))
            if self._shape:
                self._shape.forget(rect, mesh, where)

    def snapshot(self, max_side_px: int = sys.maxsize) -> Snapshot | None:
        """All that is known, as it lies and is lit now, reduced to this longer side."""
        if self.extent is None:
            return None
        size, map_to_image = capped(self.extent.size, max_side_px), self.map_to_picture(max_side_px)
        image_to_map, in_blocks = np.linalg.inv(map_to_image), reduced_size(size)
        image = self._pixels.download(self.render(image_to_map, size))
        seen_s = self._seen_s(image_to_map @ BLOCKS_TO_PIXELS, in_blocks)
        return Snapshot(image, seen_s, map_to_image)

    def map_to_picture(self, max_side_px: int) -> Matrix:
        """Into the stitched region, reduced to this longer side; into the whole sheet while that is blank."""
        extent = self.extent or self._bounds
        crop = resizing(extent.size, capped(extent.size, max_side_px)) @ translation(-extent.left, -extent.top)
        return crop @ self.map_to_sheet

    def paste(self, snapshot: Snapshot, image_to_map: Matrix) -> None:
        """Take in the tissue of another memory, wherever it is newer."""
        whole = Rect.of(size_of(snapshot.image))
        older = snapshot.seen_s <= self._seen_s(image_to_map @ BLOCKS_TO_PIXELS, size_of(snapshot.seen_s))
        newer = (unknown(np.where(older, NEVER, 0), whole) == 0) & snapshot.image.any(axis=2)
        known = newer * np.uint8(255)
        if footprint := self._place_of(whole, image_to_map):
            rect, mesh = self._storing_mesh(image_to_map, footprint)
            positions = mesh.every(REDUCTION)
            seen_s = sampled(snapshot.seen_s, (positions + 0.5) / REDUCTION - 0.5, cv2.INTER_NEAREST, borderValue=NEVER)
            blend(self._pixels, self._sheet[rect.slices], snapshot.image, known, mesh, seam_px=0)
            self._ages.mark(rect, sampled(known, positions, cv2.INTER_NEAREST), seen_s)
            self._ages.expected_extent = self._ages.extent
            if self._lighting:  # the pasted tissue was lit in another way
                self._lighting.expected.values[:] = 0

    def render(self, image_to_map: Matrix, size: Size) -> Buffer:
        """The memory as an image of this size would show it."""
        return self._pixels.sample(self._sheet, self._sampling_mesh(self.map_to_sheet @ image_to_map, size, relit=True))

    def show(self, image_to_map: Matrix, picture: Image, where: Mask) -> None:
        """The same, into the pixels of a picture that are set in `where`. What is not known is black."""
        mesh = self._sampling_mesh(self.map_to_sheet @ image_to_map, size_of(picture), relit=True)
        self._pixels.show(self._sheet, mesh, picture, where)

    def age_s(self, image_to_map: Matrix, size: Size, now_s: float) -> Array:
        seen_s = self._seen_s(image_to_map, size)
        age_s = (now_s - seen_s).astype(np.float32)
        age_s[age_s > -NEVER / 2] = np.inf
        return age_s

    def is_known(self, image_to_map: Matrix, size: Size) -> Array:
        return self._seen_s(image_to_map, size) > NEVER

    def expire(self, now_s: float, max_age_s: float) -> None:
        if (seen_s := self._ages.unexpired(now_s, max_age_s)) is None:
            return
        if known := self._ages.extent:
            around = known.grown(REDUCTION) & self._bounds
            self._pixels.erase(self._sheet[around.slices], unknown(seen_s, around))
        self._ages.keep_only(seen_s)

    def _seen_s(self, image_to_map: Matrix, size: Size) -> Array:
        mesh = self._sampling_mesh(self.map_to_sheet @ image_to_map, size, relit=False)
        return self._ages.seen_through(mesh)

    def _sampling_mesh(self, image_to_sheet: Matrix, size: Size, relit: bool) -> Mesh:
        stored_at = self._deformation.stored_at(projected(image_to_sheet, nodes(size)))
        gain = np.exp(self._lighting.log_gain.at(stored_at)) if relit and self._lighting else None
        return Mesh(size, stored_at, gain)

    def _place_of(self, rect: Rect, image_to_map: Matrix) -> Rect | None:
        """The part of the sheet that a rectangle of an image covers, or all of it if that reaches the horizon."""
        image_to_sheet = self.map_to_sheet @ image_to_map
        depths = rect.corners @ image_to_sheet[2, :2] + image_to_sheet[2, 2]
        if depths.min() * depths.max() <= 0:
            return self._bounds
        place = rect.through(image_to_sheet).grown(REDUCTION) & self._bounds
        return None if place.empty else place

    def _storing_mesh(self, image_to_map: Matrix, footprint: Rect) -> tuple[Rect, Mesh]:
        """Where the tissue in a rectangle of the sheet is stored, and the mesh that takes an image there."""
        rect = _starting_on(REDUCTION, footprint.grown(self._deformation.largest_shift_px)) & self._bounds
        stored_at = nodes(rect.size) + np.array(rect[:2], np.float32)
        in_image = projected(np.linalg.inv(self.map_to_sheet @ image_to_map), self._deformation.tissue_at(stored_at))
        gain = np.exp(-self._lighting.log_gain.at(stored_at)) if self._lighting else None
        return rect, Mesh(rect.size, in_image, gain)

    def _window(self, image_to_sheet: Matrix, size: Size) -> Rect | None:
        reach = Rect.of(size).grown(round(_REACH * min(size)))
        window = self._deformation.shift.window(reach.through(image_to_sheet))
        return window if min(window.size) >= 2 else None

    def _stored_fields(self) -> list[Field]:
        """The fields that lie where the tissue is stored."""
        return [self._wear, *([self._lighting.log_gain, self._lighting.expected] if self._lighting else [])]

    def _redraw(self, rect: Rect, new_to_old: Matrix) -> None:
        """Resample a part of the sheet that starts on a cell, and bake the deformation into it."""
        if rect.empty:
            return
        mesh = self._sampling_mesh(new_to_old @ translation(rect.left, rect.top), rect.size, relit=False)
        window = Rect.of(size_of(mesh.positions)).moved(rect.left // CELL_PX, rect.top // CELL_PX)
        redrawn = self._pixels.blank(rect.size)
        self._pixels.draw(redrawn, self._sheet, mesh, whole=True)
        seen_s = self._ages.seen_s.copy()
        blocks(seen_s, rect)[:] = self._ages.seen_at(mesh.every(REDUCTION))
        fields = {field: field.at(mesh.positions) for field in self._stored_fields()}
        if self._deformation.region:
            gradients = self._deformation.gradients(projected(new_to_old, self._wear.positions(window)))
            fields[self._wear], used_up = worn(fields[self._wear], *gradients)
            if used_up.max() > 1:
                blocks(seen_s, rect)[Mesh(rect.size, used_up).every(REDUCTION) > 1] = NEVER
            self._pixels.erase(redrawn, unknown(seen_s, rect))
        cells = self._shape.redrawn(rect, mesh) if self._shape else None

        self._ages.replace(seen_s)  # first, as only this allocates
        self._sheet[rect.slices] = redrawn
        for field, values in fields.items():
            field.values[window.slices] = values
        if self._shape and cells is not None:
            self._shape.cells[self._shape.window(rect).slices] = cells
        self._deformation.clear()

    def _scroll(self, x: int, y: int) -> None:
        sheet = _moved(self._sheet, self._pixels.blank(self._bounds.size), x, y)
        seen_s = _moved(self._ages.seen_s, np.full_like(self._ages.seen_s, NEVER), x // REDUCTION, y // REDUCTION)
        fields = {
            field: _moved(field.values, np.zeros_like(field.values), x // CELL_PX, y // CELL_PX)
            for field in (self._deformation.shift, *self._stored_fields())
        }
        shape = self._shape and self._shape.scrolled(x, y)

        self._ages.replace(seen_s)  # first, as only this allocates
        self._sheet, self._shape = sheet, shape
        for field, values in fields.items():
            field.values = values
        if self._deformation.region:
            self._deformation.region = self._deformation.region.moved(x, y)


def _starting_on(step_px: int, rect: Rect) -> Rect:
    return rect._replace(left=rect.left - rect.left % step_px, top=rect.top - rect.top % step_px)


def _moved(source: Buffer, blank: Buffer, x: int, y: int) -> Buffer:
    whole = Rect.of(size_of(source))
    if not (kept := whole.moved(x, y) & whole).empty:
        blank[kept.slices] = source[kept.moved(-x, -y).slices]
    return blank
