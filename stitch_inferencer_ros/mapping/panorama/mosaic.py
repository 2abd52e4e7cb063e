"""The panorama's pixels. Unlike the memory they neither deform, scroll nor expire."""

import math
import sys
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Size, capped, size_of
from stitch_inferencer_ros.core.geometry import Rect, centre_of, local_scale, resizing, transform, translation
from stitch_inferencer_ros.core.imaging import eroded, reduced, reduced_mask, sampled, where_nonzero
from stitch_inferencer_ros.kernels.warp import blend, warp, with_alpha
from stitch_inferencer_ros.mapping.layers.ages import BLOCKS_TO_PIXELS, NEVER, blocks
from stitch_inferencer_ros.mapping.layers.snapshot import Snapshot
from stitch_inferencer_ros.mapping.panorama.best_view import MERITS, QUALITY, change, choose
from stitch_inferencer_ros.mapping.panorama.falloff import Falloff
from stitch_inferencer_ros.rendering.mesh import CELL_PX, REDUCTION, Mesh, nodes, projected, reduced_size
from stitch_inferencer_ros.rendering.pixels import CpuPixels

_STEP = math.sqrt(2)  # of the scale
_MAX_SIDE_PX = 24000  # OpenCV warps up to 32,767, which leaves room to grow
_ROOM = 0.15  # of the extent, on each side of a new sheet
_MAX_TILT = 3  # between a picture's corners, in their depth
_MAX_GAIN = 2
_TO_BLOCKS = np.linalg.inv(BLOCKS_TO_PIXELS)


class FrameToDraw(NamedTuple):
    image: Image
    tissue: Mask  # all that beats no view at all
    to_map: Matrix
    small: Image
    inner: Mask  # of the small image: the tissue that is clear of the masks,
    clear: Mask  # and the part of that which is trusted and free of glare


class Picture(NamedTuple):
    snapshot: Snapshot
    merits: Array  # for each block


class Plan(NamedTuple):
    """Where the sheet's pixels must reach. It is settled before they are drawn, on another thread."""

    scale: float  # pixels of the plane in one of the map
    extent: Rect  # on the plane

    @property
    def map_to_plane(self) -> Matrix:
        return np.diag([self.scale, self.scale, 1])


class _Sheet(NamedTuple):
    plan: Plan  # its extent is the whole sheet
    pixels: Array  # RGBA
    merits: Array  # for each block
    seen_s: Array  # for each block, when a view last agreed with it

    @property
    def from_map(self) -> Matrix:
        return translation(-self.plan.extent.left, -self.plan.extent.top) @ self.plan.map_to_plane


class Mosaic:
    """It grows with what is seen. At its limit it loses resolution."""

    def __init__(self, scale: float, max_pixels: float) -> None:
        """`scale` is the resolution to keep, in its pixels for one of a frame."""
        self.plan: Plan | None = None
        self._scale, self._max_pixels = scale, max_pixels
        self._sheet: _Sheet | None = None
        self._falloff = Falloff()

    def expect(self, shown: Rect, image_to_map: Matrix, scale: float | None = None) -> Plan | None:
        """Make room for a rectangle of a frame, or of a picture with its own `scale`. None if it cannot be drawn."""
        depths = np.abs(shown.corners @ image_to_map[2, :2] + image_to_map[2, 2])
        if not depths.max() < _MAX_TILT * depths.min():
            return None
        wanted = (scale or self._scale) / local_scale(image_to_map, shown.corners.mean(axis=0).tolist())
        corners = transform(image_to_map, shown.corners)
        old = self.plan or Plan(wanted, Rect(0, 0, 0, 0))

        def at(scale: float) -> Plan:
            to_plane = Plan(scale, old.extent).map_to_plane
            points = [transform(to_plane, corners)]
            if self.plan:
                points.append(transform(to_plane @ np.linalg.inv(old.map_to_plane), old.extent.corners))
            return Plan(scale, Rect.around(np.vstack(points).round(3)))

        # Half the limit, or it would soon have to shrink again.
        plan = (
            finer if wanted > _STEP * old.scale and self._fits(finer := at(_STEP * old.scale), 0.5) else at(old.scale)
        )
        while not self._fits(plan, 1):
            plan = at(plan.scale / _STEP)
        self.plan = plan
        return plan

    def lacks(self, tissue: Mask, image_to_map: Matrix) -> bool:
        """Whether a reduced frame shows tissue that is not in the picture."""
        if self._sheet is None:
            return True
        to_blocks = _TO_BLOCKS @ self._sheet.from_map @ image_to_map
        return bool(tissue[_through(self._sheet.seen_s, NEVER, to_blocks, size_of(tissue)) == NEVER].any())

    def add(self, view: FrameToDraw, plan: Plan, now_s: float) -> None:
        sheet, small_size = self._sheet_for(plan), size_of(view.small)
        small_to_map = view.to_map @ resizing(small_size, size_of(view.image))
        self._falloff.learn(view.small, view.clear, small_to_map)
        rect, to_image, source = _laid_on(sheet, view.image, view.tissue, view.to_map)
        if rect.empty:  # a wide margin has left no tissue
            return
        pixels, merits, grid = sheet.pixels[rect.slices], blocks(sheet.merits, rect), reduced_size(rect.size)
        positions = projected(to_image, nodes(rect.size))
        gain = self._falloff.gain(positions, size_of(source))

        inside = cv2.distanceTransform(eroded(view.inner, 1), cv2.DIST_L2, 3)
        to_small = resizing(size_of(source), small_size) @ to_image @ BLOCKS_TO_PIXELS
        new, inside, clear = (
            _through(one, 0, to_small, grid, cv2.INTER_LINEAR) for one in (view.small, inside, view.clear)
        )
        shown = _through(
            view.tissue, 0, resizing(size_of(source), size_of(view.tissue)) @ to_image @ BLOCKS_TO_PIXELS, grid
        )
        new = cv2.multiply(new, Mesh(rect.size, gain).every(REDUCTION), dtype=cv2.CV_8U)
        nearness = local_scale(small_to_map, centre_of(small_size).tolist()) ** -0.5
        place = (inside + np.float32(1)) * np.float32(nearness) * (eroded(shown, 1) > 0)
        choice = choose(new, place, clear / np.float32(255), _in_blocks(pixels), merits)

        at_nodes = sampled(choice.log_gain, (nodes(rect.size) + 0.5) / REDUCTION - 0.5, borderMode=cv2.BORDER_REPLICATE)
        gain = (gain * np.exp(at_nodes)[..., None]).clip(1 / _MAX_GAIN, _MAX_GAIN)
        blend(source, positions, gain, pixels, _in_pixels(choice.share, rect.size))
        merits[:] = choice.merits
        blocks(sheet.seen_s, rect)[choice.confirmed] = now_s

    def paste(self, picture: Picture, image_to_map: Matrix) -> None:
        """Take in another panorama, wherever its views were better, or newer where the tissue has changed."""
        (image, seen_s, _), merits = picture
        if not (plan := self.expect(Rect.of(size_of(image)), image_to_map, scale=1)):
            return
        sheet = self._sheet_for(plan)
        rect, to_image, source = _laid_on(sheet, image, where_nonzero(image.max(axis=2)), image_to_map)
        to_blocks = _TO_BLOCKS @ resizing(size_of(source), size_of(image)) @ to_image @ BLOCKS_TO_PIXELS
        grid = reduced_size(rect.size)
        merits, seen_s = _through(merits, 0, to_blocks, grid), _through(seen_s, NEVER, to_blocks, grid)
        kept_merits, kept_s = blocks(sheet.merits, rect), blocks(sheet.seen_s, rect)
        positions, pixels, drawn = (
            projected(to_image, nodes(rect.size)),
            sheet.pixels[rect.slices],
            CpuPixels().blank(rect.size),
        )
        warp(source, positions, None, drawn)
        _, changed = change(_in_blocks(drawn), seen_s > NEVER, _in_blocks(pixels), kept_s > NEVER)
        by_age = (changed > 0.5) | (kept_s == NEVER)
        better = np.where(by_age, seen_s > kept_s, merits[QUALITY] > kept_merits[QUALITY])
        share = _in_pixels(cv2.blur(better.astype(np.float32), (5, 5)), rect.size)
        blend(source, positions, None, pixels, share)
        kept_merits[better], kept_s[better] = merits[better], seen_s[better]

    def map_to_picture(self, max_side_px: int) -> Matrix | None:
        if self.plan is None:
            return None
        extent = self.plan.extent
        reduction = resizing(extent.size, capped(extent.size, max_side_px))
        return reduction @ translation(-extent.left, -extent.top) @ self.plan.map_to_plane

    def snapshot(self, max_side_px: int = sys.maxsize) -> Picture | None:
        if self.plan is None or self._sheet is None or (map_to_image := self.map_to_picture(max_side_px)) is None:
            return None
        sheet, size = self._sheet_for(self.plan), capped(self.plan.extent.size, max_side_px)
        pixels = sheet.pixels[self.plan.extent.moved(-sheet.plan.extent.left, -sheet.plan.extent.top).slices]
        image = CpuPixels().download(cv2.resize(reduced(pixels, max_side_px), size))
        merits, seen_s = _blocks_of(sheet, map_to_image, size)
        # A block at the edge of the known tissue has no time of its own.
        seen_s = np.where(seen_s > NEVER, seen_s, cv2.dilate(seen_s, np.ones((5, 5), np.uint8)))
        return Picture(Snapshot(image, seen_s, map_to_image), merits)

    def _fits(self, plan: Plan, share: float) -> bool:
        return math.prod(plan.extent.size) <= share * self._max_pixels and max(plan.extent.size) <= share * _MAX_SIDE_PX

    def _sheet_for(self, plan: Plan) -> _Sheet:
        old = self._sheet
        if old and old.plan.scale == plan.scale and plan.extent & old.plan.extent == plan.extent:
            return old
        (width, height), (left, top, right, bottom) = plan.extent.size, plan.extent
        x, y = round(_ROOM * width), round(_ROOM * height)
        # On whole cells, so that a sheet which only grows is copied exactly.
        whole = Rect(
            *(CELL_PX * (edge // CELL_PX) for edge in (left - x, top - y, right + x + CELL_PX, bottom + y + CELL_PX))
        )
        sheet = _Sheet(Plan(plan.scale, whole), *(np.zeros(0),) * 3)
        if old:
            pixels = cv2.warpAffine(old.pixels, (sheet.from_map @ np.linalg.inv(old.from_map))[:2], whole.size)
            CpuPixels().erase(pixels, cv2.inRange(pixels, (0, 0, 0, 1), (255, 255, 255, 254)))
            layers = pixels, *_blocks_of(old, sheet.from_map, whole.size)
        else:
            grid = reduced_size(whole.size)[::-1]
            layers = CpuPixels().blank(whole.size), np.zeros((*grid, MERITS), np.float32), np.full(grid, NEVER)
        self._sheet = _Sheet(sheet.plan, *layers)
        return self._sheet


def _laid_on(sheet: _Sheet, image: Image, known: Mask, image_to_map: Matrix) -> tuple[Rect, Matrix, Array]:
    """The rectangle of the sheet that a picture covers, the way from there into it, and it as RGBA, reduced to suit."""
    to_sheet, size = sheet.from_map @ image_to_map, size_of(image)
    around = Rect.bounding(known).through(to_sheet)
    edges = (CELL_PX * (edge // CELL_PX) for edge in (*around[:2], around.right + CELL_PX, around.bottom + CELL_PX))
    rect = Rect(*edges) & Rect.of(sheet.plan.extent.size)
    if (side_px := 1.5 * max(size) * local_scale(to_sheet, centre_of(size).tolist())) < max(size):
        image, known = reduced(image, round(side_px)), reduced_mask(known, round(side_px))
    to_image = resizing(size, size_of(image)) @ np.linalg.inv(to_sheet) @ translation(rect.left, rect.top)
    return rect, to_image, with_alpha(image, known)


def _blocks_of(sheet: _Sheet, map_to_image: Matrix, size: Size) -> tuple[Array, Array]:
    """The merits and the time of each block of an image."""
    to_blocks, grid = _TO_BLOCKS @ sheet.from_map @ np.linalg.inv(map_to_image) @ BLOCKS_TO_PIXELS, reduced_size(size)
    return _through(sheet.merits, 0, to_blocks, grid), _through(sheet.seen_s, NEVER, to_blocks, grid)


def _through(
    plane: Array, outside: float, to_plane: Matrix, size: Size, interpolation: int = cv2.INTER_NEAREST
) -> Array:
    return cv2.warpPerspective(
        plane, to_plane, size, flags=cv2.WARP_INVERSE_MAP | interpolation, borderValue=(outside,)
    )


def _in_blocks(pixels: Array) -> Image:
    return cv2.resize(cv2.resize(pixels, None, fx=0.5, fy=0.5), reduced_size(size_of(pixels)))[..., :3]


def _in_pixels(share: Array, size: Size) -> Mask:
    return cv2.resize(cv2.convertScaleAbs(share, alpha=255), None, fx=REDUCTION, fy=REDUCTION)[Rect.of(size).slices]
