"""Puts together the four messages of a stereo pair: each eye's targets and its tool-free picture."""

import math
import threading
import time
from typing import NamedTuple

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.io.messages import Message, stamp_ns_of
from stitch_inferencer_ros.nodes.base.meter import Meter
from stitch_inferencer_ros.nodes.items import Picture
from stitch_inferencer_ros.nodes.sync import StampJoin
from stitch_inferencer_ros.stereo.pairing import Pairer

_TARGETS, _PICTURES = 0, 1


class Eye(NamedTuple):
    targets: Message
    tool_free: Image


Pairs = list[tuple[Eye, Eye]]


class Order:
    """Detects a lost message between two streams with constant stamps, which are joined by arrival order."""

    def __init__(self) -> None:
        self.stamps_stand_still = False
        self._stamps_ns: list[int | None] = [None, None]
        self._arrivals_s = [-math.inf, -math.inf]

    def has_slipped(self, side: int, stamp_ns: int, now_s: float) -> bool:
        """Whether the other side's latest message clearly came with the message before this one."""
        own_s, other_s = self._arrivals_s[side], self._arrivals_s[1 - side]
        self.stamps_stand_still = stamp_ns == self._stamps_ns[side]
        self._stamps_ns[side], self._arrivals_s[side] = stamp_ns, now_s
        return self.stamps_stand_still and now_s - other_s > 3 * (other_s - own_s)


class EyePairs:
    """Side 0 is the left eye. Left frames that find no right one count as dropped. Thread-safe."""

    def __init__(self, config: Config, meter: Meter, lock_step: bool) -> None:
        self._meter, self._lock_step = meter, lock_step
        self._joins = [(StampJoin(config.node.history_mb / 2), Order()) for _ in range(2)]
        self._pairer: Pairer[Eye] = Pairer(config.stereo.max_offset_s)
        self._order = Order()
        self._lock = threading.Lock()

    @property
    def by_arrival(self) -> bool:
        return self._order.stamps_stand_still

    def add_targets(self, side: int, targets: Message) -> Pairs:
        return self._add(side, _TARGETS, targets, 0)

    def add_picture(self, side: int, picture: Picture) -> Pairs:
        return self._add(side, _PICTURES, picture, picture.pixels.nbytes)

    def _add(self, side: int, kind: int, item: Message | Picture, size_bytes: int) -> Pairs:
        stamp_ns, (join, order) = stamp_ns_of(item.header), self._joins[side]
        with self._lock:
            if self._has_slipped(order, kind, stamp_ns):
                join.clear()
            joined = join.add(kind, item, size_bytes)
            return self._pair(side, stamp_ns, Eye(joined[0], joined[1].pixels)) if joined else []

    def _pair(self, side: int, stamp_ns: int, eye: Eye) -> Pairs:
        expected = self._pairer.lefts_waiting + (side == 0)
        if self._has_slipped(self._order, side, stamp_ns):
            self._pairer.clear()
        pairs = (self._pairer.add_right if side else self._pairer.add_left)(stamp_ns, eye)
        self._meter.count("dropped", expected - self._pairer.lefts_waiting - len(pairs))
        return pairs

    def _has_slipped(self, order: Order, side: int, stamp_ns: int) -> bool:
        return not self._lock_step and order.has_slipped(side, stamp_ns, time.monotonic())
