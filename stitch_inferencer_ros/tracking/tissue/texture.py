"""A scene's tissue as templates are cut from it and aligned to it: a pyramid of textures."""

from functools import cached_property, reduce

import cv2
import numpy as np

from stitch_inferencer_ros.alignment.textured_frame import TexturedFrame
from stitch_inferencer_ros.core.arrays import Array, Mask, Points, size_of
from stitch_inferencer_ros.core.frames import TISSUE
from stitch_inferencer_ros.core.geometry import resizing
from stitch_inferencer_ros.core.glare import CLIPPED
from stitch_inferencer_ros.core.imaging import eroded, reduced, sampled, where_equal, where_nonzero
from stitch_inferencer_ros.core.views import MEDIUM_SIDE_PX
from stitch_inferencer_ros.kernels.texture import NEUTRAL, texture
from stitch_inferencer_ros.tracking.scene import Scene

_FINE_WINDOW_PX, _COARSE_WINDOW_PX = 23, 9
_CONTRAST_PX = 5  # evened out, or the edge of an organ would drown the faint texture beside it
_FAR_PX = 30000
_AROUND = np.array([(-2, -2), (2, -2), (-2, 2), (2, 2)])


class TissueTexture:
    """Textures are uint8, and 0 where no tissue can be seen: under tools, in glare, and under white or black marks."""

    def __init__(self, scene: Scene) -> None:
        self.view = view = scene.view
        self._tissue = where_equal(reduced(view.mask, MEDIUM_SIDE_PX), TISSUE)
        self.size = size = size_of(self._tissue)
        to_frame = resizing(size, view.placement.frame_size)
        self.step_px = float(to_frame[0, 0])
        self.from_map = resizing(view.placement.frame_size, size) @ scene.map_to_frame
        self.map_variance = (view.placement.sigma_px / self.step_px) ** 2 * scene.stitched

        # Memory fills the tools in, so that live tissue has the same texture beside a tool as without it.
        assert view.medium is not None
        self._colours, self._sharp = view.medium, (grey := cv2.cvtColor(view.medium, cv2.COLOR_RGB2GRAY))
        self._known = eroded(cv2.inRange(grey, (1,), (CLIPPED,)), 2)
        self._live: Mask = eroded(self._tissue, 1) & self._known
        self._grey = cv2.GaussianBlur(grey, (3, 3), 0)
        self._detail = texture(self._grey, self._known, _FINE_WINDOW_PX, _CONTRAST_PX)
        self.fine: Array = self._detail & self._live

    @cached_property
    def filled(self) -> Array:
        return cv2.copyTo(self.fine, self.fine, np.full_like(self.fine, NEUTRAL))

    @cached_property
    def coarse(self) -> list[Array]:
        """Halved once and twice: pixel p of each is pixel 2 p of the one before."""
        grey, known, live, levels = self._grey, self._known, self._live, []
        for _ in range(2):
            share = cv2.pyrDown(known)
            grey = cv2.divide(cv2.pyrDown(cv2.bitwise_and(grey, known)), share, scale=255)
            known, live = (cv2.threshold(part, 127, 255, cv2.THRESH_BINARY)[1] for part in (share, live[::2, ::2]))
            levels.append(texture(grey, known, _COARSE_WINDOW_PX) & live)
        return levels

    def level(self, level: int, remembered: bool = False) -> Array:
        """The finest may show `remembered` tissue too."""
        return self.coarse[level - 1] if level else self._detail & self._known if remembered else self.fine

    def shows(self, points: Points) -> Array:
        """For ... x 2 points, whether the mask has tissue there."""
        return _is_set(self._tissue, points)

    def is_blank(self, points: Points) -> Array:
        """For N points, whether they lie in glare, or under a white or black mark."""
        return self.shows(points[:, None] + _AROUND).all(axis=1) & ~_is_set(self._known, points)

    def is_near(self, points: Points, reach_px: float) -> Array:
        return np.asarray(((points > -reach_px) & (points < np.add(self.size, reach_px))).all(axis=1))

    def colours(self, points: Points) -> Array:
        """The logarithms of the darkest colour among each group of ... x K x 2 points, which is no highlight."""
        if not points.size:
            return np.zeros((*points.shape[:-2], 3))
        taps = sampled(self._colours, _as_map(points), cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        darkest = reduce(np.minimum, taps.reshape(-1, points.shape[-2], 3).swapaxes(0, 1))
        return np.log(darkest + 20.0).reshape(*points.shape[:-2], 3)

    @cached_property
    def as_frame(self) -> TexturedFrame:
        """For dense flow."""
        return textured_frame(np.maximum(self._sharp, 1) & self._live)


def textured_frame(grey: Array) -> TexturedFrame:
    """From a picture that is 0 where it shows no tissue."""
    return TexturedFrame(grey, where_nonzero(grey), size_of(grey), max(grey.shape) // 2)


def _is_set(mask: Mask, points: Points) -> Array:
    if not points.size:
        return np.zeros(points.shape[:-1], bool)
    return np.asarray(sampled(mask, _as_map(points), cv2.INTER_NEAREST) > 0).reshape(points.shape[:-1])


def _as_map(points: Points) -> Points:
    """As OpenCV samples at them. NaN lies outside."""
    return np.fmin(np.fmax(points, -1), _FAR_PX).astype(np.float32).reshape(len(points), -1, 2)
