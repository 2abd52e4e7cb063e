"""Where a frame lies on the map, and what a model sees of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Size, size_of
from stitch_inferencer_ros.core.geometry import resizing
from stitch_inferencer_ros.core.motion import Motion
from stitch_inferencer_ros.core.spatial import Surface

MEDIUM_SIDE_PX = 432


class Status(StrEnum):
    STARTED = auto()  # the first frame of a new epoch
    TRACKING = auto()
    REANCHORED = auto()
    RELOCALISED = auto()
    BLURRED = auto()  # placed, not stored
    LOST = auto()  # not placed


@dataclass(frozen=True, eq=False)
class Join:
    """Two maps were found to show the same tissue. The younger one has become a part of the older one."""

    epoch: int  # of the younger map, which never returns
    into_epoch: int
    map_to_map: Matrix  # from the younger map's coordinates to the older one's


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a frame lies. The matrices are NaN while it is lost.

    For frames s and t of one epoch, `inv(t.frame_to_map) @ s.frame_to_map` takes a pixel of s to t.
    """

    sequence: int  # counts the frames that the mapper was given, from 0
    epoch: int
    status: Status
    time_s: float  # stream time; only its differences mean anything
    frame_size: Size
    canvas_size: Size
    frame_to_map: Matrix  # into the pixels of the epoch's first frame
    frame_to_canvas: Matrix  # into the canvas of 3 x 3 frames, which re-anchors and scrolls
    frame_to_panorama: Matrix  # into the reduced panorama as it stands after this frame
    matches: int = 0
    inliers: int = 0
    residual_px: float = 0.0
    sharpness: float = 0.0
    sigma_px: float = 0.0  # the standard error of its place against the map's first frame, in its own pixels
    join: Join | None = None  # if this frame joined two maps
    joined: Mapping[int, Matrix] = field(default_factory=dict)  # by epoch: from the maps that this one has taken in


class Framing(NamedTuple):
    """A picture in a frame's plane."""

    image: Image  # black where nothing is known
    frame_to_image: Matrix


@dataclass(frozen=True, eq=False)
class View:
    """All that a model needs for one frame."""

    placement: Placement
    roi: Image  # live and remembered tissue; black where nothing is known
    frame_to_roi: Matrix
    age_s: Array  # float32, the ROI's extent at a reduced size: 0 is live, infinity unknown
    mask: Mask  # at frame size, with the values of `frames`
    motion: Motion | None = None  # None unless dense flow followed the frame from the one before
    surface: Surface | None = None  # None unless the frame came with a depth, and was placed
    wide: Framing | None = None  # the frame in all the tissue around it, for a segmenter whose labels are remembered
    medium: Image | None = None  # the tool-free frame at `MEDIUM_SIDE_PX`, with no live tissue faded out

    @property
    def frame_to_ages(self) -> Matrix:
        return resizing(size_of(self.roi), size_of(self.age_s)) @ self.frame_to_roi


def undrawn(size: Size) -> Image:
    """Live, it stands for a picture that nobody takes. It is black, and has no memory of its own."""
    return np.broadcast_to(np.uint8(0), (*size[::-1], 3))


def is_drawn(picture: Image) -> bool:
    return any(picture.strides)
