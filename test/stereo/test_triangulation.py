from dataclasses import replace

import numpy as np
import pytest

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Target, TargetState
from stitch_inferencer_ros.phantom import LEFT, RIGHT, StereoPhantom
from stitch_inferencer_ros.stereo.triangulation import EyeFrame, Triangulator
from support.stereo import grid_of_points, rig_of

VISIBLE, OCCLUDED, OUT_OF_VIEW, LOST = TargetState
PHANTOM = StereoPhantom((320, 240), tools=False)
POINT = grid_of_points(PHANTOM.size)[5:6]
BLACK = np.zeros((240, 320, 3), np.uint8)


def eye_frame(index, eye, image=BLACK, shift=(0, 0), state=VISIBLE, unseen_s=0.0):
    """What a perfect tracker would say, but for `shift`. The right eye is 10 ms late."""
    x, y = PHANTOM.track(POINT, index, eye=eye)[0] + shift
    stamp_ns = round(index * 1e9 / 30) + 10_000_000 * eye
    return EyeFrame(stamp_ns, image, (Target(7, x, y, 0, 0, state, unseen_s),))


def error_m(target, index):
    return np.linalg.norm(target.position_m - PHANTOM.positions_m(POINT, index)[0])


@pytest.fixture
def triangulate():
    return Triangulator(rig_of(PHANTOM))


def test_the_scopes_motion_between_the_two_exposures_is_taken_out(triangulate):
    [first], [second] = (triangulate(eye_frame(index, LEFT), eye_frame(index, RIGHT)) for index in (0, 1))
    assert error_m(first, 0) > 0.0005  # its speed is not known yet
    assert error_m(second, 1) < 0.00002
    assert (second.id, second.state) == (7, VISIBLE)
    assert second.reprojection_error_px < 0.01


def test_a_right_tracker_that_has_slipped_does_not_bend_the_depth(triangulate):
    for index in range(3):
        left, right = (eye.image for eye in PHANTOM.frame(index))
        [target] = triangulate(eye_frame(index, LEFT, left), eye_frame(index, RIGHT, right, shift=(6, -2)))
    assert error_m(target, 2) < 0.002  # the slip alone would be 25 mm


def test_eyes_that_disagree_show_in_the_error_and_in_sigma(triangulate):
    [agreed], [apart] = (triangulate(eye_frame(0, LEFT), eye_frame(0, RIGHT, shift=(0, y))) for y in (0, 3))
    assert apart.reprojection_error_px == pytest.approx(3, abs=0.4)
    assert apart.sigma_m > 5 * agreed.sigma_m


def test_sigma_grows_while_either_eye_cannot_see_it_and_falls_when_both_do(triangulate):
    def pair(index):
        left = {"state": OCCLUDED, "unseen_s": (index - 1) / 30} if 1 < index <= 10 else {}
        right = {"state": OCCLUDED, "unseen_s": (index - 10) / 30} if 10 < index < 20 else {}
        return eye_frame(index, LEFT, **left), eye_frame(index, RIGHT, **right)

    _, *hidden, seen = (triangulate(*pair(index))[0] for index in range(1, 21))

    assert (np.diff([target.sigma_m for target in hidden]) > 0).all()
    assert hidden[-1].unseen_s == pytest.approx(18 / 30)
    assert seen.sigma_m < hidden[-1].sigma_m / 2
    assert seen.unseen_s == 0


@pytest.mark.parametrize(
    ("left", "right", "worse"),
    [(VISIBLE, OCCLUDED, OCCLUDED), (OUT_OF_VIEW, OCCLUDED, OUT_OF_VIEW), (VISIBLE, LOST, LOST), (LOST, VISIBLE, LOST)],
)
def test_the_worse_eye_sets_the_state_and_only_lost_is_nan(triangulate, left, right, worse):
    [target] = triangulate(eye_frame(0, LEFT, state=left), eye_frame(0, RIGHT, state=right))
    assert target.state == worse
    assert np.isnan(target.position_m).tolist() == [worse == LOST] * 3


def test_a_target_without_a_right_match_is_lost(triangulate):
    [target] = triangulate(eye_frame(0, LEFT), replace(eye_frame(0, RIGHT), targets=()))
    assert (target.id, target.state) == (7, LOST)


def test_rays_that_never_meet_give_no_position(triangulate):
    [target] = triangulate(eye_frame(0, LEFT), eye_frame(0, RIGHT, shift=(40, 0)))
    assert target.state == LOST


def test_stamps_that_stand_still_do_no_harm(triangulate):
    for index in range(2):
        [target] = triangulate(*(replace(eye_frame(index, eye), stamp_ns=0) for eye in (LEFT, RIGHT)))
    assert error_m(target, 1) < 0.003


@pytest.mark.parametrize("wrong_ns", [0, 10**18])
def test_one_wrong_stamp_does_not_age_a_hidden_target(triangulate, wrong_ns):
    for index in range(100, 105):
        pair = [eye_frame(index, eye, state=OCCLUDED, unseen_s=(index - 100) / 30) for eye in (LEFT, RIGHT)]
        [target] = triangulate(*(replace(frame, stamp_ns=wrong_ns) if index == 102 else frame for frame in pair))
    assert target.unseen_s == pytest.approx(4 / 30)


def test_a_stamp_that_crowds_the_last_one_does_not_inflate_the_speed(triangulate):
    triangulate(eye_frame(0, LEFT), eye_frame(0, RIGHT))
    [target] = triangulate(*(replace(eye_frame(1, eye), stamp_ns=(1 + 10 * eye) * 10**6) for eye in (LEFT, RIGHT)))
    assert error_m(target, 1) < 0.003


def test_frames_of_another_size_are_refused(triangulate):
    with pytest.raises(InputError, match="made for 320 x 240, but the left frames are 160 x 120"):
        triangulate(eye_frame(0, LEFT, BLACK[::2, ::2]), eye_frame(0, RIGHT))
