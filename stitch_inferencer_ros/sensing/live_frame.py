"""The frame that is being stitched, and its pyramid: whole, working, medium and small."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Size, size_of
from stitch_inferencer_ros.core.frames import BORDER, PORT, TISSUE, TOOL
from stitch_inferencer_ros.core.geometry import resizing
from stitch_inferencer_ros.core.imaging import (
    at_most,
    reduced,
    reduced_mask,
    size_halved,
    size_reduced,
    where_equal,
    where_nonzero,
)
from stitch_inferencer_ros.core.views import MEDIUM_SIDE_PX
from stitch_inferencer_ros.kernels.distance import MAX_REACH_PX, distance_inside

SMALL_SIDE_PX = 216  # enough for sharpness, light and trust, and it averages the sensor's noise away
_MARGIN_ROWS = 480
FRINGE = 0.25  # of the margin: what a mask may well have missed
_BLANK_GRID = (24, 24)
_BLANK_RANGE = 6  # grey levels


@dataclass(frozen=True, eq=False)
class LiveFrame:
    """Each derived form is made once, and only if something asks for it."""

    image: Image
    mask: Mask
    max_side_px: int = sys.maxsize  # of the `working` frame
    margin_px: int = 0  # around what is masked, in a frame of 480 rows

    @property
    def size(self) -> Size:
        return size_of(self.image)

    @property
    def working_size(self) -> Size:
        return size_reduced(self.size, self.max_side_px)

    @cached_property
    def working(self) -> Image:
        """What is stored. Only the pictures that are handed out need the frame's own size."""
        return reduced(self.image, self.max_side_px)

    @cached_property
    def tissue(self) -> Mask:
        """At the working size."""
        return where_equal(self._mask_at(self.working_size), TISSUE)

    @property
    def whole_tissue(self) -> Mask:
        return where_equal(self.mask, TISSUE)

    @property
    def margin_share(self) -> float:
        """Of the shorter side."""
        return self.margin_px / _MARGIN_ROWS

    @cached_property
    def hidden(self) -> Mask:
        """255 where it is masked. In the margin, 254 along the mask's fringe, and then falling to 0."""
        masked = where_nonzero(self.mask)
        return masked if self._fade is None else cv2.max(cv2.resize(self._fade, self.size), masked)

    @cached_property
    def medium_hidden(self) -> Mask:
        return ~self.medium_tissue if self._fade is None else cv2.max(self._fade, ~self.medium_tissue)

    @cached_property
    def _fade(self) -> Mask | None:
        margin = self.margin_share * min(self.medium_tissue.shape)
        if (reach := min(margin - _slack_px(self.size), MAX_REACH_PX)) < 1:
            return None
        nearness = np.maximum(reach - distance_inside(self.medium_tissue, reach), 0)
        share = cv2.convertScaleAbs(nearness, alpha=254 / max(reach - FRINGE * margin, 0.1))
        return cv2.threshold(share, 254, 0, cv2.THRESH_TRUNC)[1]

    @cached_property
    def medium(self) -> Image:
        return reduced(self.image, MEDIUM_SIDE_PX)

    @cached_property
    def grey(self) -> Array:
        """At the medium size."""
        return cv2.cvtColor(self.medium, cv2.COLOR_RGB2GRAY)

    @cached_property
    def medium_tissue(self) -> Mask:
        return where_equal(reduced(self.mask, MEDIUM_SIDE_PX), TISSUE)

    @cached_property
    def small(self) -> Image:
        return reduced(self.medium, SMALL_SIDE_PX)

    @cached_property
    def small_grey(self) -> Array:
        return reduced(self.grey, SMALL_SIDE_PX)

    @cached_property
    def small_tissue(self) -> Mask:
        return reduced_mask(self.medium_tissue, SMALL_SIDE_PX)

    @cached_property
    def small_tools(self) -> Mask:
        """Tools and the port."""
        return reduced_mask(cv2.inRange(self._mask_at(size_of(self.medium)), (PORT,), (TOOL,)), SMALL_SIDE_PX)

    @cached_property
    def small_scope(self) -> Mask:
        """All but the border."""
        return ~where_equal(self._mask_at(size_of(self.small)), BORDER)

    def detach(self) -> None:
        """Let its reduced pictures outlast the call, after which the caller may reuse its buffer."""
        vars(self).update(working=self.working.copy(), small=self.small.copy())

    def without(self, small_mask: Mask, mask: Mask) -> Mask:
        """A mask of any size, less one of the small size."""
        if not cv2.countNonZero(small_mask):
            return mask
        return mask & at_most(cv2.resize(cv2.blur(small_mask, (3, 3)), size_of(mask)), 100)  # with smooth edges

    @property
    def is_blank(self) -> bool:
        """Whether it shows no tissue, or only one flat colour and noise, as while a camera starts."""
        brightness, tissue = (
            cv2.resize(plane.astype("float32"), _BLANK_GRID, interpolation=cv2.INTER_AREA)
            for plane in (self.grey & self.medium_tissue, self.medium_tissue)
        )
        shown = tissue > 127
        means = 255 * brightness[shown] / tissue[shown]
        return not means.size or bool(means.max() - means.min() < _BLANK_RANGE)

    @property
    def working_to_frame(self) -> Matrix:
        return resizing(self.working_size, self.size)

    @property
    def medium_to_frame(self) -> Matrix:
        return resizing(size_of(self.medium), self.size)

    @property
    def small_to_frame(self) -> Matrix:
        return resizing(size_of(self.small), self.size)

    def _mask_at(self, size: Size) -> Mask:
        return self.mask if size == self.size else cv2.resize(self.mask, size, interpolation=cv2.INTER_NEAREST_EXACT)


def _slack_px(size: Size) -> float:
    """How far reducing a mask to the medium size, and enlarging its fade again, may carry that on along a diagonal."""
    halved, medium = size_halved(size, MEDIUM_SIDE_PX), size_reduced(size, MEDIUM_SIDE_PX)
    by_halving = (1 - halved[0] / size[0]) / 2
    by_reducing = by_halving if halved == medium else (1 + by_halving) * medium[0] / halved[0]
    by_enlarging = 0 if medium == size else 1 - medium[0] / size[0] / 2 * (halved == medium)
    return math.sqrt(2) * (by_reducing + by_enlarging)
