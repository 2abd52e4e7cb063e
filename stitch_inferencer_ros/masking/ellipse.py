"""A robust fit of the scope's circle, which non-square pixels turn into an upright ellipse."""

from typing import NamedTuple

import numpy as np

from stitch_inferencer_ros.arrays import Array, Points
from stitch_inferencer_ros.masking.rim import Rim

MIN_POINTS = 7
MAX_ASPECT = 2.1  # a side-by-side frame squeezes each eye to half its width
_DRAWS = np.random.default_rng(0).random((40, 4))  # fixed, so that a frame always gets the same border


class Ellipse(NamedTuple):
    centre: Points
    radii: Array
    on_rim: Array  # which of the rim's points lie on it
    support: int  # those points, less the ones that lie outside


def fit_ellipse(rim: Rim, tolerance_px: float) -> Ellipse | None:
    """None unless many of the rim's steps lie on one ellipse, with little of the picture outside it."""
    steps = np.count_nonzero(rim.is_step)
    if steps < MIN_POINTS:
        return None
    best = _consensus(rim, tolerance_px, unknowns=3)
    # A circle is the safer guess where dark tissue hides part of the rim, so an ellipse must be clearly better.
    if best is None or best.support < 0.85 * steps:
        stretched = _consensus(rim, tolerance_px, unknowns=4)
        if stretched and (best is None or stretched.support > 1.15 * best.support + 2):
            return stretched
    return best


def _consensus(rim: Rim, tolerance_px: float, unknowns: int) -> Ellipse | None:
    """RANSAC on x² + y² = a + bx + cy + d(x² - y²). With three unknowns, d is 0: a circle."""
    origin = rim.points.mean(axis=0)
    unit_px = np.abs(rim.points - origin).max()
    x, y = (rim.points - origin).T / unit_px
    terms = np.column_stack([np.ones_like(x), x, y, x * x - y * y])[:, :unknowns]
    squares = x * x + y * y

    def fitted(weights: Array) -> Array:
        normal = (weights[:, None] * terms.T) @ terms + 1e-12 * np.eye(unknowns)
        return np.linalg.solve(normal, ((weights * squares) @ terms)[..., None])[..., 0]

    def judged(fits: Array) -> tuple[Array, Array]:
        # Near the curve, the equation's residual is the distance times the diameter.
        diameter = np.sqrt(np.abs(4 * fits[:, :1] + fits[:, 1:2] ** 2 + fits[:, 2:3] ** 2))
        residual, tolerance = squares - fits @ terms.T, diameter * (tolerance_px / unit_px)
        on_rim = (np.abs(residual) < tolerance) & rim.is_step
        return on_rim, on_rim.sum(axis=1) - (residual > 3 * tolerance).sum(axis=1)

    steps = np.flatnonzero(rim.is_step)
    drawn = np.zeros((len(_DRAWS), len(x)))
    np.put_along_axis(drawn, steps[(_DRAWS[:, :unknowns] * len(steps)).astype(int)], 1, axis=1)
    on_rim, support = judged(fitted(drawn))
    for _ in range(2):
        fit = fitted(on_rim[[support.argmax()]])
        on_rim, support = judged(fit)

    a, b, c, d = (*fit[0], 0.0)[:4]
    if support[0] < max(MIN_POINTS, on_rim.sum() / 2) or abs(d) > (MAX_ASPECT**2 - 1) / (MAX_ASPECT**2 + 1):
        return None
    stretch = np.array([1 - d, 1 + d])
    centre = np.array([b, c]) / (2 * stretch)
    radii = np.sqrt((a + stretch @ centre**2) / stretch)
    return Ellipse(origin + unit_px * centre, unit_px * radii, on_rim[0], int(support[0]))
