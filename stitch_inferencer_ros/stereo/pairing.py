"""Pairs two eyes whose stamps never match."""

from collections import deque
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")

MAX_WAITING = 16  # a tracker that answers in batches sends this many at once


class _Stamped(NamedTuple, Generic[Item]):
    stamp_ns: int
    item: Item


class _Eye(Generic[Item]):
    def __init__(self) -> None:
        self.waiting: deque[_Stamped[Item]] = deque(maxlen=MAX_WAITING)
        self.last_stamp_ns: int | None = None
        self.intervals_ns: deque[int] = deque(maxlen=MAX_WAITING)

    def add(self, stamp_ns: int, item: Item) -> None:
        if self.last_stamp_ns is not None and stamp_ns > self.last_stamp_ns:
            self.intervals_ns.append(stamp_ns - self.last_stamp_ns)
        elif self.last_stamp_ns is not None and stamp_ns < self.last_stamp_ns:  # a bag has looped
            self.waiting.clear()
        self.last_stamp_ns = stamp_ns
        self.waiting.append(_Stamped(stamp_ns, item))

    def take(self, index: int) -> Item:
        """Also drops the older items, which can no longer be paired."""
        for _ in range(index):
            self.waiting.popleft()
        return self.waiting.popleft().item

    def nearest(self, stamp_ns: int) -> int:
        """The index of the nearest stamp. Where stamps repeat, the newest wins, so that no backlog builds up."""
        return min(reversed(range(len(self.waiting))), key=lambda i: abs(self.waiting[i].stamp_ns - stamp_ns))

    def may_yet_beat(self, offset_ns: int, stamp_ns: int) -> bool:
        """Whether this eye's next frame could come nearer to `stamp_ns` than `offset_ns`."""
        if self.last_stamp_ns is None or not self.intervals_ns:
            return False
        return abs(self.last_stamp_ns + min(self.intervals_ns) - stamp_ns) < offset_ns


class Pairer(Generic[Item]):
    """Gives each left item the right one with the nearest stamp, as soon as no nearer one can come."""

    def __init__(self, max_offset_s: float) -> None:
        self._max_offset_ns = round(max_offset_s * 1e9)
        self._left: _Eye[Item] = _Eye()
        self._right: _Eye[Item] = _Eye()

    @property
    def lefts_waiting(self) -> int:
        return len(self._left.waiting)

    def clear(self) -> None:
        self._left.waiting.clear()
        self._right.waiting.clear()

    def add_left(self, stamp_ns: int, item: Item) -> list[tuple[Item, Item]]:
        self._left.add(stamp_ns, item)
        return self._ready_pairs()

    def add_right(self, stamp_ns: int, item: Item) -> list[tuple[Item, Item]]:
        self._right.add(stamp_ns, item)
        return self._ready_pairs()

    def _ready_pairs(self) -> list[tuple[Item, Item]]:
        pairs = []
        while indices := self._oldest_ready_pair():
            pairs.append((self._left.take(indices[0]), self._right.take(indices[1])))
        return pairs

    def _oldest_ready_pair(self) -> tuple[int, int] | None:
        if not self._right.waiting:
            return None
        for left, (left_ns, _) in enumerate(self._left.waiting):
            right = self._right.nearest(left_ns)
            right_ns = self._right.waiting[right].stamp_ns
            offset_ns = abs(right_ns - left_ns)
            mutual = offset_ns <= self._max_offset_ns and self._left.nearest(right_ns) == left
            if mutual and not (
                self._right.may_yet_beat(offset_ns, left_ns) or self._left.may_yet_beat(offset_ns, right_ns)
            ):
                return left, right
        return None
