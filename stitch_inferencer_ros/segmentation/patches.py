"""Remembered labels at rest: patches that lie on a map, each in its own plane. Later ones lie on top."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Matrix, Points, Size, size_of
from stitch_inferencer_ros.core.geometry import Rect, corners_of, transform, translation

LABEL, LEAD = 0, 1  # a cell's channels: its class, and by how much that leads all others. A lead of 0 means no class.
FULL_LEAD = 65535
_MAX_CELLS = 8_000_000  # of one map: 32 MB, and at best 50 frames' worth
_OVERLAP_CELLS = 2  # so that no crack opens between two patches


class Patch(NamedTuple):
    cells: Array  # H x W x 2, uint16; never written to
    map_to_patch: Matrix


def drawn(patches: Sequence[Patch], map_to_image: Matrix, size: Size) -> Array:
    """The cells as an image of this size would show them."""
    image = np.zeros((*size[::-1], 2), np.uint16)
    for cells, map_to_patch in patches:
        patch_to_image = map_to_image @ np.linalg.inv(map_to_patch)
        if rect := _place(size_of(cells), patch_to_image, size):
            to_rect = translation(-rect.left, -rect.top) @ patch_to_image
            part = cv2.warpPerspective(cells, to_rect, rect.size, flags=cv2.INTER_NEAREST)
            cv2.copyTo(part, (part[..., LEAD] > 0).view(np.uint8), image[rect.slices])
    return image


def cells_at(patches: Sequence[Patch], on_map: Points) -> Array:
    """N x 2 cells, for N x 2 points."""
    found = np.zeros((len(on_map), 2), np.uint16)
    for cells, map_to_patch in patches:
        at = np.rint(transform(map_to_patch, on_map))
        inside = np.flatnonzero(((at >= 0) & (at < size_of(cells))).all(axis=1))
        x, y = at[inside].astype(int).T
        labelled = cells[y, x, LEAD] > 0
        found[inside[labelled]] = cells[y, x][labelled]
    return found


def without(patches: Sequence[Patch], map_to_image: Matrix, size: Size) -> list[Patch]:
    """What is left of them outside an image. Beyond the limit on memory, the emptiest go."""
    inner = Rect.of(size).grown(-_OVERLAP_CELLS)
    kept = list(_cut(patches, translation(-inner.left, -inner.top) @ map_to_image, inner.size))
    while sum(patch.cells[..., LEAD].size for patch in kept) > _MAX_CELLS:
        del kept[int(np.argmin([np.count_nonzero(patch.cells[::4, ::4, LEAD]) for patch in kept]))]
    return kept


def trimmed(cells: Array, map_to_cells: Matrix) -> list[Patch]:
    """The part that holds labels, if any does."""
    x, y, width, height = cv2.boundingRect((cells[..., LEAD] > 0).view(np.uint8))
    return [Patch(cells[y : y + height, x : x + width].copy(), translation(-x, -y) @ map_to_cells)] if width else []


def _cut(patches: Sequence[Patch], map_to_hole: Matrix, size: Size) -> Iterator[Patch]:
    hole = np.ones(size[::-1], np.uint8)
    for patch in patches:
        patch_to_hole = map_to_hole @ np.linalg.inv(patch.map_to_patch)
        if _place(size_of(patch.cells), patch_to_hole, size):
            flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
            outside = cv2.warpPerspective(hole, patch_to_hole, size_of(patch.cells), flags=flags) == 0
            yield from trimmed(cv2.copyTo(patch.cells, outside.view(np.uint8)), patch.map_to_patch)
        else:
            yield patch


def _place(size: Size, to_image: Matrix, image_size: Size) -> Rect | None:
    """The part of an image that a patch of this size covers. None if it misses, or reaches the horizon."""
    depths = corners_of(size) @ to_image[2, :2] + to_image[2, 2]
    if depths.min() * depths.max() <= 0:
        return None
    rect = Rect.of(size).grown(1).through(to_image) & Rect.of(image_size)
    return None if rect.empty else rect
