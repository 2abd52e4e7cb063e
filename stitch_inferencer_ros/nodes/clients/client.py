"""Starts a private graph and acts as its camera and subscriber, for the demo, the benchmark and the soak."""

import json
import os
import random
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Final

import psutil
import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.config.loading import settings_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.io.messages.codec import Message
from stitch_inferencer_ros.nodes.base.interface import ADD_TARGET, REPLAYED_IMAGE, REPLAYED_MASK, Service, Topic
from stitch_inferencer_ros.nodes.base.items import messages
from stitch_inferencer_ros.nodes.base.listener import Listener
from stitch_inferencer_ros.nodes.bringup.dds import dds_environment
from stitch_inferencer_ros.nodes.bringup.graph import EYES, describe_graph
from stitch_inferencer_ros.nodes.bringup.launcher import Launcher

SPARE_DOMAINS: Final = range(215, 233)  # valid on Linux, and far from the low ids that robots use
PATIENCE_S: Final = 180.0  # loading a large model can take minutes on a slow machine
_QUEUE: Final = 10
_CHECK_PERIOD_S: Final = 0.1


class Client:
    """Names are relative to the graph's namespace. Callbacks run only inside the methods that wait."""

    def __init__(self, node: Node, launcher: Launcher, eyes: Sequence[str]) -> None:
        self.eyes = eyes  # the namespace of each; empty for a single camera
        self.namespace = node.get_namespace()
        self._node, self._launcher = node, launcher
        self._checked_s = 0.0
        self._listener = Listener(node)
        self._cameras = [node.create_publisher(Image, REPLAYED_IMAGE.under(eye).name, _QUEUE) for eye in eyes]
        self._masks = [node.create_publisher(Image, REPLAYED_MASK.under(eye).name, _QUEUE) for eye in eyes]

    @property
    def nodes(self) -> dict[str, int]:
        """Each node's process id, in the order in which a frame passes them."""
        return {name.removeprefix(f"{self.namespace}/"): pid for name, pid in self._launcher.pids.items()}

    def listen(self, topic: Topic, callback: Callable[[Message], None]) -> None:
        self._listener.subscribe(topic.type, topic.name, lambda message, _: callback(message), _QUEUE)

    def send(self, frames: Sequence[Frame]) -> None:
        """One frame per eye."""
        for frame, camera, masks in zip(frames, self._cameras, self._masks, strict=True):
            header = messages.header(frame.stamp_ns, "camera")
            if frame.tool_mask is not None:
                masks.publish(messages.image(header, frame.tool_mask))
            camera.publish(messages.image(header, frame.image))

    def send_until(self, frames: Sequence[Frame], answered: Callable[[], object]) -> None:
        """For the first frame, which is lost until every node has started and found the others."""
        self.wait_until(lambda: all(camera.get_subscription_count() for camera in self._cameras))
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            self.send(frames)
            if self.spin(1.0, answered):
                return
        raise self._no_answer()

    def call(self, service: Service, **fields: object) -> Message:
        client: Any = self._node.create_client(service.type, service.name)
        self.wait_until(client.service_is_ready)
        answer = client.call_async(service.type.Request(**fields))

        def answered() -> bool:
            rclpy.spin_until_future_complete(self._node, answer, timeout_sec=_CHECK_PERIOD_S)
            return answer.done()

        self.wait_until(answered)
        self._node.destroy_client(client)
        response: Message = answer.result()
        if not response.success:
            raise InputError(f"{service.name}: {response.message}")
        return response

    def add_target(self, box: Box) -> None:
        self.call(ADD_TARGET, **{name: float(value) for name, value in box._asdict().items()})

    def wait_until(self, condition: Callable[[], object]) -> None:
        if not self.spin(PATIENCE_S, condition):
            raise self._no_answer()

    def spin(self, duration_s: float, until: Callable[[], object] = lambda: False) -> bool:
        """Take messages for this long, or until the condition holds. Returns whether it does."""
        deadline = time.monotonic() + duration_s
        while not until():
            left_s = deadline - time.monotonic()
            self._listener.spin_once(min(max(left_s, 0.0), _CHECK_PERIOD_S))
            self._check_nodes()
            if left_s <= 0:
                return bool(until())
        return True

    def memory_bytes(self) -> dict[str, int]:
        """Each process's resident memory, with the shared memory that it has touched."""
        pids = set(self.nodes.values())
        processes = self.nodes if len(pids) > 1 else {"all nodes": pids.pop()}
        return {name: psutil.Process(pid).memory_info().rss for name, pid in processes.items()}

    def _check_nodes(self) -> None:
        if time.monotonic() - self._checked_s < _CHECK_PERIOD_S:  # its cost would be taken from the nodes
            return
        self._checked_s = time.monotonic()
        for name, pid in self.nodes.items():
            if not psutil.pid_exists(pid):
                raise InputError(f"{name} has ended; its own message says why")

    def _no_answer(self) -> InputError:
        return InputError(f"the nodes gave no answer in {PATIENCE_S:.0f} s; `stitch-inferencer doctor` may say why")


@contextmanager
def private_graph(config: Config, *, stereo: bool, masks_given: bool, one_process: bool = False) -> Iterator[Client]:
    """Starts the nodes in a spare local domain. It sets the environment, so it is for commands only."""
    _keep_to_this_host()
    namespace = f"/stitch_{os.getpid()}"  # in case another of these has drawn the same domain
    eyes = EYES if stereo else ("",)
    arguments = _as_arguments(config) | {"namespace": namespace, "respawn": "false", "one_process": str(one_process)}
    arguments["node.frozen_after_s"] = "0"  # `send_until` repeats a frame for as long as the nodes take to load
    for eye in eyes:
        arguments[eye or "image"] = f"{namespace}/{REPLAYED_IMAGE.under(eye).name}"
        if masks_given:
            arguments[f"{eye}_masks" if eye else "masks"] = f"{namespace}/{REPLAYED_MASK.under(eye).name}"

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the nodes are stopped then too
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("client", namespace=namespace)
    try:
        with Launcher(describe_graph("stereo" if stereo else "mono", arguments)) as launcher:
            yield Client(node, launcher, eyes)
    finally:
        node.destroy_node()  # or its shared memory would stay behind
        rclpy.shutdown()


def _keep_to_this_host() -> None:
    for variable in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(variable, None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(random.choice(SPARE_DOMAINS))
    os.environ.update(dds_environment())


def _as_arguments(config: Config) -> dict[str, str]:
    """Only what differs from the preset, so that the graph still chooses the thread counts."""
    preset: Mapping[str, Any] = settings_of(Config(preset=config.preset))
    changes = {key: value for key, value in settings_of(config).items() if value != preset[key]}
    texts = {key: json.dumps(value) if isinstance(value, list) else str(value) for key, value in changes.items()}
    return texts | {"preset": config.preset}
