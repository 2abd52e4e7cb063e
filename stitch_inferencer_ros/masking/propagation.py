"""Runs a mask network on some frames only, and carries its scores along the optical flow to those between."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Points, Size, size_of
from stitch_inferencer_ros.core.imaging import (
    COLOUR_BINS,
    at_most,
    colour_bins,
    difference,
    dilated,
    eroded,
    pixel_grid,
    reduced,
    sampled,
)
from stitch_inferencer_ros.runtime.model import ImageModel

_SIZE: Size = (160, 128)
_REDNESS = np.array([[0.95, -0.4, -0.15, 50]], np.float32)  # a tool's outline is stronger in this than in grey
_SURE = 6.0  # a logit; any beyond it says no more about a colour
_COLOUR_WEIGHT = 1.2
_PRIOR_PIXELS = 10  # undecided ones in every colour, so that a rare colour says little
_TISSUE_COLOUR = -0.85 * _COLOUR_WEIGHT * _SURE
_MISMATCH = 0.3  # of the mean grey level, in any channel
_MISMATCH_RANGE = (8, 28)  # in grey levels: above noise, and below a tool's contrast
_MAX_MISMATCHED_SHARE, _MAX_MISMATCHED_SHARE_WITH_TOOLS = 0.02, 0.08
_NEAR_PX, _PATCH_RADIUS_PX = 4, 2
_LEVELS_PER_LOGIT = 12


@dataclass(frozen=True, eq=False)
class _Keyframe:
    """The last frame that the network saw. Its scores are split into what the colours explain, and the rest."""

    image: Image
    inside: Mask
    tools: Mask
    colour_scores: Array  # for each colour bin
    residual: Array
    sources: Points  # where in it each pixel of the latest frame comes from
    age: int = 0

    @classmethod
    def of(cls, image: Image, inside: Mask, scores: Array) -> "_Keyframe":
        bins = colour_bins(image)
        sums = np.bincount(bins.ravel(), scores.clip(-_SURE, _SURE).ravel(), COLOUR_BINS)
        counts = np.bincount(bins.ravel(), minlength=COLOUR_BINS)
        colour_scores = (_COLOUR_WEIGHT * sums / (counts + _PRIOR_PIXELS)).astype(np.float32)
        residual = scores - _blurred(colour_scores.take(bins))
        return cls(image, inside, (scores > 0) * np.uint8(255), colour_scores, residual, pixel_grid(_SIZE))

    def carried(self, layer: Array) -> Array:
        return sampled(layer, self.sources, borderMode=cv2.BORDER_REPLICATE)


class PropagatedModel:
    """For a model with one map of logits. A frame that the flow does not explain goes to the network at once."""

    def __init__(self, model: ImageModel, max_interval: int) -> None:
        self._model = model
        self._max_interval = max_interval
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._last: tuple[_Keyframe, Array] | None = None  # with the latest frame's redness

    def labels(self, image: Image, border: Mask) -> Mask:
        """Non-zero on what the network finds. `border` is non-zero outside the scope's view."""
        small = cv2.resize(reduced(image, 2 * _SIZE[0]), _SIZE)
        inside = eroded(at_most(cv2.resize(border, _SIZE, interpolation=cv2.INTER_NEAREST_EXACT), 0), 1)
        redness = cv2.transform(small, _REDNESS)
        keyframe = self._followed(redness)
        if keyframe is None or (scores := _scores_from(keyframe, small, inside)) is None:
            scores = cv2.resize(self._model.scores(image)[0], _SIZE) - np.float32(self._model.threshold)
            keyframe = _Keyframe.of(small, inside, scores)
        self._last = keyframe, redness
        levels = cv2.addWeighted(scores, _LEVELS_PER_LOGIT, scores, 0, 127.5, dtype=cv2.CV_8U)  # quick to enlarge
        return cv2.threshold(cv2.resize(levels, size_of(image)), 127, 1, cv2.THRESH_BINARY)[1]

    def _followed(self, redness: Array) -> _Keyframe | None:
        """Step by step: flow straight to the keyframe soon loses a tool that moves."""
        if self._last is None or self._last[0].age + 1 >= self._max_interval:
            return None
        keyframe, before = self._last
        step = pixel_grid(_SIZE) + self._flow.calc(redness, before, None)  # type: ignore[call-overload]
        sources = sampled(keyframe.sources, step, borderMode=cv2.BORDER_REPLICATE)
        return replace(keyframe, sources=sources, age=keyframe.age + 1)


def _scores_from(keyframe: _Keyframe, image: Image, inside: Mask) -> Array | None:
    """Only the residual is carried. The frame's own colours put the outline right where the flow is a little off."""
    by_colour = _blurred(keyframe.colour_scores.take(colour_bins(image)))

    # The blur forgives glints, which flicker in every frame and are a pixel or two across.
    error = difference(_blurred(image), _blurred(keyframe.carried(keyframe.image)))
    tolerance = np.clip(_MISMATCH * cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[0], *_MISMATCH_RANGE)
    entering = inside & at_most(keyframe.carried(keyframe.inside), 254)
    mismatched = ~at_most(error, int(tolerance)) & inside & ~entering
    tools = ~at_most(keyframe.carried(keyframe.tools), 127)
    away = ~dilated(tools, _NEAR_PX)  # a moving tool uncovers tissue beside it
    # A solid patch may be the tip of a new tool, or the place that one has left.
    suspect = np.where(by_colour > _TISSUE_COLOUR, (mismatched | entering) & away, mismatched & tools)
    explained = (
        cv2.countNonZero(mismatched & away) <= _MAX_MISMATCHED_SHARE * mismatched.size
        and cv2.countNonZero(mismatched) <= _MAX_MISMATCHED_SHARE_WITH_TOOLS * mismatched.size
        and not cv2.countNonZero(eroded(suspect, _PATCH_RADIUS_PX))
    )
    return by_colour + keyframe.carried(keyframe.residual) if explained else None


def _blurred(image: Array) -> Array:
    return cv2.blur(image, (3, 3))
