import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

# Set before rclpy is imported: tests stay on this machine, out of any robot's domain and out of each other's.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(30 + os.getpid() % 70)
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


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


def pytest_ignore_collect(collection_path):
    """A robot may have no torch, and these cannot even be imported without it."""
    needs_torch = ("test_torch_", "test_lightglue", "test_tensorrt")
    return True if collection_path.name.startswith(needs_torch) and not find_spec("torch") else None
