"""Dice as CholecSeg8k's users compute it: pixels are pooled over all frames, then classes are averaged."""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache, partial
from typing import Final

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask, Size, size_of
from stitch_inferencer_ros.core.geometry import centre_of
from stitch_inferencer_ros.evaluation.metrics.tally import Score, Tally
from stitch_inferencer_ros.segmentation.segmenter import UNLABELLED

BACKGROUND: Final = 0
_CENTRE_SHARE: Final = 2 / 3  # of the frame's half-axes; the periphery lies outside this ellipse


def scored_pixels(truth: Mask, tool_classes: Collection[int]) -> Array:
    """Stitching removes tools, so pixels labelled as a tool are ignored in every arm."""
    return ~np.isin(truth, [*tool_classes, UNLABELLED])


def count_overlap(truth: Mask, prediction: Mask, where: Array) -> Array:
    """Classes x 3 pixel counts within `where`: twice the intersection, the truth and the prediction."""
    true, predicted = truth[where], prediction[where]
    agreed, in_truth, in_prediction = (
        np.bincount(labels, minlength=256)[:UNLABELLED] for labels in (true[true == predicted], true, predicted)
    )
    counts = np.column_stack([2 * agreed, in_truth, in_prediction])
    return counts[: np.flatnonzero(counts.any(axis=1)).max(initial=0) + 1]


def dice_tally(truth: Mask, prediction: Mask, scored: Array) -> Tally:
    return Tally(
        {
            "dice": count_overlap(truth, prediction, scored),
            "peri_dice": count_overlap(truth, prediction, scored & _periphery(size_of(truth))),
        }
    )


def macro_dice(tally: Tally, row: str = "dice") -> float:
    """The mean over the classes present in the truth, without the background."""
    present = [dice for index, dice in _dice_by_class(tally, row).items() if index != BACKGROUND]
    return float(np.mean(present)) if present else math.nan


def dice_scores(class_names: Sequence[str]) -> list[Score]:
    return [
        Score("dice", "Dice", macro_dice, role="headline"),
        Score("hidden_dice", "Dice under tools", partial(macro_dice, row="hidden_dice"), role="headline"),
        Score("peri_dice", "Peri-Dice", partial(macro_dice, row="peri_dice")),
        *class_scores(class_names),
    ]


def class_scores(class_names: Sequence[str]) -> list[Score]:
    return [
        Score(f"dice_class_{index}", name, partial(_class_dice, index=index), role="class")
        for index, name in enumerate(class_names)
        if index != BACKGROUND
    ]


def _class_dice(tally: Tally, index: int) -> float:
    return _dice_by_class(tally, "dice").get(index, math.nan)


def _dice_by_class(tally: Tally, row: str) -> dict[int, float]:
    counts = tally[row].reshape(-1, 3).tolist()
    return {index: agreed / (true + predicted) for index, (agreed, true, predicted) in enumerate(counts) if true}


@lru_cache(maxsize=2)
def _periphery(size: Size) -> Array:
    rows, columns = np.ogrid[: size[1], : size[0]]
    centre_x, centre_y = centre_of(size)
    return np.hypot((columns - centre_x) / (size[0] / 2), (rows - centre_y) / (size[1] / 2)) > _CENTRE_SHARE
