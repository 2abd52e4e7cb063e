"""A recording through the live graph: ros2 launch stitch_inferencer_ros replay.launch.py input:=FILE"""

from launch import LaunchDescription
from stitch_inferencer_ros.nodes.launch_actions import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("replay")
