"""A robust homography from point pairs."""

import math
from collections.abc import Callable
from typing import TypeAlias

import cv2
import numpy as np

from stitch_inferencer_ros.alignment.aligner import Alignment
from stitch_inferencer_ros.core.arrays import Array, Matrix, Points, Size
from stitch_inferencer_ros.core.geometry import centre_of, is_distorted, length, normalised
from stitch_inferencer_ros.kernels.homography import refined

MIN_INLIERS = 12
_STILLEST = 0.2  # a quantile
_DOUBTFUL, _PROVEN = 1.2, 2.4  # its motion, as a multiple of what the fit leaves unexplained


Fit: TypeAlias = Callable[[Points, Points, Size, float], Alignment | None]


def fit_similarity(current: Points, reference: Points, size: Size, tolerance_px: float) -> Alignment | None:
    """A quick fit to two N x 2 sets of frame pixels, good enough for a guess."""
    similarity = _similarity(current, reference, tolerance_px)
    return None if similarity is None else _checked(similarity, current, reference, size, tolerance_px)


def fit_homography(current: Points, reference: Points, size: Size, tolerance_px: float) -> Alignment | None:
    """Fit two N x 2 sets of frame pixels. None unless enough well-spread pairs agree on a plausible camera motion.

    A plain homography bends to deforming tissue and soon tears a panorama apart. This one is regularised towards
    a similarity, more strongly the larger the residuals are, so a rigid scene still gets the full homography.
    """
    if (similarity := _similarity(current, reference, tolerance_px)) is None:
        return None
    unit_px, (x, y) = max(size) / 2, (centre := centre_of(size))
    from_unit = np.array([[unit_px, 0, x], [0, unit_px, y], [0, 0, 1]])
    to_unit = np.array([[1, 0, -x], [0, 1, -y], [0, 0, unit_px]]) / unit_px
    pairs = (current - centre) / unit_px, (reference - centre) / unit_px
    fitted = refined(to_unit @ similarity @ from_unit, *pairs, tolerance_px / unit_px)
    return _checked(from_unit @ fitted @ to_unit, current, reference, size, tolerance_px)


def _similarity(current: Points, reference: Points, tolerance_px: float) -> Matrix | None:
    if len(current) < MIN_INLIERS:
        return None
    affine, _ = cv2.estimateAffinePartial2D(current, reference, ransacReprojThreshold=tolerance_px, maxIters=300)
    return None if affine is None or not np.isfinite(affine).all() else np.vstack([affine, [0, 0, 1]])


def _checked(
    current_to_reference: Matrix, current: Points, reference: Points, size: Size, tolerance_px: float
) -> Alignment | None:
    if is_distorted(current_to_reference, size, max_rotation_deg=180):
        return None
    errors_px = _errors_px(current_to_reference, current, reference)
    inliers = errors_px < tolerance_px
    if len(close_px := errors_px[inliers]) < MIN_INLIERS or _narrowest_spread_px(current[inliers]) < 0.02 * max(size):
        return None
    return Alignment(current_to_reference, len(current), len(close_px), math.sqrt(close_px @ close_px / len(close_px)))


def _errors_px(current_to_reference: Matrix, current: Points, reference: Points) -> Array:
    return length(cv2.perspectiveTransform(current[None].astype(float), current_to_reference)[0] - reference)


def held_back(fitted: Matrix, rest: Matrix, current: Points, reference: Points, noise_px: float) -> Matrix:
    """Between `rest`, which says that the scope has not moved, and a fit to two N x 2 sets of pixels.

    A scope moves all that it sees, and a pulled organ leaves some of it nearly in place. So the fit counts only as far
    as even the stillest part of the tissue has moved by more than the fit leaves unexplained.
    """
    moved, unexplained = (_errors_px(matrix, current, reference) for matrix in (rest, fitted))
    stillest = float(np.sort(moved)[int(_STILLEST * len(moved))])
    deformation = max(_median(unexplained) - noise_px, 1e-9)
    share = min(max((stillest / deformation - _DOUBTFUL) / (_PROVEN - _DOUBTFUL), 0), 1)
    return share * normalised(fitted) + (1 - share) * normalised(rest)


def _median(values: Array) -> float:
    return float(np.sort(values)[len(values) // 2])  # np.median is ten times slower on so few


def _narrowest_spread_px(points: Points) -> float:
    moments = cv2.calcCovarMatrix(points, np.empty(0), cv2.COVAR_NORMAL | cv2.COVAR_ROWS | cv2.COVAR_SCALE)[0]
    (xx, xy), (_, yy) = moments.tolist()
    return math.sqrt(max((xx + yy) / 2 - math.hypot((xx - yy) / 2, xy), 0))
