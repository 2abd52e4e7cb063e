"""Receives a topic, from DDS or from a node of the same process."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from rclpy.node import Node

from stitch_inferencer_ros.nodes.base.health import Health
from stitch_inferencer_ros.nodes.base.interface import Topic
from stitch_inferencer_ros.nodes.base.listener import Listener
from stitch_inferencer_ros.nodes.base.meter import Meter
from stitch_inferencer_ros.nodes.base.process_context import ProcessContext
from stitch_inferencer_ros.nodes.base.subscriptions import MatchingSubscription

Receiver = Callable[[Any], object]


class Inlet(ABC):
    """It is subscribed only while it is `wanted`, so that the nodes before it can rest too."""

    def __init__(self, node: Node, topic: Topic, receive: Receiver, wanted: Callable[[], bool]) -> None:
        self.name: str = node.resolve_topic_name(topic.name)
        self.open = False
        self.sent_ns = 0  # when the latest message was published, on the system clock
        self._topic, self._receive, self._wanted = topic, receive, wanted

    def refresh(self) -> None:
        if not self._wanted():
            self.close()
        elif not self.open:
            self.open = True
            self._subscribe()

    def close(self) -> None:
        if self.open:
            self.open = False
            self._unsubscribe()

    @abstractmethod
    def _subscribe(self) -> None: ...

    @abstractmethod
    def _unsubscribe(self) -> None: ...


class LocalInlet(Inlet):
    """Takes items from a node of this process, on that node's thread and without a copy."""

    def __init__(
        self, node: Node, topic: Topic, receive: Receiver, wanted: Callable[[], bool], process: ProcessContext
    ) -> None:
        super().__init__(node, topic, receive, wanted)
        self._receivers = process.receivers[self.name]

    def _subscribe(self) -> None:
        self._receivers.append(self._take)

    def _unsubscribe(self) -> None:
        self._receivers.remove(self._take)

    def _take(self, item: Any) -> None:
        self.sent_ns = time.time_ns()
        self._receive(item)


class DdsInlet(Inlet):
    """Takes messages from DDS. With a meter, it counts those lost on the way and times the hop."""

    def __init__(
        self,
        listener: Listener,
        topic: Topic,
        receive: Receiver,
        wanted: Callable[[], bool],
        health: Health,
        meter: Meter | None,
        depth: int,
    ) -> None:
        super().__init__(listener.node, topic, receive, wanted)
        self._listener, self._health, self._meter, self._depth = listener, health, meter, depth

    def refresh(self) -> None:
        super().refresh()
        if self.open:
            self._subscription.refresh()
            self.name = self._subscription.endpoint.topic

    def _subscribe(self) -> None:
        self._last_number: int | None = None
        topic = self._topic
        self._subscription = MatchingSubscription(
            self._listener, topic.name, topic.type, self._take, self._depth, topic.latched
        )

    def _unsubscribe(self) -> None:
        self._subscription.close()

    def _take(self, message: Any, info: Mapping[str, Any]) -> None:
        self.sent_ns = info["source_timestamp"]
        with self._health.reading(self.name):
            item = self._topic.item.from_message(message) if self._topic.item else message
            if self._meter:
                self._measure(self._meter, info)
            self._receive(item)

    def _measure(self, meter: Meter, info: Mapping[str, Any]) -> None:
        meter.time("hop", (time.time_ns() - self.sent_ns) / 1e9)
        number, last = info["publication_sequence_number"], self._last_number
        self._last_number = number
        if number and last and number > last + 1:
            meter.count("dropped", number - last - 1)
