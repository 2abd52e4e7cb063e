"""The paper's fit: a direct linear transform in which each match counts by its confidence."""

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Matrix, Points

MIN_MATCHES = 4
RANK_TOLERANCE = 1e-9


def weighted_dlt(source: Points, target: Points, weights: Array) -> Matrix | None:
    """`source_to_target` from two N x 2 sets of points and N weights. None if it is degenerate, as on a line."""
    if len(source) < MIN_MATCHES:
        return None
    source_to_unit, a = _normalised(source, weights)
    target_to_unit, b = _normalised(target, weights)
    zeros = np.zeros_like(a)
    first = np.concatenate([zeros, -a, b[1] * a])  # each match gives two equations; here they are columns
    second = np.concatenate([a, zeros, -b[0] * a])
    strengths, vectors = np.linalg.eigh((first * weights) @ first.T + (second * weights) @ second.T)
    unit_to_unit = vectors[:, 0].reshape(3, 3)
    if strengths[1] <= RANK_TOLERANCE * strengths[-1] or abs(np.linalg.det(unit_to_unit)) <= RANK_TOLERANCE:
        return None
    matrix = np.linalg.inv(target_to_unit) @ unit_to_unit @ source_to_unit
    return matrix / matrix[2, 2] if matrix[2, 2] else None


def _normalised(points: Points, weights: Array) -> tuple[Matrix, Array]:
    """Hartley's conditioning, and the points after it, 3 x N: centred, at a mean distance of the root of two."""
    homogeneous = np.ones((3, len(points)))
    homogeneous[:2] = points.T
    shares = weights / weights.sum()
    x, y, _ = homogeneous @ shares
    spread = np.sqrt((homogeneous[0] - x) ** 2 + (homogeneous[1] - y) ** 2) @ shares
    scale = np.sqrt(2) / max(spread, 1e-6)
    to_unit = np.array([[scale, 0, -scale * x], [0, scale, -scale * y], [0, 0, 1]])
    return to_unit, to_unit @ homogeneous
