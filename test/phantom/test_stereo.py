import cv2
import numpy as np

from stitch_inferencer_ros.phantom import LEFT, RIGHT, StereoPhantom
from stitch_inferencer_ros.stereo.calibration import read_calibration

SIZE = (320, 240)
POINTS = np.array([(x, y) for x in range(70, 260, 30) for y in range(60, 190, 30)], float)


def test_both_eyes_show_the_tissue_where_its_true_tracks_are():
    phantom = StereoPhantom(SIZE, tools=False)
    first = phantom.frame(0)[LEFT].image
    for eye, exposure in enumerate(phantom.frame(6)):
        truth = phantom.track(POINTS, 6, eye=eye).astype(np.float32)
        found = cv2.calcOpticalFlowPyrLK(first, exposure.image, POINTS.astype(np.float32), None)[0]
        assert np.median(np.linalg.norm(found - truth, axis=1)) < 0.3


def test_tracks_start_at_their_points():
    assert np.allclose(StereoPhantom(SIZE).track(POINTS, 40, start=40), POINTS, atol=0.01)


def test_the_right_eye_is_really_late():
    phantom = StereoPhantom(SIZE)
    left, right = phantom.frame(3)
    assert right.stamp_ns - left.stamp_ns == 10_000_000
    now, next_frame = (phantom.eyes[RIGHT].project(phantom.positions_m(POINTS, index)) for index in (3, 4))
    assert np.allclose(phantom.track(POINTS, 3, eye=RIGHT), now + 0.3 * (next_frame - now), atol=0.01)


def test_the_tissue_has_relief_and_stays_50_to_100_mm_away():
    phantom = StereoPhantom(SIZE)
    depths_m = np.array([phantom.positions_m(POINTS, index, start=index)[:, 2] for index in range(0, 300, 10)])
    assert 0.05 < depths_m.min() < 0.06
    assert 0.09 < depths_m.max() < 0.1
    assert np.ptp(depths_m, axis=1).min() > 0.01


def test_its_calibration_reads_back(tmp_path):
    phantom = StereoPhantom(SIZE)
    rig = read_calibration(phantom.write_calibration(tmp_path / "calibration.yaml"))
    assert np.allclose(rig.translation_m, phantom.eyes[RIGHT].translation_m)
    assert np.allclose(rig.rotation, phantom.eyes[RIGHT].rotation)
    assert np.allclose(rig.right_camera.distortion, phantom.eyes[RIGHT].distortion)
