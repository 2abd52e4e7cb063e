"""The whole method for two eyes, and their targets in 3D."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.config.loading import changed
from stitch_inferencer_ros.core.arrays import size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.core.results import Result
from stitch_inferencer_ros.core.targets import Box, Target, Target3D, TargetState
from stitch_inferencer_ros.pipeline import Pipeline
from stitch_inferencer_ros.stereo.calibration import read_calibration, rectified_eyes
from stitch_inferencer_ros.stereo.rig import Rig
from stitch_inferencer_ros.stereo.right_match import find_right_match
from stitch_inferencer_ros.stereo.triangulation import EyeFrame, Triangulator

Pair: TypeAlias = tuple[Frame | None, Frame | None]

RETRY_FRAMES = 10  # between two searches for one target's right match

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class StereoResult:
    """An eye is None where the other eye's frame is unpaired. Then, as without a calibration, there is no 3D."""

    left: Result | None
    right: Result | None
    targets_3d: tuple[Target3D, ...] = ()


class StereoPipeline:
    """Targets are given in the left eye. One is `lost` in 3D until its match in the right eye has been found."""

    def __init__(
        self,
        config: Config | None = None,
        rig: Rig | None = None,
        *,
        masks_given: bool = False,
        right_config: Config | None = None,
    ) -> None:
        """Without a `rig`, it is read from `stereo.calibration`. Without that, there is only 2D.

        Give `right_config` where the right eye's settings differ from the left one's.
        """
        fixed_boxes = {"tracking.fixed_box_size": True}
        self.config = config = changed(config or Config(), fixed_boxes)
        if rig is None and config.stereo.calibration:
            rig = read_calibration(config.stereo.calibration, rectified_eyes(config.stereo))
        self.left = Pipeline(config, masks_given=masks_given)
        self.right = Pipeline(changed(right_config or config, fixed_boxes), masks_given=masks_given)
        self._size_reported = False
        self._triangulator = Triangulator(rig, config.stereo) if rig else None
        self._right_match_ids: dict[int, int] = {}  # by left id; a match that is found again gets a new id
        self._right_epoch = 0
        self._retry_at: dict[int, int] = {}

    def add_target(self, x: float, y: float, width: float = 0.0, height: float = 0.0, *, target_id: int = 0) -> int:
        """Track a point or box, centred on (x, y) of the latest left frame, or of the first if none came yet."""
        return self.left.add_target(x, y, width, height, target_id=target_id)

    def remove_target(self, target_id: int) -> None:
        self.left.remove_target(target_id)
        self._retry_at.pop(target_id, None)
        if target_id in self._right_match_ids:
            self.right.remove_target(self._right_match_ids.pop(target_id))

    def process(self, left: Frame | None, right: Frame | None) -> StereoResult:
        """A tracker that answers in batches leaves the targets empty here; `stream` waits for it."""
        return self._join(self.left.process(left) if left else None, self.right.process(right) if right else None)

    def stream(self, pairs: Iterable[Pair]) -> Iterator[StereoResult]:
        """One result per pair, in order, each as soon as its targets are known."""
        for_left, for_right, for_both = _copies(pairs, 3)
        lefts = self.left.stream(frame for frame, _ in for_left if frame)
        rights = self.right.stream(frame for _, frame in for_right if frame)
        for left, right in for_both:
            yield self._join(next(lefts) if left else None, next(rights) if right else None)

    def _join(self, left: Result | None, right: Result | None) -> StereoResult:
        right = right and self._under_left_ids(right)
        if left is None or right is None or self._triangulator is None:
            return StereoResult(left, right)
        rig = self._triangulator.rig
        try:
            rig.check_sizes(size_of(left.tool_free), size_of(right.tool_free))
        except InputError as error:
            if not self._size_reported:
                logger.error("%s; going on in 2D", error)
            self._size_reported = True
            return StereoResult(left, right)
        right_matches = [
            self._add_right_match(rig, target, left, right) for target in left.targets if self._is_due(target, left)
        ]
        right = replace(right, targets=(*right.targets, *filter(None, right_matches)))
        eyes = [EyeFrame(eye.frame.stamp_ns, eye.tool_free, eye.targets) for eye in (left, right)]
        return StereoResult(left, right, self._triangulator(*eyes))

    def _under_left_ids(self, right: Result) -> Result:
        """Gives right matches their left ids. When the right map restarts, they are dropped and sought again."""
        if self.right.config.stitch and right.view.placement.epoch != self._right_epoch:
            self._right_epoch = right.view.placement.epoch
            while self._right_match_ids:
                self.right.remove_target(self._right_match_ids.popitem()[1])
        left_ids = {right_id: left_id for left_id, right_id in self._right_match_ids.items()}
        return replace(right, targets=tuple(replace(t, id=left_ids[t.id]) for t in right.targets if t.id in left_ids))

    def _is_due(self, target: Target, left: Result) -> bool:
        searchable = target.state == TargetState.VISIBLE and target.id not in self._right_match_ids
        return searchable and left.view.placement.sequence >= self._retry_at.get(target.id, 0)

    def _add_right_match(self, rig: Rig, target: Target, left: Result, right: Result) -> Target | None:
        box = Box(target.x, target.y, target.width, target.height)
        try:
            right_match = find_right_match(rig, left.tool_free, right.tool_free, box, self.config.stereo.min_depth_m)
            self._right_match_ids[target.id] = self.right.add_target(*right_match, view=right.view)
        except InputError as error:
            if target.id not in self._retry_at:
                logger.warning("target %d has no 3D position yet: %s", target.id, error)
            self._retry_at[target.id] = left.view.placement.sequence + RETRY_FRAMES
            return None
        return replace(target, x=right_match.x, y=right_match.y)


def _copies(pairs: Iterable[Pair], count: int) -> list[Iterator[Pair]]:
    """Like `itertools.tee`, which would keep dozens of frames alive after the last reader has passed them."""
    source = iter(pairs)
    queues: list[deque[Pair]] = [deque() for _ in range(count)]

    def read(own: deque[Pair]) -> Iterator[Pair]:
        while True:
            if not own:
                if (pair := next(source, None)) is None:
                    return
                for queue in queues:
                    queue.append(pair)
            yield own.popleft()

    return [read(queue) for queue in queues]
