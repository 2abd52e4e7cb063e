"""Turns a stored picture upright, as its file says that it is to be shown."""

from typing import NamedTuple

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Size
from stitch_inferencer_ros.core.errors import InputError

_RIGHT_ANGLE_TOLERANCE = 0.02  # a tangent: about one degree


class Orientation(NamedTuple):
    """One of the eight quarter turns and mirrorings: first swap the axes, then reverse the new ones."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_exif(cls, value: object) -> "Orientation":
        """Viewers ignore a value other than 1 to 8."""
        return cls(value in (5, 6, 7, 8), value in (2, 3, 6, 7), value in (3, 4, 7, 8))

    @classmethod
    def from_display_matrix(cls, data: bytes) -> "Orientation":
        """FFmpeg's 3 x 3 of int32. It acts on row vectors (x, y, 1), with y pointing down."""
        (a, b), (c, d) = np.frombuffer(data, np.int32).reshape(3, 3)[:2, :2].tolist()
        if min(abs(a), abs(b)) > _RIGHT_ANGLE_TOLERANCE * max(abs(a), abs(b)):
            raise InputError("its display rotation is no multiple of 90 degrees, so players show it differently")
        return cls(False, a < 0, d < 0) if abs(a) >= abs(b) else cls(True, c < 0, b < 0)

    def upright(self, pixels: Array) -> Array:
        """H x W or H x W x C."""
        turned = pixels.swapaxes(0, 1) if self.transpose else pixels
        return np.ascontiguousarray(turned[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1])

    def upright_size(self, size: Size) -> Size:
        return (size[1], size[0]) if self.transpose else size
