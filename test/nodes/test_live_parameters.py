"""Settings given to a node as ROS parameters, as `ros2 run` and users' own launch files do."""

import pytest

rclpy = pytest.importorskip("rclpy")

from stitch_inferencer_ros.nodes.base.parameters import Parameters  # noqa: E402
from support.ros import started_context  # noqa: E402


def test_parameters_mean_what_was_written(tmp_path):
    (tmp_path / "rig.yaml").write_text(
        "/**:\n  ros__parameters:\n    input.crop: [0320, 0040, 0, 0]\n    use_sim_time: false\n"
        "/**:\n  ros__parameters:\n    panorama.seam_px: 010\n    panorama.margin_px: 1\n"
    )
    rules = "panorama.margin_px:=020", "mine:stereo.frame_id:=007", "other:stitch:=false", "segmentation.threshold:=0"
    arguments = ["--ros-args", "--params-file", str(tmp_path / "rig.yaml")]
    arguments += [word for rule in rules for word in ("-p", rule)]
    context = started_context()
    node = rclpy.create_node("mine", context=context, cli_args=arguments)
    try:
        Parameters(node, ["input", "panorama", "stereo", "stitch", "segmentation"], arguments)
        keys = "panorama.seam_px", "panorama.margin_px", "stereo.frame_id", "stitch", "segmentation.threshold"
        assert [node.get_parameter(key).value for key in keys] == [10, 20, "007", True, 0.0]
        assert list(node.get_parameter("input.crop").value) == [320, 40, 0, 0]
    finally:
        node.destroy_node()
        context.shutdown()
