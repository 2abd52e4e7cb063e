"""The demo's stages, in this process."""

from collections.abc import Sequence

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.demo.player import FrameOutput
from stitch_inferencer_ros.drawing.overlay import overlay
from stitch_inferencer_ros.pipeline import Pipeline
from stitch_inferencer_ros.stereo_pipeline import StereoPipeline, StereoResult


class OfflinePlayer:
    def __init__(self, config: Config, *, stereo: bool, masks_given: bool) -> None:
        self._both = StereoPipeline(config, masks_given=masks_given) if stereo else None
        self._left = self._both.left if self._both else Pipeline(config, masks_given=masks_given)

    def process(self, frames: Sequence[Frame]) -> FrameOutput:
        results = self._both.process(*frames) if self._both else StereoResult(self._left.process(frames[0]))
        left = results.left
        assert left is not None
        assert left.labels is not None
        legend = self._left.class_names, self._left.class_colours
        picture = overlay(left.frame.image, left.view, left.tool_free, left.labels, left.targets, *legend)
        positions_m = {target.id: target.position_m for target in results.targets_3d}
        return FrameOutput(picture, left.labels, left.targets, positions_m)

    def add_target(self, box: Box) -> None:
        self._left.add_target(*box)

    def panorama(self) -> Image:
        panorama = self._left.panorama()
        assert panorama is not None
        return panorama
