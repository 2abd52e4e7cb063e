"""Steps 2 to 4 for one eye: the state machine that places, loses and finds frames."""

import sys
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from stitch_inferencer_ros.alignment.aligner import Alignment
from stitch_inferencer_ros.alignment.feature_extractor import FeatureExtractor
from stitch_inferencer_ros.alignment.locator import Fix, Locator
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.allocation import retried
from stitch_inferencer_ros.core.arrays import Image, Mask, Size, about_equal
from stitch_inferencer_ros.core.geometry import normalised, unknown_matrix
from stitch_inferencer_ros.core.views import Placement, Status, View
from stitch_inferencer_ros.panorama.backend import pixels_for
from stitch_inferencer_ros.panorama.background import BackgroundWorker
from stitch_inferencer_ros.panorama.blur import BlurGate
from stitch_inferencer_ros.panorama.clock import StreamClock
from stitch_inferencer_ros.panorama.live import LiveFrame
from stitch_inferencer_ros.panorama.panorama import Panorama
from stitch_inferencer_ros.panorama.pixels import OpenCvPixels
from stitch_inferencer_ros.panorama.roi_renderer import raw_rendering
from stitch_inferencer_ros.runtime.devices import check_runtime

_FIRST_FRAME_TIMEOUT_S = 0.15
_NO_EVIDENCE = Alignment(np.eye(3), matches=0, inliers=0, residual_px=0.0)


@dataclass
class _Epoch:
    frame_size: Size
    locator: Locator
    panorama: Panorama
    lost_since_s: float | None = None


class Stitcher:
    def __init__(self, config: Config) -> None:
        check_runtime(config.runtime)
        self.config = config
        self._extractor = FeatureExtractor(config)
        self._pixels = pixels_for(config)
        # A GPU queues its work by itself.
        self._background = BackgroundWorker(threaded=isinstance(self._pixels, OpenCvPixels))
        self._clock = StreamClock(config.input.frame_rate_hz)
        self._blur_gate = BlurGate()
        self._epoch: _Epoch | None = None
        self._epoch_number = 0
        self._sequence = -1

    @property
    def backends(self) -> dict[str, str]:
        return self._extractor.backends | {"canvas": self._pixels.backend}

    def prefetch(self, image: Image) -> None:
        self._extractor.aligner.prefetch(image)

    def prepare_for_tracking(self) -> None:
        self._extractor.prepare_for_tracking()

    def add(self, image: Image, mask: Mask, stamp_ns: int = 0) -> tuple[View, Image]:
        """Take the next frame. Returns a model's view of it, and the frame without its tools."""
        self._sequence += 1
        live = LiveFrame(image, mask)
        if self._resolution_changed(live.size):
            self.reset()
        if self._clock.advance(stamp_ns, image):
            self._end_epoch()
        sharpness, sharp = retried(self._blur_gate.judge, live, self.config.panorama)
        features = retried(lambda: self._extractor.describe(live.image, live.tissue))
        status, fix = retried(self._place, live, features, sharp)

        rendering = None
        if self._epoch and fix:
            panorama = self._epoch.panorama
            if retried(panorama.follow, fix.frame_to_map) and status is Status.TRACKING:
                status = Status.REANCHORED
            if not sharp and status is not Status.STARTED:
                status = Status.BLURRED
            if self.config.stitch:
                store = status is not Status.BLURRED
                rendering = retried(panorama.update, live, fix.frame_to_map, self._clock.now_s, self.config, store)
            self._background.start(partial(self._extractor.aligner.prepare_as_reference, features))
        if rendering is None or self._clock.may_lag:  # the memory may then be far older than its ages say
            rendering = retried(raw_rendering, live)
        roi, frame_to_roi, age_s, tool_free = rendering
        view = View(self._placement(status, fix, live.size, sharpness), roi, frame_to_roi, age_s, mask)
        return view, tool_free if self.config.stitch else image

    def reset(self) -> None:
        """Forget the map: the next usable frame starts a new epoch."""
        self._end_epoch()
        self._clock.reset()

    def panorama(self, reduced: bool = False) -> Image | None:
        """The stitched region, if any. Reduced, it is the picture that the latest `frame_to_panorama` leads into."""
        max_side_px = self.config.panorama.max_side_px if reduced else sys.maxsize
        return retried(self._epoch.panorama.picture, max_side_px) if self._epoch else None

    def _end_epoch(self) -> None:
        if self._epoch:
            self._epoch_number += 1
        self._epoch = None
        self._extractor.reset()

    def _resolution_changed(self, size: Size) -> bool:
        return self._epoch is not None and not about_equal(size, self._epoch.frame_size)

    def _place(self, live: LiveFrame, features: Any, sharp: bool) -> tuple[Status, Fix | None]:
        epoch, now_s = self._epoch, self._clock.now_s
        if epoch is None:
            return (Status.LOST, None) if live.is_blank else self._start(features, live.size)

        was_lost = epoch.lost_since_s is not None
        if fix := epoch.locator.locate(features, sharp, after_gap=was_lost):
            epoch.lost_since_s = None
            return Status.RELOCALISED if was_lost else Status.TRACKING, fix

        if epoch.lost_since_s is None:
            epoch.lost_since_s = now_s
        epoch.panorama.expire(now_s, self.config.panorama.max_age_s)
        timeout_s = self.config.align.lost_timeout_s
        if not epoch.locator.is_confirmed:
            timeout_s = min(timeout_s, _FIRST_FRAME_TIMEOUT_S)
        # After the timeout, start a new map from the first alignable frame (from any frame if the timeout is 0).
        if now_s - epoch.lost_since_s >= timeout_s and (not timeout_s or self._extractor.aligner.can_align(features)):
            self._end_epoch()
            return self._start(features, live.size)
        return Status.LOST, None

    def _start(self, features: Any, size: Size) -> tuple[Status, Fix]:
        locator = Locator(self._extractor.aligner, features, size, self.config.align.max_keyframes)
        self._epoch = _Epoch(size, locator, Panorama(size, self.config.panorama, self._pixels, self._background))
        return Status.STARTED, Fix(np.eye(3), _NO_EVIDENCE)

    def _placement(self, status: Status, fix: Fix | None, frame_size: Size, sharpness: float) -> Placement:
        frame_to_map, frame_to_canvas, frame_to_panorama = (unknown_matrix() for _ in range(3))
        if self._epoch and fix:
            panorama, frame_to_map = self._epoch.panorama, fix.frame_to_map.copy()
            frame_to_canvas = normalised(panorama.canvas.map_to_canvas @ frame_to_map)
            frame_to_panorama = normalised(panorama.map_to_picture(self.config.panorama.max_side_px) @ frame_to_map)
        evidence = fix.alignment if fix else _NO_EVIDENCE
        return Placement(
            sequence=self._sequence,
            epoch=self._epoch_number,
            status=status,
            time_s=self._clock.now_s,
            frame_size=frame_size,
            canvas_size=self._epoch.panorama.canvas.size if self._epoch else (0, 0),
            frame_to_map=frame_to_map,
            frame_to_canvas=frame_to_canvas,
            frame_to_panorama=frame_to_panorama,
            matches=evidence.matches,
            inliers=evidence.inliers,
            residual_px=evidence.residual_px,
            sharpness=sharpness,
        )
