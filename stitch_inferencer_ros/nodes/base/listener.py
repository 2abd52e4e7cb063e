"""Takes a node's messages in the executor's place.

rclpy's executor builds a wait set of all the node's services twice for each message, which costs more than the message.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

Callback: TypeAlias = Callable[[Any, Mapping[str, Any]], object]  # is given a message and its info


class _NeverExecuted(MutuallyExclusiveCallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


class Listener:
    """Callbacks run inside `spin_once`. Any other thread must take a `turn` to subscribe or unsubscribe."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._callbacks: dict[Subscription, Callback] = {}
        self._waking = node.create_guard_condition(lambda: None, _NeverExecuted())
        self._next, self._busy = threading.Lock(), threading.Lock()  # the first keeps a waiting thread's place

    @contextmanager
    def turn(self, wake: bool = True) -> Iterator[None]:
        """Ends the present wait, and holds off the next. A subscription in a wait set could not be destroyed."""
        with self._next:
            if wake:
                self.wake()
            self._busy.acquire()
        try:
            yield
        finally:
            self._busy.release()

    def wake(self) -> None:
        self._waking.trigger()

    def subscribe(self, kind: Any, topic: str, callback: Callback, qos: QoSProfile | int) -> Subscription:
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        subscription = self.node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=_NeverExecuted(), event_callbacks=quiet
        )
        self._callbacks[subscription] = callback
        return subscription

    def unsubscribe(self, subscription: Subscription) -> None:
        del self._callbacks[subscription]
        self.node.destroy_subscription(subscription)

    def spin_once(self, timeout_s: float | None = None) -> None:
        """Waits for a message, and takes one from each subscription that has any."""
        with self.turn(wake=False):
            for subscription in self._wait(tuple(self._callbacks), timeout_s):
                callback = self._callbacks.get(subscription)  # an earlier callback may have ended it
                if callback and (taken := subscription.handle.take_message(subscription.msg_type, False)):
                    callback(*taken)

    def _wait(self, subscriptions: tuple[Subscription, ...], timeout_s: float | None) -> list[Subscription]:
        context = self.node.context.handle
        assert context
        wait_set = rclpy_implementation.WaitSet(len(subscriptions), 1, 0, 0, 0, 0, context)
        wait_set.clear_entities()
        for subscription in subscriptions:
            wait_set.add_subscription(subscription.handle)
        wait_set.add_guard_condition(self._waking.handle)
        wait_set.wait(-1 if timeout_s is None else round(timeout_s * 1e9))
        ready = wait_set.get_ready_entities("subscription")
        return [subscription for subscription in subscriptions if subscription.handle.pointer in ready]
