import threading

import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import Int32

from stitch_inferencer_ros.nodes.base.listener import Listener
from support.ros import started_context, wait_for


@pytest.fixture
def node():
    context = started_context()
    node = rclpy.create_node("listening", context=context)
    yield node
    node.destroy_node()
    context.try_shutdown()


def test_the_executor_leaves_its_messages_to_the_listener(node):
    listener, publisher, taken = Listener(node), node.create_publisher(Int32, "numbers", 10), []
    listener.subscribe(Int32, "numbers", lambda message, info: taken.append((message.data, info)), 10)
    wait_for(publisher.get_subscription_count, "a match")
    publisher.publish(Int32(data=7))
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    for _ in range(5):
        executor.spin_once(0.01)
    executor.shutdown()

    wait_for(lambda: listener.spin_once(0.1) or taken, "the message")
    assert [(number, info["source_timestamp"] > 0) for number, info in taken] == [(7, True)]


def test_subscriptions_come_and_go_while_it_waits_on_another_thread(node):
    listener, publisher, done = Listener(node), node.create_publisher(Int32, "numbers", 10), threading.Event()
    taken = []

    def spin():
        while not done.is_set():
            listener.spin_once()

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    for number in range(20):
        subscription = listener.subscribe(Int32, "numbers", lambda message, _: taken.append(message.data), 10)
        wait_for(publisher.get_subscription_count, "a match")
        publisher.publish(Int32(data=number))
        wait_for(lambda number=number: number in taken, "the message")
        with listener.turn:
            publisher.publish(Int32(data=-1))
            listener.unsubscribe(subscription)
        wait_for(lambda: not publisher.get_subscription_count(), "the subscription's end")
    done.set()
    listener.wake()
    thread.join(10)

    assert not thread.is_alive()
    assert taken == list(range(20))
