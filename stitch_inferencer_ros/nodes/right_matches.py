"""Gives each of the left eye's targets a matching target in the right eye's node. Use it from one thread."""

import contextlib
import secrets
from dataclasses import dataclass, replace

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Box, Target, TargetState
from stitch_inferencer_ros.io.messages import targets_of
from stitch_inferencer_ros.nodes.base.health import WARN, Health
from stitch_inferencer_ros.nodes.eye_pairs import Eye
from stitch_inferencer_ros.nodes.target_client import TargetClient
from stitch_inferencer_ros.stereo.rig import Rig
from stitch_inferencer_ros.stereo.right_match import find_right_match
from stitch_inferencer_ros.stereo_pipeline import RETRY_FRAMES

_SPARE_IDS = 2**31  # far from those that the left eye will assign
_IN_FLIGHT_S = 1.0  # of stream time


@dataclass
class _RightMatch:
    id: int  # the left target's, unless the right eye had used that already
    map: tuple[int, int]  # the right eye's session and epoch
    added_s: float
    listed: bool = False


class RightMatches:
    def __init__(self, right: TargetClient, health: Health, min_depth_m: float) -> None:
        self._right, self._health, self._min_depth_m = right, health, min_depth_m
        self._right_matches: dict[int, _RightMatch] = {}
        self._pairs_to_retry: dict[int, int] = {}
        self._first_pair = True

    @property
    def left_ids(self) -> frozenset[int]:
        """Thread-safe."""
        return frozenset(self._right_matches)

    def right_targets(self, rig: Rig, left: Eye, right: Eye) -> tuple[Target, ...] | None:
        """The matches in this pair, under their left ids. None if the right eye tracked it before one was added."""
        lefts = {target.id: target for target in targets_of(left.targets)}
        rights = {target.id: target for target in targets_of(right.targets)}
        if self._first_pair and rights:  # matches left over from before this node restarted
            self._right.clear()
        self._first_pair = False
        for target_id in (self._right_matches.keys() | self._pairs_to_retry.keys()) - lefts.keys():
            self.forget(target_id)
        found = []
        for target_id, right_match in tuple(self._right_matches.items()):
            same_map = right_match.map == _map_of(right)
            if same_map and right_match.id in rights:
                right_match.listed = True
                found.append(replace(rights[right_match.id], id=target_id))
            elif same_map and not right_match.listed and right.targets.time_s < right_match.added_s + _IN_FLIGHT_S:
                return None
            else:  # the right eye has restarted, or lost its map
                self.forget(target_id)
        due = [target for target in lefts.values() if self._is_due(target)]
        return (*found, *filter(None, (self._search(rig, target, left, right) for target in due)))

    def forget(self, target_id: int) -> None:
        self._pairs_to_retry.pop(target_id, None)
        if right_match := self._right_matches.pop(target_id, None):
            with contextlib.suppress(InputError):  # it is gone already
                self._right.remove(right_match.id)

    def _is_due(self, target: Target) -> bool:
        if target.id in self._right_matches:
            return False
        self._pairs_to_retry[target.id] = max(0, self._pairs_to_retry.get(target.id, 0) - 1)
        return target.state == TargetState.VISIBLE and not self._pairs_to_retry[target.id]

    def _search(self, rig: Rig, target: Target, left: Eye, right: Eye) -> Target | None:
        box = Box(target.x, target.y, target.width, target.height)
        try:
            right_match = find_right_match(rig, left.tool_free, right.tool_free, box, self._min_depth_m)
            right_match_id = self._add(right_match, target.id, right.targets.sequence)
        except InputError as error:
            self._health.event("right matches", WARN, f"target {target.id} has no 3D position yet: {error}")
            self._pairs_to_retry[target.id] = RETRY_FRAMES
            return None
        self._right_matches[target.id] = _RightMatch(right_match_id, _map_of(right), right.targets.time_s)
        return replace(target, x=right_match.x, y=right_match.y)

    def _add(self, box: Box, wanted_id: int, sequence: int) -> int:
        try:
            return self._right.add(box, wanted_id, sequence)
        except InputError:  # ids are never reused; any other reason is raised again
            return self._right.add(box, _SPARE_IDS + secrets.randbits(31), sequence)


def _map_of(eye: Eye) -> tuple[int, int]:
    return eye.targets.session, eye.targets.epoch
