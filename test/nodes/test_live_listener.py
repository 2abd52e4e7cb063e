import threading

import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import Int32, Int64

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


def test_another_thread_changes_a_topics_type_while_it_waits(node):
    listener, done, taken = Listener(node), threading.Event(), []

    def spin():
        while not done.is_set():
            listener.spin_once()

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    ends = None
    for number in range(20):
        kind = (Int32, Int64)[number % 2]
        with listener.turn():
            if ends:
                ends[0].publish(ends[0].msg_type(data=-1))
                node.destroy_publisher(ends[0])
                listener.unsubscribe(ends[1])
            publisher = node.create_publisher(kind, "numbers", 10)
            ends = publisher, listener.subscribe(kind, "numbers", lambda message, _: taken.append(message.data), 10)
        wait_for(publisher.get_subscription_count, "a match")
        publisher.publish(kind(data=number))
        wait_for(lambda number=number: number in taken, "the message")
    done.set()
    listener.wake()
    thread.join(10)

    assert not thread.is_alive()
    assert taken == list(range(20))
