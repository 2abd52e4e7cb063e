"""A frame that the mask network has seen, and what its scores say about a later one."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Points
from stitch_inferencer_ros.core.imaging import COLOUR_BINS, at_most, colour_bins, difference, dilated, eroded, sampled

_SURE = 6.0  # a logit; any beyond it says no more about a colour
_COLOUR_WEIGHT = 1.2
_PRIOR_PIXELS = 10  # undecided ones in every colour, so that a rare colour says little
_TISSUE_COLOUR = -0.85 * _COLOUR_WEIGHT * _SURE
_MISMATCH = 0.3  # of the mean grey level, in any channel
_MISMATCH_RANGE = (8, 28)  # in grey levels: above noise, and below a tool's contrast
_MAX_MISMATCHED_SHARE, _MAX_MISMATCHED_SHARE_WITH_TOOLS = 0.02, 0.08
_NEAR_PX, _PATCH_RADIUS_PX = 4, 2
_PATCH_PIXELS = 16  # in the cores of solid patches, for each step of the misfit


class Carried(NamedTuple):
    scores: Array
    misfit: float  # from 1 on, the scored frame does not explain the frame


@dataclass(frozen=True, eq=False)
class ScoredFrame:
    """Its logits are split into what the colours explain, and the rest. All layers are of one small size."""

    image: Image
    inside: Mask  # the scope's view
    scores: Array
    colour_scores: Array  # for each colour bin
    residual: Array

    @classmethod
    def of(cls, image: Image, inside: Mask, scores: Array) -> "ScoredFrame":
        bins = colour_bins(image)
        sums = np.bincount(bins.ravel(), scores.clip(-_SURE, _SURE).ravel(), COLOUR_BINS)
        counts = np.bincount(bins.ravel(), minlength=COLOUR_BINS)
        colour_scores = (_COLOUR_WEIGHT * sums / (counts + _PRIOR_PIXELS)).astype(np.float32)
        return cls(image, inside, scores, colour_scores, scores - _blurred(colour_scores.take(bins)))

    def carried_to(self, image: Image, inside: Mask, sources: Points) -> Carried:
        """`sources` says where in the keyframe each pixel comes from.

        Only the residual is carried. The frame's own colours put the outline right where the flow is a little off.
        """
        expected, seen, scores, residual = (
            sampled(layer, sources, borderMode=cv2.BORDER_REPLICATE)
            for layer in (self.image, self.inside, self.scores, self.residual)
        )
        by_colour = _blurred(self.colour_scores.take(colour_bins(image)))
        tools, entering = (scores > 0) * np.uint8(255), inside & at_most(seen, 254)
        mismatched: Mask = _mismatched(image, expected) & inside & ~entering
        away = ~dilated(tools, _NEAR_PX)  # a moving tool uncovers tissue beside it
        elsewhere: Mask = mismatched & away
        # A solid patch may be the tip of a new tool, or the place that one has left.
        suspect = np.where(by_colour > _TISSUE_COLOUR, (mismatched | entering) & away, mismatched & tools)
        cores = cv2.countNonZero(eroded(suspect, _PATCH_RADIUS_PX))
        misfit = max(
            cv2.countNonZero(elsewhere) / mismatched.size / _MAX_MISMATCHED_SHARE,
            cv2.countNonZero(mismatched) / mismatched.size / _MAX_MISMATCHED_SHARE_WITH_TOOLS,
            1 + cores / _PATCH_PIXELS if cores else 0,
        )
        return Carried(by_colour + residual, misfit)


def _mismatched(image: Image, expected: Image) -> Mask:
    """The blur forgives glints, which flicker in every frame and are a pixel or two across."""
    tolerance = np.clip(_MISMATCH * cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[0], *_MISMATCH_RANGE)
    return ~at_most(difference(_blurred(image), _blurred(expected)), int(tolerance))


def _blurred(image: Array) -> Array:
    return cv2.blur(image, (3, 3))
