import numpy as np
import pytest

from stitch_inferencer_ros.evaluation.metrics.points import POINT_SCORES, nearest_of, point_tally


def test_the_worked_example():
    truth = np.array([(100, 100), (200, 200)])
    predictions = np.array([(104, 100), (100, 110), (230, 240), (400, 200)])
    distances_px = np.linalg.norm(predictions - nearest_of(truth, predictions), axis=1)
    pooled = point_tally(distances_px[:1]) + point_tally(distances_px[1:])
    assert [score.of(pooled) for score in POINT_SCORES] == pytest.approx([0.45, 66])
