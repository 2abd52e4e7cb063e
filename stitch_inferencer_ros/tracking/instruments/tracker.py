"""Gives the shafts of each frame their ids, and carries a tip on while another instrument covers it."""

import math
from typing import NamedTuple

import numpy as np

from stitch_inferencer_ros.core.arrays import Mask, Points
from stitch_inferencer_ros.core.targets import Instrument
from stitch_inferencer_ros.tracking.instruments.shafts import Shaft, find_shafts

_MEMORY_S = 1.0  # masks lapse, and instruments dip out of view
_MAX_CHANGE = 0.9  # from one sighting to the next: the entry's shift in frames, and the turn in radians
_SLENDER, _LONG, _STRAIGHT = 4.5, 0.25, 0.09  # any of them makes a clear shaft: in its widths, and of the frame
_MIN_TRUST, _TRUST_FRAMES = 0.25, 15
_MASK_SIGMA = 0.005  # of the frame's longer side
_JUMP = math.sqrt(6)  # sigmas in the second difference of three positions
_MAX_COVERED = 4  # radii: a tip that may be anywhere over a longer stretch is unknown
_RECENT_S = 0.4  # frames further apart say nothing about the present speed


class Sighted(NamedTuple):
    id: int
    shaft: Shaft
    time_s: float
    trust: float  # the share of its recent frames in which it was clearly a shaft
    instrument: Instrument | None = None  # None without a tip
    speeds: Points | None = None  # 2 x 2, in pixels a second: of the tip, and across the shaft at its entry


class InstrumentTracker:
    """Give it the frames in order. Some may be left out."""

    def __init__(self) -> None:
        self._known: list[Sighted] = []
        self._listed: list[Shaft] = []
        self._last_id = 0

    def update(self, mask: Mask, time_s: float) -> list[Sighted]:
        """Those with a tip, by id."""
        shafts, side_px = find_shafts(mask, self._listed), max(mask.shape)
        known = {one.id: one for one in self._known if 0 <= time_s - one.time_s <= _MEMORY_S}
        earlier: dict[int, Sighted] = {}
        changes = (
            (_change(one, shaft, time_s, side_px), i, one.id)
            for i, shaft in enumerate(shafts)
            for one in known.values()
        )
        for change, index, known_id in sorted(changes):
            if change < _MAX_CHANGE and index not in earlier and known_id in known:
                earlier[index] = known.pop(known_id)
        seen = [
            self._sighted(shaft, earlier.get(index), time_s, side_px)
            for index, shaft in enumerate(shafts)
            if index in earlier or _is_clear(shaft, side_px)
        ]
        self._known, self._listed = [*known.values(), *seen], [one.shaft for one in seen if one.trust > _MIN_TRUST]
        return sorted((one for one in seen if one.instrument), key=lambda one: one.id)

    def _sighted(self, shaft: Shaft, earlier: Sighted | None, time_s: float, side_px: int) -> Sighted:
        self._last_id += earlier is None
        trust = earlier.trust if earlier else _MIN_TRUST
        trust += (_is_clear(shaft, side_px) - trust) / _TRUST_FRAMES
        now = Sighted(earlier.id if earlier else self._last_id, shaft, time_s, trust)
        before = earlier and earlier.instrument
        since_s = time_s - earlier.time_s if earlier else math.inf
        last = np.array([before.x, before.y]) if before and 0 < since_s < _RECENT_S else None
        tip, sigma_px = shaft.tip, _MASK_SIGMA * side_px
        if shaft.reach_px:
            least, most = shaft.reach_px
            if most - least > _MAX_COVERED * shaft.radius_at(least):
                return now
            along = (least + most) / 2
            if last is not None:
                along = (along + float(np.clip(shaft.coordinates(last)[0], least, most))) / 2
            tip, sigma_px = shaft.entry + along * shaft.direction, sigma_px + max(along - least, most - along) / 2
        if tip is None or trust < _MIN_TRUST:
            return now
        (x, y), (dx, dy) = tip.tolist(), shaft.direction.tolist()
        speeds = None
        if earlier and last is not None:
            aside = earlier.shaft.coordinates(shaft.entry)[1] * np.array([-dy, dx])
            speeds = np.array([tip - last, aside]) / since_s
            if earlier.speeds is not None:  # a tip that jumps shows how little its mask knows
                sigma_px = math.hypot(sigma_px, math.dist(speeds[0], earlier.speeds[0]) * since_s / _JUMP)
        return now._replace(instrument=Instrument(now.id, x, y, (dx, dy), sigma_px), speeds=speeds)


def _is_clear(shaft: Shaft, side_px: int) -> bool:
    """A shadow that the mask takes for a tool is a short, plump and crooked thing."""
    length_px = 0.0 if shaft.tip is None else math.dist(shaft.tip, shaft.entry)
    slender = length_px > _SLENDER * 2 * shaft.radius_at(length_px / 2)
    return bool(slender or length_px > _LONG * side_px or shaft.straight_px > _STRAIGHT * side_px)


def _change(known: Sighted, shaft: Shaft, time_s: float, side_px: int) -> float:
    return shaft.change(known.shaft, side_px) + _MAX_CHANGE / 2 * math.sqrt((time_s - known.time_s) / _MEMORY_S)
