"""ROS's geometry and clouds as arrays, read and made without the code under test."""

import numpy as np
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3

from support.poses import motion, numbers


def xyz(point):
    return np.array([point.x, point.y, point.z])


def matrix_of(pose):
    """Of a Pose or a Transform."""
    shift, turn = (pose.position, pose.orientation) if hasattr(pose, "position") else (pose.translation, pose.rotation)
    half_angle = np.arctan2(np.linalg.norm(xyz(turn)), turn.w)
    return motion(2 * xyz(turn) / np.sinc(half_angle / np.pi), xyz(shift))


def transform_message(header, child, matrix):
    x, y, z, *turn = numbers(matrix)
    rotation = Quaternion(**dict(zip("xyzw", turn, strict=True)))
    transform = Transform(translation=Vector3(x=x, y=y, z=z), rotation=rotation)
    return TransformStamped(header=header, child_frame_id=child, transform=transform)


def depths_of(image):
    assert image.encoding == "32FC1"
    return np.frombuffer(image.data, np.float32).reshape(image.height, image.width)


def points_of(cloud):
    """A structured array, by the cloud's own description of its fields."""
    assert all(field.datatype == field.FLOAT32 for field in cloud.fields)
    names, offsets = zip(*((field.name, field.offset) for field in cloud.fields), strict=True)
    layout = {"names": names, "offsets": offsets, "formats": ["<f4"] * len(names), "itemsize": cloud.point_step}
    return np.frombuffer(cloud.data, np.dtype(layout), cloud.width * cloud.height)
