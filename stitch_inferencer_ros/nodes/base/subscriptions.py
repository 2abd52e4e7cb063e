"""Subscribes to a topic with the QoS and message type that its publishers offer."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from geometry_msgs.msg import PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image

from stitch_inferencer_ros.nodes.base.listener import Callback, Listener
from stitch_inferencer_ros.poses.transforms import POSE_TYPES

_COMPRESSED = "/compressed"


@cache
def pose_classes() -> dict[str, Any]:
    """Those of the POSE_TYPES that are installed."""
    classes = {}
    for name in POSE_TYPES:
        with suppress(ImportError):
            package, _, kind = name.split("/")
            classes[name] = getattr(import_module(f"{package}.msg"), kind)
    return classes


class Endpoint(NamedTuple):
    topic: str
    type: Any
    reliability: ReliabilityPolicy = ReliabilityPolicy.RELIABLE
    durability: DurabilityPolicy = DurabilityPolicy.VOLATILE


class MatchingSubscription:
    """Follows the publishers' reliability and durability, and which of an image's or a pose's types they send.

    A reliable subscription gets nothing from a best-effort publisher, and a best-effort one loses large messages
    that a reliable publisher would have sent again. Call `refresh` often, as publishers come and go.
    With `latched`, the durability is fixed.
    """

    def __init__(
        self,
        listener: Listener,
        topic: str,
        kind: Any,
        callback: Callback,
        depth: int = 2,
        latched: bool | None = None,
    ) -> None:
        self._listener, self._callback, self._depth = listener, callback, depth
        self._topic, self._kind, self._latched = topic, kind, latched
        self._resolved = listener.node.resolve_topic_name(topic)
        compressed = kind is Image and self._resolved.endswith(_COMPRESSED)
        # Start as reliable: resubscribing after a reliable publisher has matched us would lose its first messages.
        expected = Endpoint(self._resolved, CompressedImage if compressed else kind, durability=_durability(latched))
        self.endpoint = self._offered() or expected
        self._subscription = self._subscribe()

    def refresh(self) -> None:
        offered = self._offered()
        if offered and offered != self.endpoint:
            self.close()
            self.endpoint = offered
            self._subscription = self._subscribe()

    def close(self) -> None:
        self._listener.unsubscribe(self._subscription)

    def _offered(self) -> Endpoint | None:
        choices = [(self._resolved, self._kind)]
        if self._kind is Image:
            choices += [(self._resolved, CompressedImage), (self._resolved + _COMPRESSED, CompressedImage)]
        elif self._kind is PoseStamped:
            choices = [(self._resolved, kind) for kind in pose_classes().values()]
        for topic, kind in choices:
            publishers = self._listener.node.get_publishers_info_by_topic(topic)
            offers = [info.qos_profile for info in publishers if info.topic_type.endswith(f"/{kind.__name__}")]
            if self._latched:
                offers = [qos for qos in offers if qos.durability == DurabilityPolicy.TRANSIENT_LOCAL]
            if offers:
                reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
                latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
                reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
                durability = _durability(latched if self._latched is None else self._latched)
                return Endpoint(topic, kind, reliability, durability)
        return None

    def _subscribe(self) -> Subscription:
        topic, kind, reliability, durability = self.endpoint
        qos = QoSProfile(depth=self._depth, reliability=reliability, durability=durability)
        name = self._topic if topic == self._resolved else topic  # a resolved name must not be remapped again
        return self._listener.subscribe(kind, name, self._callback, qos)


def _durability(latched: bool | None) -> DurabilityPolicy:
    return DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
