"""The tissue seen so far in one epoch.

It is stored on a *sheet*: an image of the canvas's size with an anchor of its own, which need not turn with the scope.
"""

from copy import copy
from dataclasses import replace

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Size, size_of
from stitch_inferencer_ros.core.geometry import Rect, transform, translation
from stitch_inferencer_ros.core.imaging import sampled
from stitch_inferencer_ros.panorama.ages import NEVER, REDUCTION, Ages, blocks, unknown
from stitch_inferencer_ros.panorama.anchor import Anchor
from stitch_inferencer_ros.panorama.deformation import Deformation
from stitch_inferencer_ros.panorama.field import Field
from stitch_inferencer_ros.panorama.lighting import Lighting, LocalColours
from stitch_inferencer_ros.panorama.mesh import CELL_PX, Mesh, cells_touching, nodes, projected, upsampled
from stitch_inferencer_ros.panorama.pixels import Buffer, Pixels
from stitch_inferencer_ros.panorama.seam import blend
from stitch_inferencer_ros.panorama.tissue_flow import TissueFlow

_REACH = 0.25  # how far beyond the frame its changes are carried, in shorter sides of the frame


class Memory:
    """A sheet of pixels with their ages, addressed by map coordinates. Each frame touches only its own footprint.

    Each change computes its new arrays before it assigns any, so a failed allocation leaves the layers in step.
    """

    def __init__(self, anchor: Anchor, pixels: Pixels, match_light: bool) -> None:
        self._anchor = anchor
        self._pixels = pixels
        self._bounds = Rect.of(anchor.size)
        self._sheet = pixels.blank(anchor.size)
        self._ages = Ages(anchor.size)
        self._deformation = Deformation(anchor.size)
        self._lighting = Lighting(anchor.size) if match_light else None

    @property
    def map_to_sheet(self) -> Matrix:
        return self._anchor.map_to_canvas

    @property
    def extent(self) -> Rect | None:
        """The part of the sheet that holds anything, or is about to. It can be read while a frame is being stored."""
        return self._ages.expected_extent

    def make_room(self, frame_to_map: Matrix) -> None:
        """Move the sheet, if need be, so that this frame fits on it."""
        anchor = copy(self._anchor)
        if (old_to_new := anchor.reanchor(frame_to_map)) is not None:
            self._redraw(self._bounds, np.linalg.inv(old_to_new))
            self._anchor = copy(anchor)
        if move := anchor.scroll(frame_to_map):
            self._scroll(*move)
            self._anchor = anchor

    def move_with(self, flow: TissueFlow, image_to_map: Matrix) -> None:
        """Move the remembered tissue with the live tissue of a reduced frame."""
        image_to_sheet = self.map_to_sheet @ image_to_map
        window = self._window(image_to_sheet, size_of(flow.trust))
        if window and self._deformation.update(window, flow, image_to_sheet) and self._deformation.region:
            self._redraw(self._deformation.region & self._bounds, np.eye(3))

    def relight(self, colours: LocalColours, image_to_map: Matrix, stored: bool) -> None:
        """Light the remembered tissue like the live tissue of a reduced frame."""
        image_to_sheet = self.map_to_sheet @ image_to_map
        if self._lighting and (window := self._window(image_to_sheet, colours.size)):
            positions = self._deformation.tissue_at(self._lighting.log_gain.positions(window))
            self._lighting.update(window, colours, projected(np.linalg.inv(image_to_sheet), positions), stored)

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
        self, image: Image, tissue: Mask, frame_to_map: Matrix, footprint: Rect, seam_px: int, now_s: float
    ) -> None:
        frame_to_sheet = self.map_to_sheet @ frame_to_map
        footprint = footprint.grown(self._deformation.largest_shift_px)
        footprint = footprint._replace(left=_on_block(footprint.left), top=_on_block(footprint.top)) & self._bounds
        stored_at = nodes(footprint.size) + np.array(footprint[:2], np.float32)
        in_frame = projected(np.linalg.inv(frame_to_sheet), self._deformation.tissue_at(stored_at))
        gain = np.exp(-self._lighting.log_gain.at(stored_at)) if self._lighting else None
        mesh = Mesh(footprint.size, in_frame, gain)
        seen = sampled(tissue, mesh.every(REDUCTION), cv2.INTER_NEAREST)
        blend(self._pixels, self._sheet[footprint.slices], image, tissue, mesh, seam_px)
        self._ages.mark(footprint, seen, now_s)

    def render(self, image_to_map: Matrix, size: Size, relit: bool = True, where: Mask | None = None) -> Buffer:
        """The memory as an image of this size would show it; if `where` is given, at least there."""
        mesh = self._sampling_mesh(self.map_to_sheet @ image_to_map, size, relit)
        return self._pixels.sample(self._sheet, mesh if where is None else replace(mesh, needed=cells_touching(where)))

    def age_s(self, image_to_map: Matrix, size: Size, now_s: float) -> Array:
        seen_s = self._seen_s(image_to_map, size)
        return np.where(seen_s > NEVER, now_s - seen_s, np.inf).astype(np.float32)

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
        return self._ages.seen_at(upsampled(mesh.positions, size))

    def _sampling_mesh(self, image_to_sheet: Matrix, size: Size, relit: bool) -> Mesh:
        stored_at = self._deformation.stored_at(projected(image_to_sheet, nodes(size)))
        gain = np.exp(self._lighting.log_gain.at(stored_at)) if relit and self._lighting else None
        return Mesh(size, stored_at, gain)

    def _window(self, image_to_sheet: Matrix, size: Size) -> Rect | None:
        reach = Rect.of(size).grown(round(_REACH * min(size)))
        window = self._deformation.shift.window(Rect.around(transform(image_to_sheet, reach.corners)))
        return window if min(window.size) >= 2 else None

    def _light_fields(self) -> list[Field]:
        return [self._lighting.log_gain, self._lighting.expected] if self._lighting else []

    def _redraw(self, rect: Rect, new_to_old: Matrix) -> None:
        """Resample a part of the sheet, and bake the deformation into it."""
        mesh = self._sampling_mesh(new_to_old @ translation(rect.left, rect.top), rect.size, relit=False)
        redrawn = self._pixels.blank(rect.size)
        self._pixels.paste(redrawn, self._pixels.sample(self._sheet, mesh), whole=True)
        seen_s = self._ages.seen_s.copy()
        blocks(seen_s, rect)[:] = self._ages.seen_at(mesh.every(REDUCTION))
        fields = {f: f.at(self._deformation.stored_at(projected(new_to_old, f.nodes))) for f in self._light_fields()}
        self._assign(rect, redrawn, seen_s, fields)
        self._deformation.clear()

    def _scroll(self, x: int, y: int) -> None:
        sheet = _moved(self._sheet, self._pixels.blank(self._bounds.size), x, y)
        seen_s = _moved(self._ages.seen_s, np.full_like(self._ages.seen_s, NEVER), x // REDUCTION, y // REDUCTION)
        fields = {
            field: _moved(field.values, np.zeros_like(field.values), x // CELL_PX, y // CELL_PX)
            for field in (self._deformation.shift, *self._light_fields())
        }
        self._assign(self._bounds, sheet, seen_s, fields)
        if self._deformation.region:
            self._deformation.region = self._deformation.region.moved(x, y)

    def _assign(self, rect: Rect, pixels: Buffer, seen_s: Array, fields: dict[Field, Array]) -> None:
        self._ages.replace(seen_s)  # first, as only this allocates
        self._sheet[rect.slices] = pixels
        for field, values in fields.items():
            field.values = values


def _on_block(edge: int) -> int:
    return edge - edge % REDUCTION


def _moved(source: Buffer, blank: Buffer, x: int, y: int) -> Buffer:
    whole = Rect.of(size_of(source))
    if not (kept := whole.moved(x, y) & whole).empty:
        blank[kept.slices] = source[kept.moved(-x, -y).slices]
    return blank
