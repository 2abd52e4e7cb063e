"""Carries tracks with the tissue around them. Flow is a guess, so each step adds its doubt to theirs."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask, Points, size_of
from stitch_inferencer_ros.core.geometry import landed, length, resizing, transform
from stitch_inferencer_ros.core.imaging import sampled
from stitch_inferencer_ros.core.motion import Motion
from stitch_inferencer_ros.kernels.spread import spread
from stitch_inferencer_ros.tracking.scene import Scene
from stitch_inferencer_ros.tracking.tissue.texture import TissueTexture
from stitch_inferencer_ros.tracking.tissue.tracks import moved, scale_of

# Variances.
_DRIFT = 0.04  # in every frame
_WANDERING = 1.0  # in a second, where no flow was seen
_UNMEASURED, _MAX_UNMEASURED = 4.0, 8  # for each of so many frames without any flow, or that never came

# Tissue that nobody watches strays by this share of the frame's shorter side in a second, and by its root from there.
_STRAYING, _MAX_STRAYING_S = 0.03, 20.0
_PAUSE_S = 1.5  # flow across a longer step says little

# The doubt of a step, as shares of what it may have got wrong.
_OWN, _FILLED_IN = 0.18, 0.9  # the step itself, if it was seen and if not: filling in flattens a hidden bulge
_OUTSIDE = 0.3  # of the latter, beyond the frame, where steps fade and the map's own sigma counts
_UNREST = 0.1  # the step of the tissue in sight, where the target's own was not seen
_DISPUTE = 0.15  # how far the flow at the target differs from that of confirmed tissue
_PERSISTENCE = 0.96  # the errors of successive steps are alike, so for many frames they add up like distances

_FADE_CELLS = 8  # the view says little of tissue that lies outside it
_WIDE_CELLS = 14
_SURELY_FOUND = 0.8  # a score; a template that fits less well may be half under a cover
_SEEN = 0.3  # a confidence
_SMOOTHING = 0.05


class TissueMotion:
    """From the frame before a scene to the scene. The map follows only the scope, and this is the rest."""

    def __init__(self, scene: Scene) -> None:
        placement, motion = scene.view.placement, scene.view.motion
        self.sequence, self.epoch, self._time_s = placement.sequence, placement.epoch, placement.time_s
        self._flow = _Flow(motion, scene) if motion and min(motion.confidence.shape) > 1 else None

    def carry(self, tracks: Array, texture: TissueTexture, confirmed: Mask | None = None) -> None:
        """Move the tracks into this frame. `confirmed` is where a frame just before showed the tissue of their view."""
        which = np.flatnonzero(tracks["sequence"] != self.sequence)
        if not len(which):
            return
        missed = (self.sequence - tracks["sequence"][which] - bool(self._flow)).clip(0, _MAX_UNMEASURED)
        step_s = (self._time_s - tracks["time_s"][which]).clip(0, _MAX_STRAYING_S)
        unwatched_s = step_s * ((missed > 0) | (step_s > _PAUSE_S))
        variance = _DRIFT + _UNMEASURED * missed + (_STRAYING * min(texture.size)) ** 2 * unwatched_s
        if self._flow:
            steps, seen, doubt_px, zoom = self._flow.steps(tracks, which, confirmed)
            doubt = doubt_px / texture.step_px
            run = tracks["run"][which] = _PERSISTENCE * zoom * tracks["run"][which] + doubt
            variance += (1 - seen) * _WANDERING * step_s + doubt * (2 * run - doubt)
            tracks["variance"][which] *= zoom**2
            tracks["on_map"][which, :, 2] += steps
        tracks["variance"][which] += variance
        tracks["sequence"][which], tracks["time_s"][which] = self.sequence, self._time_s


class _Steps(NamedTuple):
    """For N tracks."""

    on_map: Array
    seen: Array  # from 0 to 1
    doubt_px: Array  # in the frame
    zoom: Array  # by which the scope has enlarged the tissue there, and with it every error


class _Flow:
    def __init__(self, motion: Motion, scene: Scene) -> None:
        self._motion, self._stitched, self._map_to_frame = motion, scene.stitched, scene.map_to_frame
        self._map_to_previous = np.linalg.inv(motion.previous_to_map) if scene.stitched else np.eye(3)
        self._to_cells = resizing(motion.frame_size, size_of(motion.flow)) @ self._map_to_frame

    def steps(self, tracks: Array, which: Array, confirmed: Mask | None) -> _Steps:
        """What lies beside an unseen target may be a cover, so only tissue that a view has confirmed carries it."""
        points, found, covered = (
            tracks["on_map"][which, :, 2],
            tracks["score"][which] > _SURELY_FOUND,
            tracks["covered"][which],
        )
        kept = self._field[..., 2] > _SEEN
        local = self._at(self._field, points)
        chosen = local.copy()
        if confirmed is not None and not found.all():
            flags = cv2.resize(confirmed, size_of(self._field)) == 255
            chosen[~found], kept = self._at(self._of_confirmed(flags), points[~found]), kept & flags
        for index in np.flatnonzero(covered):
            chosen[index] = *self._far_around(points[index], kept), 0
        steps, seen = chosen[:, :2], chosen[:, 2]

        unit = np.eye(2, 3) + points[..., None] * (0, 0, 1)
        before, now = moved(self._map_to_previous, unit), moved(self._map_to_frame, unit)
        scale, inside = scale_of(now), (np.abs(now[..., 2] / self._motion.frame_size - 0.5) < 0.5).all(axis=1)
        doubts = (
            (_OWN * seen + _FILLED_IN * (1 - seen) * np.where(inside, 1, _OUTSIDE)) * scale * length(steps),
            _UNREST * (1 - seen) * scale * self._unrest,
            _DISPUTE * scale * length(steps - local[:, :2]),
        )
        # A point near the horizon takes boundless steps.
        doubt_px = np.fmin(np.sqrt(sum(doubt**2 for doubt in doubts)), max(self._motion.frame_size))
        return _Steps(steps, seen, doubt_px, np.fmin(np.fmax(scale / scale_of(before), 0.5), 2))

    @cached_property
    def _field(self) -> Array:
        """rows x columns x 3: each cell's step on the map, and the confidence."""
        steps = -(self._motion.steps_back(np.eye(3)) if self._stitched else self._motion.flow)
        return cv2.merge([steps, cv2.blur(self._motion.confidence, (3, 3))])

    @cached_property
    def _unrest(self) -> float:
        """How far the tissue in sight has moved on the map."""
        some = self._field[::2, ::2]
        steps = np.sort(length(some)[some[..., 2] > _SEEN])
        return float(steps[len(steps) // 2]) if len(steps) else 0.0

    def _far_around(self, point: Points, kept: Array) -> Array:
        """The step of most of the tissue, which outvotes a cover."""
        (cell,) = landed(self._to_cells, [point.tolist()])
        x, y = (int(min(max(0, along), side)) for along, side in zip(cell, size_of(kept), strict=True))
        around = np.s_[max(y - _WIDE_CELLS, 0) : y + _WIDE_CELLS : 2, max(x - _WIDE_CELLS, 0) : x + _WIDE_CELLS : 2]
        steps = self._field[around][kept[around], :2]
        return np.sort(steps, axis=0)[len(steps) // 2] if len(steps) else np.zeros(2)

    def _of_confirmed(self, kept: Array) -> Array:
        steps, weight = self._field[..., :2], self._motion.confidence * kept
        filled = np.where(kept[..., None], steps, spread(steps * weight[..., None], weight, _SMOOTHING))
        return cv2.merge([filled, self._field[..., 2] * kept])

    def _at(self, field: Array, points: Points) -> Array:
        """The field says where tissue came from, not where it went, so it is read at the end of a first guess."""
        last, found = np.subtract(size_of(field), 1), np.zeros((len(points), 3))
        for _ in range(2):
            cells = transform(self._to_cells, points + found[:, :2])
            inside = np.fmin(np.fmax(cells, 0), last)
            fade = np.fmax(1 - np.abs(cells - inside).max(axis=1, keepdims=True) / _FADE_CELLS, 0)
            found = fade * sampled(field, inside[None].astype(np.float32), borderMode=cv2.BORDER_REPLICATE)[0]
        return found
