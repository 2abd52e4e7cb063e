"""The robot's poses from other nodes' publishers, in a node of this process."""

import os
from contextlib import contextmanager
from queue import SimpleQueue

import pytest
import rclpy
from geometry_msgs.msg import Pose, PoseWithCovarianceStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from stitch_inferencer_ros.nodes.base.node import BaseNode
from stitch_inferencer_ros.nodes.base.process_context import ProcessContext
from stitch_inferencer_ros.nodes.bringup.dds import dds_environment
from stitch_inferencer_ros.nodes.parts.robot import LiveRobot
from support.poses import motion
from support.ros import header, wait_for
from support.ros_spatial import transform_message

STAMP_NS = 10**9


class RobotNode(BaseNode):
    SECTIONS = ("poses",)

    def load(self):
        self.robot = LiveRobot(self)

    def connect(self):
        self.robot.connect()

    def pose_when(self, fits, send=lambda: None):
        def attempt():
            send()
            for _ in range(10):
                rclpy.spin_once(self, timeout_sec=0)
                self.listener.spin_once(0.002)
            pose = self.robot.at(STAMP_NS, "scope")
            return fits(pose) and pose

        return wait_for(attempt)


@contextmanager
def listening(topic):
    """A node that is yet to be started."""
    os.environ.update(dds_environment())
    with rclpy.init(args=[]):
        namespace = f"/robot_{os.getpid()}"
        arguments = ["--ros-args", "-r", f"__ns:={namespace}", "-p", f"poses.source:={namespace}/{topic}"]
        node = RobotNode("robot_node", arguments, ProcessContext(SimpleQueue(), together=False))
        yield node
        node.destroy_node()


def start(node):
    node.load()
    node.connect()
    node.active = True


def link(parent, child, x):
    return TFMessage(transforms=[transform_message(header(STAMP_NS, parent), child, motion(shift=(x, 0, 0)))])


def test_latched_and_volatile_publishers_of_static_links_are_both_heard():
    with listening("tf") as node:
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_publisher(TFMessage, "tf_static", latched).publish(link("mount", "scope", 1))
        played, moving = (node.create_publisher(TFMessage, topic, 1) for topic in ("tf_static", "tf"))
        start(node)

        def send():
            played.publish(link("hand", "mount", 2))
            moving.publish(link("robot", "hand", 4))

        assert node.pose_when(lambda pose: not pose.problem, send).camera_to_base[0, 3] == 7


def test_a_topic_of_another_type_is_named_and_a_pose_with_covariance_is_read():
    with listening("arm") as node:
        unstamped = node.create_publisher(Pose, "arm", 1)
        node.load()
        node.pose_when(lambda pose: "its type is geometry_msgs/msg/Pose, not PoseStamped" in pose.problem)
        node.destroy_publisher(unstamped)

        message = PoseWithCovarianceStamped(header=header(STAMP_NS, "robot"))
        message.pose.pose.position.x = 0.25
        publisher = node.create_publisher(PoseWithCovarianceStamped, "arm", 1)
        start(node)
        pose = node.pose_when(lambda pose: not pose.problem, lambda: publisher.publish(message))
        assert pose.camera_to_base == pytest.approx(motion(shift=(0.25, 0, 0)))
