"""The tissue seen so far in one epoch."""

import cv2
import numpy as np

from stitch_inferencer_ros.arrays import Array, Image, Mask, Matrix, Size, size_of
from stitch_inferencer_ros.geometry import Rect, transform, translation
from stitch_inferencer_ros.panorama.ages import NEVER, REDUCTION, Ages
from stitch_inferencer_ros.panorama.anchor import Anchor
from stitch_inferencer_ros.panorama.correction import Correction
from stitch_inferencer_ros.panorama.mesh import CELL_PX, Mesh, nodes, projected, upsampled
from stitch_inferencer_ros.panorama.pixels import Buffer, Pixels
from stitch_inferencer_ros.panorama.residual import Residual
from stitch_inferencer_ros.panorama.seam import lay_on


class Memory:
    """A sheet of pixels with their ages, addressed by map coordinates. Each frame touches only its own footprint."""

    def __init__(self, anchor: Anchor, pixels: Pixels) -> None:
        self._anchor = anchor
        self._pixels = pixels
        self._bounds = Rect.of(anchor.size)
        self._sheet = pixels.blank(anchor.size)
        self._ages = Ages(anchor.size)
        self._correction = Correction(anchor.size)

    @property
    def map_to_sheet(self) -> Matrix:
        return self._anchor.map_to_canvas

    @property
    def extent(self) -> Rect | None:
        """The part of the sheet that holds anything."""
        return self._ages.extent

    def make_room(self, frame_to_map: Matrix) -> None:
        """Move the sheet, if need be, so that this frame fits on it."""
        if (old_to_new := self._anchor.reanchor(frame_to_map)) is not None:
            self._redraw(self._bounds, np.linalg.inv(old_to_new))
        if move := self._anchor.scroll(frame_to_map):
            self._scroll(*move)

    def correct(self, residual: Residual, frame_to_map: Matrix) -> None:
        self._correction.absorb(residual, self.map_to_sheet @ frame_to_map)
        if self._correction.strained and self._correction.region:
            self._redraw(self._correction.region & self._bounds, np.eye(3))

    def store(self, image: Image, tissue: Mask, frame_to_map: Matrix, seam_px: int, now_s: float) -> None:
        frame_to_sheet = self.map_to_sheet @ frame_to_map
        x, y, width, height = cv2.boundingRect(tissue)
        outline = transform(frame_to_sheet, Rect(x, y, x + width, y + height).corners)
        footprint = Rect.around(outline).grown(self._correction.largest_shift_px)
        footprint = footprint._replace(left=_on_block(footprint.left), top=_on_block(footprint.top)) & self._bounds
        if not width or footprint.empty:
            return
        stored_at = nodes(footprint.size) + np.float32(footprint[:2])
        mesh = self._correction.writing(stored_at, np.linalg.inv(frame_to_sheet), footprint.size)
        lay_on(self._pixels, self._sheet[footprint.slices], image, tissue, mesh, seam_px)
        self._ages.mark(footprint, cv2.remap(tissue, mesh.every(REDUCTION), None, cv2.INTER_NEAREST), now_s)

    def recall(self, image_to_map: Matrix, size: Size, relit: bool = True) -> Buffer:
        """The memory as an image of this size would show it."""
        return self._pixels.sample(self._sheet, self._reading(self.map_to_sheet @ image_to_map, size, relit))

    def age_s(self, image_to_map: Matrix, size: Size, now_s: float) -> Array:
        seen_s = self._seen_s(image_to_map, size)
        return np.where(seen_s > NEVER, now_s - seen_s, np.inf).astype(np.float32)

    def knows(self, image_to_map: Matrix, size: Size) -> Array:
        return self._seen_s(image_to_map, size) > NEVER

    def expire(self, now_s: float, max_age_s: float) -> None:
        known = self.extent
        if self._ages.expire(now_s, max_age_s) and known:
            around = known.grown(REDUCTION) & self._bounds
            self._pixels.erase(self._sheet[around.slices], self._ages.unknown(around))

    def _seen_s(self, image_to_map: Matrix, size: Size) -> Array:
        mesh = self._reading(self.map_to_sheet @ image_to_map, size, relit=False)
        return self._ages.seen_at(upsampled(mesh.positions, size))

    def _reading(self, image_to_sheet: Matrix, size: Size, relit: bool) -> Mesh:
        return self._correction.reading(projected(image_to_sheet, nodes(size)), size, relit)

    def _redraw(self, rect: Rect, new_to_old: Matrix) -> None:
        """Resample a part of the sheet, and work the correction into it."""
        mesh = self._reading(new_to_old @ translation(rect.left, rect.top), rect.size, relit=True)
        redrawn = self._pixels.blank(rect.size)
        self._pixels.paste(redrawn, self._pixels.sample(self._sheet, mesh), whole=True)
        self._sheet[rect.slices] = redrawn
        self._ages.blocks(rect)[:] = self._ages.seen_at(mesh.every(REDUCTION))
        self._ages.replace(self._ages.seen_s)
        self._correction.clear()

    def _scroll(self, x: int, y: int) -> None:
        self._sheet = _moved(self._sheet, self._pixels.blank(self._bounds.size), x, y)
        seen_s = self._ages.seen_s
        self._ages.replace(_moved(seen_s, np.full_like(seen_s, NEVER), x // REDUCTION, y // REDUCTION))
        field = self._correction.field
        self._correction.field = _moved(field, np.zeros_like(field), x // CELL_PX, y // CELL_PX)
        if self._correction.region:
            self._correction.region = self._correction.region.moved(x, y)


def _on_block(edge: int) -> int:
    return edge - edge % REDUCTION


def _moved(source: Buffer, blank: Buffer, x: int, y: int) -> Buffer:
    whole = Rect.of(size_of(source))
    if not (kept := whole.moved(x, y) & whole).empty:
        blank[kept.slices] = source[kept.moved(-x, -y).slices]
    return blank
