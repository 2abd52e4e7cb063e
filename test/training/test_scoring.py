import numpy as np
import pytest

torch = pytest.importorskip("torch")

from stitch_inferencer_ros.training.scoring import class_scores, loss_of, pooled_dice  # noqa: E402


def test_dice_pools_pixels_and_skips_the_background_and_the_unlabelled():
    truths = np.array([[1, 1, 1, 2], [2, 255, 0, 0]], np.uint8)
    predictions = np.array([[1, 1, 2, 2], [2, 1, 1, 0]], np.uint8)
    assert pooled_dice(predictions, truths, classes=4) == pytest.approx((4 / 6 + 4 / 5) / 2)
    assert pooled_dice(predictions, np.zeros_like(truths), classes=4) is None


def test_the_loss_vanishes_for_right_scores_whatever_they_say_of_the_unlabelled():
    labels = torch.tensor([[[0, 1, 255]]], dtype=torch.uint8).repeat(1, 500, 1)
    right = torch.tensor([[[[-20.0, 20, 20]]]]).repeat(1, 1, 500, 1)
    assert loss_of(class_scores(right, labels), labels) < 0.01
    assert loss_of(class_scores(-right, labels), labels) > 10
