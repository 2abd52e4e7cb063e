"""Pairs the frames of two recorded eyes."""

import math
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from stitch_inferencer_ros.core.frames import Frame

Pair: TypeAlias = tuple[Frame | None, Frame | None]


class _Eye:
    """One eye's frames, with a look-ahead of two."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._frames = iter(frames)
        self.head = next(self._frames, None)
        self.following = next(self._frames, None)
        self.laps = 0  # how often the stamps have jumped back since the last pair

    def take(self) -> Frame | None:
        taken, self.head, self.following = self.head, self.following, next(self._frames, None)
        if taken and self.head and self.head.stamp_ns < taken.stamp_ns:
            self.laps += 1
        return taken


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
            left_is_first = (left.laps, left.head.stamp_ns) < (right.laps, right.head.stamp_ns)
            yield (left.take(), None) if left_is_first else (None, right.take())
        elif nearest_s == offsets_s[0]:
            left.laps = right.laps = 0
            yield left.take(), right.take()
        else:
            yield (left.take(), None) if nearest_s == offsets_s[1] else (None, right.take())
    while left.head or right.head:
        yield left.take(), right.take()


def _offset_s(left: Frame | None, right: Frame | None) -> float:
    return abs(left.stamp_ns - right.stamp_ns) / 1e9 if left and right else math.inf
