"""What a tracker is given, and what it answers."""

from typing import NamedTuple

import numpy as np

from stitch_inferencer_ros.core.arrays import Matrix
from stitch_inferencer_ros.core.geometry import landed, local_scale
from stitch_inferencer_ros.core.saved import Arrays
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.core.views import View


class Scene(NamedTuple):
    """A view and the map that it is tracked on: the mapper's, or without stitching the frame itself."""

    view: View
    stitched: bool

    @property
    def frame_to_map(self) -> Matrix:
        return self.view.placement.frame_to_map if self.stitched else np.eye(3)

    @property
    def map_to_frame(self) -> Matrix:
        return np.linalg.inv(self.frame_to_map)

    @property
    def map_to_roi(self) -> Matrix:
        return self.view.frame_to_roi @ self.map_to_frame


class Observation(NamedTuple):
    box: Box  # in frame pixels
    recognised: bool  # if not, the box is where the target is expected
    sigma_px: float | None = None  # the standard error of its centre, if the tracker can tell


class Observations(NamedTuple):
    view: View
    by_id: dict[int, Observation]


class Bookmark(NamedTuple):
    """All that is needed to take a target up again, once its map is back."""

    plane_to_map: Matrix
    box: Box  # in that plane
    state: Arrays  # the tracker's own, such as templates; finite numbers only

    def box_in(self, scene: Scene) -> Box:
        return moved_box(scene.map_to_frame @ self.plane_to_map, self.box)


def moved_box(a_to_b: Matrix, box: Box) -> Box:
    """From a's pixels to b's. It stays upright: the centre is transformed, and the size scaled."""
    ((x, y),), scale = landed(a_to_b, [box[:2]]), local_scale(a_to_b, box[:2])
    return Box(float(x), float(y), box.width * scale, box.height * scale)
