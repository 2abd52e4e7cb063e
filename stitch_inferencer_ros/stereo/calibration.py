"""Reads a stereo calibration, and refuses one that would give wrong metres."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from stitch_inferencer_ros.core.arrays import Array, Matrix
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.stereo.rig import Camera, Rig

MIN_BASELINE_M = 0.0002
MAX_BASELINE_M = 0.2
DISTORTION_MODELS = ("", "plumb_bob", "rational_polynomial", "equidistant")


class _RosEye(NamedTuple):
    camera: Camera
    rectification: Matrix
    projection: Array  # 3 x 4


def rig_from_camera_info(left: Any, right: Any, source: str = "camera_info") -> Rig:
    """From two `sensor_msgs/CameraInfo` messages of rclpy or rosbags. `source` names them in errors."""
    for eye, info in (("left", left), ("right", right)):
        if info is None:
            raise InputError(f"{source}: none for the {eye} eye; publish it, or set stereo.calibration to a file")
    with _reading(source):
        return _rig_from_ros(_eye_from_message(left), _eye_from_message(right), source)


def read_calibration(path: Path | str) -> Rig:
    """From a SurgT file, from ROS's left file with the right one beside it, or from a folder with those two."""
    file = Path(path).expanduser()
    file = file / "left.yaml" if file.is_dir() else file
    with _reading(str(file)):
        content = _read_yaml(file)
        if "M1" in content:
            return _rig_from_surgt(content, str(file))
        if "camera_matrix" not in content:
            raise ValueError("it has neither SurgT's M1 nor ROS's camera_matrix")
        left = _eye_from_file(content)
    right_file = file.with_name(file.name.replace("left", "right").replace("Left", "Right"))
    if right_file == file:
        raise InputError(f"{file}: describes one eye; name the file with `left` in its name, beside that with `right`")
    with _reading(str(right_file)):
        return _rig_from_ros(left, _eye_from_file(_read_yaml(right_file)), f"{file} and {right_file.name}")


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None
    except KeyError as error:
        raise InputError(f"{source}: not a stereo calibration: {error} is missing") from None
    except (TypeError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{source}: not a stereo calibration: {' '.join(str(error).split())}") from None


def _read_yaml(file: Path) -> Mapping[str, Any]:
    # OpenCV's first line is not valid YAML. The base loader ignores its tags, and builds nothing but texts.
    return yaml.load(file.read_bytes().replace(b"%YAML:1.0", b""), yaml.BaseLoader) or {}


def _numbers(values: Any, *shape: int) -> Array:
    numbers = np.array(values["data"] if isinstance(values, Mapping) else values, float).reshape(shape)
    if not np.isfinite(numbers).all():
        raise ValueError("it holds NaN or infinity")
    return numbers


def _rig_from_surgt(content: Mapping[str, Any], source: str) -> Rig:
    left, right = (_camera(content[f"M{eye}"], content[f"D{eye}"]) for eye in (1, 2))
    return _checked(Rig(left, right, _numbers(content["R"], 3, 3), _numbers(content["T"], 3) / 1000, source))


def _eye_from_message(info: Any) -> _RosEye:
    k, d, r, p = (getattr(info, name if hasattr(info, name) else name.upper()) for name in "kdrp")  # ROS 1: K, D...
    camera = _camera(k, d, info.distortion_model, (info.width, info.height))
    return _RosEye(camera, _numbers(r, 3, 3), _numbers(p, 3, 4))


def _eye_from_file(content: Mapping[str, Any]) -> _RosEye:
    size = int(float(content["image_width"])), int(float(content["image_height"]))
    model = content.get("distortion_model", "")
    camera = _camera(content["camera_matrix"], content["distortion_coefficients"], model, size)
    return _RosEye(
        camera, _numbers(content["rectification_matrix"], 3, 3), _numbers(content["projection_matrix"], 3, 4)
    )


def _camera(matrix: Any, distortion: Any, model: str = "", size: tuple[int, int] | None = None) -> Camera:
    if model not in DISTORTION_MODELS:
        raise ValueError(f"its distortion model {model!r} is none of {', '.join(DISTORTION_MODELS[1:])}")
    coefficients = _numbers(distortion, -1) if len(distortion) else np.zeros(4)
    fisheye = model == "equidistant"
    if len(coefficients) not in ((4,) if fisheye else (4, 5, 8, 12, 14)):
        raise ValueError(f"{len(coefficients)} distortion coefficients fit no lens model")
    return Camera(_numbers(matrix, 3, 3), coefficients, size, fisheye)


def _rig_from_ros(left: _RosEye, right: _RosEye, source: str) -> Rig:
    """ROS states the eyes' relative pose only through their rectified cameras."""
    if not all(eye.projection[0, 0] > 0 and eye.projection[1, 1] > 0 for eye in (left, right)):
        raise InputError(f"{source}: a placeholder: it has no focal length; calibrate the two cameras as a pair")
    left_m, right_m = (np.linalg.solve(eye.projection[:, :3], eye.projection[:, 3]) for eye in (left, right))
    rectified_to_right = right.rectification.T
    rotation, translation_m = rectified_to_right @ left.rectification, rectified_to_right @ (right_m - left_m)
    return _checked(Rig(left.camera, right.camera, rotation, translation_m, source))


def _checked(rig: Rig) -> Rig:
    if not all(camera.matrix[0, 0] > 0 and camera.matrix[1, 1] > 0 for camera in (rig.left_camera, rig.right_camera)):
        problem = "a placeholder: it has no focal length; calibrate the two cameras as a pair"
    elif rig.baseline_m == 0:
        problem = "a placeholder, or for single cameras: it has no baseline; calibrate the two cameras as a pair"
    elif not MIN_BASELINE_M <= rig.baseline_m <= MAX_BASELINE_M:
        problem = f"a baseline of {1000 * rig.baseline_m:.4g} mm is no endoscope's; ROS uses metres, SurgT millimetres"
    elif not np.allclose(rig.rotation @ rig.rotation.T, np.eye(3), atol=1e-2):
        problem = "its R is not a rotation"
    elif abs(rig.translation_m[2]) > rig.baseline_m / 2:
        problem = "its eyes lie behind one another, not side by side"
    else:
        return rig
    raise InputError(f"{rig.source}: {problem}")
