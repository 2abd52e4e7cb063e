"""A robust fit of the scope's circle, which non-square pixels turn into an upright ellipse."""

from typing import NamedTuple

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Points
from stitch_inferencer_ros.masking.rim import Rim

MIN_POINTS = 6
MAX_ASPECT = 2.1  # a side-by-side frame squeezes each eye to half its width
_RIDGE = 1e-12 * np.eye(4)  # a draw may repeat a point, or have three in line
_DRAWS = {  # fixed, so that a frame always gets the same border
    unknowns: np.random.default_rng(0).random((draws, unknowns)) for unknowns, draws in ((3, 32), (4, 64))
}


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
    unit_px = rim.points.max() + 1
    x, y = rim.points.T / unit_px
    squares = x * x + y * y
    terms = np.array([np.ones(len(x)), x, y, x * x - y * y][:unknowns])

    def fitted(groups: Array) -> Array:
        """Least squares, for each row of point indices."""
        equations = terms.T[groups]
        transposed = equations.swapaxes(1, 2)
        normal = transposed @ equations + _RIDGE[:unknowns, :unknowns]
        return np.linalg.solve(normal, transposed @ squares[groups, None])[..., 0]

    def judged(fits: Array) -> tuple[Array, Array]:
        # Near the curve, the equation's residual is the distance times the diameter.
        a, b, c = fits.T[:3]
        tolerance = np.sqrt(np.abs(4 * a + b * b + c * c))[:, None] * (tolerance_px / unit_px)
        residual = squares - fits @ terms
        on_rim = (np.abs(residual) < tolerance) & rim.is_step
        return on_rim, on_rim.sum(axis=1) - (residual > 3 * tolerance).sum(axis=1)

    steps = rim.is_step.nonzero()[0]
    on_rim, support = judged(fitted(steps[(_DRAWS[unknowns] * len(steps)).astype(int)]))
    for _ in range(3):
        members = on_rim[support.argmax()].nonzero()[0]
        fit = fitted(members[None])
        on_rim, support = judged(fit)
        if np.count_nonzero(on_rim) <= len(members) + 1:
            break

    a, b, c, d = (*fit[0], 0.0)[:4]
    if support[0] < max(MIN_POINTS + unknowns - 3, on_rim.sum() / 2) or abs(d) > (MAX_ASPECT**2 - 1) / (
        MAX_ASPECT**2 + 1
    ):
        return None
    x0, y0 = b / (2 - 2 * d), c / (2 + 2 * d)
    size = abs(a + (1 - d) * x0**2 + (1 + d) * y0**2)
    radii = np.sqrt([size / (1 - d), size / (1 + d)])
    return Ellipse(unit_px * np.array([x0, y0]), unit_px * radii, on_rim[0], int(support[0]))
