"""How the live tissue moves against the map, from one scene to the next."""

import cv2
import numpy as np

from stitch_inferencer_ros.alignment.motion import MotionMeter
from stitch_inferencer_ros.alignment.textured_frame import TexturedFrame
from stitch_inferencer_ros.core.arrays import Array, Matrix, Points, size_of
from stitch_inferencer_ros.core.frames import TISSUE
from stitch_inferencer_ros.core.geometry import resizing, transform
from stitch_inferencer_ros.core.imaging import reduced_mask, sampled, where_equal
from stitch_inferencer_ros.panorama.field import spread
from stitch_inferencer_ros.tracking.map_tracker import Scene

_SIDE_PX = 432
_SMOOTHING = 0.05


class TissueMotion:
    """The map follows only the scope. It is measured here again, since a view carries no motion field."""

    def __init__(self) -> None:
        self._meter = MotionMeter()
        self._previous: tuple[TexturedFrame, Matrix] | None = None  # with its `frame_to_map`

    def carry(self, points: Points, scene: Scene, grey: Array, map_to_grey: Matrix) -> Points:
        """N x 2 map points, moved as the tissue around them has since the last call. `grey` shows the scene's ROI."""
        tissue = reduced_mask(where_equal(scene.view.mask, TISSUE), _SIDE_PX)
        frame_size, size = scene.view.placement.frame_size, size_of(tissue)
        to_grey = map_to_grey @ scene.frame_to_map @ resizing(size, frame_size)
        live = cv2.warpPerspective(grey, to_grey, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        current = TexturedFrame(live, tissue, frame_size, _SIDE_PX // 2)
        if self._previous:
            points = points + self._steps(points, *self._previous, current, scene.frame_to_map)
        self._previous = current, scene.frame_to_map
        return points

    def _steps(
        self, points: Points, earlier: TexturedFrame, earlier_to_map: Matrix, later: TexturedFrame, later_to_map: Matrix
    ) -> Points:
        """Zero outside the earlier frame."""
        motion = self._meter.measure(earlier, later, np.linalg.inv(later_to_map) @ earlier_to_map)
        if motion is None or not len(points):
            return np.zeros_like(points)
        ends = cv2.perspectiveTransform(motion.origins, later_to_map)
        steps: Array = ends - cv2.perspectiveTransform(motion.points, earlier_to_map)
        steps = cv2.medianBlur(spread(steps * motion.confidence[..., None], motion.confidence, _SMOOTHING), 3)
        cells = transform(resizing(earlier.frame_size, size_of(steps)) @ np.linalg.inv(earlier_to_map), points)
        return sampled(steps, cells[None].astype(np.float32))[0]
