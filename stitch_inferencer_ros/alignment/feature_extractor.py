"""Turns frames into what the configured aligner compares."""

from typing import Any

import cv2

from stitch_inferencer_ros.alignment.aligner import Aligner
from stitch_inferencer_ros.alignment.flow import FlowAligner
from stitch_inferencer_ros.alignment.flow_filter import FlowFilter
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Array, Image, Mask, size_of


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
        if self._flow_filter:
            tissue = self._flow_filter(image, cv2.resize(tissue, size_of(image), interpolation=cv2.INTER_NEAREST_EXACT))
        return self.aligner.describe(image, tissue, grey)

    def reset(self) -> None:
        if self._flow_filter:
            self._flow_filter.reset()


def _aligner_for(config: Config) -> Aligner[Any]:
    if config.align.aligner == "flow":
        return FlowAligner(config)
    from stitch_inferencer_ros.alignment.lightglue import LightGlueAligner

    return LightGlueAligner(config)
