from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.phantom import StereoPhantom
from stitch_inferencer_ros.stereo.calibration import read_calibration, rig_from_camera_info
from support.stereo import camera_infos

PHANTOM = StereoPhantom((320, 240))


def write_ros_files(folder, name="{}.yaml", **saving):
    for eye, info in zip(("left", "right"), camera_infos(PHANTOM), strict=True):
        content = {"image_width": info.width, "image_height": info.height, "distortion_model": info.distortion_model}
        matrices = {
            "camera_matrix": info.k,
            "distortion_coefficients": info.d,
            "rectification_matrix": info.r,
            "projection_matrix": info.p,
        }
        content |= {key: {"data": np.array(values).tolist()} for key, values in matrices.items()}
        (folder / name.format(eye)).write_text(yaml.safe_dump(content), **saving)
    return folder / name.format("left")


def assert_is_the_phantoms(rig):
    left, right = PHANTOM.eyes
    assert rig.rotation == pytest.approx(right.rotation, abs=1e-7)
    assert rig.translation_m == pytest.approx(right.translation_m, abs=1e-9)
    for camera, eye in (rig.left_camera, left), (rig.right_camera, right):
        assert camera.matrix == pytest.approx(eye.camera_matrix)
        assert camera.distortion == pytest.approx(eye.distortion)


def test_camera_info_gives_the_unrectified_pose():
    assert_is_the_phantoms(rig_from_camera_info(*camera_infos(PHANTOM)))


def test_ros_1_names_its_matrices_in_capitals():
    fields = [{key.upper() if len(key) == 1 else key: v for key, v in vars(i).items()} for i in camera_infos(PHANTOM)]
    assert_is_the_phantoms(rig_from_camera_info(*(SimpleNamespace(**eye) for eye in fields)))


def test_a_surgt_file_is_in_millimetres(tmp_path):
    assert_is_the_phantoms(read_calibration(PHANTOM.write_calibration(tmp_path / "calibration.yaml")))


def test_a_surgt_file_saved_on_windows(tmp_path):
    file = PHANTOM.write_calibration(tmp_path / "étalonnage 1.YAML")
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert_is_the_phantoms(read_calibration(file))


@pytest.mark.parametrize("saving", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}, {"encoding": "utf-16"}])
def test_ros_files(tmp_path, saving):
    assert_is_the_phantoms(read_calibration(write_ros_files(tmp_path, "rig_{}.yaml", **saving)))


def test_a_folder_of_ros_files(tmp_path):
    assert_is_the_phantoms(read_calibration(write_ros_files(tmp_path).parent))


def test_the_real_surgt_file(real_data):
    rig = read_calibration(real_data / "surgt_sample/calibration.yaml")
    assert rig.baseline_m == pytest.approx(0.0041435, rel=1e-4)
    rig.check_sizes((1280, 1024), (1280, 1024))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"k": np.zeros(9), "r": np.zeros(9), "p": np.zeros(12), "d": []}, "placeholder: it has no focal length"),
        ({"p": [270, 0, 160, 0, 0, 270, 120, 0, 0, 0, 1, 0]}, "no baseline"),
        ({"p": [270, 0, 160, -1350, 0, 270, 120, 0, 0, 0, 1, 0]}, "baseline of 5000 mm"),
        ({"k": np.full(9, np.nan)}, "NaN"),
        ({"r": np.eye(3).ravel() * 2}, "not a rotation"),
        ({"d": [0.1]}, "1 distortion coefficients"),
        ({"distortion_model": "omni"}, "distortion model 'omni'"),
    ],
)
def test_unusable_camera_info_is_refused_by_topic(changes, cause):
    left, right = camera_infos(PHANTOM)
    with pytest.raises(InputError, match=f"^/rig/camera_info: .*{cause}"):
        rig_from_camera_info(left, SimpleNamespace(**vars(right) | changes), "/rig/camera_info")


def test_missing_camera_info_names_the_eye_and_the_setting():
    with pytest.raises(InputError, match=r"right eye.*stereo\.calibration"):
        rig_from_camera_info(camera_infos(PHANTOM)[0], None)


def test_camera_info_for_another_size_is_refused():
    rig = rig_from_camera_info(*camera_infos(PHANTOM))
    with pytest.raises(InputError, match="made for 320 x 240, but the right frames are 640 x 480"):
        rig.check_sizes((320, 240), (640, 480))


@pytest.mark.parametrize("content", [b"", b"M1: [1, 2", b"M1: [1, 2]", b"- M1", b"M1", b"\xff\xd8\xff\x00", b"a: 1"])
def test_a_file_that_is_no_calibration_is_refused_in_one_line(tmp_path, content):
    (tmp_path / "odd.yaml").write_bytes(content)
    with pytest.raises(InputError, match=r"odd\.yaml: not a stereo calibration: [^\n]+$"):
        read_calibration(tmp_path / "odd.yaml")


def test_one_ros_file_alone_is_refused(tmp_path):
    left = write_ros_files(tmp_path)
    with pytest.raises(InputError, match=r"right\.yaml: describes one eye"):
        read_calibration(tmp_path / "right.yaml")
    (tmp_path / "right.yaml").unlink()
    with pytest.raises(InputError, match=r"right\.yaml: No such file"):
        read_calibration(left)
