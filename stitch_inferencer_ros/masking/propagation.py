"""Runs a mask network on some frames only, and carries its scores along the optical flow to those between."""

import math
import time
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Points, Size, size_of
from stitch_inferencer_ros.core.imaging import at_most, eroded, pixel_grid, reduced, sampled
from stitch_inferencer_ros.kernels.flow import dense_flow
from stitch_inferencer_ros.masking.scored_frame import ScoredFrame
from stitch_inferencer_ros.runtime.background import BackgroundWorker
from stitch_inferencer_ros.runtime.model import ImageModel

_SIZE: Size = (160, 128)
_FLOW_SIZE, _SPACING_PX = (80, 64), 4
_REDNESS = np.array([[0.95, -0.4, -0.15, 50]], np.float32)  # a tool's outline is stronger in this than in grey
_LEVELS_PER_LOGIT = 12
_AMPLE = 3  # times the network's time: with less between two frames, they are in a hurry
_GROSS_MISFIT = 3  # in a hurry, or just after a change, a frame waits for it only from this misfit on,
_ROUTINE_LAG, _URGENT_LAG = 4, 2  # or once that has been at work for so many frames: after no change, and after one
_USUAL_RATE_HZ = 30  # which `max_interval` is meant for


class _Trail(NamedTuple):
    """From the latest frame back to a scored one. Step by step, since flow straight to it soon loses a moving tool."""

    scored: Future[ScoredFrame]
    sources: Points
    lag: int  # the age at which it is waited for
    age: int = 0

    def __deepcopy__(self, _: object) -> "_Trail":
        return self  # it never changes, and a future cannot be copied

    @property
    def follows_a_change(self) -> bool:
        """By one frame. A restless scene would otherwise send every frame to the network."""
        return self.age < self.lag == _URGENT_LAG

    def extended(self, step: Points) -> "_Trail":
        return self._replace(sources=sampled(self.sources, step, borderMode=cv2.BORDER_REPLICATE), age=self.age + 1)


class PropagatedModel:
    """For a model with one map of logits. A frame that the flow does not explain goes to the network."""

    def __init__(self, model: ImageModel, max_interval: int, live: bool = False) -> None:
        """With `live`, frames that come too quickly for the network go on with carried scores while it runs."""
        self._model = model
        self._max_interval = max_interval
        self._live = live
        self._network = BackgroundWorker(threaded=live)
        self._redness: Array | None = None  # of the latest frame
        self._trails: list[_Trail] = []  # to the scored frame in use, and to the one that the network is working on
        self._network_s = 0.0
        self._begun_s = self._idle_since_s = -math.inf

    def labels(self, image: Image, border: Mask) -> Mask:
        """Non-zero on what the network finds. `border` is non-zero outside the scope's view."""
        hurried = self._live and time.monotonic() - self._idle_since_s < _AMPLE * self._network_s
        small = cv2.resize(reduced(image, 2 * _SIZE[0]), _SIZE)
        inside = eroded(at_most(cv2.resize(border, _SIZE, interpolation=cv2.INTER_NEAREST_EXACT), 0), 1)
        scores = self._scores(image, small, inside, hurried)
        self._idle_since_s = time.monotonic()
        levels = cv2.addWeighted(scores, _LEVELS_PER_LOGIT, scores, 0, 127.5, dtype=cv2.CV_8U)  # quick to enlarge
        return cv2.threshold(cv2.resize(levels, size_of(image)), 127, 1, cv2.THRESH_BINARY)[1]

    def _scores(self, image: Image, small: Image, inside: Mask, hurried: bool) -> Array:
        trails, self._trails = self._followed(small), []  # after an error, the next frame starts afresh
        lag = _ROUTINE_LAG
        if trails and (hurried or trails[0].age < self._max_interval):
            scores, misfit = trails[0].scored.result().carried_to(small, inside, trails[0].sources)
            if misfit >= 1 and len(trails) > 1 and trails[1].lag == _ROUTINE_LAG:  # it is of before the change
                trails = trails[1:]
                scores, misfit = trails[0].scored.result().carried_to(small, inside, trails[0].sources)
            lag = _URGENT_LAG if misfit >= 1 else _ROUTINE_LAG
            if misfit < (_GROSS_MISFIT if hurried or trails[0].follows_a_change else 1):
                if hurried and len(trails) == 1 and (misfit >= 1 or self._is_stale(trails[0])):
                    trails.append(self._begin(image.copy(), small, inside, lag))
                self._trails = trails
                return scores
        trail = self._begin(image, small, inside, lag)
        scores, self._trails = trail.scored.result().scores, [trail]
        return scores

    def _is_stale(self, trail: _Trail) -> bool:
        """A faster camera does not make the network run more often."""
        interval = self._max_interval
        return trail.age >= interval and time.monotonic() - self._begun_s >= (interval - 1) / _USUAL_RATE_HZ

    def _followed(self, small: Image) -> list[_Trail]:
        before, self._redness = self._redness, cv2.resize(cv2.transform(small, _REDNESS), _FLOW_SIZE)
        if before is None or not self._trails:
            return []
        step = pixel_grid(_SIZE) + cv2.resize(2 * dense_flow(self._redness, before, _SPACING_PX), _SIZE)
        trails = [trail.extended(step) for trail in self._trails]
        return trails[-1:] if trails[-1].scored.done() or trails[-1].age >= trails[-1].lag else trails

    def _begin(self, image: Image, small: Image, inside: Mask, lag: int) -> _Trail:
        self._begun_s = time.monotonic()
        return _Trail(self._network.submit(partial(self._score, image, small, inside)), pixel_grid(_SIZE), lag)

    def _score(self, image: Image, small: Image, inside: Mask) -> ScoredFrame:
        start_s = time.monotonic()
        scores = cv2.resize(self._model.scores(image)[0], _SIZE)
        self._network_s = time.monotonic() - start_s
        return ScoredFrame.of(small, inside, scores - np.float32(self._model.threshold))
