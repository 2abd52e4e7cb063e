"""Runs a graph's processes where `ros2 launch` is absent."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from queue import SimpleQueue
from typing import Self

from stitch_inferencer_ros.nodes.bringup.exit_status import BAD_INPUT, DONE, FAULT, RESPAWN_DELAY_S, next_status
from stitch_inferencer_ros.nodes.bringup.graph import Process

_GRACE_S = 10.0


class Launcher:
    """Starts the processes on entry, restarts those that die, and stops them on exit."""

    def __init__(self, processes: Sequence[Process]) -> None:
        self._processes = processes
        self._children: dict[int, subprocess.Popen[bytes]] = {}
        self._monitors = [threading.Thread(target=self._monitor, args=(index,)) for index in range(len(processes))]
        self._endings: SimpleQueue[int] = SimpleQueue()
        self._stopping = threading.Event()
        self._spawning = threading.Lock()

    def __enter__(self) -> Self:
        for index, monitor in enumerate(self._monitors):
            self._spawn(index)
            monitor.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._spawning:
            self._stopping.set()
        for child in self._children.values():
            child.send_signal(signal.SIGINT)
        for child in self._children.values():
            try:
                child.wait(_GRACE_S)
            except subprocess.TimeoutExpired:
                child.kill()
        for monitor in self._monitors:
            monitor.join()

    @property
    def pids(self) -> dict[str, int]:
        """By the nodes' full names."""
        return {node.full_name: child.pid for i, child in self._children.items() for node in self._processes[i].nodes}

    def wait(self) -> int:
        """The exit status, once a replay ends, a node refuses its settings or `end` is called."""
        return next_status(self._endings)

    def end(self) -> None:
        """Makes `wait` return. Safe in a signal handler."""
        self._endings.put(DONE)

    def _spawn(self, index: int) -> None:
        process = self._processes[index]
        command = [sys.executable, "-m", "stitch_inferencer_ros.nodes", *process.command]
        with self._spawning:
            if not self._stopping.is_set():
                self._children[index] = subprocess.Popen(command, env={**os.environ, **process.environment})

    def _monitor(self, index: int) -> None:
        process = self._processes[index]
        while True:
            status = self._children[index].wait()
            if status == BAD_INPUT or not process.respawn:
                break
            if self._stopping.wait(RESPAWN_DELAY_S):
                return
            names = ", ".join(node.full_name for node in process.nodes)
            print(f"{names} ended with status {status}; starting it again", file=sys.stderr, flush=True)
            self._spawn(index)
        last = all(child.poll() is not None for child in self._children.values())
        if status == BAD_INPUT or process.ends_graph or last:
            self._endings.put(status if status >= 0 else FAULT)
