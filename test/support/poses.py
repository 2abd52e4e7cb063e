"""A robot's poses as the files and messages that users have, made without the code under test."""

from types import SimpleNamespace

import cv2
import numpy as np

from support.recordings import ROS1


def motion(turn=(0, 0, 0), shift=(0, 0, 0)):
    """4 x 4, from a rotation vector."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = cv2.Rodrigues(np.array(turn, float))[0], shift
    return matrix


def numbers(matrix):
    """x y z qx qy qz qw"""
    turn = cv2.Rodrigues(matrix[:3, :3])[0].ravel()
    angle = np.linalg.norm(turn)
    return tuple(map(float, (*matrix[:3, 3], *turn * np.sinc(angle / 2 / np.pi) / 2, np.cos(angle / 2))))


def write_tum(path, stamped_matrices):
    rows = [(f"{ns // 10**9}.{ns % 10**9:09d}", *map(repr, numbers(matrix))) for ns, matrix in stamped_matrices]
    path.write_text("# stamp x y z qx qy qz qw\n" + "".join(" ".join(row) + "\n" for row in rows))
    return path


def pose_entry(topic, stamp_ns, matrix, parent="robot", child=""):
    """For `write_bag`: a PoseStamped, or with a `child` a TransformStamped."""
    return (
        topic,
        stamp_ns,
        parent,
        SimpleNamespace(build=lambda types: _stamped(types, stamp_ns, parent, child, matrix)),
    )


def tf_entry(topic, stamp_ns, *links):
    """For `write_bag`. Each link is (parent, child, matrix)."""

    def build(types):
        return types.types["tf2_msgs/msg/TFMessage"]([_stamped(types, stamp_ns, *link) for link in links])

    return topic, stamp_ns, "", SimpleNamespace(build=build)


def _stamped(types, stamp_ns, parent, child, matrix):
    def new(name, *fields):
        return types.types[f"geometry_msgs/msg/{name}"](*fields)

    stamp = types.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
    header = types.types["std_msgs/msg/Header"](*([0] if types is ROS1 else []), stamp, parent)
    pose = numbers(matrix)
    turn = new("Quaternion", *pose[3:])
    if child:
        return new("TransformStamped", header, child, new("Transform", new("Vector3", *pose[:3]), turn))
    return new("PoseStamped", header, new("Pose", new("Point", *pose[:3]), turn))
