"""STIR's scores for tracked points."""

from typing import Final

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Points
from stitch_inferencer_ros.evaluation.metrics.tally import Score, Tally, sum_and_count

_THRESHOLDS_PX: Final = (4, 8, 16, 32, 64)

POINT_SCORES: Final = (
    Score.mean_of("delta_avg", "Point accuracy (delta-avg)", role="headline"),
    Score.mean_of("point_error_px", "Mean point error", "px"),
)


def nearest_of(truth: Points, predictions: Points) -> Points:
    """For each of N x 2 predictions, the nearest of M x 2 true points: STIR gives no correspondences."""
    return truth[np.linalg.norm(predictions[:, None] - truth[None], axis=2).argmin(axis=1)]


def point_tally(distances_px: Array) -> Tally:
    within = distances_px[:, None] <= _THRESHOLDS_PX
    return Tally({"delta_avg": sum_and_count(within), "point_error_px": sum_and_count(distances_px)})
