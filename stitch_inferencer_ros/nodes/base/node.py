"""What every node has in common. A node adds its stage and its conversions."""

import ctypes
import time
from collections.abc import Callable
from typing import Any, ClassVar

from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.nodes.base.diagnostics import Diagnostics
from stitch_inferencer_ros.nodes.base.health import ERROR, WARN, Health
from stitch_inferencer_ros.nodes.base.inlet import DdsInlet, Inlet, LocalInlet, Receiver
from stitch_inferencer_ros.nodes.base.interface import Service, Topic
from stitch_inferencer_ros.nodes.base.listener import Listener
from stitch_inferencer_ros.nodes.base.meter import Meter
from stitch_inferencer_ros.nodes.base.outlet import Outlet
from stitch_inferencer_ros.nodes.base.parameters import Parameters
from stitch_inferencer_ros.nodes.base.process_context import ProcessContext
from stitch_inferencer_ros.nodes.base.requests import serve
from stitch_inferencer_ros.nodes.base.worker import Worker
from stitch_inferencer_ros.nodes.bringup.availability import explain_import_failure
from stitch_inferencer_ros.nodes.bringup.exit_status import BAD_INPUT, FAULT
from stitch_inferencer_ros.runtime.threads import limit_threads

COMMON_SECTIONS = ("node.autostart", "node.stale_after_s", "node.diagnostics_period_s")

_TICK_S = 0.1
_ACK_TIMEOUT = Duration(seconds=0.5)


class BaseNode(LifecycleNode):
    """Configuring calls `load`, and activating `connect`. `tick` runs ten times a second until `disconnect`.

    Each of SERVICES is answered by the coroutine `serve_<name>(request, response)`.
    """

    SECTIONS: ClassVar[tuple[str, ...]] = ()  # the settings that it declares as parameters
    SUBSCRIBES: ClassVar[tuple[Topic, ...]] = ()
    PUBLISHES: ClassVar[tuple[Topic, ...]] = ()
    PUBLISHES_FOR_PAIR: ClassVar[tuple[Topic, ...]] = ()  # in the left eye, one namespace up
    SERVICES: ClassVar[tuple[Service, ...]] = ()

    def __init__(self, name: str, ros_arguments: list[str], process: ProcessContext) -> None:
        super().__init__(name, cli_args=ros_arguments, use_global_arguments=False)
        self.process = process
        self.active = False
        self.outlets: dict[Topic, Outlet] = {}
        self.listener = Listener(self)
        self._inlets: list[Inlet] = []
        self._served: list[Any] = []
        self._settings = Parameters(self, self.SECTIONS, ros_arguments)
        self.health = Health(self.get_logger(), process)
        self._diagnostics = Diagnostics(self, self.health)
        self.meter = self._diagnostics.meter()
        self.worker = Worker(name.removesuffix("_node"), self.meter, self.health, process, lock_step=self.lock_step)
        self._enter("unconfigured")
        self.create_timer(_TICK_S, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def load(self) -> None:
        """Builds the stage. An `InputError` refuses the settings."""

    def connect(self) -> None:
        """Subscribes to the inputs."""

    def tick(self) -> None:
        pass

    def disconnect(self) -> None:
        """Called on deactivation, while the outlets are still open."""

    def published(self) -> tuple[Topic, ...]:
        return tuple(topic for topic in self.PUBLISHES if self.config.node.eye in topic.eyes)

    def served(self) -> tuple[Service, ...]:
        return self.SERVICES

    @property
    def config(self) -> Config:
        return self._settings.config

    @property
    def lock_step(self) -> bool:
        return self.config.node.replay.lock_step and self.process.together

    def extra_worker(self, task: str) -> Worker:
        return Worker(task, self._diagnostics.meter(task), self.health, self.process, lock_step=self.lock_step)

    def subscribe(
        self,
        topic: Topic,
        receive: Receiver,
        *,
        ours: bool = True,
        meter: Meter | None = None,
        depth: int = 2,
        wanted: Callable[[], bool] | None = None,
    ) -> Inlet:
        """Subscribes while it is `wanted`, until deactivation. `ours` means that a node of this graph publishes it."""
        inlet: Inlet
        if ours and self.process.together:
            inlet = LocalInlet(self, topic, receive, wanted or self.has_work, self.process)
        else:
            inlet = DdsInlet(self.listener, topic, receive, wanted or self.has_work, self.health, meter, depth)
        self._inlets.append(inlet)
        return inlet

    def has_work(self) -> bool:
        """Nothing in 3D needs the right eye's own nodes, so they work only for their subscribers."""
        return self.config.node.eye != "right" or any(outlet.watched for outlet in self.outlets.values())

    def expect_frames(self, inlet: Inlet, condition: str = "") -> None:
        """For `tick`: reports when the node's main input is silent."""
        if not inlet.open:
            self.meter.last_received = time.monotonic()
        if time.monotonic() - self.meter.last_received > self.config.node.stale_after_s and not self.lock_step:
            self.health.condition("input", WARN, f"no frames from {inlet.name}{condition}")
        else:
            self.health.clear("input")

    def autostart(self) -> None:
        if self.config.node.autostart and self.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            self.trigger_activate()

    def close(self) -> None:
        """Deactivates, and waits briefly for subscribers to acknowledge the last messages."""
        self._deactivate()
        for outlet in self.outlets.values():
            outlet.publisher.wait_for_all_acked(_ACK_TIMEOUT)

    def destroy_node(self) -> None:
        # rclpy leaves its state machine holding the node, and with it the process's segment of shared memory.
        self._state_machine.destroy_when_not_in_use()
        super().destroy_node()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            with self.process.loading:
                limit_threads(self.config)
                self.load()
                ctypes.CDLL(None).malloc_trim(0)  # loading a network leaves as much again in the allocator's hands
        except Exception as error:
            refusal = str(error) if isinstance(error, InputError) else explain_import_failure(error)
            self.health.condition("load", ERROR, refusal or f"{type(error).__name__}: {error}")
            if self.config.node.autostart:
                self.process.end(BAD_INPUT if refusal else FAULT)
            return TransitionCallbackReturn.FAILURE
        self.health.clear("load")
        self.outlets = {topic: Outlet(self, topic, self.process) for topic in self.published()}
        for service in self.served():
            handler = getattr(self, f"serve_{service.name.rpartition('/')[2]}")
            self._served.append(serve(self, service, handler, self.health, lambda: self.active))
        return self._enter("inactive")

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        for outlet in self.outlets.values():
            outlet.open = True
        self.active = True
        self.meter.last_received = time.monotonic()
        self.connect()
        for inlet in self._inlets:
            inlet.refresh()
        self.get_logger().info(f"active; device: {self.health.facts['device']}")
        return self._enter("active")

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._deactivate()
        return self._enter("inactive")

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._destroy_interfaces()
        return self._enter("unconfigured")

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._deactivate()
        self._destroy_interfaces()
        return self._enter("finalized")

    def _deactivate(self) -> None:
        if not self.active:
            return
        self.active = False
        self.disconnect()
        while self._inlets:
            self._inlets.pop().close()
        for outlet in self.outlets.values():
            outlet.open = False
        self.health.clear("input")

    def _destroy_interfaces(self) -> None:
        for outlet in self.outlets.values():
            self.destroy_publisher(outlet.publisher)
        for service in self._served:
            self.destroy_service(service)
        for client in tuple(self.clients):
            self.destroy_client(client)
        self.outlets, self._served = {}, []

    def _enter(self, state: str) -> TransitionCallbackReturn:
        self.health.facts["state"] = state
        return TransitionCallbackReturn.SUCCESS

    def _tick(self) -> None:
        if self.active:
            self.health.clear("state")
            for inlet in self._inlets:
                inlet.refresh()
            for outlet in self.outlets.values():
                outlet.keep_alive()
            self.tick()
        else:
            self.health.condition("state", WARN, f"{self.health.facts['state']}: waiting for a supervisor")
        self._diagnostics.update(self.config.node.diagnostics_period_s)
