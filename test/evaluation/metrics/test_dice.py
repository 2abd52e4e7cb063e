import math

import numpy as np
import pytest

from stitch_inferencer_ros.evaluation.metrics.dice import dice_tally, macro_dice, scored_pixels


def tally_of(truth, prediction, tools=()):
    truth, prediction = np.array(truth, np.uint8, ndmin=2), np.array(prediction, np.uint8, ndmin=2)
    return dice_tally(truth, prediction, scored_pixels(truth, tools))


def test_the_worked_example():
    tally = tally_of([5, 5, 5, 6, 6, 10, 0, 0], [5, 5, 6, 6, 6, 5, 5, 0], tools=[10])
    assert macro_dice(tally) == pytest.approx(0.7333, abs=1e-4)


def test_pixels_are_pooled_over_frames_before_classes_are_averaged():
    pooled = tally_of([1] * 9, [1] * 9) + tally_of([1, 2], [2, 2])
    assert macro_dice(pooled) == pytest.approx((18 / 19 + 2 / 3) / 2)


def test_an_unlabelled_truth_is_ignored_but_an_unlabelled_answer_is_a_miss():
    assert macro_dice(tally_of([1, 255], [1, 1])) == 1
    assert macro_dice(tally_of([1, 1], [1, 255])) == pytest.approx(2 / 3)


def test_only_classes_of_the_truth_are_averaged():
    assert macro_dice(tally_of([1, 0], [1, 2])) == 1
    assert math.isnan(macro_dice(tally_of([0, 0], [0, 1])))


@pytest.mark.parametrize(("x", "y", "outside"), [(49, 15, False), (51, 15, True), (30, 24, False), (30, 26, True)])
def test_the_periphery_begins_at_two_thirds_of_the_half_axes(x, y, outside):
    truth, prediction = np.ones((30, 60)), np.ones((30, 60))
    prediction[y, x] = 0
    assert (macro_dice(tally_of(truth, prediction), "peri_dice") < 1) == outside
