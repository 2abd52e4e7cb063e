"""A tracker of your own: here, one that matches each target's first template near its last position.

    stitch-inferencer run video.mp4 --out run --points points.json \\
        --set tracking.tracker=examples/custom_tracker.py:TemplateTracker

Its images are stabilised on the tissue and show no tools, so even this keeps a target behind an instrument.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from stitch_inferencer_ros import Box, Tracker

TEMPLATE_PX = 31
SEARCH_RADIUS_PX = 10
MIN_CORRELATION = 0.6


class TemplateTracker(Tracker):
    def start(self, image: np.ndarray, boxes: Sequence[Box]) -> None:
        self.boxes = list(boxes)
        self.templates = [square_around(box, image, TEMPLATE_PX) for box in boxes]

    def update(self, image: np.ndarray) -> list[Sequence[Box | None]]:
        found = [find(template, box, image) for template, box in zip(self.templates, self.boxes, strict=True)]
        self.boxes = [new or old for new, old in zip(found, self.boxes, strict=True)]
        return [found]


def square_around(box: Box, image: np.ndarray, side_px: int) -> np.ndarray:
    return cv2.getRectSubPix(image, (side_px, side_px), (box.x, box.y))


def find(template: np.ndarray, last: Box, image: np.ndarray) -> Box | None:
    surroundings = square_around(last, image, TEMPLATE_PX + 2 * SEARCH_RADIUS_PX)
    _, best, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(surroundings, template, cv2.TM_CCOEFF_NORMED))
    if best < MIN_CORRELATION:
        return None
    return last._replace(x=last.x + x - SEARCH_RADIUS_PX, y=last.y + y - SEARCH_RADIUS_PX)
