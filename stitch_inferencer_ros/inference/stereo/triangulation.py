"""From a target in each eye to one in metres."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stitch_inferencer_ros.arrays import Image, Points, size_of
from stitch_inferencer_ros.inference.stereo.rig import Rig
from stitch_inferencer_ros.targets import Target, Target3D, TargetState

MAX_INTERVAL_S = 0.25  # frames further apart say nothing about the present speed
MIN_DISPARITY_PX = 0.5

SEEN_SIGMA_PX = 0.3
HIDDEN_SIGMA_PX_PER_S = 1.0


@dataclass(frozen=True, eq=False)
class EyeFrame:
    """What one eye's pipeline says about one frame."""

    stamp_ns: int
    tool_free: Image
    targets: tuple[Target, ...]


class _Earlier(NamedTuple):
    stamp_ns: int
    point: Points


class Triangulator:
    """Give it the pairs in order: it remembers how each target moved."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self._earlier: dict[int, _Earlier] = {}

    def __call__(self, left: EyeFrame, right: EyeFrame) -> tuple[Target3D, ...]:
        """One per left target, at the left stamp. Raises `InputError` if the rig was made for other frames."""
        self.rig.check_sizes(size_of(left.tool_free), size_of(right.tool_free))
        partners = {target.id: target for target in right.targets if target.state != TargetState.LOST}
        now = {i: _Earlier(right.stamp_ns, self.rig.right.rectify(np.array([t.x, t.y]))) for i, t in partners.items()}
        found = []
        for target in left.targets:
            if target.state == TargetState.LOST or target.id not in partners:
                found.append(lost(target))
                continue
            point, earlier = now[target.id].point, self._earlier.get(target.id)
            if earlier and 0 < right.stamp_ns - earlier.stamp_ns < MAX_INTERVAL_S * 1e9:
                point = point + (point - earlier.point) * (left.stamp_ns - right.stamp_ns) / (
                    right.stamp_ns - earlier.stamp_ns
                )
            found.append(self._locate(target, partners[target.id], point))
        self._earlier = now
        return tuple(found)

    def _locate(self, target: Target, partner: Target, right_point: Points) -> Target3D:
        left_point = self.rig.left.rectify(np.array([target.x, target.y]))
        disparity_px, error_px = (left_point - right_point).tolist()
        if not disparity_px > MIN_DISPARITY_PX:
            return lost(target)
        x, y, z = self.rig.position_m(left_point, disparity_px).tolist()
        unseen_s = max(target.unseen_s, partner.unseen_s)
        sigma_px = math.hypot(SEEN_SIGMA_PX, error_px, HIDDEN_SIGMA_PX_PER_S * unseen_s)
        state = max(target.state, partner.state, key=list(TargetState).index)
        return Target3D(
            target.id, (x, y, z), math.hypot(x, y, z) * sigma_px / disparity_px, state, unseen_s, abs(error_px)
        )


def lost(target: Target) -> Target3D:
    """What is published for a left-eye target that has no place in 3D."""
    return Target3D(target.id, (math.nan, math.nan, math.nan), math.nan, TargetState.LOST, target.unseen_s, math.nan)
