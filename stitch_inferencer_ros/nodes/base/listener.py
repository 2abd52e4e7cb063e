"""Takes a node's messages in the executor's place.

rclpy's executor builds a wait set of all the node's services twice for each message, which costs more than the message.
"""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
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
    """Callbacks run inside `spin_once`. Another thread may come between them by holding the `turn`."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.turn = threading.RLock()
        self._callbacks: dict[Subscription, Callback] = {}
        self._changed = node.create_guard_condition(lambda: None, _NeverExecuted())

    def subscribe(self, kind: Any, topic: str, callback: Callback, qos: QoSProfile | int) -> Subscription:
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        subscription = self.node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=_NeverExecuted(), event_callbacks=quiet
        )
        with self.turn:
            self._callbacks[subscription] = callback
        self.wake()
        return subscription

    def unsubscribe(self, subscription: Subscription) -> None:
        with self.turn:
            del self._callbacks[subscription]
            self.node.destroy_subscription(subscription)
        self.wake()

    def wake(self) -> None:
        self._changed.trigger()

    def spin_once(self, timeout_s: float | None = None) -> None:
        """Waits for a message, and takes one from each subscription that has any."""
        with ExitStack() as in_use:  # what another thread destroys meanwhile lasts until the end
            with self.turn:
                subscriptions = tuple(self._callbacks)
                for subscription in subscriptions:
                    in_use.enter_context(subscription.handle)
            in_use.enter_context(self._changed.handle)
            for subscription in self._wait(subscriptions, timeout_s):
                with self.turn:
                    callback = self._callbacks.get(subscription)
                    if callback and (taken := subscription.handle.take_message(subscription.msg_type, False)):
                        callback(*taken)

    def _wait(self, subscriptions: tuple[Subscription, ...], timeout_s: float | None) -> list[Subscription]:
        context = self.node.context.handle
        assert context
        wait_set = rclpy_implementation.WaitSet(len(subscriptions), 1, 0, 0, 0, 0, context)
        wait_set.clear_entities()
        for subscription in subscriptions:
            wait_set.add_subscription(subscription.handle)
        wait_set.add_guard_condition(self._changed.handle)
        wait_set.wait(-1 if timeout_s is None else round(timeout_s * 1e9))
        ready = wait_set.get_ready_entities("subscription")
        return [subscription for subscription in subscriptions if subscription.handle.pointer in ready]
