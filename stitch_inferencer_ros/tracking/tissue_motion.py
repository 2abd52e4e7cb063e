"""Carries tracks with the tissue around them, by the motion that the stitcher measured."""

from functools import cached_property

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Matrix, size_of
from stitch_inferencer_ros.core.geometry import resizing
from stitch_inferencer_ros.core.imaging import pixel_grid
from stitch_inferencer_ros.kernels import tracks as kernels
from stitch_inferencer_ros.kernels.spread import spread
from stitch_inferencer_ros.tracking.scene import Scene

_SMOOTHING = 0.05


class TissueMotion:
    """From the frame before a scene to the scene. The map follows only the scope, and this is the rest."""

    def __init__(self, scene: Scene) -> None:
        placement, motion = scene.view.placement, scene.view.motion
        self.sequence, self.epoch = placement.sequence, placement.epoch
        self._motion = motion if motion and min(motion.confidence.shape) > 1 else None
        self._frame_to_map, self._stitched = scene.frame_to_map, scene.stitched
        self._cells_to_frame = resizing(size_of(self._motion.flow), placement.frame_size) if self._motion else np.eye(3)

    def carry(self, tracks: Array, map_to_texture: Matrix) -> None:
        """Move the tracks into this frame, and add the flow's doubt to theirs."""
        map_to_cells = np.linalg.inv(self._frame_to_map @ self._cells_to_frame)
        kernels.carry(tracks, self.sequence, self._field, map_to_cells, map_to_texture)

    @cached_property
    def _field(self) -> Array | None:
        """rows x columns x 3: each cell's step on the map, filled in where none was seen, and the confidence."""
        if self._motion is None:
            return None
        flow, confidence = self._motion.flow, self._motion.confidence
        previous_to_map = self._motion.previous_to_map if self._stitched else np.eye(3)
        centres = cv2.transform(pixel_grid(size_of(flow)), self._cells_to_frame[:2])
        ends = cv2.perspectiveTransform(centres, self._frame_to_map)
        steps: Array = ends - cv2.perspectiveTransform(centres + flow, previous_to_map)
        steps = cv2.medianBlur(spread(steps * confidence[..., None], confidence, _SMOOTHING), 3)
        return cv2.merge([steps, cv2.blur(confidence, (3, 3))])
