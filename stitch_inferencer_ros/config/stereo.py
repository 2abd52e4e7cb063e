"""Settings of stereo targets."""

from pydantic import Field

from stitch_inferencer_ros.config.section import Section


class StereoConfig(Section):
    calibration: str = ""
    """A SurgT file, or a ROS `left.yaml` with its `right.yaml` beside it. Empty: the eyes' `camera_info`."""
    frame_id: str = ""
    """The frame that 3D targets are published in. Empty: the left image's. A leading slash is dropped."""
    max_offset_s: float = Field(0.02, ge=0, le=1)
    """A left and a right frame whose stamps are further apart are not paired."""
    min_depth_m: float = Field(0.015, ge=0.001, le=10)
    """A target's partner in the right eye is looked for from this depth to infinity."""
