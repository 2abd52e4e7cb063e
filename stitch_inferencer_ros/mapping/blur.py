"""Keeps blurred frames out of the memory."""

import statistics
from collections import deque

import cv2

from stitch_inferencer_ros.config.stitching import PanoramaConfig
from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.core.imaging import detail_share
from stitch_inferencer_ros.sensing.live_frame import LiveFrame

_RECENT_FRAMES = 45


def laplacian_variance(image: Image) -> float:
    """The paper's measure: the whole 8-bit grey frame, with the 4-neighbour kernel."""
    _, deviation = cv2.meanStdDev(cv2.Laplacian(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.CV_16S))
    return float(deviation[0, 0]) ** 2


class BlurGate:
    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=_RECENT_FRAMES)

    def judge(self, live: LiveFrame, config: PanoramaConfig) -> tuple[float, bool]:
        """The frame's sharpness, and whether that is enough to store it."""
        if config.blur_gate == "laplacian":
            sharpness = laplacian_variance(live.image)
            return sharpness, sharpness >= config.min_laplacian_variance
        sharpness = 100 * detail_share(live.small_grey, live.small_tissue)
        if sharpness > 0:  # black frames must not lower the threshold
            self._recent.append(sharpness)
        return sharpness, sharpness >= config.min_relative_sharpness * statistics.median(self._recent or [0])
