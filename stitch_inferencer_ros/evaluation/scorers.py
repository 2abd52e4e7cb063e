"""Scores a pipeline's results against the ground truth: labels, points and stereo boxes."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from stitch_inferencer_ros.core.arrays import Array
from stitch_inferencer_ros.core.frames import BORDER
from stitch_inferencer_ros.core.targets import Box, Target, TargetState
from stitch_inferencer_ros.evaluation.metrics.dice import (
    BACKGROUND,
    count_overlap,
    dice_tally,
    macro_dice,
    scored_pixels,
)
from stitch_inferencer_ros.evaluation.metrics.points import nearest_of, point_tally
from stitch_inferencer_ros.evaluation.metrics.surgt import AnchorRun, overlaps_of
from stitch_inferencer_ros.evaluation.metrics.tally import Tally
from stitch_inferencer_ros.evaluation.pictures import draw_boxes, draw_errors, draw_points
from stitch_inferencer_ros.evaluation.study import DatasetItem, ItemScore
from stitch_inferencer_ros.pipeline import Result
from stitch_inferencer_ros.segmentation.segmenter import UNLABELLED, Segmenter


@dataclass
class LabelScorer:
    """Runs the segmenter itself, since only the labelled frames need it."""

    segmenter: Segmenter
    tool_classes: Collection[int]
    sees_under_tools: bool = False  # the ground truth labels the tissue under the tool mask
    fold_of_frame: Mapping[str, int] = field(default_factory=dict)
    measure = "Dice"

    def score(self, item: DatasetItem, results: Sequence[Result]) -> ItemScore | None:
        if item.labels is None:
            return None
        frame, truth = item.frames[0], item.labels
        answer = self.segmenter(results[0].view)
        # Outside the scope's field, the truth is background although the panorama may correctly show an organ.
        no_picture = (results[0].view.mask == BORDER) & (truth == BACKGROUND)
        labelled = scored_pixels(truth, self.tool_classes) & ~no_picture
        hidden = (
            frame.tool_mask > 0 if self.sees_under_tools and frame.tool_mask is not None else np.zeros_like(labelled)
        )
        tally = dice_tally(truth, answer, labelled & ~hidden)
        tally += Tally({"hidden_dice": count_overlap(truth, answer, labelled & hidden)})
        if fold := self.fold_of_frame.get(frame.name):
            tally += Tally({f"dice_fold_{fold}": tally["dice"]})
        quality = macro_dice(Tally({"dice": count_overlap(truth, answer, labelled)}))
        # Leaving the background unlabelled costs no Dice, so it is not drawn as an error.
        wrong = labelled & (np.where(answer == UNLABELLED, BACKGROUND, answer) != truth)
        return ItemScore(tally, quality, partial(draw_errors, frame.image, wrong))


class PointScorer:
    """A lost point is scored at its last known position, so losing it cannot improve the score."""

    measure = "Point accuracy"

    def __init__(self, start: Sequence[Box], *, paired: bool = True) -> None:
        """If `paired`, true points are in the targets' order. Otherwise each target is compared with the nearest."""
        self._known = np.array(start)[:, :2]
        self._paired = paired

    def score(self, item: DatasetItem, results: Sequence[Result]) -> ItemScore | None:
        positions = np.array([(target.x, target.y) for target in results[0].targets])
        self._known = np.where(np.isnan(positions), self._known, positions)
        if item.points is None:
            return None
        truth = item.points if self._paired else nearest_of(item.points, self._known)
        labelled = np.isfinite(truth[:, 0])
        truth, answers = truth[labelled], self._known[labelled]
        tally = point_tally(np.linalg.norm(answers - truth, axis=1))
        draw = partial(draw_points, item.frames[0].image, truth, answers)
        return ItemScore(tally, tally.mean("delta_avg"), draw, self._known)


class StereoBoxScorer:
    """SurgT's protocol. The box keeps its first size, as in the paper."""

    measure = "Box overlap"

    def __init__(self, start: Sequence[Box], disparity_to_depth: Array, keypoint: str) -> None:
        self._start = start
        self._run = AnchorRun(disparity_to_depth, keypoint)

    def score(self, item: DatasetItem, results: Sequence[Result]) -> ItemScore | None:
        if item.boxes is None:
            return None
        answers = tuple(_box_of(result.targets[0], start) for result, start in zip(results, self._start, strict=True))
        self._run.add(item.boxes, answers)
        quality = overlaps_of(item.boxes.boxes, answers).mean() if item.boxes.scored else math.nan
        tally = self._run.tally() if item.last else Tally()  # a later failure changes the earlier frames' scores
        return ItemScore(tally, quality, partial(draw_boxes, item.frames[0].image, item.boxes.boxes, answers))


def _box_of(target: Target, start: Box) -> Box | None:
    in_view = target.state in (TargetState.VISIBLE, TargetState.OCCLUDED)
    return start._replace(x=target.x, y=target.y) if in_view else None
