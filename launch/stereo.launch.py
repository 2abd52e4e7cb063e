"""Two eyes and 3D targets: ros2 launch stitch_inferencer_ros stereo.launch.py left:=TOPIC right:=TOPIC"""

from launch import LaunchDescription
from stitch_inferencer_ros.nodes.launch_actions import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("stereo")
