"""How much of what drawn tools hid comes back: in the picture, in a segmenter's labels and in a tracker's points."""

import math
from dataclasses import replace
from functools import partial
from typing import Final

from stitch_inferencer_ros.core.arrays import Array
from stitch_inferencer_ros.evaluation.metrics.dice import BACKGROUND
from stitch_inferencer_ros.evaluation.metrics.points import POINT_SCORES
from stitch_inferencer_ros.evaluation.metrics.tally import Score, Tally, sum_and_count

TOLERANCE_LEVELS: Final = 16  # of 255, in the channel that differs most


def picture_tally(errors_levels: Array) -> Tally:
    recovered = errors_levels <= TOLERANCE_LEVELS
    return Tally({"picture_recovered": sum_and_count(recovered), "picture_error": sum_and_count(errors_levels)})


def pooled_dice(tally: Tally, row: str = "dice") -> float:
    """Over the pixels of all classes but the background. A mean by class would weigh the model's stray specks."""
    agreed, true, predicted = tally[row].reshape(-1, 3)[BACKGROUND + 1 :].sum(axis=0)
    return float(agreed / (true + predicted)) if true else math.nan


PICTURE_RECOVERED: Final = Score.mean_of("picture_recovered", "Picture recovered", role="headline")
PICTURE_ERROR: Final = Score.mean_of("picture_error", "Mean picture error", "levels")
LABELS_RECOVERED: Final = Score("labels_recovered", "Labels recovered (Dice)", pooled_dice, role="headline")
LABELS_KEPT: Final = Score("labels_kept", "Labels kept elsewhere (Dice)", partial(pooled_dice, row="kept"))
POINTS_RECOVERED: Final = replace(POINT_SCORES[0], title="Points recovered (delta-avg)")
POINT_ERROR: Final = POINT_SCORES[1]
