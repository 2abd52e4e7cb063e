"""Finds what is fixed to the screen, such as an inset, text or spatter. It works on reduced frames."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.alignment.cell_matches import match_cells
from stitch_inferencer_ros.alignment.fit import fit_similarity
from stitch_inferencer_ros.alignment.textured_frame import TexturedFrame
from stitch_inferencer_ros.core.arrays import Array, Mask, Matrix, size_of
from stitch_inferencer_ros.core.geometry import transform
from stitch_inferencer_ros.core.imaging import dilated, opened
from stitch_inferencer_ros.sensing.live_frame import LiveFrame

_INTERVAL = 2  # frames
_WINDOW_PX = 5
_NOISE = 1.0  # the energy of detail, in squared grey levels, under which there is none to compare
_SAME, _CHANGED = 0.1, 0.4  # the energy of the difference over that of both; unrelated detail gives 1

# Shares of the tissue.
_MIN_MARKS = 0.02  # any less holds nothing
_MAX_MARKS = 0.5  # any more is still tissue, past which something slides
_MIN_CHANGED = 1 / 3

_MIN_MOVE_PX = 3.0
_MIN_SWEPT_PIXELS = 2 * _WINDOW_PX**2


class _Comparison(NamedTuple):
    same: Mask
    changed: Mask  # plain places are neither


class _Move(NamedTuple):
    back: Matrix  # from its end to its start
    still: Mask  # what did not go along
    changed: Mask


class _Look(NamedTuple):
    frame: TexturedFrame
    detail: Array  # float32: a high-pass


class ScreenMarks:
    """A mark keeps its place and its outline while the rest of the picture moves as one.

    Still tissue beside an organ that slides over it keeps its place too, but not its outline. So it takes two moves.
    """

    def __init__(self) -> None:
        self._frames = 0
        self._start: _Look | None = None  # of the move that is under way
        self._last_move: _Move | None = None
        self._marks: Mask = np.zeros((0, 0), np.uint8)
        self._marks_detail: Array = np.zeros((0, 0), np.float32)

    def find(self, live: LiveFrame, tissue: Mask) -> Mask:
        """Among the `tissue` of the reduced frame. A mark stays one for as long as it looks the same."""
        if self._marks.shape != tissue.shape:
            self._marks, self._marks_detail = np.zeros_like(tissue), np.zeros(tissue.shape, np.float32)
            self._start = self._last_move = None
        if self._frames % _INTERVAL == 0:
            grey = live.small_grey
            frame = TexturedFrame(grey, tissue, size_of(grey), max(grey.shape))
            self._examine(_Look(frame, frame.smooth - _mean(frame.smooth, 2 * _WINDOW_PX - 1)))
        self._frames += 1
        return dilated(self._marks, 1)

    def _examine(self, now: _Look) -> None:
        if np.count_nonzero(self._marks):
            # Specks of other things look like a mark that has gone, by chance.
            self._marks = opened(self._marks & ~_compared(now.detail, self._marks_detail, self._marks).changed, 2)
        start = self._start = self._start or now
        shared = ~dilated(~(now.frame.tissue & start.frame.tissue), _WINDOW_PX)
        (same, changed), area = _compared(now.detail, start.detail, shared), np.count_nonzero(shared)
        if np.count_nonzero(changed) < _MIN_CHANGED * area:
            return
        still, move = opened(same, 1), None
        suspected = (
            np.count_nonzero(still & ~self._marks) > _MIN_MARKS * area and np.count_nonzero(still) < _MAX_MARKS * area
        )
        if suspected and (back := self._rest_moving_as_one(now.frame, start.frame, still)) is not None:
            if _move_px(back, same) < _MIN_MOVE_PX:
                return
            # An edge that runs along the move looks the same too, but also where the move takes it.
            elsewhere = _compared(now.detail, _carried(start.detail, back), same).changed
            move = _Move(back, still & dilated(elsewhere, 1), changed)
        if move and self._last_move and _kept_their_outline(self._last_move, move):
            self._marks |= move.still & self._last_move.still
            self._marks_detail = now.detail
        self._start, self._last_move = now, move

    def _rest_moving_as_one(self, now: TexturedFrame, start: TexturedFrame, still: Mask) -> Matrix | None:
        """From now to the start, if most of what is not `still` agrees on that."""
        now, start = (replace(frame, tissue=frame.tissue & ~still) for frame in (now, start))
        if (cells := match_cells(now, start, np.eye(3))) is None:
            return None
        fit = fit_similarity(
            cells.points[cells.matched], cells.origins[cells.matched], now.frame_size, cells.cell_px / 4
        )
        return fit.current_to_reference if fit and fit.inliers > np.count_nonzero(cells.shared) / 2 else None


def _kept_their_outline(first: _Move, second: _Move) -> bool:
    """Whether enough was still in both moves, and its outline rather stayed than went along."""
    if np.count_nonzero(first.still & second.still) < _MIN_MARKS / 2 * first.still.size:
        return False
    # What slides there and back changes the same strip twice.
    if _move_px(first.back @ second.back, first.still) < max(_move_px(m.back, m.still) for m in (first, second)):
        return False
    turned = first.still & second.changed | first.changed & second.still
    swept = _carried(first.still, second.back) & second.changed | _carried(first.changed, second.back) & second.still
    # A shaft that slides along itself keeps its outline either way, which proves nothing.
    return int(np.count_nonzero(swept) - np.count_nonzero(turned)) > _MIN_SWEPT_PIXELS


def _carried(image: Array, back: Matrix) -> Array:
    return cv2.warpAffine(image, back[:2], size_of(image), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST)


def _compared(one: Array, other: Array, where: Mask) -> _Comparison:
    energy, apart = _mean(one * one + other * other, _WINDOW_PX), _mean(np.square(one - other), _WINDOW_PX)
    same = cv2.compare(apart + _SAME * _NOISE * 2, _SAME * energy, cv2.CMP_LT)
    return _Comparison(same & where, cv2.compare(apart, _CHANGED * (energy + _NOISE), cv2.CMP_GT) & where)


def _mean(image: Array, side_px: int) -> Array:
    return cv2.boxFilter(image, cv2.CV_32F, (side_px, side_px))


def _move_px(back: Matrix, image: Array) -> float:
    points = np.array([[1, 1], [1, 3], [3, 1], [3, 3]]) / 4 * size_of(image)
    return float(np.hypot(*(transform(back, points) - points).T).mean())
