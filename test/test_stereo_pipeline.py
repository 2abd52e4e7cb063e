from dataclasses import replace

import cv2
import numpy as np
import pytest

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.frames import BORDER, TISSUE, TOOL
from stitch_inferencer_ros.core.spatial import moved
from stitch_inferencer_ros.core.targets import TargetState
from stitch_inferencer_ros.phantom import RIGHT, StereoPhantom
from stitch_inferencer_ros.stereo_pipeline import StereoPipeline
from support import late_tracker
from support.stereo import grid_of_points, rig_of, triangulate

PHANTOM = StereoPhantom((480, 360))
POINTS = grid_of_points(PHANTOM.size, columns=5)


@pytest.fixture(scope="module")
def pairs():
    return list(PHANTOM.frames(80))


@pytest.fixture(scope="module")
def played(pairs):
    pipeline = StereoPipeline(rig=rig_of(PHANTOM), masks_given=True)
    for point in POINTS:
        pipeline.add_target(*point, 24, 16)
    return pipeline, list(pipeline.stream(pairs))


@pytest.fixture(scope="module")
def results(played):
    return played[1]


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


def test_reading_ahead_changes_no_result_even_where_a_frame_is_unpaired(pairs):
    given = [*pairs[:4], (pairs[4][0], None), (None, pairs[5][1]), *pairs[6:10]]
    plain, early = tracking_one(rig=rig_of(PHANTOM)), tracking_one(rig=rig_of(PHANTOM))
    results = list(early.stream(early.read_ahead(given)))

    assert np.isfinite(results[-1].targets_3d[0].position_m).all()
    for result, wanted in zip(results, plain.stream(given), strict=True):
        np.testing.assert_equal(*([target.position_m for target in one.targets_3d] for one in (result, wanted)))
        np.testing.assert_equal(*(one.surface and one.surface.depth.z_m for one in (result, wanted)))


def depth_errors_m(result, index):
    """At every eighth pixel inside the scope's view, and which of those are under a tool."""
    ys, xs = 8 * np.array(np.nonzero(result.left.view.mask[::8, ::8] != BORDER))
    truth_m = PHANTOM.positions_m(np.column_stack([xs, ys]), index, start=index)[:, 2]
    return np.abs(result.surface.depth.image()[ys, xs] - truth_m), result.left.view.mask[ys, xs] == TOOL


def test_the_surface_is_remembered_under_tools_with_its_age(results):
    errors_m, hidden = depth_errors_m(results[-1], len(results) - 1)
    for part in (hidden, ~hidden):
        assert np.isfinite(errors_m[part]).mean() > 0.7
        assert np.nanmedian(errors_m[part]) < 0.0006
    age_s = cv2.resize(results[-1].surface.age_s, PHANTOM.size, interpolation=cv2.INTER_NEAREST)
    assert np.median(age_s[results[-1].left.view.mask == TOOL]) > 0.1
    assert np.median(age_s[results[-1].left.view.mask == TISSUE]) == 0


def test_the_scopes_pose_keeps_targets_still_in_the_fixed_frame(results):
    for index in range(1, len(results), 7):
        error = np.linalg.inv(PHANTOM.camera_to_world(index)) @ results[index].camera_to_fixed
        assert np.linalg.norm(error[:3, 3]) < 0.002
        assert np.degrees(np.linalg.norm(cv2.Rodrigues(error[:3, :3])[0])) < 1
        fixed_m = [target.position_m for target in results[index].located.targets_fixed]
        assert np.median(np.linalg.norm(fixed_m - PHANTOM.positions_m(POINTS, 0), axis=1)) < 0.0015


def test_the_cloud_reaches_beyond_the_view_and_faces_the_scope(played):
    pipeline, results = played
    cloud = pipeline.surface_points()
    in_camera = moved(np.linalg.inv(results[-1].camera_to_fixed), cloud.points_m)
    pixels = pipeline.rig.left_camera.pixels(in_camera)
    truth_m = PHANTOM.positions_m(pixels, len(results) - 1, start=len(results) - 1)
    beyond = ((pixels < 0) | (pixels > PHANTOM.size)).any(axis=1)
    assert beyond.mean() > 0.05
    assert np.percentile(np.linalg.norm(in_camera - truth_m, axis=1), 90) < 0.002
    assert cloud.age_s[beyond].min() > 0
    assert np.median(cloud.normals[:, 2]) < -0.7


def test_the_calibration_can_come_from_the_settings(pairs, tmp_path):
    config = Config(stereo={"calibration": str(PHANTOM.write_calibration(tmp_path / "calibration.yaml"))})
    [target] = tracking_one(config).process(*pairs[0]).targets_3d
    assert target.position_m == pytest.approx(PHANTOM.positions_m(POINTS, 0)[7], abs=0.003)


@pytest.mark.parametrize("rig", [None, rig_of(StereoPhantom((320, 240)))], ids=["missing", "wrong size"])
def test_without_a_usable_calibration_2d_goes_on(pairs, rig, caplog):
    pipeline = tracking_one(rig=rig)
    for result in pipeline.stream(pairs[:3]):
        assert result.left.targets[0].state == TargetState.VISIBLE
        assert [target.state for target in result.targets_3d] == (["lost"] if rig else [])
    assert caplog.text.count("made for 320 x 240") == (1 if rig else 0)


def test_a_frame_without_its_other_eye_is_still_processed(pairs):
    stream = [pairs[0], (pairs[1][0], None), (None, pairs[2][1]), pairs[3]]
    results = list(tracking_one(rig=rig_of(PHANTOM)).stream(stream))
    assert [result.left and result.left.frame for result in results] == [left for left, _ in stream]
    assert [[t.state for t in result.targets_3d] for result in results] == [["visible"], ["lost"], [], ["visible"]]


def test_a_broken_rig_gives_its_cause_once_and_no_metres_until_it_is_mended(pairs, caplog):
    frozen = [(left, replace(right, image=pairs[2][1].image)) for left, right in pairs[3:6]]
    results = list(tracking_one(rig=rig_of(PHANTOM)).stream([*pairs[:3], *frozen, *pairs[6:8]]))
    assert [result.targets_3d[0].state for result in results] == ["visible"] * 3 + ["lost"] * 3 + ["visible"] * 2
    for result in results[3:6]:
        assert np.isnan(result.surface.depth.z_m).all()
        assert result.camera_to_fixed is None
        assert result.left.targets[0].state == "visible"
    [record] = caplog.records
    assert (record.levelname, "right eye is frozen" in record.message) == ("ERROR", True)


def test_the_right_eye_is_stitched_only_on_request_and_gets_the_targets_by_projection(pairs, results):
    assert results[0].right is None
    pipeline = StereoPipeline(rig=rig_of(PHANTOM), masks_given=True, right_config=Config())
    pipeline.add_target(*POINTS[7], 24, 16)
    *_, result = pipeline.stream(pairs[:3])
    [target] = result.right.targets
    assert (target.id, target.width, target.height, target.state) == (1, 24, 16, "visible")
    assert (target.x, target.y) == pytest.approx(PHANTOM.track(POINTS, 2, eye=RIGHT)[7], abs=1.5)


def test_the_papers_way_tracks_in_both_eyes(pairs):
    assert Config(preset="paper").stereo.track_both_eyes
    pipeline = tracking_one(Config(stereo={"track_both_eyes": True}), rig_of(PHANTOM))
    pipeline.process(*pairs[0])
    pipeline.right.reset()  # the twin is lost with its map, and starts again
    *_, result = pipeline.stream(pairs[1:4])
    [left], [right], [in_3d] = result.left.targets, result.right.targets, result.targets_3d
    assert (right.id, right.state) == (1, "visible")
    assert in_3d.position_m == pytest.approx(triangulate(pipeline.rig, *(np.array([t.x, t.y]) for t in (left, right))))
    assert in_3d.position_m == pytest.approx(PHANTOM.positions_m(POINTS, 3)[7], abs=0.003)

    pipeline.remove_target(1)
    result = pipeline.process(*pairs[4])
    assert result.left.targets == result.right.targets == result.targets_3d == ()


def test_a_saved_map_brings_back_the_pose_and_the_hidden_surface(pairs, played, tmp_path):
    played[0].left.save_map(tmp_path / "map.npz")
    pipeline = StereoPipeline(rig=rig_of(PHANTOM), masks_given=True)
    pipeline.left.load_map(tmp_path / "map.npz")
    *_, result = pipeline.stream([replace(eye, stamp_ns=eye.stamp_ns + 10**8) for eye in pair] for pair in pairs[-2:])
    np.testing.assert_allclose(result.camera_to_fixed, played[1][-1].camera_to_fixed, atol=0.005)
    errors_m, hidden = depth_errors_m(result, len(pairs) - 1)
    assert np.isfinite(errors_m[hidden]).mean() > 0.6
    assert np.nanmedian(errors_m[hidden]) < 0.001


def test_a_tracker_that_answers_in_batches_gives_3d_for_every_pair(pairs):
    config = Config(tracking={"tracker": f"{late_tracker.__file__}:LateTracker"})
    results = list(tracking_one(config, rig_of(PHANTOM)).stream(pairs[:7]))
    assert [result.targets_3d[0].state for result in results] == ["visible"] * 7
