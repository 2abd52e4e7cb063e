"""The frame that is being stitched."""

from dataclasses import dataclass
from functools import cached_property

import cv2

from stitch_inferencer_ros.core.arrays import Image, Mask, Matrix, Size, size_of
from stitch_inferencer_ros.core.frames import TISSUE
from stitch_inferencer_ros.core.geometry import resizing
from stitch_inferencer_ros.core.imaging import reduced, reduced_mask, where_equal

SMALL_SIDE_PX = 216  # enough for sharpness, light and the tissue's motion, and it averages the sensor's noise away
_BLANK_GRID = (24, 24)
_BLANK_RANGE = 6  # grey levels


@dataclass(frozen=True, eq=False)
class LiveFrame:
    """Each derived form is made once, and only if something asks for it."""

    image: Image
    mask: Mask

    @property
    def size(self) -> Size:
        return size_of(self.image)

    @cached_property
    def tissue(self) -> Mask:
        return where_equal(self.mask, TISSUE)

    @cached_property
    def small(self) -> Image:
        return reduced(self.image, SMALL_SIDE_PX)

    @cached_property
    def small_tissue(self) -> Mask:
        return reduced_mask(self.tissue, SMALL_SIDE_PX)

    @property
    def is_blank(self) -> bool:
        """Whether it shows no tissue, or only one flat colour and noise, as while a camera starts."""
        grey = cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY)
        brightness, tissue = (
            cv2.resize(plane.astype("float32"), _BLANK_GRID, interpolation=cv2.INTER_AREA)
            for plane in (grey & self.tissue, self.tissue)
        )
        shown = tissue > 127
        means = 255 * brightness[shown] / tissue[shown]
        return not means.size or bool(means.max() - means.min() < _BLANK_RANGE)

    @property
    def small_to_frame(self) -> Matrix:
        return resizing(size_of(self.small), self.size)
