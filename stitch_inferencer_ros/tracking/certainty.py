"""How well a tracked point is known: its state, when its tissue was last seen, and its standard error."""

import math

import numpy as np

from stitch_inferencer_ros.core.arrays import Size
from stitch_inferencer_ros.core.frames import BORDER, TISSUE
from stitch_inferencer_ros.core.geometry import landed
from stitch_inferencer_ros.core.targets import Box, TargetState
from stitch_inferencer_ros.core.views import View
from stitch_inferencer_ros.tracking.scene import Observation

_ANYWHERE = 0.25  # a sigma, as a share of the frame's shorter side

# For a tracker that gives no sigma, as shares of the frame's shorter side.
_FOUND_SIGMA = 0.01
_DRIFT_PER_ROOT_S = 0.03


def in_frame(x: float, y: float, size: Size) -> bool:
    return -0.5 <= x < size[0] - 0.5 and -0.5 <= y < size[1] - 0.5


def state_of(observation: Observation, view: View) -> TargetState:
    """A point that could be anywhere is lost. Its tracker goes on looking for it."""
    if _ANYWHERE * min(view.placement.frame_size) < (observation.sigma_px or 0) < math.inf:
        return TargetState.LOST
    shown = _shown_at(observation.box, view)
    if shown == BORDER:
        return TargetState.OUT_OF_VIEW
    return TargetState.VISIBLE if shown == TISSUE and observation.recognised else TargetState.OCCLUDED


def last_seen_s(box: Box, view: View) -> float:
    """When the tissue at a point of the frame was seen, in stream time. If none is remembered, the stream's start."""
    if _shown_at(box, view) == TISSUE:
        return view.placement.time_s
    left, top = (int(max(0, along)) for along in landed(view.frame_to_ages, [box[:2]])[0])
    ages_s = view.age_s[top : top + 2, left : left + 2]  # they are coarse, so the nearest may be a live one
    remembered_s = ages_s[(ages_s > 0) & np.isfinite(ages_s)]
    return view.placement.time_s - float(remembered_s.max()) if remembered_s.size else 0.0


def sigma_of(observation: Observation, unseen_s: float, frame_size: Size) -> float:
    """The tracker's own, or else that of a random walk from where the point was last found."""
    if observation.sigma_px is not None and 0 <= observation.sigma_px < math.inf:
        return float(observation.sigma_px)
    return min(frame_size) * math.hypot(_FOUND_SIGMA, _DRIFT_PER_ROOT_S * math.sqrt(unseen_s))


def _shown_at(box: Box, view: View) -> int:
    if not in_frame(box.x, box.y, view.placement.frame_size):
        return BORDER
    return int(view.mask[int(box.y + 0.5), int(box.x + 0.5)])
