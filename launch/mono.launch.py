"""One camera: ros2 launch stitch_inferencer_ros mono.launch.py image:=/camera/image_raw"""

from launch import LaunchDescription
from stitch_inferencer_ros.nodes.launch_actions import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("mono")
