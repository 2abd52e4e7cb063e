"""The frame in all the tissue that is remembered around it, for a segmenter whose scope shows too little."""

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import capped
from stitch_inferencer_ros.core.geometry import Rect, resizing, translation
from stitch_inferencer_ros.core.views import Framing
from stitch_inferencer_ros.rendering.roi_renderer import RoiRenderer

_MAX_SIDE_PX = 960
_SURVEY_SIDE = 96  # cells, in which the extent of the memory is found
_RIM = 0.12  # of the tissue's extent, on each side: models are trained on a scope's view, which has a black one


def wide_view(renderer: RoiRenderer, max_context: float) -> Framing:
    """It has the frame's shape. `max_context` is the most tissue on each side, in shorter sides of the frame."""
    live, memory = renderer.live, renderer.memory
    frame = Rect.of(live.size)
    reach = frame.grown(round(max_context * min(live.size)))
    cells = capped(reach.size, _SURVEY_SIDE)
    cells_to_frame = translation(reach.left, reach.top) @ resizing(cells, reach.size)
    known = Rect.bounding(memory.is_known(renderer.frame_to_map @ cells_to_frame, cells).view(np.uint8))
    shown = frame if known.empty else frame | known.through(cells_to_frame)

    size = capped(live.size, _MAX_SIDE_PX)
    scale = min(np.divide(size, shown.size)) / (1 + 2 * _RIM)
    centred = translation(*np.divide(size, 2)) @ np.diag([scale, scale, 1]) @ translation(*-shown.corners.mean(axis=0))
    image = renderer.pixels.download(memory.render(renderer.frame_to_map @ np.linalg.inv(centred), size))
    inset = frame.through(centred) & Rect.of(size)
    to_inset = (translation(-inset.left, -inset.top) @ centred @ live.working_to_frame)[:2]
    tissue = cv2.inRange(cv2.warpAffine(live.tissue, to_inset, inset.size), (255,), (255,))
    cv2.copyTo(cv2.warpAffine(live.working, to_inset, inset.size), tissue, image[inset.slices])
    return Framing(image, centred)
