"""SurgT's scores for one stereo box, tracked from one anchor frame."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Points
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.evaluation.metrics.tally import Score, Tally, padded_sum, sum_and_count

_MIN_IOU: Final = 0.1
_MAX_ERROR_MM: Final = 100
_FINAL_MISSES: Final = 10
_CURVE: Final = "eao_curve:"

StereoBoxes: TypeAlias = tuple[Box | None, ...]  # left and right, in the rectified frames


class Annotation(NamedTuple):
    visible: bool
    difficult: bool
    boxes: StereoBoxes = (None, None)

    @property
    def scored(self) -> bool:
        return self.visible and not self.difficult


class _Track:
    """One row of values per frame. Ten consecutive misses are a final failure, and their rows are dropped."""

    def __init__(self) -> None:
        self.successes = 0
        self.failed = False
        self.values: list[tuple[float, ...]] = []
        self._misses = 0

    def add(self, success: bool, *values: float) -> None:
        if self.failed:
            return
        self.values.append(values)
        self.successes += success
        self._misses = 0 if success else self._misses + 1
        if self._misses == _FINAL_MISSES:
            self.failed = True
            del self.values[-_FINAL_MISSES:]

    def sum_and_count(self, column: int) -> tuple[float, int]:
        return sum_and_count([row[column] for row in self.values if not math.isnan(row[column])])


class AnchorRun:
    """Accumulates one run's scores. `add` takes every frame after the one that initialised the tracker."""

    def __init__(self, disparity_to_depth: Array, keypoint: str) -> None:
        """The matrix is OpenCV's 4 x 4 Q, in millimetres. Runs of one `keypoint` count as one in the EAO."""
        self._disparity_to_depth = disparity_to_depth
        self._keypoint = keypoint
        self._in_2d, self._in_3d = _Track(), _Track()
        self._counted_frames = 0
        self._curve: list[float] = []  # NaN where a frame is ignored

    def add(self, truth: Annotation, predicted: StereoBoxes) -> None:
        running = not (self._in_2d.failed and self._in_3d.failed)
        if not truth.scored:
            self._curve.append(math.nan)
            invented = any(box is not None and true is None for box, true in zip(predicted, truth.boxes, strict=True))
            self._counted_frames += running and invented and not truth.difficult
            return

        self._counted_frames += 1
        overlaps, error_px, error_mm = self._compare(truth.boxes, predicted)
        if self._in_2d.failed:
            # The official toolkit writes a second zero until the 3D track fails too.
            self._curve += [0.0, 0.0] if running else [0.0]
        else:
            self._curve.append(np.nan_to_num(overlaps.mean()))
        self._in_2d.add(bool((overlaps > _MIN_IOU).all()), overlaps.mean(), error_px)
        self._in_3d.add(error_mm <= _MAX_ERROR_MM, error_mm)

    def tally(self) -> Tally:
        curve = np.array(self._curve)
        return Tally(
            {
                "accuracy": self._in_2d.sum_and_count(0),
                "error_2d_px": self._in_2d.sum_and_count(1),
                "error_3d_mm": self._in_3d.sum_and_count(0),
                "robustness_2d": (self._in_2d.successes, self._counted_frames),
                "robustness_3d": (self._in_3d.successes, self._counted_frames),
                _CURVE + self._keypoint: np.column_stack([np.nan_to_num(curve), np.isfinite(curve)]),
            }
        )

    def _compare(self, truth: StereoBoxes, predicted: StereoBoxes) -> tuple[Array, float, float]:
        """Each eye's IoU, the 2D error and the 3D error: NaN where there is none."""
        if None in predicted:
            return np.full(2, np.nan), math.nan, math.nan
        true, found = np.array(truth), np.array(predicted)
        error_px = np.linalg.norm(true[:, :2] - found[:, :2], axis=1).mean()
        error_mm = np.linalg.norm(self._position_mm(true[:, :2]) - self._position_mm(found[:, :2]))
        return overlaps_of(truth, predicted), float(error_px), float(error_mm)

    def _position_mm(self, centres: Points) -> Array:
        """From rectified centres (2 x 2, left first) to (x, y, z) in the rectified left camera's axes."""
        (left_x, left_y), (right_x, _) = centres + 0.5  # SurgT has pixel centres at half-integers
        if left_x <= right_x:
            return np.full(3, np.nan)
        position = self._disparity_to_depth @ (left_x, left_y, left_x - right_x, 1)
        return position[:3] / position[3]


def overlaps_of(truth: StereoBoxes, predicted: StereoBoxes) -> Array:
    """The intersection over the union in each eye; 0 without a prediction in both."""
    if None in predicted:
        return np.zeros(2)
    boxes = np.array([truth, predicted])
    centres, sizes = boxes[..., :2], boxes[..., 2:]
    shared = ((centres + sizes / 2).min(axis=0) - (centres - sizes / 2).max(axis=0)).clip(0).prod(axis=1)
    return shared / (sizes.prod(axis=2).sum(axis=0) - shared)


def box_from_corner(u: float, v: float, width: float, height: float) -> Box:
    """(u, v) is the box's top-left pixel. A `Box` holds its centre, with pixel centres on integers."""
    return Box(u + (width - 1) / 2, v + (height - 1) / 2, width, height)


def expected_average_overlap(tally: Tally, window: slice) -> float:
    """Position by position, average each keypoint's runs, then the keypoints; then average over the window."""
    pooled = np.zeros(0)
    for name in filter(lambda name: name.startswith(_CURVE), tally.rows):
        total, runs = tally[name].reshape(-1, 2).T
        pooled = padded_sum(pooled, np.column_stack([total / np.maximum(runs, 1) * (runs > 0), runs > 0]).ravel())
    total, keypoints = pooled.reshape(-1, 2)[window].T
    counted = keypoints > 0
    return float(np.mean(total[counted] / keypoints[counted])) if counted.any() else math.nan


def surgt_scores(window: slice) -> Sequence[Score]:
    return (
        Score("eao", "Stereo box overlap (EAO)", partial(expected_average_overlap, window=window), role="headline"),
        Score.mean_of("accuracy", "Box accuracy"),
        Score.mean_of("robustness_2d", "Robustness 2D"),
        Score.mean_of("robustness_3d", "Robustness 3D"),
        Score.mean_of("error_2d_px", "Box error 2D", "px"),
        Score.mean_of("error_3d_mm", "Box error 3D", "mm"),
    )
