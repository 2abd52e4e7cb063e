from dataclasses import replace

import numpy as np
import pytest

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.targets import TargetState
from stitch_inferencer_ros.phantom import RIGHT, StereoPhantom
from stitch_inferencer_ros.stereo_pipeline import RETRY_FRAMES, StereoPipeline
from support import late_tracker
from support.stereo import grid_of_points, rig_of

PHANTOM = StereoPhantom((480, 360))
POINTS = grid_of_points(PHANTOM.size, columns=5)


@pytest.fixture(scope="module")
def pairs():
    return list(PHANTOM.frames(80))


@pytest.fixture(scope="module")
def results(pairs):
    pipeline = StereoPipeline(rig=rig_of(PHANTOM), masks_given=True)
    for point in POINTS:
        pipeline.add_target(*point, 24, 16)
    return list(pipeline.stream(pairs))


def tracking_one(config=None, rig=None):
    pipeline = StereoPipeline(config, rig, masks_given=True)
    pipeline.add_target(*POINTS[7])
    return pipeline


def test_targets_are_placed_to_a_millimetre_and_sigma_covers_the_error(results):
    positions_m = np.array([[target.position_m for target in result.targets_3d] for result in results])
    errors_m = np.linalg.norm(positions_m - [PHANTOM.positions_m(POINTS, i) for i in range(len(results))], axis=-1)
    sigmas_m = np.array([[target.sigma_m for target in result.targets_3d] for result in results])
    states = np.array([[target.state for target in result.targets_3d] for result in results])

    assert np.sum(states == TargetState.OCCLUDED) > 50
    assert np.median(errors_m[states == TargetState.VISIBLE]) < 0.001
    assert np.median(errors_m[states == TargetState.OCCLUDED]) < 0.002
    assert np.mean(errors_m < 2 * sigmas_m) > 0.9
    assert np.median(sigmas_m) < 0.002


def test_both_eyes_have_every_target_from_the_first_pair_at_a_fixed_size(results):
    first = [(target.x, target.y) for target in results[0].right.targets]
    assert first == pytest.approx(PHANTOM.track(POINTS, 0, eye=RIGHT), abs=1)
    for eye in results[-1].left, results[-1].right:
        assert [(t.id, t.width, t.height) for t in eye.targets] == [(i + 1, 24, 16) for i in range(len(POINTS))]


def test_the_calibration_can_come_from_the_settings(pairs, tmp_path):
    config = Config(stereo={"calibration": str(PHANTOM.write_calibration(tmp_path / "calibration.yaml"))})
    [target] = tracking_one(config).process(*pairs[0]).targets_3d
    assert target.position_m == pytest.approx(PHANTOM.positions_m(POINTS, 0)[7], abs=0.003)


@pytest.mark.parametrize("rig", [None, rig_of(StereoPhantom((320, 240)))], ids=["missing", "wrong size"])
def test_without_a_usable_calibration_2d_goes_on(pairs, rig, caplog):
    pipeline = tracking_one(rig=rig)
    for result in pipeline.stream(pairs[:3]):
        assert result.left.targets[0].state == TargetState.VISIBLE
        assert result.targets_3d == ()
    assert caplog.text.count("made for 320 x 240") == (1 if rig else 0)


def test_a_frame_without_a_right_match_is_still_processed(pairs):
    stream = [pairs[0], (pairs[1][0], None), (None, pairs[2][1]), pairs[3]]
    results = list(tracking_one(rig=rig_of(PHANTOM)).stream(stream))
    assert [(r.left and r.left.frame, r.right and r.right.frame) for r in results] == stream
    assert [len(result.targets_3d) for result in results] == [1, 0, 0, 1]


def test_a_right_match_that_is_hidden_at_first_is_found_later(pairs, caplog):
    left, right = pairs[0]
    x, y = PHANTOM.track(POINTS, 0, eye=RIGHT)[7].astype(int)
    tool_mask = np.zeros_like(right.tool_mask)
    tool_mask[y - 30 : y + 30, x - 30 : x + 30] = 255
    stream = [(left, replace(right, tool_mask=tool_mask)), *pairs[1 : RETRY_FRAMES + 1]]

    results = list(tracking_one(rig=rig_of(PHANTOM)).stream(stream))

    assert [result.targets_3d[0].state for result in results] == ["lost"] * RETRY_FRAMES + ["visible"]
    assert caplog.text.count("target 1 has no 3D position yet") == 1


def test_a_right_match_is_found_again_after_the_right_eye_lost_its_map(pairs):
    pipeline = tracking_one(rig=rig_of(PHANTOM))
    pipeline.process(*pairs[0])
    pipeline.right.reset()
    *_, result = pipeline.stream(pairs[1:4])
    assert [(target.id, target.state) for target in result.right.targets] == [(1, "visible")]
    assert result.targets_3d[0].position_m == pytest.approx(PHANTOM.positions_m(POINTS, 3)[7], abs=0.003)


def test_a_removed_target_leaves_both_eyes(pairs):
    pipeline = tracking_one(rig=rig_of(PHANTOM))
    pipeline.process(*pairs[0])
    pipeline.remove_target(1)
    result = pipeline.process(*pairs[1])
    assert result.left.targets == result.right.targets == result.targets_3d == ()


def test_a_tracker_that_answers_in_batches_gives_3d_for_every_pair(pairs):
    config = Config(tracking={"tracker": f"{late_tracker.__file__}:LateTracker"})
    results = list(tracking_one(config, rig_of(PHANTOM)).stream(pairs[:7]))
    assert [result.targets_3d[0].state for result in results] == ["visible"] * 7
