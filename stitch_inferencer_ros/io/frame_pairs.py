"""Pairs the frames of two recorded eyes."""

import math
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from stitch_inferencer_ros.core.frames import Frame

Pair: TypeAlias = tuple[Frame | None, Frame | None]

_MAX_JITTER_NS = 5 * 10**8  # stamps that go back by more have begun another lap of a looped recording


class _Eye:
    """One eye's frames, with a look-ahead of two."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._frames = iter(frames)
        self.head = next(self._frames, None)
        self.following = next(self._frames, None)
        self._laps = 0  # since the last pair
        self._last_ns = -math.inf  # the latest stamp that was no outlier

    def position(self) -> tuple[int, int]:
        """The head's lap and stamp. An outlier comes first, or the other eye would be read to its end to meet it."""
        assert self.head
        if self._head_is_outlier():
            return -1, 0
        return self._laps + (self.head.stamp_ns < self._last_ns - _MAX_JITTER_NS), self.head.stamp_ns

    def mark_paired(self) -> None:
        assert self.head
        self._laps, self._last_ns = 0, self.head.stamp_ns

    def take(self) -> Frame | None:
        if self.head and not self._head_is_outlier():
            self._laps, self._last_ns = self.position()
        taken, self.head, self.following = self.head, self.following, next(self._frames, None)
        return taken

    def _head_is_outlier(self) -> bool:
        if not (self.head and self.following):
            return False
        head_ns, next_ns = self.head.stamp_ns, self.following.stamp_ns
        return head_ns == next_ns or (self._last_ns < next_ns and not self._last_ns <= head_ns < next_ns)


def paired(lefts: Iterable[Frame], rights: Iterable[Frame], max_offset_s: float) -> Iterator[Pair]:
    """By nearest stamp. Unlike the live graph, a recording can be read ahead, and no frame of it is dropped."""
    left, right = _Eye(lefts), _Eye(rights)
    while left.head and right.head:
        offsets_s = [
            _offset_s(left.head, right.head),
            _offset_s(left.following, right.head),
            _offset_s(left.head, right.following),
        ]
        nearest_s = min(offsets_s)
        if nearest_s > max_offset_s:
            yield (left.take(), None) if left.position() < right.position() else (None, right.take())
        elif nearest_s == offsets_s[0]:
            left.mark_paired()
            right.mark_paired()
            yield left.take(), right.take()
        else:
            yield (left.take(), None) if nearest_s == offsets_s[1] else (None, right.take())
    while left.head or right.head:
        yield left.take(), right.take()


def _offset_s(left: Frame | None, right: Frame | None) -> float:
    return abs(left.stamp_ns - right.stamp_ns) / 1e9 if left and right else math.inf
