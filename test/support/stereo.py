"""The stereo phantom's calibration, in the forms that users have."""

from types import SimpleNamespace

import cv2
import numpy as np

from stitch_inferencer_ros.stereo.calibration import rig_from_camera_info


def camera_infos(phantom):
    """Both eyes' CameraInfo fields, as ROS's stereo calibration fills them."""
    left, right = phantom.eyes
    lenses = (left.camera_matrix, left.distortion, right.camera_matrix, right.distortion)
    rectified = cv2.stereoRectify(*lenses, phantom.size, right.rotation, right.translation_m[:, None], alpha=0)
    return [
        SimpleNamespace(
            width=phantom.size[0],
            height=phantom.size[1],
            distortion_model="plumb_bob",
            d=eye.distortion.tolist(),
            k=eye.camera_matrix.ravel(),
            r=rectified[index].ravel(),
            p=rectified[2 + index].ravel(),
        )
        for index, eye in enumerate(phantom.eyes)
    ]


def rig_of(phantom):
    return rig_from_camera_info(*camera_infos(phantom))


def grid_of_points(size, columns=4, rows=3):
    xs, ys = np.linspace(0.25, 0.8, columns) * size[0], np.linspace(0.25, 0.75, rows) * size[1]
    return np.dstack(np.meshgrid(xs, ys)).reshape(-1, 2)


def triangulate(rig, left_pixel, right_pixel):
    left, right = rig.left.rectify(left_pixel), rig.right.rectify(right_pixel)
    return rig.position_m(left, left[0] - right[0])
