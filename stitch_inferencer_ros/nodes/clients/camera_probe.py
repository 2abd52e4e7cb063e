"""Listens to a camera for a moment, as the mask node would."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

import rclpy
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image

from stitch_inferencer_ros.io.messages.codec import Message, stamp_ns_of
from stitch_inferencer_ros.nodes.base.listener import Listener
from stitch_inferencer_ros.nodes.base.subscriptions import MatchingSubscription
from stitch_inferencer_ros.nodes.bringup.dds import dds_environment
from stitch_inferencer_ros.nodes.bringup.graph import absolute_name, camera_info_beside

LISTEN_S: Final = 4.0
_ENOUGH_FRAMES: Final = 40
_IMAGE_TYPES: Final = {"sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"}


@dataclass
class CameraSample:
    """What was received from one camera."""

    topic: str
    info_topic: str
    publishers: int = 0
    reliability: str = ""
    first: Message | None = None
    last: Message | None = None
    info: Message | None = None
    stamps_ns: list[int] = field(default_factory=list)
    arrivals_s: list[float] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # the publisher's own count, which shows what was lost
    other_topics: list[str] = field(default_factory=list)  # every image topic in the domain

    @property
    def has_sent_enough(self) -> bool:
        return len(self.stamps_ns) >= _ENOUGH_FRAMES and self.info is not None

    @property
    def repeats_one_picture(self) -> bool:
        return bool(self.first and self.last and self.first is not self.last and self.first.data == self.last.data)

    def take_image(self, message: Message, delivery: Mapping[str, Any]) -> None:
        self.first, self.last = self.first or message, message
        self.stamps_ns.append(stamp_ns_of(message.header))
        self.arrivals_s.append(time.monotonic())
        self.numbers.append(delivery["publication_sequence_number"] or len(self.numbers))

    def take_info(self, message: Message, delivery: Mapping[str, Any]) -> None:
        self.info = message


def listen_to(topics: Sequence[str]) -> list[CameraSample]:
    names = [absolute_name("topic", topic) for topic in topics]
    cameras = [CameraSample(name, camera_info_beside(name)) for name in names]
    os.environ.update(dds_environment())
    rclpy.init(args=[])
    node = rclpy.create_node(f"stitch_doctor_{os.getpid()}")
    try:
        _listen(node, cameras)
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
    return cameras


def _listen(node: Node, cameras: Sequence[CameraSample]) -> None:
    listener = Listener(node)
    images = [MatchingSubscription(listener, camera.topic, Image, camera.take_image, depth=10) for camera in cameras]
    infos = [MatchingSubscription(listener, camera.info_topic, CameraInfo, camera.take_info) for camera in cameras]
    deadline = time.monotonic() + LISTEN_S
    while time.monotonic() < deadline and not all(camera.has_sent_enough for camera in cameras):
        for subscription in images + infos:
            subscription.refresh()
        listener.spin_once(0.1)

    published = [name for name, types in node.get_topic_names_and_types() if _IMAGE_TYPES & set(types)]
    for camera, subscription in zip(cameras, images, strict=True):
        camera.topic = subscription.endpoint.topic
        camera.reliability = subscription.endpoint.reliability.name.lower().replace("_", " ")
        camera.publishers = node.count_publishers(camera.topic)
        camera.other_topics = [name for name in published if node.count_publishers(name)]
