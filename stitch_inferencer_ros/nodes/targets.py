"""Tracks targets on a live stream, and republishes them as lost when updates stop."""

import copy
import math
import threading
import time
from collections.abc import Callable
from pathlib import Path

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.saved import Arrays
from stitch_inferencer_ros.core.targets import Box, FrameTargets, Target
from stitch_inferencer_ros.io.map_file import read_map
from stitch_inferencer_ros.io.messages import Message, join_of
from stitch_inferencer_ros.nodes.base.health import WARN, Health
from stitch_inferencer_ros.nodes.items import Stitched, messages
from stitch_inferencer_ros.nodes.sync import Recent
from stitch_inferencer_ros.nodes.target_ids import TargetIds
from stitch_inferencer_ros.tracking.records import saved_targets
from stitch_inferencer_ros.tracking.target_manager import TargetManager, check_box

_REPEAT_S = 0.5


class LiveTracking:
    def __init__(self, config: Config, health: Health, ids: TargetIds, send: Callable[[Message], None]) -> None:
        self.watchdog = Watchdog(send)
        self._target_manager = TargetManager(config)
        self._health = health
        self._ids = ids
        self._session: int | None = None
        self._unanswered: Recent[Message] = Recent(budget_mb=1)  # homographies, as some trackers answer in batches
        self._last_frame_s = time.monotonic()
        self._early_targets: dict[int, Box] = {}  # added before the first frame, so not yet checked
        if config.node.map:
            saved = saved_targets(read_map(Path(config.node.map).expanduser()))
            self._target_manager.restore(saved)
            for target_id in saved.used_ids:
                ids.use(target_id)

    def update(self, stitched: Stitched, stale_after_s: float) -> tuple[Target, ...]:
        """Publishes what is now known, and returns this frame's targets if they are among it."""
        if time.monotonic() - self._last_frame_s > stale_after_s:
            self._unanswered.clear()  # the watchdog has already published these frames' targets as lost
        if self._session != stitched.homography.session:
            self._enter_session(stitched)
        self._unanswered.add(stitched.homography, 0)
        answers = self._target_manager.update(stitched.view)
        self._last_frame_s = time.monotonic()
        self._publish(answers)
        return next((answer.targets for answer in answers if answer.sequence == stitched.homography.sequence), ())

    def flush(self) -> None:
        self._publish(self._target_manager.flush())

    def join(self, join: Message) -> None:
        if join.session == self._session:
            self._target_manager.note_join(join_of(join))

    def export(self) -> Arrays:
        return self._target_manager.export()

    def add(self, box: Box, frame: Stitched | None, target_id: int) -> int:
        if frame and frame.homography.session != self._session:
            raise InputError("that frame is too old: it belongs to an earlier session")
        target_id = self._target_manager.add(box, frame.view if frame else None, self._ids.choose(target_id))
        self._ids.use(target_id)
        self._save_ids()
        if self._session is None:
            self._early_targets[target_id] = box
        self._health.note_backends(self._target_manager.backends)
        return target_id

    def remove(self, target_id: int) -> None:
        self._target_manager.remove(target_id)
        self._early_targets.pop(target_id, None)
        self.watchdog.forget(lambda listed: listed == target_id)

    def clear(self) -> None:
        self._target_manager.clear()
        self._early_targets.clear()
        self.watchdog.forget(lambda _: True)

    def _publish(self, answers: list[FrameTargets]) -> None:
        for answer in answers:
            if homography := self._unanswered.take(_numbered(answer.sequence)):
                self.watchdog.send(messages.targets(homography, answer.targets))

    def _enter_session(self, first: Stitched) -> None:
        reused = self._ids.enter_session(first.homography.session)
        self._save_ids()
        if self._session is None:
            self._check_early_targets(first, reused)
        else:
            self.flush()
            self._target_manager.lose_all()
        self._session = first.homography.session

    def _save_ids(self) -> None:
        try:
            self._ids.save()
        except OSError as error:
            self._health.condition("ids", WARN, f"a restart of this node would reuse ids: {error}")
        else:
            self._health.clear("ids")

    def _check_early_targets(self, first: Stitched, reused: set[int]) -> None:
        for target_id, box in tuple(self._early_targets.items()):
            try:
                if target_id in reused:
                    raise InputError("its id was used before this node restarted")
                check_box(box, first.view.placement.frame_size)
            except InputError as error:
                self.remove(target_id)
                self._health.event("targets", WARN, f"removed target {target_id}: {error}")


def _numbered(sequence: int) -> Callable[[Message], bool]:
    return lambda homography: homography.sequence == sequence


class Watchdog:
    """Passes `Targets` or `Targets3D` messages on, and repeats the last with every target lost when they stop."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send = send
        self._last: Message | None = None
        self._last_time = self._repeated_time = -math.inf
        self._subscribers_have_targets = False
        self._lock = threading.Lock()

    def send(self, targets: Message) -> None:
        with self._lock:
            self._last, self._last_time, self._repeated_time = targets, time.monotonic(), -math.inf
            self._subscribers_have_targets = bool(targets.targets)
            self._send(targets)

    def check(self, stale_after_s: float) -> None:
        with self._lock:
            now = time.monotonic()
            silence_s = now - self._last_time
            due = silence_s >= stale_after_s and now - self._repeated_time > _REPEAT_S
            if due and self._last and self._subscribers_have_targets:
                self._repeated_time, self._subscribers_have_targets = now, bool(self._last.targets)
                self._send(_as_lost(self._last, silence_s))

    def forget(self, removed: Callable[[int], bool]) -> None:
        with self._lock:
            if self._last:
                self._last = copy.deepcopy(self._last)
                self._last.targets = [target for target in self._last.targets if not removed(target.id)]


def _as_lost(fresh: Message, silence_s: float) -> Message:
    stale = copy.deepcopy(fresh)
    stale.stale = True
    for target in stale.targets:
        target.state = target.LOST
        target.unseen_s += silence_s
        if hasattr(target, "position"):
            target.position.x = target.position.y = target.position.z = math.nan
            target.sigma_m = target.reprojection_error_px = math.nan
        else:
            target.x = target.y = math.nan
    return stale
