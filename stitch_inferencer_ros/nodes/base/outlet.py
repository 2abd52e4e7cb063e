"""Publishes a topic, to DDS and to the nodes of the same process."""

from collections.abc import Callable
from typing import Any

from rclpy.duration import Duration
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.node import Node
from rclpy.qos import LivelinessPolicy, QoSProfile
from sensor_msgs.msg import Image

from stitch_inferencer_ros.nodes.base.interface import Topic
from stitch_inferencer_ros.nodes.base.process_context import ProcessContext

LEASE_S = 0.5
_IMAGES_KEPT = 5
_OTHERS_KEPT = 100


class Outlet:
    """Passes items to this process's nodes without a copy, and makes a message only if DDS has a subscriber."""

    def __init__(self, node: Node, topic: Topic, process: ProcessContext) -> None:
        qos = QoSProfile(
            depth=_IMAGES_KEPT if topic.item or topic.type is Image else _OTHERS_KEPT,
            liveliness=LivelinessPolicy.MANUAL_BY_TOPIC,  # so that it also expires if the node hangs or is deactivated
            liveliness_lease_duration=Duration(seconds=LEASE_S),
        )
        # The executor polls each default handler twice a frame, and a subscriber that does not fit is told anyway.
        quiet = PublisherEventCallbacks(use_default_callbacks=False)
        self.publisher = node.create_publisher(topic.type, topic.name, qos, event_callbacks=quiet)
        self.open = False
        self._published = False  # since the last `keep_alive`
        self._has_items = topic.item is not None
        self._receivers = process.receivers[node.resolve_topic_name(topic.name)]

    @property
    def watched(self) -> bool:
        return bool(self._receivers) or self.publisher.get_subscription_count() > 0

    def send(self, item: Any) -> None:
        if not self.open:
            return
        for receive in tuple(self._receivers):
            receive(item)
        if self.publisher.get_subscription_count():
            self.publisher.publish(item.to_message() if self._has_items else item)
            self._published = True

    def keep_alive(self) -> None:
        """Call it several times in a lease. It costs as much as a small message, which does the same."""
        published, self._published = self._published, False
        if not published and self.publisher.get_subscription_count():
            self.publisher.assert_liveliness()

    def make(self, build: Callable[..., Any], *arguments: Any) -> None:
        """Sends `build(*arguments)`, which is called only if somebody would receive it."""
        if self.open and self.watched:
            self.send(build(*arguments))
