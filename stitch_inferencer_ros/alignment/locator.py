"""Places frames on one epoch's map, and says how sure each place is."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stitch_inferencer_ros.alignment.aligner import Aligner, Alignment, distance
from stitch_inferencer_ros.alignment.keyframes import Keyframe, Keyframes
from stitch_inferencer_ros.core.arrays import Matrix, Size
from stitch_inferencer_ros.core.geometry import centre_of, local_scale, normalised, transform

# Shares of the frame's longer side.
_MAX_CORRECTION = 0.002  # drift is taken out by this much in a frame, so that the map does not jump
_OUT_OF_REACH = 0.015  # with a larger sigma, flow may not find a keyframe that is there
_ANYWHERE = 0.1  # a place that is off by this much is none

_CHECK_INTERVAL = 6  # so few frames drift by hundredths of a pixel
_CORRECTION_FRAMES = 8  # large drift is taken out by one part in so many
_FAR_SURER = 8  # a ratio of sigmas
_BROADLY, _EVERYWHERE = 0.45, 0.9  # agreements
_STEADY = 0.002  # a `distance` between two steps
_STEP_BIAS = 0.02  # of a step's length


@dataclass(frozen=True, eq=False)
class Fix:
    frame_to_map: Matrix
    sigma_px: float  # against the map's first frame, in this frame's pixels
    alignment: Alignment  # the fit that it came from
    previous_to_map: Matrix | None = None  # if the frame was followed from the one before


class Locator:
    """The map's coordinates are the first frame's. Without keyframes this is the paper's plain chain.

    The chain of steps is a guess. Its sigma grows with each, and falls only when an older frame confirms the place.
    """

    def __init__(self, aligner: Aligner[Any], first: Keyframe, frame_size: Size, max_keyframes: int) -> None:
        self._aligner = aligner
        self.frame_size = frame_size
        self.last_step: Matrix = np.eye(3)
        self.step_before: Matrix = np.eye(3)
        self.correction: Matrix = np.eye(3)  # from map to map: the drift that is known, and not yet taken out
        self.serving: Keyframe | None = None  # the frame that confirmed the place at the last check
        self.latest = first  # the frame that was placed last; its sigma is that of its corrected place
        self.reference = first.features  # the picture of it that the next frame is aligned to
        self.checked = first  # the frame of the last check
        self.confirmed = first  # the last frame whose place was confirmed
        self._disputed = False  # the steps to it fitted badly, and its witness well: something else moves in the view
        self.keyframes = Keyframes(max_keyframes, frame_size)
        self.keyframes.add(first)
        self.frames_followed = 0

    def follow(self, features: Any, sharp: bool) -> Fix | None:
        """Place the frame that comes after the latest. None if it cannot be followed, or the chain has gone astray."""
        # Flow is biased towards its guess, so one that always lagged behind the scope would shift the memory.
        steady = distance(self.last_step, self.step_before, self.frame_size) < _STEADY
        guess = normalised(2 * self.last_step - self.step_before) if steady else self.last_step
        step = self._aligner.align(features, self.reference, guess)
        if step is None:
            return None
        chained = self._placed_by(self.latest, step)
        sigma_px = math.hypot(chained.sigma_px, _STEP_BIAS * self._apart_px(np.eye(3), step.current_to_reference))
        best = Keyframe(
            features, normalised(self.correction @ chained.frame_to_map), self.frames_followed, sigma_px=sigma_px
        )
        phase = self.frames_followed % _CHECK_INTERVAL
        if phase == 0 and self.keyframes and not self._check(best, sharp):
            # The recent frames show what led the chain astray, which must not be recognised as a part of this map.
            self._go_on_from(self.keyframes.nearest_first(self.confirmed.frame_to_map)[0])
            return None
        self.frames_followed += 1
        # Between two checks, so that no frame is much later than the rest.
        if phase == _CHECK_INTERVAL // 2 and sharp and (found := self._look_again(best)):
            if self._apart_px(chained.frame_to_map, found.frame_to_map) > _ANYWHERE * max(self.frame_size):
                self.resume(features, found)
                return found
            self.checked = best
        placed = self._towards(chained.frame_to_map, best.frame_to_map)
        self.correction = best.frame_to_map @ np.linalg.inv(placed)
        sigma_px = math.hypot(best.sigma_px, self._apart_px(placed, best.frame_to_map))
        fix = Fix(placed, sigma_px, step, self.latest.frame_to_map)
        self.latest, self.reference = replace(best, frame_to_map=placed), features
        self.step_before, self.last_step = self.last_step, step.current_to_reference
        return fix

    def places(self) -> list[Keyframe]:
        """Where to look for a frame, the likeliest first. Without keyframes a map is never searched."""
        keyframes = self.keyframes.nearest_first(self.latest.frame_to_map)
        return [keyframes[0], self.latest, *keyframes[1:]] if keyframes else []

    def recognise(self, features: Any, place: Keyframe) -> Fix | None:
        found = self._aligner.search(features, place.features)
        return self._placed_by(place, found) if found else None

    def resume(self, features: Any, fix: Fix) -> None:
        """Go on from a frame that was recognised."""
        self._go_on_from(Keyframe(features, fix.frame_to_map, sigma_px=fix.sigma_px))

    def absorb(self, other: "Locator", other_to_map: Matrix, sigma_px: float) -> None:
        """`sigma_px` is that of `other_to_map`."""
        for keyframe in other.keyframes:
            frame_to_map = normalised(other_to_map @ keyframe.frame_to_map)
            own_px = math.hypot(sigma_px, keyframe.sigma_px)
            self.keyframes.add(Keyframe(keyframe.features, frame_to_map, self.frames_followed, sigma_px=own_px))
        self.frames_followed += other.frames_followed

    def _go_on_from(self, frame: Keyframe) -> None:
        self.latest = self.checked = self.confirmed = frame
        self.reference, self.serving, self._disputed = frame.features, None, False
        self.last_step = self.step_before = self.correction = np.eye(3)

    def _check(self, frame: Keyframe, sharp: bool) -> bool:
        """Correct the frame's place and sigma by the oldest witness that agrees. False if the place could be anywhere.

        Tissue may have changed since a keyframe, but hardly since the last check. That frame is no witness, though, if
        it shows something that is sliding over the tissue.
        """
        now, checked = self.frames_followed, self.checked
        in_reach = self.keyframes.select(frame.frame_to_map, now)
        witnesses = dict.fromkeys(filter(None, (in_reach, self.serving, None if self._disputed else checked)))
        self.serving, self.checked = None, frame
        for witness in witnesses:
            guess = np.linalg.inv(witness.frame_to_map) @ frame.frame_to_map
            if found := self._aligner.confirm(frame.features, witness.features, guess):
                self._weigh(frame, witness, found)
                break
            self.keyframes.suspend(witness, now)
        if self.serving is None and self._overlaps(frame, checked):
            # Whatever flow has followed since the last confirmation, it may not have been the scope's motion.
            moved_px = self._apart_px(self.confirmed.frame_to_map, frame.frame_to_map)
            frame.sigma_px = max(frame.sigma_px, math.hypot(self.confirmed.sigma_px, moved_px / 2))
            if sharp and frame.sigma_px > math.hypot(self.confirmed.sigma_px, _ANYWHERE * max(self.frame_size)):
                return False
        if in_reach is None and sharp:
            self.keyframes.add(frame)
        return True

    def _look_again(self, frame: Keyframe) -> Fix | None:
        """Search one of the keyframes that are far surer than the frame, each in turn, and correct the frame by it."""
        least_px = _OUT_OF_REACH * max(self.frame_size)
        surer = [
            k for k in self.keyframes if frame.sigma_px > math.hypot(k.sigma_px, least_px) and k is not self.serving
        ]
        if not surer:
            return None
        keyframe = surer[self.frames_followed // _CHECK_INTERVAL % len(surer)]
        if (found := self._aligner.search(frame.features, keyframe.features)) is None:
            return None
        self._weigh(frame, keyframe, found)
        return Fix(frame.frame_to_map, frame.sigma_px, found)

    def _weigh(self, frame: Keyframe, witness: Keyframe, found: Alignment) -> None:
        """Move the frame to where a witness puts it, as far as the witness is the surer of the two."""
        fix = self._placed_by(witness, found)
        own = found.sigma_px**2
        # The witness's own error is in the chain as well.
        chain = max(frame.sigma_px**2 - (fix.sigma_px**2 - own), 0)
        # What matches in only the lesser part of the view, and badly, may be an organ that has moved by itself.
        doubt = own * (_BROADLY / min(found.agreement + 1e-3, _BROADLY)) ** 4
        # One that matches everywhere has the last word, however the tissue has deformed.
        gain = 1 if chain and found.agreement > _EVERYWHERE else chain / (chain + doubt + 1e-12)
        apart_px = self._apart_px(frame.frame_to_map, fix.frame_to_map)
        frame.frame_to_map = _between(frame.frame_to_map, fix.frame_to_map, gain)
        # The same witness errs in the same way each time, so the two never get surer than the better of them.
        frame.sigma_px = math.hypot(min(frame.sigma_px, fix.sigma_px), min(gain, 1 - gain) * apart_px)
        if (sigma_px := math.hypot(frame.sigma_px, found.sigma_px)) < witness.sigma_px / 2:
            # It was placed while the map was adrift.
            witness.frame_to_map = normalised(frame.frame_to_map @ np.linalg.inv(found.current_to_reference))
            witness.sigma_px = sigma_px
        witness.used_at, witness.suspended_until = self.frames_followed, 0
        self.serving, self.confirmed = witness, frame
        self._disputed = chain > max(_FAR_SURER**2 * own, (_MAX_CORRECTION * max(self.frame_size)) ** 2)

    def _placed_by(self, known: Keyframe, found: Alignment) -> Fix:
        zoom = local_scale(found.current_to_reference, centre_of(self.frame_size).tolist())
        frame_to_map = normalised(known.frame_to_map @ found.current_to_reference)
        return Fix(frame_to_map, math.hypot(known.sigma_px / (zoom or 1), found.sigma_px), found)

    def _overlaps(self, frame: Keyframe, other: Keyframe) -> bool:
        centre = transform(np.linalg.inv(other.frame_to_map) @ frame.frame_to_map, centre_of(self.frame_size))
        return bool(((centre >= 0) & (centre < self.frame_size)).all())

    def _apart_px(self, one_to_map: Matrix, other_to_map: Matrix) -> float:
        return distance(np.linalg.inv(one_to_map) @ other_to_map, np.eye(3), self.frame_size) * max(self.frame_size)

    def _towards(self, chained: Matrix, best: Matrix) -> Matrix:
        share = _MAX_CORRECTION / max(self._apart_px(chained, best) / max(self.frame_size), _MAX_CORRECTION)
        return _between(chained, best, max(share, 1 / _CORRECTION_FRAMES))


def _between(one_to_map: Matrix, other_to_map: Matrix, share: float) -> Matrix:
    whole_way = normalised(np.linalg.inv(one_to_map) @ other_to_map)
    return normalised(one_to_map @ (share * whole_way + (1 - share) * np.eye(3)))
