"""A navigation node: it follows one 3D target in the robot's base frame, and holds whenever it cannot trust it.

    python navigation_node.py --ros-args -p target_id:=1 -r camera_pose:=/ECM/measured_cp

`camera_pose` is the left camera's optical frame in the base frame. It publishes `goal` while the target can be
trusted, and `hold` with every verdict. Research code: it is no safety system.
"""

import contextlib
from collections import deque

import numpy as np
import rclpy
from cv_bridge import CvBridge
from geometry_msgs.msg import Point, PointStamped, Pose, PoseStamped
from rclpy.duration import Duration
from rclpy.event_handler import QoSLivelinessChangedInfo, SubscriptionEventCallbacks
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Header

from stitch_inferencer_ros.msg import Target3D, Targets3D

MAX_SIGMA_M = 0.003
MAX_UNSEEN_S = 5.0
MAX_POSE_OFFSET_S = 0.02
LEASE = Duration(seconds=0.7)  # at least the 0.5 s that the publisher offers, or the two will not connect


class NavigationNode(Node):
    def __init__(self) -> None:
        super().__init__("navigation")
        self.target_id = self.declare_parameter("target_id", 1).value
        self.poses: deque[PoseStamped] = deque(maxlen=1000)
        self.bridge = CvBridge()
        self.picture: np.ndarray | None = None  # BGR, for a display or a model of your own
        self.reason = ""
        self.was_listed = self.has_vanished = False
        self.goal = self.create_publisher(PointStamped, "goal", 1)
        self.hold = self.create_publisher(Bool, "hold", 1)

        # A node that was killed sends no last word. The lease is how a subscriber finds out.
        qos = QoSProfile(depth=1, liveliness_lease_duration=LEASE)
        events = SubscriptionEventCallbacks(liveliness=self.on_liveliness)
        self.create_subscription(Targets3D, "/stitch/targets_3d", self.on_targets, qos, event_callbacks=events)
        self.create_subscription(Image, "/stitch/left/tool_free/image", self.on_image, 1)
        self.create_subscription(PoseStamped, "camera_pose", self.on_pose, qos_profile_sensor_data)

    def on_targets(self, message: Targets3D) -> None:
        target = next((target for target in message.targets if target.id == self.target_id), None)
        pose = self.pose_at(message.header)
        # A restarted graph counts its ids from 1 again, so an id that comes back may mean other tissue.
        self.was_listed |= target is not None
        self.has_vanished |= self.was_listed and target is None
        if self.has_vanished:
            self.decide("the target is gone for good")
        elif target is None:
            self.decide("there is no such target")
        elif target.state == Target3D.LOST:
            self.decide("the target is lost")
        elif target.sigma_m > MAX_SIGMA_M or target.unseen_s > MAX_UNSEEN_S:
            self.decide("the target is too uncertain")
        elif pose is None:
            self.decide("there is no camera pose for this frame")
        else:
            header = Header(stamp=message.header.stamp, frame_id=pose.header.frame_id)
            self.goal.publish(PointStamped(header=header, point=to_base(pose.pose, target.position)))
            self.decide("")

    def on_liveliness(self, event: QoSLivelinessChangedInfo) -> None:
        if event.alive_count == 0:
            self.decide("the stereo node has stopped")

    def on_image(self, message: Image) -> None:
        self.picture = self.bridge.imgmsg_to_cv2(message, "bgr8")
        self.get_logger().info(f"receiving tool-free pictures of shape {self.picture.shape}", once=True)

    def on_pose(self, message: PoseStamped) -> None:
        self.poses.append(message)

    def pose_at(self, frame: Header) -> PoseStamped | None:
        """The pose when the frame was taken. The latest would be wrong by however far the camera has moved since."""

        def offset_s(pose: PoseStamped) -> float:
            return abs((Time.from_msg(pose.header.stamp) - Time.from_msg(frame.stamp)).nanoseconds) / 1e9

        nearest = min(self.poses, key=offset_s, default=None)
        return nearest if nearest and offset_s(nearest) <= MAX_POSE_OFFSET_S else None

    def decide(self, reason_to_hold: str) -> None:
        self.hold.publish(Bool(data=bool(reason_to_hold)))
        if reason_to_hold != self.reason:
            self.get_logger().info(f"holding: {reason_to_hold}" if reason_to_hold else "following")
        self.reason = reason_to_hold


def to_base(camera: Pose, point: Point) -> Point:
    """Rotates by the pose's quaternion, then translates."""
    turn = camera.orientation
    axis, in_camera = np.array([turn.x, turn.y, turn.z]), np.array([point.x, point.y, point.z])
    x, y, z = (in_camera + 2 * np.cross(axis, np.cross(axis, in_camera) + turn.w * in_camera)).tolist()
    return Point(x=x + camera.position.x, y=y + camera.position.y, z=z + camera.position.z)


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(NavigationNode())
