"""How the light on the remembered tissue has changed since it was stored."""

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Points, Size, size_of
from stitch_inferencer_ros.core.geometry import Rect
from stitch_inferencer_ros.core.imaging import eroded, sampled
from stitch_inferencer_ros.panorama.field import Field, fade, spread

_MAX_LOG_GAIN = 0.68  # just under a factor of two
_RELAXATION = 0.2
_SMOOTHING = 0.05
_OUTLYING_CHANGE = 0.05
_SATURATED = 250
_DARK = 4  # added to every colour, so that noise in the dark is no change of light


class LocalColours:
    """A reduced frame, averaged around each pixel."""

    def __init__(self, image: Image, tissue: Mask) -> None:
        self.size = size_of(image)
        unsaturated = cv2.inRange(image, (0, 0, 0), (_SATURATED,) * 3)
        self._means = [cv2.boxFilter(values, cv2.CV_32F, (3, 3)) for values in (image, tissue, unsaturated)]

    def at(self, points: Points) -> tuple[Array, Array, Array]:
        """At h x w x 2 points: the log of the colour, whether all is tissue, and a weight that is low in highlights."""
        colour, tissue, unsaturated = (sampled(mean, points) for mean in self._means)
        return np.log(colour + _DARK), tissue > 254, np.maximum((unsaturated / 255) ** 4, 0.01)


class Lighting:
    """The tissue looks `gain` times as bright as its stored pixels.

    Each node also keeps the colour that it should have now. Where it is live, the difference to its real colour is the
    change of light, which hidden nodes take from their surroundings. The 8-bit pixels stay out of this loop: their
    rounding would add up frame after frame.
    """

    def __init__(self, size: Size) -> None:
        self.log_gain = Field(size, 3)
        self.expected = Field(size, 4)  # the log of the colour, and 1 where that is known

    def update(self, window: Rect, colours: LocalColours, in_image: Points, stored: bool) -> None:
        """`in_image` says where each node of the window lies in the reduced frame."""
        log_gain, expected = self.log_gain.values[window.slices], self.expected.values[window.slices]
        colour, live, unsaturated = colours.at(in_image)
        weight = live * unsaturated * (expected[..., 3] > 0.99)
        if weight.sum() >= 8:
            change = _smooth_change(colour - expected[..., :3], weight) * fade(window.size, 4)
            change = (log_gain + change).clip(-_MAX_LOG_GAIN, _MAX_LOG_GAIN) - log_gain
            log_gain += change
            expected[..., :3] += change
        if stored:
            np.copyto(expected, np.dstack([colour, np.ones_like(weight)]), where=live[..., None])
            # Where every pixel is about to be replaced, the gain can return to 1, so that none is ever clipped.
            log_gain *= (1 - np.float32(_RELAXATION) * eroded(live.view(np.uint8), 1))[..., None]


def _smooth_change(change: Array, weight: Array) -> Array:
    """The light's colour changes everywhere alike. Its brightness is a plane, which carries the fall-off under tools,
    and an interpolated residual.
    """
    brightness = cv2.transform(change, np.full((1, 3), 1 / 3))
    rows, columns = np.nonzero(weight)
    seen = brightness[rows, columns]
    # A large change in one place is no change of light: the tissue has slid, or something has come in front of it.
    weight = weight / (1 + ((brightness - np.sort(seen)[len(seen) // 2]) / _OUTLYING_CHANGE) ** 2)
    weights = weight[rows, columns]
    tint = weights @ (change[rows, columns] - seen[:, None]) / weights.sum()
    x, y = (
        (np.arange(n).clip(live.min(), live.max()) / n).astype(np.float32)
        for n, live in zip(size_of(weight), (columns, rows), strict=True)
    )
    basis = np.column_stack([np.ones(len(rows)), x[columns], y[rows]])
    weighted = basis.T * weights
    slopes_prior = np.diag([0, 0.25, 0.25])
    _, slope_x, slope_y = np.linalg.solve(weighted @ basis + slopes_prior, weighted @ seen).tolist()
    slope = slope_x * x + slope_y * y[:, None]
    return (slope + spread((brightness - slope) * weight, weight, _SMOOTHING))[..., None] + tint.astype(np.float32)
