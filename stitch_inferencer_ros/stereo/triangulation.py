"""From a target in each eye to one in metres."""

import contextlib
import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from stitch_inferencer_ros.config.stereo import StereoConfig
from stitch_inferencer_ros.core.arrays import Array, Image, Points, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Box, Target, Target3D, TargetState
from stitch_inferencer_ros.stereo.rig import Rig
from stitch_inferencer_ros.stereo.right_match import find_right_match, patch_step_px

MAX_INTERVAL_S = 0.25  # frames further apart say nothing about the present speed
MIN_DISPARITY_PX = 0.5

# The disparity's standard error, in patch pixels.
SEEN_SIGMA = 0.25
HIDDEN_SIGMA_PER_S = 1.5


@dataclass(frozen=True, eq=False)
class EyeFrame:
    """One eye's results for one frame."""

    stamp_ns: int
    tool_free: Image
    targets: tuple[Target, ...]


@dataclass
class _Track:
    """A target's state between pairs. Points are the right eye's, rectified."""

    tracked: Points  # where the right eye's tracker has it
    eyes_unseen_s: Array  # the left and the right target's own
    velocity_px_per_s: Points = field(default_factory=lambda: np.zeros(2))
    correction: Points = field(default_factory=lambda: np.zeros(2))  # from there to the left target's own tissue
    slip_px: float = 0.0  # how far the last check moved the correction: the two trackers' own error
    last_check: int = 0
    unseen_s: float = 0.0
    matching_sigma_m: float = 0.0  # never falls while the target is hidden


class Triangulator:
    """Give it the pairs in order.

    Two trackers drift apart, and a pixel between them is millimetres of depth. So in each pair, one visible target
    in turn has its right match searched for again.
    """

    def __init__(self, rig: Rig, config: StereoConfig | None = None) -> None:
        self.rig = rig
        self._config = config or StereoConfig()
        self._tracks: dict[int, _Track] = {}
        self._right_stamp_ns = 0
        self._checks = itertools.count(1)

    def __call__(self, left: EyeFrame, right: EyeFrame) -> tuple[Target3D, ...]:
        """One per left target, at the left stamp. Raises `InputError` if the rig was made for other frames."""
        self.rig.check_sizes(size_of(left.tool_free), size_of(right.tool_free))
        interval_s, self._right_stamp_ns = (right.stamp_ns - self._right_stamp_ns) / 1e9, right.stamp_ns
        # An interval shorter than the eyes' offset comes from a jittered stamp, and would inflate the speed.
        if not abs(left.stamp_ns - right.stamp_ns) / 1e9 < interval_s < MAX_INTERVAL_S:
            interval_s = math.inf
        right_matches = {right_match.id: right_match for right_match in right.targets}
        states = {target.id: _worse_state(target, right_matches.get(target.id)) for target in left.targets}
        placed = [target for target in left.targets if states[target.id] != TargetState.LOST]
        self._tracks = {target.id: self._advance(target, right_matches[target.id], interval_s) for target in placed}
        if visible := [target for target in placed if states[target.id] == TargetState.VISIBLE]:
            self._check(min(visible, key=lambda target: self._tracks[target.id].last_check), left, right)
        found = {target.id: self._locate(target, states[target.id], left, right) for target in placed}
        return tuple(found.get(target.id) or lost(target) for target in left.targets)

    def _advance(self, target: Target, right_match: Target, interval_s: float) -> _Track:
        tracked = self.rig.right.rectify(np.array([right_match.x, right_match.y]))
        eyes_unseen_s = np.array([target.unseen_s, right_match.unseen_s])
        if (track := self._tracks.get(target.id)) is None:
            return _Track(tracked, eyes_unseen_s, unseen_s=float(eyes_unseen_s.max()))
        track.velocity_px_per_s = (tracked - track.tracked) / interval_s
        # A hidden eye counts in stream time, which a wrong stamp does not upset.
        elapsed_s = (eyes_unseen_s - track.eyes_unseen_s).max(initial=0)
        track.tracked, track.eyes_unseen_s = tracked, eyes_unseen_s
        if _worse_state(target, right_match) == TargetState.VISIBLE:
            track.unseen_s = 0.0
        else:
            # A tool may pass from one eye to the other, and never let both see the target.
            track.unseen_s = float(max(*eyes_unseen_s, track.unseen_s + elapsed_s))
            track.last_check = 0  # check it first when it is visible again
        return track

    def _check(self, target: Target, left: EyeFrame, right: EyeFrame) -> None:
        track = self._tracks[target.id]
        track.last_check = next(self._checks)
        with contextlib.suppress(InputError):  # glare or a tool's edge: keep the last correction
            box = Box(target.x, target.y)
            right_match = find_right_match(self.rig, left.tool_free, right.tool_free, box, self._config.min_depth_m)
            correction = self.rig.right.rectify(np.array(right_match[:2])) - track.tracked
            track.slip_px = abs(float(correction[0] - track.correction[0]))
            track.correction = correction

    def _locate(self, target: Target, state: TargetState, left: EyeFrame, right: EyeFrame) -> Target3D | None:
        track = self._tracks[target.id]
        left_point = self.rig.left.rectify(np.array([target.x, target.y]))
        # The scope moves between the two exposures: take the right point to where it was at the left one.
        right_point = (
            track.tracked + track.correction + track.velocity_px_per_s * (left.stamp_ns - right.stamp_ns) / 1e9
        )
        disparity_px, off_line_px = (left_point - right_point).tolist()
        if not disparity_px > MIN_DISPARITY_PX:
            return None
        x, y, z = self.rig.position_m(left_point, disparity_px).tolist()

        # The error across the epipolar line is measured; the error along it is assumed to be as large.
        metres_per_px, step_px = math.hypot(x, y, z) / disparity_px, patch_step_px(left.tool_free)
        matching_m = metres_per_px * math.hypot(SEEN_SIGMA * step_px, off_line_px, track.slip_px)
        track.matching_sigma_m = matching_m if state == TargetState.VISIBLE else max(matching_m, track.matching_sigma_m)
        sigma_m = math.hypot(track.matching_sigma_m, metres_per_px * step_px * HIDDEN_SIGMA_PER_S * track.unseen_s)
        return Target3D(target.id, (x, y, z), sigma_m, state, track.unseen_s, abs(off_line_px))


def lost(target: Target) -> Target3D:
    """What is published for a left-eye target that has no place in 3D."""
    return Target3D(target.id, (math.nan, math.nan, math.nan), math.nan, TargetState.LOST, target.unseen_s, math.nan)


def _worse_state(target: Target, right_match: Target | None) -> TargetState:
    return max(target.state, right_match.state, key=list(TargetState).index) if right_match else TargetState.LOST
