"""The environment that makes DDS deliver large images."""

import os
from importlib.metadata import distributions
from pathlib import Path

from stitch_inferencer_ros.core.share import share_folder

PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")


def shipped_profile() -> Path:
    return share_folder() / "config" / "fastdds.xml"


def dds_environment() -> dict[str, str]:
    """The variable that selects our profile; none if the user has chosen a profile."""
    if any(os.environ.get(variable) for variable in PROFILE_VARIABLES):
        return {}
    # Jazzy knows only the old name, and later versions warn about it. Its PyPI wheels do not set ROS_DISTRO.
    jazzy = os.environ.get("ROS_DISTRO") == "jazzy" or any(distributions(name="ros-jazzy-rclpy"))
    return {PROFILE_VARIABLES[jazzy]: str(shipped_profile())}
