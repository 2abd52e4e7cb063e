"""Places frames on one epoch's map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stitch_inferencer_ros.alignment.aligner import Aligner, Alignment
from stitch_inferencer_ros.alignment.keyframes import Keyframe, Keyframes
from stitch_inferencer_ros.core.arrays import Matrix, Size
from stitch_inferencer_ros.core.geometry import corners_of, normalised, transform

# Drift is corrected by at most this share of the frame's longer side at a time, so that the map never jumps.
_MAX_CORRECTION = 0.004
_KEYFRAME_INTERVAL = 4  # so few frames drift by hundredths of a pixel
_SEARCHES_PER_FRAME = 4


@dataclass(frozen=True, eq=False)
class Fix:
    frame_to_map: Matrix
    alignment: Alignment  # the fit that it came from


class Locator:
    """The map's coordinates are the first frame's. Without keyframes this is the paper's plain chain."""

    def __init__(self, aligner: Aligner[Any], first: Any, frame_size: Size, max_keyframes: int) -> None:
        self._aligner = aligner
        self._frame_size = frame_size
        self._previous = Keyframe(first, np.eye(3))
        self._last_step: Matrix = np.eye(3)
        self._keyframes = Keyframes(max_keyframes, frame_size)
        self._keyframes.add(first, np.eye(3), now=0)
        self._now = 0
        self._searches = 0

    @property
    def is_confirmed(self) -> bool:
        """Whether a second frame has been placed. Until then, the first may have shown nothing but noise or blur."""
        return self._now > 0

    def locate(self, features: Any, sharp: bool, after_gap: bool) -> Fix | None:
        """After a gap the scope may be anywhere, so only a verified search counts."""
        return (None if after_gap else self._follow(features, sharp)) or self._search(features)

    def _follow(self, features: Any, sharp: bool) -> Fix | None:
        step = self._aligner.align(features, self._previous.features, self._last_step)
        if step is None:
            return None
        chained = normalised(self._previous.frame_to_map @ step.current_to_reference)
        self._last_step = step.current_to_reference
        if self._now % _KEYFRAME_INTERVAL == 0:
            chained = self._without_drift(features, chained, sharp)
        return self._accept(features, Fix(chained, step))

    def _search(self, features: Any) -> Fix | None:
        """Look for the frame on the map. Each call tries the likeliest places and a few of the others."""
        if not self._keyframes or not self._aligner.can_align(features):
            return None
        for keyframe in self._places_to_search():
            if found := self._aligner.search(features, keyframe.features):
                self._last_step, self._searches = np.eye(3), 0
                found_at = normalised(keyframe.frame_to_map @ found.current_to_reference)
                return self._accept(features, Fix(found_at, found))
        return None

    def _places_to_search(self) -> list[Keyframe]:
        keyframes = self._keyframes.nearest_first(self._previous.frame_to_map)
        turn = [keyframes[(self._searches + i) % len(keyframes)] for i in range(_SEARCHES_PER_FRAME)]
        self._searches += _SEARCHES_PER_FRAME
        return list(dict.fromkeys([keyframes[0], self._previous, *turn]))

    def _without_drift(self, features: Any, frame_to_map: Matrix, sharp: bool) -> Matrix:
        keyframe = self._keyframes.select(frame_to_map, self._now)
        if keyframe is None:
            if sharp:
                self._keyframes.add(features, frame_to_map, self._now)
            return frame_to_map
        guess = np.linalg.inv(keyframe.frame_to_map) @ frame_to_map
        found = self._aligner.align(features, keyframe.features, guess)
        if found is None:
            self._keyframes.suspend(keyframe, self._now)
            return frame_to_map
        keyframe.used_at = self._now
        correction = normalised(np.linalg.inv(guess) @ found.current_to_reference)
        return normalised(frame_to_map @ self._limited(correction))

    def _limited(self, correction: Matrix) -> Matrix:
        corners = corners_of(self._frame_size)
        moved_px = np.linalg.norm(transform(correction, corners) - corners, axis=1).mean()
        limit_px = _MAX_CORRECTION * max(self._frame_size)
        share = limit_px / max(moved_px, limit_px)
        return share * correction + (1 - share) * np.eye(3)

    def _accept(self, features: Any, fix: Fix) -> Fix:
        self._previous = Keyframe(features, fix.frame_to_map)
        self._now += 1
        return fix
