"""A frame as the mapper sees it before it is placed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stitch_inferencer_ros.alignment.feature_extractor import FeatureExtractor
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Array, Mask
from stitch_inferencer_ros.core.imaging import at_most, eroded, reduced_mask
from stitch_inferencer_ros.core.records import SensedFrame
from stitch_inferencer_ros.kernels.distance import distance_inside
from stitch_inferencer_ros.mapping.blur import BlurGate
from stitch_inferencer_ros.mapping.recent_tools import RecentTools, Suspects
from stitch_inferencer_ros.mapping.screen_marks import ScreenMarks
from stitch_inferencer_ros.sensing.clock import StreamClock
from stitch_inferencer_ros.sensing.live_frame import SMALL_SIDE_PX, LiveFrame

_DEEPEST = 2  # margins: nobody asks how far beyond that a pixel lies


@dataclass(frozen=True, eq=False)
class Sighting:
    sensed: SensedFrame
    config: Config  # as it is now: some settings may change from frame to frame
    sequence: int
    now_s: float
    time_may_lag: bool  # the memory may then be far older than its ages say
    live: LiveFrame
    sharpness: float
    sharp: bool  # enough to be remembered
    suspects: Suspects | None  # None where the mask is taken for true
    medium_tissue: Mask  # without what is `unmasked`
    features: Any  # the aligner's
    unmasked: Mask | None = None  # of the small frame: the tools that the mask has missed, and marks on the screen

    @cached_property
    def inside(self) -> Array:
        """For each pixel of the small frame, how far it lies inside the tissue, in margins. Without one, very far."""
        tissue = reduced_mask(self.medium_tissue, SMALL_SIDE_PX)
        margin = np.float32(self.live.margin_share * min(tissue.shape) or 1e-3)
        distance = distance_inside(eroded(tissue, 1) if self.live.margin_px else tissue, _DEEPEST * float(margin))
        return np.asarray((distance + (tissue > 0) * np.float32(0.5)) / margin)

    def beyond(self, margins: float) -> Mask:
        return ~at_most(self.inside, margins)


class Examiner:
    """Judges each frame against the recent ones, whatever maps they lay on."""

    def __init__(self, extractor: FeatureExtractor) -> None:
        self._extractor = extractor
        self._blur_gate = BlurGate()
        self._recent_tools = RecentTools()
        self._screen_marks = ScreenMarks()
        extractor.reset()

    def examine(self, sensed: SensedFrame, config: Config, sequence: int, clock: StreamClock) -> Sighting:
        live = LiveFrame(sensed.frame.image, sensed.mask, config.panorama.max_stored_side_px, config.panorama.margin_px)
        sharpness, sharp = self._blur_gate.judge(live, config.panorama)
        suspects = self._recent_tools.find(live, clock.now_s) if config.panorama.doubt_mask else None
        tissue, unmasked = live.medium_tissue, None
        if suspects:
            unmasked = suspects.missed | self._screen_marks.find(live, live.small_tissue & ~suspects.missed)
            tissue = live.without(unmasked, tissue)
        features = self._extractor.describe(live.image, live.grey, tissue)
        moment = sequence, clock.now_s, clock.may_lag
        return Sighting(sensed, config, *moment, live, sharpness, sharp, suspects, tissue, features, unmasked)
