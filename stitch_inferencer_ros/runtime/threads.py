"""How many CPU threads the libraries get. Left alone, each takes every core and spins on it while it waits."""

import threading
from contextlib import ContextDecorator

import cv2
from threadpoolctl import threadpool_limits

from stitch_inferencer_ros.config.runtime import RuntimeConfig

MAX_USEFUL_THREADS = 8


def thread_count(runtime: RuntimeConfig) -> int:
    """For ONNX Runtime and torch, when a network is loaded."""
    return runtime.threads or min(cv2.getNumberOfCPUs(), MAX_USEFUL_THREADS)


def limit_threads(runtime: RuntimeConfig) -> None:
    """Call once in a process of our own."""
    cv2.setNumThreads(thread_count(runtime))
    threadpool_limits(1, user_api="blas")  # our matrices are tiny, and idle BLAS threads spin


class _SerialOpenCV(ContextDecorator):
    """While any thread is inside, OpenCV does without its pool. Afterwards the caller's program has it back.

    A stage makes hundreds of calls on small pictures, and the pool spins after each: a quarter of its CPU time.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._threads = threading.Lock(), 0, 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._threads = cv2.getNumThreads()
                cv2.setNumThreads(0)  # with 1, it would end the pool's threads
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                cv2.setNumThreads(self._threads)


serial_opencv = _SerialOpenCV()
