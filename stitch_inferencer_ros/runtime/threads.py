"""How many CPU threads the libraries get. Left alone, each takes every core and spins on it while it waits."""

import cv2
from threadpoolctl import threadpool_limits

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.config.runtime import RuntimeConfig

MAX_USEFUL_THREADS = 8


def thread_count(runtime: RuntimeConfig) -> int:
    """For ONNX Runtime and torch, when a network is loaded."""
    return runtime.threads or min(cv2.getNumberOfCPUs(), MAX_USEFUL_THREADS)


def limit_threads(config: Config) -> None:
    """Call once in a process of our own."""
    limit_opencv_threads(config)
    threadpool_limits(1, user_api="blas")  # our matrices are tiny, and idle BLAS threads spin


def limit_opencv_threads(config: Config) -> None:
    """We make hundreds of calls on small pictures, and the pool spins after each: a quarter of a frame's CPU time.

    Only an outside tracker may gain from it. The count is the whole process's, and it is not safe to change while
    another thread works, so it stays.
    """
    count = 1 if config.tracking.tracker == "tissue" else thread_count(config.runtime)
    if cv2.getNumThreads() != count:
        cv2.setNumThreads(count)
