"""The paper's flow filter, which keeps keypoints off whatever moves differently from the rest of the tissue."""

from typing import Protocol

import cv2
import numpy as np

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Size, capped, size_of

SIGMAS = 2.0
MIN_DEVIATION_PX = 0.05  # of the working size; any less is the flow's own noise, as when nothing moves


class FlowSource(Protocol):
    backend: str

    def working_size(self, frame_size: Size) -> Size: ...

    def __call__(self, image: Image, other: Image) -> Array:
        """h x w x 2: where each pixel of `image` went in `other`. Both have the working size."""


class DisFlow:
    backend = "DIS on cpu"

    def __init__(self, max_side_px: int) -> None:
        self._max_side_px = max_side_px
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)

    def working_size(self, frame_size: Size) -> Size:
        width, height = capped(frame_size, self._max_side_px)
        return max(width, 64), max(height, 64)  # DIS cannot build its pyramid on a sliver

    def __call__(self, image: Image, other: Image) -> Array:
        greys = [cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY) for colour in (image, other)]
        return self._dis.calc(greys[0], greys[1], np.empty(0, np.float32))


class FlowFilter:
    """Call it on consecutive frames: it keeps the previous one."""

    def __init__(self, config: Config) -> None:
        self._flow = _load_flow_source(config)
        self._previous: Image | None = None
        self.backends = {"flow_filter": self._flow.backend}

    def __call__(self, image: Image, tissue: Mask) -> Mask:
        """`tissue` without the pixels whose flow magnitude is over two sigma from the tissue's mean."""
        size = self._flow.working_size(size_of(image))
        current = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        previous, self._previous = self._previous, current
        valid = cv2.resize(tissue, size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
        if previous is None or previous.shape != current.shape or not valid.any():
            return tissue
        flow = self._flow(current, previous)
        # Undo any stretch, so that a motion's magnitude does not depend on its direction.
        stretch = (size[0] / size[1]) / (image.shape[1] / image.shape[0])
        magnitude = np.hypot(flow[..., 0] / stretch, flow[..., 1])
        limit = max(SIGMAS * magnitude[valid].std(), MIN_DEVIATION_PX)
        usual = np.abs(magnitude - magnitude[valid].mean()) <= limit
        return tissue * cv2.resize(usual.astype(np.uint8), size_of(image), interpolation=cv2.INTER_NEAREST_EXACT)

    def reset(self) -> None:
        self._previous = None


def _load_flow_source(config: Config) -> FlowSource:
    if config.align.flow_source == "dis":
        return DisFlow(config.align.working_side_px)
    from stitch_inferencer_ros.alignment.neuflow import NeuFlow

    return NeuFlow(config)
