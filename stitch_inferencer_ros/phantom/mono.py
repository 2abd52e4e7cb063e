"""One scope over flat tissue."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Final

import numpy as np
from numpy.typing import ArrayLike

from stitch_inferencer_ros.core.arrays import Matrix, Points, Size
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.core.geometry import transform
from stitch_inferencer_ros.phantom.instruments import draw_instruments
from stitch_inferencer_ros.phantom.paths import CameraPath, wandering
from stitch_inferencer_ros.phantom.scope import Exposure, Scope
from stitch_inferencer_ros.phantom.tissue import shared_tissue

_BREATH_FRAMES: Final = 100


@dataclass(frozen=True, eq=False)
class PhantomFrame(Exposure):
    frame_to_scene: Matrix  # 3 x 3; the scope's motion, without the breathing


class Phantom:
    """An endless video with exact truth. A frame depends on its index and the arguments alone."""

    def __init__(
        self,
        size: Size = (854, 480),
        seed: int = 0,
        *,
        path: CameraPath | None = None,
        tools: bool = True,
        breathing_px: float = 0.0,
        scope_radius: float = 0.46,
    ) -> None:
        """`breathing_px` is how far the tissue moves each way. `scope_radius` is a fraction of the frame's width."""
        self.size = size
        self.frame_to_scene = path or wandering(size, seed)
        self._tissue = shared_tissue(seed, size)
        self._scope = Scope(size, seed, scope_radius)
        self._draw_tools = partial(draw_instruments, seed=seed, offset_px=np.zeros(2)) if tools else None
        self._breathing_px = breathing_px

    def frame(self, index: float) -> PhantomFrame:
        draw = partial(self._draw_tools, index=index) if self._draw_tools else None
        exposure = self._scope.expose(self._tissue, lambda pixels: self._pixel_to_tissue(pixels, index), index, draw)
        return PhantomFrame(**vars(exposure), frame_to_scene=self.frame_to_scene(index))

    def frames(self, count: int, *, with_masks: bool = True) -> Iterator[Frame]:
        """The first frames, as a pipeline takes them."""
        return (self.frame(index).as_frame(with_mask=with_masks) for index in range(count))

    def track(self, points: ArrayLike, index: int, start: int = 0) -> Points:
        """Maps N x 2 pixels (x, y) of frame `start` to frame `index`, even if they are hidden or out of view."""
        on_tissue = self._pixel_to_tissue(np.asarray(points, float), start)
        in_scene = on_tissue
        for _ in range(20):  # inverts the displacement by fixed-point iteration
            in_scene = on_tissue - self._displacement(in_scene, index)
        return transform(np.linalg.inv(self.frame_to_scene(index)), in_scene)

    def _pixel_to_tissue(self, pixels: Points, index: float) -> Points:
        in_scene = transform(self.frame_to_scene(index), pixels)
        return in_scene + self._displacement(in_scene, index)

    def _displacement(self, in_scene: Points, index: float) -> Points:
        """Breathing, in pixels (... x 2): a wave about as long as the frame is high, which no homography fits."""
        phases = in_scene @ np.array([[2.1, 4.6], [4.9, -2.4]]) / min(self.size)
        return self._breathing_px * math.sin(math.tau * index / _BREATH_FRAMES) * np.sin(phases)
