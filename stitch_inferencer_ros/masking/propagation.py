"""Runs a mask network on some frames only, and carries its scores along the optical flow to those between."""

from collections.abc import Callable

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Size
from stitch_inferencer_ros.core.imaging import reduced, sampled
from stitch_inferencer_ros.runtime.model import ImageModel

_SIZE: Size = (160, 128)
_PIXELS = np.dstack(np.meshgrid(*map(np.arange, _SIZE))).astype(np.float32)
_MISMATCH = 0.3  # of the mean grey level, in any channel
_MISMATCH_RANGE = (8, 28)  # in grey levels: above noise, and below a tool's contrast
_MAX_MISMATCHED_SHARE = 0.02
_NEAR = np.ones((9, 9), np.uint8)
_PATCH = np.ones((5, 5), np.uint8)


class PropagatedModel:
    """For a model with one score map. A frame that the flow does not explain goes to the network at once."""

    def __init__(self, model: ImageModel, max_interval: int) -> None:
        self._model = model
        self._max_interval = max_interval
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._keyframe: tuple[Image, Array] | None = None  # the last that the network saw, and its scores
        self._age = 0

    def start_labels(self, image: Image, size: Size) -> Callable[[], Mask]:
        return lambda: (cv2.resize(self._scores(image), size) > self._model.threshold).view(np.uint8)

    def _scores(self, image: Image) -> Array:
        small = cv2.resize(reduced(image, 2 * _SIZE[0]), _SIZE)
        self._age += 1
        if self._keyframe and self._age < self._max_interval:
            carried = self._carried(small, *self._keyframe)
            if carried is not None:
                return carried
        scores = self._model.scores(image)[0]
        self._keyframe, self._age = (small, cv2.resize(scores, _SIZE)), 0
        return scores

    def _carried(self, small: Image, keyframe: Image, scores: Array) -> Array | None:
        now, then = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (small, keyframe))
        sources = _PIXELS + self._flow.calc(now, then, None)  # type: ignore[call-overload]
        expected = sampled(keyframe, sources, borderMode=cv2.BORDER_REPLICATE)
        # The blur forgives glints, which flicker in every frame and are a pixel or two across.
        error = cv2.absdiff(cv2.blur(small, (3, 3)), cv2.blur(expected, (3, 3)))
        tolerance = int(np.clip(_MISMATCH * now.mean(), *_MISMATCH_RANGE))
        mismatched = cv2.bitwise_not(cv2.inRange(error, (0,) * 3, (tolerance,) * 3))
        carried = sampled(scores, sources, borderMode=cv2.BORDER_REPLICATE)
        # A moving tool uncovers tissue beside it. A solid patch anywhere else may be the tip of a new tool.
        near_tools = cv2.dilate((carried > self._model.threshold) * np.uint8(255), _NEAR)
        new_patches = cv2.erode(cv2.subtract(mismatched, near_tools), _PATCH)
        return None if new_patches.any() or np.mean(mismatched > 0) > _MAX_MISMATCHED_SHARE else carried
