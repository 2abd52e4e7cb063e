import os
from pathlib import Path

import pytest
from hypothesis import settings

from support.isolation import reserve_ros_domain, take_share_of_cores

# These must be set before NumPy and rclpy are imported. Nodes and commands that tests start inherit them.
take_share_of_cores()
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(reserve_ros_domain())
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import ONNX Runtime before our package
os.environ["PYTHONWARNINGS"] = "error::RuntimeWarning"
for variable in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
    os.environ.pop(variable, None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    marks = {mark.name for mark in item.iter_markers()}
    if marks & {"cuda", "tensorrt"} and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no CUDA GPU")
    if "tensorrt" in marks:
        pytest.importorskip("tensorrt")


def folder_named_by(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def real_data():
    return folder_named_by("STITCH_TEST_DATA")


@pytest.fixture(scope="session")
def matcher_weights():
    return folder_named_by("STITCH_INFERENCER_WEIGHTS")


@pytest.fixture(scope="session")
def teacher_weights():
    pytest.importorskip("timm")
    if not (folder_named_by("STITCH_INFERENCER_WEIGHTS") / "dinov2-small" / "model.safetensors").is_file():
        pytest.skip("the weights folder has no DINOv2")
