"""OpenCV's CSRT, one instance per target."""

from collections.abc import Sequence

import cv2

from stitch_inferencer_ros.core.arrays import Image, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.geometry import Rect
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.tracking.tracker import Tracker, Tracks

POINT_WINDOW = 0.08  # a point is followed by a square of this share of the image's shorter side
MIN_WINDOW_PX = 16


class CsrtTracker(Tracker):
    def __init__(self) -> None:
        if not hasattr(cv2, "TrackerCSRT"):
            raise InputError("tracking.tracker: csrt needs opencv-contrib-python-headless as the only OpenCV wheel")
        self._instances: list[_Instance] = []

    def start(self, image: Image, boxes: Sequence[Box]) -> None:
        bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
        self._instances = [_Instance(bgr, box) for box in boxes]

    def update(self, image: Image) -> list[Tracks]:
        bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
        return [[instance.find(bgr) for instance in self._instances]]


class _Instance:
    """CSRT takes only whole pixels inside the image, so the target keeps its exact place within such a window."""

    def __init__(self, bgr: Image, box: Box) -> None:
        self._box = box
        self._window = _window_around(box, bgr)
        self._csrt = None
        if min(self._window.size) >= MIN_WINDOW_PX // 2:
            self._csrt = cv2.TrackerCSRT.create()
            self._csrt.init(bgr, (self._window.left, self._window.top, *self._window.size))

    def find(self, bgr: Image) -> Box | None:
        if self._csrt is None:
            return None
        found, (left, top, width, height) = self._csrt.update(bgr)
        if not found:
            return None
        scale_x, scale_y = width / self._window.size[0], height / self._window.size[1]
        x = left - 0.5 + (self._box.x - self._window.left + 0.5) * scale_x
        y = top - 0.5 + (self._box.y - self._window.top + 0.5) * scale_y
        return Box(x, y, self._box.width * scale_x, self._box.height * scale_y)


def _window_around(box: Box, image: Image) -> Rect:
    point_side = POINT_WINDOW * min(size_of(image))
    width, height = (round(max(side or point_side, MIN_WINDOW_PX)) for side in (box.width, box.height))
    left, top = round(box.x - (width - 1) / 2), round(box.y - (height - 1) / 2)
    return Rect(left, top, left + width, top + height) & Rect.of(size_of(image))
