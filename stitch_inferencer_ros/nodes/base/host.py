"""Spins the nodes of one process until it is told to end."""

import importlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from queue import SimpleQueue

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from stitch_inferencer_ros.core.allocation import keep_freed_memory
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.nodes.base.node import BaseNode
from stitch_inferencer_ros.nodes.base.process_context import ProcessContext
from stitch_inferencer_ros.nodes.bringup.dds import non_blocking_dds
from stitch_inferencer_ros.nodes.bringup.exit_status import FAULT, next_status

_GRACE_S = 4.0


def run_nodes(commands: list[list[str]], endings: SimpleQueue[int]) -> int:
    """Each command is a node's name and its arguments. Returns the first exit status put into `endings`."""
    keep_freed_memory()
    classes = [node_class(name) for name, *_ in commands]
    process = ProcessContext(endings, together=len(commands) > 1)
    nodes: list[BaseNode] = []
    try:
        fast_dds = "fastrtps" in rclpy.get_rmw_implementation_identifier()
        with non_blocking_dds([name for name, *_ in commands]) if fast_dds else nullcontext():
            _start_ros(commands[0])
            for kind, (name, *arguments) in zip(classes, commands, strict=True):
                nodes.append(kind(name, arguments, process))
        # Threads of its own for each, so that no node's services or model hold up another's frames.
        threads = [threading.Thread(target=job, args=(node, process)) for node in nodes for job in (_spin, _listen)]
        for thread in threads:
            thread.start()
        status = next_status(endings)
        process.stopping.set()
        for node in nodes:
            node.listener.wake()
        deadline = time.monotonic() + _GRACE_S
        for thread in threads:
            thread.join(deadline - time.monotonic())
        return status
    finally:
        for node in nodes:
            node.destroy_node()
        rclpy.try_shutdown()


def node_class(name: str) -> type[BaseNode]:
    """`MaskNode` for `mask_node`."""
    module = importlib.import_module(f"stitch_inferencer_ros.nodes.{name}")
    return getattr(module, name.title().replace("_", ""))


def _start_ros(arguments: list[str]) -> None:
    """The first node's arguments also set what holds for the whole process: the log level and the security enclave."""
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # a bad argument, variable or log folder, which a respawn would meet again
        raise InputError(f"ROS cannot start: {' '.join(str(error).split())}") from None


def _spin(node: BaseNode, process: ProcessContext) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        with _ending_on_error(node, process):
            with node.listener.turn():
                node.autostart()
            while not process.stopping.is_set():
                task, _, _ = executor.wait_for_ready_callbacks()  # the node's own timer wakes it
                with node.listener.turn():
                    task()
                if error := task.exception():
                    raise error
            with node.listener.turn():
                node.close()
    finally:
        executor.shutdown()


def _listen(node: BaseNode, process: ProcessContext) -> None:
    with _ending_on_error(node, process):
        while not process.stopping.is_set():
            node.listener.spin_once()


@contextmanager
def _ending_on_error(node: BaseNode, process: ProcessContext) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not process.stopping.is_set():
            node.get_logger().fatal(f"{type(error).__name__}: {error}")
            process.end(FAULT)
