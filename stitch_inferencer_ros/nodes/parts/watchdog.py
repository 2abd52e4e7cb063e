"""Makes sure that the last word on a target is never a stale one."""

import copy
import math
import threading
import time
from collections.abc import Callable

from stitch_inferencer_ros.io.messages import Message

_REPEAT_S = 0.5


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
