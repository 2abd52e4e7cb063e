"""Turns frames into what the configured aligner compares."""

from typing import Any

import cv2

from stitch_inferencer_ros.alignment.aligner import Aligner
from stitch_inferencer_ros.alignment.flow import FlowAligner
from stitch_inferencer_ros.alignment.flow_filter import FlowFilter
from stitch_inferencer_ros.alignment.textured_frame import TexturedFrame
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Array, Image, Mask, size_of

_NEARLY = 0.9  # of the side that is asked for: halving leaves as much


class FeatureExtractor:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.aligner = _aligner_for(config)
        self._flow_filter = FlowFilter(config) if config.align.flow_filter == "always" else None

    @property
    def backends(self) -> dict[str, str]:
        return self.aligner.backends | (self._flow_filter.backends if self._flow_filter else {})

    def prepare_for_tracking(self) -> None:
        if self._flow_filter is None and self._config.align.flow_filter == "when_tracking":
            self._flow_filter = FlowFilter(self._config)

    def describe(self, image: Image, grey: Array, tissue: Mask) -> Any:
        """`grey` and `tissue` show the whole frame, reduced."""
        side_px = min(self._config.align.working_side_px, max(image.shape))
        if isinstance(self.aligner, FlowAligner) and not self._flow_filter and max(grey.shape) >= _NEARLY * side_px:
            return TexturedFrame.of(grey, tissue, size_of(image), self._config.align.working_side_px)
        tissue = cv2.resize(tissue, size_of(image), interpolation=cv2.INTER_NEAREST_EXACT)
        return self.aligner.describe(image, self._flow_filter(image, tissue) if self._flow_filter else tissue)

    def reset(self) -> None:
        if self._flow_filter:
            self._flow_filter.reset()


def _aligner_for(config: Config) -> Aligner[Any]:
    if config.align.aligner == "flow":
        return FlowAligner(config)
    from stitch_inferencer_ros.alignment.lightglue import LightGlueAligner

    return LightGlueAligner(config)
