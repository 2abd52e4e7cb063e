import numpy as np
import pytest

from stitch_inferencer_ros.evaluation.metrics.surgt import (
    AnchorRun,
    Annotation,
    box_from_corner,
    expected_average_overlap,
    surgt_scores,
)

Q = np.array([[1, 0, 0, -400], [0, 1, 0, -500], [0, 0, 0, 300], [0, 0, 0.2, 0]])
NOTHING = (None, None)


def shifted(by_px):
    return box_from_corner(390 + by_px, 490, 20, 20), box_from_corner(350 + by_px, 490, 20, 20)


EXACT = shifted(0)
SEEN, HIDDEN, DIFFICULT = Annotation(True, False, EXACT), Annotation(False, False), Annotation(True, True, EXACT)


def tally_of(frames, keypoint="one"):
    run = AnchorRun(Q, keypoint)
    for truth, prediction in frames:
        run.add(truth, prediction)
    return run.tally()


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (
            [(SEEN, EXACT), (SEEN, shifted(10)), (HIDDEN, EXACT), (DIFFICULT, EXACT), (SEEN, NOTHING)],
            [0.4444, 0.6667, 0.5, 0.5, 5, 0.625],
        ),
        ([(SEEN, EXACT)] * 2 + [(SEEN, shifted(40))] * 13, [0.1111, 1, 0.1333, 1, 0, 4.3333]),
        ([(SEEN, EXACT)] * 2 + [(SEEN, NOTHING)] * 13, [0.1333, 1, 0.1333, 0.1333, 0, 0]),
    ],
)
def test_the_worked_examples(frames, expected):
    """EAO, accuracy, robustness in 2D and 3D, error in 2D and 3D."""
    assert [score.of(tally_of(frames)) for score in surgt_scores(slice(None))] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("misses", "robustness"), [(9, 1 / 10), (10, 0)])
def test_the_tenth_miss_in_a_row_is_final(misses, robustness):
    assert tally_of([(SEEN, NOTHING)] * misses + [(SEEN, EXACT)]).mean("robustness_2d") == robustness


def test_boxes_that_meet_behind_the_camera_are_a_miss_in_3d():
    assert tally_of([(SEEN, EXACT[::-1])]).mean("robustness_3d") == 0


def test_a_keypoint_counts_once_in_the_eao_however_many_anchors_it_has():
    good, bad = tally_of([(SEEN, EXACT)], "good"), tally_of([(SEEN, NOTHING)], "bad")
    assert expected_average_overlap(good + good + good + bad, slice(None)) == 0.5
    assert expected_average_overlap(good + bad - bad, slice(None)) == 1


def test_the_eao_is_over_its_window():
    tally = tally_of([(SEEN, NOTHING), (SEEN, EXACT), (SEEN, shifted(10)), (SEEN, NOTHING)])
    assert expected_average_overlap(tally, slice(1, 3)) == pytest.approx(2 / 3)
