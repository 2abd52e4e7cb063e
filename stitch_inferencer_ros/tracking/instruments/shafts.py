"""Finds the shafts in one mask. A shaft is two straight sides with tool between them, and comes in from the view's rim.

Lengths are shares of the frame's longer side, unless they are in pixels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask, Points, capped, size_of
from stitch_inferencer_ros.core.frames import BORDER, PORT, TOOL
from stitch_inferencer_ros.core.imaging import dilated, sampled, where_equal

_SIDE_PX = 320
_ROUGHNESS = 0.008  # of a mask's outline
_RIM = 0.008
_RIM_GAP = 0.35  # of its length: masks fade in the dark at the rim, and tissue may cover a shaft
_MIN_SIDES = 0.03  # the length over which both sides run together
_MIN_LENGTH = 0.07
_PARALLEL = 0.87  # the cosine between two sides: a near shaft tapers
_LONG = 1.5  # widths
_INNER = 0.85  # of the radius
_MAX_SIDES = 16


class Shaft(NamedTuple):
    """In frame pixels."""

    entry: Points  # where its axis comes into the view
    direction: Points
    radius_px: float  # half its width at the entry
    taper: float  # the radius's change for each pixel along it
    straight_px: float = 0.0  # the length over which both sides are straight
    outline: Points = np.zeros((0, 2))  # N x 2, in order: its own, off the rim
    reach_px: tuple[float, float] | None = None  # where another covers its tip: the least and the most from the entry
    tip: Points | None = None  # None if it is covered or out of view

    def coordinates(self, points: Points) -> tuple[Array, Array]:
        """Along the axis from the entry, and across it."""
        offsets, (x, y) = points - self.entry, self.direction
        return offsets @ self.direction, offsets @ (-y, x)

    def radius_at(self, along: Array | float) -> Array:
        return np.maximum(self.radius_px + self.taper * along, self.radius_px / 4)

    def change(self, other: "Shaft", side_px: int) -> float:
        """A shaft pivots about its port, so its entry and its direction last, wherever its tip goes."""
        return math.dist(self.entry, other.entry) / side_px + math.dist(self.direction, other.direction)

    def beside(self, points: Points) -> Array:
        """How far each point is from its strip; negative inside."""
        along, across = self.coordinates(points)
        return np.abs(across) - self.radius_at(along)


def find_shafts(mask: Mask, earlier: Sequence[Shaft] = ()) -> list[Shaft]:
    """Two that come in at one place are told apart only if they were among the `earlier` ones."""
    small = cv2.resize(mask, capped(size_of(mask), _SIDE_PX), interpolation=cv2.INTER_NEAREST_EXACT)
    contours = cv2.findContours(cv2.medianBlur(where_equal(small, TOOL), 3), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[
        0
    ]
    if not (contours := tuple(one for one in contours if len(one) > 2 * _MIN_LENGTH * max(small.shape))):
        return []
    view = _View(small, size_of(mask))
    shafts = [shaft for contour in contours for shaft in _shafts_in(contour[:, 0], view, earlier)]
    return [shaft for shaft in shafts if not any(_goes_on_as(shaft, other) for other in shafts)]


def _goes_on_as(shaft: Shaft, other: Shaft) -> bool:
    """Whether the two are pieces of one, and the other lies ahead."""
    if shaft is other or shaft.tip is None or shaft.direction @ other.direction < _PARALLEL:
        return False
    return bool(other.coordinates(shaft.tip)[0] < 0 and other.beside(shaft.tip) < other.radius_px)


class _View:
    """A reduced mask, asked in frame pixels."""

    def __init__(self, small: Mask, frame_size: tuple[int, int]) -> None:
        self.side_px, self._scale = max(frame_size), np.divide(frame_size, size_of(small))
        self.step_px = float(self._scale[0])
        self._padded = cv2.copyMakeBorder(small, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(BORDER,))
        self._rim = dilated(cv2.inRange(self._padded, (BORDER,), (PORT,)), max(1, round(_RIM * max(small.shape))))

    def in_frame(self, cells: Array) -> Points:
        return (cells + 0.5) * self._scale - 0.5

    def is_tool(self, points: Points) -> Array:
        return self._at(self._padded, points) == TOOL

    def is_rim(self, points: Points) -> Array:
        return self._at(self._rim, points) > 0

    def _at(self, plane: Array, points: Points) -> Array:
        cells = ((points[None] + 0.5) / self._scale + 0.5).astype(np.float32)
        return sampled(plane, cells, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)[0]


def _shafts_in(contour: Array, view: _View, earlier: Sequence[Shaft]) -> list[Shaft]:
    points = view.in_frame(contour)
    free, found = ~view.is_rim(points), list[Shaft]()
    contacts = np.cumsum(free & ~np.roll(free, 1), dtype=int)  # numbers each stretch on the rim
    contacts %= max(1, contacts[-1])
    taken: set[int] = set()
    for one, other, length_px, width_px in _facing_sides(contour, points, view):
        # Jaws and wrists have straight sides too, but they are short, and lead back into their own shaft.
        long = len(earlier) > len(found) and length_px > _LONG * width_px
        middles = points[[one[len(one) // 2], other[len(other) // 2]]]
        if found and not (long or len(taken) <= contacts.max()):
            continue
        if any((known.beside(middles) < 2 * _ROUGHNESS * view.side_px).all() for known in found):
            continue
        if shaft := _between(points[one], points[other], (free[one].mean(), free[other].mean()), view):
            contact = contacts[np.where(free, np.inf, np.abs(points - shaft.entry).sum(axis=1)).argmin()]
            apart = contact not in taken and all(known.beside(shaft.entry) > shaft.radius_px / 2 for known in found)
            if apart or (long and _was(shaft, earlier, view) not in [_was(known, earlier, view) for known in found]):
                found.append(shaft._replace(straight_px=length_px))
                taken.add(contact)
    return [_with_tip(shaft, [one for one in found if one is not shaft], points, free, view) for shaft in found]


def _was(shaft: Shaft, earlier: Sequence[Shaft], view: _View) -> int:
    return min(range(len(earlier)), key=lambda index: shaft.change(earlier[index], view.side_px))


def _facing_sides(contour: Array, points: Points, view: _View) -> list[tuple[Array, Array, float, float]]:
    """Both sides' indices, the length over which they face each other, and their distance. The largest come first."""
    corners = cv2.approxPolyDP(contour, _ROUGHNESS * view.side_px / view.step_px, True)[:, 0]
    starts = np.sort((contour @ (1, 1 << 16) == (corners @ (1, 1 << 16))[:, None]).argmax(axis=1))
    ends = np.append(starts[1:], starts[0] + len(points))
    lengths = np.hypot(*(points[ends % len(points)] - points[starts]).T)
    kept = np.argsort(-lengths)[: min(_MAX_SIDES, np.count_nonzero(lengths > _MIN_SIDES * view.side_px))]
    starts, ends, lengths = starts[kept], ends[kept], lengths[kept]
    first, last = points[starts], points[ends % len(points)]
    along = (last - first) / lengths[:, None]
    # Each row has the other sides in its own coordinates. The tool lies to the left of a side.
    begins, finishes = (np.einsum("ik,ijk->ij", along, end - first[:, None]) for end in (last, first))
    shared = np.minimum(finishes, lengths[:, None]) - np.maximum(begins, 0)
    widths = np.einsum("ik,ijk->ij", along[:, ::-1] * (1, -1), (first + last) / 2 - first[:, None])
    facing = (along @ along.T < -_PARALLEL) & (widths > 0) & (shared > _MIN_SIDES * view.side_px)
    pairs = sorted(
        zip(*np.nonzero(np.triu(facing & facing.T)), strict=True), key=lambda ij: -shared[ij] * widths[ij] ** 0.5
    )
    sides = [np.arange(start, end + 1) % len(points) for start, end in zip(starts, ends, strict=True)]
    return [(sides[i], sides[j], shared[i, j], widths[i, j]) for i, j in pairs]


def _between(one: Points, other: Points, free: tuple[float, float], view: _View) -> Shaft | None:
    """The shaft of two sides, each with the share of it that is off the rim."""
    if max(free) < 0.5:
        return None
    (forth, start), (back, end) = _line(one), _line(other)
    # A side on the rim is only where the view ends.
    direction = forth * (free[0] >= 0.5) - back * (free[1] >= 0.5)
    direction /= np.hypot(*direction)
    end = end + back * ((start - end) @ direction) / (back @ direction)
    middle, radius_px = (start + end) / 2, np.hypot(*(end - start)) / 2
    taper = (forth + back) @ (start - end) / radius_px / 4

    steps = np.arange(-1.5 * view.side_px, 1.5 * view.side_px, view.step_px)
    axis = middle + steps[:, None] * direction
    tool, rim, centre = view.is_tool(axis), view.is_rim(axis), len(steps) // 2
    if not tool[centre]:
        return None
    low, high = centre - tool[centre::-1].argmin() + 1, centre + tool[centre:].argmin() - 1
    gaps = [view.step_px * np.count_nonzero(~tool[way][: rim[way].argmax()]) for way in (np.s_[low::-1], np.s_[high:])]
    if steps[high] - steps[low] < max(_MIN_LENGTH * view.side_px, min(gaps) / _RIM_GAP):
        return None
    sign, entry = (1, low) if rim[low::-1].argmax() <= rim[high:].argmax() else (-1, high)
    return Shaft(axis[entry], sign * direction, max(radius_px + taper * steps[entry], view.step_px), sign * taper)


def _line(side: Points) -> tuple[Points, Points]:
    """Its direction and its middle. Its ends curve into the corners, so they are left out."""
    trim = len(side) // 8
    inner = side[trim : len(side) - trim].astype(np.float32)
    direction, middle = cv2.fitLine(inner, cv2.DIST_L2, 0, 0.01, 0.01).reshape(2, 2).astype(float)
    return direction * np.sign(direction @ (side[-1] - side[0])), middle


def _with_tip(shaft: Shaft, others: list[Shaft], points: Points, free: Array, view: _View) -> Shaft:
    along, across = shaft.coordinates(points)
    beside, slack = shaft.beside(points), _ROUGHNESS * view.side_px
    nearest_other = np.min([other.beside(points) for other in others] or [np.full(len(points), np.inf)], axis=0)
    own = (beside < nearest_other) & (nearest_other > slack)
    if others:
        own &= beside < 2 * shaft.radius_at(along)
    if not (own & free).any():
        return shaft
    shaft = shaft._replace(outline=points[own & free])
    foremost = np.where(own, along, -np.inf).argmax()
    # The run of the outline that is about as far ahead: the middle of a round or a blunt end, or of one jaw.
    order = (np.arange(len(points)) + foremost - len(points) // 2) % len(points)
    ahead, centre = (along > along[foremost] - 1.5 * view.step_px)[order], len(points) // 2
    run = order[centre - ahead[centre::-1].argmin() + 1 : centre + max(1, ahead[centre:].argmin())]
    run = run if len(run) else order[centre : centre + 1]
    exit_index = np.where(np.abs(across) < view.step_px, along, -np.inf).argmax()
    if own[run].all() and along[foremost] > along[exit_index] - slack:
        tip = points[run].mean(axis=0)
        tip += (along[foremost] - shaft.coordinates(tip)[0]) * shaft.direction
        return shaft._replace(tip=tip) if free[run].all() else shaft
    # A round end reaches as far as its own outline shows, and no further than the whole outline leaves room for.
    radius = shaft.radius_at(along)
    ends = along + radius - np.sqrt(np.maximum(radius**2 - across**2, 0))
    in_the_way = np.where((np.abs(across) < _INNER * radius) & (along > along[foremost] - radius), ends, np.inf)
    if not free[in_the_way.argmin()]:
        return shaft
    return shaft._replace(reach_px=(min(ends[own].max(), in_the_way.min()), in_the_way.min()))
