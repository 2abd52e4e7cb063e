"""A navigation node: it follows one 3D target in the robot's base frame, and holds whenever it cannot trust it.

    python navigation_node.py --ros-args -p target_id:=1 -r camera_pose:=/ECM/measured_cp

`camera_pose` is the camera's mount in the base frame. The parameter `hand_eye` is the left optical frame in the
mount's, as [x, y, z, qx, qy, qz, qw]. The node publishes `goal` while the target can be trusted, and `hold` with every
verdict. Research code: it is no safety system.
"""

import contextlib
import math
from collections import deque
from collections.abc import Sequence

import numpy as np
import rclpy
from cv_bridge import CvBridge
from geometry_msgs.msg import Point, PointStamped, PoseStamped
from rclpy.clock import Clock, ClockType
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Header

from stitch_inferencer_ros.msg import Target3D, Targets3D

MAX_SIGMA_M = 0.003
MAX_UNSEEN_S = 5.0
MAX_POSE_OFFSET_S = 0.02
MAX_SILENCE_S = 0.7

IDENTITY = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]
# The dVRK's ECM frame has x to the left and y up, so the optical frame is half a turn about z from it.
# This leaves out the left lens's offset of some millimetres, which a hand-eye calibration gives.
DVRK_HAND_EYE = [0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0]


class NavigationNode(Node):
    def __init__(self) -> None:
        super().__init__("navigation")
        on_dvrk = "/ECM/" in self.resolve_topic_name("camera_pose")
        self.hand_eye = self.declare_parameter("hand_eye", DVRK_HAND_EYE if on_dvrk else IDENTITY).value
        if not is_pose(self.hand_eye):
            raise SystemExit("hand_eye: expected [x, y, z, qx, qy, qz, qw], with a unit quaternion")
        self.target_id = self.declare_parameter("target_id", 1).value
        self.session: int | None = None  # the one in which the target was first listed
        self.poses: deque[PoseStamped] = deque(maxlen=1000)
        self.bridge = CvBridge()
        self.picture: np.ndarray | None = None  # BGR, for a display or a model of your own
        self.reason = ""
        self.goal = self.create_publisher(PointStamped, "goal", 1)
        self.hold = self.create_publisher(Bool, "hold", 1)

        self.create_subscription(Targets3D, "/stitch/targets_3d", self.on_targets, 1)
        self.create_subscription(Image, "/stitch/left/tool_free/image", self.on_image, 1)
        self.create_subscription(PoseStamped, "camera_pose", self.on_pose, qos_profile_sensor_data)
        # A node that was killed cannot say so. Unlike a liveliness lease, a time-out works with every middleware.
        self.timeout = self.create_timer(MAX_SILENCE_S, self.on_silence, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def on_targets(self, message: Targets3D) -> None:
        self.timeout.reset()
        target = next((target for target in message.targets if target.id == self.target_id), None)
        mount = self.pose_at(message.header)
        if target is not None and self.session is None:
            self.session = message.session
        if self.session is None:
            self.decide("there is no such target")
        elif target is None or message.session != self.session:  # in another session, the id may name other tissue
            self.decide("the target is gone for good")
        elif target.state == Target3D.LOST:
            self.decide("the target is lost")
        elif not (target.sigma_m <= MAX_SIGMA_M and target.unseen_s <= MAX_UNSEEN_S):
            self.decide("the target is too uncertain")
        elif mount is None:
            self.decide("there is no camera pose for this frame")
        else:
            in_camera = np.array([target.position.x, target.position.y, target.position.z])
            x, y, z = transform(numbers_of(mount), transform(self.hand_eye, in_camera)).tolist()
            header = Header(stamp=message.header.stamp, frame_id=mount.header.frame_id)
            self.goal.publish(PointStamped(header=header, point=Point(x=x, y=y, z=z)))
            self.decide("")

    def on_silence(self) -> None:
        self.decide("the stereo node has stopped")

    def on_image(self, message: Image) -> None:
        self.picture = self.bridge.imgmsg_to_cv2(message, "bgr8")
        self.get_logger().info(f"receiving tool-free pictures of shape {self.picture.shape}", once=True)

    def on_pose(self, message: PoseStamped) -> None:
        if is_pose(numbers_of(message)):
            self.poses.append(message)

    def pose_at(self, frame: Header) -> PoseStamped | None:
        """The pose when the frame was taken. The latest would be wrong by however far the camera has moved since."""

        def offset_s(pose: PoseStamped) -> float:
            return abs((Time.from_msg(pose.header.stamp) - Time.from_msg(frame.stamp)).nanoseconds) / 1e9

        nearest = min(reversed(self.poses), key=offset_s, default=None)
        return nearest if nearest and offset_s(nearest) <= MAX_POSE_OFFSET_S else None

    def decide(self, reason_to_hold: str) -> None:
        self.hold.publish(Bool(data=bool(reason_to_hold)))
        if reason_to_hold != self.reason:
            self.get_logger().info(f"holding: {reason_to_hold}" if reason_to_hold else "following")
        self.reason = reason_to_hold


def numbers_of(message: PoseStamped) -> list[float]:
    position, turn = message.pose.position, message.pose.orientation
    return [position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w]


def is_pose(numbers: Sequence[float]) -> bool:
    return len(numbers) == 7 and all(map(math.isfinite, numbers)) and abs(math.hypot(*numbers[3:]) - 1) < 1e-3


def transform(pose: Sequence[float], point: np.ndarray) -> np.ndarray:
    """Takes a (3,) point from a frame into its parent, given the frame's pose as [x, y, z, qx, qy, qz, qw]."""
    position, axis, w = np.array(pose[:3]), np.array(pose[3:6]), pose[6]
    return position + point + 2 * np.cross(axis, np.cross(axis, point) + w * point)


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(NavigationNode())
