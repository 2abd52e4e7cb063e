import contextlib

import cv2
import numpy as np
import pytest

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.io.video import VideoFile
from stitch_inferencer_ros.phantom import RIGHT, StereoPhantom
from stitch_inferencer_ros.stereo.calibration import read_calibration
from stitch_inferencer_ros.stereo.rig import Camera, Rig
from stitch_inferencer_ros.stereo.right_match import find_right_match
from support.stereo import grid_of_points, rig_of, triangulate

MIN_DEPTH_M = 0.015
PHANTOM = StereoPhantom((320, 240))
RIG = rig_of(PHANTOM)
POINTS = grid_of_points(PHANTOM.size)


@pytest.fixture(scope="module")
def images():
    return [eye.image for eye in PHANTOM.frame(0)]


def test_right_matches_are_found_to_a_fraction_of_a_pixel_and_keep_their_size(images):
    right_matches = np.array([find_right_match(RIG, *images, Box(x, y, 20, 12), MIN_DEPTH_M) for x, y in POINTS])
    errors_px = np.linalg.norm(right_matches[:, :2] - PHANTOM.track(POINTS, 0, eye=RIGHT), axis=1)
    assert np.median(errors_px) < 0.25
    assert errors_px.max() < 1
    assert (right_matches[:, 2:] == (20, 12)).all()


def test_an_eye_that_is_darker_still_matches(images):
    right_match = find_right_match(
        RIG, images[0], cv2.convertScaleAbs(images[1], alpha=0.6), Box(*POINTS[5]), MIN_DEPTH_M
    )
    assert right_match[:2] == pytest.approx(PHANTOM.track(POINTS, 0, eye=RIGHT)[5], abs=0.7)


@pytest.mark.parametrize("fault", ["swapped", "unrelated", "blank", "black"])
def test_where_there_is_no_right_match_none_is_found(images, fault):
    left, right = images
    pair = {
        "swapped": (right, left),
        "unrelated": (left, cv2.flip(right, -1)),
        "blank": (np.full_like(left, 120), np.full_like(left, 120)),
        "black": (left, np.zeros_like(right)),
    }[fault]
    for point in POINTS:
        with pytest.raises(InputError, match="no certain match in the right eye"):
            find_right_match(RIG, *pair, Box(*point), MIN_DEPTH_M)


def test_a_right_match_under_a_tool_is_refused(images):
    right = images[1].copy()
    x, y = PHANTOM.track(POINTS, 0, eye=RIGHT)[5].round().astype(int)
    right[y - 12 : y + 12, x - 12 : x + 12] = 0
    with pytest.raises(InputError, match="no certain match"):
        find_right_match(RIG, images[0], right, Box(*POINTS[5]), MIN_DEPTH_M)


def test_a_repeating_pattern_is_refused(images):
    camera = Camera(PHANTOM.eyes[0].camera_matrix, np.zeros(4))
    rig = Rig(camera, camera, np.eye(3), np.array([-0.005, 0, 0]), "test")
    mesh = np.tile(images[0][:, 150:170], (1, 16, 1))
    with pytest.raises(InputError, match="several places"):
        find_right_match(rig, mesh, np.roll(mesh, -10, axis=1), Box(200, 120), MIN_DEPTH_M)


def dense_depths_m(rig, images, points):
    """Semi-global matching on OpenCV's own rectification."""
    cameras, size = (rig.left_camera, rig.right_camera), images[0].shape[1::-1]
    lenses = [(camera.matrix, camera.distortion) for camera in cameras]
    *rectified, _, _, _ = cv2.stereoRectify(*lenses[0], *lenses[1], size, rig.rotation, rig.translation_m[:, None])
    maps = [cv2.initUndistortRectifyMap(*lenses[i], rectified[i], rectified[2 + i], size, cv2.CV_32F) for i in (0, 1)]
    flat = [cv2.remap(image, *eye_maps, cv2.INTER_LINEAR) for image, eye_maps in zip(images, maps, strict=True)]
    disparity = cv2.StereoSGBM.create(0, 160, 7, 24 * 49, 96 * 49, uniquenessRatio=10).compute(*flat) / 16
    x, y = cv2.undistortPoints(points[:, None], *lenses[0], R=rectified[0], P=rectified[2])[:, 0].round().astype(int).T
    return np.where(disparity[y, x] > 0, -rectified[3][0, 3] / disparity[y, x], np.nan)


def test_depths_on_real_tissue_agree_with_dense_stereo(real_data):
    rig = read_calibration(real_data / "surgt_sample/calibration.yaml")
    images = np.hsplit(next(iter(VideoFile(real_data / "surgt_sample/video.mp4"))).image, 2)
    points = grid_of_points((1280, 1024), columns=10, rows=8)
    depths_m = np.full(len(points), np.nan)
    for index, point in enumerate(points):
        with contextlib.suppress(InputError):
            depths_m[index] = triangulate(rig, point, find_right_match(rig, *images, Box(*point), MIN_DEPTH_M)[:2])[2]

    differences = np.abs(depths_m / dense_depths_m(rig, images, points) - 1)
    differences = differences[np.isfinite(differences)]

    assert len(differences) >= 0.75 * len(points)
    assert np.median(differences) < 0.01
    assert np.mean(differences < 0.05) >= 0.95
