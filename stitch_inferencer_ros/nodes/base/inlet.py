"""Receives a topic, from DDS or from a node of the same process."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from rclpy.node import Node

from stitch_inferencer_ros.nodes.base.health import Health
from stitch_inferencer_ros.nodes.base.meter import Meter
from stitch_inferencer_ros.nodes.base.process_context import ProcessContext
from stitch_inferencer_ros.nodes.interface import Topic
from stitch_inferencer_ros.nodes.subscriptions import MatchingSubscription

Receiver = Callable[[Any], object]


class LocalInlet:
    """Takes items from a node of this process, on that node's thread and without a copy."""

    def __init__(self, node: Node, topic: Topic, receive: Receiver, process: ProcessContext) -> None:
        self.name: str = node.resolve_topic_name(topic.name)
        self._receive = receive
        self._receivers = process.receivers[self.name]
        self._receivers.append(receive)

    def refresh(self) -> None:
        """An in-process link has no QoS to match."""

    def close(self) -> None:
        self._receivers.remove(self._receive)


class DdsInlet:
    """Takes messages from DDS. With a meter, it counts those lost on the way and times the hop."""

    def __init__(
        self, node: Node, topic: Topic, receive: Receiver, health: Health, meter: Meter | None, depth: int
    ) -> None:
        self._item, self._receive, self._health, self._meter = topic.item, receive, health, meter
        self._last_number: int | None = None
        self._subscription = MatchingSubscription(node, topic.name, topic.type, self._take, depth)

    @property
    def name(self) -> str:
        return self._subscription.endpoint.topic

    def refresh(self) -> None:
        self._subscription.refresh()

    def close(self) -> None:
        self._subscription.close()

    def _take(self, message: Any, info: Mapping[str, Any]) -> None:
        with self._health.reading(self.name):
            item = self._item.from_message(message) if self._item else message
            if self._meter:
                self._measure(self._meter, info)
            self._receive(item)

    def _measure(self, meter: Meter, info: Mapping[str, Any]) -> None:
        meter.time("hop", (time.time_ns() - info["source_timestamp"]) / 1e9)
        number, last = info["publication_sequence_number"], self._last_number
        self._last_number = number
        if number and last and number > last + 1:
            meter.count("dropped", number - last - 1)


Inlet = LocalInlet | DdsInlet
