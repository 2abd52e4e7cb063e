"""Settings of stereo targets."""

from typing import Literal

from pydantic import Field

from stitch_inferencer_ros.config.section import Section


class StereoConfig(Section):
    calibration: str = ""
    """OpenCV's YAML or XML, or a ROS `left.yaml` with its `right.yaml` beside it. Empty: the eyes' `camera_info`."""
    rectified: bool | Literal["auto"] = "auto"
    """Whether the images are rectified already. `auto`: where the topic's name says so, as `image_rect_color` does."""
    frame_id: str = ""
    """The frame that 3D targets are published in. Empty: the left image's. A leading slash is dropped."""
    max_offset_s: float = Field(0.02, ge=0, le=1)
    """A left and a right frame whose stamps are further apart are not paired."""
    min_depth_m: float = Field(0.015, ge=0.001, le=10)
    """A target's match in the right eye is searched for from this depth to infinity."""
