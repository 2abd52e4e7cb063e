"""The interface between `TargetManager` and the trackers, which work in map coordinates."""

from typing import NamedTuple, Protocol

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Matrix
from stitch_inferencer_ros.core.geometry import local_scale, transform
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.core.views import View


class Scene(NamedTuple):
    """A view and the map that it is tracked on: the stitcher's, or without stitching the frame itself."""

    view: View
    frame_to_map: Matrix

    @property
    def map_to_frame(self) -> Matrix:
        return np.linalg.inv(self.frame_to_map)

    @property
    def map_to_roi(self) -> Matrix:
        return self.view.frame_to_roi @ self.map_to_frame


class Observation(NamedTuple):
    box: Box  # in frame pixels
    recognised: bool  # if not, the box is where the target is expected


class Observations(NamedTuple):
    view: View
    by_id: dict[int, Observation]


class Bookmark(NamedTuple):
    """All that is needed to take a target up again, once its map is back."""

    plane_to_map: Matrix
    box: Box  # in that plane
    templates: dict[str, Array]
    probation: int = 0  # frames until a candidate template is adopted
    carried_from: Box | None = None  # where it was last recognised, if it has moved on since


class MapTracker(Protocol):
    backend: str

    def add(self, target_id: int, box: Box, scene: Scene) -> None: ...

    def remove(self, target_id: int) -> None: ...

    def bookmark(self, target_id: int) -> Bookmark | None:
        """None if the tracker has dropped the target."""

    def resume(self, target_id: int, bookmark: Bookmark, scene: Scene) -> None: ...

    def update(self, scene: Scene) -> list[Observations]:
        """Every scene is answered once, in order, though not always at once."""

    def flush(self) -> list[Observations]: ...


def moved_box(a_to_b: Matrix, box: Box) -> Box:
    """From a's pixels to b's. It stays upright: the centre is transformed, and the size scaled."""
    centre = np.array(box[:2], float)
    (x, y), scale = transform(a_to_b, centre), local_scale(a_to_b, box[:2])
    return Box(float(x), float(y), box.width * scale, box.height * scale)
